// NumPy arrays to and from tensors, through the buffer protocol. The usual case is handled here,
// and all others by tenon/_arrays.py.
#include "native.h"

PyObject *arrays_module;
static PyObject *ndarray_type, *memory_type;
static PyObject *numpy_dtypes[TN_DTYPE_COUNT];  // Each is looked up when it is first met.

// The base of an output array: it holds a tensor and lends its bytes.
typedef struct tensor_memory {
  PyObject header;
  tn_tensor *tensor;
} tensor_memory;

static int lend_memory(PyObject *self, Py_buffer *view, int flags) {
  const tn_tensor *tensor = ((tensor_memory *)self)->tensor;
  size_t size = tn_tensor_count(tensor) * tn_dtype_size(tn_tensor_type(tensor));
  return PyBuffer_FillInfo(view, self, tn_tensor_data(tensor), (Py_ssize_t)size, 0, flags);
}

static void free_memory(PyObject *self) {
  tn_tensor_release(((tensor_memory *)self)->tensor);
  PyObject *type = (PyObject *)Py_TYPE(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

bool arrays_initialize(void) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, lend_memory}, {Py_tp_dealloc, free_memory}, {0}};
  static PyType_Spec spec = {.name = "tenon._native.TensorMemory",
                             .basicsize = sizeof(tensor_memory),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             .slots = slots};
  return (arrays_module = PyImport_ImportModule("tenon._arrays")) &&
         (ndarray_type = PyObject_GetAttrString(arrays_module, "ndarray")) &&
         (memory_type = PyType_FromSpec(&spec));
}

// NumPy puts a prefix on the format of a swapped or unaligned array, so those are TN_UNDEFINED.
static tn_dtype type_from_format(const char *format) {
  if (!format[0] || format[1]) return TN_UNDEFINED;
  switch (format[0]) {
    case '?': return TN_BOOL;
    case 'b': return TN_INT8;
    case 'B': return TN_UINT8;
    case 'h': return TN_INT16;
    case 'H': return TN_UINT16;
    case 'i': return TN_INT32;
    case 'I': return TN_UINT32;
    case 'l': return sizeof(long) == 8 ? TN_INT64 : TN_INT32;
    case 'L': return sizeof(long) == 8 ? TN_UINT64 : TN_UINT32;
    case 'q': return TN_INT64;
    case 'Q': return TN_UINT64;
    case 'e': return TN_FLOAT16;
    case 'f': return TN_FLOAT32;
    case 'd': return TN_FLOAT64;
    default: return TN_UNDEFINED;
  }
}

// Releases the view: an array's memory stays in place for as long as the array has a reference.
static bool tensor_from_view(tn_context *context, tn_dtype type, Py_buffer *view,
                             tn_tensor **tensor) {
  int64_t dims[PyBUF_MAX_NDIM];
  for (int i = 0; i < view->ndim; i++) dims[i] = view->shape[i];
  tn_status status = tn_tensor_wrap(context, type, view->ndim, dims, view->buf, tensor);
  PyBuffer_Release(view);
  return succeeded(status);
}

// `array` is an array of bytes objects. The tensor gets copies.
static bool tensor_from_strings(tn_context *context, PyObject *array, tn_tensor **tensor) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) < 0) return false;
  int64_t dims[PyBUF_MAX_NDIM];
  for (int i = 0; i < view.ndim; i++) dims[i] = view.shape[i];
  size_t count = view.len / sizeof(PyObject *);
  tn_bytes *strings = PyMem_Calloc(count, sizeof *strings);
  for (size_t i = 0; strings && i < count; i++) {
    PyObject *bytes = ((PyObject **)view.buf)[i];
    strings[i] = (tn_bytes){PyBytes_AsString(bytes), PyBytes_Size(bytes)};
  }
  if (!strings) PyErr_NoMemory();
  bool made =
      strings && succeeded(tn_tensor_create_strings(context, view.ndim, dims, strings, tensor));
  PyMem_Free(strings);
  PyBuffer_Release(&view);
  return made;
}

bool tensor_from_value(tn_context *context, PyObject *value, tn_dtype wanted, tn_tensor **tensor,
                       PyObject **keeper) {
  Py_buffer view;
  if (PyObject_TypeCheck(value, (PyTypeObject *)ndarray_type)) {
    if (PyObject_GetBuffer(value, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0) {
      tn_dtype type = type_from_format(view.format);
      if (type != TN_UNDEFINED) {
        *keeper = Py_NewRef(value);
        return tensor_from_view(context, type, &view, tensor);
      }
      PyBuffer_Release(&view);
    }
    PyErr_Clear();
  }

  *keeper = PyObject_CallMethod(arrays_module, "prepare", "Oz", value,
                                wanted == TN_UNDEFINED ? NULL : tn_dtype_name(wanted));
  PyObject *array;
  const char *type_name;
  if (!*keeper || !PyArg_ParseTuple(*keeper, "Os", &array, &type_name)) return false;
  tn_dtype type = tn_dtype_from_name(type_name);
  if (type == TN_UNDEFINED)
    return succeeded(
        tn_fail(TN_BAD_INPUT, "an array holds %s, which Tenon does not run", type_name));
  if (type == TN_STRING) return tensor_from_strings(context, array, tensor);
  // No format is asked for, because the types of ml_dtypes have none.
  return PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) == 0 &&
         tensor_from_view(context, type, &view, tensor);
}

static PyObject *make_string(const void *strings, size_t index) {
  return text_from_bytes(((const tn_bytes *)strings)[index]);
}

static PyObject *array_with_shape(tn_tensor *tensor, PyObject *shape) {
  tn_dtype type = tn_tensor_type(tensor);
  if (type == TN_STRING)
    return PyObject_CallMethod(
        arrays_module, "strings", "NO",
        tuple_from_items(tn_tensor_data(tensor), tn_tensor_count(tensor), make_string), shape);
  if (!numpy_dtypes[type])
    numpy_dtypes[type] = PyObject_CallMethod(arrays_module, "dtype", "s", tn_dtype_name(type));
  if (!numpy_dtypes[type]) return NULL;
  tensor_memory *memory = PyObject_New(tensor_memory, (PyTypeObject *)memory_type);
  if (!memory) return NULL;
  memory->tensor = tn_tensor_retain(tensor);
  PyObject *array =
      PyObject_CallFunctionObjArgs(ndarray_type, shape, numpy_dtypes[type], memory, NULL);
  Py_DECREF(&memory->header);
  return array;
}

PyObject *array_from_tensor(tn_tensor *tensor) {
  PyObject *shape = tuple_from_dims(tn_tensor_rank(tensor), tn_tensor_dims(tensor));
  if (!shape) return NULL;
  PyObject *array = array_with_shape(tensor, shape);
  Py_DECREF(shape);
  return array;
}
