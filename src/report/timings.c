#include "report/timings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/map.h"
#include "report/trace_file.h"

// A subgraph logs an Execute too, so those end runs only in a profile without any model_run.
enum { MODEL_RUN, EXECUTE, MARKER_COUNT };
static const char *const marker_names[] = {"model_run", "SequentialExecutor::Execute"};

// Markers may be logged before their nodes or after, so runs are the stretches between them.
typedef struct run_counter {
  size_t markers, stretches;
  size_t first_run_calls;
  bool in_stretch;
} run_counter;

typedef struct call {
  tn_timed_step *step;
  double thread, start_us, duration_us;
  size_t position;
} call;

typedef struct reader {
  const tn_json_module *json;
  tn_arena *arena;
  tn_arena scratch, event_arena;
  bool by_shape;
  tn_timings *timings;
  tn_map steps;
  TN_LIST(call) calls;
  run_counter counters[MARKER_COUNT];
} reader;

static const char *text_member(const reader *self, const tn_json_value *object, const char *key) {
  const char *text = self->json->text(self->json->member(object, key));
  return text ? text : "";
}

static double number_member(const reader *self, const tn_json_value *object, const char *key) {
  double number = -1;
  self->json->number(self->json->member(object, key), &number);
  return number;
}

// The length of the text without the suffix, or all of it.
static int length_before(const char *text, const char *suffix) {
  size_t length = strlen(text);
  size_t cut = strlen(suffix);
  return (int)(length >= cut && !strcmp(text + length - cut, suffix) ? length - cut : length);
}

static void write_type(FILE *stream, const char *type) {
  static const char *const letters[][2] = {
      {"float", "F"},    {"double", "D"},   {"float16", "H"},  {"int8", "I8"},
      {"int16", "I16"},  {"int32", "I32"},  {"int64", "I64"},  {"uint8", "U8"},
      {"uint16", "U16"}, {"uint32", "U32"}, {"uint64", "U64"},
  };
  for (size_t i = 0; i < TN_COUNT_OF(letters); i++)
    if (!strcmp(type, letters[i][0])) type = letters[i][1];
  fputs(type, stream);
}

// From [{"float": [1, 3]}, {"int64": []}] to "F[1x3]+I64".
static tn_status shapes_text(reader *self, const tn_json_value *list, const char **text) {
  const tn_json_module *json = self->json;
  char *written = NULL;
  size_t size;
  FILE *stream = open_memstream(&written, &size);
  if (!stream) return tn_out_of_memory();
  const char *type;
  for (size_t i = 0; (type = json->first_key(json->item(list, i))); i++) {
    if (i) fputc('+', stream);
    write_type(stream, type);
    const tn_json_value *dims = json->member(json->item(list, i), type);
    size_t axis = 0;
    for (double dim; json->number(json->item(dims, axis), &dim); axis++)
      fprintf(stream, "%c%.0f", axis ? 'x' : '[', dim);
    if (axis) fputc(']', stream);
  }
  bool failed = ferror(stream);
  tn_status status = fclose(stream) || failed
                         ? tn_out_of_memory()
                         : tn_arena_copy(&self->event_arena, written, size, text);
  free(written);
  return status;
}

// ONNX Runtime writes it as a string.
static int64_t node_index(const reader *self, const tn_json_value *arguments) {
  const char *text = text_member(self, arguments, "node_index");
  if (*text) return strtoll(text, NULL, 10);
  double number = number_member(self, arguments, "node_index");
  return number >= 0 && number < 0x1p53 ? (int64_t)number : -1;
}

static tn_status keep(reader *self, const char *text, const char *suffix, const char **kept) {
  return tn_arena_copy(self->arena, text, (size_t)length_before(text, suffix), kept);
}

