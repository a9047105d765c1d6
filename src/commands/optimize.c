#include "tenon/optimize.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/runnable.h"
#include "commands/self_check.h"
#include "onnx/onnx.h"
#include "onnx/wire.h"
#include "passes/optimize.h"
#include "passes/repair.h"
#include "tenon/edit.h"

enum { TRAINING_INFO_FIELD = 20 };

typedef struct owned_result {
  tn_optimize_result result;  // First, so that the caller's pointer leads to the rest.
  tn_arena arena;
  tn_map by_name;
  TN_LIST(tn_operator_change *) operators;
  bool counts_result;
} owned_result;

static tn_status count_operators(tn_graph *graph, void *state) {
  owned_result *owned = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    const char *domain = tn_canonical_domain(node->domain);
    const char *name = tn_or_empty(node->op_type);
    if (*domain) TN_TRY(tn_arena_format(&owned->arena, &name, "%s:%s", domain, name));
    tn_operator_change *change = tn_map_get_name(&owned->by_name, name);
    if (!change) {
      TN_TRY(TN_NEW(&owned->arena, change, 1));
      TN_TRY(tn_arena_copy(&owned->arena, name, strlen(name), &change->name));
      TN_TRY(tn_map_put_name(&owned->arena, &owned->by_name, change->name, change));
      TN_APPEND(&owned->arena, owned->operators, change);
    }
    ++*(owned->counts_result ? &change->after : &change->before);
  }
  return NULL;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const tn_operator_change *)a)->name, ((const tn_operator_change *)b)->name);
}

static tn_status tabulate(owned_result *owned, tn_model *original, tn_model *optimized) {
  TN_TRY(tn_graph_visit_all(original->graph, count_operators, owned));
  owned->counts_result = true;
  TN_TRY(tn_graph_visit_all(optimized->graph, count_operators, owned));
  tn_optimize_result *result = &owned->result;
  tn_operator_change *operators;
  TN_TRY(TN_NEW(&owned->arena, operators, owned->operators.count));
  result->operators = operators;
  result->operator_count = owned->operators.count;
  for (size_t i = 0; i < result->operator_count; i++) {
    operators[i] = *owned->operators.items[i];
    result->nodes_before += operators[i].before;
    result->nodes_after += operators[i].after;
  }
  if (result->operator_count)
    qsort(operators, result->operator_count, sizeof *operators, compare_names);
  return NULL;
}

static tn_status check_model(const tn_model *model) {
  TN_TRY(tn_check_opset_is_known(model));
  for (size_t i = 0; i < model->extras.fields.count; i++) {
    tn_wire_field field;
    for (tn_bytes rest = model->extras.fields.items[i]; tn_wire_take_field(&rest, &field);)
      if (field.number == TRAINING_INFO_FIELD)
        return tn_fail(TN_UNSUPPORTED,
                       "the model has training_info, so its weights are not constants");
  }
  return NULL;
}

static tn_status note_external(tn_graph *graph, void *found) {
  for (size_t i = 0; i < graph->weights.count; i++)
    *(bool *)found |= graph->weights.items[i]->is_external != 0;
  return NULL;
}

static tn_status make_new_weights_external(tn_graph *graph, void *unused) {
  (void)unused;
  for (size_t i = 0; i < graph->weights.count; i++) {
    tn_weight *weight = graph->weights.items[i];
    if (weight->in_memory && weight->type != TN_STRING &&
        tn_tensor_bytes(weight->tensor) >= TN_MIN_EXTERNAL_SIZE)
      weight->is_external = true;
  }
  return NULL;
}

typedef struct attempt {
  tn_model *model;
  size_t repairs[TN_REPAIR_KIND_COUNT];
  uint64_t size;
} attempt;

static tn_status try_once(tn_model *original, uint64_t max_size, tn_boldness boldness, attempt *a) {
  tn_model_free(a->model);
  *a = (attempt){0};
  TN_TRY(tn_model_copy(original, &a->model));
  TN_TRY(tn_repair_model(a->model, a->repairs));
  TN_TRY(tn_optimize_model(a->model, max_size, boldness, a->repairs));
  TN_TRY(tn_repair_ir_version(a->model, a->repairs));
  return tn_onnx_measure(a->model, &a->size);
}

// A model whose nodes had to be mended does not run as it came, so the mended one is the judge.
static tn_status check_results(tn_model *original, attempt *a, tn_self_check *outcome) {
  if (!a->repairs[TN_REPAIR_PRELU_SLOPE] && !a->repairs[TN_REPAIR_GEMM_RANK] &&
      !a->repairs[TN_REPAIR_BATCH_NORM_SPATIAL])
    return tn_run_self_check(original, a->model, NULL, outcome);
  tn_model *mended;
  TN_TRY(tn_model_copy(original, &mended));
  tn_status status = tn_repair_model(mended, (size_t[TN_REPAIR_KIND_COUNT]){0});
  if (!status) status = tn_run_self_check(mended, a->model, NULL, outcome);
  tn_model_free(mended);
  return status;
}

static tn_status optimize(tn_model *model, const tn_optimize_options *options, owned_result *owned,
                          attempt *a) {
  tn_optimize_result *result = &owned->result;
  if (!(options->max_growth >= 0))
    return tn_fail(TN_BAD_ARGUMENT, "the limit on growth is %g%%; expected 0 or more",
                   options->max_growth);
  TN_TRY(tn_edit_finish(model));
  TN_TRY(check_model(model));
  TN_TRY(tn_onnx_measure(model, &result->bytes_before));
  double percent = options->no_growth ? 0 : options->max_growth > 0 ? options->max_growth : 1;
  uint64_t max_size =
      result->bytes_before + (uint64_t)fmin((double)result->bytes_before * percent / 100, 0x1p59);
  for (tn_boldness boldness = TN_SPECULATES; boldness <= TN_ONLY_REMOVES; boldness++) {
    TN_TRY(try_once(model, max_size, boldness, a));
    if (a->size <= max_size) break;
  }
  result->bytes_after = a->size;
  memcpy(result->repairs, a->repairs, sizeof a->repairs);
  TN_TRY(tabulate(owned, model, a->model));
  if (!options->no_check) TN_TRY(check_results(model, a, &result->check));
  bool has_external_data = false;
  TN_TRY(tn_graph_visit_all(model->graph, note_external, &has_external_data));
  return has_external_data ? tn_graph_visit_all(a->model->graph, make_new_weights_external, NULL)
                           : NULL;
}

tn_status tn_optimize(tn_model *model, const tn_optimize_options *options, tn_model **optimized,
                      tn_optimize_result **result) {
  *optimized = NULL;
  if (result) *result = NULL;
  tn_arena arena = {model->arena.context};
  owned_result *owned;
  TN_TRY(TN_NEW(&arena, owned, 1));
  owned->arena = arena;
  owned->result.context = arena.context;
  attempt a = {0};
  tn_status status = optimize(model, options ? options : &(tn_optimize_options){0}, owned, &a);
  if (status)
    tn_model_free(a.model);
  else
    *optimized = a.model;
  if (result && !status)
    *result = &owned->result;
  else
    tn_optimize_result_free(&owned->result);
  return status;
}

void tn_optimize_result_free(tn_optimize_result *result) {
  if (!result) return;
  tn_arena arena = ((owned_result *)result)->arena;
  tn_arena_free(&arena);
}
