// Winograd convolution, with every tile that a window allows, against sums in double precision.
#include <float.h>
#include <math.h>

#include "kernels/winograd.h"
#include "support.h"

enum { BIAS = TN_GEMM_STREAMS, RESIDUAL, FACTOR, STREAMS };

// output = clamp(convolution + bias + residual) * factor, all channels last.
typedef struct problem {
  tn_winograd convolution;
  size_t input_size, pixels, all_filters;
  float *input, *weights, *bias, *residual, *factor;
} problem;

static tn_winograd_axis random_axis(int64_t kernel, int64_t longest) {
  tn_window_axis axis = {.kernel = kernel, .stride = 1, .dilation = 1};
  int64_t kind = random_between(0, 5);
  if (kind == 0) axis.stride = random_between(2, 3);
  if (kind == 1) axis.dilation = random_between(2, 3);
  int64_t extent = (kernel - 1) * axis.dilation + 1;
  axis.pad_begin = random_between(0, kernel - 1);
  axis.pad_end = random_between(0, kernel - 1);
  axis.input = TN_MAX(extent - axis.pad_begin - axis.pad_end, 1) + random_between(0, longest);
  axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent) / axis.stride + 1;
  return (tn_winograd_axis){axis};
}

static problem make_problem(int64_t height, int64_t width, int64_t longest, size_t channels,
                            size_t filters) {
  tn_winograd c = {.deep = {{1, 1, 1, 1, 1}},
                   .down = random_axis(height, longest),
                   .across = random_axis(width, longest),
                   .batch = (size_t)random_between(1, 2),
                   .groups = (size_t)random_between(1, 2),
                   .channels = channels,
                   .filters = filters,
                   .epilogue = tn_epilogue_empty(STREAMS)};
  c.across.input_stride = (ptrdiff_t)(c.groups * channels);
  c.down.input_stride = c.across.input_stride * c.across.window.input;
  c.batch_stride = c.down.input_stride * c.down.window.input;
  size_t all_filters = c.groups * filters;
  c.epilogue.bias_stream = BIAS;
  c.epilogue.strides[TN_GEMM_C] = c.epilogue.strides[RESIDUAL] = (ptrdiff_t)all_filters;
  tn_epilogue_add(&c.epilogue, (tn_link){TN_LINK_ADD, .stream = RESIDUAL}, true);
  tn_epilogue_add(&c.epilogue, (tn_link){TN_LINK_CLAMP, -3, INFINITY}, true);
  tn_epilogue_add(&c.epilogue, (tn_link){TN_LINK_MUL, .stream = FACTOR}, true);
  problem p = {c, c.batch * (size_t)c.batch_stride,
               c.batch * (size_t)(c.down.window.output * c.across.window.output), all_filters};
  p.input = guarded_floats(p.input_size);
  p.weights = guarded_floats(all_filters * channels * (size_t)(height * width));
  p.bias = guarded_floats(all_filters);
  p.residual = guarded_floats(p.pixels * all_filters);
  p.factor = guarded_floats(all_filters);
  return p;
}

static double expected_at(const problem *p, size_t index) {
  const tn_winograd *c = &p->convolution;
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  size_t filter = index % p->all_filters;
  int64_t pixel = (int64_t)(index / p->all_filters);
  int64_t taps = down->kernel * across->kernel;
  const float *image = p->input + pixel / across->output / down->output * c->batch_stride +
                       filter / c->filters * c->channels;
  double sum = (double)p->bias[filter] + p->residual[index];
  for (int64_t tap = 0; tap < taps; tap++) {
    int64_t y = tn_window_origin(down, pixel / across->output % down->output) +
                tap / across->kernel * down->dilation;
    int64_t x =
        tn_window_origin(across, pixel % across->output) + tap % across->kernel * across->dilation;
    if (y < 0 || y >= down->input || x < 0 || x >= across->input) continue;
    const float *from = image + y * c->down.input_stride + x * c->across.input_stride;
    for (size_t k = 0; k < c->channels; k++)
      sum += (double)from[k] * p->weights[(filter * c->channels + k) * (size_t)taps + (size_t)tap];
  }
  return (sum < -3 ? -3 : sum) * p->factor[filter];
}

