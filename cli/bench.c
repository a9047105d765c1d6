#include "arguments.h"
#include "job_options.h"

static option_values runs, seconds, warmup, steps;
static int json;

static struct poptOption options[] = {
    {"seconds", 0, POPT_ARG_ARGV, &seconds, 0, "time runs for this long (default: 1)", "S"},
    {"runs", 0, POPT_ARG_ARGV, &runs, 0, "time exactly this many runs", "N"},
    {"warmup", 0, POPT_ARG_ARGV, &warmup, 0, "runs before the timed ones (default: 3)", "N"},
    {"steps", 0, POPT_ARG_ARGV, &steps, 0, "list the N slowest steps (default: 10)", "N"},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, job_options, 0, "Engine:", NULL},
    POPT_TABLEEND,
};

static tn_status bench(tn_context *context, const char *model) {
  tn_bench_request request = {0};
  TRY(read_job_options(model, &request.job));
  TRY(parse_count("--runs", runs, 1, SIZE_MAX, &request.runs));
  TRY(parse_count("--warmup", warmup, 1, SIZE_MAX, &request.warmup));
  TRY(parse_count("--steps", steps, 1, SIZE_MAX, &request.steps));
  TRY(parse_real("--seconds", seconds, &request.seconds));
  if (seconds && request.seconds <= 0)
    return tn_fail(TN_BAD_ARGUMENT, "--seconds takes a number above 0, not %g", request.seconds);

  tn_bench_result *result;
  TRY(tn_bench(context, &request, &result));
  tn_status status = tn_bench_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
  tn_bench_result_free(result);
  return status;
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Time a model and list its slowest steps",
    .examples =
        "  tenon bench model.onnx --threads 1\n"
        "  tenon bench resnet50.onnx -i 'float32(8,3,224,224)' --seconds 10 --json\n",
    .options = options,
    .run = bench,
};
