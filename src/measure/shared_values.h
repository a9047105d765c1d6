// The floating-point values that a model has in common with the reference it was made from.
#ifndef TN_MEASURE_SHARED_VALUES_H
#define TN_MEASURE_SHARED_VALUES_H

#include "measure/subject.h"

enum { TN_MAX_COUNTERPARTS = 4 };

typedef struct tn_shared_value {
  const char *name;    // In the model.
  tn_node_label node;  // The model's node that computes it, before any quantization.
  // The reference's value of that name, and then those that follow it and that the model lacks. A
  // fusion may keep the name of its first node's result, so only the numbers can tell which it is.
  const char *counterparts[TN_MAX_COUNTERPARTS];
  size_t counterpart_count;
} tn_shared_value;

typedef TN_LIST(tn_shared_value) tn_shared_values;

// In the model's order. A value that is only quantized and dequantized counts after that.
tn_status tn_find_shared_values(tn_arena *arena, const tn_subject *reference,
                                const tn_subject *model, tn_shared_values *shared);

// Makes the named values the outputs, and gives each a new input after the model's own. Its
// readers then read that input in its place or, with `adds`, the sum of the two; in that case the
// outputs stay the model's own.
tn_status tn_tap_values(tn_subject *subject, const char *const *names, size_t count, bool adds);

#endif
