// Reading a model's nodes, values and weights. tenon/edit.h changes them.
//
// Handles and strings live as long as the model.
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include "tenon/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_graph tn_graph;
typedef struct tn_node tn_node;
typedef struct tn_value tn_value;

TN_API tn_graph *tn_model_graph(const tn_model *model);

// Stores the list of the nodes and returns their number. Those that were added come last, until
// tn_edit_finish sorts them. The list stays as it is while nodes are added and removed, until the
// next call of either function.
TN_API size_t tn_graph_nodes(tn_graph *graph, tn_node *const **nodes);

// An input may also be a weight, which is then its default.
typedef enum tn_value_role { TN_ROLE_INPUT, TN_ROLE_OUTPUT, TN_ROLE_WEIGHT } tn_value_role;

TN_API size_t tn_graph_value_count(const tn_graph *graph, tn_value_role role);
TN_API tn_value *tn_graph_value_at(const tn_graph *graph, tn_value_role role, size_t index);
// Also looks in the graphs around this one. Its error offers the nearest names.
TN_API tn_status tn_graph_value_named(tn_graph *graph, const char *name, tn_value **value);

typedef struct tn_node_info {
  tn_node_label label;
  const char *domain;  // "" for the default one.
  int opset;           // The version of its domain; 0 if that is not imported.
  tn_value *const *inputs, *const *outputs;  // NULL where an optional one is left out.
  size_t input_count, output_count, attribute_count;
  bool is_removed;
} tn_node_info;

TN_API tn_node_info tn_node_describe(const tn_node *node);
// `index` is below the attribute_count. A tensor belongs to the model and must not be written.
TN_API tn_status tn_node_read_attribute(const tn_node *node, size_t index,
                                        tn_attribute_info *attribute);

typedef struct tn_value_info {
  const char *name;
  tn_node *producer;  // NULL for an input or a weight.
  bool is_input, is_output, is_weight;
} tn_value_info;

TN_API tn_value_info tn_value_describe(const tn_value *value);
// Stores up to `room` of the nodes that read the value, those of subgraphs too, and returns how
// many there are. A node that reads it twice is there twice.
TN_API size_t tn_value_readers(const tn_value *value, tn_node **readers, size_t room);
// Its type and shape, as far as inference and the file tell; see tenon/shapes.h for the names of
// sizes. The first call after a change infers the whole model. The result lasts until the next
// change or command.
TN_API tn_status tn_value_shape(tn_value *value, const tn_port_info **shape);
// The elements of a weight, or of a Constant node's result. The caller releases the tensor, and
// must not write it.
TN_API tn_status tn_value_read(tn_value *value, tn_tensor **tensor);

#ifdef __cplusplus
}
#endif
#endif
