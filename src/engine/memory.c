// Laying out the arena. A buffer lives from the first step that touches it to the last. It takes
// memory that was just freed, and so is still in cache, or else the tightest gap free at the time.
#include "engine/binding.h"

enum { REMEMBERED_RANGES = 4 };

typedef struct gap {
  size_t begin, end;
} gap;

// The gaps are sorted, and the last one is open-ended.
typedef struct layout {
  tn_arena *scratch;
  TN_LIST(gap) gaps;
  size_t size;
  bool prefers_warm;
  gap warm[REMEMBERED_RANGES];  // What was freed, the latest first.
} layout;

static size_t footprint(const tn_storage *storage) {
  return tn_round_up(storage->size, TN_CACHE_LINE);
}

static void remove_gap(layout *l, size_t index) {
  memmove(&l->gaps.items[index], &l->gaps.items[index + 1],
          (--l->gaps.count - index) * sizeof(gap));
}

static tn_status insert_gap(layout *l, size_t index, gap added) {
  TN_APPEND(l->scratch, l->gaps, added);
  memmove(&l->gaps.items[index + 1], &l->gaps.items[index],
          (l->gaps.count - 1 - index) * sizeof(gap));
  l->gaps.items[index] = added;
  return NULL;
}

// Room that ends where a warm range does, or as near as fits, since steps touch a buffer's end
// last. NULL if there is none within the arena so far.
static gap *find_warm_room(const layout *l, size_t size, size_t *offset) {
  for (const gap *warm = l->warm; warm < l->warm + REMEMBERED_RANGES && warm->end; warm++) {
    for (gap *room = l->gaps.items; room < l->gaps.items + l->gaps.count; room++) {
      size_t end = TN_MIN(room->end, l->size);
      if (room->begin > warm->begin || end < warm->end || end - room->begin < size) continue;
      *offset = TN_MAX(room->begin + size, warm->end) - size;
      return room;
    }
  }
  return NULL;
}

static gap *find_tightest_room(const layout *l, size_t size, size_t *offset) {
  gap *best = &l->gaps.items[l->gaps.count - 1];
  for (gap *next = l->gaps.items; next < l->gaps.items + l->gaps.count; next++)
    if (next->end - next->begin >= size && next->end - next->begin < best->end - best->begin)
      best = next;
  *offset = best->begin;
  return best;
}

static tn_status take(layout *l, tn_storage *storage) {
  size_t size = footprint(storage);
  size_t offset;
  gap *room = l->prefers_warm ? find_warm_room(l, size, &offset) : NULL;
  if (!room) room = find_tightest_room(l, size, &offset);
  if (room->end == SIZE_MAX && size >= room->end - offset)
    return tn_fail(TN_OVER_LIMIT, "a size does not fit in 64 bits");
  storage->offset = offset;
  storage->is_placed = true;
  size_t index = (size_t)(room - l->gaps.items);
  gap before = {room->begin, offset};
  room->begin = offset + size;
  l->size = TN_MAX(l->size, room->begin);
  if (room->begin == room->end) remove_gap(l, index);
  return before.begin < before.end ? insert_gap(l, index, before) : NULL;
}

static tn_status give_back(layout *l, tn_storage *storage) {
  storage->is_placed = false;
  gap freed = {storage->offset, storage->offset + footprint(storage)};
  memmove(l->warm + 1, l->warm, sizeof l->warm - sizeof(gap));
  l->warm[0] = freed;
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
  return insert_gap(l, at, freed);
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

static tn_status lay_out(tn_binding *binding, tn_arena *scratch, bool prefers_warm) {
  tn_storage *storage;
  layout l = {scratch, .prefers_warm = prefers_warm};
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

// Warm memory can fragment the arena, and is not worth a larger one.
tn_status tn_plan_arena(tn_binding *binding, tn_arena *scratch) {
  tn_find_lifetimes(binding);
  TN_TRY(lay_out(binding, scratch, false));
  size_t tightest = binding->arena_size;
  TN_TRY(lay_out(binding, scratch, true));
  return binding->arena_size > tightest ? lay_out(binding, scratch, false) : NULL;
}
