#include "graph/dim.h"

#include <inttypes.h>
#include <math.h>

// An expression that outgrows these becomes an opaque atom, which bounds the cost of each step.
enum { MAX_FACTORS = 8, MAX_TERMS = 16, MAX_TEXT_DEPTH = 16 };

typedef enum atom_kind { SIZE, OPAQUE, QUOTIENT, MINIMUM, MAXIMUM, BROADCAST } atom_kind;

// The least and the most that an expression can be. Either may be infinite.
typedef struct bounds {
  double low, high;
} bounds;

// What a sum of products cannot express.
typedef struct tn_atom {
  int64_t key[3];  // The kind and the two operands.
  const char *name;
  bounds range;
  tn_dim dim;
} atom;

typedef struct term {
  int64_t coefficient;
  uint32_t factors[MAX_FACTORS];  // Atom numbers from 1, ascending, then zeros.
} term;

// The terms are sorted by their factors, and no coefficient is zero.
typedef struct sum {
  size_t count;
  bool too_large;
  term terms[MAX_TERMS];
} sum;

typedef struct tn_sum {
  tn_dim dim;
  size_t count;
  term *terms;
} stored_sum;

static tn_dim fail(tn_symbols *symbols, tn_status error) {
  if (symbols->error)
    tn_status_free(error);
  else
    symbols->error = error;
  return 1;
}

static tn_dim overflow(tn_symbols *symbols) {
  return fail(symbols, tn_fail(TN_OVER_LIMIT, "a size does not fit in 64 bits"));
}

tn_status tn_symbols_take_error(tn_symbols *symbols) {
  tn_status error = symbols->error;
  symbols->error = NULL;
  return error;
}

static sum expand(const tn_symbols *symbols, tn_dim dim) {
  if (tn_dim_is_constant(dim)) return (sum){.count = dim != 0, .terms = {{.coefficient = dim}}};
  const stored_sum *stored = symbols->sums.items[dim - TN_FIRST_HANDLE];
  sum expanded = {.count = stored->count};
  memcpy(expanded.terms, stored->terms, stored->count * sizeof(term));
  return expanded;
}

// Sorts by atom, with the constant term last.
static int compare_factors(const term *a, const term *b) {
  for (int i = 0; i < MAX_FACTORS; i++)
    if (a->factors[i] != b->factors[i]) return a->factors[i] - 1 < b->factors[i] - 1 ? -1 : 1;
  return 0;
}

static void add_term(sum *total, const term *added) {
  size_t at = 0;
  while (at < total->count && compare_factors(&total->terms[at], added) < 0) at++;
  term *place = &total->terms[at];
  if (at < total->count && !compare_factors(place, added)) {
    total->too_large |=
        __builtin_add_overflow(place->coefficient, added->coefficient, &place->coefficient);
    if (!place->coefficient) memmove(place, place + 1, (--total->count - at) * sizeof(term));
  } else if (total->count == MAX_TERMS) {
    total->too_large = true;
  } else if (added->coefficient) {
    memmove(place + 1, place, (total->count++ - at) * sizeof(term));
    *place = *added;
  }
}

static tn_status store_sum(tn_symbols *symbols, const sum *added, stored_sum **stored) {
  size_t size = added->count * sizeof(term);
  TN_TRY(TN_NEW(symbols->arena, *stored, 1));
  **stored = (stored_sum){TN_FIRST_HANDLE + (int64_t)symbols->sums.count, added->count, NULL};
  TN_TRY(tn_arena_copy(symbols->arena, added->terms, size, &(*stored)->terms));
  TN_APPEND(symbols->arena, symbols->sums, *stored);
  return tn_map_put(symbols->arena, &symbols->sum_index, (*stored)->terms, size, *stored);
}

static tn_status store_atom(tn_symbols *symbols, const atom *added, atom **stored) {
  TN_TRY(tn_arena_copy(symbols->arena, added, sizeof *added, stored));
  TN_APPEND(symbols->arena, symbols->atoms, *stored);
  sum alone = {.count = 1, .terms = {{1, {(uint32_t)symbols->atoms.count}}}};
  stored_sum *interned;
  TN_TRY(store_sum(symbols, &alone, &interned));
  (*stored)->dim = interned->dim;
  return tn_map_put(symbols->arena, &symbols->atom_index, (*stored)->key, sizeof added->key,
                    *stored);
}

static tn_dim intern_atom(tn_symbols *symbols, atom added) {
  if (added.key[0] <= OPAQUE) added.key[1] = (int64_t)symbols->atoms.count;
  atom *stored = tn_map_get(&symbols->atom_index, added.key, sizeof added.key);
  tn_status status = stored ? NULL : store_atom(symbols, &added, &stored);
  return status ? fail(symbols, status) : stored->dim;
}

