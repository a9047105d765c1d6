#include "kernels/vectorized/vector.h"

const struct tn_attention_kernels { int none; } TN_FOR_ISA(tn_attention_kernels);
