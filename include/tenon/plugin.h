// Users' own operators: registering them, and what their functions may ask of Tenon.
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include "tenon/operator.h"

#ifdef __cplusplus
extern "C" {
#endif

// Registering. No other thread may use the context meanwhile. Of two definitions of an operator
// the later counts, and a built-in operator cannot be redefined.

// Functions in ONNX's text syntax, or those of a whole model in either form.
TN_API tn_status tn_register_functions(tn_context *context, const char *path);
// `path` is where the bytes came from, for messages and external data. It may be NULL.
TN_API tn_status tn_register_function_bytes(tn_context *context, const void *data, size_t size,
                                            const char *path);
// Loads a shared library that has a TN_PLUGIN, which runs its code. Only this call ever does so.
TN_API tn_status tn_register_plugin(tn_context *context, const char *path);
// Copies the descriptor and its strings. Without a shape rule the operator is dynamic.
TN_API tn_status tn_register_operator(tn_context *context, const tn_operator *op);

// Changes whenever a plug-in that was built before would no longer work.
#define TN_PLUGIN_ABI 1

typedef struct tn_plugin {
  uint32_t abi;  // First in every version.
  const tn_operator *operators;
  size_t count;
} tn_plugin;

// The entry point, which TN_PLUGIN defines for an array of descriptors.
TN_API const tn_plugin *tn_plugin_entry(void);
#define TN_PLUGIN(table)                                                                     \
  const tn_plugin *tn_plugin_entry(void) {                                                   \
    static const tn_plugin plugin = {TN_PLUGIN_ABI, table, sizeof(table) / sizeof *(table)}; \
    return &plugin;                                                                          \
  }

// For decoders, beside the functions in tenon/operator.h. All results last as long as the params.

// Falls back on the signature's default.
TN_API tn_status tn_decode_attribute(const tn_decoder *decoder, const char *name,
                                     tn_attribute_info *attribute);
// The node's attributes, then the signature's defaults for those that it leaves out.
TN_API tn_status tn_decode_attributes(const tn_decoder *decoder,
                                      const tn_attribute_info **attributes, size_t *count);

// For shape rules and run functions. Inputs and outputs are tensors, never containers.

TN_API const void *tn_call_params(const tn_call *call);
TN_API const void *tn_call_detail(const tn_call *call);
TN_API tn_context *tn_call_context(const tn_call *call);
TN_API size_t tn_call_input_count(const tn_call *call);
TN_API size_t tn_call_output_count(const tn_call *call);
// Zeroed memory that lasts until the outputs have been taken, such as for their strings.
TN_API tn_status tn_call_scratch(const tn_call *call, size_t size, void **memory);

typedef struct tn_input_info {
  tn_dtype type;  // TN_UNDEFINED if the input is left out.
  int rank;
  const tn_dim *dims;
  // Dense and row-major. A shape rule may find NULL: only its `shape_inputs` are certain to have
  // their elements, and only the last time that it is called before a run.
  const void *data;
  size_t count;  // Of the elements in `data`.
} tn_input_info;

TN_API tn_input_info tn_call_input(const tn_call *call, size_t index);

// For a shape rule. TN_UNDEFINED keeps the type that the signature implies.
TN_API tn_status tn_call_set_output(const tn_call *call, size_t index, tn_dtype type, int rank,
                                    const tn_dim *dims);
// For a run function, which must ask for each output: room for the elements. Fails unless the
// type and the shape agree with what the shape rule gave.
TN_API tn_status tn_call_allocate_output(const tn_call *call, size_t index, tn_dtype type, int rank,
                                         const int64_t *dims, void **data);

// Sizes. A shape rule computes with these, as a size may be an expression such as "2*batch".

TN_API bool tn_size_is_known(tn_dim size);
// A size that depends on data.
TN_API tn_dim tn_size_unknown(const tn_call *call);

typedef enum tn_size_operation {
  TN_SIZE_ADD,
  TN_SIZE_SUBTRACT,
  TN_SIZE_MULTIPLY,
  TN_SIZE_DIVIDE,  // Rounds down.
  TN_SIZE_MINIMUM,
  TN_SIZE_MAXIMUM,
  TN_SIZE_BROADCAST,  // Given that the two do.
} tn_size_operation;

// An overflow or a division by zero makes the shape rule fail once it returns.
TN_API tn_dim tn_size_combine(const tn_call *call, tn_dim a, tn_size_operation operation, tn_dim b);

#ifdef __cplusplus
}
#endif
#endif
