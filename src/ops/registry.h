// The operators that a context knows.
#ifndef TN_OPS_REGISTRY_H
#define TN_OPS_REGISTRY_H

#include "ops/operator.h"

typedef struct tn_registry tn_registry;

// A registry with the built-in operators.
tn_status tn_registry_create(const tn_context *context, tn_registry **registry);
void tn_registry_free(tn_registry *registry);

// What it holds lasts as long as the registry.
tn_arena *tn_registry_arena(tn_registry *registry);
// A user's definitions, which are borrowed. Each hides earlier ones, and may not hide a built-in.
tn_status tn_registry_add_operator(tn_registry *registry, const tn_operator *op);
tn_status tn_registry_add_function(tn_registry *registry, tn_function *function);
// NULL if the node calls no registered function. Many threads share the result: only read it.
tn_function *tn_registry_find_function(const tn_registry *registry, const tn_node *node);

// NULL if no descriptor covers the operator at that opset.
const tn_operator *tn_registry_find(const tn_registry *registry, const char *domain,
                                    const char *name, int opset);
// Calls `visit` on the descriptors of that name in any domain, or on all of them for NULL.
tn_status tn_registry_visit(const tn_registry *registry, const char *name,
                            tn_status (*visit)(const tn_operator *, void *), void *state);

#endif
