#include "arguments.h"
#include "terminal.h"

static option_values input, output;
static int verbose, json;

static struct poptOption options[] = {
    {"input", 'i', POPT_ARG_ARGV, &input, 0, "the model, as an option", "MODEL"},
    {"output", 'o', POPT_ARG_ARGV, &output, 0, "save every column as CSV, or as .xlsx", "FILE"},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "print the table even when saving it", NULL},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status report(const tn_stat_result *result) {
  // As in onnx-extended, an empty name asks for no file.
  bool saves = output && *last_value(output);
  if (saves) TRY(tn_stat_result_save(result, last_value(output)));
  if (saves && !verbose && !json) return NULL;
  return tn_stat_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
}

static tn_status measure(tn_context *context, const char *path) {
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_stat_result *result;
  tn_status status = tn_stat(model, &result);
  tn_model_free(model);
  hide_progress();
  if (!status) status = report(result);
  tn_stat_result_free(result);
  return status;
}

const cli_command stat_command = {
    .name = "stat",
    .summary = "Give statistics of a model's constants and tree ensembles",
    .examples =
        "  tenon stat model.onnx\n"
        "  tenon stat -i model.onnx -o weights.csv\n",
    .options = options,
    .run = measure,
    .model_option = &input,
};
