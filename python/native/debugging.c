// The commands `compare` and `store`. Results are tuples in the order of _debugging.py's classes.
#include "job.h"

static PyObject *make_output(const void *outputs, size_t index) {
  const tn_output_error *error = (const tn_output_error *)outputs + index;
  return Py_BuildValue("O&O&ddddnnnnO&N", text_from_string, error->name, text_from_string,
                       error->second_name, error->absolute_error, error->relative_error,
                       error->norm_error, error->tolerance, (Py_ssize_t)error->element_count,
                       (Py_ssize_t)error->unequal_count, (Py_ssize_t)error->row_count,
                       (Py_ssize_t)error->changed_row_count, text_from_string, error->mismatch,
                       PyBool_FromLong(error->matches));
}

static PyObject *make_sample(const void *samples, size_t index) {
  const tn_sample_error *error = (const tn_sample_error *)samples + index;
  return Py_BuildValue("O&O&ddN", text_from_string, error->sample, text_from_string, error->output,
                       error->absolute_error, error->relative_error,
                       PyBool_FromLong(error->matches));
}

static PyObject *make_change(const void *changes, size_t index) {
  const tn_class_change *change = (const tn_class_change *)changes + index;
  return Py_BuildValue("O&O&nnnO&O&", text_from_string, change->sample, text_from_string,
                       change->output, (Py_ssize_t)change->row, (Py_ssize_t)change->first_class,
                       (Py_ssize_t)change->second_class, text_from_string, change->first_label,
                       text_from_string, change->second_label);
}

static PyObject *make_layer(const void *layers, size_t index) {
  const tn_layer_error *layer = (const tn_layer_error *)layers + index;
  return Py_BuildValue("nO&O&O&dddN", (Py_ssize_t)layer->position, text_from_string,
                       layer->node.name, text_from_string, layer->node.op_type, text_from_string,
                       layer->value, layer->accumulated_error, layer->own_error, layer->effect,
                       PyBool_FromLong(layer->is_estimated));
}

static PyObject *make_outputs(const tn_comparison *c) {
  return tuple_from_items(c->outputs, c->output_count, make_output);
}

static PyObject *make_samples(const tn_comparison *c) {
  return tuple_from_items(c->worst_samples, c->worst_sample_count, make_sample);
}

static PyObject *make_changes(const tn_comparison *c) {
  return tuple_from_items(c->class_changes, c->class_change_count, make_change);
}

static PyObject *make_layers(const tn_comparison *c) {
  return tuple_from_items(c->layers, c->layer_count, make_layer);
}

static PyObject *make_comparison(const tn_comparison *c) {
  return Py_BuildValue("NnnO&O&O&O&", PyBool_FromLong(c->matches), (Py_ssize_t)c->sample_count,
                       (Py_ssize_t)c->failed_count, make_outputs, c, make_samples, c, make_changes,
                       c, make_layers, c);
}

static int parse_model(PyObject *handle, tn_model **model) {
  return (*model = model_of(handle)) != NULL;
}

static PyObject *compare(PyObject *Py_UNUSED(module), PyObject *arguments) {
  command_job job = {0};
  tn_compare_options request = {0};
  tn_model *first, *second;
  PyObject *options, *report = NULL;
  int has_tolerance, layers;
  if (PyArg_ParseTuple(arguments, "O&O&OpddO&O&pO&", parse_model, &first, parse_model, &second,
                       &options, &has_tolerance, &request.atol, &request.rtol, parse_count,
                       &request.worst, parse_optional_path, &request.labels, &layers, parse_count,
                       &request.reruns) &&
      job_parse(&job, options)) {
    tn_comparison *comparison = NULL;
    request.session = job.options.session;
    request.samples = job.options.samples;
    request.has_tolerance = has_tolerance;
    request.layers = layers;
    request.should_stop = job.options.should_stop;
    request.state = &job;
    call_release_gil(&job.call);
    if (call_finish(&job.call, tn_compare(first, second, &request, &comparison)))
      report = make_comparison(comparison);
    tn_comparison_free(comparison);
  }
  job_free(&job);
  return report;
}

typedef struct store_job {
  command_job job;  // First, so that this also serves as the job's state.
  PyObject *on_test, *outputs;
} store_job;

static void on_test(void *state, const char *name) {
  store_job *store = state;
  call_take_gil(&store->job.call);
  if (!store->job.call.raised)
    Py_DecRef(PyObject_CallFunction(store->on_test, "O&", text_from_string, name));
  call_release_gil(&store->job.call);
}

static tn_status on_output(void *state, const char *name, tn_tensor *value) {
  store_job *store = state;
  call_take_gil(&store->job.call);
  if (!store->job.call.raised)
    Py_DecRef(PyObject_CallMethod(store->outputs, "append", "((O&O&))", text_from_string, name,
                                  value_from_tensor, value));
  return job_resume(&store->job);
}

static PyObject *store(PyObject *Py_UNUSED(module), PyObject *arguments) {
  store_job state = {0};
  tn_store_options request = {.on_output = on_output, .state = &state};
  tn_model *model;
  PyObject *options;
  bool done =
      PyArg_ParseTuple(arguments, "O&OyssOO", parse_model, &model, &options, &request.folder,
                       &request.runtime, &request.providers, &state.on_test, &state.outputs) &&
      job_parse(&state.job, options);
  if (done) {
    request.samples = state.job.options.samples;
    request.threads = state.job.options.session.threads;
    request.on_test = state.on_test == Py_None ? NULL : on_test;
    request.should_stop = state.job.options.should_stop;
    call_release_gil(&state.job.call);
    done = call_finish(&state.job.call, tn_store(model, &request));
  }
  job_free(&state.job);
  return done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef debugging_functions[] = {
    {"compare", compare, METH_VARARGS},
    {"store", store, METH_VARARGS},
    {NULL},
};
