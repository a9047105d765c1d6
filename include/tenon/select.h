// Cutting a part out of a model.
#ifndef TENON_SELECT_H
#define TENON_SELECT_H

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// The names are those of any values of the main graph. An empty list keeps the model's own.
typedef struct tn_select_options {
  const char *const *inputs;
  size_t input_count;
  const char *const *outputs;
  size_t output_count;
  // Told of a new input or output whose type or rank cannot be worked out.
  void (*on_note)(void *state, const char *note);
  // Told what was kept.
  void (*on_detail)(void *state, const char *detail);
  void *state;
} tn_select_options;

// Keeps what computes the outputs from the inputs. An unknown name, or a cut that needs an input
// which is not listed, is TN_BAD_ARGUMENT and leaves the model as it was.
TN_API tn_status tn_select(tn_model *model, const tn_select_options *options);

#ifdef __cplusplus
}
#endif
#endif
