// Making a model smaller and simpler, in standard ONNX, without changing its results.
#ifndef TENON_OPTIMIZE_H
#define TENON_OPTIMIZE_H

#include "tenon/model.h"
#include "tenon/report.h"
#include "tenon/self_check.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_optimize_options {
  // How much larger the model may become, in percent. 0 means 1, and infinity is no limit.
  double max_growth;
  bool no_growth;  // The limit is 0, whatever `max_growth` says.
  bool no_check;   // Do not run the result against the original.
} tn_optimize_options;

typedef enum tn_repair_kind {
  TN_REPAIR_UNSORTED_NODES,
  TN_REPAIR_STALE_VALUE_INFO,
  TN_REPAIR_STALE_OUTPUT,
  TN_REPAIR_WEIGHT_AS_INPUT,
  TN_REPAIR_IR_VERSION,
  TN_REPAIR_SUBGRAPH_NAME,
  TN_REPAIR_BATCH_NORM_SPATIAL,
  TN_REPAIR_PRELU_SLOPE,
  TN_REPAIR_GEMM_RANK,
  TN_REPAIR_KIND_COUNT
} tn_repair_kind;

// Such as "unsorted_nodes".
TN_API const char *tn_repair_name(tn_repair_kind kind);

typedef struct tn_operator_change {
  const char *name;  // With "domain:" in front, unless it is of the default domain.
  size_t before, after;
} tn_operator_change;

// Nodes are counted in subgraphs too, but not in functions. Bytes include external data.
typedef struct tn_optimize_result {
  const tn_operator_change *operators;  // By name.
  size_t operator_count;
  size_t nodes_before, nodes_after;
  uint64_t bytes_before, bytes_after;
  size_t repairs[TN_REPAIR_KIND_COUNT];  // In how many places each was made.
  tn_self_check check;
  const tn_context *context;  // For writing the report.
} tn_optimize_result;

// Gives a new model, which shares the weights that did not change; `model` stays as it is. Fails
// with TN_BAD_MODEL if the check finds other results. `options` and `result` may be NULL.
TN_API tn_status tn_optimize(tn_model *model, const tn_optimize_options *options,
                             tn_model **optimized, tn_optimize_result **result);
TN_API tn_status tn_optimize_result_write(const tn_optimize_result *result, tn_report_format format,
                                          FILE *stream);
TN_API void tn_optimize_result_free(tn_optimize_result *result);

#ifdef __cplusplus
}
#endif
#endif
