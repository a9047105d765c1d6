// Attributes, between C and Python.
#include "native.h"

PyObject *copy_to_array(tn_context *context, tn_tensor *source) {
  tn_dtype type = tn_tensor_type(source);
  if (type == TN_STRING) return array_from_tensor(source);
  tn_tensor *copy;
  if (!succeeded(tn_tensor_convert(context, source, type, &copy))) return NULL;
  PyObject *array = array_from_tensor(copy);
  tn_tensor_release(copy);
  return array;
}

static PyObject *make_item(const void *attribute, size_t index) {
  const tn_attribute_info *info = attribute;
  if (info->kind == TN_ATTRIBUTE_INT || info->kind == TN_ATTRIBUTE_INTS)
    return PyLong_FromLongLong(((const int64_t *)info->items)[index]);
  if (info->kind == TN_ATTRIBUTE_FLOAT || info->kind == TN_ATTRIBUTE_FLOATS)
    return PyFloat_FromDouble(((const float *)info->items)[index]);
  return text_from_bytes(((const tn_bytes *)info->items)[index]);
}

PyObject *value_from_attribute(tn_context *context, const tn_attribute_info *info) {
  switch (info->kind) {
    case TN_ATTRIBUTE_INT:
    case TN_ATTRIBUTE_FLOAT:
    case TN_ATTRIBUTE_STRING: return make_item(info, 0);
    case TN_ATTRIBUTE_INTS:
    case TN_ATTRIBUTE_FLOATS:
    case TN_ATTRIBUTE_STRINGS: return tuple_from_items(info, info->count, make_item);
    case TN_ATTRIBUTE_TENSOR: return copy_to_array(context, *(tn_tensor *const *)info->items);
    default:
      succeeded(tn_fail(TN_UNSUPPORTED, "the attribute '%s' is of a kind that Python is not given",
                        info->name));
      return NULL;
  }
}

static bool take_item(PyObject *item, tn_attribute_info *info, void *items, size_t index) {
  if (info->kind == TN_ATTRIBUTE_INT || info->kind == TN_ATTRIBUTE_INTS) {
    ((int64_t *)items)[index] = PyLong_AsLongLong(item);
  } else if (info->kind == TN_ATTRIBUTE_FLOAT || info->kind == TN_ATTRIBUTE_FLOATS) {
    ((float *)items)[index] = (float)PyFloat_AsDouble(item);
  } else {
    const char *data = PyBytes_AsString(item);
    if (data) ((tn_bytes *)items)[index] = (tn_bytes){data, PyBytes_Size(item)};
  }
  return !PyErr_Occurred();
}

bool set_attribute(tn_context *context, tn_node *node, tn_attribute_info info, PyObject *items) {
  info.count = PyTuple_Size(items);
  tn_tensor *tensor = NULL;
  PyObject *keeper = NULL;
  void *memory = PyMem_Calloc(info.count + 1, sizeof(tn_bytes));
  if (!memory) PyErr_NoMemory();
  bool is_taken = memory != NULL;
  info.items = info.kind == TN_ATTRIBUTE_TENSOR ? &tensor : memory;
  for (size_t i = 0; is_taken && i < info.count; i++) {
    PyObject *item = PyTuple_GetItem(items, (Py_ssize_t)i);
    is_taken = info.kind == TN_ATTRIBUTE_TENSOR
                   ? tensor_from_value(context, item, TN_UNDEFINED, &tensor, &keeper)
                   : take_item(item, &info, memory, i);
  }
  is_taken = is_taken && succeeded(tn_edit_set_attribute(node, &info));
  tn_tensor_release(tensor);
  Py_XDECREF(keeper);
  PyMem_Free(memory);
  return is_taken;
}
