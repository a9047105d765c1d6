#include <unistd.h>

#include "arguments.h"
#include "job_options.h"
#include "terminal.h"

static option_values output_folder, top, labels, batch;
static int json;

static struct poptOption options[] = {
    {"out", 'o', POPT_ARG_ARGV, &output_folder, 0, "save each output there as a .npy file", "DIR"},
    {"top", 0, POPT_ARG_ARGV, &top, 0, "show the K classes with the highest scores", "K"},
    {"labels", 0, POPT_ARG_ARGV, &labels, 0, "the classes' names, one to a line", "FILE"},
    {"batch", 0, POPT_ARG_ARGV, &batch, 0, "run N of a folder's samples at once (default: 1)", "N"},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON; a folder always gives a line for each file",
     NULL},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, job_options, 0, "Engine:", NULL},
    POPT_TABLEEND,
};

static tn_status print_result(void *state, const tn_sample_result *result) {
  (void)state;
  if (result->error) print_message(result->error);
  if (isatty(STDOUT_FILENO)) hide_progress();
  TRY(tn_sample_result_write(result, json || result->name ? TN_REPORT_JSON : TN_REPORT_TEXT,
                             stdout));
  return flush_results();
}

static tn_status run(tn_context *context, const char *model) {
  tn_run_request request = {.labels = last_value(labels),
                            .output_folder = last_value(output_folder),
                            .on_result = print_result};
  TRY(read_job_options(model, &request.job));
  TRY(parse_count("--top", top, 1, SIZE_MAX, &request.top));
  TRY(parse_count("--batch", batch, 1, SIZE_MAX, &request.batch));
  return tn_run(context, &request);
}

const cli_command run_command = {
    .name = "run",
    .summary = "Run a model and show or save its outputs",
    .examples =
        "  tenon run model.onnx -i x=input.npy -o results\n"
        "  tenon run resnet50.onnx -i cat.jpg --resize crop --labels imagenet.txt \\\n"
        "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
        "  tenon run classifier.onnx -i photos/ --batch 8 --top 1 > classes.jsonl\n",
    .options = options,
    .run = run,
};
