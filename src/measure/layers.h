// Where in a model the difference from a reference arises, and how much each place matters.
//
// A layer is the part of the model that leads to a value which the reference has too, from other
// such values. A sample costs three runs, and the effects a bounded number more.
#ifndef TN_MEASURE_LAYERS_H
#define TN_MEASURE_LAYERS_H

#include "base/arena.h"
#include "tenon/compare.h"

typedef struct tn_layer_options {
  tn_session_options session;  // Its precision is not the reference's.
  tn_run_options run;
  size_t reruns;        // See tn_compare_options.
  bool keeps_sessions;  // Without it, one session is open at a time, and each sample opens three.
} tn_layer_options;

typedef struct tn_layer_meter tn_layer_meter;

// The meter lives in `arena`, and borrows the models.
tn_status tn_layer_meter_open(tn_arena *arena, tn_model *reference, tn_model *model,
                              const tn_layer_options *options, tn_layer_meter **meter);
// Effects are measured on the sample with the highest `badness`.
tn_status tn_layer_meter_add(tn_layer_meter *meter, tn_tensor *const *reference_inputs,
                             tn_tensor *const *model_inputs, double badness);
// Gives the layers by descending effect, in the meter's arena.
tn_status tn_layer_meter_finish(tn_layer_meter *meter, tn_layer_error **layers, size_t *count);

#endif
