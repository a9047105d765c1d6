// A hash table from runs of bytes to pointers, kept in an arena.
#ifndef TN_BASE_MAP_H
#define TN_BASE_MAP_H

#include <string.h>

#include "base/arena.h"

// A map starts zeroed. It borrows its keys.
typedef struct tn_map {
  struct tn_map_entry *entries;
  size_t count, capacity;
} tn_map;

// NULL if the key is absent.
void *tn_map_get(const tn_map *map, const void *key, size_t size);
// Replaces any value that the key has.
tn_status tn_map_put(tn_arena *arena, tn_map *map, const void *key, size_t size, void *value);

static inline void *tn_map_get_name(const tn_map *map, const char *name) {
  return tn_map_get(map, name, strlen(name));
}

static inline tn_status tn_map_put_name(tn_arena *arena, tn_map *map, const char *name,
                                        void *value) {
  return tn_map_put(arena, map, name, strlen(name), value);
}

#endif
