// Element-wise kernels against libm in double precision, and against the plain C kernels.
#include <float.h>
#include <math.h>

#include "kernels/chain.h"
#include "support.h"

static const float alpha = -0.3F;
static const float beta = 0.7F;

static double clamp(double x, double low, double high) {
  return x < low ? low : x > high ? high : x;
}

static double softplus(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }

static double definition(tn_link_kind kind, double x, double y) {
  switch (kind) {
    case TN_LINK_CLAMP: return clamp(x, alpha, beta);
    case TN_LINK_SIGMOID: return 1 / (1 + exp(-x));
    case TN_LINK_SWISH: return x / (1 + exp(-alpha * x));
    case TN_LINK_HARD_SIGMOID: return clamp(alpha * x + beta, 0, 1);
    case TN_LINK_HARD_SWISH: return x * clamp(x / 6 + 0.5, 0, 1);
    case TN_LINK_TANH: return tanh(x);
    case TN_LINK_ERF: return erf(x);
    case TN_LINK_GELU: return x * erfc(-x / sqrt(2)) / 2;
    case TN_LINK_GELU_TANH: return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case TN_LINK_EXP: return exp(x);
    case TN_LINK_LOG: return log(x);
    case TN_LINK_SOFTPLUS: return softplus(x);
    case TN_LINK_MISH: return x * tanh(softplus(x));
    case TN_LINK_ELU: return beta * (x < 0 ? alpha * expm1(x) : x);
    case TN_LINK_CELU: return x < 0 ? -alpha * expm1(x / -alpha) : x;
    case TN_LINK_SIN: return sin(x);
    case TN_LINK_COS: return cos(x);
    case TN_LINK_SOFTSIGN: return x / (1 + fabs(x));
    case TN_LINK_ROUND: return nearbyint(x);
    case TN_LINK_FLOOR: return floor(x);
    case TN_LINK_CEIL: return ceil(x);
    case TN_LINK_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case TN_LINK_THRESHOLD: return x > alpha ? x : 0;
    case TN_LINK_POW: return pow(x, y);
    case TN_LINK_SQRT: return sqrt(x);
    case TN_LINK_ABS: return fabs(x);
    case TN_LINK_SQUARE: return x * x;
    case TN_LINK_CUBE: return x * x * x;
    case TN_LINK_TAKE: return y;
    case TN_LINK_ADD: return x + y;
    case TN_LINK_SUB: return x - y;
    case TN_LINK_SUB_FROM: return y - x;
    case TN_LINK_MUL: return x * y;
    case TN_LINK_DIV: return x / y;
    case TN_LINK_DIV_INTO: return y / x;
    case TN_LINK_MAX: return isnan(x) || x > y ? x : y;
    case TN_LINK_MIN: return isnan(x) || x < y ? x : y;
    case TN_LINK_LEAKY: return x < 0 ? x * y : x;
  }
  return NAN;
}

// Three units in the last place of the result. Functions that fade to zero on one side are instead
// held to that share of 1 or of their input, since their input's own rounding moves them as much.
static double error_bound(tn_link_kind kind, double x, double expected) {
  if (kind >= TN_LINK_ROUND && kind <= TN_LINK_THRESHOLD) return 0;
  double scale = fabs(expected);
  if (kind == TN_LINK_HARD_SIGMOID) scale = 1;
  if (kind == TN_LINK_SWISH || kind == TN_LINK_HARD_SWISH || kind == TN_LINK_GELU ||
      kind == TN_LINK_GELU_TANH || kind == TN_LINK_MISH)
    scale = fmax(scale, fmin(fabs(x), 1));
  return 3 * FLT_EPSILON * scale + (kind == TN_LINK_SIGMOID ? 2e-35 : 3e-38);
}

static void check_link(const tn_kernels *kernels, tn_link_kind kind, size_t rows, size_t columns,
                       tn_plane x, tn_plane y) {
  size_t stride = (size_t)x.stride;
  size_t size = (rows - 1) * stride + columns;
  float *before = guarded_floats(size);
  float *out = copy_of(before, size);
  float *plain = copy_of(before, size);
  tn_link link = {kind, kind == TN_LINK_CELU ? -alpha : alpha, beta};
  kernels->apply_link(&link, rows, columns, x, y, out, x.stride);
  plain_kernels()->apply_link(&link, rows, columns, x, y, plain, x.stride);
  const char *what;
  assert_ok(
      tn_arena_format(&arena, &what, "%s link %d, %zu columns", kernels->name, kind, columns));
  for (size_t i = 0; i < size; i++) {
    if (i % stride >= columns) {
      assert_close(out[i], before[i], 0, what, i);
      continue;
    }
    double second = y.data[i / stride * (size_t)y.stride + (y.repeats ? 0 : i % stride)];
    double expected = definition(kind, x.data[i], second);
    if (fabs(expected) > FLT_MAX) expected = copysign(INFINITY, expected);
    assert_close(out[i], expected, error_bound(kind, x.data[i], expected), what, i);
    assert_close(out[i], plain[i], 2 * error_bound(kind, x.data[i], expected), what, i);
  }
}

