// Powers of two take Cooley and Tukey's butterflies. Other lengths take Bluestein's algorithm:
// since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, and that can be
// padded to a power of two.
#include "kernels/fft.h"

#include <math.h>
#include <string.h>

static tn_complex multiply(tn_complex a, tn_complex b) {
  return (tn_complex){a.real * b.real - a.imaginary * b.imaginary,
                      a.real * b.imaginary + a.imaginary * b.real};
}

// e^(-2 pi i step / steps), exact at the quarter turn.
static tn_complex turn(size_t step, size_t steps) {
  if (4 * step == steps) return (tn_complex){0, -1};
  double angle = -2 * M_PI * (double)step / (double)steps;
  return (tn_complex){cos(angle), sin(angle)};
}

static void reverse_index_bits(tn_complex *values, size_t count) {
  for (size_t i = 1, mirror = 0; i < count; i++) {
    size_t bit = count / 2;
    for (; mirror & bit; bit /= 2) mirror ^= bit;
    mirror |= bit;
    if (i >= mirror) continue;
    tn_complex moved = values[i];
    values[i] = values[mirror];
    values[mirror] = moved;
  }
}

static void transform_room(const tn_fft *fft, tn_complex *values) {
  reverse_index_bits(values, fft->room);
  for (size_t half = 1, step = fft->room / 2; step; half *= 2, step /= 2)
    for (tn_complex *low = values; low < values + fft->room; low += 2 * half)
      for (size_t i = 0; i < half; i++) {
        tn_complex even = low[i];
        tn_complex odd = multiply(low[half + i], fft->roots[i * step]);
        low[i] = (tn_complex){even.real + odd.real, even.imaginary + odd.imaginary};
        low[half + i] = (tn_complex){even.real - odd.real, even.imaginary - odd.imaginary};
      }
}

static tn_status plan_chirp(tn_arena *arena, tn_fft *fft) {
  TN_TRY(TN_NEW(arena, fft->chirp, fft->length));
  TN_TRY(TN_NEW(arena, fft->filter, fft->room));
  // The square is reduced as an integer, so that the angle loses no digits.
  size_t period = 2 * fft->length;
  for (size_t i = 0, square = 0; i < fft->length; square = (square + 2 * i + 1) % period, i++) {
    fft->chirp[i] = turn(square, period);
    // The filter carries the inverse transform's factor.
    fft->filter[i] = fft->filter[(fft->room - i) % fft->room] =
        multiply(tn_conjugate(fft->chirp[i]), (tn_complex){1 / (double)fft->room});
  }
  transform_room(fft, fft->filter);
  return NULL;
}

static tn_status plan_roots(tn_arena *arena, size_t steps, tn_fft *fft) {
  size_t count = steps / 2;
  TN_TRY(TN_NEW(arena, fft->roots, count));
  for (size_t i = 0; i < count; i++) {
    // The second quarter mirrors the first.
    fft->roots[i] =
        2 * i <= count ? turn(i, steps)
                       : (tn_complex){-fft->roots[count - i].real, fft->roots[count - i].imaginary};
  }
  return NULL;
}

tn_status tn_fft_plan(tn_arena *arena, size_t length, bool is_real, tn_fft *fft) {
  if (length > SIZE_MAX / 4) return tn_out_of_memory();
  *fft = (tn_fft){length, 1};
  if (is_real && length % 2 == 0) {
    tn_fft *halved;
    TN_TRY(TN_NEW(arena, halved, 1));
    TN_TRY(tn_fft_plan(arena, length / 2, false, halved));
    *fft = (tn_fft){length, TN_MAX(length, halved->room), halved};
    return plan_roots(arena, length, fft);
  }
  size_t needed = length & (length - 1) ? 2 * length - 1 : length;
  while (fft->room < needed) fft->room *= 2;
  TN_TRY(plan_roots(arena, fft->room, fft));
  return fft->room == length ? NULL : plan_chirp(arena, fft);
}

// The even samples are taken as real parts and the odd ones as imaginary parts. A real signal's
// transform is its own conjugate mirror image, which tells the two apart afterwards.
static void transform_real(const tn_fft *fft, tn_complex *values) {
  size_t half = fft->length / 2;
  for (size_t i = 0; i < half; i++)
    values[i] = (tn_complex){values[2 * i].real, values[2 * i + 1].real};
  tn_fft_run(fft->halved, values);
  values[half] = (tn_complex){values[0].real - values[0].imaginary};
  values[0] = (tn_complex){values[0].real + values[0].imaginary};
  for (size_t i = 1; 2 * i <= half; i++) {
    tn_complex a = values[i];
    tn_complex b = values[half - i];
    tn_complex even = {(a.real + b.real) / 2, (a.imaginary - b.imaginary) / 2};
    tn_complex odd = multiply((tn_complex){(a.imaginary + b.imaginary) / 2, (b.real - a.real) / 2},
                              fft->roots[i]);
    values[half + i] = (tn_complex){even.real - odd.real, even.imaginary - odd.imaginary};
    values[half - i] = tn_conjugate(values[half + i]);
    values[i] = (tn_complex){even.real + odd.real, even.imaginary + odd.imaginary};
    values[2 * half - i] = tn_conjugate(values[i]);
  }
}

void tn_fft_run(const tn_fft *fft, tn_complex *values) {
  if (fft->halved) {
    transform_real(fft, values);
    return;
  }
  if (!fft->chirp) {
    transform_room(fft, values);
    return;
  }
  for (size_t i = 0; i < fft->length; i++) values[i] = multiply(values[i], fft->chirp[i]);
  memset(values + fft->length, 0, (fft->room - fft->length) * sizeof *values);
  transform_room(fft, values);
  // Between two conjugations, the forward transform is the inverse.
  for (size_t i = 0; i < fft->room; i++)
    values[i] = tn_conjugate(multiply(values[i], fft->filter[i]));
  transform_room(fft, values);
  for (size_t i = 0; i < fft->length; i++)
    values[i] = multiply(tn_conjugate(values[i]), fft->chirp[i]);
}
