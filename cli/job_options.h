// The options that `run`, `bench` and `compare` share.
#ifndef CLI_JOB_OPTIONS_H
#define CLI_JOB_OPTIONS_H

#include "command.h"

// Both include those of the sample reader. The first lacks --profile.
extern struct poptOption session_options[], job_options[];

tn_status read_job_options(const char *model, tn_job_options *job);

#endif
