// Statistics of a model's constants and tree ensembles.
#ifndef TENON_STAT_H
#define TENON_STAT_H

#include "tenon/model.h"
#include "tenon/report.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TN_HISTOGRAM_BINS = 20, TN_TREE_RULE_KINDS = 8 };

// As NumPy gives them. A sparse tensor counts with its zeros.
typedef struct tn_distribution {
  double min, max, mean, median;  // NaN if an element is, or if there are no real numbers.
  uint64_t distinct;              // All NaNs are one value, and so are the two zeros.
  // Of the finite elements, if there are any and the tensor has more than one element. A bin holds
  // its lower edge, and the last one its upper edge too.
  bool has_histogram;
  uint64_t counts[TN_HISTOGRAM_BINS];
  double edges[TN_HISTOGRAM_BINS + 1];
} tn_distribution;

typedef struct tn_tensor_statistics {
  tn_dtype type;
  int rank;
  const int64_t *dims;
  uint64_t size;
  bool is_sparse;
  tn_distribution values;
} tn_tensor_statistics;

typedef struct tn_rule_count {
  const char *name;  // Such as "BRANCH_LEQ" or "LEAF".
  uint64_t count;
} tn_rule_count;

typedef struct tn_tree_statistics {
  bool is_classifier;
  uint64_t trees;
  int64_t outputs;      // Classes or targets.
  uint64_t features;    // That a branch tests.
  int64_t max_feature;  // -1 if there is no branch.
  size_t rule_count;
  tn_rule_count rules[TN_TREE_RULE_KINDS];  // In the order of their first use.
} tn_tree_statistics;

typedef struct tn_stat_row {
  const char *name;  // With the graphs around it, as in "main|If_1/then_branch|weight".
  // One of these is NULL.
  const tn_tensor_statistics *tensor;
  const tn_tree_statistics *trees;
} tn_stat_row;

typedef struct tn_stat_result {
  const tn_stat_row *rows;
  size_t row_count;
} tn_stat_result;

// A row for each initializer, Constant node and tree ensemble, in subgraphs and functions too.
// Initializers of int32 or int64 with under ten elements are taken for shapes, and left out.
TN_API tn_status tn_stat(tn_model *model, tn_stat_result **result);
// Text has the main columns, and JSON all.
TN_API tn_status tn_stat_result_write(const tn_stat_result *result, tn_report_format format,
                                      FILE *stream);
// As CSV, unless the name ends in .xlsx or .json. The file appears whole or not at all, and is
// never the model's.
TN_API tn_status tn_stat_result_save(const tn_stat_result *result, const char *path);
TN_API void tn_stat_result_free(tn_stat_result *result);

#ifdef __cplusplus
}
#endif
#endif