static float *solve(const problem *p, const tn_winograd *c, int threads) {
  int64_t taps = c->down.window.kernel * c->across.window.kernel;
  int64_t filter_size = taps * (int64_t)c->channels;
  tn_packing packing = {.kernel = c->kernel,
                        .layout = {(size_t)taps, c->channels, 1, taps, filter_size},
                        .columns = c->filters,
                        .batch = {1, 0, {(int64_t)c->groups}, {(int64_t)c->filters * filter_size}}};
  float *packed = guarded_floats(c->groups * tn_packed_size(&packing));
  float *output = guarded_floats(p->pixels * p->all_filters);
  tn_team team = tn_pool_borrow(context->pool, threads);
  tn_pack(&packing, team, p->weights, NULL, packed);
  assert_ok(tn_winograd_run(c, team, &arena,
                            (void *[]){output, p->input, packed, p->bias, p->residual, p->factor}));
  tn_pool_return(team);
  return output;
}

// Takes a random tile, and returns false if it does not suit the windows.
static bool check_problem(const problem *p, int threads) {
  static const size_t sizes[] = {1, 4, 6, 8};
  tn_winograd c = p->convolution;
  if (!tn_winograd_set_points(&c.down, sizes[random_between(0, 3)]) ||
      !tn_winograd_set_points(&c.across, sizes[random_between(0, 3)]))
    return false;
  size_t count = p->pixels * p->all_filters;
  double *expected;
  assert_ok(TN_NEW(&arena, expected, count));
  for (size_t i = 0; i < count; i++) expected[i] = expected_at(p, i);
  // Rounding errors grow with the points of the transforms and with the root of a sum's length.
  double size = sqrt((double)c.channels * (double)(c.down.window.kernel * c.across.window.kernel));
  double depth = (double)(c.down.phases * c.across.phases * c.channels);
  double plain_bound =
      FLT_EPSILON * (size + 2) * (2 + sqrt(depth) + (double)(c.down.points * c.across.points));
  FOR_EACH_ISA(c.kernels) {
    const tn_gemm_kernel *paired = c.kernels->products.paired;
    c.kernel = paired && (threads > 1 || random_between(0, 1)) ? paired : &c.kernels->gemm;
    double bound = plain_bound * (tn_winograd_pairs(&c) ? 2 : 1);
    const float *output = solve(p, &c, 1);
    for (size_t i = 0; i < count; i++)
      assert_close(output[i], expected[i], bound, c.kernels->name, i);
    if (threads > 1) assert_memory_equal(solve(p, &c, threads), output, count * sizeof *output);
  }
  tn_arena_reset(&arena);
  return true;
}

static void every_window_and_tile(void **state) {
  (void)state;
  for (int64_t height = 1; height <= 7; height++) {
    for (int64_t width = 1; width <= 7; width++) {
      for (int i = 0; i < (height == 3 && width == 3 ? 40 : 3); i++) {
        problem p = make_problem(height, width, 9, (size_t)random_between(1, 19),
                                 (size_t)random_between(1, 35));
        while (!check_problem(&p, 1)) {
        }
      }
    }
  }
}

static void blocks_and_threads_change_nothing(void **state) {
  (void)state;
  static const size_t sizes[][4] = {
      {3, 70, 5, 20}, {3, 12, 150, 100}, {3, 2, 530, 17}, {5, 14, 70, 100}, {1, 150, 3, 7}};
  for (size_t i = 0; i < TN_COUNT_OF(sizes); i++) {
    problem p =
        make_problem((int64_t)sizes[i][0], 3, (int64_t)sizes[i][1], sizes[i][2], sizes[i][3]);
    while (!check_problem(&p, 2 + (int)i)) {
    }
  }
}

static void infinities_and_nans_stay_in_their_windows(void **state) {
  (void)state;
  for (int i = 0; i < 30; i++) {
    problem p = i % 10 > 1 ? make_problem(3, random_between(2, 5), 12, 6, 18)
                           : make_problem(3, 3, 12, 64, 96);
    p.input[random_between(0, (int64_t)p.input_size - 1)] = i % 2 ? NAN : INFINITY;
    while (!check_problem(&p, 1)) {
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(every_window_and_tile),
                                     TEST(blocks_and_threads_change_nothing),
                                     TEST(infinities_and_nans_stay_in_their_windows)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
