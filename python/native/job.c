#include "job.h"

static void named_tensors_clear(named_tensors *list) {
  for (size_t i = 0; i < list->count; i++) {
    tn_tensor_release(list->tensors[i].tensor);
    Py_XDECREF(list->keepers[i]);
  }
  PyMem_Free(list->tensors);
  PyMem_Free(list->keepers);
  Py_XDECREF(list->pairs);
  *list = (named_tensors){0};
}

static bool named_tensors_fill(named_tensors *list, tn_context *context, PyObject *pairs) {
  Py_ssize_t count = PyTuple_Size(pairs);
  if (count < 0) return false;
  list->pairs = Py_NewRef(pairs);
  list->tensors = PyMem_Calloc(count, sizeof *list->tensors);
  list->keepers = PyMem_Calloc(count, sizeof *list->keepers);
  if (!list->tensors || !list->keepers) {
    PyErr_NoMemory();
    return false;
  }
  list->count = count;
  for (Py_ssize_t i = 0; i < count; i++) {
    tn_named_tensor *named = &list->tensors[i];
    PyObject *value;
    if (!PyArg_Parse(PyTuple_GetItem(pairs, i), "(sO)", &named->name, &value) ||
        !tensor_from_value(context, value, TN_UNDEFINED, &named->tensor, &list->keepers[i]))
      return false;
  }
  return true;
}

tn_status job_resume(command_job *job) {
  call_release_gil(&job->call);
  return job->call.raised ? tn_fail(TN_CANCELLED, "a callback raised an exception") : NULL;
}

static tn_status next_sample(void *state, const tn_named_tensor **tensors, size_t *count) {
  command_job *job = state;
  call_take_gil(&job->call);
  if (!job->call.raised) {
    named_tensors_clear(&job->sample);
    PyObject *pairs = PyIter_Next(job->samples);
    if (pairs) named_tensors_fill(&job->sample, job->context, pairs);
    Py_XDECREF(pairs);
  }
  *tensors = job->sample.tensors;
  *count = job->sample.count;
  return job_resume(job);
}

static void on_note(void *state, const char *note) {
  command_job *job = state;
  call_take_gil(&job->call);
  if (!job->call.raised)
    Py_DecRef(PyObject_CallFunction(job->on_note, "O&", text_from_string, note));
  call_release_gil(&job->call);
}

int parse_count(PyObject *number, size_t *count) {
  Py_ssize_t value;
  if (!PyArg_Parse(number, "n", &value)) return false;
  *count = value;
  return value >= 0 || succeeded(tn_fail(TN_BAD_ARGUMENT, "a count cannot be %zd", value));
}

static int parse_channel_values(PyObject *tuple, tn_channel_values *channels) {
  Py_ssize_t count = PyTuple_Size(tuple);
  if (count > TN_MAX_CHANNELS)
    return succeeded(tn_fail(TN_BAD_ARGUMENT, "mean and std take up to %d values, not %zd",
                             TN_MAX_CHANNELS, count));
  for (Py_ssize_t i = 0; i < count; i++) {
    if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "d", &channels->values[channels->count++]))
      return false;
  }
  return count >= 0;
}

static int parse_image_options(PyObject *tuple, tn_image_options *image) {
  const char *resize;
  int bgr;
  if (!PyArg_Parse(tuple, "((ii)spO&O&d)", &image->width, &image->height, &resize, &bgr,
                   parse_channel_values, &image->mean, parse_channel_values, &image->std,
                   &image->fill))
    return false;
  image->bgr = bgr;
  return succeeded(tn_resize_from_name(resize, &image->resize));
}

bool job_parse(command_job *job, PyObject *tuple) {
  tn_job_options *options = &job->options;
  tn_session_options *session = &options->session;
  tn_samples_options *samples = &options->samples;
  PyObject *context, *outputs, *inputs, *constants, *states;
  const char *precision;
  unsigned long long seed;
  if (!PyArg_ParseTuple(tuple, "OyiOsO&OOOOO&KO", &context, &options->model, &session->threads,
                        &outputs, &precision, parse_optional_path, &options->profile, &inputs,
                        &constants, &job->samples, &states, parse_image_options, &samples->image,
                        &seed, &job->on_note) ||
      !succeeded(tn_parse_precision(precision, &session->precision)) ||
      !(job->context = context_of(context)) ||
      !(session->outputs = strings_from_tuple(outputs, &session->output_count)) ||
      !(samples->inputs = strings_from_tuple(inputs, &samples->input_count)) ||
      !(samples->states = strings_from_tuple(states, &samples->state_count)) ||
      !named_tensors_fill(&job->constants, job->context, constants))
    return false;
  options->should_stop = call_should_stop;
  options->state = samples->state = job;
  samples->tensors = job->constants.tensors;
  samples->tensor_count = job->constants.count;
  samples->seed = seed;
  samples->next_sample = PyIter_Check(job->samples) ? next_sample : NULL;
  samples->on_note = on_note;
  return true;
}

void job_free(command_job *job) {
  named_tensors_clear(&job->constants);
  named_tensors_clear(&job->sample);
  PyMem_Free((void *)job->options.session.outputs);
  PyMem_Free((void *)job->options.samples.inputs);
  PyMem_Free((void *)job->options.samples.states);
}
