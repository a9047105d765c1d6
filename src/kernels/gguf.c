// Each format is a formula for one element of a block. The formats fix float32 arithmetic and its
// order: the block's scale times the sub-block's, then times the code.
#include "kernels/gguf.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "tensor/minifloat.h"

struct tn_gguf_block {
  const uint8_t *bytes;
  float scale, offset;
};

// `width` bits, at most 16, that start `position` bits after byte `at`.
static int bits(const tn_gguf_block *b, unsigned at, unsigned position, unsigned width) {
  uint32_t window = 0;
  for (unsigned byte = (position + width + 7) / 8; byte-- > position / 8;)
    window = window << 8 | b->bytes[at + byte];
  return (int)(window >> position % 8 & ((1U << width) - 1));
}

// Field `i` of an array of fields of `width` bits.
static int field(const tn_gguf_block *b, unsigned at, unsigned width, unsigned i) {
  return bits(b, at, i * width, width);
}

// The same where fields are laid out for vector registers: `lanes` fields fill the low bits of as
// many bytes, the next ones the bits above, and so on until those bytes are full.
static int plane(const tn_gguf_block *b, unsigned at, unsigned width, unsigned lanes, unsigned i) {
  unsigned planes = 8 / width;
  return bits(b, at + i / (lanes * planes) * lanes + i % lanes, i / lanes % planes * width, width);
}

static float half(int code) { return (float)tn_minifloat_decode(TN_FLOAT16, (unsigned)code); }

// Defines a format's formula over the block `b` and the element's index `i`.
#define FORMULA(name, expression) \
  static float name(const tn_gguf_block *b, unsigned i) { return (expression); }

// One scale for the block.

static int five_bits(const tn_gguf_block *b, unsigned at, unsigned i) {
  return field(b, at, 1, i) << 4 | plane(b, at + 4, 4, 16, i);
}

// Bytes 0 to 31, 32 to 47 and 48 to 51 each hold planes of base-3 digits, as fractions of 256.
static int ternary_digit(const tn_gguf_block *b, unsigned i) {
  static const uint8_t powers[] = {1, 3, 9, 27, 81};
  unsigned first = i < 160 ? 0 : i < 240 ? 32 : 48;
  unsigned lanes = i < 160 ? 32 : i < 240 ? 16 : 4;
  i -= 5 * first;
  return (uint8_t)(b->bytes[first + i % lanes] * powers[i / lanes]) * 3 >> 8;
}

static const int8_t nonlinear_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                          1,    13,   25,  38,  53,  69,  89,  113};

FORMULA(q1_0, field(b, 2, 1, i) ? b->scale : -b->scale)
FORMULA(q2_0, (field(b, 2, 2, i) - 1) * b->scale)
FORMULA(q4_0, (plane(b, 2, 4, 16, i) - 8) * b->scale)
FORMULA(q4_1, plane(b, 4, 4, 16, i) * b->scale + b->offset)
FORMULA(q5_0, (five_bits(b, 2, i) - 16) * b->scale)
FORMULA(q5_1, five_bits(b, 4, i) * b->scale + b->offset)
FORMULA(q8_0, (int8_t)b->bytes[2 + i] * b->scale)
FORMULA(q8_1, (int8_t)b->bytes[4 + i] * b->scale)
FORMULA(tq1_0, (ternary_digit(b, i) - 1) * b->scale)
FORMULA(tq2_0, (plane(b, 0, 2, 32, i) - 1) * b->scale)
FORMULA(iq4_nl, nonlinear_levels[plane(b, 2, 4, 16, i)] * b->scale)

static float q8_k(const tn_gguf_block *b, unsigned i) {
  float scale;
  memcpy(&scale, b->bytes, sizeof scale);
  return scale * (int8_t)b->bytes[4 + i];
}

// A further scale for each 16 or 32 elements.

static float q2_k(const tn_gguf_block *b, unsigned i) {
  int pair = b->bytes[i / 16];
  return b->scale * (pair & 15) * plane(b, 16, 2, 32, i) - b->offset * (pair >> 4);
}

static float q3_k(const tn_gguf_block *b, unsigned i) {
  int scale = plane(b, 104, 2, 4, i / 16) << 4 | plane(b, 96, 4, 8, i / 16);
  int code = plane(b, 0, 1, 32, i) << 2 | plane(b, 32, 2, 32, i);
  return b->scale * (scale - 32) * (code - 4);
}

