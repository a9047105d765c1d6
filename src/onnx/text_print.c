// Writing the attributes, nodes, graphs, functions and models of ONNX's text syntax.
#include <locale.h>

#include "onnx/text.h"
#include "onnx/text_printer.h"

// Field numbers of onnx.proto.
enum { ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, MODEL_TRAINING = 20 };

static tn_status print_graph(tn_printer *p, const tn_graph *graph);

static tn_status no_syntax_for(const char *what) {
  return tn_fail(TN_UNSUPPORTED, "the text syntax cannot hold %s; save the model as .onnx", what);
}

// onnx.parser takes a quoted name in an attribute for a string, and "inf_graph" for a number.
// Nothing refers to a subgraph's name, so it is changed to one that reads back.
static tn_status print_subgraph(tn_printer *p, const tn_graph *graph) {
  const char *name = tn_or_empty(graph->name);
  bool is_like_number = false;
  for (size_t size = 3; size <= TN_MIN(strlen(name), sizeof "infinity" - 1); size++)
    is_like_number |= tn_token_is_number((tn_token){TN_TOKEN_WORD, {name, size}}) &&
                      (!name[size] || name[size] == '_');
  if (is_like_number || !tn_is_plain_word(name)) tn_print_text(p, "_");
  for (; *name; name++) {
    const char word[] = {'_', *name, 0};
    tn_print_text(p, tn_is_plain_word(word) ? word + 1 : "_");
  }
  return print_graph(p, graph);
}

static tn_status print_tensor_value(tn_printer *p, tn_weight *weight) {
  return tn_print_tensor(p, weight, tn_is_plain_word(weight->name) ? weight->name : NULL);
}

static size_t list_length(const tn_attribute *attribute, tn_attribute_kind kind) {
  const size_t lengths[TN_ATTRIBUTE_KIND_COUNT] = {
      [TN_ATTRIBUTE_FLOATS] = attribute->reals.count,
      [TN_ATTRIBUTE_INTS] = attribute->integers.count,
      [TN_ATTRIBUTE_STRINGS] = attribute->strings.count,
      [TN_ATTRIBUTE_TENSORS] = attribute->tensors.count,
      [TN_ATTRIBUTE_GRAPHS] = attribute->graphs.count,
      [TN_ATTRIBUTE_TYPES] = attribute->types.count,
  };
  return lengths[kind];
}

static bool is_list(tn_attribute_kind kind) {
  return (kind >= TN_ATTRIBUTE_FLOATS && kind <= TN_ATTRIBUTE_GRAPHS) || kind == TN_ATTRIBUTE_TYPES;
}

// The attribute's one value, or item `i` of its list.
static tn_status print_value(tn_printer *p, const tn_attribute *a, tn_attribute_kind kind,
                             size_t i) {
  switch (kind) {
    case TN_ATTRIBUTE_FLOAT: tn_print_real(p, a->real, false); return NULL;
    case TN_ATTRIBUTE_FLOATS: tn_print_real(p, a->reals.items[i], false); return NULL;
    case TN_ATTRIBUTE_INT: tn_print_int(p, a->integer); return NULL;
    case TN_ATTRIBUTE_INTS: tn_print_int(p, a->integers.items[i]); return NULL;
    case TN_ATTRIBUTE_STRING: tn_print_string(p, a->string); return NULL;
    case TN_ATTRIBUTE_STRINGS: tn_print_string(p, a->strings.items[i]); return NULL;
    case TN_ATTRIBUTE_TENSORS: return print_tensor_value(p, a->tensors.items[i]);
    case TN_ATTRIBUTE_GRAPHS: return print_subgraph(p, a->graphs.items[i]);
    case TN_ATTRIBUTE_SPARSE_TENSOR:
    case TN_ATTRIBUTE_SPARSE_TENSORS: return no_syntax_for("sparse tensors");
    default: break;
  }
  if (kind == TN_ATTRIBUTE_TENSOR && a->tensor) return print_tensor_value(p, a->tensor);
  if (kind == TN_ATTRIBUTE_GRAPH && a->graph) return print_subgraph(p, a->graph);
  const tn_type *type = kind == TN_ATTRIBUTE_TYPES ? a->types.items[i] : a->type;
  if (kind >= TN_ATTRIBUTE_TYPE && tn_type_is_printable(type)) return tn_print_type(p, type);
  return no_syntax_for("an attribute without a value");
}

// A file from before attributes stated their kind may still have spelled out a zero.
static tn_attribute_kind kind_to_print(const tn_attribute *attribute) {
  tn_attribute_kind kind = tn_attribute_kind_of(attribute);
  if (!kind && attribute->extras.spelled_zeros >> ATTRIBUTE_FLOAT & 1) return TN_ATTRIBUTE_FLOAT;
  if (!kind && attribute->extras.spelled_zeros >> ATTRIBUTE_INT & 1) return TN_ATTRIBUTE_INT;
  return kind;
}

