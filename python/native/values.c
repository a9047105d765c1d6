// Strings and tuples, between C and Python.
#include <string.h>

#include "native.h"

PyObject *text_from_bytes(tn_bytes bytes) {
  return PyUnicode_DecodeUTF8(bytes.data, (Py_ssize_t)bytes.size, "surrogateescape");
}

PyObject *text_from_string(const char *string) {
  return string ? text_from_bytes((tn_bytes){string, strlen(string)}) : Py_NewRef(Py_None);
}

const char *string_from_text(PyObject *text) {
  if (!PyUnicode_Check(text)) {
    PyErr_Format(PyExc_TypeError, "a name must be a str, not %R", text);
    return NULL;
  }
  Py_ssize_t size;
  const char *string = PyUnicode_AsUTF8AndSize(text, &size);
  if (!string || strlen(string) == (size_t)size) return string;
  PyErr_Format(PyExc_ValueError, "the name %R has an embedded null character", text);
  return NULL;
}

int parse_optional_path(PyObject *bytes, const char **path) {
  *path = NULL;
  return bytes == Py_None || PyArg_Parse(bytes, "y", path);
}

const char **strings_from_tuple(PyObject *tuple, size_t *count) {
  Py_ssize_t size = PyTuple_Size(tuple);
  if (size < 0) return NULL;
  char **strings = PyMem_Calloc(size, sizeof *strings);
  if (!strings) {
    PyErr_NoMemory();
    return NULL;
  }
  for (Py_ssize_t i = 0; i < size; i++) {
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &strings[i], NULL) < 0) {
      PyMem_Free(strings);
      return NULL;
    }
  }
  *count = size;
  return (const char **)strings;
}

PyObject *tuple_from_items(const void *items, size_t count,
                           PyObject *(*make)(const void *items, size_t index)) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject *item = make(items, i);
    if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *make_dim(const void *dims, size_t index) {
  return PyLong_FromLongLong(((const int64_t *)dims)[index]);
}

PyObject *tuple_from_dims(int rank, const int64_t *dims) {
  return tuple_from_items(dims, rank < 0 ? 0 : rank, make_dim);
}

static PyObject *make_port_dim(const void *port, size_t index) {
  const tn_port_info *info = port;
  if (info->dims[index] >= 0) return PyLong_FromLongLong(info->dims[index]);
  return text_from_string(info->dim_names ? info->dim_names[index] : NULL);
}

PyObject *tuple_from_port_dims(const tn_port_info *port) {
  return tuple_from_items(port, port->rank < 0 ? 0 : port->rank, make_port_dim);
}
