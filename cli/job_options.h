// The options that `run` and `bench` share.
#ifndef CLI_JOB_OPTIONS_H
#define CLI_JOB_OPTIONS_H

#include "command.h"

// Includes those of the sample reader.
extern struct poptOption job_options[];

tn_status read_job_options(const char *model, tn_job_options *job);

#endif
