#include "ops/helpers.h"

#include "kernels/copy.h"

tn_operand tn_operand_of(tn_tensor *tensor) {
  tn_operand operand = {
      .type = tensor->type, .rank = tensor->rank, .data = tensor->data, .tensor = tensor};
  memcpy(operand.dims, tensor->dims, sizeof operand.dims);
  return operand;
}

bool tn_operand_is_concrete(const tn_operand *operand) {
  for (int i = 0; i < operand->rank; i++)
    if (!tn_dim_is_constant(operand->dims[i])) return false;
  return operand->rank >= 0 && operand->type;
}

size_t tn_operand_span(const tn_operand *operand, int first, int end) {
  size_t span = 1;
  for (int i = first; i < end; i++) span *= (size_t)operand->dims[i];
  return span;
}

void tn_copy_shape(tn_operand *target, const tn_operand *source) {
  target->rank = source->rank;
  memcpy(target->dims, source->dims, sizeof target->dims);
}

void tn_drop_axes(tn_operand *target, const tn_operand *source, uint32_t mask, bool keep) {
  target->rank = 0;
  for (int i = 0; i < source->rank; i++) {
    bool dropped = mask >> i & 1;
    if (keep || !dropped) target->dims[target->rank++] = dropped ? 1 : source->dims[i];
  }
}

tn_status tn_check_operand_size(const tn_operand *operand) {
  // A symbolic size stands in as 1, so that the constant ones are still checked.
  int64_t dims[TN_MAX_RANK];
  for (int i = 0; i < operand->rank; i++)
    dims[i] = tn_dim_is_constant(operand->dims[i]) ? operand->dims[i] : 1;
  size_t count;
  return tn_count_elements(TN_MAX(operand->rank, 0), dims, &count);
}

tn_status tn_check_rank_limit(int64_t rank) {
  if (rank <= TN_MAX_RANK) return NULL;
  return tn_fail(TN_OVER_LIMIT, "a tensor has rank %" PRId64 "; the limit is %d", rank,
                 TN_MAX_RANK);
}

