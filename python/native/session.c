// Opening, describing and running sessions. All the work of a call is here, to keep it cheap.
#include "native.h"

#define SESSION_HANDLE "tenon.session"

static void free_session(PyObject *handle) {
  tn_session_free(PyCapsule_GetPointer(handle, SESSION_HANDLE));
  release_context(handle);
}

static PyObject *open_session(PyObject *Py_UNUSED(module), PyObject *arguments) {
  model_source source;
  tn_session_options options = {0};
  PyObject *outputs;
  int node_by_node;
  const char *precision;
  if (!PyArg_ParseTuple(arguments, "O&iOps", parse_model_source, &source, &options.threads,
                        &outputs, &node_by_node, &precision) ||
      !succeeded(tn_parse_precision(precision, &options.precision)))
    return NULL;
  options.node_by_node = node_by_node;
  const char **names = strings_from_tuple(outputs, &options.output_count);
  if (!names) return NULL;
  options.outputs = names;

  tn_model *model = source.model_handle ? model_of(source.model_handle) : NULL;
  tn_session *session = NULL;
  library_call call = {0};
  call_release_gil(&call);
  tn_status status =
      model ? tn_session_open_model(model, &options, &session)
      : source.path
          ? tn_session_open(source.context, source.path, &options, &session)
          : tn_session_open_bytes(source.context, source.data, source.size, &options, &session);
  bool opened = call_finish(&call, status);
  PyMem_Free(names);
  if (!opened) return NULL;
  PyObject *handle = handle_create(session, SESSION_HANDLE, source.context_handle, free_session);
  if (!handle) tn_session_free(session);
  return handle;
}

static PyObject *make_port(const tn_port_info *port) {
  const tn_port_info *shaped = port->type == TN_OPTIONAL && port->inner ? port->inner : port;
  return Py_BuildValue("O&O&N", text_from_string, port->name, type_from_port, port,
                       tuple_from_port_dims(shaped));
}

static PyObject *make_input_port(const void *session, size_t index) {
  return make_port(tn_session_input(session, index));
}

static PyObject *make_output_port(const void *session, size_t index) {
  return make_port(tn_session_output(session, index));
}

static PyObject *describe_session(PyObject *Py_UNUSED(module), PyObject *handle) {
  const tn_session *session = PyCapsule_GetPointer(handle, SESSION_HANDLE);
  if (!session) return NULL;
  return Py_BuildValue(
      "NNO&i", tuple_from_items(session, tn_session_input_count(session), make_input_port),
      tuple_from_items(session, tn_session_output_count(session), make_output_port),
      summary_from_model, tn_session_model(session), tn_session_threads(session));
}

// What one call holds. The four arrays share one allocation, which starts at `inputs`.
typedef struct session_run {
  tn_context *context;
  tn_session *session;
  size_t input_count, output_count, result_count;
  tn_tensor **inputs, **outputs;
  PyObject **keepers;  // One for each input.
  size_t *results;     // Indices of the outputs that were asked for.
} session_run;

static bool allocate_run(session_run *run, size_t name_count) {
  run->input_count = tn_session_input_count(run->session);
  run->output_count = tn_session_output_count(run->session);
  run->result_count = name_count ? name_count : run->output_count;
  run->inputs =
      PyMem_Calloc(2 * run->input_count + run->output_count + run->result_count, sizeof(void *));
  if (!run->inputs) {
    PyErr_NoMemory();
    return false;
  }
  run->outputs = run->inputs + run->input_count;
  run->keepers = (PyObject **)(run->outputs + run->output_count);
  run->results = (size_t *)(run->keepers + run->input_count);
  for (size_t i = 0; i < run->result_count; i++) run->results[i] = i;
  return true;
}

static void free_run(const session_run *run) {
  for (size_t i = 0; i < run->output_count; i++) tn_tensor_release(run->outputs[i]);
  for (size_t i = 0; i < run->input_count; i++) {
    tn_tensor_release(run->inputs[i]);
    Py_XDECREF(run->keepers[i]);
  }
  PyMem_Free(run->inputs);
}

static bool choose_results(const session_run *run, PyObject *names) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
    const char *name = string_from_text(PyTuple_GetItem(names, i));
    if (!name || !succeeded(tn_session_find_output(run->session, name, &run->results[i])))
      return false;
  }
  return true;
}

static bool take_inputs(const session_run *run, PyObject *feed) {
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(feed, &position, &key, &value);) {
    const char *name = string_from_text(key);
    size_t index = 0;
    if (!name || !succeeded(tn_session_find_input(run->session, name, &index))) return false;
    // A conversion runs Python code, during which the dict may change and give a key again.
    if (run->keepers[index]) continue;
    Py_INCREF(value);
    bool taken = tensor_for_port(run->context, value, tn_session_input(run->session, index),
                                 &run->inputs[index], &run->keepers[index]);
    Py_DECREF(value);
    if (!taken) return false;
  }
  for (size_t i = 0; i < run->input_count; i++) {
    if (run->inputs[i] || tn_session_input(run->session, i)->type != TN_OPTIONAL) continue;
    if (!succeeded(tn_tensor_create_container(run->context, TN_OPTIONAL, NULL, 0, &run->inputs[i])))
      return false;
  }
  return true;
}

static bool execute(const session_run *run, PyObject *terminate) {
  Py_buffer flag = {0};
  if (terminate != Py_None && PyObject_GetBuffer(terminate, &flag, PyBUF_SIMPLE) < 0) return false;
  library_call call = {.terminate = flag.buf};
  const tn_run_options options = {.should_stop = call_should_stop, .state = &call};
  call_release_gil(&call);
  bool done = call_finish(&call, tn_session_run(run->session, run->inputs, run->outputs, &options));
  PyBuffer_Release(&flag);
  return done;
}

static PyObject *list_results(const session_run *run) {
  PyObject *list = PyList_New((Py_ssize_t)run->result_count);
  for (size_t i = 0; list && i < run->result_count; i++) {
    PyObject *value = value_from_tensor(run->outputs[run->results[i]]);
    if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) < 0) Py_CLEAR(list);
  }
  return list;
}

static PyObject *run_session(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                             Py_ssize_t count) {
  if (count != 4 || !PyTuple_Check(arguments[1]) || !PyDict_Check(arguments[2]))
    return PyErr_Format(PyExc_TypeError, "expected a session, a tuple, a dict and a flag");
  PyObject *handle = arguments[0], *names = arguments[1], *feed = arguments[2];
  session_run run = {.session = PyCapsule_GetPointer(handle, SESSION_HANDLE)};
  if (!run.session || !allocate_run(&run, PyTuple_Size(names))) return NULL;
  run.context = context_of(PyCapsule_GetContext(handle));
  bool done = choose_results(&run, names) && take_inputs(&run, feed) && execute(&run, arguments[3]);
  PyObject *results = done ? list_results(&run) : NULL;
  free_run(&run);
  return results;
}

PyMethodDef session_functions[] = {
    {"open_session", open_session, METH_VARARGS},
    {"describe_session", describe_session, METH_O},
    {"run_session", (PyCFunction)(void (*)(void))run_session, METH_FASTCALL},
    {NULL},
};
