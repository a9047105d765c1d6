// Reading attributes, for decoders. tenon/operator.h has the functions for single values.
#ifndef TN_OPS_DECODE_H
#define TN_OPS_DECODE_H

#include "ops/operator.h"

// An attribute that gives output 0's element type, which the schema must allow. TN_UNDEFINED if
// it is absent or 0.
tn_status tn_decode_output_type(const tn_decoder *decoder, const char *name, tn_dtype *type);
// Only the check, for an attribute that names the type in another way.
tn_status tn_check_output_type(const tn_decoder *decoder, const char *name, tn_dtype type);

// A list of integers that is an attribute in some versions and an input in others.
typedef struct tn_int_source {
  bool present;
  int input;  // -1 for an attribute.
  size_t count;
  const int64_t *values;
} tn_int_source;

// The attribute `name` if this version has one, otherwise the input `input` (-1 for none).
tn_int_source tn_decode_ints(const tn_decoder *decoder, const char *name, int input);

// Params for the many operators whose one attribute is "axis".
typedef struct tn_axis_params {
  int64_t axis;
} tn_axis_params;

tn_status tn_decode_axis(const tn_decoder *decoder, void *params);

#endif
