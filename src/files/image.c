#include "files/image.h"

#include <string.h>

#include "base/module.h"
#include "files/modules/image.h"

#define MARK(format, text)             \
  {                                    \
    format, { text, sizeof(text) - 1 } \
  }

// How files begin. A question mark stands for any byte.
static const struct {
  tn_image_format format;
  tn_bytes start;
} marks[] = {
    MARK(TN_FORMAT_JPEG, "\xFF\xD8\xFF"),
    MARK(TN_FORMAT_PNG, "\x89PNG"),
    MARK(TN_FORMAT_BMP, "BM?????????????\0\0\0"),
    MARK(TN_FORMAT_JPEG2000, "\0\0\0\x0CjP  "),
    MARK(TN_FORMAT_JPEG2000, "\xFF\x4F\xFF\x51"),
    MARK(TN_FORMAT_TIFF, "II*\0"),
    MARK(TN_FORMAT_TIFF, "MM\0*"),
    MARK(TN_FORMAT_TIFF, "II+\0"),
    MARK(TN_FORMAT_TIFF, "MM\0+"),
    MARK(TN_FORMAT_WEBP, "RIFF????WEBP"),
};

// TN_FORMAT_COUNT if it is no picture.
static tn_image_format format_of(tn_bytes file) {
  for (size_t i = 0; i < TN_COUNT_OF(marks); i++) {
    tn_bytes start = marks[i].start;
    bool fits = file.size >= start.size;
    for (size_t j = 0; fits && j < start.size; j++)
      fits = start.data[j] == '?' || start.data[j] == file.data[j];
    if (fits) return marks[i].format;
  }
  bool is_portable = file.size > 2 && file.data[0] == 'P' && file.data[1] >= '1' &&
                     file.data[1] <= '6' && strchr(" \t\r\n#", file.data[2]);
  return is_portable ? TN_FORMAT_PNM : TN_FORMAT_COUNT;
}

bool tn_is_image(tn_bytes file) { return format_of(file) != TN_FORMAT_COUNT; }

// How to walk the stored pixels so as to read the picture upright, by EXIF orientation.
static const struct {
  bool transposed, from_right, from_bottom;
} orientations[] = {
    [1] = {false, false, false}, [2] = {false, true, false}, [3] = {false, true, true},
    [4] = {false, false, true},  [5] = {true, false, false}, [6] = {true, false, true},
    [7] = {true, true, true},    [8] = {true, true, false},
};

static unsigned stored_sample(const tn_tensor *stored, size_t index) {
  return stored->type == TN_UINT8 ? ((const uint8_t *)stored->data)[index]
                                  : ((const uint16_t *)stored->data)[index];
}

static void convert_pixel(const tn_tensor *stored, size_t index, const tn_image *image,
                          uint16_t *pixel) {
  size_t channels = (size_t)stored->dims[2];
  size_t first = index * channels;
  size_t step = channels >= 3;
  unsigned red = stored_sample(stored, first);
  unsigned green = stored_sample(stored, first + step);
  unsigned blue = stored_sample(stored, first + 2 * step);
  if (image->channels == 1) {
    // 0.299, 0.587 and 0.114 in 16 bits. They sum to 1, so grey stays as it is.
    pixel[0] = (uint16_t)((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16);
    return;
  }
  pixel[0] = (uint16_t)red;
  pixel[1] = (uint16_t)green;
  pixel[2] = (uint16_t)blue;
  if (image->channels == 4)
    pixel[3] =
        (uint16_t)(channels % 2 ? image->white : stored_sample(stored, first + channels - 1));
}

static tn_status turn_upright(const tn_decoded_image *decoded, size_t channels, tn_arena *arena,
                              tn_image *image) {
  const tn_tensor *stored = decoded->pixels;
  size_t rows = (size_t)stored->dims[0];
  size_t columns = (size_t)stored->dims[1];
  bool transposed = orientations[decoded->orientation].transposed;
  *image = (tn_image){.width = transposed ? rows : columns,
                      .height = transposed ? columns : rows,
                      .channels = channels,
                      .white = stored->type == TN_UINT8 ? UINT8_MAX : UINT16_MAX};
  TN_TRY(TN_NEW(arena, image->pixels, rows * columns * channels));
  uint16_t *pixel = image->pixels;
  for (size_t y = 0; y < image->height; y++) {
    for (size_t x = 0; x < image->width; x++, pixel += channels) {
      size_t row = transposed ? x : y;
      size_t column = transposed ? y : x;
      if (orientations[decoded->orientation].from_bottom) row = rows - 1 - row;
      if (orientations[decoded->orientation].from_right) column = columns - 1 - column;
      convert_pixel(stored, row * columns + column, image, pixel);
    }
  }
  return NULL;
}

tn_status tn_image_decode(tn_context *context, tn_bytes file, size_t channels, tn_image_pose pose,
                          tn_arena *arena, tn_image *image) {
  static tn_module module = {"image", "reading pictures"};
  tn_image_format format = format_of(file);
  if (format == TN_FORMAT_COUNT) return tn_fail(TN_BAD_INPUT, "it is no picture that Tenon reads");
  const tn_image_module *table;
  TN_TRY(tn_module_load(&module, &table));
  tn_decoded_image decoded = {.orientation = 1};
  tn_status status = table->decoders[format](context, file, &decoded);
  if (!status && !decoded.pixels->count) status = tn_fail(TN_BAD_INPUT, "the picture is empty");
  if (pose == TN_IMAGE_AS_STORED) decoded.orientation = 1;
  if (!status) status = turn_upright(&decoded, channels, arena, image);
  tn_tensor_release(decoded.pixels);
  return status;
}
