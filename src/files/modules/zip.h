// The table of the zip module.
#ifndef TN_FILES_MODULES_ZIP_H
#define TN_FILES_MODULES_ZIP_H

#include "tenon/tensor.h"

// The name and the content are valid during the call.
typedef tn_status (*tn_zip_member_fn)(void *state, const char *name, tn_bytes content);

typedef struct tn_zip_module {
  // Unpacks and verifies one member at a time, and stops at the first error.
  tn_status (*each_member)(tn_context *context, tn_bytes file, tn_zip_member_fn visit, void *state);
} tn_zip_module;

#endif