// Eight scales and eight offsets of six bits. The first four of each have a byte, whose top bits
// complete a nibble of the last four.
static float scale_by_six_bits(const tn_gguf_block *b, unsigned i, int code) {
  int factors[2];
  for (unsigned which = 0, part = i / 32; which < 2; which++) {
    int byte = b->bytes[4 + 4 * which + part % 4];
    factors[which] = part < 4 ? byte & 63 : byte >> 6 << 4 | field(b, 8 + part, 4, which);
  }
  return b->scale * factors[0] * code - b->offset * factors[1];
}

FORMULA(q4_k, scale_by_six_bits(b, i, plane(b, 16, 4, 32, i)))
FORMULA(q5_k, scale_by_six_bits(b, i, plane(b, 16, 1, 32, i) << 4 | plane(b, 48, 4, 32, i)))

static float q6_k(const tn_gguf_block *b, unsigned i) {
  int code = plane(b, 128, 2, 32, i) << 4 | plane(b, 0, 4, 64, i);
  return b->scale * (int8_t)b->bytes[192 + i / 16] * (code - 32);
}

static float iq4_xs(const tn_gguf_block *b, unsigned i) {
  int scale = field(b, 2, 2, i / 32) << 4 | field(b, 4, 4, i / 32);
  return b->scale * (scale - 32) * nonlinear_levels[plane(b, 8, 4, 16, i)];
}

// Four-bit floats. These are twice their values, so the scales are halved.

static const int8_t doubled_float4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

FORMULA(mxfp4, ldexpf(0.5F, b->bytes[0] - 127) * doubled_float4[plane(b, 1, 4, 16, i)])

// The scales are float8 without a sign. The code of NaN counts as 0, and with the top bit set as
// the number that would follow the largest.
static float nvfp4(const tn_gguf_block *b, unsigned i) {
  unsigned code = b->bytes[i / 16];
  double scale = tn_minifloat_decode(TN_FLOAT8_E4M3FN, code & 127);
  if (isnan(scale)) scale = code == 127 ? 0 : 480;
  return (float)scale / 2 * doubled_float4[plane(b, 4, 4, 8, i)];
}

// Runs of eight or four elements that are a row of a codebook.

typedef struct codebook {
  unsigned row_length;
  int8_t levels[8];
  const uint16_t *rows;  // Each holds its elements' indices into `levels`, the first lowest.
} codebook;

#include "kernels/gguf_codebooks.inc"

static int level(const codebook *book, int row, unsigned i) {
  unsigned width = 16 / book->row_length;
  return book->levels[book->rows[row] >> i % book->row_length * width & ((1U << width) - 1)];
}

// Seven sign bits, and an eighth that makes their number even.
static int even_sign(int signs, unsigned i) {
  return (i % 8 < 7 ? signs >> i % 8 & 1 : __builtin_parity((unsigned)signs)) ? -1 : 1;
}

// The word at `at` has the signs of 32 elements, then four bits of scale.
static float signed_by_word(const tn_gguf_block *b, unsigned at, float unit, int value,
                            unsigned i) {
  return b->scale * (0.5F + bits(b, at, 28, 4)) * unit * value *
         even_sign(field(b, at, 7, i / 8 % 4), i);
}

static float iq2_xxs(const tn_gguf_block *b, unsigned i) {
  unsigned at = 2 + i / 32 * 8;
  return signed_by_word(b, at + 4, 0.25F, level(&iq2xxs_grid, b->bytes[at + i / 8 % 4], i), i);
}

FORMULA(iq3_xxs,
        signed_by_word(b, 66 + i / 32 * 4, 0.5F, level(&iq3xxs_grid, b->bytes[2 + i / 4], i), i))

static float iq2_xs(const tn_gguf_block *b, unsigned i) {
  int word = field(b, 2, 16, i / 8);
  return b->scale * (0.5F + field(b, 66, 4, i / 16)) * 0.25F * level(&iq2xs_grid, word & 511, i) *
         even_sign(word >> 9, i);
}

static float iq2_s(const tn_gguf_block *b, unsigned i) {
  int row = field(b, 66, 2, i / 8) << 8 | b->bytes[2 + i / 8];
  return b->scale * (0.5F + field(b, 74, 4, i / 16)) * 0.25F * level(&iq2s_grid, row, i) *
         (1 - 2 * field(b, 34, 1, i));
}

