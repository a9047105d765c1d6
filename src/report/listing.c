// The text is onnx-extended's.
#include "report/listing.h"

#include <inttypes.h>

#include "graph/constant.h"
#include "report/json.h"
#include "report/printable.h"

// One line of `nodes`: a node, a constant or both, or else a port.
typedef struct entry {
  const char *kind;
  const char *name;
  const tn_node *node;
  const tn_constant *constant;
  const tn_type *type;
} entry;

typedef struct lister {
  FILE *stream;
  const tn_json_module *json;  // NULL for text.
  size_t index;
} lister;

static const char *name_of(const tn_value *value) { return value ? tn_or_empty(value->name) : ""; }

static void write_names(FILE *stream, tn_value *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (i) fputc(',', stream);
    tn_write_printable(stream, name_of(values[i]));
  }
}

static void end_tuple(FILE *stream, size_t count) { fputs(count == 1 ? ",)" : ")", stream); }

static void write_constant(FILE *stream, const tn_constant *constant) {
  fprintf(stream, "%" PRId64 ":(", constant->type);
  for (size_t i = 0; i < constant->rank; i++)
    fprintf(stream, "%s%" PRId64, i ? ", " : "", tn_constant_dims(constant)[i]);
  end_tuple(stream, constant->rank);
}

static const tn_type_detail *tensor_of(const tn_type *type) {
  return !type ? NULL : type->tensor ? type->tensor : type->sparse_tensor;
}

// NULL for a tensor.
static const char *container_of(const tn_type *type, const tn_type_detail **detail) {
  *detail = !type ? NULL : type->sequence ? type->sequence : type->map ? type->map : type->optional;
  return !*detail ? NULL : type->sequence ? "sequence" : type->map ? "map" : "optional";
}

static void write_type(FILE *stream, const tn_type *type) {
  const tn_type_detail *detail;
  const char *container = container_of(type, &detail);
  if (container) {
    fprintf(stream, "%s(", container);
    if (detail == type->map) fprintf(stream, "%" PRId64 ", ", detail->element);
    write_type(stream, detail->inner);
    fputc(')', stream);
    return;
  }
  detail = tensor_of(type);
  size_t rank = detail && detail->shape ? detail->shape->dims.count : 0;
  fprintf(stream, "%" PRId64 ":(", detail ? detail->element : 0);
  for (size_t i = 0; i < rank; i++) {
    const tn_declared_dim *dim = detail->shape->dims.items[i];
    if (i) fputs(", ", stream);
    if (dim->size.present) {
      fprintf(stream, "%" PRId64, dim->size.value);
      continue;
    }
    fputc('\'', stream);
    tn_write_printable(stream, tn_or_empty(dim->name));
    fputc('\'', stream);
  }
  end_tuple(stream, rank);
}

static void write_line(FILE *stream, size_t index, const entry *line) {
  const tn_node *node = line->node;
  fprintf(stream, node ? "Node(%zu, <" : "Node(%zu, kind=NodeKind.", index);
  tn_write_printable(stream, node ? tn_or_empty(node->op_type) : line->kind);
  fputs(node ? ">) [" : ") [", stream);
  if (line->constant)
    write_constant(stream, line->constant);
  else if (node)
    write_names(stream, node->inputs.items, node->inputs.count);
  else
    write_type(stream, line->type);
  fputs("] -> [", stream);
  if (node)
    write_names(stream, node->outputs.items, node->outputs.count);
  else
    tn_write_printable(stream, line->name);
  fputs("]\n", stream);
}

static tn_json_value *names_json(const tn_json_module *json, tn_value *const *values,
                                 size_t count) {
  tn_json_value *names = json->pack("[]");
  for (size_t i = 0; i < count; i++)
    names = json->append(names, tn_json_text(json, name_of(values[i])));
  return names;
}

static tn_json_value *add_type(const tn_json_module *json, tn_json_value *object,
                               const tn_type *type) {
  if (!type) return object;
  const tn_type_detail *detail;
  const char *container = container_of(type, &detail);
  if (container) {
    if (detail == type->map)
      object = json->set(object, "key_type", tn_json_integer(json, detail->element));
    return json->set(object, container, add_type(json, json->pack("{}"), detail->inner));
  }
  detail = tensor_of(type);
  if (!detail) return object;
  tn_json_value *shape = json->pack(detail->shape ? "[]" : "n");
  for (size_t i = 0; detail->shape && i < detail->shape->dims.count; i++) {
    const tn_declared_dim *dim = detail->shape->dims.items[i];
    shape = json->append(shape, dim->size.present ? tn_json_integer(json, dim->size.value)
                                : dim->name       ? tn_json_text(json, dim->name)
                                                  : json->pack("n"));
  }
  object = json->set(object, "elem_type", tn_json_integer(json, detail->element));
  return json->set(object, "shape", shape);
}

