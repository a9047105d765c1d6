// What the files of the extension tenon._native share. Its functions are described in _native.pyi.
// As in Python's own API, a function that returns NULL or false has set an exception.
#ifndef TN_PYTHON_NATIVE_H
#define TN_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tenon/tenon.h"

// module.c

extern PyMethodDef session_functions[], model_functions[], shape_functions[], command_functions[],
    operator_functions[];
extern PyMethodDef edit_functions[], graph_functions[];
extern PyMethodDef inspection_functions[], listing_functions[];
extern PyMethodDef debugging_functions[];
extern PyMethodDef cutting_functions[];
extern PyMethodDef convert_functions[];
extern PyMethodDef optimize_functions[];
extern PyMethodDef picture_functions[];

// Raises the exception for the status's code, if there is an error, and frees the status.
bool succeeded(tn_status status);

// Handles are capsules. One that is made in a context keeps that context's capsule alive.
tn_context *context_of(PyObject *capsule);
// Takes no hold on `pointer` if it fails. `destructor` must end with release_context.
PyObject *handle_create(void *pointer, const char *name, PyObject *context,
                        PyCapsule_Destructor destructor);
void release_context(PyObject *handle);

// values.c

// Bytes that are not UTF-8 become surrogates, as in file names.
PyObject *text_from_bytes(tn_bytes bytes);
// NULL becomes None.
PyObject *text_from_string(const char *string);
// Borrows from a str. Refuses one that holds a zero.
const char *string_from_text(PyObject *text);
// A converter for "O&" that borrows from a bytes object. None becomes NULL.
int parse_optional_path(PyObject *bytes, const char **path);
// Borrows from a tuple of bytes objects. The caller frees the array with PyMem_Free.
const char **strings_from_tuple(PyObject *tuple, size_t *count);
// A tuple of `count` items, each a new reference from `make`.
PyObject *tuple_from_items(const void *items, size_t count,
                           PyObject *(*make)(const void *items, size_t index));
PyObject *tuple_from_dims(int rank, const int64_t *dims);
// Numbers, names, and None for a size with neither.
PyObject *tuple_from_port_dims(const tn_port_info *port);

// arrays.c

extern PyObject *arrays_module;  // tenon._arrays

bool arrays_initialize(void);
// The tensor borrows from `*keeper`, a new reference. A value that has no element type of its own,
// such as a list, takes `wanted`. The caller releases both results, even after a failure.
bool tensor_from_value(tn_context *context, PyObject *value, tn_dtype wanted, tn_tensor **tensor,
                       PyObject **keeper);
// A writable array over the tensor's memory, which it retains. Strings are copied.
PyObject *array_from_tensor(tn_tensor *tensor);

// containers.c

// Like the two above, for containers too.
bool tensor_for_port(tn_context *context, PyObject *value, const tn_port_info *port,
                     tn_tensor **tensor, PyObject **keeper);
PyObject *value_from_tensor(tn_tensor *tensor);
// As onnxruntime spells it: "seq(map(int64,tensor(float)))".
PyObject *type_from_port(const tn_port_info *port);

// attributes.c

// An array that Python may keep or change.
PyObject *copy_to_array(tn_context *context, tn_tensor *source);
// Not for graphs.
PyObject *value_from_attribute(tn_context *context, const tn_attribute_info *info);
// `info` has the name and the kind. `items` is a tuple of numbers or bytes, or of one array.
bool set_attribute(tn_context *context, tn_node *node, tn_attribute_info info, PyObject *items);

// graph.c

// Graphs, nodes and values are addresses, which Python keeps beside their model. None is NULL.
PyObject *address_from(const void *pointer);
// A converter for "O&".
int parse_address(PyObject *address, void *pointer);

// call.c

// A call into the library, made without the GIL. It starts as zeros.
typedef struct library_call {
  const char *terminate;  // If not NULL, another thread may set this byte to stop the call.
  PyThreadState *thread;
  int64_t next_poll_ms;
  bool raised;  // A callback left an exception, so no more Python code may run.
} library_call;

void call_release_gil(library_call *call);
void call_take_gil(library_call *call);
// For `should_stop`, with the call as its state.
bool call_should_stop(void *state);
// Takes the GIL back, and raises a callback's exception or else the status.
bool call_finish(library_call *call, tn_status status);

// model.c

// Where a model comes from: a path, bytes, or a model that no one else uses. All of it is borrowed.
typedef struct model_source {
  PyObject *context_handle, *model_handle;
  tn_context *context;
  const char *path, *data;
  Py_ssize_t size;
} model_source;

// A converter for "O&".
int parse_model_source(PyObject *tuple, model_source *source);
tn_model *model_of(PyObject *handle);
// Takes over the model, also when it fails.
PyObject *handle_from_model(tn_model *model, PyObject *context_handle);
PyObject *summary_from_model(const tn_model *model);

// optimize.c

// The fields of tenon.SelfCheck.
PyObject *tuple_from_self_check(const tn_self_check *check);

#endif
