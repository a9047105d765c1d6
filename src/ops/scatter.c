// Copying a tensor with some of its elements replaced or updated.
#include "ops/scatter.h"

#include <math.h>

#include "ops/indices.h"
#include "ops/ordering.h"

typedef enum reduction { REPLACE, ADD, MULTIPLY, MAXIMUM, MINIMUM, MEAN } reduction;

static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};

typedef struct scatter_params {
  int64_t axis;
  reduction reduction;
} scatter_params;

static tn_status decode_scatter(const tn_decoder *decoder, void *params) {
  static const int first_version[] = {[MAXIMUM] = 18, [MINIMUM] = 18, [MEAN] = 29};
  int choice;
  TN_TRY(tn_decode_choice(decoder, "reduction", reductions, &choice));
  if (decoder->schema->since < first_version[choice])
    return TN_INVALID("its reduction '%s' needs opset %d", reductions[choice],
                      first_version[choice]);
  *(scatter_params *)params = (scatter_params){tn_decode_int(decoder, "axis", 0), choice};
  return NULL;
}

bool tn_scatter_replaces(const tn_call *call) {
  return ((const scatter_params *)call->params)->reduction == REPLACE;
}

static tn_status check_reduction(const tn_call *call) {
  reduction kind = ((const scatter_params *)call->params)->reduction;
  tn_dtype type = call->inputs[0]->type;
  reduction last = MEAN;
  if (type == TN_BOOL) last = MINIMUM;
  if (tn_dtype_part(type) != type) last = MULTIPLY;
  if (type == TN_STRING) last = REPLACE;
  if (kind <= last) return NULL;
  return TN_INVALID("its reduction '%s' is not defined for %s", reductions[kind],
                    tn_dtype_name(type));
}

static tn_status infer_scatter_elements(const tn_call *call) {
  const tn_operand *indices = call->inputs[1];
  TN_TRY(check_reduction(call));
  TN_TRY(tn_check_element_indices(call, ((const scatter_params *)call->params)->axis));
  if (indices->rank >= 0) TN_TRY(tn_require_dims(call, 2, indices->rank, indices->dims));
  if (call->inputs[0]->rank < 0) return tn_set_unknown_dims(call, call->outputs[0], indices->rank);
  return tn_infer_same_shape(call);
}

static tn_status infer_scatter_tuples(const tn_call *call) {
  tn_operand selection;
  TN_TRY(check_reduction(call));
  TN_TRY(tn_infer_tuple_selection(call, 0, &selection));
  if (selection.rank >= 0) TN_TRY(tn_require_dims(call, 2, selection.rank, selection.dims));
  return tn_infer_same_shape(call);
}

static void combine(reduction kind, tn_dtype wide, tn_wide *target, tn_wide update) {
  if (kind == MAXIMUM || kind == MINIMUM) {
    int order = tn_compare_wide(wide, update, *target);
    bool keeps_nan = wide == TN_FLOAT64 && isnan(target->real);
    bool brings_nan = wide == TN_FLOAT64 && isnan(update.real);
    if (brings_nan || (!keeps_nan && (kind == MAXIMUM ? order > 0 : order < 0))) *target = update;
  } else if (wide == TN_FLOAT64) {
    target->real = kind == ADD ? target->real + update.real : target->real * update.real;
  } else {
    target->natural =
        kind == ADD ? target->natural + update.natural : target->natural * update.natural;
  }
}

static void multiply_complex(tn_wide *target, const tn_wide *factor) {
  double real = target[0].real * factor[0].real - target[1].real * factor[1].real;
  target[1].real = target[0].real * factor[1].real + target[1].real * factor[0].real;
  target[0].real = real;
}

// Wide enough that the sum behind a mean cannot overflow.
typedef union total {
  long double real;
  __int128 integer;
} total;

static void add_to_total(tn_dtype wide, total *sum, tn_wide value) {
  if (wide == TN_FLOAT64)
    sum->real += value.real;
  else
    sum->integer += wide == TN_INT64 ? (__int128)value.integer : (__int128)value.natural;
}

