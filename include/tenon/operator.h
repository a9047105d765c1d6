// An operator is one descriptor: a decoder, a shape rule and a run function. Tenon's own operators
// and a user's fill in the same struct. docs/custom-operators.md has worked examples.
#ifndef TENON_OPERATOR_H
#define TENON_OPERATOR_H

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// A node whose attributes are being read; tenon/plugin.h has the functions that take one.
typedef struct tn_decoder tn_decoder;
// One application of an operator, for its shape rule or its run function. Likewise.
typedef struct tn_call tn_call;
struct tn_view;

// A size: a constant, or a handle to an expression over sizes that are not yet known.
typedef int64_t tn_dim;

enum {
  // The outputs' shapes depend on the data: `run` decides them and allocates the outputs.
  TN_OPERATOR_DYNAMIC = 1 << 0,
  // It reads its inputs' shapes and never their elements.
  TN_OPERATOR_READS_SHAPE_ONLY = 1 << 1,
  // Its shape rule copes with inputs of unknown rank. Other rules are not called for those.
  TN_OPERATOR_ANY_RANK = 1 << 2,
  // Its results differ from run to run, so it is never folded.
  TN_OPERATOR_RANDOM = 1 << 3,
};

#define TN_INPUT(index) (1U << (index))
#define TN_ALL_INPUTS (~0U)

// The functions may be called from several threads at once. New fields go at the end, and mean
// nothing when zero.
typedef struct tn_operator {
  size_t size;  // sizeof(tn_operator), which lets the struct grow.
  const char *domain, *name;
  int first_opset, last_opset;  // A last opset of 0 is the newest.
  unsigned flags;
  // For an operator that ONNX does not specify, such as "(X: T) -> (Y: T) <alpha: float = 1>".
  // NULL takes ONNX's schema or, if there is none, any inputs, outputs and attributes.
  const char *signature;

  // Turns the attributes, at any opset, into a zeroed struct of `params_size` bytes. Nothing else
  // knows about versions. Optional.
  tn_status (*decode)(const tn_decoder *decoder, void *params);
  size_t params_size;

  // Sets each output's rank and dims, for symbolic and constant shapes alike, and rejects inputs
  // that `run` could not take. Types that the schema implies are already checked and set.
  tn_status (*infer)(const tn_call *call);
  // The inputs whose elements decide the outputs' shapes.
  uint32_t shape_inputs;

  // Fills the outputs. It is not called if they are all empty, unless the operator is dynamic.
  // Strings and containers may be filled with pointers into the inputs, the params or the scratch
  // arena: the driver then copies the characters and retains the items.
  tn_status (*run)(const tn_call *call);

  // Optional, and for built-in operators only. For an output that is input 0 seen another way:
  // changes `view`, a view of input 0, into a view of that output. Returns false through
  // `possible` if this layout needs a copy first.
  tn_status (*restride)(const tn_call *call, size_t output, struct tn_view *view, bool *possible);
  // Likewise. The inputs whose elements `run` only moves, so that it can move symbols too.
  uint32_t moved_inputs;

  const void *detail;  // For functions that serve several operators.
} tn_operator;

// The head of a descriptor.
#define TN_OPERATOR(op_name, since) TN_OPERATOR_IN("", op_name, since)
#define TN_OPERATOR_IN(op_domain, op_name, since) \
  .size = sizeof(tn_operator), .domain = (op_domain), .name = (op_name), .first_opset = (since)
#define TN_DECODER(function, type) .decode = (function), .params_size = sizeof(type)

// Each of these falls back on the signature's default, then on `fallback`.
TN_API int64_t tn_decode_int(const tn_decoder *decoder, const char *name, int64_t fallback);
TN_API float tn_decode_float(const tn_decoder *decoder, const char *name, float fallback);
// The position of a string attribute among `choices`, which end with NULL; 0 if there is none.
TN_API tn_status tn_decode_choice(const tn_decoder *decoder, const char *name,
                                  const char *const *choices, int *choice);
// A tensor attribute, or NULL. It lives as long as the params and does not depend on any file.
TN_API tn_status tn_decode_tensor(const tn_decoder *decoder, const char *name, tn_tensor **tensor);

#ifdef __cplusplus
}
#endif
#endif
