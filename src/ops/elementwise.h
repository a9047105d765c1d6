// Operators that compute each element from the matching elements of their inputs. Each is a
// formula per class of type; broadcasting and conversion are here, once.
#ifndef TN_OPS_ELEMENTWISE_H
#define TN_OPS_ELEMENTWISE_H

#include "kernels/nest.h"
#include "ops/helpers.h"

// The constants of a formula. `variant` picks among an operator's formulas.
typedef struct tn_formula_params {
  float alpha, beta;
  int variant;
  // Before opset 7, input 1 could line up with input 0 from `axis` on, in place of at the end.
  bool has_axis;
  int64_t axis;
} tn_formula_params;

enum { TN_LANES = 256, TN_MAX_FORMULA_INPUTS = 3 };

typedef union tn_lanes {
  double real[TN_LANES];
  int64_t integer[TN_LANES];
  uint64_t natural[TN_LANES];
} tn_lanes;

typedef void (*tn_formula)(const tn_lanes *restrict in, tn_lanes *restrict out, size_t count,
                           const tn_formula_params *params);

// Defines a formula over `x`, `y` and `z`, the inputs as members `from` of tn_lanes, and `p`.
#define TN_FORMULA(name, from, to, expression)                                         \
  static void name(const tn_lanes *restrict in, tn_lanes *restrict out, size_t count,  \
                   const tn_formula_params *p) {                                       \
    for (size_t i = 0; i < count; i++) {                                               \
      __typeof__(in->from[0]) x = in[0].from[i], y = in[1].from[i], z = in[2].from[i]; \
      (void)x, (void)y, (void)z, (void)p;                                              \
      out->to[i] = (expression);                                                       \
    }                                                                                  \
  }

// A descriptor's `detail`. Inputs are converted to the class of the first.
typedef struct tn_elementwise {
  // A missing `natural` falls back on `integer`, and that on `real`.
  tn_formula real, integer, natural;
  // For integers that are expressions over sizes. Optional; returns false where it cannot tell.
  bool (*symbolic)(tn_symbols *symbols, const tn_dim *in, tn_dim *out);
  bool folds;  // Any number of inputs, combined two at a time.
} tn_elementwise;

tn_status tn_infer_elementwise(const tn_call *call);
tn_status tn_run_elementwise(const tn_call *call);
// A nest over the output, as stream 0, and the inputs. A block has at most TN_LANES elements,
// which lie together in the output.
void tn_broadcast_nest(tn_nest *nest, const tn_operand *const *inputs, size_t count,
                       const tn_operand *output);
// Applies a formula to operands that broadcast to the output, all converted to `wide`.
void tn_apply_formula(const tn_call *call, tn_formula formula, tn_dtype wide,
                      const tn_operand *const *inputs, size_t count, const tn_operand *output);

#define TN_ELEMENTWISE(op_name, since, ...)                                              \
  TN_OPERATOR(op_name, since), .infer = tn_infer_elementwise, .run = tn_run_elementwise, \
                               .detail = &(const tn_elementwise) {                       \
    __VA_ARGS__                                                                          \
  }

// Clip takes its bounds as `alpha` and `beta`, unless inputs 1 and 2 give them.
// Gelu's variant is one of these.
enum { TN_GELU_EXACT, TN_GELU_TANH };

#endif
