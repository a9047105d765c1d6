// Element-wise operations, a row at a time.
#include "kernels/vectorized/entries.h"
#include "kernels/vectorized/functions.h"

INLINE vec exponential_unit(vec x, vec exponent, float alpha) {
  return vec_select(x < vec_splat(0), vec_expm1(vec_clamp(exponent, -80, 0)) * alpha, x);
}

INLINE vec round_down(vec x) {
  vec nearest = vec_round(x);
  return nearest - vec_select(nearest > x, vec_splat(1), vec_splat(0));
}

INLINE vec evaluate(const tn_link_kind kind, vec x, vec y, float alpha, float beta) {
  switch (kind) {
    case TN_LINK_CLAMP: return vec_clamp(x, alpha, beta);
    case TN_LINK_SIGMOID: return vec_over_logistic(vec_splat(1), x);
    case TN_LINK_SWISH: return vec_swish(x, alpha);
    case TN_LINK_HARD_SIGMOID:
      return vec_clamp(vec_fma(x, vec_splat(alpha), vec_splat(beta)), 0, 1);
    case TN_LINK_HARD_SWISH:
      return x * vec_clamp(vec_fma(x, vec_splat(1.0F / 6), vec_splat(0.5F)), 0, 1);
    case TN_LINK_TANH: return vec_tanh(x);
    case TN_LINK_ERF: return vec_erf(x);
    case TN_LINK_GELU: return vec_gelu(x);
    case TN_LINK_GELU_TANH: return vec_gelu_tanh(x);
    case TN_LINK_EXP: return vec_exp(x);
    case TN_LINK_LOG: return vec_log(x);
    case TN_LINK_SOFTPLUS: return vec_softplus(x);
    case TN_LINK_MISH: return vec_mish(x);
    case TN_LINK_ELU: return exponential_unit(x, x, alpha) * beta;
    case TN_LINK_CELU: return exponential_unit(x, x / alpha, alpha);
    case TN_LINK_SIN: return vec_sine(x, false);
    case TN_LINK_COS: return vec_sine(x, true);
    case TN_LINK_SOFTSIGN: return x / (vec_abs(x) + 1.0F);
    case TN_LINK_ROUND: return vec_round(x);
    case TN_LINK_FLOOR: return round_down(x);
    case TN_LINK_CEIL: return -round_down(-x);
    case TN_LINK_SIGN:
      return vec_select(vec_abs(x) > vec_splat(0), vec_with_sign_of(vec_splat(1), x), x);
    case TN_LINK_THRESHOLD: return vec_select(x > vec_splat(alpha), x, vec_splat(0));
    case TN_LINK_POW: return vec_pow(x, y);
    case TN_LINK_SQRT: return vec_sqrt(x);
    case TN_LINK_ABS: return vec_abs(x);
    case TN_LINK_SQUARE: return x * x;
    case TN_LINK_CUBE: return x * x * x;
    case TN_LINK_TAKE: return y;
    case TN_LINK_ADD: return x + y;
    case TN_LINK_SUB: return x - y;
    case TN_LINK_SUB_FROM: return y - x;
    case TN_LINK_MUL: return x * y;
    case TN_LINK_DIV: return x / y;
    case TN_LINK_DIV_INTO: return y / x;
    case TN_LINK_MAX: return vec_max(x, y);
    case TN_LINK_MIN: return vec_min(x, y);
    case TN_LINK_LEAKY: return vec_select(x < vec_splat(0), x * y, x);
  }
  return x;
}

typedef struct link_call {
  size_t rows, columns;
  tn_plane x, y;
  float *out;
  ptrdiff_t out_stride;
  float alpha, beta;
} link_call;

// The long functions are bound by latency, so several vectors go through them side by side.
enum { ABREAST = REGISTERS / 4 };

INLINE void apply_to_rows(const tn_link_kind kind, const bool reads_y, link_call call) {
  // These are too long and too seldom used to repay that much code.
  const bool is_rare = (kind >= TN_LINK_LOG && kind <= TN_LINK_THRESHOLD && kind != TN_LINK_SQRT) ||
                       kind == TN_LINK_POW;
  for (; call.rows--; call.x.data += call.x.stride, call.out += call.out_stride) {
    const float *x = call.x.data;
    const float *y = call.y.data;
    float *out = call.out;
    vec repeated = kind >= TN_LINK_TAKE ? vec_splat(*y) : vec_splat(0);
    size_t left = call.columns;
    for (; !is_rare && left >= ABREAST * LANES; left -= ABREAST * LANES) {
      vec results[ABREAST];
      UNROLL for (int i = 0; i < ABREAST; i++) results[i] =
          evaluate(kind, vec_load(x + i * LANES), reads_y ? vec_load(y + i * LANES) : repeated,
                   call.alpha, call.beta);
      UNROLL for (int i = 0; i < ABREAST; i++) vec_store(out + i * LANES, results[i]);
      x += ABREAST * LANES;
      out += ABREAST * LANES;
      if (reads_y) y += ABREAST * LANES;
    }
    FOR_VECTORS(at, count, left, {
      vec second = reads_y ? vec_load_some(y + at, count) : repeated;
      vec_store_some(out + at,
                     evaluate(kind, vec_load_some(x + at, count), second, call.alpha, call.beta),
                     count);
    });
    if (kind >= TN_LINK_TAKE) call.y.data += call.y.stride;
  }
}

