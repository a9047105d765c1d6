#include "command.h"

static int json;

static struct poptOption options[] = {
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status check(tn_context *context, const char *path) {
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_check_result *result;
  tn_status status = tn_check(model, &result);
  tn_model_free(model);
  TRY(status);
  status = tn_check_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
  size_t faults = result->fault_count;
  tn_check_result_free(result);
  if (status || !faults) return status;
  return tn_fail(TN_BAD_MODEL, "%s has %zu fault%s", path, faults, faults == 1 ? "" : "s");
}

const cli_command check_command = {
    .name = "check",
    .summary = "List the faults in a model's structure, types and shapes",
    .examples =
        "  tenon check model.onnx\n"
        "  tenon check model.onnx --json\n",
    .options = options,
    .run = check,
};
