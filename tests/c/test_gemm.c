// The GEMM driver and microkernels against sums in double precision and the plain C kernels.
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/gemm.h"
#include "support.h"

enum { BIAS = TN_GEMM_STREAMS, RESIDUAL, FACTOR, STREAMS };

// C = clamp(A B + bias + residual) * factor. A's rows are in two runs with a gap between them.
typedef struct problem {
  size_t rows, columns, depth;
  size_t first_run, a_stride, c_stride, c_size;
  bool transposed, has_epilogue;
  float *a, *b, *scale, *bias, *residual, *factor, *c;
} problem;

enum { GAP = 3 };

static problem make_problem(size_t rows, size_t columns, size_t depth) {
  problem p = {rows,        columns,
               depth,       (size_t)random_between(0, (int64_t)depth),
               depth + GAP, columns + (size_t)random_between(0, 2)};
  p.c_size = (rows - 1) * p.c_stride + columns;
  p.transposed = random_between(0, 1);
  p.has_epilogue = random_between(0, 1);
  p.a = guarded_floats(rows * p.a_stride);
  p.b = guarded_floats(depth * columns);
  p.scale = guarded_floats(columns);
  p.bias = guarded_floats(columns);
  p.residual = guarded_floats(rows * columns);
  p.factor = guarded_floats(rows);
  p.c = guarded_floats(p.c_size);
  return p;
}

static float *solve(const tn_kernels *kernels, const problem *p, int threads) {
  tn_packing packing = {.kernel = &kernels->gemm,
                        .layout = {1, p->depth, 0, (ptrdiff_t)p->columns, 1},
                        .columns = p->columns};
  if (p->transposed) packing.layout = (tn_pack_source){1, p->depth, 0, 1, (ptrdiff_t)p->depth};
  float *packed = guarded_floats(tn_packed_size(&packing));
  tn_gemm gemm = {.kernels = kernels,
                  .rows = {1, 0, {(int64_t)p->rows}, {(int64_t)p->a_stride}},
                  .columns = p->columns,
                  .epilogue = tn_epilogue_empty(STREAMS)};
  tn_epilogue *epilogue = &gemm.epilogue;
  epilogue->strides[TN_GEMM_C] = (ptrdiff_t)p->c_stride;
  if (p->has_epilogue) {
    epilogue->bias_stream = BIAS;
    epilogue->strides[RESIDUAL] = (ptrdiff_t)p->columns;
    epilogue->strides[FACTOR] = epilogue->repeats[FACTOR] = true;
    tn_epilogue_add(epilogue, (tn_link){TN_LINK_ADD, .stream = RESIDUAL}, true);
    tn_epilogue_add(epilogue, (tn_link){TN_LINK_CLAMP, -1, 2}, true);
    tn_epilogue_add(epilogue, (tn_link){TN_LINK_MUL, .stream = FACTOR}, true);
    assert_int_equal(epilogue->chain.count, 1);
  }
  const tn_row_run runs[] = {{0, p->first_run},
                             {(ptrdiff_t)p->first_run + GAP, p->depth - p->first_run}};
  assert_ok(tn_gemm_plan(&gemm, &arena, runs, 2));
  float *c = copy_of(p->c, p->c_size);
  tn_team team = tn_pool_borrow(context->pool, threads);
  tn_pack(&packing, team, p->b, p->has_epilogue ? p->scale : NULL, packed);
  tn_gemm_run(&gemm, team, (void *[]){c, p->a, packed, p->bias, p->residual, p->factor});
  tn_pool_return(team);
  return c;
}

static void check_element(const problem *p, size_t index, const char *what, float actual,
                          float plain) {
  size_t m = index / p->c_stride;
  size_t n = index % p->c_stride;
  double sum = p->c[index];
  double magnitude = 0;
  if (n < p->columns) {
    sum = 0;
    for (size_t k = 0; k < p->depth; k++) {
      double term = (double)p->a[m * p->a_stride + k + (k < p->first_run ? 0 : GAP)] *
                    p->b[p->transposed ? n * p->depth + k : k * p->columns + n];
      sum += term;
      magnitude += fabs(term);
    }
    if (p->has_epilogue) {
      sum = sum * p->scale[n] + p->bias[n] + p->residual[m * p->columns + n];
      sum = fmin(fmax(sum, -1), 2) * p->factor[m];
      magnitude += 2;
    }
  }
  // Rounding errors of random sign add up far more slowly than the terms' magnitudes.
  double bound = 4 * FLT_EPSILON * magnitude;
  assert_close(actual, sum, bound, what, index);
  assert_close(actual, plain, 2 * bound, what, index);
}

static void check_product(size_t rows, size_t columns, size_t depth, int threads) {
  problem p = make_problem(rows, columns, depth);
  const float *plain = solve(plain_kernels(), &p, 1);
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    const char *what;
    assert_ok(
        tn_arena_format(&arena, &what, "%s %zu x %zu x %zu", kernels->name, rows, columns, depth));
    const float *c = solve(kernels, &p, 1);
    for (size_t i = 0; i < p.c_size; i++) check_element(&p, i, what, c[i], plain[i]);
    if (threads > 1) assert_memory_equal(solve(kernels, &p, threads), c, p.c_size * sizeof *c);
  }
  tn_arena_reset(&arena);
}

static void every_tile_and_tail(void **state) {
  (void)state;
  for (size_t columns = 1; columns <= EVERY_TAIL; columns++)
    for (size_t rows = 1; rows <= (columns <= 80 ? 9 : 2); rows++)
      check_product(rows, columns, (size_t)random_between(1, 9), 1);
}

static void blocks_and_threads_change_nothing(void **state) {
  (void)state;
  check_product(13, 37, 4500, 3);
  check_product(300, 19, 40, 2);
  check_product(290, 130, 410, 5);
  check_product(1, 700, 300, 4);
}

static void an_empty_depth_gives_the_epilogue(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) check_product(7, 21, 0, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(every_tile_and_tail),
                                     TEST(blocks_and_threads_change_nothing),
                                     TEST(an_empty_depth_gives_the_epilogue)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
