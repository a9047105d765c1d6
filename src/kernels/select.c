// Choosing kernels for the processor at hand.
#include <string.h>

#include "base/text.h"
#include "kernels/integer_product.h"

extern const tn_kernels tn_kernels_avx512, tn_kernels_avx2, tn_kernels_neon, tn_kernels_plain;
extern const tn_integer_kernels tn_integer_kernels_avx512, tn_integer_kernels_avx2,
    tn_integer_kernels_neon, tn_integer_kernels_plain;

const tn_kernels *tn_supported_kernels(size_t index) {
  const tn_kernels *supported[4] = {0};
  size_t count = 0;
#if defined(__x86_64__)
  // These also ask whether the operating system saves the wide registers. Every processor with AVX2
  // and FMA has F16C.
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#ifdef TN_EMULATE_AVX512
  if (avx2) supported[count++] = &tn_kernels_avx512;
#else
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    supported[count++] = &tn_kernels_avx512;
#endif
  if (avx2) supported[count++] = &tn_kernels_avx2;
#elif defined(__aarch64__)
  supported[count++] = &tn_kernels_neon;
#endif
  supported[count++] = &tn_kernels_plain;
  return index < count ? supported[index] : NULL;
}

const tn_integer_kernels *tn_integer_kernels_for(const tn_kernels *kernels) {
#if defined(__x86_64__)
#ifdef TN_EMULATE_AVX512
  bool vnni = true;
#else
  bool vnni = __builtin_cpu_supports("avx512vnni");
#endif
  if (kernels == &tn_kernels_avx512 && vnni) return &tn_integer_kernels_avx512;
  if (kernels != &tn_kernels_plain) return &tn_integer_kernels_avx2;
#elif defined(__aarch64__)
  if (kernels == &tn_kernels_neon) return &tn_integer_kernels_neon;
#endif
  (void)kernels;
  return &tn_integer_kernels_plain;
}

tn_status tn_select_kernels(const char *name, const tn_kernels **kernels) {
  tn_text names = {0};
  for (size_t i = 0; (*kernels = tn_supported_kernels(i)); i++) {
    if (!name || !*name || !strcmp(name, (*kernels)->name)) return NULL;
    tn_text_add_name(&names, (*kernels)->name);
  }
  return tn_fail(TN_BAD_ARGUMENT, "TENON_ISA is '%s'; this processor runs %s", name, names.chars);
}
