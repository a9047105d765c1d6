#include "passes/repair.h"

#include "analysis/declarations.h"
#include "analysis/runnable.h"
#include "graph/builder.h"
#include "ops/helpers.h"
#include "passes/passes.h"

static tn_status sort_nodes(tn_graph *graph, void *repairs) {
  // Loading numbers a graph's nodes in their order.
  TN_TRY(tn_graph_tidy(graph));
  for (size_t i = 1; i < graph->nodes.count; i++) {
    if (graph->nodes.items[i - 1]->id < graph->nodes.items[i]->id) continue;
    ((size_t *)repairs)[TN_REPAIR_UNSORTED_NODES]++;
    break;
  }
  return NULL;
}

static tn_status hide_weights(tn_graph *graph, void *repairs) {
  // From then on, a subgraph's inputs are all given by its owner.
  if (graph->owner && graph->model->ir_version >= TN_PLAIN_WEIGHTS_IR) return NULL;
  ((size_t *)repairs)[TN_REPAIR_WEIGHT_AS_INPUT] += tn_graph_unlist_weights(graph);
  return NULL;
}

static tn_status note_weights(tn_graph *graph, void *found) {
  *(bool *)found |= graph->weights.count > 0;
  return NULL;
}

static tn_status state_attribute_kinds(tn_graph *graph, void *unused) {
  (void)unused;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    const tn_schema *schema =
        tn_find_schema(tn_canonical_domain(node->domain), tn_or_empty(node->op_type), node->opset);
    for (size_t j = 0; j < node->attributes.count; j++) {
      tn_attribute *attribute = node->attributes.items[j];
      const tn_attribute_rule *rule =
          schema ? tn_schema_attribute(schema, tn_or_empty(attribute->name)) : NULL;
      attribute->kind = tn_attribute_kind_of(attribute);
      if (!attribute->kind && rule) attribute->kind = rule->kind;
    }
  }
  return NULL;
}

tn_status tn_repair_ir_version(tn_model *model, size_t *repairs) {
  bool must_rise = !model->opsets.count;
  if (model->ir_version >= TN_PLAIN_WEIGHTS_IR) return NULL;
  TN_TRY(tn_graph_visit_all(model->graph, note_weights, &must_rise));
  if (!must_rise) return NULL;
  model->ir_version = TN_PLAIN_WEIGHTS_IR;
  repairs[TN_REPAIR_IR_VERSION] = 1;
  return tn_graph_visit_all(model->graph, state_attribute_kinds, NULL);
}

static tn_status import_first_opset(tn_model *model) {
  if (model->opsets.count) return NULL;
  tn_opset *opset;
  TN_TRY(tn_arena_copy(&model->arena, &(tn_opset){"", 1}, sizeof *opset, &opset));
  TN_APPEND(&model->arena, model->opsets, opset);
  return NULL;
}

static tn_status rename_if_shadowing(tn_value *value, size_t *repairs) {
  if (!value || !tn_graph_find(value->graph->owner->graph, value->name)) return NULL;
  tn_value *spare;
  TN_TRY(tn_graph_add_value(value->graph, value->name, &spare));
  repairs[TN_REPAIR_SUBGRAPH_NAME]++;
  return tn_value_rename(value, spare->name);
}

// A rewrite may move a reader into a subgraph, or a definition in front of one, so a subgraph's
// names must not be those of a graph around it. It must also make its outputs itself.
static tn_status separate_names(tn_graph *graph, void *repairs) {
  if (!graph->owner) return NULL;
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(rename_if_shadowing(graph->inputs.items[i]->value, repairs));
  for (size_t i = 0; i < graph->weights.count; i++)
    TN_TRY(rename_if_shadowing(tn_graph_find(graph, tn_or_empty(graph->weights.items[i]->name)),
                               repairs));
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->outputs.count; j++)
      TN_TRY(rename_if_shadowing(graph->nodes.items[i]->outputs.items[j], repairs));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    tn_port *port = graph->outputs.items[i];
    if (port->value->graph == graph) continue;
    tn_builder b = {graph, tn_opset_version(&graph->model->opsets, ""), port->value->name,
                    graph->owner->origins};
    tn_value *own = TN_BUILD(&b, "Identity", port->value);
    TN_TRY(b.error);
    tn_use_redirect(&port->use, own);
    ((size_t *)repairs)[TN_REPAIR_SUBGRAPH_NAME]++;
  }
  return NULL;
}

