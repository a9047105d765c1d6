#include "onnx/proto_schema.h"

#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "base/text.h"

#define ONE(name, kind) \
  { name, TN_PROTO_##kind }
#define MANY(name, kind) \
  { name, TN_PROTO_##kind, true }
#define CHOICE(name, type) \
  { name, TN_PROTO_ENUM, false, &(type) }
#define CHILD(name, type) \
  { name, TN_PROTO_MESSAGE, false, &(type) }
#define CHILDREN(name, type) \
  { name, TN_PROTO_MESSAGE, true, &(type) }
#define METADATA CHILDREN("metadata_props", entry)
#define DOC_STRING ONE("doc_string", STRING)
#define NAME ONE("name", STRING)
#define MESSAGE(name, ...)                                   \
  {                                                          \
    name, (const tn_proto_field[]){__VA_ARGS__},             \
        TN_COUNT_OF(((const tn_proto_field[]){__VA_ARGS__})) \
  }

static const tn_proto_message type;

static const tn_proto_message entry =
    MESSAGE("StringStringEntryProto", [1] = ONE("key", STRING), ONE("value", STRING));
static const tn_proto_message opset =
    MESSAGE("OperatorSetIdProto", [1] = ONE("domain", STRING), ONE("version", INT64));

// Types.

static const tn_proto_message dimension =
    MESSAGE("Dimension", [1] = ONE("dim_value", INT64), ONE("dim_param", STRING),
            ONE("denotation", STRING));
static const tn_proto_message shape = MESSAGE("TensorShapeProto", [1] = CHILDREN("dim", dimension));
static const tn_proto_message tensor_type =
    MESSAGE("Tensor", [1] = ONE("elem_type", INT32), CHILD("shape", shape));
static const tn_proto_message container_type = MESSAGE("Sequence", [1] = CHILD("elem_type", type));
static const tn_proto_message map_type =
    MESSAGE("Map", [1] = ONE("key_type", INT32), CHILD("value_type", type));
static const tn_proto_message opaque_type = MESSAGE("Opaque", [1] = ONE("domain", STRING), NAME);
static const tn_proto_message type =
    MESSAGE("TypeProto", [1] = CHILD("tensor_type", tensor_type),
            [4] = CHILD("sequence_type", container_type), CHILD("map_type", map_type),
            ONE("denotation", STRING), CHILD("opaque_type", opaque_type),
            CHILD("sparse_tensor_type", tensor_type), CHILD("optional_type", container_type));
static const tn_proto_message value_info =
    MESSAGE("ValueInfoProto", [1] = NAME, CHILD("type", type), DOC_STRING, METADATA);

// Values.

static const tn_proto_message segment =
    MESSAGE("Segment", [1] = ONE("begin", INT64), ONE("end", INT64));
static const tn_proto_message data_location = MESSAGE("DataLocation", {"DEFAULT"}, {"EXTERNAL"});
const tn_proto_message tn_tensor_proto = MESSAGE(
    "TensorProto", [1] = MANY("dims", INT64), ONE("data_type", INT32), CHILD("segment", segment),
    MANY("float_data", FLOAT), MANY("int32_data", INT32), MANY("string_data", BYTES),
    MANY("int64_data", INT64), NAME, ONE("raw_data", BYTES), MANY("double_data", DOUBLE),
    MANY("uint64_data", UINT64), DOC_STRING, CHILDREN("external_data", entry),
    CHOICE("data_location", data_location), [16] = METADATA);
const tn_proto_message tn_sparse_tensor_proto =
    MESSAGE("SparseTensorProto", [1] = CHILD("values", tn_tensor_proto),
            CHILD("indices", tn_tensor_proto), MANY("dims", INT64));
const tn_proto_message tn_sequence_proto =
    MESSAGE("SequenceProto", [1] = NAME, ONE("elem_type", INT32),
            CHILDREN("tensor_values", tn_tensor_proto),
            CHILDREN("sparse_tensor_values", tn_sparse_tensor_proto),
            CHILDREN("sequence_values", tn_sequence_proto), CHILDREN("map_values", tn_map_proto),
            CHILDREN("optional_values", tn_optional_proto));
const tn_proto_message tn_optional_proto = MESSAGE(
    "OptionalProto", [1] = NAME, ONE("elem_type", INT32), CHILD("tensor_value", tn_tensor_proto),
    CHILD("sparse_tensor_value", tn_sparse_tensor_proto),
    CHILD("sequence_value", tn_sequence_proto), CHILD("map_value", tn_map_proto),
    CHILD("optional_value", tn_optional_proto));
const tn_proto_message tn_map_proto =
    MESSAGE("MapProto", [1] = NAME, ONE("key_type", INT32), MANY("keys", INT64),
            MANY("string_keys", BYTES), CHILD("values", tn_sequence_proto));

// Devices.

static const tn_proto_message device_group =
    MESSAGE("IntIntListEntryProto", [1] = ONE("key", INT64), MANY("value", INT64));
static const tn_proto_message simple_sharding =
    MESSAGE("SimpleShardedDimProto", [1] = ONE("dim_value", INT64), ONE("dim_param", STRING),
            ONE("num_shards", INT64));
static const tn_proto_message sharded_dim = MESSAGE("ShardedDimProto", [1] = ONE("axis", INT64),
                                                    CHILDREN("simple_sharding", simple_sharding));
static const tn_proto_message sharding = MESSAGE(
    "ShardingSpecProto", [1] = ONE("tensor_name", STRING), MANY("device", INT64),
    CHILDREN("index_to_device_group_map", device_group), CHILDREN("sharded_dim", sharded_dim));
static const tn_proto_message node_devices =
    MESSAGE("NodeDeviceConfigurationProto", [1] = ONE("configuration_id", STRING),
            CHILDREN("sharding_spec", sharding), ONE("pipeline_stage", INT32));
static const tn_proto_message devices = MESSAGE("DeviceConfigurationProto", [1] = NAME,
                                                ONE("num_devices", INT32), MANY("device", STRING));

// Graphs.

static const tn_proto_message attribute_kind =
    MESSAGE("AttributeType", {"UNDEFINED"}, {"FLOAT"}, {"INT"}, {"STRING"}, {"TENSOR"}, {"GRAPH"},
            {"FLOATS"}, {"INTS"}, {"STRINGS"}, {"TENSORS"}, {"GRAPHS"}, {"SPARSE_TENSOR"},
            {"SPARSE_TENSORS"}, {"TYPE_PROTO"}, {"TYPE_PROTOS"});
static const tn_proto_message attribute =
    MESSAGE("AttributeProto", [1] = NAME, ONE("f", FLOAT), ONE("i", INT64), ONE("s", BYTES),
            CHILD("t", tn_tensor_proto), CHILD("g", tn_graph_proto), MANY("floats", FLOAT),
            MANY("ints", INT64), MANY("strings", BYTES), CHILDREN("tensors", tn_tensor_proto),
            CHILDREN("graphs", tn_graph_proto), [13] = DOC_STRING, CHILD("tp", type),
            CHILDREN("type_protos", type), [20] = CHOICE("type", attribute_kind),
            ONE("ref_attr_name", STRING), CHILD("sparse_tensor", tn_sparse_tensor_proto),
            CHILDREN("sparse_tensors", tn_sparse_tensor_proto));
const tn_proto_message tn_node_proto = MESSAGE(
    "NodeProto", [1] = MANY("input", STRING), MANY("output", STRING), NAME, ONE("op_type", STRING),
    CHILDREN("attribute", attribute), DOC_STRING, ONE("domain", STRING), ONE("overload", STRING),
    METADATA, CHILDREN("device_configurations", node_devices));
static const tn_proto_message annotation =
    MESSAGE("TensorAnnotation", [1] = ONE("tensor_name", STRING),
            CHILDREN("quant_parameter_tensor_names", entry));
const tn_proto_message tn_graph_proto =
    MESSAGE("GraphProto", [1] = CHILDREN("node", tn_node_proto),
            NAME, [5] = CHILDREN("initializer", tn_tensor_proto), [10] = DOC_STRING,
            CHILDREN("input", value_info), CHILDREN("output", value_info),
            CHILDREN("value_info", value_info), CHILDREN("quantization_annotation", annotation),
            CHILDREN("sparse_initializer", tn_sparse_tensor_proto), METADATA);
const tn_proto_message tn_function_proto = MESSAGE(
    "FunctionProto", [1] = NAME, [4] = MANY("input", STRING), MANY("output", STRING),
    MANY("attribute", STRING), CHILDREN("node", tn_node_proto), DOC_STRING,
    CHILDREN("opset_import", opset), ONE("domain", STRING), CHILDREN("attribute_proto", attribute),
    CHILDREN("value_info", value_info), ONE("overload", STRING), METADATA);
static const tn_proto_message training =
    MESSAGE("TrainingInfoProto", [1] = CHILD("initialization", tn_graph_proto),
            CHILD("algorithm", tn_graph_proto), CHILDREN("initialization_binding", entry),
            CHILDREN("update_binding", entry));
const tn_proto_message tn_model_proto = MESSAGE(
    "ModelProto", [1] = ONE("ir_version", INT64), ONE("producer_name", STRING),
    ONE("producer_version", STRING), ONE("domain", STRING), ONE("model_version", INT64), DOC_STRING,
    CHILD("graph", tn_graph_proto), CHILDREN("opset_import", opset), [14] = METADATA,
    [20] = CHILDREN("training_info", training), [25] = CHILDREN("functions", tn_function_proto),
    CHILDREN("configuration", devices));

tn_status tn_find_proto_message(const char *name, const tn_proto_message **message) {
  static const struct {
    const char *word;
    const tn_proto_message *message;
  } known[] = {
      {"model", &tn_model_proto},
      {"graph", &tn_graph_proto},
      {"function", &tn_function_proto},
      {"node", &tn_node_proto},
      {"attribute", &attribute},
      {"value_info", &value_info},
      {"type", &type},
      {"tensor", &tn_tensor_proto},
      {"sparse_tensor", &tn_sparse_tensor_proto},
      {"sequence", &tn_sequence_proto},
      {"optional", &tn_optional_proto},
      {"map", &tn_map_proto},
  };
  tn_text words = {0};
  for (size_t i = 0; i < TN_COUNT_OF(known); i++) {
    *message = known[i].message;
    if (!strcasecmp(name, known[i].word) || !strcmp(name, (*message)->name)) return NULL;
    tn_text_add_name(&words, known[i].word);
  }
  return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a kind of message; expected one of %s", name,
                 words.chars);
}

const char *tn_proto_module(const tn_proto_message *message) {
  bool is_container =
      message == &tn_sequence_proto || message == &tn_optional_proto || message == &tn_map_proto;
  return is_container ? "onnx_data_pb2" : "onnx_ml_pb2";
}

tn_wire_type tn_proto_wire_type(const tn_proto_field *field) {
  if (field->kind <= TN_PROTO_ENUM) return TN_WIRE_VARINT;
  if (field->kind == TN_PROTO_FLOAT) return TN_WIRE_FIXED32;
  return field->kind == TN_PROTO_DOUBLE ? TN_WIRE_FIXED64 : TN_WIRE_BYTES;
}

const tn_proto_field *tn_proto_field_for(const tn_proto_message *message,
                                         const tn_wire_field *wire) {
  if (wire->number >= message->field_count) return NULL;
  const tn_proto_field *field = &message->fields[wire->number];
  bool is_packed = field->repeated && wire->type == TN_WIRE_BYTES;
  return field->name && (is_packed || wire->type == tn_proto_wire_type(field)) ? field : NULL;
}
