// Loading, describing and saving models.
#include "native.h"

#define MODEL_HANDLE "tenon.model"

tn_model *model_of(PyObject *handle) { return PyCapsule_GetPointer(handle, MODEL_HANDLE); }

static void free_model(PyObject *handle) {
  tn_model_free(model_of(handle));
  release_context(handle);
}

int parse_model_source(PyObject *tuple, model_source *source) {
  PyObject *content;
  int is_path;
  *source = (model_source){0};
  if (!PyArg_Parse(tuple, "(OOp)", &source->context_handle, &content, &is_path)) return false;
  if (PyCapsule_IsValid(content, MODEL_HANDLE)) {
    source->model_handle = content;
    source->context_handle = PyCapsule_GetContext(content);
  }
  if (!(source->context = context_of(source->context_handle))) return false;
  if (source->model_handle) return true;
  return is_path ? PyArg_Parse(content, "y", &source->path)
                 : PyArg_Parse(content, "y#", &source->data, &source->size);
}

PyObject *handle_from_model(tn_model *model, PyObject *context_handle) {
  PyObject *handle = handle_create(model, MODEL_HANDLE, context_handle, free_model);
  if (!handle) tn_model_free(model);
  return handle;
}

static PyObject *load_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  model_source source;
  if (!PyArg_ParseTuple(arguments, "O&", parse_model_source, &source)) return NULL;
  if (source.model_handle) return Py_NewRef(source.model_handle);
  tn_model *model = NULL;
  library_call call = {0};
  call_release_gil(&call);
  tn_status status = source.path
                         ? tn_model_load(source.context, source.path, &model)
                         : tn_model_load_bytes(source.context, source.data, source.size, &model);
  return call_finish(&call, status) ? handle_from_model(model, source.context_handle) : NULL;
}

static PyObject *copy_model(PyObject *Py_UNUSED(module), PyObject *handle) {
  tn_model *model = model_of(handle);
  tn_model *copy;
  if (!model || !succeeded(tn_model_copy(model, &copy))) return NULL;
  return handle_from_model(copy, PyCapsule_GetContext(handle));
}

static PyObject *model_bytes(PyObject *Py_UNUSED(module), PyObject *handle) {
  tn_model *model = model_of(handle);
  tn_tensor *bytes;
  if (!model || !succeeded(tn_model_save_bytes(model, &bytes))) return NULL;
  PyObject *result =
      PyBytes_FromStringAndSize(tn_tensor_data(bytes), (Py_ssize_t)tn_tensor_count(bytes));
  tn_tensor_release(bytes);
  return result;
}

static PyObject *save_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *path;
  if (!PyArg_ParseTuple(arguments, "Oy", &handle, &path)) return NULL;
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  library_call call = {0};
  call_release_gil(&call);
  return call_finish(&call, tn_model_save(model, path)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *make_metadata_entry(const void *model, size_t index) {
  const char *key;
  tn_bytes value;
  tn_model_metadata(model, index, &key, &value);
  return Py_BuildValue("O&N", text_from_string, key, text_from_bytes(value));
}

PyObject *summary_from_model(const tn_model *model) {
  tn_model_summary summary = tn_model_summarize(model);
  return Py_BuildValue(
      "NLLO&O&O&O&O&O&", tuple_from_items(model, summary.metadata_count, make_metadata_entry),
      (long long)summary.ir_version, (long long)summary.model_version, text_from_string,
      summary.producer_name, text_from_string, summary.producer_version, text_from_string,
      summary.domain, text_from_string, summary.description, text_from_string, summary.graph_name,
      text_from_string, summary.graph_description);
}

static PyObject *model_summary(PyObject *Py_UNUSED(module), PyObject *handle) {
  const tn_model *model = model_of(handle);
  return model ? summary_from_model(model) : NULL;
}

PyMethodDef model_functions[] = {
    {"load_model", load_model, METH_VARARGS}, {"save_model", save_model, METH_VARARGS},
    {"copy_model", copy_model, METH_O},       {"model_bytes", model_bytes, METH_O},
    {"model_summary", model_summary, METH_O}, {NULL},
};
