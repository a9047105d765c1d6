#include "kernels/vectorized/vector.h"

const struct tn_recurrent_kernels { int none; } TN_FOR_ISA(tn_recurrent_kernels);
