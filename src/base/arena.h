// Memory that is freed all at once, and growable lists inside it.
#ifndef TN_BASE_ARENA_H
#define TN_BASE_ARENA_H

#include "base/checked.h"
#include "base/context.h"

// Start one as `tn_arena arena = {.context = context}`.
typedef struct tn_arena {
  const tn_context *context;
  struct tn_arena_block *blocks;
  char *next, *end;
  struct tn_arena_cleanup *cleanups;
} tn_arena;

// Stores zeroed memory, aligned for any type, in the pointer that `pointer` points to.
tn_status tn_arena_allocate(tn_arena *arena, size_t count, size_t size, void *pointer);
#define TN_NEW(arena, pointer, count) \
  tn_arena_allocate(arena, count, sizeof(__typeof__(*(pointer))), &(pointer))

// The same, but uninitialized and starting on a cache line.
tn_status tn_arena_reserve(tn_arena *arena, size_t count, size_t size, void *pointer);

// Copies `size` bytes and ends them with a zero byte.
tn_status tn_arena_copy(tn_arena *arena, const void *source, size_t size, void *pointer);
TN_PRINTF(3) tn_status tn_arena_format(tn_arena *arena, const char **text, const char *format, ...);

// Calls `release(object)` when the arena is freed or reset, or at once if this call fails.
tn_status tn_arena_adopt(tn_arena *arena, void (*release)(void *), void *object);

// Frees the contents but keeps room for as much again, so a repeated job stops allocating.
void tn_arena_reset(tn_arena *arena);
void tn_arena_free(tn_arena *arena);

// A list starts zeroed. Its items move when it grows.
#define TN_LIST(type) \
  struct {            \
    type *items;      \
    size_t count;     \
    size_t capacity;  \
  }

// Adds one zeroed item to any TN_LIST.
tn_status tn_list_grow(tn_arena *arena, void *list, size_t item_size);

// Appends an item, or returns the error from the calling function.
#define TN_APPEND(arena, list, ...)                                          \
  do {                                                                       \
    TN_TRY(tn_list_grow(arena, &(list), sizeof(__typeof__(*(list).items)))); \
    (list).items[(list).count - 1] = __VA_ARGS__;                            \
  } while (0)

#endif
