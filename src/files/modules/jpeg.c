// JPEG, through libjpeg-turbo.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// jpeglib.h needs stdio.h first, and jerror.h needs jpeglib.h's configuration.
#include <jpeglib.h>
// clang-format off
#include <jerror.h>
// clang-format on

#include "base/status.h"
#include "files/modules/decoders.h"

typedef struct jpeg_reader {
  struct jpeg_decompress_struct jpeg;
  struct jpeg_error_mgr errors;
  jmp_buf escape;
} jpeg_reader;

static void on_error(j_common_ptr jpeg) { longjmp(((jpeg_reader *)jpeg->client_data)->escape, 1); }

// libjpeg only warns about missing or corrupt pixels, and makes some up. Its other warnings are
// about quirks of cameras that do no harm.
static void on_message(j_common_ptr jpeg, int level) {
  (void)level;
  int code = jpeg->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC || code == JWRN_BOGUS_PROGRESSION)
    on_error(jpeg);
}

static int find_orientation(j_decompress_ptr jpeg) {
  static const char mark[] = "Exif\0";
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
    if (marker->data_length >= sizeof mark && !memcmp(marker->data, mark, sizeof mark))
      return tn_exif_orientation(marker->data + sizeof mark, marker->data_length - sizeof mark);
  return 1;
}

// Inks are stored inverted, as Adobe's programs write them and as Pillow and OpenCV assume.
static void convert_inks(const uint8_t *inks, uint8_t *colours, size_t width) {
  for (size_t x = 0; x < width; x++)
    for (size_t i = 0; i < 3; i++)
      colours[3 * x + i] = (uint8_t)((inks[4 * x + i] * inks[4 * x + 3] + 127) / 255);
}

static tn_status read_pixels(tn_context *context, j_decompress_ptr jpeg, tn_decoded_image *image) {
  jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(jpeg, TRUE);
  image->orientation = find_orientation(jpeg);
  bool inked = jpeg->out_color_space == JCS_CMYK;
  int channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
  if (channels == 3 && !inked) jpeg->out_color_space = JCS_RGB;
  const int64_t dims[] = {jpeg->image_height, jpeg->image_width, channels};
  TN_TRY(tn_tensor_create(context, TN_UINT8, 3, dims, &image->pixels));

  jpeg_start_decompress(jpeg);
  JSAMPARRAY inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * dims[1], 1);
  JSAMPROW row = tn_tensor_data(image->pixels);
  for (int64_t y = 0; y < dims[0]; y++, row += dims[1] * channels) {
    jpeg_read_scanlines(jpeg, inked ? inks : &row, 1);
    if (inked) convert_inks(inks[0], row, jpeg->image_width);
  }
  return NULL;
}

// The reader lives in the caller's frame, because longjmp leaves this one's variables undefined.
static tn_status read_or_escape(tn_context *context, jpeg_reader *reader, tn_bytes file,
                                tn_decoded_image *image) {
  if (setjmp(reader->escape)) {
    char message[JMSG_LENGTH_MAX];
    reader->errors.format_message((j_common_ptr)&reader->jpeg, message);
    return tn_fail(reader->errors.msg_code == JERR_OUT_OF_MEMORY ? TN_OUT_OF_MEMORY : TN_BAD_INPUT,
                   "cannot decode the JPEG picture: %s", message);
  }
  jpeg_create_decompress(&reader->jpeg);
  jpeg_mem_src(&reader->jpeg, (const unsigned char *)file.data, file.size);
  return read_pixels(context, &reader->jpeg, image);
}

tn_status tn_decode_jpeg(tn_context *context, tn_bytes file, tn_decoded_image *image) {
  jpeg_reader reader = {.jpeg.client_data = &reader};
  reader.jpeg.err = jpeg_std_error(&reader.errors);
  reader.errors.error_exit = on_error;
  reader.errors.emit_message = on_message;
  tn_status status = read_or_escape(context, &reader, file, image);
  jpeg_destroy_decompress(&reader.jpeg);
  return status;
}
