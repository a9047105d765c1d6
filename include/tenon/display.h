// Every value of a model with its type and symbolic shape, and what the model costs.
#ifndef TENON_DISPLAY_H
#define TENON_DISPLAY_H

#include "tenon/model.h"
#include "tenon/report.h"

#ifdef __cplusplus
extern "C" {
#endif

// A string that does not apply, or is not known, is empty.
typedef struct tn_display_row {
  int level;  // 0 in the main graph, and one more in each subgraph.
  const char *name;
  // "input", "initializer", "sparse_initializer", "Op", "attribute", "result" or "output".
  const char *kind;
  // A node's operator, or "tensor", "sparse_tensor", "sequence", "optional" or "map".
  const char *type;
  const char *elem_type;  // As in ONNX's enum, such as "FLOAT".
  // Such as "batchx3x(2*n)x?". A scalar's is empty, and "..." is an unknown rank.
  const char *shape;
  // Of a node. The lists are separated by commas.
  const char *domain, *inputs, *outputs, *input_types, *output_types;
} tn_display_row;

typedef struct tn_display_result {
  const tn_display_row *rows;
  size_t row_count;
  uint64_t parameters, bytes;         // Of initializers and Constant nodes.
  int64_t multiply_adds;              // -1 if they depend on sizes that are not fixed.
  const char *multiply_adds_formula;  // In those sizes; "?" if there is no short one.
  size_t uncounted_products;  // Left out of the multiply-adds because their shapes are not known.
  size_t loops_counted_once;  // Because the number of their turns is not known.
  size_t uninferred_nodes;    // Unknown operators and faulty nodes.
} tn_display_result;

// It takes any model that loads, does not change it, and reads no large weight.
TN_API tn_status tn_display(tn_model *model, tn_display_result **result);
// As text, the columns fit the content and the terminal, between a header and the totals.
TN_API tn_status tn_display_result_write(const tn_display_result *result, tn_report_format format,
                                         FILE *stream);
// onnx-extended's layout: nine columns of `tab` characters each, and nothing else.
TN_API tn_status tn_display_result_write_fixed(const tn_display_result *result, int tab,
                                               FILE *stream);
// The rows as .csv or .xlsx. The file appears whole or not at all, and is never the model's.
TN_API tn_status tn_display_result_save(const tn_display_result *result, const char *path);
TN_API void tn_display_result_free(tn_display_result *result);

#ifdef __cplusplus
}
#endif
#endif
