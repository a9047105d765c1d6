#include "files/image.h"

#include "base/module.h"
#include "files/file_bytes.h"
#include "files/modules/image.h"

static bool is_jpeg(tn_bytes file) { return tn_bytes_start_with(file, "\xFF\xD8\xFF"); }

bool tn_is_image(tn_bytes file) { return is_jpeg(file) || tn_bytes_start_with(file, "\x89PNG"); }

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

tn_status tn_image_decode(tn_context *context, tn_bytes file, size_t channels, tn_arena *arena,
                          tn_image *image) {
  static tn_module module = {"image", "reading pictures"};
  const tn_image_module *decoders;
  TN_TRY(tn_module_load(&module, &decoders));
  tn_image_decoder *decode = is_jpeg(file) ? decoders->decode_jpeg : decoders->decode_png;
  tn_decoded_image decoded = {0};
  tn_status status = decode(context, file, &decoded);
  if (!status) status = turn_upright(&decoded, channels, arena, image);
  tn_tensor_release(decoded.pixels);
  return status;
}
