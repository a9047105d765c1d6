// What shape rules and run functions have in common.
#ifndef TN_OPS_HELPERS_H
#define TN_OPS_HELPERS_H

#include <inttypes.h>

#include "ops/decode.h"
#include "tensor/convert.h"

#define TN_INVALID(...) tn_fail(TN_BAD_MODEL, __VA_ARGS__)
// An operand's shape as text, for a message.
#define TN_SHAPE(call, operand) \
  (tn_shape_text((call)->symbols, (operand)->rank, (operand)->dims).chars)

// NULL if left out or past the end.
static inline const tn_operand *tn_input(const tn_call *call, size_t index) {
  return index < call->input_count ? call->inputs[index] : NULL;
}

tn_operand tn_operand_of(tn_tensor *tensor);

// Shapes.

bool tn_operand_is_concrete(const tn_operand *operand);
// The product of the constant dims from `first` to `end` - 1.
size_t tn_operand_span(const tn_operand *operand, int first, int end);

static inline size_t tn_operand_count(const tn_operand *operand) {
  return tn_operand_span(operand, 0, operand->rank);
}

static inline tn_view tn_operand_view(const tn_operand *operand) {
  return tn_view_dense(operand->rank, operand->dims);
}

void tn_copy_shape(tn_operand *target, const tn_operand *source);
// The source's shape with the axes in `mask` removed or, with `keep`, of size 1.
void tn_drop_axes(tn_operand *target, const tn_operand *source, uint32_t mask, bool keep);
// Sets the rank, within the limit, and gives every axis a fresh size.
tn_status tn_set_unknown_dims(const tn_call *call, tn_operand *output, int64_t rank);
tn_status tn_check_rank_limit(int64_t rank);
// Fails if the constant sizes are negative or too large together.
tn_status tn_check_operand_size(const tn_operand *operand);
// Fails unless input `index` has from `low` to `high` axes.
tn_status tn_require_rank(const tn_call *call, size_t index, int low, int high);
// Fails if the input is given and certain not to have exactly one element.
tn_status tn_require_scalar(const tn_call *call, size_t index);
// Fails if the input is given and certain not to have the shape of `expected`.
tn_status tn_require_shape(const tn_call *call, size_t index, const tn_operand *expected);
// The same for a shape that no operand has.
tn_status tn_require_dims(const tn_call *call, size_t index, int rank, const tn_dim *dims);
void tn_assign_dims(tn_operand *operand, int rank, const tn_dim *dims);
// A list of dims as the two arguments `rank` and `dims`.
#define TN_DIMS(...) (int)TN_COUNT_OF(((tn_dim[]){__VA_ARGS__})), ((tn_dim[]){__VA_ARGS__})
// Broadcasts `shape` with `other`, in place.
tn_status tn_broadcast_into(const tn_call *call, tn_operand *shape, const tn_operand *other);
// Fails if input `index` is given and cannot be repeated to `shape`.
tn_status tn_require_broadcasts_to(const tn_call *call, size_t index, const tn_operand *shape);

// Turns an axis from -rank to rank - 1 into one from 0.
tn_status tn_normalize_axis(int64_t axis, int rank, int *normalized);
// The same for an axis that the shape rule has accepted.
static inline int tn_axis_of(int64_t axis, int rank) {
  return (int)(axis < 0 ? axis + rank : axis);
}

// Shape rule: output 0 has the shape of input 0.
tn_status tn_infer_same_shape(const tn_call *call);

// Lists of integers.

typedef struct tn_ints {
  int64_t count;        // -1 if unknown.
  const tn_dim *items;  // NULL if unknown.
  bool constant;        // Whether the items are known and none is symbolic.
} tn_ints;

// The elements of an integer operand, as far as they are known.
tn_status tn_operand_ints(const tn_call *call, const tn_operand *operand, tn_ints *ints);
// The one element of input `index`, which must be at least `lowest`; a fresh size if it is not
// known. Leaves `size` alone if the input is left out.
tn_status tn_input_size(const tn_call *call, size_t index, int64_t lowest, tn_dim *size);
// An absent list is empty.
tn_status tn_source_ints(const tn_call *call, const tn_int_source *source, tn_ints *ints);
// Gives the output the list as its shape, as far as the list is known.
tn_status tn_set_dims(const tn_call *call, tn_operand *output, const tn_ints *shape);
// A bit for each of a constant list of axes. Repeats are an error.
tn_status tn_axes_mask(const tn_ints *axes, int rank, uint32_t *mask);

// Running.

// For an index or a length from an input's data: fails unless it is from `low` to `high`.
tn_status tn_check_within(const char *name, int64_t value, int64_t low, int64_t high);

// For a dynamic operator, once it has set the output's dims.
tn_status tn_allocate_output(const tn_call *call, size_t index);
// For a dynamic operator: an existing tensor as an output. It is retained.
tn_status tn_share_output(const tn_call *call, size_t index, tn_tensor *tensor);
// An uninitialized tensor that lasts as long as the scratch arena, or a container that holds it.
tn_status tn_scratch_tensor(const tn_call *call, tn_dtype type, int rank, const int64_t *dims,
                            tn_tensor **tensor);

typedef union tn_wide {
  double real;
  int64_t integer;
  uint64_t natural;
} tn_wide;

// Arithmetic is written once per class, on double, int64_t or uint64_t. These give an operand's
// elements in such a type, in scratch memory unless they have it already. `wide` is the address
// of a pointer; for a NULL operand it becomes NULL.
tn_status tn_widen_input(const tn_call *call, const tn_operand *input, tn_dtype type, void *wide);
// Zeroed room for an output in a wide type, for tn_narrow_output to store.
tn_status tn_wide_output(const tn_call *call, const tn_operand *output, void *wide);
void tn_narrow_output(const tn_operand *output, tn_dtype type, const void *wide);

// The elements as a matrix with a row for each: the two parts of a complex number, or any other
// element alone. That lets arithmetic that is linear serve complex numbers too.
tn_operand tn_real_parts(const tn_operand *operand);

// Run function for operators with `restride`.
tn_status tn_run_restrided(const tn_call *call);
// Run function for a container whose items are the inputs.
tn_status tn_run_contain_inputs(const tn_call *call);
// Sets every element of the output to the one at `element`.
void tn_fill_output(const tn_call *call, const tn_operand *output, const void *element);
// The elements have the output's type.
void tn_copy_to_output(const tn_call *call, const tn_operand *output, const void *elements);

// The position in `input` of the element that broadcasts to number `index` of `output`.
size_t tn_broadcast_index(const tn_operand *input, const tn_operand *output, size_t index);
// Byte by byte, which for UTF-8 is by code point.
int tn_compare_strings(tn_bytes a, tn_bytes b);

// Steps `position` through `dims` in row-major order. Returns false when it wraps to zeros.
bool tn_next_position(int rank, const int64_t *dims, int64_t *position);

#endif
