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

static PyObject *make_finding(const void *findings, size_t index) {
  const tn_finding *finding = &((const tn_finding *)findings)[index];
  return Py_BuildValue("NO&O&O&O&n", PyBool_FromLong(finding->is_note), text_from_string,
                       finding->message, text_from_string, finding->node.name, text_from_string,
                       finding->node.op_type, text_from_string, finding->graph,
                       (Py_ssize_t)finding->repeats);
}

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *handle) {
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  tn_check_result *result;
  library_call call = {0};
  call_release_gil(&call);
  PyObject *findings = NULL;
  if (call_finish(&call, tn_check(model, &result)))
    findings = tuple_from_items(result->findings, result->finding_count, make_finding);
  tn_check_result_free(result);
  return findings;
}

PyMethodDef inspection_functions[] = {{"check", check, METH_O}, {"ops", ops, METH_VARARGS}, {NULL}};
