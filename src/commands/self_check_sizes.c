// The self-check between models that take different sizes. Where one has a size of 1 and the other
// has more, the axis may be a batch, and then copies of one sample must give copies of one result.
#include <math.h>

#include "commands/self_check_state.h"
#include "graph/declared.h"
#include "tensor/view.h"

// Gives `dims` to a tensor by repeating its first element along each axis where `repeats` has a
// bit.
static tn_status spread(tn_arena *arena, const tn_tensor *source, const int64_t *dims,
                        uint32_t repeats, tn_tensor **spread_out) {
  tn_view view = tn_view_dense(source->rank, source->dims);
  for (int i = 0; i < view.rank; i++) {
    view.dims[i] = dims[i];
    if (repeats >> i & 1) view.strides[i] = 0;
  }
  TN_TRY(tn_tensor_create((tn_context *)arena->context, source->type, view.rank, dims, spread_out));
  TN_TRY(tn_arena_adopt_tensor(arena, *spread_out));
  size_t size = tn_dtype_size(source->type);
  int64_t position[TN_MAX_RANK];
  for (size_t i = 0; i < (*spread_out)->count; i++)
    memcpy((char *)(*spread_out)->data + i * size,
           (const char *)source->data + (size_t)tn_view_seek(&view, i, position) * size, size);
  return tn_tensor_seal(arena->context, *spread_out);
}

// The axes where the sizes differ. Fails unless one of the two is 1 at each.
static bool find_repeats(const tn_tensor *tensor, int rank, const int64_t *dims,
                         uint32_t *repeats) {
  *repeats = 0;
  for (int i = 0; i < TN_MIN(rank, tensor->rank); i++) {
    if (tensor->dims[i] == dims[i]) continue;
    if (TN_MIN(tensor->dims[i], dims[i]) != 1 || tn_dtype_is_container(tensor->type)) return false;
    *repeats |= 1U << i;
  }
  return rank == tensor->rank;
}

tn_status tn_self_check_spread_inputs(tn_self_checker *checker, tn_tensor **inputs,
                                      tn_tensor ***others, bool *is_spread) {
  const tn_port_list *ports = &checker->inputs[TN_CHANGED];
  size_t count = checker->inputs[TN_ORIGINAL].count;
  *is_spread = false;
  TN_TRY(TN_NEW(&checker->arena, *others, count));
  for (size_t i = 0; i < ports->count; i++) {
    size_t source = checker->input_sources[i];
    tn_tensor *input = (*others)[source] = inputs[source];
    const tn_declared_shape *before =
        tn_declared_shape_of(checker->inputs[TN_ORIGINAL].items[source]->type);
    const tn_declared_shape *after = tn_declared_shape_of(ports->items[i]->type);
    if (!before || !after) continue;
    int rank = (int)TN_MIN(after->dims.count, TN_MAX_RANK);
    int64_t dims[TN_MAX_RANK];
    uint32_t repeats;
    for (int j = 0; j < TN_MIN(rank, input->rank); j++) {
      dims[j] = tn_declared_size(after->dims.items[j]);
      if (dims[j] < 0) dims[j] = tn_declared_size(before->dims.items[j]) == 1 ? 2 : input->dims[j];
    }
    if (!find_repeats(input, rank, dims, &repeats)) {
      *is_spread = false;
      return NULL;
    }
    if (!repeats) continue;
    *is_spread = true;
    TN_TRY(spread(&checker->arena, input, dims, repeats, &(*others)[source]));
    TN_TRY(spread(&checker->arena, input, input->dims, repeats, &inputs[source]));
  }
  return NULL;
}

tn_status tn_self_check_match_copies(tn_self_checker *checker, tn_tensor *const *expected,
                                     tn_tensor *const *found, double *error) {
  *error = 0;
  for (size_t i = 0; i < checker->watched.count; i++) {
    tn_tensor *wanted = expected[i];
    uint32_t repeats;
    if (checker->watched.items[i].is_probe) continue;
    if (find_repeats(wanted, found[i]->rank, found[i]->dims, &repeats) && repeats)
      TN_TRY(spread(&checker->arena, expected[i], found[i]->dims, repeats, &wanted));
    tn_difference d = tn_measure_difference(wanted, found[i]);
    bool matches = !d.types_differ && (d.finite || !d.has_floats) &&
                   d.largest_error <= tn_default_bound(checker->watched.items[i].traits, &d);
    *error = fmax(*error, matches ? tn_relative_largest_error(&d) : INFINITY);
  }
  return NULL;
}
