// Changing a model's nodes, values and weights. Names, lists and tensors are copied.
//
// Between changes the graph may be unsorted, or read values that nothing defines.
#ifndef TENON_EDIT_H
#define TENON_EDIT_H

#include "tenon/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_new_node {
  const char *op_type;
  const char *name, *domain;  // Either may be NULL.
  int opset;                  // Needed only for a domain that the model does not import yet.
  tn_value *const *inputs;    // NULL leaves an optional one out.
  size_t input_count;
  // A name that is NULL is made up, and "" leaves an optional output out. The name of a removed
  // node's result takes that value over, with its readers. The list itself may be NULL.
  const char *const *outputs;
  size_t output_count;
} tn_new_node;

TN_API tn_status tn_edit_add_node(tn_graph *graph, const tn_new_node *description, tn_node **node);
// Its results stay, undefined, for as long as anything reads them.
TN_API void tn_edit_remove_node(tn_node *node);
// NULL leaves the input out. `index` may be past the last one.
TN_API tn_status tn_edit_set_input(tn_node *node, size_t index, tn_value *value);
// Takes numbers, strings, lists of those and one tensor. TN_ATTRIBUTE_UNDEFINED removes it.
TN_API tn_status tn_edit_set_attribute(tn_node *node, const tn_attribute_info *attribute);

// For the main graph. The description is of a tensor; its `dim_names` may be NULL.
TN_API tn_status tn_edit_add_input(tn_graph *graph, const tn_port_info *description,
                                   tn_value **value);
// The value stays, undefined unless it is also a weight, for as long as anything reads it.
TN_API tn_status tn_edit_remove_input(tn_value *value);
TN_API tn_status tn_edit_set_outputs(tn_graph *graph, tn_value *const *values, size_t count);
TN_API tn_status tn_edit_add_weight(tn_graph *graph, const char *name, const tn_tensor *tensor,
                                    tn_value **value);
// Gives a weight other elements, of any type and shape. A node's result becomes a weight.
TN_API tn_status tn_edit_set_weight(tn_value *value, const tn_tensor *tensor);
// Weights are kept until they are removed, whether or not anything reads them.
TN_API tn_status tn_edit_remove_weight(tn_value *value);

TN_API tn_status tn_edit_rename(tn_value *value, const char *name);
// Makes the readers of `value` read `replacement`, except the nodes that `replacement` is computed
// from. So a node can be put after any value. If `value` is an output, the output keeps its name,
// and `value` gets another.
TN_API tn_status tn_edit_replace(tn_value *value, tn_value *replacement);

// Sorts the nodes and brings the declared types up to date. It fails on a cycle, or on a value that
// is read but not defined, and the model can then be changed further. Saving, copying, opening a
// session and the commands call it themselves.
TN_API tn_status tn_edit_finish(tn_model *model);

#ifdef __cplusplus
}
#endif
#endif
