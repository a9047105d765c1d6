// The report of `bench`, as text and as JSON.
#include <string.h>

#include "report/json.h"
#include "tenon/run.h"
#include "tensor/tensor.h"

// A fused attention block covers dozens of nodes; JSON has them all.
enum { SHOWN_OPERATORS = 4 };

static tn_text shape_text(tn_shape_info shape) {
  tn_text text = {0};
  if (shape.type)
    tn_text_add(&text, "%s %s", tn_dtype_name(shape.type),
                tn_dims_text(shape.rank, shape.dims).chars);
  return text;
}

static void write_step(FILE *stream, const tn_bench_step *step, int kernel_width, int shape_width) {
  fprintf(stream, "%10.3f  %5.1f%%  %-*s  %-*s  ", step->median_ms, 100 * step->share, kernel_width,
          step->kernel, shape_width, shape_text(step->output).chars);
  tn_write_printable(stream, step->nodes[0].name);
  size_t shown = TN_MIN(step->node_count, SHOWN_OPERATORS);
  for (size_t i = 0; i < shown; i++) {
    fputs(i ? ", " : " (", stream);
    tn_write_printable(stream, step->nodes[i].op_type);
  }
  if (shown < step->node_count) fprintf(stream, " and %zu more", step->node_count - shown);
  fputs(")\n", stream);
}

static void write_steps(FILE *stream, const tn_bench_result *result) {
  int kernel_width = sizeof "kernel" - 1;
  int shape_width = sizeof "output" - 1;
  for (size_t i = 0; i < result->step_count; i++) {
    kernel_width = TN_MAX(kernel_width, (int)strlen(result->steps[i].kernel));
    shape_width = TN_MAX(shape_width, (int)shape_text(result->steps[i].output).length);
  }
  fprintf(stream, "\nslowest %zu of %zu steps\n", result->step_count, result->total_step_count);
  fprintf(stream, "%10s  %6s  %-*s  %-*s  nodes\n", "ms", "share", kernel_width, "kernel",
          shape_width, "output");
  for (size_t i = 0; i < result->step_count; i++)
    write_step(stream, &result->steps[i], kernel_width, shape_width);
}

static void write_text(FILE *stream, const tn_bench_result *result) {
  fputs("model    ", stream);
  tn_write_printable(stream, result->model);
  for (size_t i = 0; i < result->input_count; i++) {
    fputs("\ninput    ", stream);
    tn_write_printable(stream, result->inputs[i].name);
    fprintf(stream, "  %s", shape_text(result->inputs[i].shape).chars);
  }
  fprintf(stream, "\nengine   %s, %d thread%s\n", result->isa, result->threads,
          result->threads == 1 ? "" : "s");
  fprintf(stream, "start    load %.3f ms  first run %.3f ms\n", result->load_ms,
          result->first_run_ms);
  fprintf(stream, "time     median %.3f ms  min %.3f  mean %.3f  p90 %.3f  max %.3f  (%zu run%s)\n",
          result->median_ms, result->minimum_ms, result->mean_ms, result->p90_ms,
          result->maximum_ms, result->runs, result->runs == 1 ? "" : "s");
  if (result->step_count) write_steps(stream, result);
}

static tn_json_value *step_json(const tn_json_module *json, const tn_bench_step *step) {
  return json->pack("{sf sf so so so}", "median_ms", step->median_ms, "share", step->share,
                    "kernel", tn_json_text(json, step->kernel), "output",
                    tn_json_shape(json, NULL, step->output), "nodes",
                    tn_json_nodes(json, step->nodes, step->node_count));
}

static tn_json_value *result_json(const tn_json_module *json, const tn_bench_result *result) {
  tn_json_value *inputs = json->pack("[]");
  for (size_t i = 0; i < result->input_count; i++)
    inputs =
        json->append(inputs, tn_json_shape(json, result->inputs[i].name, result->inputs[i].shape));
  tn_json_value *steps = json->pack("[]");
  for (size_t i = 0; i < result->step_count; i++)
    steps = json->append(steps, step_json(json, &result->steps[i]));

  tn_json_value *object =
      json->pack("{so so ss si sI}", "model", tn_json_text(json, result->model), "inputs", inputs,
                 "isa", result->isa, "threads", result->threads, "runs", (long long)result->runs);
  const struct {
    const char *key;
    double value;
  } times[] = {
      {"load_ms", result->load_ms},     {"first_run_ms", result->first_run_ms},
      {"median_ms", result->median_ms}, {"min_ms", result->minimum_ms},
      {"mean_ms", result->mean_ms},     {"p90_ms", result->p90_ms},
      {"max_ms", result->maximum_ms},
  };
  for (size_t i = 0; i < TN_COUNT_OF(times); i++)
    object = json->set(object, times[i].key, tn_json_real(json, times[i].value));
  object =
      json->set(object, "step_count", tn_json_integer(json, (int64_t)result->total_step_count));
  return json->set(object, "slowest_steps", steps);
}

tn_status tn_bench_result_write(const tn_bench_result *result, tn_report_format format,
                                FILE *stream) {
  if (format == TN_REPORT_TEXT) {
    write_text(stream, result);
    return NULL;
  }
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  return tn_json_write_line(json, result_json(json, result), stream);
}
