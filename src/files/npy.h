// NumPy's .npy format, versions 1 to 3, as numpy.lib.format describes it.
#ifndef TN_FILES_NPY_H
#define TN_FILES_NPY_H

#include "tensor/tensor.h"

bool tn_is_npy(tn_bytes file);
// Takes either byte order and either element order. The tensor is a copy.
tn_status tn_npy_parse(tn_context *context, tn_bytes file, tn_tensor **tensor);
// A type that NumPy lacks is widened without loss to float32, int8 or uint8. Strings become bytes.
tn_status tn_npy_write(tn_context *context, const tn_tensor *tensor, const char *path);

#endif
