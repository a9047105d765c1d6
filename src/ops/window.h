// The geometry that convolution and pooling share.
#ifndef TN_OPS_WINDOW_H
#define TN_OPS_WINDOW_H

#include "kernels/window.h"
#include "ops/helpers.h"

typedef enum tn_auto_pad {
  TN_PAD_EXPLICIT,
  TN_PAD_SAME_UPPER,
  TN_PAD_SAME_LOWER,
  TN_PAD_VALID
} tn_auto_pad;

typedef struct tn_window_params {
  tn_int_source kernel, strides, dilations, pads;
  tn_auto_pad auto_pad;
  bool ceil_mode;
  int64_t groups;                              // Convolution.
  bool count_padding;                          // AveragePool.
  bool column_major_index;                     // MaxPool.
  double power;                                // LpPool.
  int64_t offset_groups;                       // DeformConv.
  tn_int_source output_padding, output_shape;  // ConvTranspose.
} tn_window_params;

// One entry per spatial axis of input 0. With symbolic shapes, the sizes and pads are dims.
typedef struct tn_window {
  int rank;
  tn_window_axis axes[TN_MAX_RANK - 2];
} tn_window;

tn_status tn_decode_window(const tn_decoder *decoder, void *params);
// `weights` gives the kernel's sizes; for pooling it is NULL.
tn_status tn_resolve_window(const tn_call *call, const tn_operand *weights, tn_window *window);
// For an operator that spreads each element of its input over a window of its output. The result
// is the window that it undoes, whose axes have this operator's output as their input.
tn_status tn_resolve_transposed_window(const tn_call *call, const tn_operand *weights,
                                       tn_window *window);
// Shape rule for an input of unknown rank: 'kernel_shape' gives the outputs theirs.
tn_status tn_infer_window_rank(const tn_call *call);
// Sets [batch, channels, spatial sizes].
void tn_set_window_output(const tn_window *window, tn_dim batch, tn_dim channels,
                          tn_operand *output);
// A convolution's output as doubles, each its channel's value of the optional input `bias`.
tn_status tn_start_from_bias(const tn_call *call, size_t bias, double **output);

// A tap that falls inside the input, by its row-major position in the kernel and in the input.
typedef struct tn_tap {
  size_t kernel, input;
} tn_tap;

// Lists the taps of the window at `position`, in order, and returns how many there are.
size_t tn_list_taps(const tn_window *window, const int64_t *position, tn_tap *taps);
// Room for the most taps that a window can have.
tn_status tn_allocate_taps(const tn_call *call, const tn_window *window, tn_tap **taps);

#endif
