#include "passes/opset.h"

#include "ops/schema.h"

typedef struct change {
  const char *domain;
  int version;
} change;

static tn_status change_graph(tn_graph *graph, void *state) {
  const change *c = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (strcmp(tn_canonical_domain(node->domain), c->domain) != 0) continue;
    const tn_schema *schema = tn_find_schema(c->domain, tn_or_empty(node->op_type), c->version);
    if (!schema)
      return tn_fail(TN_UNSUPPORTED, "%s is not in opset %d", tn_node_text(node).chars, c->version);
    TN_TRY(tn_explain(tn_schema_check_node(schema, node), "%s", tn_node_text(node).chars));
    node->opset = c->version;
  }
  return NULL;
}

tn_status tn_change_opset(tn_model *model, const char *domain, int version) {
  change c = {*tn_canonical_domain(domain) ? "ai.onnx.ml" : "", version};
  TN_TRY(tn_graph_visit_all(model->graph, change_graph, &c));
  for (size_t i = 0; i < model->opsets.count; i++)
    if (!strcmp(tn_canonical_domain(model->opsets.items[i]->domain), c.domain))
      model->opsets.items[i]->version = version;
  return NULL;
}
