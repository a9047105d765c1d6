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

// base^-0.75 for a positive, normal base, within three units in the last place.
INLINE vec three_quarters_down(vec base) {
  // A minimax fit of (1 + e)^-0.75 for |e| <= 0.125.
  static const float curve[] = {-0.549401343F, 0.576061785F,  -0.601456583F,
                                0.656179547F,  -0.750000179F, 1.00000012F};
  // A float's bits are nearly its logarithm, so this is base^-0.25 within 3.3%.
  vec guess = (vec)(0x4F581000U - ((vec_bits)base >> 2));
  vec square = guess * guess;
  vec excess = vec_fma(base * square, square, vec_splat(-1));
  return square * guess * vec_polynomial(excess, curve, TN_COUNT_OF(curve));
}

// Nearly every network has the power 0.75.
INLINE vec divide_by_power(vec x, vec base, float power) {
  if (power == 0.5F) return x / vec_sqrt(base);
  if (power != 0.75F) return x / vec_pow(base, vec_splat(power));
  vec result = x * three_quarters_down(base);
  vec_bits is_unusual = (vec_bits)((vec_bits)base - (vec_bits)vec_splat(FLT_MIN) >= 0x7F000000U);
  if (!vec_any(is_unusual)) return result;
  vec root = vec_sqrt(base);
  return vec_blend(is_unusual, x / (root * vec_sqrt(root)), result);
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

// The lower or the upper halves of two vectors, lane by lane in turn.
#define ZIPPED(i, half) ((half)*LANES / 2 + (i) / 2 + (i) % 2 * LANES)

// Each round of zipping moves one bit of an element's position from the top to the bottom.
INLINE void zip_columns(const int width, size_t rows, const float *x, ptrdiff_t stride,
                        float *out) {
  for (size_t next = 0; next < rows; next += LANES) {
    // The last vectors overlap those before them, so that there is no tail.
    size_t row = TN_MIN(next, rows - LANES);
    vec parts[TN_MAX_INTERLEAVED];
    vec zipped[TN_MAX_INTERLEAVED];
    UNROLL for (int i = 0; i < width; i++) parts[i] = vec_load(x + i * stride + row);
    UNROLL for (int round = 1; round < width; round *= 2) {
      UNROLL for (int i = 0; i < width / 2; i++) {
        zipped[2 * i] = vec_shuffle(parts[i], parts[i + width / 2], ZIPPED, 0);
        zipped[2 * i + 1] = vec_shuffle(parts[i], parts[i + width / 2], ZIPPED, 1);
      }
      UNROLL for (int i = 0; i < width; i++) parts[i] = zipped[i];
    }
    UNROLL for (int i = 0; i < width; i++)
        vec_store(out + row * (size_t)width + i * LANES, parts[i]);
  }
}

static void interleave(size_t width, size_t rows, const float *x, ptrdiff_t stride, float *out) {
  if (width == 2)
    zip_columns(2, rows, x, stride, out);
  else if (width == 4)
    zip_columns(4, rows, x, stride, out);
  else
    zip_columns(TN_MAX_INTERLEAVED, rows, x, stride, out);
}

const tn_image_kernels TN_FOR_ISA(tn_image_kernels) = {resample, respond, interleave};
