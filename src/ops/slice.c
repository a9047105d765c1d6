// Slice, its forerunner DynamicSlice, and Split.
#include "ops/helpers.h"

enum { STARTS, ENDS, AXES, STEPS, SLICE_LISTS };

typedef struct slice_params {
  tn_int_source lists[SLICE_LISTS];
} slice_params;

static tn_status decode_slice(const tn_decoder *decoder, void *params) {
  static const char *const names[SLICE_LISTS] = {"starts", "ends", "axes", "steps"};
  for (int i = 0; i < SLICE_LISTS; i++)
    ((slice_params *)params)->lists[i] = tn_decode_ints(decoder, names[i], 1 + i);
  return NULL;
}

typedef struct axis_slice {
  tn_dim start, length;
  int64_t step;
} axis_slice;

// Exporters write "to the end" as any huge number. No symbolic size is taken to reach this one.
#define FAR 1000000000

// Counts a negative index from the end, and holds the result from `low` to `size` + `slack`.
static tn_dim place_index(tn_symbols *symbols, tn_dim index, tn_dim size, int low, int slack) {
  tn_dim high = tn_dim_add(symbols, size, slack);
  if (!tn_dim_is_constant(index)) {
    if (tn_dim_is_nonnegative(symbols, index)) return tn_dim_min(symbols, index, high);
    tn_dim is_negative =
        tn_dim_min(symbols, tn_dim_max(symbols, tn_dim_sub(symbols, 0, index), 0), 1);
    index = tn_dim_add(symbols, index, tn_dim_mul(symbols, is_negative, size));
    return tn_dim_min(symbols, tn_dim_max(symbols, index, low), high);
  }
  bool is_far = !tn_dim_is_constant(size) && (index >= FAR || index <= -FAR);
  if (index >= 0) return is_far ? high : tn_dim_min(symbols, index, high);
  if (index == slack) return high;
  tn_dim place = is_far ? low : tn_dim_max(symbols, tn_dim_add(symbols, size, index), low);
  // On an empty axis, `high` is below a backward slice's lowest start.
  return low > slack ? tn_dim_min(symbols, place, high) : place;
}

static axis_slice slice_axis(tn_symbols *symbols, tn_dim size, tn_dim start, tn_dim end,
                             int64_t step) {
  if (size == 0) return (axis_slice){0, 0, 1};
  // A longer step than this takes one element just the same, and could overflow a stride.
  if (tn_dim_is_constant(size)) step = tn_clamp(step, -size, size);
  int slack = step < 0 ? -1 : 0;
  start = place_index(symbols, start, size, 0, slack);
  end = place_index(symbols, end, size, slack, slack);
  tn_dim back = tn_dim_div(symbols, tn_dim_sub(symbols, start, end), step);
  return (axis_slice){start, tn_dim_max(symbols, tn_dim_sub(symbols, 0, back), 0), step};
}

static tn_status resolve_slices(const tn_call *call, axis_slice *slices) {
  const slice_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_ints lists[SLICE_LISTS];
  for (int i = 0; i < SLICE_LISTS; i++) {
    TN_TRY(tn_source_ints(call, &params->lists[i], &lists[i]));
    if (params->lists[i].present && tn_dims_differ(lists[i].count, lists[STARTS].count) &&
        TN_MIN(lists[i].count, lists[STARTS].count) >= 0)
      return TN_INVALID("its starts, ends, axes and steps differ in length");
  }
  bool axes_known = lists[AXES].constant && lists[STARTS].count >= 0;
  for (int i = 0; i < input->rank; i++)
    slices[i] = (axis_slice){0, axes_known ? input->dims[i] : tn_dim_fresh(call->symbols, NULL), 1};
  if (!axes_known) return NULL;
  uint32_t mask;
  TN_TRY(tn_axes_mask(&lists[AXES], input->rank, &mask));
  for (int64_t i = 0; i < lists[STARTS].count; i++) {
    int axis;
    TN_TRY(tn_normalize_axis(lists[AXES].count ? lists[AXES].items[i] : i, input->rank, &axis));
    if (!lists[STARTS].items || !lists[ENDS].items || !lists[STEPS].constant) {
      slices[axis].length = tn_dim_fresh(call->symbols, NULL);
      continue;
    }
    int64_t step = lists[STEPS].count ? lists[STEPS].items[i] : 1;
    if (!step) return TN_INVALID("its step along axis %d is 0", axis);
    slices[axis] = slice_axis(call->symbols, input->dims[axis], lists[STARTS].items[i],
                              lists[ENDS].items[i], step);
  }
  return NULL;
}

