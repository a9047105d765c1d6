// Opening a session on a model in any format.
#include "engine/session.h"

tn_status tn_session_open(tn_context *context, const char *path, const tn_session_options *options,
                          tn_session **session) {
  *session = NULL;
  tn_model *model;
  TN_TRY(tn_model_load(context, path, &model));
  return tn_explain(tn_session_create(model, options, session), "%s", path);
}

tn_status tn_session_open_bytes(tn_context *context, const void *data, size_t size,
                                const tn_session_options *options, tn_session **session) {
  *session = NULL;
  tn_model *model;
  TN_TRY(tn_model_load_bytes(context, data, size, &model));
  return tn_session_create(model, options, session);
}

tn_status tn_session_open_model(tn_model *model, const tn_session_options *options,
                                tn_session **session) {
  *session = NULL;
  tn_model *copy;
  TN_TRY(tn_model_copy(model, &copy));
  return tn_session_create(copy, options, session);
}
