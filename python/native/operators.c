// Registering users' operators, and calling those that are Python functions. Such an operator's
// `detail` is a _operators.PythonOperator, which the context's capsule keeps alive.
#include <string.h>

#include "native.h"

typedef struct attribute_list {
  const tn_attribute_info *items;
  size_t count;
} attribute_list;

static tn_status decode(const tn_decoder *decoder, void *params) {
  attribute_list *list = params;
  return tn_decode_attributes(decoder, &list->items, &list->count);
}

static PyObject *make_attribute(const void *call, size_t index) {
  const tn_attribute_info *info = &((const attribute_list *)tn_call_params(call))->items[index];
  PyObject *value = value_from_attribute(tn_call_context(call), info);
  return value ? Py_BuildValue("O&N", text_from_string, info->name, value) : NULL;
}

static PyObject *make_input_array(const void *call, size_t index) {
  tn_input_info input = tn_call_input(call, index);
  if (!input.type) return Py_NewRef(Py_None);
  tn_context *context = tn_call_context(call);
  tn_tensor *view;
  if (!succeeded(tn_tensor_wrap(context, input.type, input.rank, input.dims, input.data, &view)))
    return NULL;
  PyObject *array = copy_to_array(context, view);
  tn_tensor_release(view);
  return array;
}

static PyObject *make_input_type(const void *call, size_t index) {
  tn_input_info input = tn_call_input(call, index);
  if (!input.type) return Py_NewRef(Py_None);
  return Py_BuildValue("sN", tn_dtype_name(input.type), tuple_from_dims(input.rank, input.dims));
}

// A size is a tn_dim, None for an unknown one, or a tuple of a size, an operation and a size.
static bool evaluate_size(const tn_call *call, PyObject *size, tn_dim *dim) {
  if (!PyTuple_Check(size)) {
    *dim = size == Py_None ? tn_size_unknown(call) : PyLong_AsLongLong(size);
    return !PyErr_Occurred();
  }
  PyObject *left, *right;
  int operation;
  if (!PyArg_ParseTuple(size, "OiO", &left, &operation, &right) || Py_EnterRecursiveCall(""))
    return false;
  tn_dim other = 0;
  bool done = evaluate_size(call, left, dim) && evaluate_size(call, right, &other);
  Py_LeaveRecursiveCall();
  if (done) *dim = tn_size_combine(call, *dim, (tn_size_operation)operation, other);
  return done;
}

// These two return the library's errors, and leave Python's as an exception.
static tn_status take_type(const tn_call *call, size_t index, PyObject *result) {
  const char *type_name;
  PyObject *shape;
  if (!PyArg_ParseTuple(result, "sO!", &type_name, &PyTuple_Type, &shape)) return NULL;
  tn_dtype type = tn_dtype_from_name(type_name);
  if (!type) return tn_fail(TN_BAD_MODEL, "its shape rule gave the unknown type %s", type_name);
  tn_dim dims[TN_MAX_RANK];
  int rank = (int)PyTuple_Size(shape);
  for (int i = 0; i < rank && i < TN_MAX_RANK; i++)
    if (!evaluate_size(call, PyTuple_GetItem(shape, i), &dims[i])) return NULL;
  return tn_call_set_output(call, index, type, rank, dims);
}

static tn_status copy_strings(const tn_call *call, tn_bytes *strings, size_t count) {
  for (size_t i = 0; i < count; i++) {
    void *characters;
    tn_status status = tn_call_scratch(call, strings[i].size, &characters);
    if (status) return status;
    if (strings[i].size) strings[i].data = memcpy(characters, strings[i].data, strings[i].size);
  }
  return NULL;
}

static tn_status copy_to_output(const tn_call *call, size_t index, const tn_tensor *tensor) {
  tn_dtype type = tn_tensor_type(tensor);
  size_t count = tn_tensor_count(tensor);
  void *data;
  tn_status status = tn_call_allocate_output(call, index, type, tn_tensor_rank(tensor),
                                             tn_tensor_dims(tensor), &data);
  if (status || !count) return status;
  memcpy(data, tn_tensor_data(tensor), count * tn_dtype_size(type));
  return type == TN_STRING ? copy_strings(call, data, count) : NULL;
}

