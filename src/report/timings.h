// What a profile of ONNX Runtime's or Tenon's says about each step, summed over its runs.
#ifndef TN_REPORT_TIMINGS_H
#define TN_REPORT_TIMINGS_H

#include "base/arena.h"
#include "tenon/session.h"

// The first run also warms up, so it is kept apart.
typedef enum tn_phase { TN_FIRST_RUN, TN_LATER_RUNS, TN_PHASE_COUNT } tn_phase;

typedef struct tn_phase_time {
  double total_us;
  double own_us;  // Without the steps of its subgraphs, which the profile also lists.
  size_t calls;
} tn_phase_time;

typedef struct tn_timed_step {
  int64_t index;  // The profile's "node_index", or -1. Each subgraph counts from 0 again.
  const char *name, *op_type;
  const char *provider;  // "CPU"
  const char *shapes;    // Of the inputs, "F[1x3]+I64[2]". Empty unless asked for.
  // Only Tenon's profiles name the kernel, and the nodes that a step stands for.
  const char *kernel;
  TN_LIST(tn_node_label) nodes;
  tn_phase_time phases[TN_PHASE_COUNT];
} tn_timed_step;

typedef TN_LIST(tn_timed_step *) tn_timed_step_list;

typedef struct tn_timings {
  tn_timed_step_list steps;  // In the order of their first events. Never empty.
  size_t run_count;
} tn_timings;

// With `by_shape`, a node is a step for each set of input shapes that it had.
tn_status tn_timings_read(tn_arena *arena, const char *path, bool by_shape, tn_timings *timings);

typedef enum tn_grouping {
  TN_BY_OPERATOR,  // And by provider and shapes, as are the others.
  TN_BY_INDEX,     // Nodes of different subgraphs may share an index and an operator.
  TN_BY_NODE,
} tn_grouping;

// Each group is its first step with the times of all. They keep the steps' order.
tn_status tn_group_steps(tn_arena *arena, const tn_timings *timings, tn_grouping grouping,
                         tn_timed_step_list *groups);

// The phase that shows a model's usual speed.
static inline tn_phase tn_usual_phase(const tn_timings *timings) {
  return timings->run_count > 1 ? TN_LATER_RUNS : TN_FIRST_RUN;
}

// A sum over the runs of a phase, as a mean.
static inline double tn_per_run(const tn_timings *timings, tn_phase phase, double sum) {
  return phase == TN_LATER_RUNS && timings->run_count > 1 ? sum / (double)(timings->run_count - 1)
                                                          : sum;
}

#endif
