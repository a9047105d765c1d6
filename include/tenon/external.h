// Moving weights out of a model's file, and back.
#ifndef TENON_EXTERNAL_H
#define TENON_EXTERNAL_H

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_external_options {
  bool embed;  // The reverse: every weight goes inside the model, which must stay under 2 GB.
} tn_external_options;

// Saves the model as tn_model_save does, with its tensors of 1,024 bytes or more in "<path>.data".
TN_API tn_status tn_external(tn_model *model, const char *path, const tn_external_options *options);

#ifdef __cplusplus
}
#endif
#endif
