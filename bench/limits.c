// Loops that run at the processor's limits. limits.py compiles this for the machine at hand.
#include <stddef.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

// Enough independent sums to hide the latency of every pipe, and few enough for 16 registers.
#if defined(__aarch64__)
enum { FMA_CHAINS = 24 };
#else
enum { FMA_CHAINS = 12 };
#endif
enum { READ_CHAINS = 8 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef unsigned bits __attribute__((vector_size(sizeof(vec)), aligned(1), may_alias));

#define UNROLL _Pragma("GCC unroll 32")

// Returns the number of floating-point operations done.
double multiply_and_add(size_t turns) {
  // Volatile, so that the compiler can neither work the sums out nor drop them.
  volatile vec opaque = (vec){0} + 0.5F;
  vec factor = opaque, sums[FMA_CHAINS];
  UNROLL for (int i = 0; i < FMA_CHAINS; i++) sums[i] = opaque;
  for (size_t turn = 0; turn < turns; turn++) {
    UNROLL for (int i = 0; i < FMA_CHAINS; i++) sums[i] = sums[i] * factor + factor;
  }
  UNROLL for (int i = 0; i < FMA_CHAINS; i++) opaque = sums[i];
  return 2.0 * LANES * FMA_CHAINS * (double)turns;
}

// Returns the number of bytes read. Several streams keep more of memory's requests in flight.
double read_bytes(const bits *data, size_t size, size_t passes) {
  // The odd length keeps the streams out of each other's cache sets.
  size_t length = (size / sizeof(bits) / READ_CHAINS - 1) | 1;
  volatile bits opaque = {0};
  bits sums[READ_CHAINS];
  for (size_t pass = 0; pass < passes; pass++) {
    UNROLL for (int i = 0; i < READ_CHAINS; i++) sums[i] = opaque;
    for (size_t at = 0; at < length; at++) {
      UNROLL for (size_t i = 0; i < READ_CHAINS; i++) sums[i] += data[i * length + at];
    }
    UNROLL for (int i = 0; i < READ_CHAINS; i++) opaque = sums[i];
  }
  return (double)(passes * length * READ_CHAINS * sizeof(bits));
}
