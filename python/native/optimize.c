// The command optimize.
#include "native.h"

PyObject *tuple_from_self_check(const tn_self_check *check) {
  return Py_BuildValue("sdO&", tn_self_check_verdict_name(check->verdict), check->error,
                       text_from_string, check->summary);
}

static PyObject *make_operator(const void *operators, size_t index) {
  const tn_operator_change *change = &((const tn_operator_change *)operators)[index];
  return Py_BuildValue("O&nn", text_from_string, change->name, (Py_ssize_t)change->before,
                       (Py_ssize_t)change->after);
}

static PyObject *make_repair(const void *repairs, size_t index) {
  return Py_BuildValue("sn", tn_repair_name((tn_repair_kind)index),
                       (Py_ssize_t)((const size_t *)repairs)[index]);
}

static PyObject *optimize(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  double max_growth;
  int checks;
  if (!PyArg_ParseTuple(arguments, "Odp", &handle, &max_growth, &checks)) return NULL;
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  tn_optimize_options options = {max_growth, max_growth == 0, !checks};
  tn_model *optimized;
  tn_optimize_result *result;
  library_call call = {0};
  call_release_gil(&call);
  PyObject *fields = NULL;
  if (call_finish(&call, tn_optimize(model, &options, &optimized, &result)))
    fields = Py_BuildValue(
        "NN(KK)NN", handle_from_model(optimized, PyCapsule_GetContext(handle)),
        tuple_from_items(result->operators, result->operator_count, make_operator),
        (unsigned long long)result->bytes_before, (unsigned long long)result->bytes_after,
        tuple_from_items(result->repairs, TN_REPAIR_KIND_COUNT, make_repair),
        tuple_from_self_check(&result->check));
  else
    tn_model_free(optimized);
  tn_optimize_result_free(result);
  return fields;
}

PyMethodDef optimize_functions[] = {{"optimize", optimize, METH_VARARGS}, {NULL}};
