#include "kernels/vectorized/vector.h"

const struct tn_winograd_kernels { int none; } TN_FOR_ISA(tn_winograd_kernels);
