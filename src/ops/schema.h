// The signatures of ONNX's operators, in every version, as its specification gives them.
#ifndef TN_OPS_SCHEMA_H
#define TN_OPS_SCHEMA_H

#include "graph/graph.h"

// Each mask has a bit per tn_dtype.
typedef struct tn_type_set {
  uint32_t tensors, sequences, optional_tensors, optional_sequences;
  bool maps;
} tn_type_set;

typedef enum tn_multiplicity { TN_ONE, TN_ONE_OR_NONE, TN_MANY } tn_multiplicity;

typedef struct tn_parameter {
  const char *name;
  const tn_type_set *types;
  tn_multiplicity multiplicity;
  int variable;  // Parameters with the same number have the same type; 0 is shared with none.
} tn_parameter;

enum { TN_MAX_TYPE_VARIABLES = 16 };

typedef struct tn_attribute_rule {
  const char *name;
  tn_attribute_kind kind;
  bool required, has_default;
  float real;
  int64_t integer;
  const char *string;
} tn_attribute_rule;

typedef struct tn_schema {
  const char *domain, *name;
  int since;
  const tn_parameter *inputs;
  size_t input_count;
  const tn_parameter *outputs;
  size_t output_count;
  const tn_attribute_rule *attributes;
  size_t attribute_count;
  size_t min_inputs, min_outputs;
  bool deprecated;
  bool takes_any_attribute;
} tn_schema;

// The version in force at `opset`, or NULL if the operator does not exist there.
const tn_schema *tn_find_schema(const char *domain, const char *name, int opset);
// The operator's next version, or NULL. `schema` is from tn_find_schema.
const tn_schema *tn_next_schema(const tn_schema *schema);
// The newest opset of a domain that the table knows; 0 for other domains.
int tn_newest_opset(const char *domain);

const tn_attribute_rule *tn_schema_attribute(const tn_schema *schema, const char *name);
// The parameter that a node's input or output number `index` fills.
const tn_parameter *tn_schema_parameter(const tn_parameter *list, size_t count, size_t index);

const char *tn_attribute_kind_name(tn_attribute_kind kind);

// Checks the node's numbers of inputs and outputs, and its attributes' names and kinds.
tn_status tn_schema_check_node(const tn_schema *schema, const tn_node *node);

#endif
