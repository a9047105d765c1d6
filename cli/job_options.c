#include "job_options.h"

#include <limits.h>

#include "arguments.h"
#include "sample_options.h"
#include "terminal.h"

static option_values outputs, threads, precision, profile;
// Like the options' text, this lasts until the program ends.
static const char **output_names;

struct poptOption session_options[] = {
    {"outputs", 0, POPT_ARG_ARGV, &outputs, 0,
     "compute these values of the graph in place of its outputs", "A,B"},
    {"threads", 0, POPT_ARG_ARGV, &threads, 0, "(default: the cores that the process may use)",
     "N"},
    {"precision", 0, POPT_ARG_ARGV, &precision, 0, "of products: f32 (the default) or bf16",
     "NAME"},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, sample_options, 0, "Inputs:", NULL},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, picture_options, 0, "Pictures:", NULL},
    POPT_TABLEEND,
};

struct poptOption job_options[] = {
    {"profile", 0, POPT_ARG_ARGV, &profile, 0,
     "write the time of each step, in ONNX Runtime's format", "FILE"},
    {NULL, 0, POPT_ARG_INCLUDE_TABLE, session_options, 0, NULL, NULL},
    POPT_TABLEEND,
};

tn_status read_job_options(const char *model, tn_job_options *job) {
  size_t thread_count = 0;
  TRY(parse_count("--threads", threads, 1, INT_MAX, &thread_count));
  *job = (tn_job_options){.model = model,
                          .session.threads = (int)thread_count,

                          .profile = last_value(profile),
                          .should_stop = is_interrupted};
  if (precision) TRY(tn_parse_precision(last_value(precision), &job->session.precision));
  if (outputs) TRY(split_values(outputs, &output_names, &job->session.output_count));
  job->session.outputs = output_names;
  return read_sample_options(&job->samples);
}
