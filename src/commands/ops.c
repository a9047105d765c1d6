#include "tenon/ops.h"

#include <stdlib.h>

#include "analysis/calls.h"
#include "analysis/runnable.h"
#include "ops/registry.h"
#include "passes/passes.h"
#include "tenon/edit.h"

typedef struct owned_result {
  tn_ops_result result;  // First, so that the caller's pointer leads to the rest.
  tn_arena arena;
} owned_result;

typedef struct table {
  tn_arena *arena;
  const tn_registry *registry;
  TN_LIST(const tn_operator_row *) rows;
  tn_map by_key;
  tn_function_index functions;
  TN_LIST(tn_graph *) bodies;  // The main graph, then each function once a call of it is seen.
} table;

static int compare_ranges(const void *a, const void *b) {
  int left = ((const tn_opset_range *)a)->first;
  int right = ((const tn_opset_range *)b)->first;
  return (left > right) - (left < right);
}

typedef struct range_search {
  tn_arena *arena;
  const char *domain;
  TN_LIST(tn_opset_range) ranges;
} range_search;

static tn_status add_range(const tn_operator *op, void *state) {
  range_search *search = state;
  if (strcmp(op->domain, search->domain) != 0) return NULL;
  TN_APPEND(search->arena, search->ranges, (tn_opset_range){op->first_opset, op->last_opset});
  return NULL;
}

// An operator may have several descriptors, whose ranges touch or overlap.
static tn_status find_opsets(table *self, const char *domain, tn_operator_row *row) {
  range_search search = {self->arena, domain};
  TN_TRY(tn_registry_visit(self->registry, row->name, add_range, &search));
  tn_opset_range *ranges = search.ranges.items;
  if (!ranges) return NULL;
  qsort(ranges, search.ranges.count, sizeof *ranges, compare_ranges);
  for (size_t i = 0; i < search.ranges.count; i++) {
    tn_opset_range *open = row->opset_count ? &ranges[row->opset_count - 1] : NULL;
    if (!open || (open->last && ranges[i].first - 1 > open->last))
      ranges[row->opset_count++] = ranges[i];
    else if (open->last)
      open->last = ranges[i].last ? TN_MAX(open->last, ranges[i].last) : 0;
  }
  row->opsets = ranges;
  return NULL;
}

// The row with the domain, the name, the opset and the `is_function` of `like`.
static tn_status find_row(table *self, tn_operator_row like, tn_operator_row **row) {
  const char *key;
  TN_TRY(tn_arena_format(self->arena, &key, "%d %d %zu %s%s", like.opset, like.is_function,
                         strlen(like.domain), like.domain, like.name));
  *row = tn_map_get_name(&self->by_key, key);
  if (*row) return NULL;
  TN_TRY(tn_arena_copy(self->arena, &like, sizeof like, row));
  TN_TRY(
      tn_arena_format(self->arena, &(*row)->domain, "%s", *like.domain ? like.domain : "ai.onnx"));
  TN_TRY(tn_arena_format(self->arena, &(*row)->name, "%s", like.name));
  TN_APPEND(self->arena, self->rows, *row);
  TN_TRY(tn_map_put_name(self->arena, &self->by_key, key, *row));
  return find_opsets(self, like.domain, *row);
}

static tn_status list_descriptor(const tn_operator *op, void *state) {
  tn_operator_row *row;
  return find_row(state, (tn_operator_row){op->domain, op->name}, &row);
}

static tn_status queue_body(table *self, tn_graph *body) {
  tn_graph **key;
  if (tn_map_get(&self->by_key, &body, sizeof(void *))) return NULL;
  TN_TRY(tn_arena_copy(self->arena, &body, sizeof(void *), &key));
  TN_APPEND(self->arena, self->bodies, body);
  return tn_map_put(self->arena, &self->by_key, key, sizeof(void *), body);
}

static tn_status count_nodes(tn_graph *graph, void *state) {
  table *self = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_function *function;
    tn_operator_row *row;
    TN_TRY(tn_called_function(&self->functions, node, &function));
    if (function) TN_TRY(queue_body(self, &function->body));
    TN_TRY(find_row(self,
                    (tn_operator_row){tn_canonical_domain(node->domain), tn_or_empty(node->op_type),
                                      .opset = node->opset, .is_function = function != NULL},
                    &row));
    row->count++;
    row->runs = function || tn_node_operator(node);
  }
  return NULL;
}

// What opening a session does before it touches the weights.
static tn_status rehearse(tn_model *model) {
  TN_TRY(tn_expand_graph(model->graph));
  TN_TRY(tn_check_operators(model->graph));
  TN_TRY(tn_remove_dead_nodes(model->graph));
  tn_inference inference;
  tn_inference_start(&inference, model);
  tn_status status = tn_infer_graph(&inference, model->graph);
  tn_inference_free(&inference);
  return status;
}

static tn_status list_model(table *self, tn_model *model, tn_ops_result *result) {
  TN_TRY(tn_index_functions(self->arena, model, &self->functions));
  TN_TRY(queue_body(self, model->graph));
  for (size_t i = 0; i < self->bodies.count; i++)
    TN_TRY(tn_graph_visit_all(self->bodies.items[i], count_nodes, self));
  result->is_of_model = true;
  tn_status obstacle = rehearse(model);
  if (!obstacle || tn_status_code(obstacle) == TN_OUT_OF_MEMORY) return obstacle;
  tn_status status =
      tn_arena_format(self->arena, &result->obstacle, "%s", tn_status_message(obstacle));
  tn_status_free(obstacle);
  return status;
}

static int compare_rows(const void *a, const void *b) {
  const tn_operator_row *left = *(const tn_operator_row *const *)a;
  const tn_operator_row *right = *(const tn_operator_row *const *)b;
  int order = strcmp(left->domain, right->domain);
  if (!order) order = strcmp(left->name, right->name);
  return order ? order : (left->opset > right->opset) - (left->opset < right->opset);
}

tn_status tn_ops(tn_context *context, tn_model *model, tn_ops_result **result) {
  *result = NULL;
  if (model) TN_TRY(tn_edit_finish(model));
  tn_arena arena = {context};
  owned_result *owned;
  TN_TRY(TN_NEW(&arena, owned, 1));
  owned->arena = arena;
  table self = {&owned->arena, context->registry};
  tn_status status = model ? list_model(&self, model, &owned->result)
                           : tn_registry_visit(self.registry, NULL, list_descriptor, &self);
  if (status) {
    tn_ops_result_free(&owned->result);
    return status;
  }
  if (self.rows.count) qsort(self.rows.items, self.rows.count, sizeof(void *), compare_rows);
  owned->result.rows = self.rows.items;
  owned->result.row_count = self.rows.count;
  *result = &owned->result;
  return NULL;
}

void tn_ops_result_free(tn_ops_result *result) {
  if (result) tn_arena_free(&((owned_result *)result)->arena);
}