static float iq3_s(const tn_gguf_block *b, unsigned i) {
  int row = field(b, 66, 1, i / 4) << 8 | b->bytes[2 + i / 4];
  return b->scale * (1 + 2 * field(b, 106, 4, i / 32)) * level(&iq3s_grid, row, i) *
         (1 - 2 * field(b, 74, 1, i));
}

static float shifted_level(int row, int shifts_down, unsigned i) {
  return level(&iq1s_grid, row, i) + (shifts_down ? -0.125F : 0.125F);
}

static float iq1_s(const tn_gguf_block *b, unsigned i) {
  unsigned at = 34 + i / 32 * 2;
  int row = field(b, at, 3, i / 8 % 4) << 8 | b->bytes[2 + i / 8];
  return b->scale * (1 + 2 * bits(b, at, 12, 3)) * shifted_level(row, bits(b, at, 15, 1), i);
}

// Its own scale is spread over the top nibbles of the four words that hold the others.
static float iq1_m(const tn_gguf_block *b, unsigned i) {
  int scale = 0;
  for (unsigned word = 4; word--;) scale = scale << 4 | bits(b, 48 + 2 * word, 12, 4);
  int nibble = field(b, 32, 4, i / 8);
  return half(scale) * (1 + 2 * field(b, 48 + i / 64 * 2, 3, i / 16 % 4)) *
         shifted_level((nibble & 7) << 8 | b->bytes[i / 8], nibble >> 3, i);
}

static const tn_gguf_format formats[] = {
    {"gguf:q1_0", 128, 18, 0, -1, q1_0},       {"gguf:q2_0", 64, 18, 0, -1, q2_0},
    {"gguf:q4_0", 32, 18, 0, -1, q4_0},        {"gguf:q4_1", 32, 20, 0, 2, q4_1},
    {"gguf:q5_0", 32, 22, 0, -1, q5_0},        {"gguf:q5_1", 32, 24, 0, 2, q5_1},
    {"gguf:q8_0", 32, 34, 0, -1, q8_0},        {"gguf:q8_1", 32, 36, 0, -1, q8_1},
    {"gguf:q2_k", 256, 84, 80, 82, q2_k},      {"gguf:q3_k", 256, 110, 108, -1, q3_k},
    {"gguf:q4_k", 256, 144, 0, 2, q4_k},       {"gguf:q5_k", 256, 176, 0, 2, q5_k},
    {"gguf:q6_k", 256, 210, 208, -1, q6_k},    {"gguf:q8_k", 256, 292, -1, -1, q8_k},
    {"gguf:iq1_s", 256, 50, 0, -1, iq1_s},     {"gguf:iq1_m", 256, 56, -1, -1, iq1_m},
    {"gguf:iq2_xxs", 256, 66, 0, -1, iq2_xxs}, {"gguf:iq2_xs", 256, 74, 0, -1, iq2_xs},
    {"gguf:iq2_s", 256, 82, 0, -1, iq2_s},     {"gguf:iq3_xxs", 256, 98, 0, -1, iq3_xxs},
    {"gguf:iq3_s", 256, 110, 0, -1, iq3_s},    {"gguf:iq4_nl", 32, 18, 0, -1, iq4_nl},
    {"gguf:iq4_xs", 256, 136, 0, -1, iq4_xs},  {"gguf:tq1_0", 256, 54, 52, -1, tq1_0},
    {"gguf:tq2_0", 256, 66, 64, -1, tq2_0},    {"gguf:mxfp4", 32, 17, -1, -1, mxfp4},
    {"gguf:nvfp4", 64, 36, -1, -1, nvfp4},
};

const tn_gguf_format *tn_find_gguf_format(const char *name) {
  for (size_t i = 0; i < TN_COUNT_OF(formats); i++)
    if (!strcmp(formats[i].name, name)) return &formats[i];
  return NULL;
}

void tn_gguf_decode(const tn_gguf_format *format, const uint8_t *bytes, float *values) {
  tn_gguf_block block = {bytes};
  if (format->scale_at >= 0) block.scale = half(field(&block, (unsigned)format->scale_at, 16, 0));
  if (format->offset_at >= 0)
    block.offset = half(field(&block, (unsigned)format->offset_at, 16, 0));
  for (unsigned i = 0; i < format->elements; i++) values[i] = format->element(&block, i);
}
