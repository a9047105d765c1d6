#include <limits.h>

#include "arguments.h"
#include "terminal.h"

static option_values output, opset, ml_opset, shapes, renames, values;
static int no_check;

static struct poptOption options[] = {
    {"output", 'o', POPT_ARG_ARGV, &output, 0, "the .onnx or .onnxtxt to write; it may be MODEL",
     "FILE"},
    {"opset", 0, POPT_ARG_ARGV, &opset, 0, "go up or down to this version of ai.onnx", "N"},
    {"ml-opset", 0, POPT_ARG_ARGV, &ml_opset, 0, "the same for ai.onnx.ml", "N"},
    {"shape", 0, POPT_ARG_ARGV, &shapes, 0, "fix sizes, or make them symbolic", "NAME=1,3,H,W"},
    {"rename", 0, POPT_ARG_ARGV, &renames, 0, "rename an input, an output or any value", "OLD=NEW"},
    {"set", 0, POPT_ARG_ARGV, &values, 0, "freeze an input at a literal or a file's contents",
     "NAME=VALUE"},
    {"no-check", 0, POPT_ARG_NONE, &no_check, 0, "do not run the result against the original",
     NULL},
    POPT_TABLEEND,
};

static tn_status parse_version(const char *option, option_values given, int *version) {
  size_t count = 0;
  TRY(parse_count(option, given, 1, INT_MAX, &count));
  *version = (int)count;
  return NULL;
}

static tn_status convert(tn_context *context, const char *path) {
  if (!output) return tn_fail(TN_BAD_ARGUMENT, "no output is given; name one with -o");
  tn_convert_options settings = {.shapes = (const char *const *)shapes,
                                 .shape_count = value_count(shapes),
                                 .renames = (const char *const *)renames,
                                 .rename_count = value_count(renames),
                                 .values = (const char *const *)values,
                                 .value_count = value_count(values),
                                 .no_check = no_check};
  TRY(parse_version("--opset", opset, &settings.opset));
  TRY(parse_version("--ml-opset", ml_opset, &settings.ml_opset));
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_model *converted;
  tn_self_check check;
  tn_status status = tn_convert_model(model, &settings, &converted, &check);
  tn_model_free(model);
  TRY(status);
  status = tn_model_save(converted, last_value(output));
  tn_model_free(converted);
  if (!status && *check.summary) print_message(check.summary);
  return status;
}

const cli_command convert_command = {
    .name = "convert",
    .summary = "Change a model's opset, sizes, names or format",
    .examples =
        "  tenon convert model.onnx -o old.onnx --opset 13\n"
        "  tenon convert model.onnx -o batched.onnx --shape input=N,3,224,224 --rename "
        "input=image\n"
        "  tenon convert model.onnx -o fixed.onnxtxt --set sr=16000\n",
    .options = options,
    .run = convert,
};
