// A model's lifetime and its descriptive fields.
#include "graph/graph.h"

tn_status tn_model_create(const tn_context *context, tn_model **model) {
  tn_arena arena = {.context = context};
  TN_TRY(TN_NEW(&arena, *model, 1));
  (*model)->arena = arena;
  (*model)->holdings.context = (*model)->survey_arena.context = context;
  return NULL;
}

void tn_model_forget_survey(tn_model *model) {
  tn_arena_free(&model->survey_arena);
  model->survey = NULL;
}

void tn_model_release_weights(tn_model *model) {
  tn_model_forget_survey(model);
  tn_arena_free(&model->holdings);
  model->source = NULL;
  model->data_files = (tn_map){0};
}

void tn_model_free(tn_model *model) {
  if (!model) return;
  tn_model_release_weights(model);
  tn_arena_free(&model->arena);
}

tn_model_summary tn_model_summarize(const tn_model *model) {
  return (tn_model_summary){.ir_version = model->ir_version,
                            .model_version = model->model_version,
                            .producer_name = tn_or_empty(model->producer_name),
                            .producer_version = tn_or_empty(model->producer_version),
                            .domain = tn_or_empty(model->domain),
                            .description = tn_or_empty(model->description.data),
                            .graph_name = tn_or_empty(model->graph->name),
                            .graph_description = tn_or_empty(model->graph->description.data),
                            .metadata_count = model->metadata.count};
}

void tn_model_metadata(const tn_model *model, size_t index, const char **key, tn_bytes *value) {
  const tn_property *property = model->metadata.items[index];
  *key = tn_or_empty(property->key);
  *value = (tn_bytes){tn_or_empty(property->value.data), property->value.size};
}