static tn_json_value *entry_json(const tn_json_module *json, const entry *line) {
  const tn_node *node = line->node;
  const tn_constant *constant = line->constant;
  tn_json_value *object =
      json->pack("{ss so}", "kind", line->kind, "name", tn_json_text(json, line->name));
  if (node) {
    object = json->set(object, "op_type", tn_json_text(json, tn_or_empty(node->op_type)));
    object = json->set(object, "domain", tn_json_text(json, tn_or_empty(node->domain)));
    object = json->set(object, "inputs", names_json(json, node->inputs.items, node->inputs.count));
    object =
        json->set(object, "outputs", names_json(json, node->outputs.items, node->outputs.count));
  }
  if (!constant) return add_type(json, object, line->type);
  object = json->set(object, "elem_type", tn_json_integer(json, constant->type));
  return json->set(object, "shape",
                   tn_json_dims(json, (int)constant->rank, tn_constant_dims(constant)));
}

static tn_status write_entry(lister *self, entry line) {
  size_t index = self->index++;
  line.name = tn_or_empty(line.name);
  if (self->json) {
    if (index) fputs(", ", self->stream);
    return tn_json_write(self->json, entry_json(self->json, &line), self->stream);
  }
  write_line(self->stream, index, &line);
  return NULL;
}

static tn_status write_ports(lister *self, const char *kind, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++)
    TN_TRY(write_entry(
        self, (entry){kind, name_of(ports->items[i]->value), .type = ports->items[i]->type}));
  return NULL;
}

static tn_status write_entries(lister *self, const tn_graph *graph) {
  tn_constant constant;
  TN_TRY(write_ports(self, "INPUT", &graph->inputs));
  for (size_t i = 0; i < graph->weights.count; i++) {
    constant = tn_constant_of_weight(graph->weights.items[i]);
    TN_TRY(write_entry(self, (entry){"INITIALIZER", constant.weight->name, NULL, &constant}));
  }
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    constant = tn_constant_of_sparse_weight(graph->sparse_weights.items[i]);
    const tn_weight *values = constant.sparse->values;
    TN_TRY(write_entry(
        self, (entry){"SPARSE_INITIALIZER", values ? values->name : NULL, NULL, &constant}));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    bool is_constant = tn_constant_of_node(node, &constant);
    TN_TRY(write_entry(self, (entry){"NODE", node->name, node, is_constant ? &constant : NULL}));
  }
  return write_ports(self, "OUTPUT", &graph->outputs);
}

tn_status tn_write_nodes(const tn_graph *graph, tn_report_format format, FILE *stream) {
  lister self = {stream};
  if (format == TN_REPORT_TEXT) return write_entries(&self, graph);
  TN_TRY(tn_json_load(&self.json));
  fputs("\"nodes\": [", stream);
  TN_TRY(write_entries(&self, graph));
  fputc(']', stream);
  return NULL;
}

static const char *domain_of(const tn_opset *opset) {
  return opset->domain && *opset->domain ? opset->domain : "ai.onnx";
}

static void write_imports(FILE *stream, const tn_opset_list *opsets, const char *indent) {
  for (size_t i = 0; i < opsets->count; i++) {
    fputs(indent, stream);
    tn_write_printable(stream, domain_of(opsets->items[i]));
    fprintf(stream, ": %" PRId64 "\n", opsets->items[i]->version);
  }
}

static void write_function(FILE *stream, const tn_function *function) {
  fputs("Function: ", stream);
  tn_write_printable(stream, tn_or_empty(function->name));
  fputc('\n', stream);
  write_imports(stream, &function->opsets, "  ");
}

static tn_json_value *imports_json(const tn_json_module *json, const tn_opset_list *opsets) {
  tn_json_value *list = json->pack("[]");
  for (size_t i = 0; i < opsets->count; i++)
    list = json->append(
        list, json->pack("{so so}", "domain", tn_json_text(json, domain_of(opsets->items[i])),
                         "version", tn_json_integer(json, opsets->items[i]->version)));
  return list;
}

static tn_status write_opsets_json(const tn_model *model, const tn_function *only, FILE *stream) {
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  if (!only) fprintf(stream, "\"ir_version\": %" PRId64 ", ", model->ir_version);
  fputs("\"opsets\": ", stream);
  TN_TRY(tn_json_write(json, imports_json(json, only ? &only->opsets : &model->opsets), stream));
  if (only) return NULL;
  tn_json_value *list = json->pack("[]");
  for (size_t i = 0; i < model->functions.count; i++) {
    const tn_function *function = model->functions.items[i];
    list = json->append(
        list, json->pack("{so so so}", "name", tn_json_text(json, tn_or_empty(function->name)),
                         "domain", tn_json_text(json, tn_or_empty(function->domain)), "opsets",
                         imports_json(json, &function->opsets)));
  }
  fputs(", \"functions\": ", stream);
  return tn_json_write(json, list, stream);
}

tn_status tn_write_opsets(const tn_model *model, const tn_function *function,
                          tn_report_format format, FILE *stream) {
  if (format == TN_REPORT_JSON) return write_opsets_json(model, function, stream);
  if (!function) fprintf(stream, "IR_VERSION=%" PRId64 "\n", model->ir_version);
  write_imports(stream, &model->opsets, "");
  for (size_t i = 0; i < model->functions.count; i++)
    write_function(stream, model->functions.items[i]);
  return NULL;
}
