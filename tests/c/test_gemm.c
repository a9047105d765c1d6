// The GEMM driver and microkernels against sums in double precision.
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/gemm.h"
#include "kernels/product_choice.h"
#include "support.h"
#include "tensor/convert.h"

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
  if (random_between(0, 1)) p.first_run = depth;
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

static float *solve(const tn_kernels *kernels, const tn_gemm_kernel *kernel, const problem *p,
                    int threads) {
  tn_packing packing = {.kernel = kernel,
                        .layout = {1, p->depth, 0, (ptrdiff_t)p->columns, 1},
                        .columns = p->columns};
  if (p->transposed) packing.layout = (tn_pack_source){1, p->depth, 0, 1, (ptrdiff_t)p->depth};
  float *packed = guarded_floats(tn_packed_size(&packing));
  tn_gemm gemm = {.kernels = kernels,
                  .kernel = kernel,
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
  assert_ok(tn_gemm_run(&gemm, team, &arena,
                        (void *[]){c, p->a, packed, p->bias, p->residual, p->factor}));
  tn_pool_return(team);
  return c;
}

static float round_to_bfloat16(float x) {
  uint16_t narrow;
  tn_convert(TN_FLOAT32, &x, TN_BFLOAT16, &narrow, 1);
  tn_convert(TN_BFLOAT16, &narrow, TN_FLOAT32, &x, 1);
  return x;
}

static float *a_at(const problem *p, size_t m, size_t k) {
  return &p->a[m * p->a_stride + k + (k < p->first_run ? 0 : GAP)];
}

static float *b_at(const problem *p, size_t k, size_t n) {
  return &p->b[p->transposed ? n * p->depth + k : k * p->columns + n];
}

// The operands as the kernel is meant to see them.
static problem as_rounded(const tn_gemm_kernel *kernel, problem p) {
  p.a = copy_of(p.a, p.rows * p.a_stride);
  p.b = copy_of(p.b, p.depth * p.columns);
  for (size_t i = 0; !kernel->multiply && i < p.rows * p.a_stride; i++)
    p.a[i] = round_to_bfloat16(p.a[i]);
  for (size_t k = 0; k < p.depth; k++) {
    for (size_t n = 0; n < p.columns; n++) {
      float *b = b_at(&p, k, n);
      if (p.has_epilogue) *b *= p.scale[n];
      if (kernel->is_halved) *b = round_to_bfloat16(*b);
    }
  }
  return p;
}

// A paired product of a few terms is held to their lengths, as it mixes them.
static void check_element(const problem *p, size_t index, const char *what, float actual,
                          bool by_length) {
  size_t m = index / p->c_stride;
  size_t n = index % p->c_stride;
  double sum = p->c[index];
  double magnitude = 0;
  if (n < p->columns) {
    double squares[2] = {0};
    sum = 0;
    for (size_t k = 0; k < p->depth; k++) {
      double a = *a_at(p, m, k);
      double b = *b_at(p, k, n);
      sum += a * b;
      magnitude += fabs(a * b);
      squares[0] += a * a;
      squares[1] += b * b;
    }
    if (by_length) magnitude = 2 * sqrt(squares[0] * squares[1]);
    if (p->has_epilogue) {
      sum += (double)p->bias[n] + p->residual[m * p->columns + n];
      sum = (isnan(sum) ? sum : fmin(fmax(sum, -1), 2)) * p->factor[m];
      magnitude = isfinite(magnitude) ? magnitude + 2 : 2;
    }
  }
  // Rounding errors of random sign add up far more slowly than the terms' magnitudes.
  assert_close(actual, sum, 4 * FLT_EPSILON * magnitude, what, index);
}

static bool can_take(const tn_gemm_kernel *kernel, const problem *p) {
  if (!kernel) return false;
  if (kernel->lanes == 1) return p->columns <= kernel->max_columns;
  if (kernel->is_halved && kernel->multiply)
    return p->depth && p->depth % 2 == 0 && p->first_run == p->depth;
  return p->depth || !kernel->prepare;
}

static void check_problem(const problem *p, int threads) {
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    const tn_product_kernels *others = &kernels->products;
    const tn_gemm_kernel *all[] = {&kernels->gemm, others->narrow, others->paired, others->halved,
                                   tn_runs_bfloat16() ? others->bfloat16 : NULL};
    for (size_t i = 0; i < TN_COUNT_OF(all); i++) {
      if (!can_take(all[i], p)) continue;
      const char *what;
      assert_ok(tn_arena_format(&arena, &what, "%s %s %zu x %zu x %zu", kernels->name, all[i]->name,
                                p->rows, p->columns, p->depth));
      const float *c = solve(kernels, all[i], p, 1);
      problem rounded = as_rounded(all[i], *p);
      for (size_t j = 0; j < p->c_size; j++)
        check_element(&rounded, j, what, c[j], all[i]->balance && p->depth < 32);
      if (threads > 1)
        assert_memory_equal(solve(kernels, all[i], p, threads), c, p->c_size * sizeof *c);
    }
  }
  tn_arena_reset(&arena);
}

