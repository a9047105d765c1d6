// The elements become unsigned keys in the same order, which a radix sort puts in runs of equal
// values. All the statistics are then read off the runs.
#include <math.h>

#include "analysis/statistics.h"
#include "tensor/convert.h"

enum { RADIX = 256, BATCH = 512 };

typedef struct keys {
  tn_dtype type;  // Of the numbers that they stand for: the narrowest of 4 or 8 bytes that will do.
  bool is_wide;
  void *items;
  size_t count;
  size_t zeros;  // Not among the items.
} keys;

static inline uint64_t key_at(const void *items, bool is_wide, size_t index) {
  return is_wide ? ((const uint64_t *)items)[index] : ((const uint32_t *)items)[index];
}

static inline void set_key(void *items, bool is_wide, size_t index, uint64_t key) {
  if (is_wide)
    ((uint64_t *)items)[index] = key;
  else
    ((uint32_t *)items)[index] = (uint32_t)key;
}

static uint64_t sign_bit(const keys *k) { return UINT64_C(1) << (k->is_wide ? 63 : 31); }
static uint64_t all_bits(const keys *k) { return sign_bit(k) | (sign_bit(k) - 1); }
static bool is_float(const keys *k) { return k->type == TN_FLOAT32 || k->type == TN_FLOAT64; }

// Every NaN gets the highest key, and both zeros get one.
static uint64_t key_of(const keys *k, uint64_t bits) {
  uint64_t sign = sign_bit(k);
  if (!is_float(k)) return k->type == TN_UINT64 ? bits : bits ^ sign;
  uint64_t infinity = k->is_wide ? UINT64_C(0x7FF) << 52 : UINT64_C(0xFF) << 23;
  uint64_t magnitude = bits & ~sign;
  if (magnitude > infinity) return all_bits(k);
  return bits & sign ? sign - magnitude : sign + magnitude;
}

static double value_of(const keys *k, uint64_t key) {
  uint64_t sign = sign_bit(k);
  if (k->type == TN_UINT64) return (double)key;
  if (!is_float(k)) return (double)(int64_t)(key - sign);
  union {
    uint64_t bits;
    float single;
    double real;
  } number = {key < sign ? (sign - key) | sign : key - sign};
  return k->is_wide ? number.real : number.single;
}

static tn_dtype key_type(tn_dtype type) {
  if (tn_dtype_size(type) == sizeof(int64_t) || type == TN_UINT32) return tn_dtype_widest(type);
  return tn_dtype_classify(type) == TN_CLASS_FLOAT ? TN_FLOAT32 : TN_INT32;
}

static void make_keys(tn_population population, const keys *k) {
  size_t size = tn_dtype_size(population.type);
  for (size_t first = 0; first < k->count; first += BATCH) {
    size_t count = TN_MIN(BATCH, k->count - first);
    uint64_t aligned[BATCH];
    memcpy(aligned, (const char *)population.data + first * size, count * size);
    tn_convert(population.type, aligned, k->type, (char *)k->items + first * tn_dtype_size(k->type),
               count);
    for (size_t i = first; i < first + count; i++)
      set_key(k->items, k->is_wide, i, key_of(k, key_at(k->items, k->is_wide, i)));
  }
}

// A byte that all the keys share is skipped.
static void sort_keys(keys *k, void *spare) {
  bool is_wide = k->is_wide;
  size_t count = k->count;
  uint64_t differences = 0;
  for (size_t i = 1; i < count; i++)
    differences |= key_at(k->items, is_wide, i) ^ key_at(k->items, is_wide, 0);
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(differences >> shift & (RADIX - 1))) continue;
    void *source = k->items;
    size_t places[RADIX + 1] = {0};
    for (size_t i = 0; i < count; i++) places[(key_at(source, is_wide, i) >> shift) % RADIX + 1]++;
    for (size_t digit = 1; digit < RADIX; digit++) places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++) {
      uint64_t key = key_at(source, is_wide, i);
      set_key(spare, is_wide, places[(key >> shift) % RADIX]++, key);
    }
    k->items = spare;
    spare = source;
  }
}

// Start one with `zeros` as the keys have it.
typedef struct run {
  size_t next, zeros;
  double value;
  size_t length;
} run;

