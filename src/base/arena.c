#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_BLOCK = 4 << 10, LARGEST_GROWTH = 1 << 20, ALIGNMENT = alignof(max_align_t) };

typedef struct tn_arena_block {
  struct tn_arena_block *previous;
  size_t size;
  alignas(ALIGNMENT) char bytes[];
} block;

typedef struct tn_arena_cleanup {
  struct tn_arena_cleanup *previous;
  void (*release)(void *);
  void *object;
} cleanup;

static tn_status add_block(tn_arena *arena, size_t size) {
  void *memory;
  TN_TRY(tn_allocate(arena->context, tn_size_add(size, sizeof(block)), &memory));
  block *added = memory;
  *added = (block){arena->blocks, size};
  arena->blocks = added;
  arena->next = added->bytes;
  arena->end = added->bytes + size;
  return NULL;
}

static tn_status make_room(tn_arena *arena, size_t bytes) {
  if (!arena->blocks || bytes > (size_t)(arena->end - arena->next)) {
    size_t growth = arena->blocks ? TN_MIN(2 * arena->blocks->size, LARGEST_GROWTH) : FIRST_BLOCK;
    TN_TRY(add_block(arena, TN_MAX(bytes, growth)));
  }
  return NULL;
}

tn_status tn_arena_reserve(tn_arena *arena, size_t count, size_t size, void *pointer) {
  size_t bytes = tn_round_up(tn_size_add(tn_size_mul(count, size), TN_CACHE_LINE), ALIGNMENT);
  TN_TRY(make_room(arena, bytes));
  char *aligned = arena->next + (-(uintptr_t)arena->next & (TN_CACHE_LINE - 1));
  memcpy(pointer, &aligned, sizeof aligned);
  arena->next += bytes;
  return NULL;
}

tn_status tn_arena_allocate(tn_arena *arena, size_t count, size_t size, void *pointer) {
  size_t bytes = tn_round_up(TN_MAX(tn_size_mul(count, size), 1), ALIGNMENT);
  TN_TRY(make_room(arena, bytes));
  memset(arena->next, 0, bytes);
  memcpy(pointer, &arena->next, sizeof arena->next);
  arena->next += bytes;
  return NULL;
}

tn_status tn_arena_copy(tn_arena *arena, const void *source, size_t size, void *pointer) {
  char *copy;
  TN_TRY(TN_NEW(arena, copy, tn_size_add(size, 1)));
  if (size) memcpy(copy, source, size);
  memcpy(pointer, &copy, sizeof copy);
  return NULL;
}

tn_status tn_arena_format(tn_arena *arena, const char **text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *written;
  TN_TRY(TN_NEW(arena, written, size));
  va_start(arguments, format);
  (void)vsnprintf(written, size, format, arguments);
  va_end(arguments);
  *text = written;
  return NULL;
}

tn_status tn_arena_adopt(tn_arena *arena, void (*release)(void *), void *object) {
  cleanup *entry;
  tn_status status = TN_NEW(arena, entry, 1);
  if (status) {
    release(object);
    return status;
  }
  *entry = (cleanup){arena->cleanups, release, object};
  arena->cleanups = entry;
  return NULL;
}

static void run_cleanups(tn_arena *arena) {
  for (cleanup *entry = arena->cleanups; entry; entry = entry->previous)
    entry->release(entry->object);
  arena->cleanups = NULL;
}

void tn_arena_free(tn_arena *arena) {
  run_cleanups(arena);
  // The arena may live inside one of its own blocks.
  tn_arena freed = *arena;
  *arena = (tn_arena){.context = freed.context};
  while (freed.blocks) {
    block *previous = freed.blocks->previous;
    tn_deallocate(freed.context, freed.blocks);
    freed.blocks = previous;
  }
}

void tn_arena_reset(tn_arena *arena) {
  if (!arena->blocks) return;
  if (!arena->blocks->previous) {
    run_cleanups(arena);
    arena->next = arena->blocks->bytes;
    return;
  }
  size_t total = 0;
  for (const block *held = arena->blocks; held; held = held->previous) total += held->size;
  tn_arena_free(arena);
  // Without the spare block the arena is merely empty.
  tn_status_free(add_block(arena, total));
}

tn_status tn_list_grow(tn_arena *arena, void *list, size_t item_size) {
  TN_LIST(char) grown;
  memcpy(&grown, list, sizeof grown);
  if (grown.count >= grown.capacity) {
    const char *old = grown.items;
    grown.capacity = TN_MAX(2 * grown.count, 2);
    TN_TRY(tn_arena_allocate(arena, grown.capacity, item_size, &grown.items));
    if (grown.count) memcpy(grown.items, old, grown.count * item_size);
  }
  memset(grown.items + grown.count++ * item_size, 0, item_size);
  memcpy(list, &grown, sizeof grown);
  return NULL;
}