static tn_status print_attribute(tn_printer *p, const tn_attribute *attribute) {
  tn_attribute_kind kind = kind_to_print(attribute);
  bool refers = attribute->reference && *attribute->reference;
  size_t length = list_length(attribute, kind);
  tn_print_name(p, attribute->name);
  // Elsewhere the value shows its kind.
  if (kind && (refers || (is_list(kind) && !length))) {
    tn_print_text(p, ": ");
    tn_print_text(p, tn_text_attribute_kinds[kind]);
  }
  tn_print_text(p, refers ? " = @" : " = ");
  if (refers) {
    tn_print_name(p, attribute->reference);
    return NULL;
  }
  if (!is_list(kind)) return print_value(p, attribute, kind, 0);
  tn_print_text(p, "[");
  for (size_t i = 0; i < length; i++) {
    tn_print_separator(p, i);
    TN_TRY(print_value(p, attribute, kind, i));
  }
  tn_print_text(p, "]");
  return NULL;
}

// Names alone are the attributes of a function that have no default.
static tn_status print_attributes(tn_printer *p, const char *const *names, size_t name_count,
                                  tn_attribute *const *attributes, size_t count) {
  if (!name_count && !count) return NULL;
  tn_print_text(p, " <");
  for (size_t i = 0; i < name_count; i++) {
    tn_print_separator(p, i);
    tn_print_name(p, names[i]);
  }
  for (size_t i = 0; i < count; i++) {
    tn_print_separator(p, name_count + i);
    TN_TRY(tn_explain(print_attribute(p, attributes[i]), "attribute '%s'",
                      tn_or_empty(attributes[i]->name)));
  }
  tn_print_text(p, ">");
  return NULL;
}

static void print_values(tn_printer *p, tn_value *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tn_print_separator(p, i);
    tn_print_name(p, values[i] ? values[i]->name : NULL);
  }
}

static void print_domain(tn_printer *p, const char *domain) {
  bool is_plain = true;
  for (const char *next = domain; is_plain && *next; next++) {
    bool starts_part = next == domain || next[-1] == '.';
    const char word[] = {'_', *next, 0};
    is_plain = *next == '.' ? !starts_part && next[1] : tn_is_plain_word(word + starts_part);
  }
  if (is_plain)
    tn_print_text(p, domain);
  else
    tn_print_name(p, domain);
  tn_print_text(p, ".");
}

static tn_status print_node(tn_printer *p, const tn_node *node) {
  if (node->name && *node->name) {
    tn_print_text(p, "[");
    tn_print_name(p, node->name);
    tn_print_text(p, "] ");
  }
  print_values(p, node->outputs.items, node->outputs.count);
  tn_print_text(p, " = ");
  if (node->domain && *node->domain) print_domain(p, node->domain);
  tn_print_name(p, node->op_type);
  if (node->overload && *node->overload) {
    tn_print_text(p, ":");
    tn_print_name(p, node->overload);
  }
  // Subgraphs are long, so they come after the inputs.
  size_t before = tn_node_has_graphs(node) ? 0 : node->attributes.count;
  TN_TRY(print_attributes(p, NULL, 0, node->attributes.items, before));
  tn_print_text(p, " (");
  print_values(p, node->inputs.items, node->inputs.count);
  tn_print_text(p, ")");
  return print_attributes(p, NULL, 0, node->attributes.items, node->attributes.count - before);
}

static tn_status print_port(tn_printer *p, const tn_port *port) {
  TN_TRY(tn_print_type(p, port->type));
  if (tn_type_is_printable(port->type)) tn_print_text(p, " ");
  tn_print_name(p, port->value ? port->value->name : NULL);
  return NULL;
}

static tn_status print_ports(tn_printer *p, const char *before, const tn_port_list *ports) {
  tn_print_text(p, before);
  for (size_t i = 0; i < ports->count; i++) {
    tn_print_separator(p, i);
    TN_TRY(print_port(p, ports->items[i]));
  }
  tn_print_text(p, ")");
  return NULL;
}

static void open_block(tn_printer *p, const char *bracket) {
  tn_print_text(p, bracket);
  p->depth++;
}

static void start_entry(tn_printer *p, bool is_first) {
  if (!is_first) tn_print_text(p, ",");
  tn_print_line(p);
}

static void close_block(tn_printer *p, const char *bracket) {
  p->depth--;
  tn_print_line(p);
  tn_print_text(p, bracket);
}

static tn_status print_declarations(tn_printer *p, const tn_graph *graph) {
  if (graph->sparse_weights.count) return no_syntax_for("sparse weights");
  size_t weight_count = graph->weights.count;
  if (!weight_count && !graph->annotations.count) return NULL;
  open_block(p, " <");
  for (size_t i = 0; i < weight_count; i++) {
    start_entry(p, !i);
    TN_TRY(tn_print_tensor(p, graph->weights.items[i], tn_or_empty(graph->weights.items[i]->name)));
  }
  for (size_t i = 0; i < graph->annotations.count; i++) {
    start_entry(p, !weight_count && !i);
    TN_TRY(print_port(p, graph->annotations.items[i]));
  }
  close_block(p, ">");
  return NULL;
}

