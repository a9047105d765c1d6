#include <limits.h>

#include "arguments.h"
#include "sample_options.h"
#include "terminal.h"

static option_values model_path, folder, runtime, providers, threads;
static int verbose;

static struct poptOption options[] = {
    {"model", 'm', POPT_ARG_ARGV, &model_path, 0, "the model, in place of the plain argument",
     "FILE"},
    {"out", 'o', POPT_ARG_ARGV, &folder, 0, "where the tests go (default: here)", "DIR"},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "name each test as it is made", NULL},
    {"runtime", 'r', POPT_ARG_ARGV, &runtime, 0,
     "CReferenceEvaluator (the default) or tenon for the engine; ReferenceEvaluator for double "
     "precision",
     "NAME"},
    {"providers", 'p', POPT_ARG_ARGV, &providers, 0, "only CPU", "A,B"},
    {"threads", 0, POPT_ARG_ARGV, &threads, 0, "(default: the cores that the process may use)",
     "N"},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, sample_options, 0, "Inputs:", NULL},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, picture_options, 0, "Pictures:", NULL},
    POPT_TABLEEND,
};

static tn_status store(tn_context *context, const char *path) {
  size_t thread_count = 0;
  TRY(parse_count("--threads", threads, 1, INT_MAX, &thread_count));
  tn_store_options request = {.folder = last_value(folder),
                              .runtime = last_value(runtime),
                              .providers = last_value(providers),
                              .threads = (int)thread_count,
                              .on_test = verbose ? print_note : NULL,
                              .should_stop = is_interrupted};
  TRY(read_sample_options(&request.samples));
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_status status = tn_store(model, &request);
  tn_model_free(model);
  return status;
}

const cli_command store_command = {
    .name = "store",
    .summary = "Save each node, with its inputs and outputs, as a test",
    .examples =
        "  tenon store -m model.onnx -i 'float32(1,3,224,224)' -o tests\n"
        "  tenon store model.onnx -i input_0.pb -i rnd -o tests\n",
    .options = options,
    .run = store,
    .model_option = &model_path,
};
