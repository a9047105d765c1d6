#include <sys/stat.h>

#include "arguments.h"

static option_values model_path, save;
static int embed, verbose;

static struct poptOption options[] = {
    {"model", 'm', POPT_ARG_ARGV, &model_path, 0, "the model", "FILE"},
    {"save", 's', POPT_ARG_ARGV, &save, 0, "where it goes; the weights go to FILE.data", "FILE"},
    {"embed", 0, POPT_ARG_NONE, &embed, 0, "put the weights back inside the model", NULL},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "print the sizes", NULL},
    POPT_TABLEEND,
};

// The lines of --verbose are onnx-extended's, for the scripts that read them.
static void print_size(const char *action, const char *path) {
  struct stat file;
  if (!verbose || stat(path, &file) != 0) return;
  printf("%s model '", action);
  tn_write_printable(stdout, path);
  printf("', size is %.3f kb\n", (double)file.st_size / 1024);
}

static tn_status run_external(tn_context *context, const char *path) {
  if (!save) return tn_fail(TN_BAD_ARGUMENT, "no file is given to save to; add -s FILE");
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  print_size("Load", path);
  if (verbose && !embed) puts("convert_model_to_external_data");
  tn_status status = tn_external(model, last_value(save), &(tn_external_options){.embed = embed});
  tn_model_free(model);
  if (!status) print_size("Saved", last_value(save));
  return status;
}

const cli_command external_command = {
    .name = "external",
    .summary = "Move a model's weights to a file beside it, or back",
    .examples =
        "  tenon external model.onnx -s split.onnx\n"
        "  tenon external split.onnx -s whole.onnx --embed\n",
    .options = options,
    .run = run_external,
    .model_option = &model_path,
};
