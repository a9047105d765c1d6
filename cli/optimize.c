#include <math.h>
#include <string.h>

#include "arguments.h"
#include "terminal.h"

static option_values output, max_growth;
static int no_check, json;

static struct poptOption options[] = {
    {"output", 'o', POPT_ARG_ARGV, &output, 0, "the model to write; it may be MODEL", "FILE"},
    {"max-growth", 0, POPT_ARG_ARGV, &max_growth, 0,
     "let folding make the model this much larger (default: 1)", "PERCENT|unlimited"},
    {"no-check", 0, POPT_ARG_NONE, &no_check, 0, "do not run the result against the original",
     NULL},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status parse_growth(tn_optimize_options *settings) {
  if (!max_growth) return NULL;
  if (!strcmp(last_value(max_growth), "unlimited"))
    settings->max_growth = INFINITY;
  else
    TRY(parse_real("--max-growth", max_growth, &settings->max_growth));
  settings->no_growth = settings->max_growth == 0;
  return NULL;
}

static tn_status optimize(tn_context *context, const char *path) {
  if (!output) return tn_fail(TN_BAD_ARGUMENT, "no output is given; name one with -o");
  tn_optimize_options settings = {.no_check = no_check};
  TRY(parse_growth(&settings));
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_model *optimized;
  tn_optimize_result *result;
  tn_status status = tn_optimize(model, &settings, &optimized, &result);
  tn_model_free(model);
  TRY(status);
  status = tn_model_save(optimized, last_value(output));
  hide_progress();
  if (!status)
    status = tn_optimize_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
  tn_optimize_result_free(result);
  tn_model_free(optimized);
  return status;
}

const cli_command optimize_command = {
    .name = "optimize",
    .summary = "Simplify and repair a model without changing its results",
    .examples =
        "  tenon optimize model.onnx -o small.onnx\n"
        "  tenon optimize model.onnx -o folded.onnx --max-growth 50\n",
    .options = options,
    .run = optimize,
};
