// Sequences, optionals and maps, which onnxruntime spells as lists, None and dicts.
#include "native.h"

static bool refuse(const tn_port_info *port, PyObject *value, const char *expected) {
  PyObject *type_name = PyType_GetName(Py_TYPE(value));
  const char *found = type_name ? string_from_text(type_name) : NULL;
  if (found)
    succeeded(tn_fail(TN_BAD_INPUT, "the input '%s' has a value of type %s; expected %s",
                      port->name, found, expected));
  Py_XDECREF(type_name);
  return false;
}

// A tuple of what the container holds, which conversions cannot change as they could a list.
static PyObject *items_of(const tn_port_info *port, PyObject *value) {
  if (port->type == TN_OPTIONAL) return value == Py_None ? PyTuple_New(0) : PyTuple_Pack(1, value);
  if (port->type == TN_SEQUENCE) {
    if (PyList_Check(value) || PyTuple_Check(value)) return PySequence_Tuple(value);
    refuse(port, value, "a list");
  } else {
    if (PyDict_Check(value))
      return PyObject_CallMethod(arrays_module, "columns", "Os", value,
                                 tn_dtype_name(port->key_type));
    refuse(port, value, "a dict");
  }
  return NULL;
}

static bool take_items(tn_context *context, const tn_port_info *port, PyObject *items,
                       tn_tensor **tensors, PyObject *keepers) {
  const tn_port_info keys = {port->name, port->key_type};
  const tn_port_info untyped = {port->name};
  for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
    const tn_port_info *inner = port->inner ? port->inner : &untyped;
    PyObject *keeper = NULL;
    bool taken =
        tensor_for_port(context, PyTuple_GetItem(items, i),
                        port->type == TN_MAP && i == 0 ? &keys : inner, &tensors[i], &keeper) &&
        PyList_Append(keepers, keeper) == 0;
    Py_XDECREF(keeper);
    if (!taken) return false;
  }
  return true;
}

bool tensor_for_port(tn_context *context, PyObject *value, const tn_port_info *port,
                     tn_tensor **tensor, PyObject **keeper) {
  if (port->type < TN_SEQUENCE)
    return tensor_from_value(context, value, port->type, tensor, keeper);
  PyObject *items = (*keeper = PyList_New(0)) ? items_of(port, value) : NULL;
  if (!items) return false;
  size_t count = PyTuple_Size(items);
  tn_tensor **tensors = PyMem_Calloc(count, sizeof(tn_tensor *));
  if (!tensors) PyErr_NoMemory();
  bool made = tensors && take_items(context, port, items, tensors, *keeper) &&
              succeeded(tn_tensor_create_container(context, port->type, tensors, count, tensor));
  for (size_t i = 0; tensors && i < count; i++) tn_tensor_release(tensors[i]);
  PyMem_Free(tensors);
  Py_DECREF(items);
  return made;
}

static PyObject *make_item(const void *items, size_t index) {
  return value_from_tensor(((tn_tensor *const *)items)[index]);
}

PyObject *value_from_tensor(tn_tensor *tensor) {
  tn_dtype type = tn_tensor_type(tensor);
  if (type < TN_SEQUENCE) return array_from_tensor(tensor);
  size_t count = tn_tensor_count(tensor);
  if (type == TN_OPTIONAL) return count ? make_item(tn_tensor_data(tensor), 0) : Py_NewRef(Py_None);
  PyObject *items = tuple_from_items(tn_tensor_data(tensor), count, make_item);
  if (!items) return NULL;
  PyObject *value = type == TN_SEQUENCE ? PySequence_List(items)
                                        : PyObject_CallMethod(arrays_module, "mapping", "O", items);
  Py_DECREF(items);
  return value;
}

PyObject *type_from_port(const tn_port_info *port) {
  if (!port || port->type < TN_SEQUENCE)
    return PyUnicode_FromFormat("tensor(%s)", tn_dtype_onnx_name(port ? port->type : TN_UNDEFINED));
  PyObject *inner = type_from_port(port->inner);
  if (!inner) return NULL;
  PyObject *type =
      port->type == TN_MAP
          ? PyUnicode_FromFormat("map(%s,%U)", tn_dtype_onnx_name(port->key_type), inner)
          : PyUnicode_FromFormat(port->type == TN_SEQUENCE ? "seq(%U)" : "optional(%U)", inner);
  Py_DECREF(inner);
  return type;
}
