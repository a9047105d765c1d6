// A model, or another of ONNX's messages, as text.
#ifndef TENON_PRINT_H
#define TENON_PRINT_H

#include "tenon/model.h"
#include "tenon/report.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_print_format {
  TN_PRINT_RAW,     // Protobuf's text format, for any message.
  TN_PRINT_NODES,   // A line for each input, weight, node and output of a model, graph or function.
  TN_PRINT_OPSETS,  // Of a model or a function.
  TN_PRINT_TEXT,    // ONNX's text syntax, for a model, graph, function or tensor.
} tn_print_format;

// A field left at zero takes its default.
typedef struct tn_print_options {
  tn_print_format format;
  tn_report_format report;  // TN_PRINT_TEXT has no JSON.
  // Shows where a model's external weights are, in place of their elements.
  bool skip_external;
  // What a .pb file or a run of bytes holds, such as "optional" or "OptionalProto". The default is
  // to tell from the content.
  const char *message;
} tn_print_options;

// "raw", "nodes", "opsets" or "text". The error lists them.
TN_API tn_status tn_print_format_from_name(const char *name, tn_print_format *format);

// These stream their output, and stop early if it cannot be written. `options` may be NULL.
TN_API tn_status tn_print(tn_model *model, const tn_print_options *options, FILE *stream);
// A model named .onnx or .onnxtxt, or any message named .pb or .proto.
TN_API tn_status tn_print_file(tn_context *context, const char *path,
                               const tn_print_options *options, FILE *stream);
// The bytes have no folder, so external weights are always skipped.
TN_API tn_status tn_print_bytes(tn_context *context, const void *data, size_t size,
                                const tn_print_options *options, FILE *stream);

#ifdef __cplusplus
}
#endif
#endif
