// A context gathers parts from every layer, so it is put together here, above them all.
#include "base/context.h"

#include <stdlib.h>

#include "base/pool.h"
#include "kernels/kernels.h"
#include "ops/registry.h"

tn_status tn_context_create(const tn_context_options *options, tn_context **context) {
  *context = NULL;
  tn_context settings = tn_context_from_options(options);
  void *memory;
  TN_TRY(tn_allocate(&settings, sizeof settings, &memory));
  tn_context *made = memory;
  *made = settings;
  tn_status status = tn_select_kernels(getenv("TENON_ISA"), &made->kernels);
  if (!status) status = tn_pool_create(made, &made->pool);
  if (!status) status = tn_registry_create(made, &made->registry);
  if (status)
    tn_context_free(made);
  else
    *context = made;
  return status;
}

void tn_context_free(tn_context *context) {
  if (!context) return;
  tn_context settings = *context;
  tn_registry_free(context->registry);
  tn_pool_free(&settings, context->pool);
  tn_deallocate(&settings, context);
}

const char *tn_context_isa(const tn_context *context) { return context->kernels->name; }
