// AVX-512 intrinsics in portable code, so that those kernels can be tested on any x86 processor.
// SIMDe has most; the three that it lacks are written here from Intel's definitions.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_reduce_add_ps
#define _mm512_maskz_loadu_ps emulated_masked_load
#define _mm512_mask_storeu_ps emulated_masked_store
#define _mm512_reduce_add_ps emulated_sum

static inline simde__m512 emulated_masked_load(uint16_t mask, const void *from) {
  float lanes[16] = {0};
  for (int i = 0; i < 16; i++)
    if (mask >> i & 1) __builtin_memcpy(&lanes[i], (const char *)from + 4 * i, 4);
  return simde_mm512_loadu_ps(lanes);
}

static inline void emulated_masked_store(float *to, uint16_t mask, simde__m512 x) {
  for (int i = 0; i < 16; i++)
    if (mask >> i & 1) to[i] = x[i];
}

static inline float emulated_sum(simde__m512 x) {
  for (int half = 8; half; half /= 2)
    for (int i = 0; i < half; i++) x[i] += x[half + i];
  return x[0];
}
