#include "report/step_log.h"

static tn_status keep_shapes(tn_arena *arena, const tn_shape_info **shapes, size_t count) {
  tn_shape_info *copies;
  TN_TRY(tn_arena_copy(arena, *shapes, count * sizeof *copies, &copies));
  for (size_t i = 0; i < count; i++) {
    size_t size = (size_t)TN_MAX(copies[i].rank, 0) * sizeof(int64_t);
    TN_TRY(tn_arena_copy(arena, copies[i].dims, size, &copies[i].dims));
  }
  *shapes = copies;
  return NULL;
}

tn_status tn_step_report_keep(tn_arena *arena, tn_step_report *step) {
  TN_TRY(tn_arena_copy(arena, step->nodes, step->node_count * sizeof *step->nodes, &step->nodes));
  TN_TRY(keep_shapes(arena, &step->inputs, step->input_count));
  return keep_shapes(arena, &step->outputs, step->output_count);
}

// A step is known by its kernel and its first node. The node's name is compared by address,
// because real files give several nodes the same name.
static tn_status find_number(tn_step_log *log, const tn_step_report *step, size_t *number) {
  struct numbered_step {
    const char *key[2];
    size_t number;
  } sought = {{step->kernel, step->nodes[0].name}, log->different_count};
  struct numbered_step *known = tn_map_get(&log->numbers, sought.key, sizeof sought.key);
  if (!known) {
    TN_TRY(tn_arena_copy(&log->lasting_arena, &sought, sizeof sought, &known));
    TN_TRY(tn_map_put(&log->lasting_arena, &log->numbers, known->key, sizeof known->key, known));
    log->different_count++;
  }
  *number = known->number;
  return NULL;
}

tn_status tn_step_log_add(tn_step_log *log, const tn_step_report *step) {
  tn_logged_step logged = {*step};
  TN_TRY(find_number(log, step, &logged.number));
  TN_TRY(tn_step_report_keep(&log->run_arena, &logged.report));
  TN_APPEND(&log->run_arena, log->steps, logged);
  return NULL;
}

void tn_step_log_clear(tn_step_log *log) {
  tn_arena_reset(&log->run_arena);
  memset(&log->steps, 0, sizeof log->steps);
}

void tn_step_log_free(tn_step_log *log) {
  tn_arena_free(&log->run_arena);
  tn_arena_free(&log->lasting_arena);
}
