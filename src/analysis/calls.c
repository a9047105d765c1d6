#include "analysis/calls.h"

#include "graph/edit.h"
#include "ops/operation.h"
#include "ops/registry.h"

static tn_status function_key(tn_arena *arena, const char *domain, const char *name,
                              const char *overload, const char **key) {
  return tn_arena_format(arena, key, "%s\n%s\n%s", tn_canonical_domain(domain), tn_or_empty(name),
                         tn_or_empty(overload));
}

tn_status tn_index_functions(tn_arena *arena, const tn_model *model, tn_function_index *index) {
  *index = (tn_function_index){arena};
  for (size_t i = 0; i < model->functions.count; i++) {
    tn_function *function = model->functions.items[i];
    const char *key;
    TN_TRY(function_key(arena, function->domain, function->name, function->overload, &key));
    TN_TRY(tn_map_put_name(arena, &index->functions, key, function));
  }
  return NULL;
}

tn_status tn_find_function(const tn_function_index *index, const char *domain, const char *name,
                           const char *overload, tn_function **function) {
  *function = NULL;
  if (!index->functions.count) return NULL;
  const char *key;
  TN_TRY(function_key(index->arena, domain, name, overload, &key));
  *function = tn_map_get_name(&index->functions, key);
  return NULL;
}

// A model's own definition comes first, except that it cannot redefine a standard operator.
tn_status tn_called_function(const tn_function_index *index, const tn_node *node,
                             tn_function **function) {
  *function = NULL;
  if (!*tn_canonical_domain(node->domain) && tn_node_operator(node)) return NULL;
  TN_TRY(tn_find_function(index, node->domain, node->op_type, node->overload, function));
  if (!*function) *function = tn_registry_find_function(index->arena->context->registry, node);
  return NULL;
}

bool tn_function_has_attribute(const tn_function *function, const char *name) {
  for (size_t i = 0; i < function->attribute_names.count; i++)
    if (!strcmp(function->attribute_names.items[i], name)) return true;
  for (size_t i = 0; i < function->attribute_defaults.count; i++)
    if (!strcmp(tn_or_empty(function->attribute_defaults.items[i]->name), name)) return true;
  return false;
}

tn_status tn_check_call(const tn_node *node, const tn_function *function) {
  // A registered function was written apart from the model, so an attribute that it overlooks may
  // well change what the node means.
  bool is_registered = function->body.model != node->graph->model;
  for (size_t i = 0; is_registered && i < node->attributes.count; i++) {
    const char *name = tn_or_empty(node->attributes.items[i]->name);
    // ONNX leaves names that start with two underscores to tools.
    if (!tn_function_has_attribute(function, name) && strncmp(name, "__", 2) != 0)
      return tn_fail(TN_BAD_MODEL, "%s has an attribute '%s', which the function does not declare",
                     tn_node_text(node).chars, name);
  }
  return tn_check_call_arity(node, &function->body, node->inputs.count);
}