static tn_status add_step(reader *self, const tn_timed_step *seen, const tn_json_value *arguments,
                          tn_timed_step **added) {
  TN_TRY(TN_NEW(self->arena, *added, 1));
  tn_timed_step *step = *added;
  step->index = seen->index;
  TN_TRY(keep(self, seen->name, "_kernel_time", &step->name));
  TN_TRY(keep(self, seen->op_type, "", &step->op_type));
  TN_TRY(keep(self, seen->provider, "ExecutionProvider", &step->provider));
  TN_TRY(keep(self, seen->shapes, "", &step->shapes));
  TN_TRY(keep(self, text_member(self, arguments, "kernel"), "", &step->kernel));
  const tn_json_value *nodes = self->json->member(arguments, "nodes");
  const tn_json_value *node;
  for (size_t i = 0; (node = self->json->item(nodes, i)); i++) {
    tn_node_label label;
    TN_TRY(keep(self, text_member(self, node, "name"), "", &label.name));
    TN_TRY(keep(self, text_member(self, node, "op_type"), "", &label.op_type));
    TN_APPEND(self->arena, step->nodes, label);
  }
  TN_APPEND(self->arena, self->timings->steps, step);
  return NULL;
}

// No text from JSON holds the separator, which is not UTF-8.
static tn_status step_key(tn_arena *arena, const tn_timed_step *step, const char **key) {
  return tn_arena_format(arena, key, "%" PRId64 "\xFF%s\xFF%s\xFF%s\xFF%s", step->index, step->name,
                         step->op_type, step->provider, step->shapes);
}

static tn_status find_step(reader *self, const char *name, const tn_json_value *arguments,
                           tn_timed_step **step) {
  tn_timed_step seen = {node_index(self, arguments), name, text_member(self, arguments, "op_name"),
                        text_member(self, arguments, "provider"), ""};
  tn_arena_reset(&self->event_arena);
  if (self->by_shape)
    TN_TRY(shapes_text(self, self->json->member(arguments, "input_type_shape"), &seen.shapes));
  const char *key;
  TN_TRY(step_key(&self->event_arena, &seen, &key));
  *step = tn_map_get_name(&self->steps, key);
  if (*step) return NULL;
  TN_TRY(add_step(self, &seen, arguments, step));
  TN_TRY(tn_arena_copy(&self->scratch, key, strlen(key), &key));
  return tn_map_put_name(&self->scratch, &self->steps, key, *step);
}

static tn_status read_event(void *state, const tn_json_value *event) {
  reader *self = state;
  const char *name = text_member(self, event, "name");
  for (int i = 0; i < MARKER_COUNT; i++) {
    if (strcmp(name, marker_names[i]) != 0) continue;
    self->counters[i].markers++;
    self->counters[i].in_stretch = false;
  }
  if (strcmp(text_member(self, event, "cat"), "Node") != 0 ||
      !name[length_before(name, "_kernel_time")])
    return NULL;
  call added = {NULL, number_member(self, event, "tid"), number_member(self, event, "ts"),
                number_member(self, event, "dur"), self->calls.count};
  if (added.duration_us < 0 || added.duration_us > 0x1p53)
    return tn_fail(TN_BAD_INPUT, "the event '%s' needs a \"dur\": a number of microseconds", name);
  TN_TRY(find_step(self, name, self->json->member(event, "args"), &added.step));
  TN_APPEND(&self->scratch, self->calls, added);
  for (run_counter *counter = self->counters; counter < self->counters + MARKER_COUNT; counter++) {
    counter->stretches += !counter->in_stretch;
    counter->in_stretch = true;
    counter->first_run_calls += counter->stretches == 1;
  }
  return NULL;
}

static bool runs_subgraphs(const tn_timed_step *step) {
  static const char *const operators[] = {
      "If",         "Loop",         "Scan",     "SequenceMap",
      "BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"};
  for (size_t i = 0; i < TN_COUNT_OF(operators); i++)
    if (!strcmp(step->op_type, operators[i])) return true;
  return false;
}