typedef struct repairer {
  tn_inference inference;  // First, so that its callback finds the rest.
  tn_status (*excuse)(tn_inference *, const tn_node *, tn_status);
  size_t *repairs;
} repairer;

static bool contradicts(const tn_inference *inference, const tn_type *type, const tn_operand *facts,
                        bool minds_free_sizes) {
  const tn_type_detail *declared = type ? type->tensor : NULL;
  if (!declared || !facts || !facts->type || tn_dtype_is_container(facts->type)) return false;
  if (declared->element && declared->element != facts->type) return true;
  if (!declared->shape || facts->rank < 0) return false;
  if (declared->shape->dims.count != (size_t)facts->rank) return true;
  for (int i = 0; i < facts->rank; i++) {
    tn_optional_int size = declared->shape->dims.items[i]->size;
    if (!size.present || size.value < 0) continue;
    if (tn_dims_differ(size.value, facts->dims[i]) ||
        (minds_free_sizes && tn_dim_given_name(&inference->symbols, facts->dims[i])))
      return true;
  }
  return false;
}

typedef struct declaration_repairer {
  tn_inference *inference;
  size_t *repairs;
} declaration_repairer;

static tn_status repair_declarations(tn_graph *graph, void *state) {
  tn_inference *inference = ((declaration_repairer *)state)->inference;
  size_t *repairs = ((declaration_repairer *)state)->repairs;
  size_t kept = 0;
  for (size_t i = 0; i < graph->annotations.count; i++) {
    tn_port *port = graph->annotations.items[i];
    if (port->value && tn_value_is_defined(port->value) &&
        !contradicts(inference, port->type, tn_known_facts(inference, port->value), true))
      graph->annotations.items[kept++] = port;
  }
  repairs[TN_REPAIR_STALE_VALUE_INFO] += graph->annotations.count - kept;
  graph->annotations.count = kept;
  for (size_t i = 0; i < graph->outputs.count; i++) {
    tn_port *port = graph->outputs.items[i];
    const tn_operand *facts = tn_known_facts(inference, port->value);
    if (!contradicts(inference, port->type, facts, !graph->owner)) continue;
    tn_declared_shape *shape = port->type->tensor->shape;
    TN_TRY(tn_declare_type(inference, facts, &graph->model->arena, &port->type));
    if (facts->rank < 0) port->type->tensor->shape = shape;
    repairs[TN_REPAIR_STALE_OUTPUT]++;
  }
  return NULL;
}

tn_status tn_repair_declarations(tn_inference *inference, size_t *repairs) {
  return tn_graph_visit_all(inference->model->graph, repair_declarations,
                            &(declaration_repairer){inference, repairs});
}

// MXNet's exporter wrote spatial=0 beside a value per channel, which is what spatial=1 means.
static tn_status repair_batch_norms(tn_graph *graph, void *repairs) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (!tn_node_is(node, "BatchNormalization")) continue;
    const tn_attribute *spatial = tn_node_attribute(node, "spatial");
    const tn_value *scale = tn_node_input(node, 1);
    if (!spatial || !scale) continue;
    // Later opsets have no such attribute at all.
    const tn_schema *schema = tn_find_schema("", node->op_type, node->opset);
    bool is_allowed = !schema || tn_schema_attribute(schema, "spatial");
    const tn_attribute *given = tn_node_is(scale->producer, "Constant")
                                    ? tn_node_attribute(scale->producer, "value")
                                    : NULL;
    const tn_weight *weight = given ? given->tensor : scale->weight;
    if (!weight || weight->dims.count != 1 || (is_allowed && spatial->integer)) continue;
    tn_node_remove_attribute(node, "spatial");
    ((size_t *)repairs)[TN_REPAIR_BATCH_NORM_SPATIAL]++;
  }
  return NULL;
}