static bool next_run(const keys *k, run *r) {
  if (r->next == k->count && !r->zeros) return false;
  uint64_t zero = key_of(k, 0);
  uint64_t key = r->next < k->count ? key_at(k->items, k->is_wide, r->next) : zero;
  r->length = 0;
  if (r->zeros && key >= zero) {
    key = zero;
    r->length = r->zeros;
    r->zeros = 0;
  }
  for (; r->next < k->count && key_at(k->items, k->is_wide, r->next) == key; r->next++) r->length++;
  r->value = value_of(k, key);
  return true;
}

// NumPy's edges, which for float32 it works out in float32.
static void place_edges(double low, double high, bool is_single, double *edges) {
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  if (is_single) {
    low = (float)low;
    high = (float)high;
  }
  float single_step = ((float)high - (float)low) / TN_HISTOGRAM_BINS;
  double step = (high - low) / TN_HISTOGRAM_BINS;
  for (int i = 0; i < TN_HISTOGRAM_BINS; i++) {
    if (is_single && isfinite(single_step))
      edges[i] = (float)i * single_step + (float)low;
    else if (isfinite(step))
      edges[i] = i * step + low;
    else
      edges[i] = low / TN_HISTOGRAM_BINS * (TN_HISTOGRAM_BINS - i) + high / TN_HISTOGRAM_BINS * i;
  }
  edges[TN_HISTOGRAM_BINS] = high;
}

static void fill_histogram(const keys *k, tn_distribution *d) {
  size_t bin = 0;
  for (run r = {.zeros = k->zeros}; next_run(k, &r);) {
    if (!isfinite(r.value)) continue;
    while (bin + 1 < TN_HISTOGRAM_BINS && r.value >= d->edges[bin + 1]) bin++;
    d->counts[bin] += r.length;
  }
}

static void read_runs(const keys *k, tn_distribution *d) {
  size_t total = k->count + k->zeros;
  size_t seen = 0;
  double low = INFINITY;
  double high = -INFINITY;
  double middle = 0;
  long double sum = 0;
  for (run r = {.zeros = k->zeros}; next_run(k, &r); seen += r.length) {
    if (!d->distinct++) d->min = r.value;
    d->max = r.value;
    sum += (long double)r.value * r.length;
    if (seen <= (total - 1) / 2) middle = r.value;
    if (seen <= total / 2) d->median = middle == r.value ? middle : middle / 2 + r.value / 2;
    if (!isfinite(r.value)) continue;
    low = TN_MIN(low, r.value);
    high = r.value;
  }
  d->mean = (double)(sum / total);
  if (isnan(d->max)) d->min = d->median = NAN;
  d->has_histogram = total > 1 && low <= high;
  if (!d->has_histogram) return;
  place_edges(low, high, k->type == TN_FLOAT32, d->edges);
  fill_histogram(k, d);
}

static tn_status measure_reals(tn_arena *arena, tn_population population, tn_distribution *d) {
  keys k = {key_type(population.type), .count = population.count, .zeros = population.zeros};
  size_t size = tn_dtype_size(k.type);
  k.is_wide = size == sizeof(uint64_t);
  void *spare;
  TN_TRY(tn_arena_reserve(arena, k.count, size, &k.items));
  TN_TRY(tn_arena_reserve(arena, k.count, size, &spare));
  make_keys(population, &k);
  sort_keys(&k, spare);
  read_runs(&k, d);
  return NULL;
}

// Strings and complex numbers have no order, so they are only told apart, by their bytes.
static tn_status count_distinct(tn_arena *arena, tn_population population, tn_distribution *d) {
  static const char zero[2 * sizeof(double)];
  size_t size = tn_dtype_size(population.type);
  bool has_strings = population.type == TN_STRING;
  tn_map seen = {0};
  if (population.zeros) TN_TRY(tn_map_put(arena, &seen, zero, has_strings ? 0 : size, d));
  for (size_t i = 0; i < population.count; i++) {
    tn_bytes element = has_strings ? ((const tn_bytes *)population.data)[i]
                                   : (tn_bytes){(const char *)population.data + i * size, size};
    TN_TRY(tn_map_put(arena, &seen, element.size ? element.data : zero, element.size, d));
  }
  d->distinct = seen.count;
  return NULL;
}

tn_status tn_measure_distribution(const tn_context *context, tn_population population,
                                  tn_distribution *distribution) {
  *distribution = (tn_distribution){NAN, NAN, NAN, NAN};
  if (!population.count && !population.zeros) return NULL;
  tn_arena arena = {context};
  tn_status status = tn_dtype_classify(population.type) == TN_CLASS_OTHER
                         ? count_distinct(&arena, population, distribution)
                         : measure_reals(&arena, population, distribution);
  tn_arena_free(&arena);
  return status;
}
