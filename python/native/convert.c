// The command convert.
#include "native.h"

// Lends the library the arrays in a tuple, each under the name at its position.
typedef struct loan {
  tn_named_tensor *tensors;
  PyObject **keepers;
  size_t count;
} loan;

static bool lend(tn_context *context, PyObject *names, PyObject *arrays, loan *lent) {
  size_t count;
  const char **strings = strings_from_tuple(names, &count);
  if (!strings) return false;
  lent->tensors = PyMem_Calloc(count + 1, sizeof *lent->tensors);
  lent->keepers = (PyObject **)PyMem_Calloc(count + 1, sizeof(PyObject *));
  bool is_fine = lent->tensors && lent->keepers;
  if (!is_fine) PyErr_NoMemory();
  for (size_t i = 0; is_fine && i < count; i++) {
    PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)i);
    lent->tensors[lent->count++].name = strings[i];
    is_fine = array && tensor_from_value(context, array, TN_UNDEFINED, &lent->tensors[i].tensor,
                                         &lent->keepers[i]);
  }
  PyMem_Free((void *)strings);
  return is_fine;
}

static void end_loan(loan *lent) {
  for (size_t i = 0; i < lent->count; i++) {
    tn_tensor_release(lent->tensors[i].tensor);
    Py_XDECREF(lent->keepers[i]);
  }
  PyMem_Free(lent->tensors);
  PyMem_Free((void *)lent->keepers);
}

static PyObject *run_convert(PyObject *handle, tn_model *model, const tn_convert_options *options) {
  tn_model *converted;
  tn_self_check check;
  library_call call = {0};
  call_release_gil(&call);
  if (call_finish(&call, tn_convert_model(model, options, &converted, &check)))
    return Py_BuildValue("NN", handle_from_model(converted, PyCapsule_GetContext(handle)),
                         tuple_from_self_check(&check));
  tn_model_free(converted);
  return NULL;
}

static PyObject *convert(PyObject *Py_UNUSED(module), PyObject *arguments) {
  enum { SHAPES, RENAMES, VALUES, NAMES, ARRAYS, TUPLES };
  PyObject *handle;
  PyObject *tuples[TUPLES];
  tn_convert_options options = {0};
  int checks;
  if (!PyArg_ParseTuple(arguments, "OiiOOOOOp", &handle, &options.opset, &options.ml_opset,
                        &tuples[SHAPES], &tuples[RENAMES], &tuples[VALUES], &tuples[NAMES],
                        &tuples[ARRAYS], &checks))
    return NULL;
  options.no_check = !checks;
  tn_model *model = model_of(handle);
  if (model) options.shapes = strings_from_tuple(tuples[SHAPES], &options.shape_count);
  if (options.shapes) options.renames = strings_from_tuple(tuples[RENAMES], &options.rename_count);
  if (options.renames) options.values = strings_from_tuple(tuples[VALUES], &options.value_count);
  loan lent = {0};
  PyObject *result = NULL;
  if (options.values &&
      lend(context_of(PyCapsule_GetContext(handle)), tuples[NAMES], tuples[ARRAYS], &lent)) {
    options.tensors = lent.tensors;
    options.tensor_count = lent.count;
    result = run_convert(handle, model, &options);
  }
  end_loan(&lent);
  PyMem_Free((void *)options.shapes);
  PyMem_Free((void *)options.renames);
  PyMem_Free((void *)options.values);
  return result;
}

PyMethodDef convert_functions[] = {{"convert", convert, METH_VARARGS}, {NULL}};
