// The commands that look at a model without running it.
#include "native.h"

static PyObject *make_range(const void *ranges, size_t index) {
  tn_opset_range range = ((const tn_opset_range *)ranges)[index];
  return Py_BuildValue("iN", range.first,
                       range.last ? PyLong_FromLong(range.last) : Py_NewRef(Py_None));
}

static PyObject *make_row(const void *rows, size_t index) {
  const tn_operator_row *row = ((const tn_operator_row *const *)rows)[index];
  return Py_BuildValue("O&O&NinNN", text_from_string, row->domain, text_from_string, row->name,
                       tuple_from_items(row->opsets, row->opset_count, make_range), row->opset,
                       (Py_ssize_t)row->count, PyBool_FromLong(row->is_function),
                       PyBool_FromLong(row->runs));
}

static PyObject *ops(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context_handle;
  PyObject *model_handle;
  if (!PyArg_ParseTuple(arguments, "OO", &context_handle, &model_handle)) return NULL;
  tn_context *context = context_of(context_handle);
  tn_model *model = context && model_handle != Py_None ? model_of(model_handle) : NULL;
  if (PyErr_Occurred()) return NULL;
  tn_ops_result *result;
  library_call call = {0};
  call_release_gil(&call);
  PyObject *fields = NULL;
  if (call_finish(&call, tn_ops(context, model, &result)))
    fields = Py_BuildValue("NO&", tuple_from_items(result->rows, result->row_count, make_row),
                           text_from_string, result->obstacle);
  tn_ops_result_free(result);
  return fields;
}

PyMethodDef inspection_functions[] = {{"ops", ops, METH_VARARGS}, {NULL}};
