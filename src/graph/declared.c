#include "graph/declared.h"

#include <inttypes.h>

typedef enum type_kind { NONE, TENSOR, SPARSE_TENSOR, SEQUENCE, OPTIONAL, MAP } type_kind;

static tn_type_detail *detail_of(const tn_type *type, type_kind *kind) {
  *kind = NONE;
  if (!type) return NULL;
  tn_type_detail *const members[] = {NULL,           type->tensor,   type->sparse_tensor,
                                     type->sequence, type->optional, type->map};
  for (type_kind i = TENSOR; i <= MAP; i++)
    if (members[i]) *kind = i;
  return members[*kind];
}

bool tn_size_name_is_placeholder(const char *name) {
  return !name || !*name || !strcmp(name, "None") || !strcmp(name, "?") || *name == '-';
}

bool tn_type_is_complete(const tn_type *type) {
  type_kind kind;
  const tn_type_detail *detail = detail_of(type, &kind);
  return detail && (kind >= SEQUENCE ? detail->inner != NULL : detail->element && detail->shape);
}

static bool shapes_agree(const tn_declared_shape *a, const tn_declared_shape *b) {
  if (!a || !b) return true;
  if (a->dims.count != b->dims.count) return false;
  for (size_t i = 0; i < a->dims.count; i++) {
    int64_t left = tn_declared_size(a->dims.items[i]);
    int64_t right = tn_declared_size(b->dims.items[i]);
    if (left > 0 && right > 0 && left != right) return false;
  }
  return true;
}

bool tn_types_agree(const tn_type *a, const tn_type *b) {
  type_kind kinds[2];
  const tn_type_detail *left = detail_of(a, &kinds[0]);
  const tn_type_detail *right = detail_of(b, &kinds[1]);
  if (!left || !right) return true;
  return kinds[0] == kinds[1] &&
         (!left->element || !right->element || left->element == right->element) &&
         shapes_agree(left->shape, right->shape) && tn_types_agree(left->inner, right->inner);
}

void tn_type_complete(tn_type **type, tn_type *other) {
  type_kind kind;
  tn_type_detail *own = detail_of(*type, &kind);
  const tn_type_detail *given = detail_of(other, &kind);
  if (!own) *type = other;
  if (!own || !given || !tn_types_agree(*type, other)) return;
  if (!own->element) own->element = given->element;
  tn_type_complete(&own->inner, given->inner);
  if (!own->shape) own->shape = given->shape;
  for (size_t i = 0; given->shape && i < given->shape->dims.count; i++) {
    tn_declared_dim **dim = &own->shape->dims.items[i];
    tn_declared_dim *offered = given->shape->dims.items[i];
    if (!(*dim)->size.present && !(*dim)->name && (offered->name || offered->size.value > 0))
      *dim = offered;
  }
}

static void add_shape_text(tn_text *text, const tn_declared_shape *shape) {
  tn_text_add(text, "[");
  for (size_t i = 0; i < shape->dims.count; i++) {
    const tn_declared_dim *dim = shape->dims.items[i];
    if (i) tn_text_add(text, ", ");
    if (tn_declared_size(dim) > 0)
      tn_text_add(text, "%" PRId64, dim->size.value);
    else
      tn_text_add(text, "%s", dim->name && *dim->name ? dim->name : "?");
  }
  tn_text_add(text, "]");
}

tn_text tn_declared_text(const tn_type *type) {
  static const char *const prefixes[] = {"unknown",      "",          "sparse ",
                                         "sequence of ", "optional ", "map from "};
  tn_text text = {0};
  type_kind kind;
  do {
    const tn_type_detail *detail = detail_of(type, &kind);
    tn_text_add(&text, "%s", prefixes[kind]);
    if (!detail) break;
    bool is_known = detail->element > 0 && detail->element < TN_DTYPE_COUNT;
    if (kind != SEQUENCE && kind != OPTIONAL)
      tn_text_add(&text, "%s%s", is_known ? tn_dtype_name((tn_dtype)detail->element) : "unknown",
                  kind == MAP ? " to " : "");
    if (detail->shape) add_shape_text(&text, detail->shape);
    type = detail->inner;
  } while (kind >= SEQUENCE);
  return text;
}

typedef struct port_visitor {
  tn_status (*visit)(tn_port *, void *);
  void *state;
} port_visitor;

static tn_status visit_own_ports(tn_graph *graph, void *argument) {
  const port_visitor *visitor = argument;
  const tn_port_list *const lists[] = {&graph->inputs, &graph->annotations, &graph->outputs};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++)
    for (size_t j = 0; j < lists[i]->count; j++)
      if (lists[i]->items[j]->value) TN_TRY(visitor->visit(lists[i]->items[j], visitor->state));
  return NULL;
}

tn_status tn_visit_ports(tn_graph *graph, tn_status (*visit)(tn_port *, void *), void *state) {
  return tn_graph_visit_all(graph, visit_own_ports, &(port_visitor){visit, state});
}

tn_status tn_visit_type_dims(const tn_type *type, tn_status (*visit)(tn_declared_dim *, void *),
                             void *state) {
  type_kind kind;
  for (const tn_type_detail *detail; (detail = detail_of(type, &kind)); type = detail->inner)
    for (size_t i = 0; detail->shape && i < detail->shape->dims.count; i++)
      TN_TRY(visit(detail->shape->dims.items[i], state));
  return NULL;
}

typedef struct dim_visitor {
  tn_status (*visit)(tn_declared_dim *, void *);
  void *state;
} dim_visitor;

static tn_status visit_port_dims(tn_port *port, void *argument) {
  const dim_visitor *visitor = argument;
  return tn_visit_type_dims(port->type, visitor->visit, visitor->state);
}

tn_status tn_visit_declared_dims(tn_graph *graph, tn_status (*visit)(tn_declared_dim *, void *),
                                 void *state) {
  return tn_visit_ports(graph, visit_port_dims, &(dim_visitor){visit, state});
}
