// The elements of a TensorProto, in each of the ways that ONNX stores them.
#ifndef TN_ONNX_ELEMENTS_H
#define TN_ONNX_ELEMENTS_H

#include "graph/graph.h"

// TensorProto's field numbers.
enum {
  TN_FLOAT_DATA = 4,
  TN_INT32_DATA = 5,
  TN_STRING_DATA = 6,
  TN_INT64_DATA = 7,
  TN_RAW_DATA = 9,
  TN_DOUBLE_DATA = 10,
  TN_UINT64_DATA = 11,
};

static inline bool tn_field_holds_elements(uint32_t number) {
  return (number >= TN_FLOAT_DATA && number <= TN_INT64_DATA) ||
         (number >= TN_RAW_DATA && number <= TN_UINT64_DATA);
}

// The field that holds elements of this type, where they are not raw data.
uint32_t tn_element_field(tn_dtype type);
// More than one for the types that pack evenly into a byte.
size_t tn_elements_per_varint(tn_dtype type);

// The model's load_weight for ONNX files.
tn_status tn_onnx_load_weight(tn_model *model, const tn_weight *weight, tn_tensor **tensor);

// The size of `count` elements as raw data, where narrow types are packed.
size_t tn_raw_size(tn_dtype type, size_t count);
// The file whose bytes the weight's extras point into.
static inline tn_buffer *tn_weight_file(const tn_model *model, const tn_weight *weight) {
  return weight->file ? weight->file : model->source;
}
// Like tn_weight_raw_data. It also gives the buffer that the data lies in, or NULL.
tn_status tn_weight_stored_data(tn_model *model, const tn_weight *weight, tn_arena *arena,
                                tn_buffer **storage, tn_bytes *raw);
// The weight's elements as raw data, in the model's storage or in `arena`. Not for strings.
tn_status tn_weight_raw_data(tn_model *model, tn_weight *weight, tn_arena *arena, tn_bytes *raw);

#endif
