// Laying out the arena. A buffer lives from the first step that touches it to the last.
//
// Buffers take turns in bays, and lie in the middle of theirs. Threads share a buffer out in order,
// so each writes mostly lines that it wrote last, where taking a line from another core's cache can
// cost as much as fetching it from memory. Where bays would waste much, buffers fill gaps instead.
#include "engine/binding.h"

enum {
  // A buffer leaves a bay this many times its size to larger ones.
  BAY_RATIO = 16,
  MAX_WASTE = 16 << 20,
  // Each buffer looks at every bay, so with more alive at once they all fill gaps.
  MAX_BAYS = 1024,
};

typedef struct gap {
  size_t begin, end;
} gap;

typedef struct bay {
  size_t size, offset;
  size_t free_from;  // A step.
} bay;

typedef struct layout {
  tn_arena *scratch;
  TN_LIST(gap) gaps;  // Sorted, and the last one is open-ended.
  TN_LIST(bay) bays;
  size_t size;
} layout;

typedef struct method {
  tn_status (*take)(layout *l, tn_storage *storage);
  tn_status (*give_back)(layout *l, const tn_storage *storage);
} method;

static size_t footprint(const tn_storage *storage) {
  return tn_round_up(storage->size, TN_CACHE_LINE);
}

static void remove_gap(layout *l, size_t index) {
  memmove(&l->gaps.items[index], &l->gaps.items[index + 1],
          (--l->gaps.count - index) * sizeof(gap));
}

static tn_status take_gap(layout *l, tn_storage *storage) {
  size_t size = footprint(storage);
  gap *room = &l->gaps.items[l->gaps.count - 1];
  for (gap *next = l->gaps.items; next < l->gaps.items + l->gaps.count; next++)
    if (next->end - next->begin >= size && next->end - next->begin < room->end - room->begin)
      room = next;
  if (room->end == SIZE_MAX && size >= room->end - room->begin)
    return tn_fail(TN_OVER_LIMIT, "a size does not fit in 64 bits");
  storage->offset = room->begin;
  room->begin += size;
  l->size = TN_MAX(l->size, room->begin);
  if (room->begin == room->end) remove_gap(l, (size_t)(room - l->gaps.items));
  return NULL;
}

static tn_status give_gap_back(layout *l, const tn_storage *storage) {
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

// The bay that has to grow least, then the one that was used last and so is still in cache.
static bool is_better_bay(const bay *one, const bay *other, size_t size) {
  if (one->size < size || other->size < size) return one->size > other->size;
  return one->free_from > other->free_from;
}

static tn_status take_bay(layout *l, tn_storage *storage) {
  if (l->bays.count > MAX_BAYS) return NULL;
  size_t size = footprint(storage);
  storage->bay = l->bays.count;
  for (size_t i = 0; i < l->bays.count; i++) {
    const bay *next = &l->bays.items[i];
    if (next->free_from <= storage->first_step && next->size / BAY_RATIO <= size &&
        (storage->bay == l->bays.count || is_better_bay(next, &l->bays.items[storage->bay], size)))
      storage->bay = i;
  }
  if (storage->bay == l->bays.count) TN_APPEND(l->scratch, l->bays, (bay){0});
  bay *taken = &l->bays.items[storage->bay];
  *taken = (bay){TN_MAX(taken->size, size), .free_from = SIZE_MAX};
  return NULL;
}

static tn_status give_bay_back(layout *l, const tn_storage *storage) {
  if (l->bays.count > MAX_BAYS) return NULL;
  l->bays.items[storage->bay].free_from = storage->last_step + 1;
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
  heir->bay = dying->bay;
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

static tn_status place_buffers(const tn_binding *binding, method how, layout *l) {
  tn_storage *storage;
  for (size_t i = 0; i < binding->steps.count; i++) {
    const tn_step *step = binding->steps.items[i];
    size_t settled = step->works_in_place && hand_over(step, i) ? 2 : 0;
    for (size_t j = settled; j < step->places.count; j++) {
      if (!(storage = arena_storage(step, j)) || storage->is_placed) continue;
      TN_TRY(how.take(l, storage));
      storage->is_placed = true;
    }
    for (size_t j = 0; j < step->places.count; j++) {
      if (!(storage = arena_storage(step, j)) || !storage->is_placed || storage->last_step != i)
        continue;
      TN_TRY(how.give_back(l, storage));
      storage->is_placed = false;
    }
  }
  return NULL;
}

static void move_into_bays(const tn_binding *binding, const bay *bays) {
  for (size_t i = 0; i < binding->steps.count; i++) {
    for (size_t j = 0; j < binding->steps.items[i]->places.count; j++) {
      tn_storage *storage = arena_storage(binding->steps.items[i], j);
      if (!storage) continue;
      const bay *own = &bays[storage->bay];
      storage->offset =
          own->offset + tn_round_up((own->size - footprint(storage)) / 2, TN_CACHE_LINE);
    }
  }
}

tn_status tn_plan_arena(tn_binding *binding, tn_arena *scratch) {
  tn_find_lifetimes(binding);
  layout l = {scratch};
  TN_APPEND(scratch, l.gaps, (gap){0, SIZE_MAX});
  TN_TRY(place_buffers(binding, (method){take_gap, give_gap_back}, &l));
  TN_TRY(place_buffers(binding, (method){take_bay, give_bay_back}, &l));
  size_t total = 0;
  for (size_t i = 0; i < l.bays.count; i++) {
    l.bays.items[i].offset = total;
    total = tn_size_add(total, l.bays.items[i].size);
  }
  bool uses_bays = l.bays.count <= MAX_BAYS && (total <= l.size || total - l.size <= MAX_WASTE);
  if (uses_bays) move_into_bays(binding, l.bays.items);
  binding->arena_size = uses_bays ? total : l.size;
  return NULL;
}
