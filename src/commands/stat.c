// The rows of `stat`. Each weight leaves memory again once it is measured.
#include "tenon/stat.h"

#include "analysis/cost.h"
#include "analysis/statistics.h"
#include "graph/constant.h"
#include "graph/weight.h"
#include "report/owned_result.h"
#include "tenon/edit.h"

enum { LONGEST_SHAPE = 9, PROGRESS_BYTES = 32 << 20 };

typedef struct collector {
  tn_model *model;
  tn_arena *arena;  // The result's.
  TN_LIST(tn_stat_row) rows;
  uint64_t done_bytes, total_bytes;
} collector;

static tn_status add_row(collector *self, const char *path, const char *name, tn_stat_row row) {
  TN_TRY(tn_arena_format(self->arena, &row.name, "%s|%s", path, tn_or_empty(name)));
  TN_APPEND(self->arena, self->rows, row);
  return NULL;
}

// tn_weight_borrow would keep what it decodes for as long as the model.
static tn_status measure_weight(collector *self, const tn_weight *weight, size_t size,
                                tn_distribution *values) {
  tn_tensor *tensor = tn_tensor_retain(weight->tensor);
  if (!tensor) TN_TRY(self->model->load_weight(self->model, weight, &tensor));
  tn_population population = {tensor->type, tensor->data, tensor->count,
                              size - TN_MIN(size, tensor->count)};
  tn_status status = tn_measure_distribution(self->arena->context, population, values);
  tn_buffer_evict(tensor->storage, tensor->data, tn_tensor_bytes(tensor));
  tn_tensor_release(tensor);
  return status;
}

static tn_status measure_constant(collector *self, const tn_constant *constant,
                                  tn_tensor_statistics *statistics) {
  size_t size = tn_constant_count(constant);
  const tn_weight *weight = constant->weight;
  if (constant->sparse) {
    TN_TRY(tn_sparse_weight_expand(self->model, constant->sparse, NULL));
    weight = constant->sparse->values;
  }
  *statistics = (tn_tensor_statistics){(tn_dtype)constant->type, (int)constant->rank, .size = size,
                                       .is_sparse = constant->sparse != NULL};
  TN_TRY(tn_arena_copy(self->arena, tn_constant_dims(constant), constant->rank * sizeof(int64_t),
                       &statistics->dims));
  if (!weight)
    return tn_measure_distribution(self->arena->context,
                                   (tn_population){statistics->type, constant->elements, size},
                                   &statistics->values);
  TN_TRY(measure_weight(self, weight, size, &statistics->values));
  self->done_bytes += tn_size_of_weight(weight).bytes;
  // A small model is done before a bar could be read.
  uint64_t total = self->total_bytes < PROGRESS_BYTES ? 0 : self->total_bytes >> 20;
  return tn_report_progress(self->arena->context, "megabytes of weights",
                            TN_MIN(self->done_bytes >> 20, total), total);
}

static tn_status add_constant(collector *self, const char *path, const char *name,
                              tn_constant constant) {
  tn_tensor_statistics *statistics;
  TN_TRY(TN_NEW(self->arena, statistics, 1));
  TN_TRY(tn_explain(measure_constant(self, &constant, statistics), "constant '%s'",
                    tn_or_empty(name)));
  return add_row(self, path, name, (tn_stat_row){.tensor = statistics});
}

static tn_status add_initializer(collector *self, const char *path, const tn_weight *named,
                                 tn_constant constant) {
  bool is_shape = (constant.type == TN_INT64 || constant.type == TN_INT32) &&
                  tn_constant_count(&constant) <= LONGEST_SHAPE;
  return is_shape ? NULL : add_constant(self, path, named ? named->name : NULL, constant);
}

static tn_status add_graph(collector *self, const char *path, const tn_graph *graph);

static tn_status add_subgraphs(collector *self, const char *path, const char *owner,
                               const tn_attribute *attribute) {
  if (!attribute->graph && !attribute->graphs.count) return NULL;
  TN_TRY(
      tn_arena_format(self->arena, &path, "%s|%s/%s", path, owner, tn_or_empty(attribute->name)));
  if (attribute->graph) TN_TRY(add_graph(self, path, attribute->graph));
  for (size_t i = 0; i < attribute->graphs.count; i++)
    TN_TRY(add_graph(self, path, attribute->graphs.items[i]));
  return NULL;
}

static tn_status add_node(collector *self, const char *path, const tn_node *node, size_t position) {
  tn_constant constant;
  const tn_value *output = tn_node_output(node, 0);
  if (tn_constant_of_node(node, &constant))
    return add_constant(self, path, output ? output->name : NULL, constant);
  bool has_trees = tn_node_is_tree_ensemble(node);
  if (!has_trees && !tn_node_has_graphs(node)) return NULL;
  const char *name = node->name;
  if (!name || !*name) TN_TRY(tn_arena_format(self->arena, &name, "#%zu", position));
  if (has_trees) {
    tn_tree_statistics *statistics;
    TN_TRY(TN_NEW(self->arena, statistics, 1));
    TN_TRY(tn_measure_trees(node, statistics));
    return add_row(self, path, name, (tn_stat_row){.trees = statistics});
  }
  for (size_t i = 0; i < node->attributes.count; i++)
    TN_TRY(add_subgraphs(self, path, name, node->attributes.items[i]));
  return NULL;
}

static tn_status add_graph(collector *self, const char *path, const tn_graph *graph) {
  for (size_t i = 0; i < graph->weights.count; i++) {
    tn_weight *weight = graph->weights.items[i];
    TN_TRY(add_initializer(self, path, weight, tn_constant_of_weight(weight)));
  }
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    tn_sparse_weight *sparse = graph->sparse_weights.items[i];
    TN_TRY(add_initializer(self, path, sparse->values, tn_constant_of_sparse_weight(sparse)));
  }
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(add_node(self, path, graph->nodes.items[i], i));
  return NULL;
}

static tn_status add_model(collector *self) {
  const tn_model *model = self->model;
  TN_TRY(add_graph(self, tn_or_empty(model->graph->name), model->graph));
  for (size_t i = 0; i < model->functions.count; i++) {
    const tn_function *function = model->functions.items[i];
    TN_TRY(add_graph(self, tn_or_empty(function->name), &function->body));
  }
  return NULL;
}

tn_status tn_stat(tn_model *model, tn_stat_result **result) {
  *result = NULL;
  TN_TRY(tn_edit_finish(model));
  TN_TRY(tn_result_create(model->arena.context, model->path, sizeof **result, result));
  collector self = {model, &tn_result_owner_of(*result)->arena,
                    .total_bytes = tn_size_of_model(model).bytes};
  tn_status status = tn_result_note_files(*result, model);
  if (!status) status = add_model(&self);
  **result = (tn_stat_result){self.rows.items, self.rows.count};
  if (status) {
    tn_result_free(*result);
    *result = NULL;
  }
  return status;
}

void tn_stat_result_free(tn_stat_result *result) { tn_result_free(result); }