static tn_status average(const tn_call *call, tn_dtype wide, const tn_places *places,
                         const tn_wide *updates, tn_wide *values) {
  size_t count = tn_operand_count(call->outputs[0]);
  total *sums;
  size_t *hits;
  TN_TRY(TN_NEW(call->scratch, sums, count));
  TN_TRY(TN_NEW(call->scratch, hits, count / places->length));
  for (size_t i = 0; i < places->count; i++) {
    hits[places->starts[i]]++;
    for (size_t j = 0; j < places->length; j++)
      add_to_total(wide, &sums[places->starts[i] * places->length + j], *updates++);
  }
  for (size_t i = 0; i < count; i++) {
    int64_t terms = (int64_t)hits[i / places->length] + 1;
    if (terms == 1) continue;
    add_to_total(wide, &sums[i], values[i]);
    if (wide == TN_FLOAT64)
      values[i].real = (double)(sums[i].real / terms);
    else
      values[i].natural = (uint64_t)(sums[i].integer / terms - (sums[i].integer % terms < 0));
  }
  return NULL;
}

// Everything is combined in the wide type and rounded once.
static tn_status reduce_into_places(const tn_call *call, const tn_places *places, reduction kind) {
  const tn_operand *output = call->outputs[0];
  tn_dtype part = tn_dtype_part(output->type);
  tn_dtype wide = tn_dtype_widest(part);
  size_t parts = part == output->type ? 1 : 2;
  size_t count = tn_operand_count(output) * parts;
  size_t length = places->length * parts;
  tn_wide *values;
  tn_wide *updates;
  TN_TRY(TN_NEW(call->scratch, values, count));
  TN_TRY(TN_NEW(call->scratch, updates, places->count * length));
  tn_convert(part, call->inputs[0]->data, wide, values, count);
  tn_convert(part, call->inputs[2]->data, wide, updates, places->count * length);
  if (kind == MEAN) TN_TRY(average(call, wide, places, updates, values));
  for (size_t i = 0; kind != MEAN && i < places->count; i++, updates += length) {
    tn_wide *run = values + places->starts[i] * length;
    if (kind == MULTIPLY && parts == 2)
      for (size_t j = 0; j < length; j += 2) multiply_complex(run + j, updates + j);
    else
      for (size_t j = 0; j < length; j++) combine(kind, wide, run + j, updates[j]);
  }
  tn_convert(wide, values, part, output->data, count);
  return NULL;
}

// float32 is combined in place, so that the cost follows the updates and not the data.
static void reduce_floats(float *output, const tn_places *places, const float *updates,
                          reduction kind) {
  size_t length = places->length;
  for (size_t i = 0; i < places->count; i++, updates += length) {
    float *run = output + places->starts[i] * length;
    for (size_t j = 0; j < length; j++) {
      float old = run[j];
      float update = updates[j];
      bool replaces = (kind == MAXIMUM ? update > old : update < old) | (isnan(update) != 0);
      run[j] = kind == ADD        ? old + update
               : kind == MULTIPLY ? old * update
               : replaces         ? update
                                  : old;
    }
  }
}

static tn_status scatter(const tn_call *call, const tn_places *places) {
  reduction kind = ((const scatter_params *)call->params)->reduction;
  const tn_operand *output = call->outputs[0];
  if (kind == MEAN || (kind != REPLACE && output->type != TN_FLOAT32))
    return reduce_into_places(call, places, kind);
  tn_copy_to_output(call, output, call->inputs[0]->data);
  if (kind == REPLACE)
    tn_put_places(output, places, call->inputs[2]->data);
  else
    reduce_floats(output->data, places, call->inputs[2]->data, kind);
  return NULL;
}

static tn_status run_scatter_elements(const tn_call *call) {
  tn_places places;
  TN_TRY(tn_locate_elements(call, ((const scatter_params *)call->params)->axis, &places));
  return scatter(call, &places);
}

