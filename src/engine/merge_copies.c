// One step for a series of copies that only hand rows on to each other, as when a picture is rolled
// along both axes and then cut into windows. Binding follows each row from its origin to its final
// place, so the buffers in between never exist.
#include <stdlib.h>

#include "engine/binder.h"
#include "kernels/nest.h"

// Shorter rows would cost more to list and to look up than the saved copies do.
enum { LEAST_ROW_BYTES = 128, MAX_SERIES = 16, MAX_BUFFERS = 2 * MAX_SERIES };

typedef struct row_address {
  size_t place;
  ptrdiff_t offset;  // In bytes.
} row_address;

typedef struct row_move {
  row_address target, source;
} row_move;

typedef struct move_state {
  size_t count, row_bytes;
  row_move *moves;
} move_state;

typedef struct move_job {
  const move_state *state;
  void *const *memory;
} move_job;

static void move_rows(const void *argument, size_t begin, size_t end) {
  const move_job *job = argument;
  for (const row_move *move = job->state->moves + begin; move < job->state->moves + end; move++)
    memcpy((char *)job->memory[move->target.place] + move->target.offset,
           (const char *)job->memory[move->source.place] + move->source.offset,
           job->state->row_bytes);
}

static tn_status run_moves(const void *argument, void *const *memory,
                           const tn_step_context *context) {
  const move_state *state = argument;
  tn_parallel_ranges(context->team, state->count, (double)state->row_bytes / 16, move_rows,
                     &(move_job){state, memory});
  return NULL;
}

typedef struct buffer {
  const tn_region *region;
  bool is_read, is_written;
  bool is_inner;         // No step outside the series touches it.
  row_address *origins;  // Of an inner buffer's rows.
  size_t place;          // Of any other.
} buffer;

typedef struct series {
  const tn_bound_copy *const *copies;
  size_t count;
  size_t buffer_count;
  buffer buffers[MAX_BUFFERS];
  int64_t row;  // In elements.
} series;

// Whether the storage lives and dies within steps `first` to `last`.
static bool lies_within(const tn_storage *storage, size_t first, size_t last) {
  return storage->base == TN_BASE_ARENA && storage->first_step >= first &&
         storage->last_step <= last;
}

// How many of the copies, in successive steps, the first one's rows pass through.
static size_t series_length(const tn_bound_copy *const *copies, size_t available) {
  size_t first = copies[0]->step;
  size_t most = 1;
  while (most < TN_MIN(available, MAX_SERIES) && copies[most]->step == first + most) most++;
  size_t count = 1;
  for (size_t i = 0; i < count; i++) {
    const tn_storage *target = copies[i]->target.storage;
    if (lies_within(target, first, first + most - 1))
      count = TN_MAX(count, target->last_step - first + 1);
  }
  return count;
}

static buffer *buffer_of(series *s, const tn_region *region) {
  for (buffer *b = s->buffers; b < s->buffers + s->buffer_count; b++)
    if (b->region->storage == region->storage) return b;
  s->buffers[s->buffer_count] = (buffer){
      region,
      .is_inner = lies_within(region->storage, s->copies[0]->step, s->copies[s->count - 1]->step)};
  return &s->buffers[s->buffer_count++];
}

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : llabs(a);
}

// A block for each gapless run of a copy, or false if it has none.
static bool cut_into_runs(const tn_bound_copy *copy, tn_nest *nest) {
  tn_nest_init(nest, (const tn_view[]){copy->target.view, copy->source.view}, 2);
  tn_nest_cut(nest, SIZE_MAX, 1);
  return tn_nest_column_strides(nest)[0] == 1 && tn_nest_column_strides(nest)[1] == 1;
}

