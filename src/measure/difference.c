#include "measure/difference.h"

#include <math.h>
#include <string.h>

#include "tensor/convert.h"

enum { BLOCK = 256 };

typedef union block {
  double reals[BLOCK];
  uint64_t integers[BLOCK];
} block;

static void load(const tn_tensor *tensor, size_t first, size_t count, tn_dtype as, block *values) {
  tn_dtype type = tn_dtype_part(tensor->type);
  tn_convert(type, (const char *)tensor->data + first * tn_dtype_size(type), as, values, count);
}

static bool is_float(tn_dtype type) {
  return tn_dtype_classify(tn_dtype_part(type)) == TN_CLASS_FLOAT;
}

static void add_finite(tn_difference *d, double expected, double error) {
  d->finite++;
  d->unequal += error != 0;
  d->largest_error = TN_MAX(d->largest_error, error);
  d->lowest = TN_MIN(d->lowest, expected);
  d->highest = TN_MAX(d->highest, expected);
  d->squared_error += error * error;
  d->squared_expected += expected * expected;
}

static void add_reals(tn_difference *sum, const double *expected, const double *found,
                      size_t count) {
  tn_difference d = *sum;  // A copy can stay in registers.
  for (size_t i = 0; i < count; i++) {
    if (isfinite(expected[i]) && isfinite(found[i])) {
      add_finite(&d, expected[i], fabs(expected[i] - found[i]));
    } else if (expected[i] != found[i] && !(isnan(expected[i]) && isnan(found[i]))) {
      d.unequal++;
      d.not_finite++;
    }
  }
  *sum = d;
}

// Integers over 2^53 can differ where their doubles do not.
static void add_integers(tn_difference *d, const block *reals, const block *bits, size_t count) {
  for (size_t i = 0; i < count; i++) {
    double error = fabs(reals[0].reals[i] - reals[1].reals[i]);
    uint64_t gap = bits[0].integers[i] - bits[1].integers[i];
    add_finite(d, reals[0].reals[i], error < 0x1p53 ? (double)TN_MIN(gap, -gap) : error);
  }
}

static void add_numbers(tn_difference *d, const tn_tensor *expected, const tn_tensor *found) {
  const tn_tensor *sides[] = {expected, found};
  bool has_floats = is_float(expected->type) || is_float(found->type);
  size_t total = expected->count * (tn_dtype_part(expected->type) == expected->type ? 1 : 2);
  d->count += total;
  d->has_floats |= has_floats;
  d->kinds_differ |= is_float(expected->type) != is_float(found->type);
  for (size_t done = 0; done < total; done += BLOCK) {
    size_t count = TN_MIN(total - done, BLOCK);
    block reals[2];
    block bits[2];
    for (int i = 0; i < 2; i++) {
      load(sides[i], done, count, TN_FLOAT64, &reals[i]);
      if (!has_floats) load(sides[i], done, count, tn_dtype_widest(sides[i]->type), &bits[i]);
    }
    if (has_floats)
      add_reals(d, reals[0].reals, reals[1].reals, count);
    else
      add_integers(d, reals, bits, count);
  }
}

static void add_strings(tn_difference *d, const tn_bytes *expected, const tn_bytes *found,
                        size_t count) {
  d->count += count;
  for (size_t i = 0; i < count; i++) {
    if (expected[i].size == found[i].size &&
        (!found[i].size || !memcmp(expected[i].data, found[i].data, found[i].size)))
      continue;
    d->unequal++;
    d->strings_differ = true;
  }
}