static tn_status infer_slice(const tn_call *call) {
  axis_slice slices[TN_MAX_RANK];
  TN_TRY(resolve_slices(call, slices));
  call->outputs[0]->rank = call->inputs[0]->rank;
  for (int i = 0; i < call->inputs[0]->rank; i++) call->outputs[0]->dims[i] = slices[i].length;
  return NULL;
}

static tn_status restride_slice(const tn_call *call, size_t output, tn_view *view, bool *possible) {
  (void)output;
  axis_slice slices[TN_MAX_RANK];
  TN_TRY(resolve_slices(call, slices));
  for (int i = 0; i < call->inputs[0]->rank; i++) {
    if (slices[i].length) view->offset += slices[i].start * view->strides[i];
    view->dims[i] = slices[i].length;
    view->strides[i] *= slices[i].step;
  }
  *possible = true;
  return NULL;
}

typedef struct split_params {
  int64_t axis;
  tn_int_source sizes;
  bool uneven;  // Without sizes, the last part may be smaller.
} split_params;

static tn_status decode_split(const tn_decoder *decoder, void *params) {
  int64_t parts = tn_decode_int(decoder, "num_outputs", 0);
  if (parts && (size_t)parts != decoder->node->outputs.count)
    return TN_INVALID("its num_outputs is %" PRId64 ", but it has %zu outputs", parts,
                      decoder->node->outputs.count);
  if (!parts && !tn_node_input(decoder->node, 1) &&
      tn_schema_attribute(decoder->schema, "num_outputs"))
    return TN_INVALID("it has neither sizes nor num_outputs");
  split_params *split = params;
  *split = (split_params){tn_decode_int(decoder, "axis", 0), tn_decode_ints(decoder, "split", 1),
                          parts != 0};
  // Version 1 takes the sizes either way.
  if (tn_node_input(decoder->node, 1)) split->sizes = (tn_int_source){true, 1};
  return NULL;
}

static tn_status infer_split(const tn_call *call) {
  const split_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_symbols *symbols = call->symbols;
  int axis;
  tn_ints sizes;
  TN_TRY(tn_normalize_axis(params->axis, input->rank, &axis));
  TN_TRY(tn_source_ints(call, &params->sizes, &sizes));
  int64_t parts = (int64_t)call->output_count;
  if (sizes.count > 0 && sizes.count != parts)
    return TN_INVALID("it has %" PRId64 " sizes for %" PRId64 " outputs", sizes.count, parts);
  tn_dim rest = input->dims[axis];
  tn_dim even = (params->uneven ? tn_dim_div_up : tn_dim_div)(symbols, rest, parts);
  for (int64_t i = 0; i < parts; i++) {
    tn_dim size = params->uneven ? tn_dim_min(symbols, even, rest) : even;
    if (sizes.count) size = sizes.items ? sizes.items[i] : tn_dim_fresh(symbols, NULL);
    tn_copy_shape(call->outputs[i], input);
    call->outputs[i]->dims[axis] = size;
    rest = tn_dim_sub(symbols, rest, size);
  }
  if (!tn_dims_differ(rest, 0)) return NULL;
  return TN_INVALID("its %" PRId64 " parts do not add up to axis %d of the shape %s", parts, axis,
                    TN_SHAPE(call, input));
}

static tn_status restride_split(const tn_call *call, size_t output, tn_view *view, bool *possible) {
  int axis = tn_axis_of(((const split_params *)call->params)->axis, view->rank);
  view->dims[axis] = call->outputs[output]->dims[axis];
  for (size_t i = 0; view->dims[axis] && i < output; i++)
    view->offset += call->outputs[i]->dims[axis] * view->strides[axis];
  *possible = true;
  return NULL;
}

#define SLICES .shape_inputs = ~TN_INPUT(0), .run = tn_run_restrided, .moved_inputs = TN_INPUT(0)

static const tn_operator operators[] = {
    {TN_OPERATOR("DynamicSlice", 1), TN_DECODER(decode_slice, slice_params), .infer = infer_slice,
     .restride = restride_slice, SLICES,
     .signature = "(data: T, starts: Tind, ends: Tind, axes?: Tind) -> (output: T) "
                  "T = floats|integers|bool|string|complex64|complex128, Tind = int32|int64"},
    {TN_OPERATOR("Slice", 1), TN_DECODER(decode_slice, slice_params), .infer = infer_slice,
     .restride = restride_slice, SLICES},
    {TN_OPERATOR("Split", 1), TN_DECODER(decode_split, split_params), .infer = infer_split,
     .restride = restride_split, SLICES},
};
TN_FAMILY(tn_slice_family, operators);
