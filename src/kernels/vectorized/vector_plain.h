// Part of vector.h. No intrinsics: the compiler uses whatever every processor of the target has.

typedef float vec __attribute__((vector_size(16)));
#define LANES 4
#define REGISTERS 16

#define LANEWISE(expression)                              \
  vec result;                                             \
  for (int i = 0; i < LANES; i++) result[i] = expression; \
  return result

INLINE vec vec_splat(float x) { return (vec){x, x, x, x}; }
INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
INLINE vec vec_sqrt(vec x) { LANEWISE(sqrtf(x[i])); }
INLINE vec vec_at_least(vec low, vec x) { LANEWISE(low[i] > x[i] ? low[i] : x[i]); }
INLINE vec vec_at_most(vec high, vec x) { LANEWISE(high[i] < x[i] ? high[i] : x[i]); }
INLINE float vec_sum(vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }

#include "kernels/vectorized/vector_lanewise.h"
