// Sequences, optionals and maps, which onnxruntime spells as lists, None and dicts.
#include <string.h>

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

static PyObject *list_from_tensor(tn_tensor *tensor) {
  PyObject *array = array_from_tensor(tensor);
  PyObject *list = array ? PyObject_CallMethod(array, "tolist", NULL) : NULL;
  Py_XDECREF(array);
  return list;
}

// The maps of a sequence mostly have the same keys, which are then made and sorted once.
typedef struct map_keys {
  const tn_tensor *tensor;
  PyObject *order;  // A list of each key with its position, sorted as onnxruntime gives them.
} map_keys;

static bool are_same_keys(const tn_tensor *a, const tn_tensor *b) {
  size_t count = tn_tensor_count(a);
  tn_dtype type = tn_tensor_type(a);
  if (!b || type != tn_tensor_type(b) || count != tn_tensor_count(b)) return false;
  if (type != TN_STRING)
    return !memcmp(tn_tensor_data(a), tn_tensor_data(b), count * tn_dtype_size(type));
  const tn_bytes *first = tn_tensor_data(a), *second = tn_tensor_data(b);
  for (size_t i = 0; i < count; i++)
    if (first[i].size != second[i].size ||
        memcmp(first[i].data, second[i].data, first[i].size) != 0)
      return false;
  return true;
}

static bool take_keys(map_keys *keys, tn_tensor *tensor) {
  if (are_same_keys(tensor, keys->tensor)) return true;
  Py_XDECREF(keys->order);
  *keys = (map_keys){tensor, list_from_tensor(tensor)};
  for (Py_ssize_t i = 0; keys->order && i < PyList_Size(keys->order); i++) {
    PyObject *pair = Py_BuildValue("On", PyList_GetItem(keys->order, i), i);
    if (!pair || PyList_SetItem(keys->order, i, pair) < 0) return false;
  }
  return keys->order && PyList_Sort(keys->order) == 0;
}

static PyObject *dict_from_map(const tn_tensor *map, map_keys *keys) {
  tn_tensor *const *parts = tn_tensor_data(map);
  if (!take_keys(keys, parts[0])) return NULL;
  const float *scores = tn_tensor_type(parts[1]) == TN_FLOAT32 ? tn_tensor_data(parts[1]) : NULL;
  PyObject *others = scores ? NULL : list_from_tensor(parts[1]);
  PyObject *dict = scores || others ? PyDict_New() : NULL;
  for (Py_ssize_t i = 0; dict && i < PyList_Size(keys->order); i++) {
    PyObject *pair = PyList_GetItem(keys->order, i);
    Py_ssize_t position = PyLong_AsSsize_t(PyTuple_GetItem(pair, 1));
    PyObject *value =
        scores ? PyFloat_FromDouble(scores[position]) : PySequence_GetItem(others, position);
    if (!value || PyDict_SetItem(dict, PyTuple_GetItem(pair, 0), value) < 0) Py_CLEAR(dict);
    Py_XDECREF(value);
  }
  Py_XDECREF(others);
  return dict;
}

static PyObject *value_with_keys(tn_tensor *tensor, map_keys *keys) {
  tn_dtype type = tn_tensor_type(tensor);
  if (type < TN_SEQUENCE) return array_from_tensor(tensor);
  if (type == TN_MAP) return dict_from_map(tensor, keys);
  tn_tensor *const *items = tn_tensor_data(tensor);
  Py_ssize_t count = (Py_ssize_t)tn_tensor_count(tensor);
  if (type == TN_OPTIONAL) return count ? value_with_keys(items[0], keys) : Py_NewRef(Py_None);
  PyObject *list = PyList_New(count);
  for (Py_ssize_t i = 0; list && i < count; i++) {
    PyObject *item = value_with_keys(items[i], keys);
    if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
  }
  return list;
}

PyObject *value_from_tensor(tn_tensor *tensor) {
  map_keys keys = {0};
  PyObject *value = value_with_keys(tensor, &keys);
  Py_XDECREF(keys.order);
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
