// The commands that draw: plot and view.
#include <stdlib.h>

#include "native.h"

static PyObject *make_row(const void *rows, size_t index) {
  const tn_plot_row *row = &((const tn_plot_row *)rows)[index];
  return Py_BuildValue(
      "NO&O&O&Ndnd",
      row->node_index < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(row->node_index),
      text_from_string, row->op_type, text_from_string, row->provider, text_from_string,
      row->input_shapes, PyBool_FromLong(row->is_first_run), row->microseconds,
      (Py_ssize_t)row->count, row->ratio);
}

static PyObject *written_text(const tn_plot_result *result, bool as_csv) {
  char *chars = NULL;
  size_t size;
  FILE *stream = open_memstream(&chars, &size);
  if (!stream) return PyErr_NoMemory();
  tn_status status = as_csv ? tn_plot_result_write_csv(result, stream)
                            : tn_plot_result_write(result, TN_REPORT_TEXT, stream);
  bool failed = ferror(stream);
  failed |= fclose(stream) != 0;
  PyObject *text = NULL;
  if (succeeded(status))
    text = failed ? PyErr_NoMemory() : text_from_bytes((tn_bytes){chars, size});
  free(chars);
  return text;
}

static PyObject *plot(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *context_handle;
  const char *profile;
  const char *kind;
  int with_shape;
  tn_plot_options options = {0};
  if (!PyArg_ParseTuple(arguments, "OyspO&O&O&", &context_handle, &profile, &kind, &with_shape,
                        parse_optional_path, &options.title, parse_optional_path, &options.table,
                        parse_optional_path, &options.picture))
    return NULL;
  options.with_shape = with_shape;
  tn_context *context = context_of(context_handle);
  if (!context || !succeeded(tn_plot_kind_from_name(kind, &options.kind))) return NULL;
  tn_plot_result *result;
  library_call call = {0};
  call_release_gil(&call);
  bool plotted = call_finish(&call, tn_plot(context, profile, &options, &result));
  PyObject *csv = plotted ? written_text(result, true) : NULL;
  PyObject *bars = csv ? written_text(result, false) : NULL;
  PyObject *fields = NULL;
  if (bars)
    fields = Py_BuildValue("NnOO", tuple_from_items(result->rows, result->row_count, make_row),
                           (Py_ssize_t)result->run_count, csv, bars);
  Py_XDECREF(csv);
  Py_XDECREF(bars);
  tn_plot_result_free(result);
  return fields;
}

static PyObject *view(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *page;
  tn_view_options options = {0};
  if (!PyArg_ParseTuple(arguments, "OyO&O&", &handle, &page, parse_optional_path, &options.profile,
                        parse_optional_path, &options.title))
    return NULL;
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  tn_view_summary summary;
  library_call call = {0};
  call_release_gil(&call);
  if (!call_finish(&call, tn_view_model(model, page, &options, &summary))) return NULL;
  return Py_BuildValue("nnn", (Py_ssize_t)summary.node_count, (Py_ssize_t)summary.step_count,
                       (Py_ssize_t)summary.unplaced_step_count);
}

PyMethodDef picture_functions[] = {
    {"plot", plot, METH_VARARGS}, {"view", view, METH_VARARGS}, {NULL}};
