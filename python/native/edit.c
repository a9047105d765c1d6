// Changing a model's nodes, values and weights.
#include "native.h"

static PyObject *none_unless(tn_status status) {
  return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

// The caller frees the array with PyMem_Free.
static void *pointers_from_tuple(PyObject *tuple, int (*parse)(PyObject *, void *), size_t *count) {
  Py_ssize_t size = PyTuple_Size(tuple);
  if (size < 0) return NULL;
  void **pointers = PyMem_Calloc(size + 1, sizeof *pointers);
  if (!pointers) return PyErr_NoMemory();
  *count = size;
  for (Py_ssize_t i = 0; i < size; i++) {
    if (parse(PyTuple_GetItem(tuple, i), &pointers[i])) continue;
    PyMem_Free(pointers);
    return NULL;
  }
  return pointers;
}

static int parse_name(PyObject *bytes, void *name) { return parse_optional_path(bytes, name); }

static PyObject *add_node(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_graph *graph;
  tn_new_node description;
  PyObject *inputs, *outputs;
  if (!PyArg_ParseTuple(arguments, "O&yO&O&iOO", parse_address, &graph, &description.op_type,
                        parse_name, &description.name, parse_name, &description.domain,
                        &description.opset, &inputs, &outputs))
    return NULL;
  void *values = pointers_from_tuple(inputs, parse_address, &description.input_count);
  void *names = values ? pointers_from_tuple(outputs, parse_name, &description.output_count) : NULL;
  description.inputs = values;
  description.outputs = names;
  tn_node *node;
  bool is_added = names && succeeded(tn_edit_add_node(graph, &description, &node));
  PyMem_Free(values);
  PyMem_Free(names);
  return is_added ? address_from(node) : NULL;
}

static PyObject *remove_node(PyObject *Py_UNUSED(module), PyObject *node) {
  tn_edit_remove_node(PyLong_AsVoidPtr(node));
  Py_RETURN_NONE;
}

static PyObject *set_input(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_node *node;
  Py_ssize_t index;
  tn_value *value;
  if (!PyArg_ParseTuple(arguments, "O&nO&", parse_address, &node, &index, parse_address, &value))
    return NULL;
  return none_unless(tn_edit_set_input(node, index, value));
}

static PyObject *set_node_attribute(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context, *items;
  tn_node *node;
  tn_attribute_info info = {0};
  int kind;
  if (!PyArg_ParseTuple(arguments, "OO&yiO!", &context, parse_address, &node, &info.name, &kind,
                        &PyTuple_Type, &items) ||
      !context_of(context))
    return NULL;
  info.kind = kind;
  return set_attribute(context_of(context), node, info, items) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *add_input(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_graph *graph;
  const char *type;
  PyObject *sizes;
  int64_t dims[TN_MAX_RANK];
  const char *names[TN_MAX_RANK];
  tn_port_info port = {.dims = dims, .dim_names = names};
  if (!PyArg_ParseTuple(arguments, "O&ysO!", parse_address, &graph, &port.name, &type,
                        &PyTuple_Type, &sizes))
    return NULL;
  port.type = tn_dtype_from_name(type);
  port.rank = (int)Py_MIN(PyTuple_Size(sizes), TN_MAX_RANK + 1);
  for (int i = 0; i < Py_MIN(port.rank, TN_MAX_RANK); i++) {
    long long size;
    if (!PyArg_Parse(PyTuple_GetItem(sizes, i), "(LO&)", &size, parse_name, &names[i])) return NULL;
    dims[i] = size;
  }
  tn_value *value;
  return succeeded(tn_edit_add_input(graph, &port, &value)) ? address_from(value) : NULL;
}

static PyObject *remove_input(PyObject *Py_UNUSED(module), PyObject *value) {
  return none_unless(tn_edit_remove_input(PyLong_AsVoidPtr(value)));
}

static PyObject *set_outputs(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_graph *graph;
  PyObject *outputs;
  size_t count = 0;
  if (!PyArg_ParseTuple(arguments, "O&O", parse_address, &graph, &outputs)) return NULL;
  tn_value **values = pointers_from_tuple(outputs, parse_address, &count);
  PyObject *result = values ? none_unless(tn_edit_set_outputs(graph, values, count)) : NULL;
  PyMem_Free(values);
  return result;
}

// With a name, `target` is the graph that gets a new weight. Otherwise it is the value to change.
static PyObject *store_weight(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context, *array;
  void *target;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "OO&O&O", &context, parse_address, &target, parse_name, &name,
                        &array) ||
      !context_of(context))
    return NULL;
  tn_tensor *tensor = NULL;
  PyObject *keeper = NULL;
  tn_value *value = target;
  bool is_stored = tensor_from_value(context_of(context), array, TN_UNDEFINED, &tensor, &keeper) &&
                   succeeded(name ? tn_edit_add_weight(target, name, tensor, &value)
                                  : tn_edit_set_weight(value, tensor));
  tn_tensor_release(tensor);
  Py_XDECREF(keeper);
  return is_stored ? address_from(value) : NULL;
}

static PyObject *remove_weight(PyObject *Py_UNUSED(module), PyObject *value) {
  return none_unless(tn_edit_remove_weight(PyLong_AsVoidPtr(value)));
}

static PyObject *rename_value(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_value *value;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "O&y", parse_address, &value, &name)) return NULL;
  return none_unless(tn_edit_rename(value, name));
}

static PyObject *replace_value(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_value *value, *replacement;
  if (!PyArg_ParseTuple(arguments, "O&O&", parse_address, &value, parse_address, &replacement))
    return NULL;
  return none_unless(tn_edit_replace(value, replacement));
}

PyMethodDef edit_functions[] = {
    {"add_node", add_node, METH_VARARGS},
    {"remove_node", remove_node, METH_O},
    {"set_input", set_input, METH_VARARGS},
    {"set_attribute", set_node_attribute, METH_VARARGS},
    {"add_input", add_input, METH_VARARGS},
    {"remove_input", remove_input, METH_O},
    {"set_outputs", set_outputs, METH_VARARGS},
    {"store_weight", store_weight, METH_VARARGS},
    {"remove_weight", remove_weight, METH_O},
    {"rename_value", rename_value, METH_VARARGS},
    {"replace_value", replace_value, METH_VARARGS},
    {NULL},
};
