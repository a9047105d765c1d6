// Picks the kernel that constant weights are packed for.
#ifndef TN_KERNELS_PRODUCT_CHOICE_H
#define TN_KERNELS_PRODUCT_CHOICE_H

#include "kernels/kernels.h"

// What is known of a product before its input is.
typedef struct tn_product_outline {
  size_t rows;  // 0 if not known yet.
  size_t columns;
  size_t runs, run_length;  // Of a row of A.
  bool suits_winograd;      // Which reads float32 panels.
  bool allows_bfloat16;
} tn_product_outline;

// Whether the processor has what the bfloat16 kernel needs.
bool tn_runs_bfloat16(void);

bool tn_pairing_pays(const tn_kernels *kernels, size_t columns, size_t depth);
const tn_gemm_kernel *tn_choose_product(const tn_kernels *kernels, const tn_product_outline *p);

#endif