bool tn_are_comparable(const tn_tensor *a, const tn_tensor *b) {
  bool both_real =
      tn_dtype_classify(a->type) != TN_CLASS_OTHER && tn_dtype_classify(b->type) != TN_CLASS_OTHER;
  bool both_complex = tn_dtype_part(a->type) != a->type && tn_dtype_part(b->type) != b->type;
  return (a->type == b->type || both_real || both_complex) && a->rank == b->rank &&
         !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

static void add_value(tn_difference *d, const tn_tensor *expected, const tn_tensor *found) {
  d->types_differ |= expected->type != found->type;
  if (!tn_are_comparable(expected, found)) {
    d->is_incomparable = true;
  } else if (expected->type == TN_MAP) {
    tn_difference keys = {0};
    add_value(&keys, tn_tensor_items(expected)[0], tn_tensor_items(found)[0]);
    d->is_incomparable |= keys.is_incomparable || keys.unequal;
    add_value(d, tn_tensor_items(expected)[1], tn_tensor_items(found)[1]);
  } else if (tn_dtype_is_container(expected->type)) {
    for (size_t i = 0; i < expected->count; i++)
      add_value(d, tn_tensor_items(expected)[i], tn_tensor_items(found)[i]);
  } else if (expected->type == TN_STRING) {
    add_strings(d, expected->data, found->data, expected->count);
  } else {
    add_numbers(d, expected, found);
  }
}

tn_difference tn_measure_difference(const tn_tensor *expected, const tn_tensor *found) {
  tn_difference difference = {0};
  add_value(&difference, expected, found);
  return difference;
}

void tn_add_difference(tn_difference *sum, const tn_difference *part) {
  sum->count += part->count;
  sum->unequal += part->unequal;
  sum->not_finite += part->not_finite;
  sum->finite += part->finite;
  sum->largest_error = fmax(sum->largest_error, part->largest_error);
  sum->lowest = fmin(sum->lowest, part->lowest);
  sum->highest = fmax(sum->highest, part->highest);
  sum->squared_error += part->squared_error;
  sum->squared_expected += part->squared_expected;
  sum->has_floats |= part->has_floats;
  sum->types_differ |= part->types_differ;
  sum->kinds_differ |= part->kinds_differ;
  sum->strings_differ |= part->strings_differ;
  sum->is_incomparable |= part->is_incomparable;
}

double tn_difference_magnitude(const tn_difference *difference) {
  return fmax(difference->highest, fabs(difference->lowest));
}

bool tn_difference_is_unbounded(const tn_difference *difference) {
  return difference->is_incomparable || difference->strings_differ || difference->not_finite;
}

double tn_relative_largest_error(const tn_difference *difference) {
  if (tn_difference_is_unbounded(difference)) return INFINITY;
  return difference->unequal ? difference->largest_error / tn_difference_magnitude(difference) : 0;
}

double tn_relative_norm_error(const tn_difference *difference) {
  // The squares of float64 numbers can leave its range.
  if (tn_difference_is_unbounded(difference) || !isnormal(difference->squared_error) ||
      !isnormal(difference->squared_expected))
    return tn_relative_largest_error(difference);
  return sqrt(difference->squared_error / difference->squared_expected);
}

double tn_overall_error(const tn_difference *difference) {
  if (difference->has_floats || difference->is_incomparable)
    return tn_relative_norm_error(difference);
  return (double)difference->unequal / (double)TN_MAX(difference->count, 1);
}

tn_text tn_value_text(const tn_tensor *value) {
  tn_text text = {0};
  const char *type = tn_dtype_name(value->type);
  if (tn_dtype_is_container(value->type))
    tn_text_add(&text, "%s of %zu", type,
                value->type == TN_MAP ? tn_tensor_items(value)[0]->count : value->count);
  else
    tn_text_add(&text, "%s %s", type, tn_dims_text(value->rank, value->dims).chars);
  return text;
}

// Goes down to the first items whose forms differ.
static bool describe_forms(tn_text *text, const tn_tensor *expected, const tn_tensor *found) {
  if (expected->type != found->type || !tn_are_comparable(expected, found)) {
    tn_text_add(text, "%s against %s", tn_value_text(expected).chars, tn_value_text(found).chars);
    return true;
  }
  for (size_t i = 0; tn_dtype_is_container(expected->type) && i < expected->count; i++)
    if (describe_forms(text, tn_tensor_items(expected)[i], tn_tensor_items(found)[i])) return true;
  return false;
}

tn_text tn_mismatch_text(const tn_tensor *expected, const tn_tensor *found,
                         const tn_difference *difference) {
  tn_text text = {0};
  if (difference->not_finite && !difference->is_incomparable)
    tn_text_add(&text, "NaN or infinity differs in %zu of %zu elements", difference->not_finite,
                difference->count);
  else if (describe_forms(&text, expected, found))
    return text;
  else if (difference->is_incomparable)
    tn_text_add(&text, "the maps' keys differ");
  else if (difference->strings_differ)
    tn_text_add(&text, "%zu of %zu strings differ", difference->unequal, difference->count);
  return text;
}
