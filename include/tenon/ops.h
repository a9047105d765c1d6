// Which operators Tenon runs, and which a model uses.
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include "tenon/model.h"
#include "tenon/report.h"

#ifdef __cplusplus
extern "C" {
#endif

// Both ends are included. A last opset of 0 is the newest.
typedef struct tn_opset_range {
  int first, last;
} tn_opset_range;

typedef struct tn_operator_row {
  const char *domain;  // The default one is "ai.onnx".
  const char *name;
  const tn_opset_range *opsets;  // Those at which Tenon runs it, in order.
  size_t opset_count;

  // These are zero without a model.
  int opset;     // The version of the domain that the nodes use; 0 if it is not imported.
  size_t count;  // Nodes in the file: those in a function count once, however often it is called.
  bool is_function;  // The model defines it, or the user did in text.
  bool runs;
} tn_operator_row;

typedef struct tn_ops_result {
  const tn_operator_row *const *rows;  // By domain, name and opset.
  size_t row_count;
  bool is_of_model;
  // Why Tenon cannot run the model, as far as its operators, types and shapes tell; or NULL.
  const char *obstacle;
} tn_ops_result;

// Lists the context's operators or, if `model` is not NULL, those of its graph, its subgraphs and
// the functions that they call. It changes the model as tn_infer_shapes does, and may remove nodes.
TN_API tn_status tn_ops(tn_context *context, tn_model *model, tn_ops_result **result);
TN_API tn_status tn_ops_result_write(const tn_ops_result *result, tn_report_format format,
                                     FILE *stream);
TN_API void tn_ops_result_free(tn_ops_result *result);

#ifdef __cplusplus
}
#endif
#endif
