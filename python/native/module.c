// The module itself, its exceptions and its contexts.
#include "native.h"

#define CONTEXT_HANDLE "tenon.context"

static PyObject *errors_module;

static const char *exception_name(tn_code code) {
  switch (code) {
    case TN_BAD_ARGUMENT: return "ArgumentError";
    case TN_BAD_MODEL: return "ModelError";
    case TN_BAD_INPUT: return "InputError";
    case TN_UNSUPPORTED: return "UnsupportedError";
    case TN_IO_ERROR: return "FileError";
    case TN_OUT_OF_MEMORY: return "OutOfMemoryError";
    case TN_OVER_LIMIT: return "LimitError";
    case TN_CANCELLED: return "CancelledError";
    case TN_OK: break;
  }
  return "Error";
}

bool succeeded(tn_status status) {
  if (!status) return true;
  PyObject *type = PyObject_GetAttrString(errors_module, exception_name(tn_status_code(status)));
  if (type) PyErr_Format(type, "%s", tn_status_message(status));
  Py_XDECREF(type);
  tn_status_free(status);
  return false;
}

tn_context *context_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, CONTEXT_HANDLE); }

PyObject *handle_create(void *pointer, const char *name, PyObject *context,
                        PyCapsule_Destructor destructor) {
  PyObject *handle = PyCapsule_New(pointer, name, destructor);
  if (handle) PyCapsule_SetContext(handle, Py_NewRef(context));
  return handle;
}

void release_context(PyObject *handle) { Py_DecRef(PyCapsule_GetContext(handle)); }

static void free_context(PyObject *capsule) {
  tn_context_free(context_of(capsule));
  release_context(capsule);
}

static PyObject *create_context(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  tn_context *context;
  if (!succeeded(tn_context_create(NULL, &context))) return NULL;
  // Where other handles hold their context, this one holds a list of its Python operators.
  PyObject *operators = PyList_New(0);
  PyObject *capsule =
      operators ? handle_create(context, CONTEXT_HANDLE, operators, free_context) : NULL;
  Py_XDECREF(operators);
  if (!capsule) tn_context_free(context);
  return capsule;
}

static PyObject *context_isa(PyObject *Py_UNUSED(module), PyObject *capsule) {
  const tn_context *context = context_of(capsule);
  return context ? text_from_string(tn_context_isa(context)) : NULL;
}

static PyMethodDef context_functions[] = {
    {"create_context", create_context, METH_NOARGS},
    {"context_isa", context_isa, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._native", .m_size = -1,
                                 .m_methods = context_functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  errors_module = PyImport_ImportModule("tenon._errors");
  if (!errors_module || !arrays_initialize()) return NULL;
  PyMethodDef *const tables[] = {
      command_functions,  debugging_functions, cutting_functions,
      edit_functions,     graph_functions,     inspection_functions,
      listing_functions,  model_functions,     operator_functions,
      optimize_functions, convert_functions,   session_functions,
      shape_functions,    picture_functions,   NULL,
  };
  PyObject *module = PyModule_Create(&definition);
  for (PyMethodDef *const *table = tables; module && *table; table++)
    if (PyModule_AddFunctions(module, *table) < 0) Py_CLEAR(module);
  if (module && PyModule_AddStringConstant(module, "version", tn_version()) < 0) Py_CLEAR(module);
  return module;
}
