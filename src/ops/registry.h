// The operators that a context knows.
#ifndef TN_OPS_REGISTRY_H
#define TN_OPS_REGISTRY_H

#include "ops/operator.h"

typedef struct tn_registry tn_registry;

// A registry with the built-in operators.
tn_status tn_registry_create(const tn_context *context, tn_registry **registry);
void tn_registry_free(tn_registry *registry);

// NULL if no descriptor covers the operator at that opset.
const tn_operator *tn_registry_find(const tn_registry *registry, const char *domain,
                                    const char *name, int opset);
// Calls `visit` on the descriptors of that name in any domain, or on all of them for NULL.
tn_status tn_registry_visit(const tn_registry *registry, const char *name,
                            tn_status (*visit)(const tn_operator *, void *), void *state);

#endif
