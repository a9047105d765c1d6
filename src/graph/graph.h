// The one graph. Everything in a model lives in the model's arena.
//
// A string that the file left out is NULL. The graph accepts what ONNX forbids (unsorted nodes,
// names defined twice or never), so that a broken model can be shown and repaired.
#ifndef TN_GRAPH_GRAPH_H
#define TN_GRAPH_GRAPH_H

#include "base/map.h"
#include "tenon/graph.h"
#include "tensor/tensor.h"

typedef struct tn_type tn_type;

// What a file holds that the graph does not interpret, kept so that saving loses nothing.
typedef struct tn_extras {
  TN_LIST(tn_bytes) fields;  // Encoded fields, borrowed from the file.
  uint32_t spelled_zeros;    // A bit per field number: written out although zero.
} tn_extras;

typedef struct tn_property {
  const char *key;
  tn_bytes value;
  tn_extras extras;
} tn_property;
typedef TN_LIST(tn_property *) tn_property_list;

typedef struct tn_opset {
  const char *domain;
  int64_t version;
  tn_extras extras;
} tn_opset;
typedef TN_LIST(tn_opset *) tn_opset_list;

typedef struct tn_optional_int {
  int64_t value;
  bool present;
} tn_optional_int;

// Declared types are hints about sizes; see graph/dim.h for sizes that Tenon has worked out.
typedef struct tn_declared_dim {
  tn_optional_int size;
  const char *name;
  tn_extras extras;
} tn_declared_dim;

typedef struct tn_declared_shape {
  TN_LIST(tn_declared_dim *) dims;
  tn_extras extras;
} tn_declared_shape;

typedef struct tn_type_detail {
  int64_t element;           // The tn_dtype of a tensor's elements or a map's keys.
  tn_declared_shape *shape;  // Of a tensor; NULL if even the rank is unknown.
  tn_type *inner;            // What a sequence, an optional or a map holds.
  tn_extras extras;
} tn_type_detail;

// At most one member is set.
struct tn_type {
  tn_type_detail *tensor, *sparse_tensor, *sequence, *optional, *map;
  tn_extras extras;
};

// A stored tensor. graph/weight.h gets at its elements.
typedef struct tn_weight {
  const char *name;
  int64_t type;
  TN_LIST(int64_t) dims;
  int64_t is_external;
  tn_property_list external;
  tn_extras extras;   // In a weight from a file, the elements are among these fields.
  tn_tensor *tensor;  // The elements, once they were asked for.
  bool in_memory;     // Made or changed by Tenon: `tensor` is the only copy.
  tn_buffer *file;    // What holds the elements, if they came from another model.
} tn_weight;

typedef struct tn_sparse_weight {
  tn_weight *values, *indices;
  TN_LIST(int64_t) dims;
  tn_extras extras;
} tn_sparse_weight;

typedef struct tn_attribute {
  const char *name;
  const char *reference;  // Inside a function: the caller's attribute that this one stands for.
  int64_t kind;           // A tn_attribute_kind; IR version 1 leaves it undefined.
  float real;
  int64_t integer;
  tn_bytes string;
  tn_weight *tensor;
  tn_graph *graph;
  tn_sparse_weight *sparse_tensor;
  tn_type *type;
  TN_LIST(float) reals;
  TN_LIST(int64_t) integers;
  TN_LIST(tn_bytes) strings;
  TN_LIST(tn_weight *) tensors;
  TN_LIST(tn_graph *) graphs;
  TN_LIST(tn_sparse_weight *) sparse_tensors;
  TN_LIST(tn_type *) types;
  tn_extras extras;
} tn_attribute;

// One place that reads a value: a node's input or a graph's output, in any graph that sees it.
typedef struct tn_use {
  tn_value **place;
  tn_node *node;  // NULL for a graph's output.
  tn_graph *graph;
  struct tn_use *next, *previous;
} tn_use;

// A value with no producer, no weight and `is_input` false is named in the file but not defined.
struct tn_value {
  const char *name;
  size_t id;  // Below the model's value_count, for side tables.
  tn_graph *graph;
  tn_node *producer;
  tn_use *uses;
  tn_weight *weight;
  tn_sparse_weight *sparse_weight;
  bool is_input;
  bool is_redefinition;  // Another value of this graph already had the name.
};

// A value as a graph lists it: an input, an output or an annotation.
typedef struct tn_port {
  tn_value *value;
  tn_type *type;
  tn_use use;  // Outputs only.
  tn_extras extras;
} tn_port;
typedef TN_LIST(tn_port *) tn_port_list;

typedef TN_LIST(tn_node_label) tn_label_list;

struct tn_node {
  const char *op_type, *domain, *name, *overload;
  TN_LIST(tn_value *) inputs, outputs;  // NULL where an optional one is left out.
  TN_LIST(tn_attribute *) attributes;
  tn_use *uses;  // One per input.
  tn_graph *graph;
  size_t id;              // Below the model's node_count, for side tables.
  int opset;              // The version of its domain; 0 if that is not imported.
  tn_label_list origins;  // The nodes of the file that this one stands for.
  // Set on the engine's own operators, which no registry holds and so no file can name.
  const struct tn_operator *descriptor;
  bool removed;
  tn_extras extras;
};
typedef TN_LIST(tn_node *) tn_node_list;

