#include "arguments.h"
#include "job_options.h"
#include "terminal.h"

static option_values second_path, atol, rtol, worst, labels, reruns;
static int layers, json;

static struct poptOption options[] = {
    {"atol", 0, POPT_ARG_ARGV, &atol, 0, "allow an error of this size in each output", "X"},
    {"rtol", 0, POPT_ARG_ARGV, &rtol, 0,
     "and this share of the output's largest magnitude (without either: 1e-4, 1e-2 for float16, "
     "two steps if quantized)",
     "X"},
    {"worst", 0, POPT_ARG_ARGV, &worst, 0, "list N samples and changed classes (default: 5)", "N"},
    {"labels", 0, POPT_ARG_ARGV, &labels, 0, "the classes' names, one to a line", "FILE"},
    {"layers", 0, POPT_ARG_NONE, &layers, 0, "rank the layers by their effect on the outputs",
     NULL},
    {"reruns", 0, POPT_ARG_ARGV, &reruns, 0, "spend at most N runs on that ranking (default: 256)",
     "N"},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, session_options, 0,
     "Engine (the precision is the second model's):", NULL},
    POPT_TABLEEND,
};

static tn_status read_options(tn_compare_options *request) {
  tn_job_options job;
  TRY(read_job_options(NULL, &job));
  *request = (tn_compare_options){.session = job.session,
                                  .samples = job.samples,
                                  .has_tolerance = atol || rtol,
                                  .labels = last_value(labels),
                                  .layers = layers,
                                  .should_stop = job.should_stop};
  TRY(parse_real("--atol", atol, &request->atol));
  TRY(parse_real("--rtol", rtol, &request->rtol));
  TRY(parse_count("--worst", worst, 1, SIZE_MAX, &request->worst));
  return parse_count("--reruns", reruns, 1, SIZE_MAX, &request->reruns);
}

static tn_status report(const tn_comparison *comparison) {
  hide_progress();
  TRY(tn_comparison_write(comparison, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout));
  TRY(flush_results());
  for (size_t i = 0; i < comparison->output_count; i++)
    if (!comparison->outputs[i].matches)
      return tn_fail(TN_BAD_MODEL, "the output '%s' differs", comparison->outputs[i].name);
  if (comparison->matches) return NULL;
  return tn_fail(TN_BAD_INPUT, "%zu of %zu samples could not be compared", comparison->failed_count,
                 comparison->failed_count + comparison->sample_count);
}

static tn_status compare(tn_context *context, const char *path) {
  tn_compare_options request;
  tn_model *first;
  tn_model *second = NULL;
  tn_comparison *comparison = NULL;
  TRY(read_options(&request));
  TRY(tn_model_load(context, path, &first));
  tn_status status = tn_model_load(context, last_value(second_path), &second);
  if (!status) status = tn_compare(first, second, &request, &comparison);
  if (!status) status = report(comparison);
  tn_comparison_free(comparison);
  tn_model_free(second);
  tn_model_free(first);
  return status;
}

const cli_command compare_command = {
    .name = "compare",
    .summary = "Run two models on the same inputs and report the errors",
    .examples =
        "  tenon compare model.onnx optimized.onnx\n"
        "  tenon compare model.onnx int8.onnx -i photos/ --rtol 0.05 --layers\n",
    .options = options,
    .run = compare,
    .second_model = &second_path,
    .operands = "MODEL_A MODEL_B",
};
