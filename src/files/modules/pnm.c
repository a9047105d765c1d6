// The portable formats PBM, PGM and PPM, in text (P1 to P3) or binary (P4 to P6).
#include "base/status.h"
#include "files/modules/decoders.h"

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Passes white space and comments, then reads up to `most_digits`. Gives -1 if there is no number.
static int64_t read_number(tn_memory_file *file, int most_digits) {
  const char *text = file->bytes.data;
  for (bool in_comment = false; file->position < file->bytes.size; file->position++) {
    char c = text[file->position];
    in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
    if (!in_comment && !is_space(c)) break;
  }
  int64_t number = -1;
  for (; most_digits-- && file->position < file->bytes.size; file->position++) {
    char c = text[file->position];
    if (c < '0' || c > '9') break;
    number = (number < 0 ? 0 : 10 * number) + (c - '0');
  }
  return number;
}

enum { MOST_DIGITS = 9 };

typedef struct layout {
  bool is_text, is_bitmap;
  int64_t width, height, channels, white;
} layout;

// The size of a binary file was checked. In a bitmap, 1 is black.
static int64_t read_sample(tn_memory_file *file, const layout *format, size_t index) {
  if (format->is_text) {
    int64_t number = read_number(file, format->is_bitmap ? 1 : MOST_DIGITS);
    return format->is_bitmap && number >= 0 ? 1 - number : number;
  }
  const uint8_t *raster = (const uint8_t *)file->bytes.data + file->position;
  size_t width = (size_t)format->width;
  if (format->is_bitmap)
    return !(raster[index / width * ((width + 7) / 8) + index % width / 8] &
             0x80 >> index % width % 8);
  return format->white > UINT8_MAX ? raster[2 * index] << 8 | raster[2 * index + 1] : raster[index];
}

static int64_t least_row_size(const layout *format) {
  if (format->is_text) return format->width * format->channels;
  if (format->is_bitmap) return (format->width + 7) / 8;
  return format->width * format->channels * (format->white > UINT8_MAX ? 2 : 1);
}

tn_status tn_decode_pnm(tn_context *context, tn_bytes bytes, tn_decoded_image *image) {
  int kind = bytes.data[1] - '1';
  tn_memory_file file = {bytes, 2};
  layout format = {kind < 3, kind % 3 == 0, .channels = kind % 3 == 2 ? 3 : 1};
  format.width = read_number(&file, MOST_DIGITS);
  format.height = read_number(&file, MOST_DIGITS);
  format.white = format.is_bitmap ? 1 : read_number(&file, MOST_DIGITS);
  if (format.width < 1 || format.height < 1 || format.white < 1 || format.white > UINT16_MAX ||
      file.position == bytes.size || !is_space(bytes.data[file.position]))
    return tn_undecodable("PNM", "its header is damaged");
  file.position++;
  if ((size_t)(least_row_size(&format) * format.height) > bytes.size - file.position)
    return tn_undecodable("PNM", "the file is cut short");

  const int64_t dims[] = {format.height, format.width, format.channels};
  TN_TRY(tn_tensor_create(context, format.white > UINT8_MAX ? TN_UINT16 : TN_UINT8, 3, dims,
                          &image->pixels));
  for (size_t i = 0, count = tn_tensor_count(image->pixels); i < count; i++) {
    int64_t sample = read_sample(&file, &format, i);
    if (sample < 0 || sample > format.white)
      return tn_undecodable("PNM", "a sample is missing or out of range");
    tn_store_sample(image->pixels, i, (uint32_t)sample, (uint32_t)format.white);
  }
  return NULL;
}
