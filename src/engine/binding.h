// A segment bound to concrete shapes: an immutable, flat list of steps over offsets.
#ifndef TN_ENGINE_BINDING_H
#define TN_ENGINE_BINDING_H

#include "engine/plan.h"

typedef struct tn_step_context {
  tn_team team;
  tn_arena *scratch;  // Reset after each step; it stops allocating after the first run.
} tn_step_context;

// `memory` has a pointer to the first element of each of the step's places.
typedef tn_status (*tn_step_fn)(const void *state, void *const *memory,
                                const tn_step_context *context);

typedef struct tn_place {
  tn_storage *storage;
  ptrdiff_t offset;  // In bytes.
} tn_place;

typedef struct tn_step {
  tn_step_fn run;
  const void *state;
  TN_LIST(tn_place) places;
  bool works_in_place;  // Its first place may be the very memory of its second.
  // For profiles.
  const char *kernel;
  tn_label_list labels;
  TN_LIST(tn_shape_info) inputs, outputs;
} tn_step;

typedef struct tn_result {
  tn_shape_info shape;
  size_t bytes;
  bool is_input;  // The segment only passes on one of its inputs, whose tensor then serves.
  size_t input;
} tn_result;

typedef struct tn_binding {
  tn_arena arena;  // Holds the binding itself.
  tn_bytes key;
  TN_LIST(tn_step *) steps;
  size_t arena_size;
  size_t max_places;
  tn_result *outputs;  // One per output of the segment.
  size_t references;   // Guarded by the cache's lock.
} tn_binding;

// `inputs` has a tensor for each of the segment's inputs. Nothing in `scratch` is needed
// afterwards.
tn_status tn_bind_segment(const tn_plan *plan, const tn_segment *segment, tn_tensor *const *inputs,
                          tn_arena *scratch, tn_binding **binding);
void tn_binding_free(tn_binding *binding);

// Finds the first and the last step that touch each storage in the arena.
void tn_find_lifetimes(const tn_binding *binding);
// Gives every storage in the arena its offset, and the binding its arena's size.
tn_status tn_plan_arena(tn_binding *binding, tn_arena *scratch);

#endif