static tn_status run_scatter_tuples(const tn_call *call) {
  tn_places places;
  TN_TRY(tn_locate_tuples(call, 0, &places));
  return scatter(call, &places);
}

typedef struct cache_params {
  int64_t axis;
  int is_circular;
} cache_params;

static tn_status decode_cache(const tn_decoder *decoder, void *params) {
  static const char *const modes[] = {"linear", "circular", NULL};
  cache_params *cache = params;
  cache->axis = tn_decode_int(decoder, "axis", -2);
  return tn_decode_choice(decoder, "mode", modes, &cache->is_circular);
}

static tn_status infer_cache(const tn_call *call) {
  const tn_operand *cache = call->inputs[0];
  const tn_operand *update = call->inputs[1];
  int axis;
  TN_TRY(tn_normalize_axis(((const cache_params *)call->params)->axis, cache->rank, &axis));
  if (!axis) return TN_INVALID("its axis is 0, which is the batch's");
  TN_TRY(tn_require_rank(call, 1, cache->rank, cache->rank));
  tn_operand expected = *cache;
  expected.dims[axis] = update->dims[axis];
  TN_TRY(tn_require_dims(call, 1, expected.rank, expected.dims));
  TN_TRY(tn_require_dims(call, 2, 1, cache->dims));
  if (tn_dims_differ(update->dims[axis], cache->dims[axis]) &&
      update->dims[axis] > cache->dims[axis])
    return TN_INVALID("its update of the shape %s is longer than its cache of the shape %s",
                      TN_SHAPE(call, update), TN_SHAPE(call, cache));
  return tn_infer_same_shape(call);
}

static tn_status run_cache(const tn_call *call) {
  const cache_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  const int64_t *starts = tn_input(call, 2) ? call->inputs[2]->data : NULL;
  int axis = tn_axis_of(params->axis, output->rank);
  int64_t room = output->dims[axis];
  int64_t length = call->inputs[1]->dims[axis];
  size_t step = tn_operand_span(output, axis + 1, output->rank) * tn_dtype_size(output->type);
  const char *source = call->inputs[1]->data;
  char *target = output->data;
  tn_copy_to_output(call, output, call->inputs[0]->data);
  for (int64_t sample = 0; length && sample < output->dims[0]; sample++) {
    int64_t start = starts ? starts[sample] : 0;
    if (params->is_circular)
      start = start % room + (start % room < 0 ? room : 0);
    else if (start < 0 || start > room - length)
      return tn_fail(TN_BAD_INPUT,
                     "%" PRId64 " entries from the index %" PRId64
                     " on do not fit a cache of %" PRId64,
                     length, start, room);
    size_t before_wrap = (size_t)TN_MIN(length, room - start) * step;
    for (size_t row = tn_operand_span(output, 1, axis); row--;) {
      memcpy(target + (size_t)start * step, source, before_wrap);
      memcpy(target, source + before_wrap, (size_t)length * step - before_wrap);
      source += (size_t)length * step;
      target += (size_t)room * step;
    }
  }
  return NULL;
}

#define SCATTER(shape_rule, function)                                                   \
  TN_DECODER(decode_scatter, scatter_params), .infer = (shape_rule), .run = (function), \
                                              .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("Scatter", 9), SCATTER(infer_scatter_elements, run_scatter_elements)},
    {TN_OPERATOR("ScatterElements", 11), SCATTER(infer_scatter_elements, run_scatter_elements)},
    {TN_OPERATOR("ScatterND", 11), SCATTER(infer_scatter_tuples, run_scatter_tuples)},
    {TN_OPERATOR("TensorScatter", 24), TN_DECODER(decode_cache, cache_params), .infer = infer_cache,
     .run = run_cache, .moved_inputs = TN_INPUT(0) | TN_INPUT(1)},
};
TN_FAMILY(tn_scatter_family, operators);