#define CASE(kind)                            \
  case kind:                                  \
    if ((kind) >= TN_LINK_TAKE && !y.repeats) \
      apply_to_rows(kind, true, call);        \
    else                                      \
      apply_to_rows(kind, false, call);       \
    break

void TN_FOR_ISA(tn_apply_link)(const tn_link *link, size_t rows, size_t columns, tn_plane x,
                               tn_plane y, float *out, ptrdiff_t out_stride) {
  link_call call = {rows, columns, x, y, out, out_stride, link->alpha, link->beta};
  // Gapless rows are one long row, with one tail.
  ptrdiff_t width = (ptrdiff_t)columns;
  if (x.stride == width && out_stride == width &&
      (link->kind < TN_LINK_TAKE || y.stride == (y.repeats ? 0 : width))) {
    call.columns *= rows;
    call.rows = 1;
  }
  switch (link->kind) {
    CASE(TN_LINK_CLAMP);
    CASE(TN_LINK_SIGMOID);
    CASE(TN_LINK_SWISH);
    CASE(TN_LINK_HARD_SIGMOID);
    CASE(TN_LINK_HARD_SWISH);
    CASE(TN_LINK_TANH);
    CASE(TN_LINK_ERF);
    CASE(TN_LINK_GELU);
    CASE(TN_LINK_GELU_TANH);
    CASE(TN_LINK_EXP);
    CASE(TN_LINK_LOG);
    CASE(TN_LINK_SOFTPLUS);
    CASE(TN_LINK_MISH);
    CASE(TN_LINK_ELU);
    CASE(TN_LINK_CELU);
    CASE(TN_LINK_SIN);
    CASE(TN_LINK_COS);
    CASE(TN_LINK_SOFTSIGN);
    CASE(TN_LINK_ROUND);
    CASE(TN_LINK_FLOOR);
    CASE(TN_LINK_CEIL);
    CASE(TN_LINK_SIGN);
    CASE(TN_LINK_THRESHOLD);
    CASE(TN_LINK_POW);
    CASE(TN_LINK_SQRT);
    CASE(TN_LINK_ABS);
    CASE(TN_LINK_SQUARE);
    CASE(TN_LINK_CUBE);
    CASE(TN_LINK_TAKE);
    CASE(TN_LINK_ADD);
    CASE(TN_LINK_SUB);
    CASE(TN_LINK_SUB_FROM);
    CASE(TN_LINK_MUL);
    CASE(TN_LINK_DIV);
    CASE(TN_LINK_DIV_INTO);
    CASE(TN_LINK_MAX);
    CASE(TN_LINK_MIN);
    CASE(TN_LINK_LEAKY);
  }
}

// A repeated value is read from a vector of its copies, with every position masked to 0, so one
// loop serves all kinds of operands.
typedef struct masked_row {
  const float *data;
  size_t mask;
} masked_row;

INLINE masked_row row_of(tn_plane plane, size_t row, float *copies) {
  const float *first = plane.data + (ptrdiff_t)row * plane.stride;
  if (!plane.repeats) return (masked_row){first, SIZE_MAX};
  vec_store(copies, vec_splat(*first));
  return (masked_row){copies, 0};
}

INLINE vec load_masked(masked_row row, size_t at, size_t count) {
  return vec_load_some(row.data + (at & row.mask), count);
}

// The product is rounded by itself, so the results are those of the separate links.
INLINE void apply_affine(const bool shifts_first, const bool scales, tn_affine affine,
                         link_call call) {
  float copies[3][LANES];
  for (size_t row = 0; row < call.rows; row++) {
    const float *x = call.x.data + (ptrdiff_t)row * call.x.stride;
    float *out = call.out + (ptrdiff_t)row * call.out_stride;
    masked_row before = shifts_first ? row_of(affine.before, row, copies[0]) : (masked_row){0};
    masked_row scale = scales ? row_of(affine.scale, row, copies[1]) : (masked_row){0};
    masked_row after = scales ? row_of(affine.after, row, copies[2]) : (masked_row){0};
    FOR_VECTORS(at, count, call.columns, {
      vec value = vec_load_some(x + at, count);
      if (shifts_first)
        value = vec_fma(load_masked(before, at, count), vec_splat(affine.sign), value);
      if (scales) value = value * load_masked(scale, at, count) + load_masked(after, at, count);
      vec_store_some(out + at, vec_clamp(value, affine.low, affine.high), count);
    });
  }
}

void TN_FOR_ISA(tn_apply_affine)(const tn_affine *affine, size_t rows, size_t columns, tn_plane x,
                                 float *out, ptrdiff_t out_stride) {
  link_call call = {rows, columns, x, .out = out, .out_stride = out_stride};
  if (!affine->before.data)
    apply_affine(false, true, *affine, call);
  else if (!affine->scale.data)
    apply_affine(true, false, *affine, call);
  else
    apply_affine(true, true, *affine, call);
}
