// Reading a model's nodes, values and weights.
#include "native.h"

PyObject *address_from(const void *pointer) {
  return pointer ? PyLong_FromVoidPtr((void *)pointer) : Py_NewRef(Py_None);
}

int parse_address(PyObject *address, void *pointer) {
  *(void **)pointer = address == Py_None ? NULL : PyLong_AsVoidPtr(address);
  return !PyErr_Occurred();
}

static PyObject *make_address(const void *pointers, size_t index) {
  return address_from(((void *const *)pointers)[index]);
}

static PyObject *model_graph(PyObject *Py_UNUSED(module), PyObject *handle) {
  const tn_model *model = model_of(handle);
  return model ? address_from(tn_model_graph(model)) : NULL;
}

static PyObject *graph_nodes(PyObject *Py_UNUSED(module), PyObject *graph) {
  tn_node *const *nodes;
  size_t count = tn_graph_nodes(PyLong_AsVoidPtr(graph), &nodes);
  return tuple_from_items(nodes, count, make_address);
}

typedef struct value_list {
  tn_graph *graph;
  int role;
} value_list;

static PyObject *make_listed_value(const void *list, size_t index) {
  const value_list *values = list;
  return address_from(tn_graph_value_at(values->graph, values->role, index));
}

static PyObject *graph_values(PyObject *Py_UNUSED(module), PyObject *arguments) {
  value_list list;
  if (!PyArg_ParseTuple(arguments, "O&i", parse_address, &list.graph, &list.role)) return NULL;
  return tuple_from_items(&list, tn_graph_value_count(list.graph, list.role), make_listed_value);
}

static PyObject *value_named(PyObject *Py_UNUSED(module), PyObject *arguments) {
  tn_graph *graph;
  const char *name;
  tn_value *value;
  if (!PyArg_ParseTuple(arguments, "O&y", parse_address, &graph, &name)) return NULL;
  return succeeded(tn_graph_value_named(graph, name, &value)) ? address_from(value) : NULL;
}

static PyObject *describe_node(PyObject *Py_UNUSED(module), PyObject *node) {
  tn_node_info info = tn_node_describe(PyLong_AsVoidPtr(node));
  return Py_BuildValue("O&O&O&iNN", text_from_string, info.label.name, text_from_string,
                       info.label.op_type, text_from_string, info.domain, info.opset,
                       tuple_from_items(info.inputs, info.input_count, make_address),
                       tuple_from_items(info.outputs, info.output_count, make_address));
}

typedef struct attribute_owner {
  tn_context *context;
  tn_node *node;
} attribute_owner;

static PyObject *make_attribute(const void *argument, size_t index) {
  const attribute_owner *owner = argument;
  tn_attribute_info info;
  if (!succeeded(tn_node_read_attribute(owner->node, index, &info))) return NULL;
  bool has_graphs = info.kind == TN_ATTRIBUTE_GRAPH || info.kind == TN_ATTRIBUTE_GRAPHS;
  bool is_list = info.kind == TN_ATTRIBUTE_INTS || info.kind == TN_ATTRIBUTE_FLOATS ||
                 info.kind == TN_ATTRIBUTE_STRINGS;
  PyObject *value = has_graphs              ? tuple_from_items(info.items, info.count, make_address)
                    : info.items || is_list ? value_from_attribute(owner->context, &info)
                                            : Py_NewRef(Py_None);
  return value ? Py_BuildValue("O&iN", text_from_string, info.name, (int)info.kind, value) : NULL;
}

static PyObject *node_attributes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context;
  attribute_owner owner;
  if (!PyArg_ParseTuple(arguments, "OO&", &context, parse_address, &owner.node) ||
      !(owner.context = context_of(context)))
    return NULL;
  return tuple_from_items(&owner, tn_node_describe(owner.node).attribute_count, make_attribute);
}

static PyObject *describe_value(PyObject *Py_UNUSED(module), PyObject *value) {
  tn_value_info info = tn_value_describe(PyLong_AsVoidPtr(value));
  return Py_BuildValue("O&NNNN", text_from_string, info.name, address_from(info.producer),
                       PyBool_FromLong(info.is_input), PyBool_FromLong(info.is_output),
                       PyBool_FromLong(info.is_weight));
}

static PyObject *value_readers(PyObject *Py_UNUSED(module), PyObject *address) {
  const tn_value *value = PyLong_AsVoidPtr(address);
  size_t count = tn_value_readers(value, NULL, 0);
  tn_node **readers = PyMem_Calloc(count + 1, sizeof(tn_node *));
  if (!readers) return PyErr_NoMemory();
  tn_value_readers(value, readers, count);
  PyObject *result = tuple_from_items(readers, count, make_address);
  PyMem_Free(readers);
  return result;
}

static PyObject *value_shape(PyObject *Py_UNUSED(module), PyObject *value) {
  const tn_port_info *shape;
  if (!succeeded(tn_value_shape(PyLong_AsVoidPtr(value), &shape))) return NULL;
  return Py_BuildValue("zN", shape->type ? tn_dtype_name(shape->type) : NULL,
                       shape->rank < 0 ? Py_NewRef(Py_None) : tuple_from_port_dims(shape));
}

static PyObject *read_value(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context;
  tn_value *value;
  tn_tensor *tensor;
  if (!PyArg_ParseTuple(arguments, "OO&", &context, parse_address, &value) ||
      !context_of(context) || !succeeded(tn_value_read(value, &tensor)))
    return NULL;
  PyObject *array = copy_to_array(context_of(context), tensor);
  tn_tensor_release(tensor);
  return array;
}

PyMethodDef graph_functions[] = {
    {"model_graph", model_graph, METH_O},
    {"graph_nodes", graph_nodes, METH_O},
    {"graph_values", graph_values, METH_VARARGS},
    {"value_named", value_named, METH_VARARGS},
    {"describe_node", describe_node, METH_O},
    {"node_attributes", node_attributes, METH_VARARGS},
    {"describe_value", describe_value, METH_O},
    {"value_readers", value_readers, METH_O},
    {"value_shape", value_shape, METH_O},
    {"read_value", read_value, METH_VARARGS},
    {NULL},
};
