#include "command.h"

static int json;

static struct poptOption options[] = {
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status ops(tn_context *context, const char *path) {
  tn_model *model = NULL;
  if (path) TRY(tn_model_load(context, path, &model));
  tn_ops_result *result;
  tn_status status = tn_ops(context, model, &result);
  tn_model_free(model);
  TRY(status);
  status = tn_ops_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
  if (!status && result->obstacle) status = tn_fail(TN_BAD_MODEL, "%s: %s", path, result->obstacle);
  tn_ops_result_free(result);
  return status;
}

const cli_command ops_command = {
    .name = "ops",
    .summary = "List the operators that Tenon runs, or those that a model uses",
    .examples =
        "  tenon ops\n"
        "  tenon ops model.onnx --json\n",
    .options = options,
    .run = ops,
    .model_is_optional = true,
    .operands = "[MODEL]",
};