static void check_product(size_t rows, size_t columns, size_t depth, int threads) {
  problem p = make_problem(rows, columns, depth);
  check_problem(&p, threads);
}

static void every_tile_and_tail(void **state) {
  (void)state;
  for (size_t columns = 1; columns <= EVERY_TAIL; columns++)
    for (size_t rows = 1; rows <= (columns <= 80 ? 9 : 2); rows++)
      check_product(rows, columns, (size_t)random_between(1, columns <= 5 ? 40 : 10), 1);
}

static void blocks_and_threads_change_nothing(void **state) {
  (void)state;
  check_product(13, 37, 4500, 3);
  check_product(300, 19, 40, 2);
  check_product(290, 70, 310, 5);
  check_product(1, 700, 300, 4);
  check_product(9, 800, 97, 3);
  check_product(70, 2, 1001, 2);
  problem one_run = make_problem(17, 90, 1100);
  one_run.first_run = one_run.depth;
  check_problem(&one_run, 2);
}

static void an_empty_depth_gives_the_epilogue(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) check_product(7, 21, 0, 1);
}

// Each result is held to the magnitudes of its own terms, which pairing alone would not meet.
static void pairing_gives_way_where_it_would_lose_digits(void **state) {
  (void)state;
  enum {
    UNEVEN_ROWS,
    UNEVEN_COLUMNS,
    UNEVEN_FEATURES,
    IDENTITY,
    BANDS,
    TWO_BLOCKS,
    NOT_FINITE,
    CASES
  };
  for (int kind = 0; kind < 2 * CASES; kind++) {
    problem p = make_problem(21, 70, 330);
    p.has_epilogue = kind >= CASES;
    for (size_t k = 0; k < p.depth; k++) {
      for (size_t m = 0; m < p.rows; m++) {
        float *a = a_at(&p, m, k);
        if (kind % CASES == UNEVEN_ROWS)
          *a = m == 2 || (m > 6 && m < 15 && (k < 200 || m > 8)) ? 0 : ldexpf(*a, 6 * (int)m - 60);
        else if (kind % CASES == NOT_FINITE)
          *a = m % 5 || k != 9 * m ? *a : m % 2 ? INFINITY : NAN;
        else if (kind % CASES != UNEVEN_COLUMNS && k % 2)
          *a *= 1e4F;
      }
      for (size_t n = 0; n < p.columns; n++) {
        float *b = b_at(&p, k, n);
        if (kind % CASES == UNEVEN_COLUMNS) *b = n == 3 ? 0 : ldexpf(*b, (int)n - 50);
        if (kind % CASES == UNEVEN_FEATURES && k % 2) *b *= 1e-4F;
        if (kind % CASES == IDENTITY) *b = k == n;
        if (kind % CASES == BANDS) *b = expf(-powf((float)k - 4.7F * (float)n, 2) * 4) + 1e-14F;
        if (kind % CASES == TWO_BLOCKS && k % 2 != n % 2) *b = 0;
      }
    }
    check_problem(&p, 2);
  }
}

static void products_of_integers_are_exact(void **state) {
  (void)state;
  problem p = make_problem(12, 100, 100);
  p.has_epilogue = false;
  for (size_t i = 0; i < p.rows * p.a_stride; i++) p.a[i] = (float)random_between(0, 500);
  for (size_t i = 0; i < p.depth * p.columns; i++) p.b[i] = (float)random_between(1, 300);
  const tn_kernels *kernels = plain_kernels();
  const float *exact = solve(kernels, &kernels->gemm, &p, 1);
  FOR_EACH_ISA(kernels) {
    const tn_gemm_kernel *paired = kernels->products.paired;
    assert_memory_equal(solve(kernels, paired ? paired : &kernels->gemm, &p, 1), exact,
                        p.c_size * sizeof *exact);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_tile_and_tail), TEST(blocks_and_threads_change_nothing),
      TEST(an_empty_depth_gives_the_epilogue), TEST(pairing_gives_way_where_it_would_lose_digits),
      TEST(products_of_integers_are_exact)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
