#include <stdlib.h>

#include "arguments.h"
#include "terminal.h"

static option_values model_path, save, inputs, outputs, transpose;
static int verbose;

static struct poptOption options[] = {
    {"model", 'm', POPT_ARG_ARGV, &model_path, 0, "the model", "FILE"},
    {"save", 's', POPT_ARG_ARGV, &save, 0, "where the part goes", "FILE"},
    {"inputs", 'i', POPT_ARG_ARGV, &inputs, 0, "its inputs (default: the model's)", "A,B"},
    {"outputs", 'o', POPT_ARG_ARGV, &outputs, 0, "its outputs (default: the model's)", "C,D"},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "say what was kept", NULL},
    {"transpose", 't', POPT_ARG_ARGV, &transpose, 0, "ignored, as in onnx-extended", "N"},
    POPT_TABLEEND,
};

// Blanks around a name, and empty names, do not count.
static tn_status split_names(option_values values, const char ***names, size_t *count) {
  size_t pieces;
  TRY(split_values(values, names, &pieces));
  for (size_t i = 0; i < pieces; i++) {
    const char *name = trim_blanks((char *)(*names)[i]);
    if (*name) (*names)[(*count)++] = name;
  }
  return NULL;
}

static tn_status cut_and_save(tn_context *context, const char *path, const tn_select_options *cut) {
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_status status = tn_select(model, cut);
  if (!status) status = tn_model_save(model, last_value(save));
  tn_model_free(model);
  return status;
}

static tn_status run_select(tn_context *context, const char *path) {
  if (!save) return tn_fail(TN_BAD_ARGUMENT, "no file is given to save to; add -s FILE");
  const char **input_names = NULL;
  const char **output_names = NULL;
  tn_select_options cut = {.on_note = print_note, .on_detail = verbose ? print_note : NULL};
  tn_status status = split_names(inputs, &input_names, &cut.input_count);
  if (!status) status = split_names(outputs, &output_names, &cut.output_count);
  cut.inputs = input_names;
  cut.outputs = output_names;
  if (!status) status = cut_and_save(context, path, &cut);
  free(input_names);
  free(output_names);
  return status;
}

const cli_command select_command = {
    .name = "select",
    .summary = "Cut out the part of a model between some of its values",
    .examples =
        "  tenon select model.onnx -s backbone.onnx -o features\n"
        "  tenon select -m model.onnx -s middle.onnx -i hidden_3,mask -o hidden_6\n",
    .options = options,
    .run = run_select,
    .model_option = &model_path,
};