static tn_dim intern_sum(tn_symbols *symbols, const sum *added) {
  if (added->too_large)
    return intern_atom(symbols, (atom){.key = {OPAQUE}, .range = {-INFINITY, INFINITY}});
  if (!added->count) return 0;
  if (!added->terms[0].factors[0]) return tn_dim_of(added->terms[0].coefficient);
  stored_sum *stored = tn_map_get(&symbols->sum_index, added->terms, added->count * sizeof(term));
  tn_status status = stored ? NULL : store_sum(symbols, added, &stored);
  return status ? fail(symbols, status) : stored->dim;
}

tn_dim tn_dim_fresh(tn_symbols *symbols, const char *name) {
  return intern_atom(symbols, (atom){.key = {SIZE}, .name = name, .range = {0, INFINITY}});
}

static bool both_constant(tn_dim a, tn_dim b) {
  return tn_dim_is_constant(a) && tn_dim_is_constant(b);
}

static tn_dim add_scaled(tn_symbols *symbols, tn_dim a, tn_dim b, int64_t sign) {
  sum total = expand(symbols, a);
  sum added = expand(symbols, b);
  for (term *next = added.terms; next < added.terms + added.count; next++) {
    total.too_large |= __builtin_mul_overflow(next->coefficient, sign, &next->coefficient);
    add_term(&total, next);
  }
  return intern_sum(symbols, &total);
}

tn_dim tn_dim_add(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (!both_constant(a, b)) return add_scaled(symbols, a, b, 1);
  return __builtin_add_overflow(a, b, &a) ? overflow(symbols) : tn_dim_of(a);
}

tn_dim tn_dim_sub(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (!both_constant(a, b)) return add_scaled(symbols, a, b, -1);
  return __builtin_sub_overflow(a, b, &a) ? overflow(symbols) : tn_dim_of(a);
}

static bool multiply_terms(const term *a, const term *b, term *product) {
  *product = *a;
  for (int i = 0; i < MAX_FACTORS && b->factors[i]; i++) {
    if (product->factors[MAX_FACTORS - 1]) return false;
    int at = MAX_FACTORS - 1;
    for (; at > 0 && product->factors[at - 1] - 1 >= b->factors[i]; at--)
      product->factors[at] = product->factors[at - 1];
    product->factors[at] = b->factors[i];
  }
  return !__builtin_mul_overflow(a->coefficient, b->coefficient, &product->coefficient);
}

tn_dim tn_dim_mul(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (both_constant(a, b))
    return __builtin_mul_overflow(a, b, &a) ? overflow(symbols) : tn_dim_of(a);
  sum left = expand(symbols, a);
  sum right = expand(symbols, b);
  sum total = {0};
  for (size_t i = 0; i < left.count * right.count; i++) {
    term product;
    total.too_large |=
        !multiply_terms(&left.terms[i / right.count], &right.terms[i % right.count], &product);
    add_term(&total, &product);
  }
  return intern_sum(symbols, &total);
}

static bool divide_terms(const term *a, const term *b, term *quotient) {
  if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient) return false;
  *quotient = (term){.coefficient = a->coefficient / b->coefficient};
  int cancelled = 0;
  for (int i = 0; i < MAX_FACTORS && a->factors[i]; i++) {
    if (a->factors[i] == b->factors[cancelled])
      cancelled++;
    else
      quotient->factors[i - cancelled] = a->factors[i];
  }
  return cancelled == MAX_FACTORS || !b->factors[cancelled];
}

