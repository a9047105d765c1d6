#include "kernels/image.h"

#include "kernels/vectorized/functions.h"

INLINE void weigh_runs(const float *restrict weights, size_t taps, size_t inner, const float *x,
                       float *restrict out) {
  FOR_VECTORS(at, count, inner, {
    vec sum = vec_load_some(x + at, count) * weights[0];
    for (size_t tap = 1; tap < taps; tap++)
      sum = vec_fma(vec_load_some(x + tap * inner + at, count), vec_splat(weights[tap]), sum);
    vec_store_some(out + at, sum, count);
  });
}

INLINE void weigh(const tn_filter *taps, size_t count, const bool is_scalar, size_t inner,
                  const float *x, float *out) {
  x += taps->first * inner;
  if (!is_scalar) {
    weigh_runs(taps->weights, count, inner, x, out);
    return;
  }
  float sum = x[0] * taps->weights[0];
  for (size_t tap = 1; tap < count; tap++) sum += x[tap] * taps->weights[tap];
  *out = sum;
}

// The counts of the nearest, linear and cubic filters are spelled out, so that their loops unroll.
INLINE void resample_runs(const bool is_scalar, const tn_filter *taps, size_t outputs, size_t inner,
                          const float *x, float *out) {
  for (; outputs--; taps++, out += inner) {
    if (taps->count == 2)
      weigh(taps, 2, is_scalar, inner, x, out);
    else if (taps->count == 1)
      weigh(taps, 1, is_scalar, inner, x, out);
    else if (taps->count == 4)
      weigh(taps, 4, is_scalar, inner, x, out);
    else
      weigh(taps, taps->count, is_scalar, inner, x, out);
  }
}

static void resample(const tn_filter *taps, size_t outputs, size_t inner, const float *x,
                     float *out) {
  if (inner == 1)
    resample_runs(true, taps, outputs, 1, x, out);
  else
    resample_runs(false, taps, outputs, inner, x, out);
}

// Nearly every network has the power 0.75, and square roots are cheaper than a logarithm.
INLINE vec divide_by_power(vec x, vec base, float power) {
  if (power == 0.5F) return x / vec_sqrt(base);
  if (power != 0.75F) return x / vec_pow(base, vec_splat(power));
  vec root = vec_sqrt(base);
  return x / (root * vec_sqrt(root));
}

static void respond(tn_response response, size_t total, const float *window, size_t size,
                    size_t step, const float *x, float *out) {
  FOR_VECTORS(at, count, total, {
    vec sum = vec_splat(0);
    for (size_t k = 0; k < size; k++) {
      vec neighbour = vec_load_some(window + k * step + at, count);
      sum = vec_fma(neighbour, neighbour, sum);
    }
    vec base = vec_fma(sum, vec_splat(response.scale), vec_splat(response.bias));
    vec_store_some(out + at, divide_by_power(vec_load_some(x + at, count), base, response.power),
                   count);
  });
}

const tn_image_kernels TN_FOR_ISA(tn_image_kernels) = {resample, respond};
