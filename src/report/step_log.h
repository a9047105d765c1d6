// The steps of one run, copied as they come so that reporting does not slow the run.
#ifndef TN_REPORT_STEP_LOG_H
#define TN_REPORT_STEP_LOG_H

#include "base/map.h"
#include "tenon/session.h"

typedef struct tn_logged_step {
  tn_step_report report;
  // Counts different steps from 0. It is the same in each run and in each turn of a loop.
  size_t number;
} tn_logged_step;

// Start one zeroed, apart from the contexts of its arenas.
typedef struct tn_step_log {
  TN_LIST(tn_logged_step) steps;
  size_t different_count;  // Over all runs.
  tn_arena run_arena, lasting_arena;
  tn_map numbers;
} tn_step_log;

tn_status tn_step_log_add(tn_step_log *log, const tn_step_report *step);
// Forgets the steps, but not their numbers.
void tn_step_log_clear(tn_step_log *log);
void tn_step_log_free(tn_step_log *log);

// Replaces the arrays of a step with copies. Its strings stay the session's.
tn_status tn_step_report_keep(tn_arena *arena, tn_step_report *step);

#endif
