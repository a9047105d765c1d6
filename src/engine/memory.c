// Laying out the arena. A buffer lives from the first step that touches it to the last, and takes
// the tightest gap free at the time, which tends to be memory that is still in cache.
#include "engine/binding.h"

typedef struct gap {
  size_t begin, end;
} gap;

// The gaps are sorted, and the last one is open-ended.
typedef struct layout {
  tn_arena *scratch;
  TN_LIST(gap) gaps;
  size_t size;
} layout;

static size_t footprint(const tn_storage *storage) {
  return tn_round_up(storage->size, TN_CACHE_LINE);
}

static void remove_gap(layout *l, size_t index) {
  memmove(&l->gaps.items[index], &l->gaps.items[index + 1],
          (--l->gaps.count - index) * sizeof(gap));
}

static tn_status take(layout *l, tn_storage *storage) {
  size_t size = footprint(storage);
  gap *best = &l->gaps.items[l->gaps.count - 1];
  for (gap *next = l->gaps.items; next < l->gaps.items + l->gaps.count; next++)
    if (next->end - next->begin >= size && next->end - next->begin < best->end - best->begin)
      best = next;
  if (best->end == SIZE_MAX && size >= best->end - best->begin)
    return tn_fail(TN_OVER_LIMIT, "a size does not fit in 64 bits");
  storage->offset = best->begin;
  storage->is_placed = true;
  best->begin += size;
  l->size = TN_MAX(l->size, best->begin);
  if (best->begin == best->end) remove_gap(l, (size_t)(best - l->gaps.items));
  return NULL;
}

static tn_status give_back(layout *l, tn_storage *storage) {
  storage->is_placed = false;
  gap freed = {storage->offset, storage->offset + footprint(storage)};
  size_t at = 0;
  while (l->gaps.items[at].end < freed.begin) at++;
  if (l->gaps.items[at].end == freed.begin) {
    freed.begin = l->gaps.items[at].begin;
    remove_gap(l, at);
  }
  if (l->gaps.items[at].begin == freed.end) {
    l->gaps.items[at].begin = freed.begin;
    return NULL;
  }
  TN_APPEND(l->scratch, l->gaps, freed);
  memmove(&l->gaps.items[at + 1], &l->gaps.items[at], (l->gaps.count - 1 - at) * sizeof(gap));
  l->gaps.items[at] = freed;
  return NULL;
}

// NULL if the place needs no room in the arena.
static tn_storage *arena_storage(const tn_step *step, size_t place) {
  tn_storage *storage = step->places.items[place].storage;
  return storage->base == TN_BASE_ARENA && storage->size ? storage : NULL;
}

// Writing over what was just read needs no other lines of the cache.
static bool hand_over(const tn_step *step, size_t index) {
  tn_storage *heir = arena_storage(step, 0);
  tn_storage *dying = arena_storage(step, 1);
  if (!heir || !dying || heir->is_placed || !dying->is_placed || dying->last_step != index ||
      heir->size != dying->size)
    return false;
  heir->offset = dying->offset;
  heir->is_placed = true;
  dying->is_placed = false;
  return true;
}

void tn_find_lifetimes(const tn_binding *binding) {
  tn_storage *storage;
  for (size_t i = 0; i < binding->steps.count; i++)
    for (size_t j = 0; j < binding->steps.items[i]->places.count; j++)
      if ((storage = arena_storage(binding->steps.items[i], j))) storage->last_step = i;
  for (size_t i = binding->steps.count; i--;)
    for (size_t j = 0; j < binding->steps.items[i]->places.count; j++)
      if ((storage = arena_storage(binding->steps.items[i], j))) storage->first_step = i;
}

tn_status tn_plan_arena(tn_binding *binding, tn_arena *scratch) {
  tn_find_lifetimes(binding);
  tn_storage *storage;
  layout l = {scratch};
  TN_APPEND(scratch, l.gaps, (gap){0, SIZE_MAX});
  for (size_t i = 0; i < binding->steps.count; i++) {
    const tn_step *step = binding->steps.items[i];
    size_t settled = step->works_in_place && hand_over(step, i) ? 2 : 0;
    for (size_t j = settled; j < step->places.count; j++)
      if ((storage = arena_storage(step, j)) && !storage->is_placed) TN_TRY(take(&l, storage));
    for (size_t j = 0; j < step->places.count; j++)
      if ((storage = arena_storage(step, j)) && storage->is_placed && storage->last_step == i)
        TN_TRY(give_back(&l, storage));
  }
  binding->arena_size = l.size;
  return NULL;
}
