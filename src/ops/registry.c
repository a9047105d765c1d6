#include "ops/registry.h"

#include "ops/user_operator.h"

#define FAMILY(name) extern const tn_family name;
#include "ops/families.inc"
#undef FAMILY

static const tn_family *const families[] = {
#define FAMILY(name) &(name),
#include "ops/families.inc"
#undef FAMILY
};

// The descriptors of one name, in any domain, the latest addition first.
typedef struct entry {
  const tn_operator *op;
  const struct entry *next;
  tn_function *function;  // If it is one, `op` has only its name and opsets.
} entry;

struct tn_registry {
  tn_arena arena;
  tn_map by_name;
  TN_LIST(const char *) names;
};

static tn_status add_operator(tn_registry *registry, const tn_operator *op) {
  entry *added;
  TN_TRY(TN_NEW(&registry->arena, added, 1));
  *added = (entry){op, tn_map_get_name(&registry->by_name, op->name)};
  if (!added->next) TN_APPEND(&registry->arena, registry->names, op->name);
  return tn_map_put_name(&registry->arena, &registry->by_name, op->name, added);
}

tn_status tn_registry_create(const tn_context *context, tn_registry **registry) {
  tn_arena arena = {.context = context};
  TN_TRY(TN_NEW(&arena, *registry, 1));
  (*registry)->arena = arena;
  for (size_t i = 0; i < TN_COUNT_OF(families); i++)
    for (size_t j = 0; j < families[i]->count; j++)
      TN_TRY(add_operator(*registry, &families[i]->operators[j]));
  return NULL;
}

void tn_registry_free(tn_registry *registry) {
  if (registry) tn_arena_free(&registry->arena);
}

tn_arena *tn_registry_arena(tn_registry *registry) { return &registry->arena; }

static bool is_users(const entry *known) {
  return known->function || tn_operator_is_adopted(known->op);
}

// The engine's fast steps and the passes know built-in operators by name.
tn_status tn_registry_add_operator(tn_registry *registry, const tn_operator *op) {
  for (const entry *next = tn_map_get_name(&registry->by_name, op->name); next; next = next->next)
    if (!is_users(next) && !strcmp(next->op->domain, op->domain))
      return tn_fail(TN_BAD_ARGUMENT, "%s%s%s is built in, and cannot be defined again", op->domain,
                     *op->domain ? ":" : "", op->name);
  return add_operator(registry, op);
}

tn_status tn_registry_add_function(tn_registry *registry, tn_function *function) {
  tn_operator *op;
  TN_TRY(TN_NEW(&registry->arena, op, 1));
  *op = (tn_operator){TN_OPERATOR_IN(tn_canonical_domain(function->domain), function->name, 1)};
  TN_TRY(tn_reclassify(tn_registry_add_operator(registry, op), TN_BAD_ARGUMENT, TN_BAD_MODEL));
  ((entry *)tn_map_get_name(&registry->by_name, op->name))->function = function;
  return NULL;
}

static bool covers(const entry *known, int opset, const char *overload) {
  if (known->function) return !strcmp(tn_or_empty(known->function->overload), overload);
  // Exporters often forget to import the domain of an operator of their own.
  if (!opset && is_users(known)) return true;
  return opset >= known->op->first_opset &&
         (!known->op->last_opset || opset <= known->op->last_opset);
}

static const entry *find_entry(const tn_registry *registry, const char *domain, const char *name,
                               int opset, const char *overload) {
  const entry *next = tn_map_get_name(&registry->by_name, name);
  while (next && (strcmp(next->op->domain, domain) != 0 || !covers(next, opset, overload)))
    next = next->next;
  return next;
}

tn_function *tn_registry_find_function(const tn_registry *registry, const tn_node *node) {
  const entry *found =
      find_entry(registry, tn_canonical_domain(node->domain), tn_or_empty(node->op_type),
                 node->opset, tn_or_empty(node->overload));
  return found ? found->function : NULL;
}

const tn_operator *tn_registry_find(const tn_registry *registry, const char *domain,
                                    const char *name, int opset) {
  const entry *found = find_entry(registry, domain, name, opset, "");
  return found && !found->function ? found->op : NULL;
}

tn_status tn_registry_visit(const tn_registry *registry, const char *name,
                            tn_status (*visit)(const tn_operator *, void *), void *state) {
  const char *const *names = name ? &name : registry->names.items;
  for (size_t i = 0; i < (name ? 1 : registry->names.count); i++)
    for (const entry *next = tn_map_get_name(&registry->by_name, names[i]); next; next = next->next)
      TN_TRY(visit(next->op, state));
  return NULL;
}
