// Exact products of 8-bit matrices, and so convolutions.
//
// The kernels multiply words of 32 bits, each a few neighbours along the depth, so a tile is shaped
// as a float one is. A is made unsigned and B signed by flipping top bits, with their zero points.
// The zero points come in afterwards, modulo 2^32:
//   sum (a - za)(b - zb) = sum a b - zb sum a - za sum (b - zb)
#ifndef TN_KERNELS_INTEGER_PRODUCT_H
#define TN_KERNELS_INTEGER_PRODUCT_H

#include "kernels/gemm.h"

enum {
  // The most that one step of the depth adds to a sum.
  TN_LARGEST_TERM = UINT8_MAX * UINT8_MAX,
  // A scaled result needs its true sum, not one that has wrapped.
  TN_MAX_SCALED_DEPTH = INT32_MAX / TN_LARGEST_TERM,
  // A depthwise kernel reads whole vectors, so this many words must follow A.
  TN_INTEGER_SLACK = 16,
};

// A block of sums, and what turns them into results.
typedef struct tn_integer_end {
  size_t rows, columns, depth;
  const uint32_t *sums;
  size_t sums_stride;
  // By row. Without `row_sums`, B's zero points are 0 or have been accounted for.
  const uint32_t *row_zeros, *row_sums;
  const float *row_scales;
  // By column, in whole vectors.
  const uint32_t *column_zeros, *column_sums;
  const int32_t *bias;
  const float *column_scales;
  tn_dtype type;  // int32 for the sums themselves, float32 for them scaled, or int8 or uint8.
  float scale;    // This and the zero point are those of 8-bit results.
  int zero_point;
  void *out;
  size_t out_stride;
} tn_integer_end;

typedef struct tn_integer_kernels {
  tn_gemm_kernel gemm;  // Its panels' shape and `multiply`, which overwrites C with whole vectors.
  size_t word_depth;    // The elements in a word.
  // Makes words of `count` gapless pieces of `length` bytes, each filled up with zeros to a whole
  // word. The bits of `flip` are inverted in every byte. A NULL source reads as zeros.
  void (*stage)(const uint8_t *source, size_t count, size_t length, uint8_t flip, void *words);
  // The same for a panel of B, whose inner rows are the pieces. It also sums each column.
  void (*pack)(const tn_pack_source *layout, const uint8_t *source, uint8_t flip, size_t columns,
               uint32_t *panel, uint32_t *sums);
  void (*sum_rows)(const tn_panel_product *product, uint32_t *sums);
  // Column c reads element `first + c` from the start of each run, and subtracts its zero point.
  void (*multiply_depthwise)(const tn_panel_product *product, size_t first, const uint32_t *zeros);
  void (*finish)(const tn_integer_end *end);
} tn_integer_kernels;

const tn_integer_kernels *tn_integer_kernels_for(const tn_kernels *kernels);

// A as words, with a convolution's padding in place. The source is gapless lines of pixels.
typedef struct tn_integer_staging {
  const tn_integer_kernels *kernels;
  tn_dtype type;
  int rank;  // The last axis runs along a line.
  int64_t dims[TN_MAX_RANK], padded_dims[TN_MAX_RANK], margins[TN_MAX_RANK];
  size_t pieces, length;  // Of a pixel: a piece for each group of channels.
} tn_integer_staging;

void tn_integer_stage(const tn_integer_staging *staging, tn_team team, const uint8_t *source,
                      uint8_t zero_point, uint32_t *words);

// Each matrix of B becomes its panels, then the sums of its columns.
typedef struct tn_integer_packing {
  const tn_integer_kernels *kernels;
  tn_dtype type;
  tn_pack_source layout;
  size_t matrices, matrix_stride, columns;
  bool is_depthwise;
} tn_integer_packing;

// The words that one packed matrix takes.
size_t tn_integer_packed_size(const tn_integer_packing *packing);
void tn_integer_pack(const tn_integer_packing *packing, tn_team team, const uint8_t *source,
                     uint32_t *packed);

enum {
  TN_INTEGER_C,
  TN_INTEGER_A,
  TN_INTEGER_A_ZERO,
  TN_INTEGER_A_SCALE,
  TN_INTEGER_B,
  TN_INTEGER_B_ZERO,
  TN_INTEGER_B_SCALE,
  TN_INTEGER_BIAS,
  TN_INTEGER_C_ZERO,
  TN_INTEGER_C_SCALE,
  TN_INTEGER_STREAMS
};

typedef struct tn_integer_product {
  tn_integer_packing packing;
  tn_dtype a_type, c_type;
  size_t matrices, rows;  // The rows of each.
  const tn_row_run *runs;
  size_t run_count;
  // A's streams count through the matrices, then the rows. B's, and the bias, count through the
  // matrices, and have a stride along the columns of 0 or 1.
  tn_view views[TN_INTEGER_BIAS + 1];
  size_t column_strides[TN_INTEGER_BIAS + 1];
  size_t c_matrix_stride, c_row_stride;
} tn_integer_product;

void tn_integer_multiply(const tn_integer_product *product, tn_team team, void *const *streams);

#endif
