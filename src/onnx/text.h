// ONNX's text syntax, as onnx.parser reads it and onnx.printer writes it.
#ifndef TN_ONNX_TEXT_H
#define TN_ONNX_TEXT_H

#include "onnx/codec.h"
#include "onnx/onnx.h"

// Text is read by turning it into the protobuf of a model, so that one decoder builds every graph.
tn_status tn_text_to_protobuf(const tn_context *context, tn_bytes text, tn_buffer **protobuf);
// The same for functions with no graph before them, which become a model with an empty graph.
// A whole model is taken too, if its header gives its ir_version.
tn_status tn_functions_to_protobuf(const tn_context *context, tn_bytes text, tn_buffer **protobuf);

// Writes to the encoder's file. A weight whose substitute is external is written as a reference.
tn_status tn_print_model(tn_encoder *encoder, tn_model *model);
// The same for what tn_onnx_read_part has read.
tn_status tn_print_part(tn_encoder *encoder, tn_model *model, tn_onnx_part part);

#endif
