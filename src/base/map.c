#include "base/map.h"

typedef struct tn_map_entry {
  const void *key;
  uint32_t size, hash;
  void *value;
} entry;

static uint32_t hash_bytes(const char *bytes, size_t size) {
  const uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
  uint64_t hash = size;
  for (size_t done = 0; done < size; done += sizeof hash) {
    uint64_t word = 0;
    if (size - done >= sizeof word)
      memcpy(&word, bytes + done, sizeof word);
    else
      memcpy(&word, bytes + done, size - done);
    hash = (hash ^ word) * golden_ratio;
    hash ^= hash >> 29;
  }
  return (uint32_t)(hash * golden_ratio >> 32);
}

// The entry that holds the key, or the empty one where it belongs.
static entry *probe(const tn_map *map, const void *key, size_t size, uint32_t hash) {
  for (size_t i = hash;; i++) {
    entry *found = &map->entries[i & (map->capacity - 1)];
    if (!found->key) return found;
    if (found->hash == hash && found->size == size && !memcmp(found->key, key, size)) return found;
  }
}

void *tn_map_get(const tn_map *map, const void *key, size_t size) {
  return map->count ? probe(map, key, size, hash_bytes(key, size))->value : NULL;
}

static tn_status grow(tn_arena *arena, tn_map *map) {
  tn_map grown = {.count = map->count, .capacity = TN_MAX(2 * map->capacity, 16)};
  TN_TRY(TN_NEW(arena, grown.entries, grown.capacity));
  for (size_t i = 0; i < map->capacity; i++) {
    const entry *old = &map->entries[i];
    if (old->key) *probe(&grown, old->key, old->size, old->hash) = *old;
  }
  *map = grown;
  return NULL;
}

tn_status tn_map_put(tn_arena *arena, tn_map *map, const void *key, size_t size, void *value) {
  if (size > UINT32_MAX) return tn_fail(TN_OVER_LIMIT, "a name of %zu bytes is too long", size);
  if (4 * map->count >= 3 * map->capacity) TN_TRY(grow(arena, map));
  uint32_t hash = hash_bytes(key, size);
  entry *found = probe(map, key, size, hash);
  map->count += !found->key;
  *found = (entry){key, (uint32_t)size, hash, value};
  return NULL;
}
