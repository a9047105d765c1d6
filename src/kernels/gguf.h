// The quantized block formats of GGUF files.
#ifndef TN_KERNELS_GGUF_H
#define TN_KERNELS_GGUF_H

#include <stdint.h>

enum { TN_GGUF_MAX_ELEMENTS = 256 };

typedef struct tn_gguf_block tn_gguf_block;

typedef struct tn_gguf_format {
  const char *name;
  unsigned elements, bytes;  // Of a block.
  // Where the block's float16 scale and offset are; -1 if it has none.
  int scale_at, offset_at;
  float (*element)(const tn_gguf_block *block, unsigned index);
} tn_gguf_format;

// By a name such as "gguf:q4_0"; NULL if there is none.
const tn_gguf_format *tn_find_gguf_format(const char *name);
// One block, which may be unaligned.
void tn_gguf_decode(const tn_gguf_format *format, const uint8_t *bytes, float *values);

#endif
