// PNG, through libpng. Its simplified interface would apply gamma, which training code does not.
#include <png.h>
#include <string.h>

#include "base/status.h"
#include "files/modules/decoders.h"

typedef struct png_reader {
  png_structp png;
  png_infop info;
  tn_bytes unread;
  tn_status status;
} png_reader;

static void on_error(png_structp png, const char *message) {
  png_reader *reader = png_get_error_ptr(png);
  reader->status = tn_undecodable("PNG", message);
  png_longjmp(png, 1);
}

// Warnings are about chunks that do not affect the pixels.
static void on_warning(png_structp png, const char *message) {
  (void)png;
  (void)message;
}

static void on_read(png_structp png, png_bytep target, size_t size) {
  tn_bytes *unread = png_get_io_ptr(png);
  if (size > unread->size) png_error(png, "the file is cut short");
  memcpy(target, unread->data, size);
  *unread = (tn_bytes){unread->data + size, unread->size - size};
}

static tn_status read_pixels(tn_context *context, png_structp png, png_infop info,
                             tn_decoded_image *image) {
  png_read_info(png, info);
  png_set_expand(png);  // Palettes, greys of under 8 bits and a transparent colour.
  png_set_swap(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const int64_t dims[] = {png_get_image_height(png, info), png_get_image_width(png, info),
                          png_get_channels(png, info)};
  tn_dtype type = png_get_bit_depth(png, info) == 16 ? TN_UINT16 : TN_UINT8;
  TN_TRY(tn_tensor_create(context, type, 3, dims, &image->pixels));
  png_bytep pixels = tn_tensor_data(image->pixels);
  for (int pass = 0; pass < passes; pass++)
    for (int64_t y = 0; y < dims[0]; y++)
      png_read_row(png, pixels + y * png_get_rowbytes(png, info), NULL);
  png_read_end(png, info);

  png_bytep exif = NULL;
  png_uint_32 exif_size = 0;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  image->orientation = tn_exif_orientation(exif, exif_size);
  return NULL;
}

// The reader lives in the caller's frame, because longjmp leaves this one's variables undefined.
static tn_status read_or_escape(tn_context *context, png_reader *reader, tn_decoded_image *image) {
  if (setjmp(png_jmpbuf(reader->png))) return reader->status;
  png_set_error_fn(reader->png, reader, on_error, on_warning);
  png_set_read_fn(reader->png, &reader->unread, on_read);
  return read_pixels(context, reader->png, reader->info, image);
}

tn_status tn_decode_png(tn_context *context, tn_bytes file, tn_decoded_image *image) {
  png_reader reader = {.unread = file};
  reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, on_warning);
  reader.info = png_create_info_struct(reader.png);
  tn_status status = reader.info ? read_or_escape(context, &reader, image)
                                 : tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  png_destroy_read_struct(&reader.png, &reader.info, NULL);
  return status;
}
