// From a graph to a plan.
#include "engine/plan.h"
#include "passes/passes.h"

static tn_status simplify(tn_graph *graph, tn_inference *inference) {
  TN_TRY(tn_widen_halves(graph, inference));
  TN_TRY(tn_lower_fused_operators(graph, inference));
  TN_TRY(tn_lower_pads(graph, inference));
  TN_TRY(tn_recognize_layer_norms(graph, inference));
  TN_TRY(tn_recognize_activations(graph, inference));
  TN_TRY(tn_recognize_one_hot_products(graph, inference));
  TN_TRY(tn_lower_recurrences(graph, inference));
  TN_TRY(tn_lower_scalers(graph, inference));
  TN_TRY(tn_lower_batch_norms(graph, inference));
  return tn_lower_views(graph, inference);
}

static tn_status simplify_as_written(tn_graph *graph, tn_inference *inference) {
  TN_TRY(tn_widen_halves(graph, inference));
  TN_TRY(tn_lower_fused_operators(graph, inference));
  TN_TRY(tn_lower_recurrences(graph, inference));
  return tn_lower_views(graph, inference);
}

tn_status tn_plan_compile(tn_plan *plan, tn_inference *inference, tn_graph *graph, int threads,
                          tn_precision precision, bool as_written) {
  tn_model *model = graph->model;
  *plan = (tn_plan){model->arena.context, inference, {model->arena.context}, precision};
  TN_TRY(tn_fold_constants(graph, inference));
  TN_TRY(tn_visit_sound_graphs(inference, graph, as_written ? simplify_as_written : simplify));
  TN_TRY(TN_NEW(&plan->arena, plan->values, model->value_count));
  TN_TRY(TN_NEW(&plan->arena, plan->nodes, model->node_count));
  TN_TRY(tn_cut_segments(plan, graph));
  for (size_t i = 0; i < plan->segments.count; i++) {
    tn_segment *segment = plan->segments.items[i];
    if (segment->is_dynamic) continue;
    TN_TRY(tn_form_groups(plan, segment));
    TN_TRY(tn_find_attention(plan, segment));
  }
  TN_TRY(tn_pack_weights(plan, threads));
  TN_TRY(tn_keep_constants(plan));
  for (size_t i = 0; i < plan->segments.count; i++)
    if (!plan->segments.items[i]->is_dynamic)
      TN_TRY(tn_plan_shape_tasks(plan, plan->segments.items[i]));
  tn_inference_drop_elements(inference);
  return NULL;
}

void tn_plan_free(tn_plan *plan) {
  tn_buffer_release(plan->packed_memory);
  tn_arena_free(&plan->arena);
}
