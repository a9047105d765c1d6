// The sizes that an input leaves free but that the weights after it decide.
#ifndef TN_MEASURE_REQUIRED_SIZES_H
#define TN_MEASURE_REQUIRED_SIZES_H

#include "graph/graph.h"

// Sets those of the `rank` sizes that the first few readers of `input` require, and leaves the
// rest.
void tn_find_required_sizes(const tn_value *input, int rank, int64_t *sizes);

#endif
