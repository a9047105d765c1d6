// Where each field of onnx.proto lives in the graph.
#include "onnx/codec.h"

#define ONE(number, kind, member) \
  { number, TN_FIELD_##kind, false, offsetof(OWNER, member), NULL }
#define MANY(number, kind, member) \
  { number, TN_FIELD_##kind, true, offsetof(OWNER, member), NULL }
#define CHILD(number, table, member) \
  { number, TN_FIELD_MESSAGE, false, offsetof(OWNER, member), &(table) }
#define CHILDREN(number, table, member) \
  { number, TN_FIELD_MESSAGE, true, offsetof(OWNER, member), &(table) }
#define MESSAGE(...)                                                         \
  {                                                                          \
    sizeof(OWNER), offsetof(OWNER, extras), (const tn_field[]){__VA_ARGS__}, \
        sizeof((const tn_field[]){__VA_ARGS__}) / sizeof(tn_field)           \
  }

static const tn_message type_message;

#define OWNER tn_property
static const tn_message property_message = MESSAGE(ONE(1, NAME, key), ONE(2, BYTES, value));
#undef OWNER

#define OWNER tn_opset
static const tn_message opset_message = MESSAGE(ONE(1, NAME, domain), ONE(2, INT, version));
#undef OWNER

#define OWNER tn_declared_dim
static const tn_message dim_message = MESSAGE(ONE(1, OPTIONAL_INT, size), ONE(2, NAME, name));
#undef OWNER

#define OWNER tn_declared_shape
static const tn_message shape_message = MESSAGE(CHILDREN(1, dim_message, dims));
#undef OWNER

#define OWNER tn_type_detail
static const tn_message tensor_type_message =
    MESSAGE(ONE(1, INT, element), CHILD(2, shape_message, shape));
static const tn_message container_type_message = MESSAGE(CHILD(1, type_message, inner));
static const tn_message map_type_message =
    MESSAGE(ONE(1, INT, element), CHILD(2, type_message, inner));
#undef OWNER

#define OWNER tn_type
static const tn_message type_message =
    MESSAGE(CHILD(1, tensor_type_message, tensor), CHILD(4, container_type_message, sequence),
            CHILD(5, map_type_message, map), CHILD(8, tensor_type_message, sparse_tensor),
            CHILD(9, container_type_message, optional));
#undef OWNER

#define OWNER tn_port
static const tn_message port_message = MESSAGE(ONE(1, VALUE, value), CHILD(2, type_message, type));
#undef OWNER

// The fields that hold elements are left out on purpose: they stay in the file until needed.
#define OWNER tn_weight
const tn_message tn_weight_message =
    MESSAGE(MANY(1, INT, dims), ONE(2, INT, type), ONE(8, NAME, name),
            CHILDREN(13, property_message, external), ONE(14, INT, is_external));
#undef OWNER

#define OWNER tn_sparse_weight
static const tn_message sparse_message = MESSAGE(
    CHILD(1, tn_weight_message, values), CHILD(2, tn_weight_message, indices), MANY(3, INT, dims));
#undef OWNER

#define OWNER tn_attribute
static const tn_message attribute_message = MESSAGE(
    ONE(1, NAME, name), ONE(2, FLOAT, real), ONE(3, INT, integer), ONE(4, BYTES, string),
    CHILD(5, tn_weight_message, tensor), CHILD(6, tn_graph_message, graph), MANY(7, FLOAT, reals),
    MANY(8, INT, integers), MANY(9, BYTES, strings), CHILDREN(10, tn_weight_message, tensors),
    CHILDREN(11, tn_graph_message, graphs), CHILD(14, type_message, type),
    CHILDREN(15, type_message, types), ONE(20, INT, kind), ONE(21, NAME, reference),
    CHILD(22, sparse_message, sparse_tensor), CHILDREN(23, sparse_message, sparse_tensors));
#undef OWNER

#define OWNER tn_node
const tn_message tn_node_message = MESSAGE(
    MANY(1, VALUE, inputs), MANY(2, VALUE, outputs), ONE(3, NAME, name), ONE(4, NAME, op_type),
    CHILDREN(5, attribute_message, attributes), ONE(7, NAME, domain), ONE(8, NAME, overload));
#undef OWNER

#define OWNER tn_graph
const tn_message tn_graph_message =
    MESSAGE(CHILDREN(1, tn_node_message, nodes), ONE(2, NAME, name),
            CHILDREN(5, tn_weight_message, weights), ONE(10, BYTES, description),
            CHILDREN(11, port_message, inputs), CHILDREN(12, port_message, outputs),
            CHILDREN(13, port_message, annotations), CHILDREN(15, sparse_message, sparse_weights));
#undef OWNER

#define OWNER tn_function
const tn_message tn_function_message =
    MESSAGE(ONE(1, NAME, name), MANY(4, PORT, body.inputs), MANY(5, PORT, body.outputs),
            MANY(6, NAME, attribute_names), CHILDREN(7, tn_node_message, body.nodes),
            CHILDREN(9, opset_message, opsets), ONE(10, NAME, domain),
            CHILDREN(11, attribute_message, attribute_defaults),
            CHILDREN(12, port_message, body.annotations), ONE(13, NAME, overload));
#undef OWNER

#define OWNER tn_model
const tn_message tn_model_message =
    MESSAGE(ONE(1, INT, ir_version), ONE(2, NAME, producer_name), ONE(3, NAME, producer_version),
            ONE(4, NAME, domain), ONE(5, INT, model_version), ONE(6, BYTES, description),
            CHILD(7, tn_graph_message, graph), CHILDREN(8, opset_message, opsets),
            CHILDREN(14, property_message, metadata), CHILDREN(25, tn_function_message, functions));
#undef OWNER

size_t tn_field_item_size(const tn_field *field) {
  switch (field->kind) {
    case TN_FIELD_INT: return sizeof(int64_t);
    case TN_FIELD_OPTIONAL_INT: return sizeof(tn_optional_int);
    case TN_FIELD_FLOAT: return sizeof(float);
    case TN_FIELD_BYTES: return sizeof(tn_bytes);
    default: return sizeof(void *);
  }
}
