// NumPy's .npz format: a zip archive of .npy files.
#ifndef TN_FILES_NPZ_H
#define TN_FILES_NPZ_H

#include "tenon/samples.h"
#include "tensor/tensor.h"

typedef TN_LIST(tn_named_tensor) tn_named_tensors;

bool tn_is_npz(tn_bytes file);
// Appends the arrays, which `arena` owns.
tn_status tn_npz_parse(tn_context *context, tn_bytes file, tn_arena *arena,
                       tn_named_tensors *arrays);

#endif