static void every_link_on_every_tail(void **state) {
  (void)state;
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (size_t columns = 1; columns <= EVERY_TAIL; columns++, tn_arena_reset(&arena)) {
      for (int kind = 0; kind <= TN_LINK_LEAKY; kind++) {
        size_t stride = columns + (size_t)random_between(0, 1) * 3;
        bool repeats = random_between(0, 1);
        ptrdiff_t y_stride = random_between(0, 1) * (repeats ? 1 : (ptrdiff_t)columns);
        tn_plane y = {guarded_floats(2 * (size_t)y_stride + (repeats ? 1 : columns)), y_stride,
                      repeats};
        check_link(kernels, (tn_link_kind)kind, 3, columns,
                   (tn_plane){guarded_floats(2 * stride + columns), (ptrdiff_t)stride}, y);
      }
    }
  }
}

static void every_link_over_the_whole_range(void **state) {
  (void)state;
  enum { COUNT = 20000 };
  float *x = guarded_floats(COUNT);
  float *y = guarded_floats(COUNT);
  for (size_t i = 0; i < COUNT; i++)
    x[i] *= i % 4 == 0 ? 8 : i % 4 == 1 ? 110 : ldexpf(1, (int)random_between(-100, 127));
  for (size_t i = 0; i < COUNT; i += 3) y[i] *= 5;
  x[0] = y[1] = x[2] = y[2] = NAN;
  x[3] = 0;
  x[4] = -0.0F;
  x[5] = FLT_MAX;
  x[6] = -FLT_MAX;
  x[7] = FLT_MIN / 5;
  x[8] = 2.5F;
  x[9] = -0x1.fffffep22F;
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (int kind = 0; kind <= TN_LINK_LEAKY; kind++)
      check_link(kernels, (tn_link_kind)kind, 1, COUNT, (tn_plane){x, COUNT}, (tn_plane){y, COUNT});
  }
}

static void saturating_functions_take_infinities(void **state) {
  (void)state;
  const tn_link_kind kinds[] = {TN_LINK_CLAMP, TN_LINK_SIGMOID,  TN_LINK_TANH,      TN_LINK_ERF,
                                TN_LINK_EXP,   TN_LINK_GELU,     TN_LINK_GELU_TANH, TN_LINK_SWISH,
                                TN_LINK_LOG,   TN_LINK_SOFTPLUS, TN_LINK_MISH,      TN_LINK_ELU,
                                TN_LINK_CELU,  TN_LINK_SIN,      TN_LINK_COS,       TN_LINK_ROUND,
                                TN_LINK_FLOOR, TN_LINK_SIGN,     TN_LINK_POW};
  const float x[] = {INFINITY, -INFINITY};
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (size_t i = 0; i < TN_COUNT_OF(kinds); i++)
      check_link(kernels, kinds[i], 1, 2, (tn_plane){x, 2}, (tn_plane){x, 2});
  }
}

static void merged_links_equal_separate_ones(void **state) {
  (void)state;
  enum { ROWS = 3, LINKS = 5 };
  const tn_link_kind kinds[] = {TN_LINK_ADD, TN_LINK_SUB, TN_LINK_MUL, TN_LINK_CLAMP};
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (size_t columns = 1; columns <= EVERY_TAIL; columns++, tn_arena_reset(&arena)) {
      size_t size = ROWS * columns;
      ptrdiff_t stride = (ptrdiff_t)columns;
      float *separate = guarded_floats(size);
      float *merged = guarded_floats(size);
      tn_plane planes[1 + LINKS] = {{copy_of(separate, size), stride}};
      tn_chain chain = {LINKS};
      for (int i = 1; i <= LINKS; i++) {
        bool repeats = random_between(0, 1);
        planes[i] =
            (tn_plane){guarded_floats(repeats ? ROWS : size), repeats ? 1 : stride, repeats};
        chain.links[i - 1] = (tn_link){kinds[random_between(0, 3)], alpha, beta, i};
        kernels->apply_link(&chain.links[i - 1], ROWS, columns, (tn_plane){separate, stride},
                            planes[i], separate, stride);
      }
      tn_chain_apply(kernels, &chain, ROWS, columns, planes, merged, stride);
      for (size_t i = 0; i < size; i++) assert_close(merged[i], separate[i], 0, kernels->name, i);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_link_on_every_tail), TEST(every_link_over_the_whole_range),
      TEST(saturating_functions_take_infinities), TEST(merged_links_equal_separate_ones)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