static int64_t floor_divide(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// The atom that a symbolic dim is, or NULL if it is more than one atom.
static const atom *sole_atom(const tn_symbols *symbols, tn_dim dim) {
  const stored_sum *stored = symbols->sums.items[dim - TN_FIRST_HANDLE];
  const atom *first = symbols->atoms.items[stored->terms[0].factors[0] - 1];
  return first->dim == dim ? first : NULL;
}

static bounds multiply_bounds(bounds a, bounds b) {
  bounds product = {INFINITY, -INFINITY};
  for (int corner = 0; corner < 4; corner++) {
    double x = corner & 1 ? a.high : a.low;
    double y = corner & 2 ? b.high : b.low;
    double value = x == 0 || y == 0 ? 0 : x * y;
    product = (bounds){fmin(product.low, value), fmax(product.high, value)};
  }
  return product;
}

// Doubles hold smaller integers exactly. Past that, a bound is given up.
static bounds exact_or_open(bounds range) {
  return (bounds){range.low < -0x1p52 ? -INFINITY : fmin(range.low, 0x1p52),
                  range.high > 0x1p52 ? INFINITY : fmax(range.high, -0x1p52)};
}

static bounds bounds_of(const tn_symbols *symbols, tn_dim dim) {
  sum terms = expand(symbols, dim);
  bounds total = {0, 0};
  for (const term *next = terms.terms; next < terms.terms + terms.count; next++) {
    bounds part = exact_or_open((bounds){(double)next->coefficient, (double)next->coefficient});
    for (int i = 0; i < MAX_FACTORS && next->factors[i]; i++)
      part =
          exact_or_open(multiply_bounds(part, symbols->atoms.items[next->factors[i] - 1]->range));
    total = exact_or_open((bounds){total.low + part.low, total.high + part.high});
  }
  return total;
}

// An atom that can have only one value is that value.
static tn_dim intern_bounded(tn_symbols *symbols, atom_kind kind, tn_dim a, tn_dim b,
                             bounds range) {
  return range.low == range.high ? (tn_dim)range.low
                                 : intern_atom(symbols, (atom){{kind, a, b}, .range = range});
}

// floor((floor(x / m) + y) / n) is floor((x + m y) / (m n)), which keeps stacked strides short.
static bool merge_quotients(tn_symbols *symbols, tn_dim *dividend, tn_dim *divisor) {
  sum terms = expand(symbols, *dividend);
  for (const term *next = terms.terms; next < terms.terms + terms.count; next++) {
    if (next->coefficient != 1 || !next->factors[0] || next->factors[1]) continue;
    const atom *inner = symbols->atoms.items[next->factors[0] - 1];
    tn_dim m = inner->key[2];
    if (inner->key[0] != QUOTIENT || m <= 0 || m > INT32_MAX || *divisor <= 0 ||
        *divisor > INT32_MAX)
      continue;
    *dividend = tn_dim_add(symbols, inner->key[1],
                           tn_dim_mul(symbols, m, tn_dim_sub(symbols, *dividend, inner->dim)));
    *divisor *= m;
    return true;
  }
  return false;
}

tn_dim tn_dim_div(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (b == 0) return fail(symbols, tn_fail(TN_BAD_MODEL, "a size is divided by zero"));
  if (b == -1) return tn_dim_sub(symbols, 0, a);
  if (both_constant(a, b)) return tn_dim_of(floor_divide(a, b));
  // a = whole * b + rest, so a / b = whole + rest / b, whatever `whole` is chosen to be.
  sum dividend = expand(symbols, a);
  sum divisor = expand(symbols, b);
  sum whole = {0};
  for (const term *next = dividend.terms; next < dividend.terms + dividend.count; next++) {
    term quotient;
    if (divide_terms(next, &divisor.terms[0], &quotient))
      add_term(&whole, &quotient);
    else if (!next->factors[0] && tn_dim_is_constant(b))
      add_term(&whole, &(term){.coefficient = floor_divide(next->coefficient, b)});
  }
  tn_dim quotient = intern_sum(symbols, &whole);
  tn_dim rest = tn_dim_sub(symbols, a, tn_dim_mul(symbols, quotient, b));
  if (rest == 0) return quotient;
  if (both_constant(rest, b)) return tn_dim_add(symbols, quotient, floor_divide(rest, b));
  if (merge_quotients(symbols, &rest, &b))
    return tn_dim_add(symbols, quotient, tn_dim_div(symbols, rest, b));
  bounds range = bounds_of(symbols, rest);
  if (b > 0)
    range = (bounds){floor(range.low / (double)b), floor(range.high / (double)b)};
  else
    range = (bounds){range.low >= 0 && tn_dim_is_nonnegative(symbols, b) ? 0 : -INFINITY, INFINITY};
  return tn_dim_add(symbols, quotient, intern_bounded(symbols, QUOTIENT, rest, b, range));
}

tn_dim tn_dim_div_up(tn_symbols *symbols, tn_dim a, tn_dim b) {
  return tn_dim_add(symbols, tn_dim_div(symbols, tn_dim_sub(symbols, a, 1), b), 1);
}

bool tn_dim_is_nonnegative(const tn_symbols *symbols, tn_dim dim) {
  return tn_dim_is_constant(dim) ? dim >= 0 : bounds_of(symbols, dim).low >= 0;
}

// The operands of these atoms commute, so they are stored in one order.
static tn_dim intern_pair(tn_symbols *symbols, atom_kind kind, tn_dim a, tn_dim b) {
  bounds x = bounds_of(symbols, a);
  bounds y = bounds_of(symbols, b);
  bounds range = {(kind == MAXIMUM ? fmax : fmin)(x.low, y.low),
                  (kind == MINIMUM ? fmin : fmax)(x.high, y.high)};
  if (kind == BROADCAST) range.low = fmax(range.low, 0);
  return intern_bounded(symbols, kind, TN_MIN(a, b), TN_MAX(a, b), range);
}

static bool is_at_least(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (both_constant(a, b)) return a >= b;
  return tn_dim_is_nonnegative(symbols, tn_dim_sub(symbols, a, b));
}

tn_dim tn_dim_min(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (is_at_least(symbols, a, b)) return b;
  return is_at_least(symbols, b, a) ? a : intern_pair(symbols, MINIMUM, a, b);
}

tn_dim tn_dim_max(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (is_at_least(symbols, a, b)) return a;
  return is_at_least(symbols, b, a) ? b : intern_pair(symbols, MAXIMUM, a, b);
}

const char *tn_dim_given_name(const tn_symbols *symbols, tn_dim dim) {
  const atom *alone = tn_dim_is_constant(dim) ? NULL : sole_atom(symbols, dim);
  return alone ? alone->name : NULL;
}

// Whether `whole` is an atom of this kind with `part` as an operand.
static bool is_made_from(const tn_symbols *symbols, tn_dim whole, atom_kind kind, tn_dim part) {
  const atom *alone = sole_atom(symbols, whole);
  return alone && alone->key[0] == kind && (alone->key[1] == part || alone->key[2] == part);
}

// Whether broadcasting `other` with `dim` is certain to give `dim`.
static bool absorbs(const tn_symbols *symbols, tn_dim dim, tn_dim other) {
  // Position embeddings are cut to min(length, limit). Handles sort first, so the limit is second.
  return is_made_from(symbols, dim, BROADCAST, other) ||
         (is_made_from(symbols, other, MINIMUM, dim) && sole_atom(symbols, other)->key[2] > 0);
}

tn_dim tn_dim_broadcast(tn_symbols *symbols, tn_dim a, tn_dim b) {
  if (a == b || b == 1) return a;
  if (a == 1 || tn_dim_is_constant(b)) return b;
  if (tn_dim_is_constant(a) || absorbs(symbols, a, b)) return a;
  return absorbs(symbols, b, a) ? b : intern_pair(symbols, BROADCAST, a, b);
}

tn_dim tn_dim_product(tn_symbols *symbols, const tn_dim *dims, int count) {
  tn_dim product = 1;
  for (int i = 0; i < count; i++) product = tn_dim_mul(symbols, product, dims[i]);
  return product;
}

static void write_dim(const tn_symbols *symbols, tn_dim dim, int depth, tn_text *text);

static void write_atom(const tn_symbols *symbols, const atom *shown, int depth, tn_text *text) {
  static const char *const parts[][3] = {[QUOTIENT] = {"floor(", "/", ")"},
                                         [MINIMUM] = {"min(", ",", ")"},
                                         [MAXIMUM] = {"max(", ",", ")"},
                                         [BROADCAST] = {"broadcast(", ",", ")"}};
  if (shown->key[0] <= OPAQUE && !shown->name) {
    tn_text_add(text, "unknown%" PRId64, shown->key[1]);
    return;
  }
  if (shown->name || depth == MAX_TEXT_DEPTH || text->length + 1 == sizeof text->chars) {
    tn_text_add(text, "%s", shown->name ? shown->name : "...");
    return;
  }
  for (int i = 0; i < 3; i++) {
    tn_text_add(text, "%s", parts[shown->key[0]][i]);
    if (i == 2) break;
    tn_dim operand = shown->key[i + 1];
    bool bracket =
        shown->key[0] == QUOTIENT && !tn_dim_is_constant(operand) && !sole_atom(symbols, operand);
    if (bracket) tn_text_add(text, "(");
    write_dim(symbols, operand, depth + 1, text);
    if (bracket) tn_text_add(text, ")");
  }
}

static void write_dim(const tn_symbols *symbols, tn_dim dim, int depth, tn_text *text) {
  sum shown = expand(symbols, dim);
  if (!shown.count) tn_text_add(text, "0");
  for (const term *next = shown.terms; next < shown.terms + shown.count; next++) {
    if (next > shown.terms && next->coefficient > 0) tn_text_add(text, "+");
    if (!next->factors[0])
      tn_text_add(text, "%" PRId64, next->coefficient);
    else if (next->coefficient == -1)
      tn_text_add(text, "-");
    else if (next->coefficient != 1)
      tn_text_add(text, "%" PRId64 "*", next->coefficient);
    for (int i = 0; i < MAX_FACTORS && next->factors[i]; i++) {
      if (i) tn_text_add(text, "*");
      write_atom(symbols, symbols->atoms.items[next->factors[i] - 1], depth, text);
    }
  }
}

tn_text tn_dim_text(const tn_symbols *symbols, tn_dim dim) {
  tn_text text = {0};
  write_dim(symbols, dim, 0, &text);
  return text;
}

tn_text tn_shape_text(const tn_symbols *symbols, int rank, const tn_dim *dims) {
  tn_text text = {0};
  tn_text_add(&text, rank < 0 ? "[..." : "[");
  for (int i = 0; i < rank; i++) {
    if (i) tn_text_add(&text, ", ");
    write_dim(symbols, dims[i], 0, &text);
  }
  tn_text_add(&text, "]");
  return text;
}
