// Element-wise work in the operands' own types: comparisons, logic, choices, conversions,
// quantization and arithmetic other than float32's. Results equal the descriptors'.
#ifndef TN_KERNELS_TYPED_H
#define TN_KERNELS_TYPED_H

#include "kernels/kernels.h"
#include "kernels/nest.h"

enum { TN_MAX_TYPED_INPUTS = 3 };

// The operands are gapless, and `out` overlaps none of them.
typedef void (*tn_typed_loop)(size_t count, void *out, const void *const *inputs);

typedef enum tn_typed_kind {
  TN_TYPED_EQUAL,
  TN_TYPED_LESS,
  TN_TYPED_LESS_EQUAL,
  TN_TYPED_IS_NAN,
  TN_TYPED_NOT,
  TN_TYPED_AND,
  TN_TYPED_OR,
  TN_TYPED_XOR,
  TN_TYPED_ADD,
  TN_TYPED_SUB,
  TN_TYPED_MUL,
  TN_TYPED_DIV,
  TN_TYPED_MAX,
  TN_TYPED_MIN,
  TN_TYPED_NEG,
  TN_TYPED_ABS,
  TN_TYPED_WHERE,
  TN_TYPED_QUANTIZE,         // The inputs are x, the scale and the zero point.
  TN_TYPED_QUANTIZE_EVENLY,  // Its scale and zero point are single.
  TN_TYPED_DEQUANTIZE,
  TN_TYPED_KINDS,
} tn_typed_kind;

// NULL where there is no loop.
typedef struct tn_typed_kernels {
  tn_typed_loop loops[TN_TYPED_KINDS][TN_DTYPE_COUNT];  // By the type of the last input.
  const tn_typed_loop (*casts)[TN_DTYPE_COUNT];         // From, then to.
  // The least and the largest among 0 and those floats that are not NaN.
  void (*find_range)(size_t count, const float *x, float *low, float *high);
} tn_typed_kernels;

// A loop over views of one shape. Stream 0 is the output, which is gapless in some order.
typedef struct tn_typed_job {
  tn_typed_loop loop;
  size_t sizes[1 + TN_MAX_TYPED_INPUTS];  // Of each stream's elements: 1, 2, 4 or 8 bytes.
  unsigned singles;  // A bit for each stream of one element that the loop reads as such.
  double element_cycles;
  tn_nest nest;
  unsigned staged;  // A bit for each stream that is made gapless a block at a time.
} tn_typed_job;

// Fills in what follows `element_cycles`.
void tn_typed_init(tn_typed_job *job, const tn_view *views, int count);
// `streams` point to each view's first element.
void tn_typed_run(const tn_typed_job *job, tn_team team, void *const *streams);

#endif
