// Part of vector.h.
#include <arm_neon.h>

typedef float vec __attribute__((vector_size(16)));
#define LANES 4
#define REGISTERS 32

INLINE vec vec_splat(float x) { return vdupq_n_f32(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
INLINE vec vec_at_least(vec low, vec x) { return vmaxq_f32(low, x); }
INLINE vec vec_at_most(vec high, vec x) { return vminq_f32(high, x); }
INLINE float vec_sum(vec x) { return vaddvq_f32(x); }

#include "kernels/vectorized/vector_lanewise.h"
