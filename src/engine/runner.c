// The cache of bindings and the stock of workspaces.
#include "engine/runner.h"

tn_status tn_runner_start(tn_runner *runner, tn_plan *plan) {
  tn_binding_cache *caches;
  TN_TRY(TN_NEW(&plan->arena, caches, plan->segments.count));
  *runner = (tn_runner){plan, PTHREAD_MUTEX_INITIALIZER, caches};
  return NULL;
}

static void release_binding(tn_runner *runner, tn_binding *binding) {
  if (!binding) return;
  pthread_mutex_lock(&runner->lock);
  bool is_last = --binding->references == 0;
  pthread_mutex_unlock(&runner->lock);
  if (is_last) tn_binding_free(binding);
}

static void free_workspace(tn_runner *runner, tn_workspace *workspace) {
  if (!workspace) return;
  free_workspace(runner, workspace->inner);
  for (size_t i = 0; i < runner->plan->segments.count; i++)
    release_binding(runner, workspace->bindings[i]);
  tn_spares_release(&workspace->spares);
  tn_arena_free(&workspace->run_scratch);
  tn_arena_free(&workspace->step_scratch);
  tn_deallocate(runner->plan->context, workspace->memory);
  tn_deallocate(runner->plan->context, workspace);
}

void tn_runner_free(tn_runner *runner) {
  if (!runner->plan) return;
  while (runner->idle) {
    tn_workspace *workspace = runner->idle;
    runner->idle = workspace->next;
    free_workspace(runner, workspace);
  }
  for (size_t i = 0; i < runner->plan->segments.count; i++)
    for (size_t j = 0; j < TN_CACHED_BINDINGS; j++) tn_binding_free(runner->caches[i].bindings[j]);
}

static tn_status create_workspace(const tn_plan *plan, tn_workspace **workspace) {
  // Two for each output, because a caller mostly holds the last results while it asks for the next.
  size_t spares = 0;
  for (size_t i = 0; i < plan->segments.count; i++)
    spares += 2 * plan->segments.items[i]->outputs.count;
  size_t size = sizeof **workspace + (plan->segments.count + spares) * sizeof(void *);
  void *memory;
  TN_TRY(tn_allocate(plan->context, size, &memory));
  *workspace = memset(memory, 0, size);
  (*workspace)->run_scratch = (*workspace)->step_scratch = (tn_arena){plan->context};
  (*workspace)->spares =
      (tn_spares){(void *)((*workspace)->bindings + plan->segments.count), spares};
  return NULL;
}

tn_status tn_borrow_workspace(tn_runner *runner, tn_workspace **workspace) {
  pthread_mutex_lock(&runner->lock);
  *workspace = runner->idle;
  if (*workspace) runner->idle = (*workspace)->next;
  pthread_mutex_unlock(&runner->lock);
  return *workspace ? NULL : create_workspace(runner->plan, workspace);
}

void tn_return_workspace(tn_runner *runner, tn_workspace *workspace) {
  pthread_mutex_lock(&runner->lock);
  workspace->next = runner->idle;
  runner->idle = workspace;
  pthread_mutex_unlock(&runner->lock);
}

tn_status tn_inner_workspace(const tn_runner *runner, tn_workspace *outer, tn_workspace **inner) {
  if (!outer->inner) TN_TRY(create_workspace(runner->plan, &outer->inner));
  *inner = outer->inner;
  return NULL;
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

// A key is words: for each input its type and rank, its dims, and any elements that count.
// Returns how many words there are, and writes them if they all have room.
static size_t spell_key(const tn_segment *segment, tn_tensor *const *inputs, int64_t *key,
                        size_t room) {
  size_t size = 0;
  for (size_t i = 0; i < segment->inputs.count; i++) {
    const tn_tensor *input = inputs[i];
    size_t bytes = segment->inputs.items[i].is_keyed ? tn_tensor_bytes(input) : 0;
    size_t first = size;
    size += 1 + (size_t)input->rank + tn_divide_up(bytes, sizeof *key);
    if (size > room) continue;
    key[size - 1] = 0;
    key[first++] = (int64_t)input->type << 32 | input->rank;
    for (int axis = 0; axis < input->rank; axis++) key[first++] = input->dims[axis];
    if (bytes) memcpy(key + first, input->data, bytes);
  }
  return size;
}

static bool has_key(const tn_binding *binding, tn_bytes key) {
  return binding->key.size == key.size && !memcmp(binding->key.data, key.data, key.size);
}

// Moves the binding to the front, and returns the entry that stood at `position`.
static tn_binding *promote(tn_binding_cache *cache, size_t position, tn_binding *binding) {
  tn_binding *displaced = cache->bindings[position];
  memmove(cache->bindings + 1, cache->bindings, position * sizeof(tn_binding *));
  cache->bindings[0] = binding;
  return displaced;
}

static tn_binding *find_cached(tn_runner *runner, tn_binding_cache *cache, tn_bytes key) {
  tn_binding *found = NULL;
  pthread_mutex_lock(&runner->lock);
  for (size_t i = 0; !found && i < TN_CACHED_BINDINGS && cache->bindings[i]; i++) {
    tn_binding *binding = cache->bindings[i];
    if (!has_key(binding, key)) continue;
    found = promote(cache, i, binding);
    found->references++;
  }
  pthread_mutex_unlock(&runner->lock);
  return found;
}

static tn_status borrow_binding(tn_runner *runner, const tn_segment *segment,
                                tn_tensor *const *inputs, tn_bytes key, tn_arena *scratch,
                                tn_binding **binding) {
  tn_binding_cache *cache = &runner->caches[segment->index];
  *binding = find_cached(runner, cache, key);
  if (*binding) return NULL;

  // Two threads may bind the same shapes at once. Both results are right, and one ages out.
  tn_binding *made;
  TN_TRY(tn_bind_segment(runner->plan, segment, inputs, scratch, &made));
  made->key.size = key.size;
  tn_status status = tn_arena_copy(&made->arena, key.data, key.size, &made->key.data);
  if (status) {
    tn_binding_free(made);
    return status;
  }
  made->references = 2;  // The cache's and the caller's.
  pthread_mutex_lock(&runner->lock);
  tn_binding *evicted = promote(cache, TN_CACHED_BINDINGS - 1, made);
  pthread_mutex_unlock(&runner->lock);
  release_binding(runner, evicted);
  *binding = made;
  return NULL;
}

tn_status tn_find_binding(tn_runner *runner, tn_workspace *workspace, const tn_segment *segment,
                          tn_tensor *const *inputs, const tn_binding **binding) {
  int64_t short_key[128];
  int64_t *words = short_key;
  size_t count = spell_key(segment, inputs, words, TN_COUNT_OF(short_key));
  if (count > TN_COUNT_OF(short_key)) {
    TN_TRY(TN_NEW(&workspace->run_scratch, words, count));
    spell_key(segment, inputs, words, count);
  }
  tn_bytes key = {(const char *)words, count * sizeof *words};
  tn_binding **held = &workspace->bindings[segment->index];
  if (!*held || !has_key(*held, key)) {
    tn_binding *found;
    tn_status status =
        borrow_binding(runner, segment, inputs, key, &workspace->step_scratch, &found);
    tn_arena_reset(&workspace->step_scratch);
    if (status) return status;
    release_binding(runner, *held);
    *held = found;
  }
  *binding = *held;
  return NULL;
}