// On each thread, a call comes before those that it contains.
static int compare_calls(const void *a, const void *b) {
  const call *left = a;
  const call *right = b;
  if (left->thread != right->thread) return left->thread < right->thread ? -1 : 1;
  if (left->start_us != right->start_us) return left->start_us < right->start_us ? -1 : 1;
  if (left->duration_us != right->duration_us)
    return left->duration_us > right->duration_us ? -1 : 1;
  return left->position > right->position ? -1 : 1;
}

static bool contains(const call *outer, const call *inner) {
  return outer->thread == inner->thread && inner->start_us < outer->start_us + outer->duration_us;
}

static tn_phase_time *time_of(const call *made, const run_counter *runs) {
  return &made->step->phases[made->position < runs->first_run_calls ? TN_FIRST_RUN : TN_LATER_RUNS];
}

static tn_status sum_calls(reader *self, const run_counter *runs) {
  qsort(self->calls.items, self->calls.count, sizeof(call), compare_calls);
  TN_LIST(call) open = {0};  // The calls around the current one.
  for (size_t i = 0; i < self->calls.count; i++) {
    const call *made = &self->calls.items[i];
    tn_phase_time *time = time_of(made, runs);
    time->total_us += made->duration_us;
    time->own_us += made->duration_us;
    time->calls++;
    while (open.count && !contains(&open.items[open.count - 1], made)) open.count--;
    if (open.count) {
      tn_phase_time *outer = time_of(&open.items[open.count - 1], runs);
      outer->own_us = TN_MAX(outer->own_us - made->duration_us, 0);
    }
    if (made->start_us >= 0 && runs_subgraphs(made->step)) TN_APPEND(&self->scratch, open, *made);
  }
  return NULL;
}

static tn_status read_timings(reader *self, const char *path) {
  TN_TRY(tn_json_load(&self->json));
  TN_TRY(tn_trace_file_read(self->arena->context, self->json, path, read_event, self));
  if (!self->calls.count)
    return tn_fail(TN_BAD_INPUT,
                   "%s: the profile times no node: it has no event of the category \"Node\" whose "
                   "name ends in _kernel_time. Was the model run?",
                   path);
  const run_counter *runs =
      &self->counters[self->counters[MODEL_RUN].markers ? MODEL_RUN : EXECUTE];
  // Runs on several threads may end together.
  self->timings->run_count = runs->stretches > 1 ? TN_MAX(runs->stretches, runs->markers) : 1;
  return sum_calls(self, runs);
}

tn_status tn_timings_read(tn_arena *arena, const char *path, bool by_shape, tn_timings *timings) {
  *timings = (tn_timings){0};
  reader self = {NULL, arena, {arena->context}, {arena->context}, by_shape, timings};
  tn_status status = read_timings(&self, path);
  tn_arena_free(&self.scratch);
  tn_arena_free(&self.event_arena);
  return status;
}

tn_status tn_group_steps(tn_arena *arena, const tn_timings *timings, tn_grouping grouping,
                         tn_timed_step_list *groups) {
  *groups = (tn_timed_step_list){0};
  tn_map by_key = {0};
  for (size_t i = 0; i < timings->steps.count; i++) {
    tn_timed_step step = *timings->steps.items[i];
    if (grouping == TN_BY_OPERATOR) step.index = -1;
    if (grouping != TN_BY_NODE) {
      step.name = step.kernel = "";
      step.nodes.count = 0;
    }
    const char *key;
    TN_TRY(step_key(arena, &step, &key));
    tn_timed_step *group = tn_map_get_name(&by_key, key);
    if (!group) {
      TN_TRY(tn_arena_copy(arena, &step, sizeof step, &group));
      TN_TRY(tn_map_put_name(arena, &by_key, key, group));
      TN_APPEND(arena, *groups, group);
      continue;
    }
    for (int phase = 0; phase < TN_PHASE_COUNT; phase++) {
      group->phases[phase].total_us += step.phases[phase].total_us;
      group->phases[phase].own_us += step.phases[phase].own_us;
      group->phases[phase].calls += step.phases[phase].calls;
    }
  }
  return NULL;
}
