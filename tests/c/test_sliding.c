// Depthwise convolution and pooling against their definitions and the plain C kernels.
#include <float.h>
#include <math.h>

#include "kernels/gemm.h"
#include "kernels/sliding.h"
#include "support.h"

typedef enum kind { DEPTHWISE, MAXIMUM, AVERAGE } kind;
enum { BIAS = TN_SLIDING_WEIGHTS + 1, STREAMS };

typedef struct problem {
  kind kind;
  tn_sliding shape;
  size_t pixels;
  float *input, *weights, *bias, *output;
} problem;

static tn_window_axis random_axis(int64_t kernel, int64_t stride, int64_t dilation,
                                  int64_t max_size) {
  int64_t extent = (kernel - 1) * dilation + 1;
  tn_window_axis axis = {.kernel = kernel,
                         .stride = stride,
                         .dilation = dilation,
                         .pad_begin = random_between(0, kernel - 1),
                         .pad_end = random_between(0, kernel - 1)};
  int64_t size = random_between(1, max_size);
  axis.input = TN_MAX(size, extent - axis.pad_begin - axis.pad_end);
  axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent) / stride + 1;
  return axis;
}

static float *solve(const tn_kernels *kernels, const problem *p) {
  tn_sliding sliding = p->shape;
  size_t channels = sliding.channels;
  void (*const choices[])(const tn_window_row *) = {kernels->depthwise_row, kernels->max_pool_row,
                                                    kernels->average_pool_row};
  sliding.kernels = kernels;
  sliding.kernel = choices[p->kind];
  size_t taps = (size_t)(sliding.down.kernel * sliding.across.kernel);
  tn_packing packing = {&kernels->gemm, {taps, 1, 1, 0, (ptrdiff_t)taps}, channels, true};
  float *packed = guarded_floats(tn_packed_size(&packing));
  tn_pack(&packing, (tn_team){0}, p->weights, NULL, packed);
  float *output = copy_of(p->output, p->pixels * (channels + 1) - 1);
  tn_sliding_run(&sliding, (tn_team){0}, (void *[]){output, p->input, packed, p->bias});
  return output;
}

static double definition(const problem *p, size_t pixel, size_t channel) {
  const tn_sliding *s = &p->shape;
  int64_t column = (int64_t)pixel % s->across.output;
  int64_t row = (int64_t)pixel / s->across.output % s->down.output;
  int64_t sample = (int64_t)pixel / s->across.output / s->down.output;
  int64_t taps = s->down.kernel * s->across.kernel;
  double result = p->kind == MAXIMUM ? -INFINITY : p->kind == DEPTHWISE ? p->bias[channel] : 0;
  double inside = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    int64_t y =
        row * s->down.stride - s->down.pad_begin + tap / s->across.kernel * s->down.dilation;
    int64_t x = column * s->across.stride - s->across.pad_begin +
                tap % s->across.kernel * s->across.dilation;
    if (y < 0 || y >= s->down.input || x < 0 || x >= s->across.input) continue;
    double value = p->input[sample * s->batch_stride + y * s->row_stride + x * s->pixel_stride +
                            (int64_t)channel];
    if (p->kind == DEPTHWISE) value *= p->weights[(int64_t)channel * taps + tap];
    result = p->kind == MAXIMUM ? fmax(result, value) : result + value;
    inside++;
  }
  if (p->kind == AVERAGE) return result / (s->count_padding ? (double)taps : inside);
  return p->kind == DEPTHWISE ? fmin(fmax(result, -1), 1.5) : result;
}

static void check_window(kind which, size_t channels, int64_t width, int64_t stride,
                         int64_t dilation) {
  problem p = {which};
  tn_sliding *s = &p.shape;
  s->down = random_axis(random_between(1, 3), random_between(1, 2), random_between(1, 2), 3);
  s->across = random_axis(width, stride, dilation, channels < 40 ? 44 : 12);
  s->batch = (size_t)random_between(1, 2);
  s->channels = channels;
  s->pixel_stride = (ptrdiff_t)channels + random_between(0, 1);
  s->row_stride = s->pixel_stride * s->across.input;
  s->batch_stride = s->row_stride * s->down.input;
  s->group_channels = s->group_filters = which == DEPTHWISE;
  s->count_padding = random_between(0, 1);
  s->epilogue = tn_epilogue_empty(STREAMS);
  s->epilogue.strides[TN_SLIDING_OUTPUT] = (ptrdiff_t)channels + 1;
  if (which == DEPTHWISE) {
    s->epilogue.bias_stream = BIAS;
    tn_epilogue_add(&s->epilogue, (tn_link){TN_LINK_CLAMP, -1, 1.5F}, false);
  }
  size_t taps = (size_t)(s->down.kernel * width);
  p.pixels = s->batch * (size_t)(s->down.output * s->across.output);
  p.input = guarded_floats(s->batch * (size_t)s->batch_stride - (size_t)s->pixel_stride + channels);
  p.weights = guarded_floats(channels * taps);
  p.bias = guarded_floats(channels);
  size_t size = p.pixels * (channels + 1) - 1;
  p.output = guarded_floats(size);
  const float *plain = solve(plain_kernels(), &p);
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    const float *output = solve(kernels, &p);
    for (size_t i = 0; i < size; i++) {
      size_t channel = i % (channels + 1);
      double bound = channel == channels || which == MAXIMUM ? 0 : (double)(taps + 1) * FLT_EPSILON;
      double expected =
          channel == channels ? p.output[i] : definition(&p, i / (channels + 1), channel);
      assert_close(output[i], expected, bound, kernels->name, i);
      assert_close(output[i], plain[i], 2 * bound, kernels->name, i);
    }
  }
  tn_arena_reset(&arena);
}

static void depthwise_on_every_tail_and_shape(void **state) {
  (void)state;
  const int64_t shapes[][3] = {{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1},
                               {7, 1, 1}, {3, 1, 2}, {2, 3, 1}, {1, 1, 1}};
  for (size_t channels = 1; channels <= 33; channels++)
    for (size_t i = 0; i < TN_COUNT_OF(shapes); i++)
      check_window(DEPTHWISE, channels, shapes[i][0], shapes[i][1], shapes[i][2]);
}

static void pooling_on_every_tail(void **state) {
  (void)state;
  for (size_t channels = 1; channels <= 16 * 4 + 17; channels++)
    for (int which = MAXIMUM; which <= AVERAGE; which++)
      check_window((kind)which, channels, random_between(1, 4), random_between(1, 3),
                   random_between(1, 2));
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(depthwise_on_every_tail_and_shape),
                                     TEST(pooling_on_every_tail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
