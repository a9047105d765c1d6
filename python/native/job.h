// The options of the commands that run a model, and the sample reader's calls back into Python.
#ifndef TN_PYTHON_JOB_H
#define TN_PYTHON_JOB_H

#include "native.h"

// Tensors over the values of a tuple of (name, value) pairs.
typedef struct named_tensors {
  PyObject *pairs;
  tn_named_tensor *tensors;
  PyObject **keepers;
  size_t count;
} named_tensors;

typedef struct command_job {
  library_call call;  // First, so that a job also serves as call_should_stop's state.
  tn_context *context;
  tn_job_options options;  // Every callback's state is this job.
  PyObject *samples, *on_note, *on_result;
  named_tensors constants, sample;
} command_job;

// Fills a job of zeros from _commands.Job, and borrows from it. Free it even after a failure.
bool job_parse(command_job *job, PyObject *tuple);
void job_free(command_job *job);

// A converter for "O&" that refuses negative numbers.
int parse_count(PyObject *number, size_t *count);

// Ends a callback: releases the GIL, and fails if the callback raised.
tn_status job_resume(command_job *job);

#endif
