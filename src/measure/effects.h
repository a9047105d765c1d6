// Finding which of many causes matter, with few experiments.
#ifndef TN_MEASURE_EFFECTS_H
#define TN_MEASURE_EFFECTS_H

#include "base/arena.h"

typedef struct tn_cause {
  size_t id;
  double size;  // Above 0: what its effect is likely to be in proportion to.
  double effect;
  bool is_estimated;  // The effect is a share, by size, of that of a group.
} tn_cause;

// Gives the effect of these causes together.
typedef tn_status (*tn_experiment)(void *state, const tn_cause *causes, size_t count,
                                   double *effect);

// Sets each cause's effect, and reorders them. If there are more causes than `budget` allows
// experiments, it tries groups and keeps splitting the one that may hold the strongest cause.
tn_status tn_measure_effects(tn_arena *scratch, tn_cause *causes, size_t count, size_t budget,
                             tn_experiment experiment, void *state);

#endif
