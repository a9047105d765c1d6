#include "graph/names.h"

#include <ctype.h>

#include "graph/declared.h"

// Exporters' long names differ at their ends, so those are compared.
enum { COMPARED_LENGTH = 96 };
// A change of case is half as far as any other edit.
enum { CASE_COST = 1, EDIT_COST = 2 };

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static tn_bytes tail_of(const char *name) {
  size_t length = strlen(name);
  size_t kept = least(length, COMPARED_LENGTH);
  return (tn_bytes){name + length - kept, kept};
}

static size_t change_cost(char a, char b) {
  if (a == b) return 0;
  return tolower((unsigned char)a) == tolower((unsigned char)b) ? CASE_COST : EDIT_COST;
}

// Levenshtein's distance, or anything from `bound` up once it is certain to reach that.
static size_t edit_distance(tn_bytes a, tn_bytes b, size_t bound) {
  if ((a.size + b.size - 2 * least(a.size, b.size)) * EDIT_COST >= bound) return bound;
  size_t row[COMPARED_LENGTH + 1];
  for (size_t j = 0; j <= b.size; j++) row[j] = j * EDIT_COST;
  for (size_t i = 0; i < a.size; i++) {
    size_t diagonal = row[0];
    size_t best = row[0] += EDIT_COST;
    for (size_t j = 0; j < b.size; j++) {
      size_t changed = diagonal + change_cost(a.data[i], b.data[j]);
      diagonal = row[j + 1];
      row[j + 1] = least(changed, least(row[j], row[j + 1]) + EDIT_COST);
      best = least(best, row[j + 1]);
    }
    if (best >= bound) return bound;
  }
  return row[b.size];
}

void tn_nearest_offer(tn_nearest *nearest, const char *name) {
  if (!name || !*name) return;
  for (size_t i = 0; i < nearest->count; i++)
    if (!strcmp(nearest->names[i], name)) return;
  bool is_full = nearest->count == TN_NEAREST_COUNT;
  size_t bound = is_full ? nearest->distances[TN_NEAREST_COUNT - 1] : SIZE_MAX;
  // People type the part of a long name that they remember.
  bool is_part = strlen(nearest->wanted) > 3 && strstr(name, nearest->wanted);
  size_t distance = edit_distance(tail_of(nearest->wanted), tail_of(name), bound);
  if (is_part) distance = least(distance, EDIT_COST + CASE_COST);
  if (distance >= bound) return;
  size_t place = is_full ? TN_NEAREST_COUNT - 1 : nearest->count++;
  for (; place && nearest->distances[place - 1] > distance; place--) {
    nearest->names[place] = nearest->names[place - 1];
    nearest->distances[place] = nearest->distances[place - 1];
  }
  nearest->names[place] = name;
  nearest->distances[place] = distance;
}

static void offer_ports(tn_nearest *nearest, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++)
    if (ports->items[i]->value) tn_nearest_offer(nearest, ports->items[i]->value->name);
}

void tn_nearest_offer_values(tn_nearest *nearest, const tn_graph *graph) {
  offer_ports(nearest, &graph->inputs);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->outputs.count && !node->removed; j++)
      if (node->outputs.items[j]) tn_nearest_offer(nearest, node->outputs.items[j]->name);
  }
  for (size_t i = 0; i < graph->weights.count; i++)
    tn_nearest_offer(nearest, graph->weights.items[i]->name);
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    if (graph->sparse_weights.items[i]->values)
      tn_nearest_offer(nearest, graph->sparse_weights.items[i]->values->name);
}

tn_text tn_nearest_text(const tn_nearest *nearest) {
  tn_text names = {0};
  for (size_t i = 0; i < nearest->count; i++) tn_text_add_name(&names, nearest->names[i]);
  tn_text text = {0};
  if (nearest->count)
    tn_text_add(&text, "; the nearest %s %s", nearest->count > 1 ? "names are" : "name is",
                names.chars);
  return text;
}

// A viewer shows nodes' names, which are easily taken for those of their results.
static const tn_node *node_named(const tn_graph *graph, const char *name) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    if (!node->removed && node->name && !strcmp(node->name, name) && tn_node_output(node, 0))
      return node;
  }
  return NULL;
}

tn_status tn_find_named_value(const tn_graph *graph, const char *name, tn_value **value) {
  *value = tn_map_get_name(&graph->values, name);
  if (*value && tn_value_is_defined(*value)) return NULL;
  *value = NULL;
  const tn_node *node = *name ? node_named(graph, name) : NULL;
  if (node)
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is a node, not a value; its output is '%s'", name,
                   node->outputs.items[0]->name);
  const tn_value *inner = graph->owner ? NULL : tn_map_get_name(&graph->model->inner_names, name);
  if (inner && inner->graph->owner && !inner->graph->owner->removed)
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is not in the main graph but inside %s", name,
                   tn_node_text(inner->graph->owner).chars);
  tn_nearest nearest = {.wanted = name};
  tn_nearest_offer_values(&nearest, graph);
  return tn_fail(TN_BAD_ARGUMENT, "the model has no value '%s'%s", name,
                 tn_nearest_text(&nearest).chars);
}

tn_status tn_find_named_port(const tn_port_list *ports, const char *role, const char *name,
                             tn_port **port) {
  for (size_t i = 0; i < ports->count; i++) {
    *port = ports->items[i];
    if ((*port)->value && !strcmp((*port)->value->name, name)) return NULL;
  }
  *port = NULL;
  tn_nearest nearest = {.wanted = name};
  offer_ports(&nearest, ports);
  return tn_fail(TN_BAD_ARGUMENT, "the model has no %s '%s'%s", role, name,
                 tn_nearest_text(&nearest).chars);
}

typedef struct value_visitor {
  tn_status (*visit)(tn_value *, void *);
  void *state;
} value_visitor;

static tn_status visit_value(const value_visitor *visitor, tn_value *value) {
  return value ? visitor->visit(value, visitor->state) : NULL;
}

static tn_status visit_port_value(tn_port *port, void *visitor) {
  return visit_value(visitor, port->value);
}

static tn_status visit_weight_value(const value_visitor *visitor, const tn_graph *graph,
                                    const tn_weight *weight) {
  if (!weight) return NULL;
  return visit_value(visitor, tn_map_get_name(&graph->values, tn_or_empty(weight->name)));
}

static tn_status visit_own_values(tn_graph *graph, void *visitor) {
  for (size_t i = 0; i < graph->weights.count; i++)
    TN_TRY(visit_weight_value(visitor, graph, graph->weights.items[i]));
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    TN_TRY(visit_weight_value(visitor, graph, graph->sparse_weights.items[i]->values));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->inputs.count; j++)
      TN_TRY(visit_value(visitor, node->inputs.items[j]));
    for (size_t j = 0; j < node->outputs.count; j++)
      TN_TRY(visit_value(visitor, node->outputs.items[j]));
  }
  return NULL;
}

tn_status tn_visit_values(tn_graph *graph, tn_status (*visit)(tn_value *, void *), void *state) {
  value_visitor visitor = {visit, state};
  TN_TRY(tn_visit_ports(graph, visit_port_value, &visitor));
  return tn_graph_visit_all(graph, visit_own_values, &visitor);
}
