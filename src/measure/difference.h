// How far one value is from another.
#ifndef TN_MEASURE_DIFFERENCE_H
#define TN_MEASURE_DIFFERENCE_H

#include "tensor/tensor.h"

// Starts zeroed. A container counts as all the numbers in it, and a complex number as two.
typedef struct tn_difference {
  size_t count;
  size_t unequal;     // NaN equals NaN here.
  size_t not_finite;  // The unequal ones where either side is NaN or infinite.
  // The rest is over the elements that are finite on both sides.
  size_t finite;
  double largest_error;
  double lowest, highest;  // Of the expected elements and zero.
  double squared_error, squared_expected;
  bool has_floats;
  bool types_differ;  // Numbers are compared by value all the same.
  bool kinds_differ;  // Floating-point numbers stand against integers.
  bool strings_differ;
  bool is_incomparable;  // Shapes, lengths or keys differ, or only one side holds numbers.
} tn_difference;

// Whether the shapes are equal and the types alike. It does not look inside containers.
bool tn_are_comparable(const tn_tensor *a, const tn_tensor *b);
tn_difference tn_measure_difference(const tn_tensor *expected, const tn_tensor *found);
void tn_add_difference(tn_difference *sum, const tn_difference *part);

// The largest finite expected magnitude.
double tn_difference_magnitude(const tn_difference *difference);
// Whether no tolerance could cover it.
bool tn_difference_is_unbounded(const tn_difference *difference);
// The largest error over the magnitude, and the error's norm over the expected norm. Both are
// infinite if the difference is unbounded, or if zeros were expected and not found.
double tn_relative_largest_error(const tn_difference *difference);
double tn_relative_norm_error(const tn_difference *difference);
// The error by norm for floats, and the share of unequal elements for labels and the like.
double tn_overall_error(const tn_difference *difference);

// "float32 [1, 3]" or "sequence of 2".
tn_text tn_value_text(const tn_tensor *value);
// What sets the values apart other than the size of an error, such as "float32 [3] against float32
// [4]". It is empty if nothing does.
tn_text tn_mismatch_text(const tn_tensor *expected, const tn_tensor *found,
                         const tn_difference *difference);

#endif
