// The discrete Fourier transform of any length in n log n steps, in double precision.
#ifndef TN_KERNELS_FFT_H
#define TN_KERNELS_FFT_H

#include "base/arena.h"

typedef struct tn_complex {
  double real, imaginary;
} tn_complex;

typedef struct tn_fft {
  size_t length;
  size_t room;  // How many elements tn_fft_run works in.
  // For a real signal of even length, which goes through a transform of half that length.
  const struct tn_fft *halved;
  tn_complex
      *roots;  // The first half of the `room`th roots of unity; with `halved`, the `length`th.
  // For a length that is not a power of two.
  tn_complex *chirp, *filter;
} tn_fft;

// `length` is at least 1. With `is_real`, the values will have no imaginary parts.
tn_status tn_fft_plan(tn_arena *arena, size_t length, bool is_real, tn_fft *fft);
// The forward transform of the first `length` of `room` values, in place.
void tn_fft_run(const tn_fft *fft, tn_complex *values);

static inline tn_complex tn_conjugate(tn_complex z) { return (tn_complex){z.real, -z.imaginary}; }

#endif