// All that follows the name of a graph or a function.
static tn_status print_graph(tn_printer *p, const tn_graph *graph) {
  TN_TRY(print_ports(p, " (", &graph->inputs));
  TN_TRY(print_ports(p, " => (", &graph->outputs));
  TN_TRY(print_declarations(p, graph));
  open_block(p, " {");
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_print_line(p);
    tn_status status = print_node(p, graph->nodes.items[i]);
    if (status) return tn_explain(status, "%s", tn_node_text(graph->nodes.items[i]).chars);
  }
  close_block(p, "}");
  return NULL;
}

static void start_key(tn_printer *p, const char *key) {
  start_entry(p, false);
  tn_print_text(p, key);
  tn_print_text(p, ": ");
}

static void print_text_key(tn_printer *p, const char *key, tn_bytes text) {
  if (!text.size) return;
  start_key(p, key);
  tn_print_string(p, text);
}

static void print_opsets(tn_printer *p, const tn_opset_list *opsets, bool is_first) {
  start_entry(p, is_first);
  tn_print_text(p, "opset_import: [");
  for (size_t i = 0; i < opsets->count; i++) {
    tn_print_separator(p, i);
    tn_print_string(p, tn_bytes_of(opsets->items[i]->domain));
    tn_print_text(p, " : ");
    tn_print_int(p, opsets->items[i]->version);
  }
  tn_print_text(p, "]");
}

static void close_header(tn_printer *p, const char *name) {
  close_block(p, ">");
  tn_print_line(p);
  tn_print_name(p, name);
}

static tn_status print_function(tn_printer *p, const tn_function *function) {
  open_block(p, "<");
  print_opsets(p, &function->opsets, true);
  print_text_key(p, "domain", tn_bytes_of(function->domain));
  print_text_key(p, "overload", tn_bytes_of(function->overload));
  print_text_key(p, "doc_string", tn_extra_field(&function->extras, TN_FUNCTION_DESCRIPTION));
  close_header(p, function->name);
  TN_TRY(print_attributes(p, function->attribute_names.items, function->attribute_names.count,
                          function->attribute_defaults.items, function->attribute_defaults.count));
  return print_graph(p, &function->body);
}

static tn_status print_model(tn_printer *p, const tn_model *model) {
  if (tn_extra_field(&model->extras, MODEL_TRAINING).data) return no_syntax_for("training graphs");
  open_block(p, "<");
  start_entry(p, true);
  tn_print_text(p, "ir_version: ");
  tn_print_int(p, model->ir_version);
  print_opsets(p, &model->opsets, false);
  print_text_key(p, "producer_name", tn_bytes_of(model->producer_name));
  print_text_key(p, "producer_version", tn_bytes_of(model->producer_version));
  print_text_key(p, "domain", tn_bytes_of(model->domain));
  if (model->model_version) {
    start_key(p, "model_version");
    tn_print_int(p, model->model_version);
  }
  print_text_key(p, "doc_string", model->description);
  if (model->metadata.count) {
    start_key(p, "metadata_props");
    tn_print_properties(p, &model->metadata);
  }
  close_header(p, model->graph->name);
  TN_TRY(print_graph(p, model->graph));
  for (size_t i = 0; i < model->functions.count; i++) {
    tn_print_line(p);
    tn_print_line(p);
    TN_TRY(tn_explain(print_function(p, model->functions.items[i]), "function '%s'",
                      tn_or_empty(model->functions.items[i]->name)));
  }
  return NULL;
}

static tn_status print_part(tn_printer *p, tn_onnx_part part) {
  const tn_model *model = p->model;
  if (part == TN_ONNX_GRAPH) tn_print_name(p, model->graph->name);
  switch (part) {
    case TN_ONNX_MODEL: TN_TRY(print_model(p, model)); break;
    case TN_ONNX_GRAPH: TN_TRY(print_graph(p, model->graph)); break;
    case TN_ONNX_FUNCTION: TN_TRY(print_function(p, model->functions.items[0])); break;
    case TN_ONNX_TENSOR: TN_TRY(print_tensor_value(p, model->graph->weights.items[0])); break;
  }
  tn_print_line(p);
  return NULL;
}

tn_status tn_print_model(tn_encoder *encoder, tn_model *model) {
  return tn_print_part(encoder, model, TN_ONNX_MODEL);
}

tn_status tn_print_part(tn_encoder *encoder, tn_model *model, tn_onnx_part part) {
  // The host program's locale may write a decimal comma. This changes only the calling thread's.
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return tn_out_of_memory();
  locale_t before = uselocale(plain);
  tn_status status = print_part(&(tn_printer){encoder, model}, part);
  uselocale(before);
  freelocale(plain);
  return status;
}