// Finds the buffers, and the longest row that no copy splits.
static bool can_merge(series *s) {
  tn_dtype type = s->copies[0]->target.type;
  for (size_t i = 0; i < s->count; i++) {
    const tn_region *regions[] = {&s->copies[i]->target, &s->copies[i]->source};
    tn_nest nest;
    if (regions[0]->type != type || !cut_into_runs(s->copies[i], &nest)) return false;
    s->row = common_divisor(s->row, (int64_t)nest.block_columns);
    for (int side = 0; side < 2; side++) {
      buffer *b = buffer_of(s, regions[side]);
      *(side ? &b->is_read : &b->is_written) = true;
      // The rows move in no particular order.
      if (!b->is_inner && b->is_read && b->is_written) return false;
      if (!b->is_inner) continue;
      s->row = common_divisor(s->row, regions[side]->view.offset);
      for (int loop = 0; loop < nest.rank - 1; loop++)
        if (nest.dims[loop] > 1) s->row = common_divisor(s->row, nest.strides[loop][side]);
    }
  }
  return (size_t)s->row * tn_dtype_size(type) >= LEAST_ROW_BYTES;
}

static void follow_rows(series *s, const tn_bound_copy *copy, move_state *state) {
  const buffer *target = buffer_of(s, &copy->target);
  const buffer *source = buffer_of(s, &copy->source);
  ptrdiff_t size = (ptrdiff_t)tn_dtype_size(copy->target.type);
  tn_nest nest;
  cut_into_runs(copy, &nest);
  for (size_t run = 0; run < nest.block_count; run++) {
    tn_block block = tn_nest_block(&nest, run);
    int64_t to = copy->target.view.offset + block.offsets[0];
    int64_t from = copy->source.view.offset + block.offsets[1];
    for (int64_t end = to + (int64_t)block.columns; to < end; to += s->row, from += s->row) {
      row_address origin = source->origins ? source->origins[from / s->row]
                                           : (row_address){source->place, from * size};
      if (target->origins)
        target->origins[to / s->row] = origin;
      else
        state->moves[state->count++] = (row_move){{target->place, to * size}, origin};
    }
  }
}

static tn_status add_buffer(tn_binder *binder, tn_step *step, size_t row_bytes, buffer *b) {
  if (b->is_inner) return TN_NEW(&binder->work, b->origins, b->region->storage->size / row_bytes);
  tn_region whole = *b->region;
  whole.view.offset = 0;
  b->place = step->places.count;
  return (b->is_written ? tn_step_writes : tn_step_reads)(binder, step, &whole);
}

// The new step takes the place of the last copy, and the others become NULL.
static tn_status merge(tn_binder *binder, series *s) {
  tn_step **steps = binder->binding->steps.items + s->copies[0]->step;
  move_state *state;
  TN_TRY(TN_NEW(binder->kept, state, 1));
  state->row_bytes = (size_t)s->row * tn_dtype_size(s->copies[0]->target.type);
  tn_step *step = steps[s->count - 1];
  *step = (tn_step){.run = run_moves, .state = state, .kernel = "copy", .labels = step->labels};
  for (size_t i = 0; i < s->buffer_count; i++)
    TN_TRY(add_buffer(binder, step, state->row_bytes, &s->buffers[i]));
  size_t rows = 0;
  for (size_t i = 0; i < s->count; i++)
    if (!buffer_of(s, &s->copies[i]->target)->is_inner)
      rows += tn_view_count(&s->copies[i]->target.view) / (size_t)s->row;
  TN_TRY(TN_NEW(binder->kept, state->moves, rows));
  for (size_t i = 0; i < s->count; i++) {
    follow_rows(s, s->copies[i], state);
    if (steps[i] != step) steps[i] = NULL;
  }
  return NULL;
}

tn_status tn_merge_copies(tn_binder *binder) {
  tn_binding *binding = binder->binding;
  if (binder->copies.count < 2) return NULL;
  tn_find_lifetimes(binding);
  for (size_t i = 0; i < binder->copies.count;) {
    const tn_bound_copy *const *copies = binder->copies.items + i;
    series s = {copies, series_length(copies, binder->copies.count - i)};
    bool merges = s.count > 1 && can_merge(&s);
    if (merges) TN_TRY(merge(binder, &s));
    i += merges ? s.count : 1;
  }
  size_t kept = 0;
  for (size_t i = 0; i < binding->steps.count; i++)
    if (binding->steps.items[i]) binding->steps.items[kept++] = binding->steps.items[i];
  binding->steps.count = kept;
  return NULL;
}
