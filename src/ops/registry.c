#include "ops/registry.h"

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

const tn_operator *tn_registry_find(const tn_registry *registry, const char *domain,
                                    const char *name, int opset) {
  for (const entry *next = tn_map_get_name(&registry->by_name, name); next; next = next->next) {
    const tn_operator *op = next->op;
    if (!strcmp(op->domain, domain) && opset >= op->first_opset &&
        (!op->last_opset || opset <= op->last_opset))
      return op;
  }
  return NULL;
}

tn_status tn_registry_visit(const tn_registry *registry, const char *name,
                            tn_status (*visit)(const tn_operator *, void *), void *state) {
  const char *const *names = name ? &name : registry->names.items;
  for (size_t i = 0; i < (name ? 1 : registry->names.count); i++)
    for (const entry *next = tn_map_get_name(&registry->by_name, names[i]); next; next = next->next)
      TN_TRY(visit(next->op, state));
  return NULL;
}