// It wrote a slope per channel as a list, which from opset 7 on runs along the last axis.
static bool has_mxnet_slope(const repairer *r, const tn_node *node, const tn_operand *x,
                            const tn_operand *slope) {
  if (!tn_node_is(node, "PRelu") || node->opset < TN_BROADCASTING_OPSET || slope->rank != 1 ||
      x->rank < 3 || slope->dims[0] != x->dims[1] || slope->dims[0] == 1)
    return false;
  tn_dim last = x->dims[x->rank - 1];
  if (tn_dim_is_constant(last)) return tn_dims_differ(last, slope->dims[0]);
  // The node is valid for one width, so it takes other signs of that exporter.
  return r->repairs[TN_REPAIR_BATCH_NORM_SPATIAL] || r->repairs[TN_REPAIR_PRELU_SLOPE] ||
         !strcmp(tn_or_empty(node->graph->model->graph->name), "mxnet_converted_model");
}

// It also left out the flattening that FullyConnected does by itself.
static bool lacks_flatten(repairer *r, const tn_node *node, const tn_operand *x,
                          const tn_operand *weights) {
  if (!tn_node_is(node, "Gemm") || x->rank < 3 || weights->rank != 2) return false;
  const tn_attribute *first = tn_node_attribute(node, "transA");
  const tn_attribute *second = tn_node_attribute(node, "transB");
  return !(first && first->integer) &&
         weights->dims[second && second->integer] ==
             tn_dim_product(&r->inference.symbols, x->dims + 1, x->rank - 1);
}

// Leaves `b->last` NULL if the node has neither fault.
static void reshape_operand(repairer *r, tn_node *node, bool is_faulty, tn_builder *b) {
  const tn_operand *x = tn_known_facts(&r->inference, tn_node_input(node, 0));
  const tn_operand *second = tn_known_facts(&r->inference, tn_node_input(node, 1));
  if (!x || !second) return;
  if (has_mxnet_slope(r, node, x, second)) {
    int64_t shape[TN_MAX_RANK] = {-1};
    for (int i = 1; i < x->rank - 1; i++) shape[i] = 1;
    tn_value *slope =
        TN_BUILD(b, "Reshape", node->inputs.items[1], tn_build_list(b, shape, (size_t)x->rank - 1));
    if (slope) tn_node_set_input(node, 1, slope);
    r->repairs[TN_REPAIR_PRELU_SLOPE]++;
  } else if (is_faulty && lacks_flatten(r, node, x, second)) {
    tn_value *rows = TN_BUILD(b, "Flatten", node->inputs.items[0]);
    if (rows) tn_node_set_input(node, 0, rows);
    r->repairs[TN_REPAIR_GEMM_RANK]++;
  }
}

static tn_status repair_node(tn_inference *inference, const tn_node *node, tn_status outcome) {
  repairer *r = (repairer *)inference;
  tn_builder b = tn_builder_at(node);
  reshape_operand(r, (tn_node *)node, outcome != NULL, &b);
  if (!b.last && !b.error) return r->excuse(inference, node, outcome);
  tn_status_free(outcome);
  TN_TRY(b.error);
  TN_TRY(r->excuse(inference, b.last, tn_infer_node(inference, b.last)));
  return r->excuse(inference, node, tn_infer_node(inference, node));
}

static tn_status tidy(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

static tn_status repair_by_shapes(repairer *r, tn_graph *graph) {
  tn_inference_excuse_faults(&r->inference);
  r->excuse = r->inference.after_node;
  r->inference.after_node = repair_node;
  size_t before = graph->model->node_count;
  TN_TRY(tn_excuse(tn_infer_inputs(&r->inference, graph)));
  TN_TRY(tn_infer_nodes(&r->inference, graph));
  if (graph->model->node_count > before) TN_TRY(tn_graph_visit_all(graph, tidy, NULL));
  return tn_repair_declarations(&r->inference, r->repairs);
}

tn_status tn_repair_model(tn_model *model, size_t *repairs) {
  tn_graph *graph = model->graph;
  TN_TRY(tn_check_definitions(graph));
  TN_TRY(tn_graph_visit_all(graph, sort_nodes, repairs));
  TN_TRY(tn_graph_visit_all(graph, hide_weights, repairs));
  TN_TRY(tn_repair_ir_version(model, repairs));
  TN_TRY(import_first_opset(model));
  TN_TRY(tn_graph_visit_all(graph, separate_names, repairs));
  TN_TRY(tn_graph_visit_all(graph, repair_batch_norms, repairs));
  repairer r = {.repairs = repairs};
  tn_inference_start(&r.inference, model);
  tn_status status = repair_by_shapes(&r, graph);
  tn_inference_free(&r.inference);
  return status;
}
