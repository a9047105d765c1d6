// ArgMax and ArgMin.
#ifndef TN_OPS_SEARCH_H
#define TN_OPS_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tn_search_params {
  int64_t axis;
  bool keep_dims, last, largest;
} tn_search_params;

#endif