tn_status tn_set_unknown_dims(const tn_call *call, tn_operand *output, int64_t rank) {
  TN_TRY(tn_check_rank_limit(rank));
  output->rank = (int)rank;
  for (int i = 0; i < rank; i++) output->dims[i] = tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

tn_status tn_require_rank(const tn_call *call, size_t index, int low, int high) {
  const tn_operand *input = tn_input(call, index);
  if (!input || input->rank < 0 || (input->rank >= low && input->rank <= high)) return NULL;
  tn_text expected = {0};
  tn_text_add(&expected,
              low == high          ? "%d"
              : high < TN_MAX_RANK ? "%d to %d"
                                   : "%d or more",
              low, high);
  return TN_INVALID("its input %zu has the shape %s; expected rank %s", index,
                    TN_SHAPE(call, input), expected.chars);
}

tn_status tn_require_scalar(const tn_call *call, size_t index) {
  const tn_operand *input = tn_input(call, index);
  for (int i = 0; input && i < input->rank; i++)
    if (tn_dims_differ(input->dims[i], 1))
      return TN_INVALID("its input %zu has the shape %s; expected one element", index,
                        TN_SHAPE(call, input));
  return NULL;
}

tn_status tn_require_shape(const tn_call *call, size_t index, const tn_operand *expected) {
  return tn_require_dims(call, index, expected->rank, expected->dims);
}

tn_status tn_require_dims(const tn_call *call, size_t index, int rank, const tn_dim *dims) {
  const tn_operand *input = tn_input(call, index);
  if (!input || input->rank < 0) return NULL;
  bool fits = input->rank == rank;
  for (int i = 0; fits && i < rank; i++) fits = !tn_dims_differ(input->dims[i], dims[i]);
  if (fits) return NULL;
  return TN_INVALID("its input %zu has the shape %s; expected %s", index, TN_SHAPE(call, input),
                    tn_shape_text(call->symbols, rank, dims).chars);
}

void tn_assign_dims(tn_operand *operand, int rank, const tn_dim *dims) {
  operand->rank = rank;
  memcpy(operand->dims, dims, (size_t)rank * sizeof *dims);
}

tn_status tn_broadcast_into(const tn_call *call, tn_operand *shape, const tn_operand *other) {
  tn_operand result = {.rank = TN_MAX(shape->rank, other->rank)};
  for (int back = 1; back <= result.rank; back++) {
    tn_dim a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
    tn_dim b = back <= other->rank ? other->dims[other->rank - back] : 1;
    if (a != 1 && b != 1 && tn_dims_differ(a, b))
      return TN_INVALID("the shapes %s and %s do not broadcast", TN_SHAPE(call, shape),
                        TN_SHAPE(call, other));
    result.dims[result.rank - back] = tn_dim_broadcast(call->symbols, a, b);
  }
  tn_copy_shape(shape, &result);
  return NULL;
}

tn_status tn_require_broadcasts_to(const tn_call *call, size_t index, const tn_operand *shape) {
  const tn_operand *input = tn_input(call, index);
  for (int back = 1; input && back <= input->rank; back++) {
    tn_dim size = input->dims[input->rank - back];
    if (back > shape->rank || (size != 1 && tn_dims_differ(size, shape->dims[shape->rank - back])))
      return TN_INVALID("its input %zu has the shape %s, which does not broadcast to %s", index,
                        TN_SHAPE(call, input), TN_SHAPE(call, shape));
  }
  return NULL;
}

tn_status tn_normalize_axis(int64_t axis, int rank, int *normalized) {
  *normalized = 0;
  if (axis < -rank || axis >= rank)
    return TN_INVALID("the axis %" PRId64 " is out of range for rank %d", axis, rank);
  *normalized = tn_axis_of(axis, rank);
  return NULL;
}

tn_status tn_infer_same_shape(const tn_call *call) {
  tn_copy_shape(call->outputs[0], call->inputs[0]);
  return NULL;
}

static tn_status constant_ints(const tn_call *call, tn_dtype type, const void *data, size_t count,
                               tn_ints *ints) {
  tn_dim *items;
  TN_TRY(TN_NEW(call->scratch, items, count));
  for (size_t i = 0; i < count; i++) items[i] = tn_dim_of(tn_element_integer(type, data, i));
  *ints = (tn_ints){(int64_t)count, items, true};
  return NULL;
}

tn_status tn_operand_ints(const tn_call *call, const tn_operand *operand, tn_ints *ints) {
  *ints = (tn_ints){-1};
  if (!tn_operand_is_concrete(operand)) return NULL;
  size_t count = tn_operand_count(operand);
  if (operand->data || !count)
    return constant_ints(call, operand->type, operand->data, count, ints);
  *ints = (tn_ints){(int64_t)count, operand->symbols, false};
  return NULL;
}

tn_status tn_input_size(const tn_call *call, size_t index, int64_t lowest, tn_dim *size) {
  if (!tn_input(call, index)) return NULL;
  tn_ints ints;
  TN_TRY(tn_require_scalar(call, index));
  TN_TRY(tn_operand_ints(call, call->inputs[index], &ints));
  *size = ints.items ? ints.items[0] : tn_dim_fresh(call->symbols, NULL);
  if (!tn_dim_is_constant(*size) || *size >= lowest) return NULL;
  return TN_INVALID("its input %zu is %" PRId64 "; expected at least %" PRId64, index, *size,
                    lowest);
}

tn_status tn_source_ints(const tn_call *call, const tn_int_source *source, tn_ints *ints) {
  if (source->present && source->input >= 0)
    return tn_operand_ints(call, call->inputs[source->input], ints);
  return constant_ints(call, TN_INT64, source->values, source->count, ints);
}

tn_status tn_set_dims(const tn_call *call, tn_operand *output, const tn_ints *shape) {
  if (!shape->items) return tn_set_unknown_dims(call, output, shape->count);
  TN_TRY(tn_check_rank_limit(shape->count));
  output->rank = (int)shape->count;
  memcpy(output->dims, shape->items, (size_t)shape->count * sizeof(tn_dim));
  return NULL;
}

tn_status tn_axes_mask(const tn_ints *axes, int rank, uint32_t *mask) {
  *mask = 0;
  for (int64_t i = 0; i < axes->count; i++) {
    int axis;
    TN_TRY(tn_normalize_axis(axes->items[i], rank, &axis));
    if (*mask >> axis & 1) return TN_INVALID("the axis %d is given twice", axis);
    *mask |= 1U << axis;
  }
  return NULL;
}

tn_status tn_check_within(const char *name, int64_t value, int64_t low, int64_t high) {
  if (value >= low && value <= high) return NULL;
  return tn_fail(TN_BAD_INPUT,
                 "%" PRId64 " is out of range for %s; expected %" PRId64 " to %" PRId64, value,
                 name, low, high);
}

tn_status tn_allocate_output(const tn_call *call, size_t index) {
  tn_operand *output = call->outputs[index];
  tn_tensor *tensor;
  TN_TRY(tn_tensor_create((tn_context *)call->keeper->context, output->type, output->rank,
                          output->dims, &tensor));
  TN_TRY(tn_arena_adopt_tensor(call->keeper, tensor));
  output->tensor = tensor;
  output->data = tensor->data;
  return NULL;
}

tn_status tn_share_output(const tn_call *call, size_t index, tn_tensor *tensor) {
  *call->outputs[index] = tn_operand_of(tensor);
  return tn_arena_adopt_tensor(call->keeper, tn_tensor_retain(tensor));
}

tn_status tn_scratch_tensor(const tn_call *call, tn_dtype type, int rank, const int64_t *dims,
                            tn_tensor **tensor) {
  TN_TRY(tn_tensor_create((tn_context *)call->scratch->context, type, rank, dims, tensor));
  return tn_arena_adopt_tensor(call->scratch, *tensor);
}

tn_status tn_widen_input(const tn_call *call, const tn_operand *input, tn_dtype type, void *wide) {
  void *elements = input ? input->data : NULL;
  if (input && input->type != type) {
    size_t count = tn_operand_count(input);
    TN_TRY(tn_arena_reserve(call->scratch, count, tn_dtype_size(type), &elements));
    tn_convert(input->type, input->data, type, elements, count);
  }
  memcpy(wide, &elements, sizeof elements);
  return NULL;
}

tn_status tn_wide_output(const tn_call *call, const tn_operand *output, void *wide) {
  return tn_arena_allocate(call->scratch, tn_operand_count(output), sizeof(double), wide);
}

void tn_narrow_output(const tn_operand *output, tn_dtype type, const void *wide) {
  tn_convert(type, wide, output->type, output->data, tn_operand_count(output));
}

tn_operand tn_real_parts(const tn_operand *operand) {
  tn_dtype type = tn_dtype_part(operand->type);
  return (tn_operand){.type = type,
                      .rank = 2,
                      .dims = {(tn_dim)tn_operand_count(operand), type == operand->type ? 1 : 2},
                      .data = operand->data};
}

tn_status tn_run_restrided(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_operand *output = call->outputs[i];
    tn_view source = tn_operand_view(input);
    tn_view target = tn_operand_view(output);
    bool possible = true;
    TN_TRY(call->op->restride(call, i, &source, &possible));
    tn_copy_view(call->team, tn_dtype_size(output->type), output->data, &target, input->data,
                 &source);
  }
  return NULL;
}

