// Tables and charts of where a profile says that the time went.
#ifndef TENON_PLOT_H
#define TENON_PLOT_H

#include "tenon/context.h"
#include "tenon/report.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_plot_kind { TN_PLOT_PROFILE_OP, TN_PLOT_PROFILE_NODE } tn_plot_kind;

// Takes "profile_op" or "profile_node".
TN_API tn_status tn_plot_kind_from_name(const char *name, tn_plot_kind *kind);

typedef struct tn_plot_options {
  tn_plot_kind kind;
  bool with_shape;      // Keeps calls with different input shapes apart.
  const char *title;    // By default, the profile's file name.
  const char *table;    // A file for the rows: CSV, unless its name ends in .xlsx or .json.
  const char *picture;  // A .png, .svg or .pdf file for the chart.
} tn_plot_options;

// The calls of an operator or a node in the first run, or in all later runs together.
typedef struct tn_plot_row {
  int64_t node_index;  // -1 in a row for an operator.
  const char *op_type;
  const char *provider;      // "CPU"
  const char *input_shapes;  // "F[1x3]+I64[2]"; empty without `with_shape`.
  bool is_first_run;
  double microseconds;  // For an If or a Loop, with its subgraphs.
  size_t count;
  double ratio;  // Its share of all the rows' time.
} tn_plot_row;

typedef struct tn_plot_result {
  const tn_plot_row *rows;  // Operators by rising time; nodes by falling index.
  size_t row_count;
  size_t run_count;
} tn_plot_result;

// Reads a profile of ONNX Runtime's or Tenon's, and writes the files that the options name.
TN_API tn_status tn_plot(tn_context *context, const char *profile, const tn_plot_options *options,
                         tn_plot_result **result);
// As text it draws the chart, and as JSON it lists the rows.
TN_API tn_status tn_plot_result_write(const tn_plot_result *result, tn_report_format format,
                                      FILE *stream);
TN_API tn_status tn_plot_result_write_csv(const tn_plot_result *result, FILE *stream);
TN_API void tn_plot_result_free(tn_plot_result *result);

#ifdef __cplusplus
}
#endif
#endif
