#include "kernels/product_choice.h"

enum {
  // Up to here, a product waits for its weights.
  FEW_ROWS = 12,
  // Up to here, transforming filters costs much of what Winograd saves.
  SMALL_MAP = 100,
  WINOGRAD_CHANNELS = 32,
  // Smaller products would lose their digits and gain no time.
  BFLOAT16_DEPTH = 16,
  BFLOAT16_WEIGHTS = 800,
  // Smaller weights stay in cache.
  HALVED_WEIGHTS = 1 << 15,
};

bool tn_runs_bfloat16(void) {
#if defined(TN_EMULATE_AVX512)
  return true;
#elif defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

// AMD's cores add on other units than they multiply on, and multiply bfloat16 twice as fast as
// float32. Intel's share the units, and gain nothing from the bfloat16 instruction.
static bool is_amd(void) {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// In vector operations for a row. Each column's sum over the lanes takes about eight.
static bool is_faster_narrow(const tn_kernels *kernels, const tn_product_outline *p) {
  size_t narrow = p->columns * (p->runs * tn_divide_up(p->run_length, kernels->gemm.lanes) + 8);
  size_t plain = p->runs * p->run_length / (p->suits_winograd ? 2 : 1);
  return p->columns <= kernels->products.narrow->max_columns && narrow * 3 < plain * 2;
}

// Smaller products gain less than preparing A costs them. Narrower vectors gain less in all.
bool tn_pairing_pays(const tn_kernels *kernels, size_t columns, size_t depth) {
  if (kernels->gemm.lanes < 16) return columns >= 96 && depth >= 64;
  return columns >= 48 && depth >= 32 && columns * depth >= 6000;
}

const tn_gemm_kernel *tn_choose_product(const tn_kernels *kernels, const tn_product_outline *p) {
  const tn_product_kernels *others = &kernels->products;
  size_t depth = p->runs * p->run_length;
  bool has_few_rows = p->rows && p->rows <= FEW_ROWS;
  bool has_small_map = p->rows && p->rows <= SMALL_MAP;
  if (is_faster_narrow(kernels, p)) return others->narrow;
  // Winograd's products are over one tap's channels.
  bool pairs = others->paired && is_amd() && !has_few_rows &&
               tn_pairing_pays(kernels, p->columns,
                               p->suits_winograd && !has_small_map ? p->run_length : depth);
  // In bfloat16 the transforms would lose too much, but in float32 they beat it on large layers.
  bool transforms =
      p->suits_winograd && !has_small_map && TN_MIN(p->run_length, p->columns) >= WINOGRAD_CHANNELS;
  if (p->allows_bfloat16 && !transforms) {
    if (others->bfloat16 && tn_runs_bfloat16() && is_amd() && depth >= BFLOAT16_DEPTH &&
        depth * p->columns >= BFLOAT16_WEIGHTS)
      return others->bfloat16;
    if (p->rows <= FEW_ROWS && p->runs == 1 && depth % 2 == 0 &&
        depth * p->columns >= HALVED_WEIGHTS)
      return others->halved;
  }
  if (pairs) return others->paired;
  return &kernels->gemm;
}
