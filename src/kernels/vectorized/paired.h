// Winograd's paired product, for processors whose add units lie idle beside their FMA units:
//
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
//
// The last two terms sum to one correction for each row and one for each column. A group of steps
// takes its first two that way and the rest plainly, which keeps both kinds of unit busy.
//
// The sums a + b lose the smaller of the two, so B's columns and A's rows are scaled by powers of
// two to one size. A result's error is then about that of a plain product of dense vectors of the
// same lengths. That is no good where the result should be much smaller, or exact, so:
//  - a matrix is unsuitable if a column has many values at or near zero, or is not finite, or if a
//    panel starts with integers alone;
//  - a row of A is refused if it is not finite, or if its large values meet small weights.
#ifndef TN_KERNELS_VECTORIZED_PAIRED_H
#define TN_KERNELS_VECTORIZED_PAIRED_H

#include "kernels/vectorized/tile.h"

#if defined(TN_ISA_avx512) || defined(TN_ISA_avx2)
#define HAS_PAIRED_KERNEL
#endif

// With 16 registers, instructions run out before the add units do.
enum { GROUP = REGISTERS == 32 ? 3 : 4 };

// A pair holds two rows of B, so a wider tile needs the larger set of registers.
#define PAIRED_VECTORS (REGISTERS == 32 ? MAX_VECTORS : MAIN_VECTORS)

#define GEMM_ENTRY(member) __typeof__(*((tn_gemm_kernel *)0)->member)
GEMM_ENTRY(balance) TN_FOR_ISA(tn_balance_panel);
GEMM_ENTRY(correct) TN_FOR_ISA(tn_correct_panel);
GEMM_ENTRY(prepare) TN_FOR_ISA(tn_balance_rows);

#endif
