// The cache of bindings and the stock of workspaces.
#include "engine/runner.h"

tn_status tn_runner_start(tn_runner *runner, tn_plan *plan) {
  tn_binding_cache *caches;
  TN_TRY(TN_NEW(&plan->arena, caches, plan->segments.count));
  *runner = (tn_runner){plan, PTHREAD_MUTEX_INITIALIZER, caches};
  return NULL;
}

void tn_runner_free(tn_runner *runner) {
  if (!runner->plan) return;
  for (size_t i = 0; i < runner->plan->segments.count; i++)
    for (size_t j = 0; j < TN_CACHED_BINDINGS; j++) tn_binding_free(runner->caches[i].bindings[j]);
  while (runner->idle) {
    tn_workspace *workspace = runner->idle;
    runner->idle = workspace->next;
    tn_arena_free(&workspace->run_scratch);
    tn_arena_free(&workspace->step_scratch);
    tn_deallocate(runner->plan->context, workspace->memory);
    tn_deallocate(runner->plan->context, workspace);
  }
}

tn_status tn_borrow_workspace(tn_runner *runner, tn_workspace **workspace) {
  pthread_mutex_lock(&runner->lock);
  *workspace = runner->idle;
  if (*workspace) runner->idle = (*workspace)->next;
  pthread_mutex_unlock(&runner->lock);
  if (*workspace) return NULL;
  const tn_context *context = runner->plan->context;
  void *memory;
  TN_TRY(tn_allocate(context, sizeof **workspace, &memory));
  *workspace = memory;
  **workspace = (tn_workspace){.run_scratch = {context}, .step_scratch = {context}};
  return NULL;
}

void tn_return_workspace(tn_runner *runner, tn_workspace *workspace) {
  tn_arena_reset(&workspace->run_scratch);
  pthread_mutex_lock(&runner->lock);
  workspace->next = runner->idle;
  runner->idle = workspace;
  pthread_mutex_unlock(&runner->lock);
}

tn_status tn_reserve_memory(const tn_context *context, tn_workspace *workspace, size_t size) {
  if (workspace->memory && size <= workspace->size) return NULL;
  // A sequence that grows on every call should not reallocate on every call.
  size = TN_MAX(size, TN_MIN(workspace->size + workspace->size / 4, context->max_allocation));
  tn_deallocate(context, workspace->memory);
  workspace->size = 0;
  TN_TRY(tn_allocate(context, size, &workspace->memory));
  workspace->size = size;
  return NULL;
}

// Returns the key's size, and writes it if there is room.
static size_t spell_key(const tn_segment *segment, tn_tensor *const *inputs, char *key,
                        size_t room) {
  size_t size = 0;
  for (size_t i = 0; i < segment->inputs.count; i++) {
    const tn_tensor *input = inputs[i];
    const int head[] = {input->type, input->rank};
    const tn_bytes parts[] = {
        {(const char *)head, sizeof head},
        {(const char *)input->dims, (size_t)input->rank * sizeof *input->dims},
        {input->data, segment->inputs.items[i].is_keyed ? tn_tensor_bytes(input) : 0}};
    for (size_t j = 0; j < TN_COUNT_OF(parts); size += parts[j++].size)
      if (room && parts[j].size) memcpy(key + size, parts[j].data, parts[j].size);
  }
  return size;
}

// Moves the binding to the front, and returns the entry that stood at `position`.
static tn_binding *promote(tn_binding_cache *cache, size_t position, tn_binding *binding) {
  tn_binding *displaced = cache->bindings[position];
  memmove(cache->bindings + 1, cache->bindings, position * sizeof(tn_binding *));
  cache->bindings[0] = binding;
  return displaced;
}

static tn_binding *find_binding(tn_runner *runner, tn_binding_cache *cache, tn_bytes key) {
  tn_binding *found = NULL;
  pthread_mutex_lock(&runner->lock);
  for (size_t i = 0; !found && i < TN_CACHED_BINDINGS && cache->bindings[i]; i++) {
    tn_binding *binding = cache->bindings[i];
    if (binding->key.size != key.size || memcmp(binding->key.data, key.data, key.size) != 0)
      continue;
    found = promote(cache, i, binding);
    found->references++;
  }
  pthread_mutex_unlock(&runner->lock);
  return found;
}

tn_status tn_borrow_binding(tn_runner *runner, const tn_segment *segment, tn_tensor *const *inputs,
                            tn_arena *scratch, tn_binding **binding) {
  size_t size = spell_key(segment, inputs, NULL, 0);
  char *key;
  TN_TRY(TN_NEW(scratch, key, size));

  spell_key(segment, inputs, key, size);
  tn_binding_cache *cache = &runner->caches[segment->index];
  *binding = find_binding(runner, cache, (tn_bytes){key, size});
  if (*binding) return NULL;

  // Two threads may bind the same shapes at once. Both results are right, and one ages out.
  tn_binding *made;
  TN_TRY(tn_bind_segment(runner->plan, segment, inputs, scratch, &made));
  made->key.size = size;
  tn_status status = tn_arena_copy(&made->arena, key, size, &made->key.data);
  if (status) {
    tn_binding_free(made);
    return status;
  }
  made->references = 2;  // The cache's and the caller's.
  pthread_mutex_lock(&runner->lock);
  tn_binding *evicted = promote(cache, TN_CACHED_BINDINGS - 1, made);
  pthread_mutex_unlock(&runner->lock);
  tn_return_binding(runner, evicted);
  *binding = made;
  return NULL;
}

void tn_return_binding(tn_runner *runner, tn_binding *binding) {
  if (!binding) return;
  pthread_mutex_lock(&runner->lock);
  bool is_last = --binding->references == 0;
  pthread_mutex_unlock(&runner->lock);
  if (is_last) tn_binding_free(binding);
}
