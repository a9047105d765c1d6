// The commands that cut and join models, and move their weights.
#include "native.h"

// Gathers a command's messages, as pairs of whether each is a note and its text.
typedef struct listener {
  library_call call;
  PyObject *messages;
} listener;

static void hear(listener *self, bool is_note, const char *text) {
  if (self->call.raised) return;
  call_take_gil(&self->call);
  PyObject *message = Py_BuildValue("NO&", PyBool_FromLong(is_note), text_from_string, text);
  self->call.raised = !message || PyList_Append(self->messages, message) < 0;
  Py_XDECREF(message);
  call_release_gil(&self->call);
}

static void hear_note(void *state, const char *note) { hear(state, true, note); }

static void hear_detail(void *state, const char *detail) { hear(state, false, detail); }

static PyObject *select_part(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  PyObject *inputs;
  PyObject *outputs;
  listener heard = {0};
  if (!PyArg_ParseTuple(arguments, "OO!O!O!", &handle, &PyTuple_Type, &inputs, &PyTuple_Type,
                        &outputs, &PyList_Type, &heard.messages))
    return NULL;
  tn_model *model = model_of(handle);
  tn_select_options options = {.on_note = hear_note, .on_detail = hear_detail, .state = &heard};
  if (model) options.inputs = strings_from_tuple(inputs, &options.input_count);
  if (options.inputs) options.outputs = strings_from_tuple(outputs, &options.output_count);
  bool is_done = false;
  if (options.outputs) {
    call_release_gil(&heard.call);
    is_done = call_finish(&heard.call, tn_select(model, &options));
  }
  PyMem_Free((void *)options.inputs);
  PyMem_Free((void *)options.outputs);
  return is_done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *external(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *path;
  int embed;
  if (!PyArg_ParseTuple(arguments, "Oyp", &handle, &path, &embed)) return NULL;
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  library_call call = {0};
  call_release_gil(&call);
  tn_status status = tn_external(model, path, &(tn_external_options){.embed = embed});
  return call_finish(&call, status) ? Py_NewRef(Py_None) : NULL;
}

static tn_join *joins_from_tuple(PyObject *names, size_t *count) {
  const char **strings = strings_from_tuple(names, count);
  if (!strings) return NULL;
  *count /= 2;
  tn_join *joins = PyMem_Calloc(*count + 1, sizeof *joins);
  if (!joins) PyErr_NoMemory();
  for (size_t i = 0; joins && i < *count; i++)
    joins[i] = (tn_join){strings[2 * i], strings[2 * i + 1]};
  PyMem_Free(strings);
  return joins;
}

static PyObject *merge(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handles[2];
  PyObject *names;
  listener heard = {0};
  if (!PyArg_ParseTuple(arguments, "OOO!O!", &handles[0], &handles[1], &PyTuple_Type, &names,
                        &PyList_Type, &heard.messages))
    return NULL;
  tn_model *first = model_of(handles[0]);
  tn_model *second = first ? model_of(handles[1]) : NULL;
  tn_merge_options options = {.on_note = hear_note, .state = &heard};
  if (!second || !(options.joins = joins_from_tuple(names, &options.join_count))) return NULL;
  tn_model *merged;
  call_release_gil(&heard.call);
  bool is_done = call_finish(&heard.call, tn_merge(first, second, &options, &merged));
  PyMem_Free((void *)options.joins);
  if (is_done) return handle_from_model(merged, PyCapsule_GetContext(handles[0]));
  tn_model_free(merged);
  return NULL;
}

PyMethodDef cutting_functions[] = {
    {"select", select_part, METH_VARARGS},
    {"external", external, METH_VARARGS},
    {"merge", merge, METH_VARARGS},
    {NULL},
};
