#include "tenon/check.h"

#include <stdlib.h>

#include "analysis/checker.h"
#include "passes/passes.h"
#include "tenon/edit.h"

typedef struct owned_result {
  tn_check_result result;  // First, so that the caller's pointer leads to the rest.
  tn_arena arena;
} owned_result;

static const char *attribute_holding(const tn_graph *graph) {
  for (size_t i = 0; i < graph->owner->attributes.count; i++) {
    const tn_attribute *attribute = graph->owner->attributes.items[i];
    bool holds = attribute->graph == graph;
    for (size_t j = 0; j < attribute->graphs.count; j++)
      holds |= attribute->graphs.items[j] == graph;
    if (holds) return tn_or_empty(attribute->name);
  }
  return "";
}

static void add_path(tn_text *path, const tn_graph *graph) {
  if (!graph || !graph->owner) return;
  add_path(path, graph->owner->graph);
  tn_text_add(path, "%s%s/%s", path->length ? "/" : "", graph->owner->origins.items[0].name,
              attribute_holding(graph));
}

static tn_status describe(tn_arena *arena, const tn_fault *fault, tn_finding *finding) {
  *finding = (tn_finding){.is_note = fault->is_note, .repeats = fault->repeats};
  tn_text path = {0};
  if (fault->function) {
    const char *domain = tn_canonical_domain(fault->function->domain);
    tn_text_add(&path, "function %s%s%s", domain, *domain ? ":" : "",
                tn_or_empty(fault->function->name));
  }
  add_path(&path, fault->graph);
  TN_TRY(tn_arena_format(arena, &finding->graph, "%s", path.chars));
  TN_TRY(tn_arena_format(arena, &finding->message, "%s", fault->message));
  if (!fault->node) return NULL;
  tn_node_label label = fault->node->origins.items[0];
  TN_TRY(tn_arena_format(arena, &finding->node.name, "%s", label.name));
  return tn_arena_format(arena, &finding->node.op_type, "%s", label.op_type);
}

static int compare_faults(const void *a, const void *b) {
  const tn_fault *faults[] = {*(const tn_fault *const *)a, *(const tn_fault *const *)b};
  size_t places[2];
  for (int i = 0; i < 2; i++) places[i] = faults[i]->node ? faults[i]->node->id + 1 : 0;
  if (places[0] != places[1]) return places[0] < places[1] ? -1 : 1;
  return (faults[0]->number > faults[1]->number) - (faults[0]->number < faults[1]->number);
}

static tn_status check(tn_checker *checker, owned_result *owned) {
  tn_faults *faults = &checker->faults;
  TN_TRY(tn_check_structure(checker));
  tn_status error = tn_inline_functions(checker->inference.model->graph);
  if (!error) error = tn_check_shapes(checker);
  TN_TRY(
      tn_add_fault(faults, (tn_fault){0}, tn_explain(error, "types and shapes are not checked")));
  if (faults->list.count)
    qsort(faults->list.items, faults->list.count, sizeof(void *), compare_faults);
  tn_finding *findings;
  TN_TRY(TN_NEW(&owned->arena, findings, faults->list.count));
  owned->result = (tn_check_result){findings, faults->list.count};
  for (size_t i = 0; i < faults->list.count; i++) {
    TN_TRY(describe(&owned->arena, faults->list.items[i], &findings[i]));
    owned->result.fault_count += !findings[i].is_note;
  }
  return NULL;
}

tn_status tn_check(tn_model *model, tn_check_result **result) {
  *result = NULL;
  // What keeps the edits from being finished is among the faults to list.
  TN_TRY(tn_excuse(tn_edit_finish(model)));
  tn_arena arena = {model->arena.context};
  owned_result *owned;
  TN_TRY(TN_NEW(&arena, owned, 1));
  owned->arena = arena;
  tn_checker checker = {.faults = {&checker.inference.arena}};
  tn_inference_start(&checker.inference, model);
  tn_status status = check(&checker, owned);
  tn_inference_free(&checker.inference);
  if (status)
    tn_check_result_free(&owned->result);
  else
    *result = &owned->result;
  return status;
}

void tn_check_result_free(tn_check_result *result) {
  if (result) tn_arena_free(&((owned_result *)result)->arena);
}
