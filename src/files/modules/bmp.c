// Windows bitmaps: with a palette, run-length coded, or with 16 to 32 bits per pixel.
#include <string.h>

#include "base/checked.h"
#include "base/status.h"
#include "files/modules/decoders.h"

enum { FILE_HEADER_SIZE = 14, OLDEST_HEADER_SIZE = 12, USUAL_HEADER_SIZE = 40 };
enum { PLAIN, RUNS_OF_BYTES, RUNS_OF_NIBBLES, MASKED };

typedef struct bitmap {
  tn_bytes file;
  int64_t width, height;
  bool is_top_down;
  uint32_t bits, compression;
  uint32_t masks[4];  // Of red, green, blue and alpha.
  size_t channels;
  uint8_t palette[256][3];
  size_t start;  // Of the pixels.
  tn_tensor *pixels;
} bitmap;

// A little-endian number. Past the end of the file it reads zeros.
static uint32_t number_at(const bitmap *b, size_t offset, size_t size) {
  uint32_t number = 0;
  if (offset < b->file.size)
    memcpy(&number, b->file.data + offset, TN_MIN(size, b->file.size - offset));
  return number;
}

static void read_masks(bitmap *b, uint32_t header_size) {
  static const uint32_t five_bits[] = {0x7C00, 0x3E0, 0x1F};
  static const uint32_t eight_bits[] = {0xFF0000, 0xFF00, 0xFF};
  memcpy(b->masks, b->bits == 16 ? five_bits : eight_bits, sizeof five_bits);
  size_t listed = b->compression != MASKED ? 0 : header_size < USUAL_HEADER_SIZE + 16 ? 3 : 4;
  for (size_t i = 0; i < listed; i++)
    b->masks[i] = number_at(b, FILE_HEADER_SIZE + USUAL_HEADER_SIZE + 4 * i, 4);
  b->channels = b->masks[3] ? 4 : 3;
}

static void read_header(bitmap *b) {
  b->start = number_at(b, 10, 4);
  uint32_t header_size = number_at(b, FILE_HEADER_SIZE, 4);
  bool is_oldest = header_size == OLDEST_HEADER_SIZE;
  size_t side_size = is_oldest ? 2 : 4;
  b->width = (int32_t)number_at(b, 18, side_size);
  b->height = (int32_t)number_at(b, 18 + side_size, side_size);
  b->bits = number_at(b, 20 + 2 * side_size, 2);
  b->compression = is_oldest ? PLAIN : number_at(b, 30, 4);
  b->is_top_down = b->height < 0;
  if (b->is_top_down) b->height = -b->height;
  read_masks(b, header_size);
  // The palette fills the room before the pixels. Its colours are blue, green and red.
  size_t entry = FILE_HEADER_SIZE + (size_t)header_size;
  for (size_t i = 0; i < 256 && entry + 3 <= b->start; i++, entry += is_oldest ? 3 : 4)
    for (size_t j = 0; j < 3; j++) b->palette[i][j] = (uint8_t)number_at(b, entry + 2 - j, 1);
}

static bool is_known_coding(const bitmap *b) {
  switch (b->bits) {
    case 1:
    case 2:
    case 24: return b->compression == PLAIN;
    case 4: return b->compression == PLAIN || b->compression == RUNS_OF_NIBBLES;
    case 8: return b->compression == PLAIN || b->compression == RUNS_OF_BYTES;
    case 16:
    case 32: return b->compression == PLAIN || b->compression == MASKED;
    default: return false;
  }
}

// A pixel outside the picture is dropped.
static void put_pixel(const bitmap *b, int64_t x, int64_t y, uint32_t value) {
  if (x >= b->width || y >= b->height) return;
  size_t first = (size_t)((b->is_top_down ? y : b->height - 1 - y) * b->width + x) * b->channels;
  for (size_t i = 0; i < b->channels; i++) {
    uint32_t mask = b->masks[i];
    int shift = mask ? __builtin_ctz(mask) : 0;
    if (b->bits <= 8)
      tn_store_sample(b->pixels, first + i, b->palette[value][i], UINT8_MAX);
    else
      tn_store_sample(b->pixels, first + i, (value & mask) >> shift, TN_MAX(mask >> shift, 1));
  }
}

// Pixel `index` of those from `offset` on. Narrow ones fill a byte from its top.
static uint32_t pixel_at(const bitmap *b, size_t offset, size_t index) {
  size_t bit = index * b->bits;
  uint32_t value = number_at(b, offset + bit / 8, (b->bits + 7) / 8);
  return b->bits < 8 ? value >> (8 - b->bits - bit % 8) & ((1U << b->bits) - 1) : value;
}

static tn_status read_runs(const bitmap *b) {
  enum { END_OF_ROW, END_OF_PICTURE, JUMP };
  for (int64_t y = 0; y < b->height; y++)
    for (int64_t x = 0; x < b->width; x++) put_pixel(b, x, y, 0);
  int64_t x = 0;
  int64_t y = 0;
  for (size_t next = b->start + 2; next <= b->file.size; next += 2) {
    uint32_t repeats = number_at(b, next - 2, 1);
    uint32_t code = number_at(b, next - 1, 1);
    if (repeats) {
      for (size_t i = 0; i < repeats; i++)
        put_pixel(b, x++, y, pixel_at(b, next - 1, i % (8 / b->bits)));
    } else if (code == END_OF_PICTURE) {
      return NULL;
    } else if (code == END_OF_ROW) {
      x = 0;
      y++;
    } else if (code == JUMP) {
      x += number_at(b, next, 1);
      y += number_at(b, next + 1, 1);
      next += 2;
    } else {
      for (size_t i = 0; i < code; i++) put_pixel(b, x++, y, pixel_at(b, next, i));
      next += tn_divide_up((size_t)code * b->bits, 16) * 2;
    }
  }
  return y >= b->height ? NULL : tn_undecodable("BMP", "the file is cut short");
}

tn_status tn_decode_bmp(tn_context *context, tn_bytes file, tn_decoded_image *image) {
  bitmap b = {file};
  read_header(&b);
  if (b.width < 1 || b.height < 1 || b.start > file.size)
    return tn_undecodable("BMP", "its header is damaged");
  if (!is_known_coding(&b)) return tn_undecodable("BMP", "its pixels have an unknown coding");
  bool has_runs = b.compression == RUNS_OF_BYTES || b.compression == RUNS_OF_NIBBLES;
  size_t row_size = tn_divide_up((size_t)b.width * b.bits, 32) * 4;
  if (!has_runs && tn_size_mul(row_size, (size_t)b.height) > file.size - b.start)
    return tn_undecodable("BMP", "the file is cut short");
  const int64_t dims[] = {b.height, b.width, (int64_t)b.channels};
  TN_TRY(tn_tensor_create(context, TN_UINT8, 3, dims, &image->pixels));
  b.pixels = image->pixels;
  if (has_runs) return read_runs(&b);
  for (int64_t y = 0; y < b.height; y++)
    for (int64_t x = 0; x < b.width; x++)
      put_pixel(&b, x, y, pixel_at(&b, b.start + (size_t)y * row_size, (size_t)x));
  return NULL;
}
