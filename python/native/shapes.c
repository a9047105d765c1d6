// Symbolic shapes.
#include "native.h"

static tn_status add_value(void *list, const tn_port_info *value) {
  PyObject *entry =
      Py_BuildValue("O&sN", text_from_string, value->name, tn_dtype_name(value->type),
                    value->rank < 0 ? Py_NewRef(Py_None) : tuple_from_port_dims(value));
  bool added = entry && PyList_Append(list, entry) == 0;
  Py_XDECREF(entry);
  return added ? NULL : tn_fail(TN_CANCELLED, "Python raised an exception");
}

static PyObject *infer_shapes(PyObject *Py_UNUSED(module), PyObject *handle) {
  tn_model *model = model_of(handle);
  PyObject *values = model ? PyList_New(0) : NULL;
  if (!values) return NULL;
  tn_status status = tn_infer_shapes(model, add_value, values);
  if (PyErr_Occurred())
    tn_status_free(status);
  else if (succeeded(status))
    return values;
  Py_DECREF(values);
  return NULL;
}

PyMethodDef shape_functions[] = {{"infer_shapes", infer_shapes, METH_O}, {NULL}};
