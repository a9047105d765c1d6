#include "analysis/calls.h"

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