tn_status tn_run_contain_inputs(const tn_call *call) {
  tn_tensor *container = call->outputs[0]->tensor;
  for (size_t i = 0; i < container->count; i++)
    tn_tensor_items(container)[i] = call->inputs[i]->tensor;
  return NULL;
}

typedef struct byte_job {
  char *target;
  const char *source;
  size_t size;  // Of an element.
} byte_job;

static void fill_range(const void *argument, size_t begin, size_t end) {
  // What is written is copied onwards, in pieces that stay in the first cache.
  enum { LARGEST_PIECE = 8 << 10 };
  const byte_job *job = argument;
  char *target = job->target + begin * job->size;
  size_t total = (end - begin) * job->size;
  if (!memcmp(job->source, job->source + 1, job->size - 1)) {
    memset(target, *job->source, total);
    return;
  }
  memcpy(target, job->source, job->size);
  for (size_t done = job->size, piece; done < total; done += piece) {
    piece = TN_MIN(TN_MIN(done, LARGEST_PIECE), total - done);
    memcpy(target + done, target, piece);
  }
}

static void copy_range(const void *argument, size_t begin, size_t end) {
  const byte_job *job = argument;
  memcpy(job->target + begin * job->size, job->source + begin * job->size,
         (end - begin) * job->size);
}

static void write_output(const tn_call *call, const tn_operand *output, const void *source,
                         void (*write)(const void *job, size_t begin, size_t end)) {
  size_t size = tn_dtype_size(output->type);
  tn_parallel_ranges(call->team, tn_operand_count(output), (double)size / 32, write,
                     &(byte_job){output->data, source, size});
}

void tn_fill_output(const tn_call *call, const tn_operand *output, const void *element) {
  write_output(call, output, element, fill_range);
}

void tn_copy_to_output(const tn_call *call, const tn_operand *output, const void *elements) {
  write_output(call, output, elements, copy_range);
}

bool tn_next_position(int rank, const int64_t *dims, int64_t *position) {
  for (int i = rank; i--;) {
    if (++position[i] < dims[i]) return true;
    position[i] = 0;
  }
  return false;
}

size_t tn_broadcast_index(const tn_operand *input, const tn_operand *output, size_t index) {
  size_t position = 0;
  size_t stride = 1;
  for (int back = 1; back <= input->rank; back++) {
    size_t size = (size_t)input->dims[input->rank - back];
    position += index % size * stride;
    index /= (size_t)output->dims[output->rank - back];
    stride *= size;
  }
  return position;
}

int tn_compare_strings(tn_bytes a, tn_bytes b) {
  size_t common = TN_MIN(a.size, b.size);
  int order = common ? memcmp(a.data, b.data, common) : 0;
  return order ? order : (a.size > b.size) - (a.size < b.size);
}
