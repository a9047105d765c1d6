#include "ops/ordering.h"

enum { BLOCK = 16, SHORT_LIST = 12 };

static inline bool precedes(tn_ranked a, tn_ranked b) {
  return ((unsigned __int128)a.key << 64 | b.position) >
         ((unsigned __int128)b.key << 64 | a.position);
}

// Puts `item` among `count` sorted items, over the place after them.
static void insert(tn_ranked *items, size_t count, tn_ranked item) {
  for (; count && precedes(item, items[count - 1]); count--) items[count] = items[count - 1];
  items[count] = item;
}

// Splits the items around one of them, with no branch on the data, and returns where that one is.
// The pivot is the median of three drawn at random, so that no usual order of the input is slow.
static size_t partition(tn_ranked *items, size_t total, uint64_t *draw) {
  size_t picks[3];
  for (int i = 0; i < 3; i++) {
    *draw = *draw * 6364136223846793005U + 1;
    picks[i] = (size_t)((unsigned __int128)*draw * total >> 64);
  }
  bool descends = precedes(items[picks[0]], items[picks[1]]);
  size_t middle = descends == precedes(items[picks[1]], items[picks[2]])   ? picks[1]
                  : descends == precedes(items[picks[0]], items[picks[2]]) ? picks[2]
                                                                           : picks[0];
  tn_ranked pivot = items[middle];
  items[middle] = items[total - 1];
  size_t before = 0;
  for (size_t i = 0; i + 1 < total; i++) {
    tn_ranked item = items[i];
    items[i] = items[before];
    items[before] = item;
    before += precedes(item, pivot);
  }
  items[total - 1] = items[before];
  items[before] = pivot;
  return before;
}

// Quicksort, but only of the places from `first` to `end` - 1. The others get the right side.
static void settle(tn_ranked *items, size_t total, size_t first, size_t end) {
  for (uint64_t draw = total; total > SHORT_LIST && first < end;) {
    size_t pivot = partition(items, total, &draw);
    size_t after = pivot + 1;
    size_t later_first = TN_MAX(first, after) - after;
    size_t later_end = TN_MAX(end, after) - after;
    // Only the shorter side recurses, which bounds the depth.
    if (pivot < total / 2) {
      settle(items, pivot, first, TN_MIN(end, pivot));
      items += after;
      total -= after;
      first = later_first;
      end = later_end;
    } else {
      settle(items + after, total - after, later_first, later_end);
      total = pivot;
      end = TN_MIN(end, pivot);
    }
  }
  for (size_t i = 1; first < end && i < total; i++) insert(items, i, items[i]);
}

void tn_sort_front(tn_ranked *items, size_t total, size_t count) { settle(items, total, 0, count); }

static void make_keys(tn_dtype type, const char *numbers, size_t stride, size_t count,
                      uint64_t flip, uint64_t *keys) {
  const uint64_t sign = 1ULL << 63;
  if (type == TN_FLOAT32) {
    for (size_t i = 0; i < count; i++)
      keys[i] = tn_float_key(((const float *)numbers)[i * stride]) ^ flip;
    return;
  }
  tn_dtype wide = tn_dtype_widest(type);
  tn_wide values[BLOCK];
  for (size_t i = 0, run = stride == 1 ? count : 1; i < count; i += run)
    tn_convert(type, numbers + i * stride * tn_dtype_size(type), wide, values + i, run);
  for (size_t i = 0; i < count; i++) {
    tn_wide value = values[i];
    if (wide == TN_INT64) value.natural ^= sign;
    if (wide == TN_FLOAT64) {
      value.real += 0;
      value.natural =
          isnan(value.real) ? UINT64_MAX : value.natural ^ (-(value.natural >> 63) | sign);
    }
    keys[i] = value.natural ^ flip;
  }
}

// Whether any of a block of floats may come before `bar`. Most blocks of a long line have none.
static bool may_pass(const float *numbers, float bar, bool largest) {
  int passes = 0;
  float sign = largest ? 1 : -1;
#pragma GCC unroll 4  // Unrolled whole, it would not be vectorized.
  for (size_t i = 0; i < BLOCK; i++) passes |= -!(numbers[i] * sign <= bar * sign);
  return passes;
}

size_t tn_selection_room(size_t length, size_t count) { return TN_MIN(length, 2 * count + BLOCK); }

// Whatever beats the last of the best so far is collected, and thinned out once there is twice
// enough.
void tn_select_best(tn_dtype type, const void *numbers, size_t stride, size_t length, bool largest,
                    size_t count, tn_ranked *best) {
  size_t size = tn_dtype_size(type);
  size_t held = 0;
  bool has_bar = false;
  tn_ranked bar = {0};
  for (size_t first = 0; first < length; first += BLOCK) {
    size_t run = TN_MIN(length - first, BLOCK);
    const void *block = (const char *)numbers + first * stride * size;
    if (has_bar && type == TN_FLOAT32 && stride == 1 && run == BLOCK &&
        !may_pass(block, ((const float *)numbers)[bar.position], largest))
      continue;
    uint64_t keys[BLOCK];
    make_keys(type, block, stride, run, largest ? 0 : UINT64_MAX, keys);
    for (size_t i = 0; i < run; i++) {
      if (has_bar && keys[i] <= bar.key) continue;
      tn_ranked item = {keys[i], first + i};
      if (count > SHORT_LIST) {
        best[held++] = item;
        continue;
      }
      insert(best, TN_MIN(held, count - 1), item);
      held += held < count;
      has_bar = held == count;
      bar = best[held - 1];
    }
    if (held < 2 * count) continue;
    settle(best, held, count - 1, count);
    held = count;
    bar = best[count - 1];
    has_bar = true;
  }
  if (count > SHORT_LIST) tn_sort_front(best, held, count);
}
