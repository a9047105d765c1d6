// Where the indices of the gathering, scattering and selecting operators point. Input 0 is the
// data, and input 1 the indices where there are any.
#ifndef TN_OPS_INDICES_H
#define TN_OPS_INDICES_H

#include "ops/helpers.h"

// Runs of `length` elements of the data. Run i starts at element `starts[i] * length`.
typedef struct tn_places {
  size_t count, length;
  size_t *starts;
} tn_places;

// Checks an index along an axis of `size`, and counts a negative one from the end.
static inline tn_status tn_resolve_index(int64_t index, int64_t size, size_t *resolved) {
  *resolved = (size_t)index;
  if (__builtin_expect(*resolved < (size_t)size, true)) return NULL;
  *resolved += index < 0 ? (size_t)size : 0;
  if (*resolved < (size_t)size) return NULL;
  return tn_fail(TN_BAD_INPUT, "the index %" PRId64 " is out of range for a size of %" PRId64,
                 index, size);
}

// Each index stands in for one coordinate, along `axis`, of its own position.
tn_status tn_check_element_indices(const tn_call *call, int64_t axis);
tn_status tn_locate_elements(const tn_call *call, int64_t axis, tn_places *places);
// Fills output 0 with those elements.
tn_status tn_take_elements(const tn_call *call, int64_t axis);

// The indices' last axis holds coordinates along the data's axes from `batch_rank` on.
// `selection` gets the shape of what they select, if its rank can be known.
tn_status tn_infer_tuple_selection(const tn_call *call, int64_t batch_rank, tn_operand *selection);
tn_status tn_locate_tuples(const tn_call *call, int batch_rank, tn_places *places);

// Fills output 0 with the runs, one after another.
void tn_take_places(const tn_call *call, const tn_places *places);
// Fills output 0 with the slices along `axis` that `count` checked indices name. `data` is input 0,
// in any shape.
void tn_take_slices(const tn_call *call, const tn_operand *data, int axis, size_t *indices,
                    size_t count);
// Writes gapless runs to the places, in order.
void tn_put_places(const tn_operand *output, const tn_places *places, const void *runs);

// The params, or their first member, of an operator that keeps some of input 0's slices along an
// axis or, without one, some of its elements.
typedef struct tn_slicing {
  bool has_axis;
  int64_t axis;
} tn_slicing;

tn_status tn_decode_slicing(const tn_decoder *decoder, void *params);
// Output 0, with a fresh size for how many are kept.
tn_status tn_infer_selected_slices(const tn_call *call);
// Input 0, flattened if there is no axis.
tn_operand tn_sliced_input(const tn_call *call, int *axis);

#endif