// Edits append nodes and mark them removed, so a walk by index is safe during any edit.
// tn_graph_tidy then restores the order.
struct tn_graph {
  const char *name;
  tn_bytes description;
  tn_node_list nodes;
  tn_port_list inputs, outputs, annotations;
  TN_LIST(tn_weight *) weights;
  TN_LIST(tn_sparse_weight *) sparse_weights;
  tn_map values;  // By name.
  tn_model *model;
  tn_node *owner;  // The node whose attribute this is, or NULL.
  tn_extras extras;
};

typedef struct tn_function {
  const char *name, *domain, *overload;
  TN_LIST(const char *) attribute_names;
  TN_LIST(tn_attribute *) attribute_defaults;
  tn_opset_list opsets;
  tn_graph body;
  tn_extras extras;
} tn_function;

// A model's file, and a file of external data that it refers to.
typedef struct tn_file_link {
  const char *model, *data;
} tn_file_link;

struct tn_model {
  int64_t ir_version, model_version;
  const char *producer_name, *producer_version, *domain;
  tn_bytes description;
  tn_opset_list opsets;
  tn_property_list metadata;
  TN_LIST(tn_function *) functions;
  tn_graph *graph;
  tn_extras extras;

  tn_arena arena;
  size_t value_count, node_count;
  tn_map inner_names;   // Of all subgraphs. ONNX forbids them in the graphs around those.
  const char *path;     // NULL if it did not come from a file.
  bool has_open_edits;  // See tn_edit_finish.
  // What tn_value_shape has found, until the model changes.
  struct tn_survey *survey;
  tn_arena survey_arena;
  TN_LIST(tn_file_link) file_links;  // Of every file that went into this model.
  // The mapped files and the loaded weights, apart so that a session can let go of them.
  tn_arena holdings;
  tn_buffer *source;
  tn_map data_files;  // External data, by location.
  // Set by the format's reader. The elements of `*tensor` may be unaligned. With a NULL
  // `tensor`, it only checks that they are there.
  tn_status (*load_weight)(tn_model *model, const tn_weight *weight, tn_tensor **tensor);
};

// An empty model, without a graph.
tn_status tn_model_create(const tn_context *context, tn_model **model);
void tn_model_forget_survey(tn_model *model);
// Drops the files and the weights. Names and structure stay; the model cannot be saved after.
void tn_model_release_weights(tn_model *model);

static inline const char *tn_or_empty(const char *text) { return text ? text : ""; }

// The default domain has three spellings; this gives "" for all.
const char *tn_canonical_domain(const char *domain);
// 0 if the domain is not imported.
int tn_opset_version(const tn_opset_list *opsets, const char *domain);

// Whether this is an operator of the default domain with that name. NULL is no operator.
bool tn_node_is(const tn_node *node, const char *op_type);
bool tn_node_is_among(const tn_node *node, const char *const *op_types, size_t count);
// "node 'conv1' (Conv)"
tn_text tn_node_text(const tn_node *node);
const tn_attribute *tn_node_attribute(const tn_node *node, const char *name);
int64_t tn_int_attribute(const tn_node *node, const char *name, int64_t otherwise);
// A bit for each kind whose field is neither zero nor empty.
uint32_t tn_attribute_contents(const tn_attribute *attribute);
// Also for attributes that do not state their kind.
tn_attribute_kind tn_attribute_kind_of(const tn_attribute *attribute);

// Without the items of a tensor, which would have to be loaded.
tn_attribute_info tn_attribute_describe(const tn_attribute *attribute);

// NULL if left out or past the end.
static inline tn_value *tn_node_input(const tn_node *node, size_t index) {
  return index < node->inputs.count ? node->inputs.items[index] : NULL;
}

static inline tn_value *tn_node_output(const tn_node *node, size_t index) {
  return index < node->outputs.count ? node->outputs.items[index] : NULL;
}

// Calls `visit` on each graph that the node's attributes hold, and stops at the first error.
tn_status tn_node_visit_graphs(const tn_node *node, tn_status (*visit)(tn_graph *, void *),
                               void *state);

// The same for every graph inside `graph`, at any depth, the inner ones first, and then `graph`.
tn_status tn_graph_visit_all(tn_graph *graph, tn_status (*visit)(tn_graph *, void *), void *state);
bool tn_node_has_graphs(const tn_node *node);

// Looks in the graph, then in those around it.
tn_value *tn_graph_find(const tn_graph *graph, const char *name);

static inline bool tn_value_is_constant(const tn_value *value) {
  return value && (value->weight || value->sparse_weight);
}

static inline bool tn_value_is_defined(const tn_value *value) {
  return value->producer || value->is_input || tn_value_is_constant(value);
}

bool tn_value_is_output(const tn_value *value);
// The one node that reads the value, or NULL if there are other readers or none.
tn_node *tn_value_only_user(const tn_value *value);

#endif
