#include "arguments.h"

enum { WIDEST_TAB = 10000 };

static option_values model_path, save, tab, external;
static int json;

static struct poptOption options[] = {
    {"model", 'm', POPT_ARG_ARGV, &model_path, 0, "the model, as an option", "MODEL"},
    {"save", 's', POPT_ARG_ARGV, &save, 0, "also save every column as .csv or .xlsx", "FILE"},
    {"tab", 't', POPT_ARG_ARGV, &tab, 0, "columns of this width, without header or totals", "N"},
    {"external", 'e', POPT_ARG_ARGV, &external, 0, "no effect: data files may be missing", "0|1"},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status report(const tn_display_result *result, size_t width) {
  if (save) TRY(tn_display_result_save(result, last_value(save)));
  if (width && !json) return tn_display_result_write_fixed(result, (int)width, stdout);
  return tn_display_result_write(result, json ? TN_REPORT_JSON : TN_REPORT_TEXT, stdout);
}

static tn_status display(tn_context *context, const char *path) {
  size_t width = 0;
  bool loads_external;
  TRY(parse_count("--tab", tab, 1, WIDEST_TAB, &width));
  TRY(parse_switch("--external", external, &loads_external));
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_display_result *result;
  tn_status status = tn_display(model, &result);
  tn_model_free(model);
  if (!status) status = report(result, width);
  tn_display_result_free(result);
  return status;
}

const cli_command display_command = {
    .name = "display",
    .summary = "List every value's type and shape, and the model's size and cost",
    .examples =
        "  tenon display model.onnx\n"
        "  tenon display -m model.onnx -t 16 -s values.xlsx\n",
    .options = options,
    .run = display,
    .model_option = &model_path,
};
