#include "measure/shared_values.h"

#include "analysis/declarations.h"
#include "graph/edit.h"
#include "measure/pairing.h"

enum { ADD_OPSET = 14 };

typedef struct side {
  const tn_subject *subject;
  tn_graph *graph;
  tn_inference inference;
} side;

typedef struct finder {
  tn_arena *arena;
  side reference, model;
  const tn_value **paired_outputs;  // The reference's, by the model's ids.
  bool *is_listed;                  // By the model's ids.
  tn_shared_values *shared;
} finder;

static bool is_activation(const side *s, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(&s->inference, value);
  return facts && tn_dtype_classify(facts->type) == TN_CLASS_FLOAT &&
         tn_dtype_bits(facts->type) >= 16 &&
         tn_subject_traits(s->subject, value).flags & TN_TRAIT_VARYING;
}

static const tn_value *namesake(const side *s, const tn_value *value) {
  const tn_value *found = tn_graph_find(s->graph, value->name);
  return found && (found->is_input || (found->producer && !found->producer->removed)) ? found
                                                                                      : NULL;
}

static const tn_value *only_successor(const tn_value *value) {
  const tn_node *user = tn_value_only_user(value);
  return user && user->graph == value->graph ? tn_node_output(user, 0) : NULL;
}

// A quantizer drops a Relu and leaves the clamping to the QuantizeLinear, so the value before that
// is not yet the reference's.
static const tn_value *after_quantization(const finder *f, const tn_value *value) {
  const tn_value *quantized = only_successor(value);
  if (!quantized || !tn_node_is(quantized->producer, "QuantizeLinear") ||
      namesake(&f->reference, quantized))
    return value;
  for (const tn_use *use = quantized->uses; use; use = use->next)
    if (use->graph == value->graph && tn_node_is(use->node, "DequantizeLinear") &&
        tn_node_output(use->node, 0))
      return tn_node_output(use->node, 0);
  return value;
}

// A converter's Cast or quantization may have taken an output's name from the node before.
static const tn_node *computing_node(const finder *f, const tn_value *value) {
  static const char *const converting[] = {"Cast", "DequantizeLinear", "QuantizeLinear"};
  const tn_node *node = value->producer;
  for (int i = 0; i < 2 && tn_node_is_among(node, converting, TN_COUNT_OF(converting)); i++) {
    const tn_value *input = tn_node_input(node, 0);
    if (!input || !input->producer || f->is_listed[input->id]) break;
    node = input->producer;
  }
  return node;
}

static tn_status keep_name(const finder *f, const char *name, const char **kept) {
  return tn_arena_copy(f->arena, name, strlen(name), kept);
}

static tn_status consider(finder *f, const tn_value *value) {
  if (!value) return NULL;
  const tn_value *other = f->paired_outputs[value->id];
  if (!other) other = namesake(&f->reference, value);
  if (!other || !is_activation(&f->reference, other)) return NULL;
  const tn_value *end = after_quantization(f, value);
  if (!end->producer || f->is_listed[end->id] || !is_activation(&f->model, end)) return NULL;
  f->is_listed[end->id] = true;

  const tn_node *node = computing_node(f, end);
  tn_shared_value found = {0};
  TN_TRY(keep_name(f, end->name, &found.name));
  TN_TRY(keep_name(f, node->origins.items[0].name, &found.node.name));
  TN_TRY(keep_name(f, tn_or_empty(node->op_type), &found.node.op_type));
  do {
    TN_TRY(keep_name(f, other->name, &found.counterparts[found.counterpart_count++]));
    other = only_successor(other);
  } while (found.counterpart_count < TN_MAX_COUNTERPARTS && other && !namesake(&f->model, other) &&
           is_activation(&f->reference, other));
  TN_APPEND(f->arena, *f->shared, found);
  return NULL;
}

static tn_status find_all(finder *f) {
  const tn_graph *graph = f->model.graph;
  tn_arena *scratch = &f->model.inference.arena;
  size_t *positions;
  TN_TRY(tn_infer_leniently(&f->reference.inference, f->reference.graph));
  TN_TRY(tn_infer_leniently(&f->model.inference, f->model.graph));
  TN_TRY(TN_NEW(scratch, f->paired_outputs, graph->model->value_count));
  TN_TRY(TN_NEW(scratch, f->is_listed, graph->model->value_count));
  TN_TRY(tn_pair_ports(scratch, &graph->outputs, &f->reference.graph->outputs, false, &positions));
  for (size_t i = 0; i < graph->outputs.count; i++)
    if (positions[i] != TN_UNPAIRED)
      f->paired_outputs[graph->outputs.items[i]->value->id] =
          f->reference.graph->outputs.items[positions[i]]->value;
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(consider(f, graph->inputs.items[i]->value));
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->outputs.count; j++)
      TN_TRY(consider(f, graph->nodes.items[i]->outputs.items[j]));
  return NULL;
}

tn_status tn_find_shared_values(tn_arena *arena, const tn_subject *reference,
                                const tn_subject *model, tn_shared_values *shared) {
  finder f = {
      arena, {reference, reference->model->graph}, {model, model->model->graph}, .shared = shared};
  tn_inference_start(&f.reference.inference, reference->model);
  tn_inference_start(&f.model.inference, model->model);
  tn_status status = find_all(&f);
  tn_inference_free(&f.reference.inference);
  tn_inference_free(&f.model.inference);
  return status;
}

static tn_status add_input_like(tn_inference *inference, const tn_value *value, tn_value **input) {
  tn_graph *graph = value->graph;
  tn_arena *arena = &graph->model->arena;
  tn_port *port;
  TN_TRY(TN_NEW(arena, port, 1));
  TN_TRY(tn_declare_type(inference, tn_known_facts(inference, value), arena, &port->type));
  TN_TRY(tn_graph_add_value(graph, value->name, input));
  port->value = *input;
  port->value->is_input = true;
  TN_APPEND(arena, graph->inputs, port);
  return NULL;
}

static tn_status add_to_value(tn_value *value, tn_value *addend) {
  tn_value *sum;
  tn_node *node;
  TN_TRY(tn_graph_add_value(value->graph, value->name, &sum));
  tn_value_replace_uses(value, sum);
  TN_TRY(tn_graph_add_node(value->graph,
                           &(tn_node_spec){"Add", ADD_OPSET, (tn_value *[]){value, addend}, 2, sum},
                           &node));
  TN_APPEND(&value->graph->model->arena, node->origins, (tn_node_label){value->name, "Add"});
  return NULL;
}

static tn_status tap(tn_inference *inference, const char *const *names, size_t count, bool adds) {
  tn_graph *graph = inference->model->graph;
  tn_value **values;
  TN_TRY(tn_infer_leniently(inference, graph));
  TN_TRY(TN_NEW(&inference->arena, values, count));
  for (size_t i = 0; i < count; i++) {
    tn_value *input;
    values[i] = tn_graph_find(graph, names[i]);
    TN_TRY(add_input_like(inference, values[i], &input));
    if (adds)
      TN_TRY(add_to_value(values[i], input));
    else
      tn_value_replace_uses(values[i], input);
  }
  return adds ? tn_graph_tidy(graph) : tn_graph_set_outputs(graph, values, count);
}

tn_status tn_tap_values(tn_subject *subject, const char *const *names, size_t count, bool adds) {
  tn_inference inference;
  tn_inference_start(&inference, subject->model);
  tn_status status = tap(&inference, names, count, adds);
  tn_inference_free(&inference);
  return status;
}
