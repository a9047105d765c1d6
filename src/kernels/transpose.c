// Four lanes, which every processor has, keep up with the caches and waste little on narrow shapes.
#include "kernels/transpose.h"

#include "base/checked.h"

// Floats, because x86 before SSE4 shuffles those best. No arithmetic touches them.
typedef float quad __attribute__((vector_size(16), aligned(1), may_alias));
typedef float element __attribute__((aligned(1), may_alias));

#define SHUFFLE __builtin_shufflevector
#define AT(pointer) (*(quad *)(pointer))
// The last piece overlaps the one before, so that there is no tail.
#define FOR_PIECES(at, total, size)      \
  for (ptrdiff_t at = 0; (at) < (total); \
       (at) = (at) + (size) == (total) ? (total) : TN_MIN((at) + (size), (total) - (size)))
#define FOR_QUADS(at, total) FOR_PIECES(at, total, 4)

static inline void transpose_square(element *to, ptrdiff_t down, const element *from,
                                    ptrdiff_t across) {
  quad a = AT(from);
  quad b = AT(from + across);
  quad c = AT(from + 2 * across);
  quad d = AT(from + 3 * across);
  quad low[] = {SHUFFLE(a, b, 0, 4, 1, 5), SHUFFLE(c, d, 0, 4, 1, 5)};
  quad high[] = {SHUFFLE(a, b, 2, 6, 3, 7), SHUFFLE(c, d, 2, 6, 3, 7)};
  AT(to) = SHUFFLE(low[0], low[1], 0, 1, 4, 5);
  AT(to + down) = SHUFFLE(low[0], low[1], 2, 3, 6, 7);
  AT(to + 2 * down) = SHUFFLE(high[0], high[1], 0, 1, 4, 5);
  AT(to + 3 * down) = SHUFFLE(high[0], high[1], 2, 3, 6, 7);
}

static void interleave_two(ptrdiff_t rows, element *to, const element *from, ptrdiff_t across) {
  FOR_QUADS(row, rows) {
    quad a = AT(from + row);
    quad b = AT(from + across + row);
    AT(to + 2 * row) = SHUFFLE(a, b, 0, 4, 1, 5);
    AT(to + 2 * row + 4) = SHUFFLE(a, b, 2, 6, 3, 7);
  }
}

static void interleave_three(ptrdiff_t rows, element *to, const element *from, ptrdiff_t across) {
  FOR_QUADS(row, rows) {
    quad a = AT(from + row);
    quad b = AT(from + across + row);
    quad c = AT(from + 2 * across + row);
    quad even_ab = SHUFFLE(a, b, 0, 2, 4, 6);
    quad odd_bc = SHUFFLE(b, c, 1, 3, 5, 7);
    quad mixed_ca = SHUFFLE(c, a, 0, 2, 5, 7);
    AT(to + 3 * row) = SHUFFLE(even_ab, mixed_ca, 0, 2, 4, 6);
    AT(to + 3 * row + 4) = SHUFFLE(odd_bc, even_ab, 0, 2, 5, 7);
    AT(to + 3 * row + 8) = SHUFFLE(mixed_ca, odd_bc, 1, 3, 5, 7);
  }
}

static void separate_two(ptrdiff_t columns, element *to, ptrdiff_t down, const element *from) {
  FOR_QUADS(column, columns) {
    quad a = AT(from + 2 * column);
    quad b = AT(from + 2 * column + 4);
    AT(to + column) = SHUFFLE(a, b, 0, 2, 4, 6);
    AT(to + down + column) = SHUFFLE(a, b, 1, 3, 5, 7);
  }
}

static void separate_three(ptrdiff_t columns, element *to, ptrdiff_t down, const element *from) {
  FOR_QUADS(column, columns) {
    const element *first = from + 3 * column;
    for (ptrdiff_t row = 0; row < 3; row++)
      AT(to + row * down + column) = SHUFFLE(AT(first + row), AT(first + row + 6), 0, 3, 4, 7);
  }
}

bool tn_transpose(size_t rows, size_t columns, void *target, ptrdiff_t target_stride,
                  const void *source, ptrdiff_t source_stride) {
  ptrdiff_t height = (ptrdiff_t)rows;
  ptrdiff_t width = (ptrdiff_t)columns;
  element *to = target;
  const element *from = source;
  if (height >= 4 && width >= 4) {
    FOR_QUADS(row, height) {
      FOR_QUADS(column, width) {
        transpose_square(to + row * target_stride + column, target_stride,
                         from + column * source_stride + row, source_stride);
      }
    }
  } else if (height >= 4 && width > 1 && target_stride == width) {
    (width == 2 ? interleave_two : interleave_three)(height, to, from, source_stride);
  } else if (width >= 4 && height > 1 && source_stride == height) {
    (height == 2 ? separate_two : separate_three)(width, to, target_stride, from);
  } else {
    return false;
  }
  return true;
}

enum { SIDE = 16 };
typedef uint8_t byte_row __attribute__((vector_size(SIDE), aligned(1), may_alias));

// Interleaving the two halves rotates the bits of each byte's position by one; four times swaps
// the row's with the column's.
static inline void transpose_byte_square(uint8_t *to, ptrdiff_t down, const uint8_t *from,
                                         ptrdiff_t across) {
  byte_row rows[5][SIDE];
  for (int i = 0; i < SIDE; i++) rows[0][i] = *(const byte_row *)(from + i * across);
#pragma GCC unroll 4
  for (int round = 0; round < 4; round++) {
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < SIDE / 2; i++) {
      byte_row a = rows[round][i];
      byte_row b = rows[round][i + SIDE / 2];
      rows[round + 1][2 * i] =
          SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      rows[round + 1][2 * i + 1] =
          SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
  }
  for (int i = 0; i < SIDE; i++) *(byte_row *)(to + i * down) = rows[4][i];
}

bool tn_transpose_bytes(size_t rows, size_t columns, void *target, ptrdiff_t target_stride,
                        const void *source, ptrdiff_t source_stride) {
  if (rows < SIDE || columns < SIDE) return false;
  FOR_PIECES(row, (ptrdiff_t)rows, SIDE) {
    FOR_PIECES(column, (ptrdiff_t)columns, SIDE) {
      transpose_byte_square((uint8_t *)target + row * target_stride + column, target_stride,
                            (const uint8_t *)source + column * source_stride + row, source_stride);
    }
  }
  return true;
}
