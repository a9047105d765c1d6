#include "report/profile.h"

#include <stdlib.h>
#include <unistd.h>

#include "tensor/tensor.h"

static long long microseconds(const tn_profile *profile, uint64_t time_ns) {
  return (long long)((time_ns - profile->origin_ns) / 1000);
}

static tn_status write_event(tn_profile *profile, const char *category, const char *name,
                             tn_time_span span, tn_json_value *arguments) {
  const tn_json_module *json = profile->json;
  // Both ends are rounded, not the duration, so that events still nest and never overlap.
  long long start = microseconds(profile, span.start_ns);
  long long end = microseconds(profile, span.start_ns + span.duration_ns);
  char *line = json->dump(json->pack("{ss si si sI sI ss so so}", "cat", category, "pid", getpid(),
                                     "tid", gettid(), "dur", end - start, "ts", start, "ph", "X",
                                     "name", tn_json_text(json, name), "args", arguments));
  if (!line) return tn_out_of_memory();
  const char *lead = profile->file.size ? ",\n" : "[\n";
  tn_output_write(&profile->file, lead, strlen(lead));
  tn_output_write(&profile->file, line, strlen(line));
  free(line);
  return NULL;
}

static tn_status write_session_event(tn_profile *profile, const char *name, tn_time_span span) {
  return write_event(profile, "Session", name, span, profile->json->pack("{}"));
}

// [{"float": [1, 3]}, ...], without optional values that are absent.
static tn_json_value *shapes_json(const tn_json_module *json, const tn_shape_info *shapes,
                                  size_t count) {
  tn_json_value *list = json->pack("[]");
  for (size_t i = 0; i < count; i++)
    if (shapes[i].type)
      list = json->append(list, json->pack("{so}", tn_dtype_onnx_name(shapes[i].type),
                                           tn_json_dims(json, shapes[i].rank, shapes[i].dims)));
  return list;
}

// ONNX Runtime writes the numbers among an event's arguments as strings.
static tn_json_value *decimal_json(const tn_json_module *json, size_t number) {
  tn_text text = {0};
  tn_text_add(&text, "%zu", number);
  return tn_json_text(json, text.chars);
}

static size_t output_bytes(const tn_step_report *step) {
  size_t total = 0;
  for (size_t i = 0; i < step->output_count; i++) {
    size_t size = tn_dtype_size(step->outputs[i].type);
    for (int axis = 0; axis < step->outputs[i].rank; axis++)
      size *= (size_t)step->outputs[i].dims[axis];
    total += size;
  }
  return total;
}

static tn_status write_step(tn_profile *profile, const tn_logged_step *logged) {
  const tn_json_module *json = profile->json;
  const tn_step_report *step = &logged->report;
  char *name;
  if (asprintf(&name, "%s_kernel_time", step->nodes[0].name) < 0) return tn_out_of_memory();
  tn_json_value *arguments = json->pack("{ss}", "provider", "CPUExecutionProvider");
  arguments = json->set(arguments, "op_name", tn_json_text(json, step->nodes[0].op_type));
  arguments = json->set(arguments, "node_index", decimal_json(json, logged->number));
  arguments = json->set(arguments, "output_size", decimal_json(json, output_bytes(step)));
  arguments =
      json->set(arguments, "input_type_shape", shapes_json(json, step->inputs, step->input_count));
  arguments = json->set(arguments, "output_type_shape",
                        shapes_json(json, step->outputs, step->output_count));
  arguments = json->set(arguments, "kernel", tn_json_text(json, step->kernel));
  arguments = json->set(arguments, "nodes", tn_json_nodes(json, step->nodes, step->node_count));
  tn_status status = write_event(profile, "Node", name,
                                 (tn_time_span){step->start_ns, step->duration_ns}, arguments);
  free(name);
  return status;
}

tn_status tn_profile_open(tn_profile *profile, const char *path, tn_time_span loading) {
  *profile = (tn_profile){.origin_ns = loading.start_ns};
  TN_TRY(tn_json_load(&profile->json));
  TN_TRY(tn_output_open(&profile->file, path));
  return write_session_event(profile, "session_initialization", loading);
}

// As in ONNX Runtime, a run's own events follow those of its nodes.
tn_status tn_profile_add_run(tn_profile *profile, tn_time_span run, const tn_step_log *log) {
  for (size_t i = 0; i < log->steps.count; i++) TN_TRY(write_step(profile, &log->steps.items[i]));
  TN_TRY(write_session_event(profile, "SequentialExecutor::Execute", run));
  return write_session_event(profile, "model_run", run);
}

tn_status tn_profile_commit(tn_profile *profile) {
  static const char end[] = "\n]\n";
  tn_output_write(&profile->file, end, strlen(end));
  return tn_output_commit(&profile->file);
}

void tn_profile_close(tn_profile *profile) { tn_output_close(&profile->file); }
