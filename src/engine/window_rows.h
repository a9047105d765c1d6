// A convolution as the rows of a matrix that is read in place, from padded channels-last pixels.
#ifndef TN_ENGINE_WINDOW_ROWS_H
#define TN_ENGINE_WINDOW_ROWS_H

#include "ops/window.h"

// Where each window starts in `input`, and where its taps lie from there.
static inline void tn_window_rows(const tn_window *window, const tn_view *input, tn_view *rows,
                                  tn_view *taps) {
  *rows = (tn_view){1 + window->rank, 0, {input->dims[0]}, {input->strides[0]}};
  *taps = (tn_view){window->rank};
  for (int i = 0; i < window->rank; i++) {
    const tn_window_axis *axis = &window->axes[i];
    rows->dims[1 + i] = axis->output;
    rows->strides[1 + i] = axis->output > 1 ? input->strides[2 + i] * axis->stride : 0;
    taps->dims[i] = axis->kernel;
    taps->strides[i] = axis->kernel > 1 ? input->strides[2 + i] * axis->dilation : 0;
  }
}

#endif