static tn_status take_array(const tn_call *call, size_t index, PyObject *result) {
  tn_tensor *tensor = NULL;
  PyObject *keeper = NULL;
  tn_status status = NULL;
  if (tensor_from_value(tn_call_context(call), result, TN_UNDEFINED, &tensor, &keeper))
    status = copy_to_output(call, index, tensor);
  tn_tensor_release(tensor);
  Py_XDECREF(keeper);
  return status;
}

static PyObject *call_method(const tn_call *call, const char *method,
                             PyObject *(*make_input)(const void *call, size_t index)) {
  PyObject *inputs = tuple_from_items(call, tn_call_input_count(call), make_input);
  if (!inputs) return NULL;
  size_t count = ((const attribute_list *)tn_call_params(call))->count;
  return PyObject_CallMethod((PyObject *)tn_call_detail(call), method, "NN", inputs,
                             tuple_from_items(call, count, make_attribute));
}

// The library calls operators on the thread that called it, so an exception waits in that thread's
// state until call_finish raises it. Nothing in between passes over a cancellation.
static tn_status call_python(const tn_call *call, const char *method,
                             PyObject *(*make_input)(const void *call, size_t index),
                             tn_status (*take)(const tn_call *call, size_t index, PyObject *)) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *results = PyErr_Occurred() ? NULL : call_method(call, method, make_input);
  tn_status status = NULL;
  for (size_t i = 0; !status && !PyErr_Occurred() && i < tn_call_output_count(call); i++)
    status = (Py_ssize_t)i < PyTuple_Size(results)
                 ? take(call, i, PyTuple_GetItem(results, (Py_ssize_t)i))
                 : tn_fail(TN_BAD_MODEL, "it gave no output %zu", i);
  Py_XDECREF(results);
  if (!status && PyErr_Occurred()) status = tn_fail(TN_CANCELLED, "it raised an exception");
  PyGILState_Release(gil);
  return status;
}

static tn_status infer(const tn_call *call) {
  return call_python(call, "infer", make_input_type, take_type);
}

static tn_status run(const tn_call *call) {
  return call_python(call, "run", make_input_array, take_array);
}

static PyObject *register_operator(PyObject *Py_UNUSED(module), PyObject *arguments) {
  // Being dynamic lets a shape rule leave sizes unknown.
  tn_operator op = {TN_OPERATOR("", 1), .flags = TN_OPERATOR_DYNAMIC,
                    TN_DECODER(decode, attribute_list), .run = run};
  PyObject *handle, *definition;
  int has_shape_rule, is_pure;
  if (!PyArg_ParseTuple(arguments, "OOsszpp", &handle, &definition, &op.domain, &op.name,
                        &op.signature, &has_shape_rule, &is_pure))
    return NULL;
  tn_context *context = context_of(handle);
  if (!context || PyList_Append(PyCapsule_GetContext(handle), definition) < 0) return NULL;
  op.detail = definition;
  if (has_shape_rule) op.infer = infer;
  if (!is_pure) op.flags |= TN_OPERATOR_RANDOM;
  return succeeded(tn_register_operator(context, &op)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *register_functions(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *data, *path;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "Oy#O&", &handle, &data, &size, parse_optional_path, &path))
    return NULL;
  tn_context *context = context_of(handle);
  return context && succeeded(tn_register_function_bytes(context, data, size, path))
             ? Py_NewRef(Py_None)
             : NULL;
}

static PyObject *register_plugin(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *handle;
  const char *path;
  if (!PyArg_ParseTuple(arguments, "Oy", &handle, &path)) return NULL;
  tn_context *context = context_of(handle);
  return context && succeeded(tn_register_plugin(context, path)) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef operator_functions[] = {
    {"register_operator", register_operator, METH_VARARGS},
    {"register_functions", register_functions, METH_VARARGS},
    {"register_plugin", register_plugin, METH_VARARGS},
    {NULL},
};
