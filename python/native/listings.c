// The commands that list what a model holds: display, print and stat.
#include <errno.h>

#include "native.h"

// A stream that hands its bytes to a Python function, for a call that runs without the GIL.
typedef struct python_stream {
  library_call call;
  PyObject *write;
  FILE *file;
} python_stream;

static ssize_t pass_to_python(void *state, const char *data, size_t size) {
  python_stream *stream = state;
  if (!stream->call.raised) {
    call_take_gil(&stream->call);
    if (PyErr_CheckSignals() == 0)
      Py_XDECREF(PyObject_CallFunction(stream->write, "y#", data, (Py_ssize_t)size));
    call_release_gil(&stream->call);
  }
  errno = ECANCELED;
  return stream->call.raised ? 0 : (ssize_t)size;
}

static bool start_stream(python_stream *stream) {
  stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = pass_to_python});
  if (stream->file)
    call_release_gil(&stream->call);
  else
    PyErr_NoMemory();
  return stream->file;
}

static bool finish_stream(python_stream *stream, tn_status status) {
  (void)fclose(stream->file);
  return call_finish(&stream->call, status);
}

static PyObject *make_display_row(const void *rows, size_t index) {
  const tn_display_row *row = &((const tn_display_row *)rows)[index];
  return Py_BuildValue("iO&sO&sO&O&O&O&ss", row->level, text_from_string, row->name, row->kind,
                       text_from_string, row->type, row->elem_type, text_from_string, row->shape,
                       text_from_string, row->domain, text_from_string, row->inputs,
                       text_from_string, row->outputs, row->input_types, row->output_types);
}

static PyObject *display_fields(const tn_display_result *result) {
  return Py_BuildValue(
      "NKKNnnn", tuple_from_items(result->rows, result->row_count, make_display_row),
      (unsigned long long)result->parameters, (unsigned long long)result->bytes,
      result->multiply_adds < 0 ? text_from_string(result->multiply_adds_formula)
                                : PyLong_FromLongLong(result->multiply_adds),
      (Py_ssize_t)result->uncounted_products, (Py_ssize_t)result->loops_counted_once,
      (Py_ssize_t)result->uninferred_nodes);
}

static PyObject *display(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *save;
  int is_fixed;
  int tab;
  python_stream stream = {0};
  if (!PyArg_ParseTuple(arguments, "OO&piO", &handle, parse_optional_path, &save, &is_fixed, &tab,
                        &stream.write))
    return NULL;
  tn_model *model = model_of(handle);
  if (!model || !start_stream(&stream)) return NULL;
  tn_display_result *result;
  tn_status status = tn_display(model, &result);
  if (!status)
    status = is_fixed ? tn_display_result_write_fixed(result, tab, stream.file)
                      : tn_display_result_write(result, TN_REPORT_TEXT, stream.file);
  if (!status && save) status = tn_display_result_save(result, save);
  PyObject *fields = finish_stream(&stream, status) ? display_fields(result) : NULL;
  tn_display_result_free(result);
  return fields;
}

static bool parse_print_options(PyObject *tuple, tn_print_options *options) {
  const char *format;
  int external;
  if (!PyArg_Parse(tuple, "(spz)", &format, &external, &options->message)) return false;
  options->skip_external = !external;
  return succeeded(tn_print_format_from_name(format, &options->format));
}

static PyObject *print(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *subject;
  PyObject *chosen;
  python_stream stream = {0};
  tn_print_options options = {0};
  if (!PyArg_ParseTuple(arguments, "OOO", &subject, &chosen, &stream.write) ||
      !parse_print_options(chosen, &options))
    return NULL;
  model_source source = {0};
  tn_model *model = NULL;
  if (PyTuple_Check(subject) ? !parse_model_source(subject, &source) : !(model = model_of(subject)))
    return NULL;
  if (!start_stream(&stream)) return NULL;
  tn_status status =
      model ? tn_print(model, &options, stream.file)
      : source.path
          ? tn_print_file(source.context, source.path, &options, stream.file)
          : tn_print_bytes(source.context, source.data, (size_t)source.size, &options, stream.file);
  return finish_stream(&stream, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *make_count(const void *counts, size_t index) {
  return PyLong_FromUnsignedLongLong(((const uint64_t *)counts)[index]);
}

static PyObject *make_edge(const void *edges, size_t index) {
  return PyFloat_FromDouble(((const double *)edges)[index]);
}

static PyObject *make_rule(const void *rules, size_t index) {
  const tn_rule_count *rule = &((const tn_rule_count *)rules)[index];
  return Py_BuildValue("sK", rule->name, (unsigned long long)rule->count);
}

static PyObject *tensor_fields(const tn_tensor_statistics *tensor) {
  const tn_distribution *values = &tensor->values;
  size_t bins = values->has_histogram ? TN_HISTOGRAM_BINS : 0;
  return Py_BuildValue(
      "KNsddddKNNN", (unsigned long long)tensor->size, tuple_from_dims(tensor->rank, tensor->dims),
      tn_dtype_name(tensor->type), values->min, values->max, values->mean, values->median,
      (unsigned long long)values->distinct, tuple_from_items(values->counts, bins, make_count),
      tuple_from_items(values->edges, bins ? bins + 1 : 0, make_edge),
      PyBool_FromLong(tensor->is_sparse));
}

static PyObject *tree_fields(const tn_tree_statistics *trees) {
  return Py_BuildValue("sKLLKN", trees->is_classifier ? "Classifier" : "Regressor",
                       (unsigned long long)trees->trees, (long long)trees->outputs,
                       (long long)trees->max_feature, (unsigned long long)trees->features,
                       tuple_from_items(trees->rules, trees->rule_count, make_rule));
}

static PyObject *make_stat_row(const void *rows, size_t index) {
  const tn_stat_row *row = &((const tn_stat_row *)rows)[index];
  return Py_BuildValue("O&NN", text_from_string, row->name, PyBool_FromLong(row->tensor != NULL),
                       row->tensor ? tensor_fields(row->tensor) : tree_fields(row->trees));
}

static PyObject *statistics(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *output;
  if (!PyArg_ParseTuple(arguments, "OO&", &handle, parse_optional_path, &output)) return NULL;
  tn_model *model = model_of(handle);
  if (!model) return NULL;
  tn_stat_result *result;
  library_call call = {0};
  call_release_gil(&call);
  tn_status status = tn_stat(model, &result);
  if (!status && output) status = tn_stat_result_save(result, output);
  PyObject *rows = NULL;
  if (call_finish(&call, status))
    rows = tuple_from_items(result->rows, result->row_count, make_stat_row);
  tn_stat_result_free(result);
  return rows;
}

PyMethodDef listing_functions[] = {{"display", display, METH_VARARGS},
                                   {"print", print, METH_VARARGS},
                                   {"stat", statistics, METH_VARARGS},
                                   {NULL}};
