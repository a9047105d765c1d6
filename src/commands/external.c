#include "tenon/external.h"

#include "onnx/onnx.h"
#include "tenon/edit.h"

tn_status tn_external(tn_model *model, const char *path, const tn_external_options *options) {
  TN_TRY(tn_edit_finish(model));
  return tn_onnx_write(model, path, options && options->embed ? TN_PLACE_INSIDE : TN_PLACE_OUTSIDE);
}
