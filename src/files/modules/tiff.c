// The first picture of a TIFF file, through libtiff.
#include <stdio.h>
#include <tiffio.h>

#include "base/status.h"
#include "files/modules/decoders.h"

static tmsize_t on_read(thandle_t file, void *target, tmsize_t size) {
  return (tmsize_t)tn_memory_file_read(file, target, (size_t)size);
}

static toff_t on_size(thandle_t file) { return ((const tn_memory_file *)file)->bytes.size; }

static toff_t on_seek(thandle_t handle, toff_t offset, int origin) {
  tn_memory_file *file = handle;
  if (origin != SEEK_SET) offset += origin == SEEK_CUR ? file->position : file->bytes.size;
  return file->position = offset;
}

static int on_close(thandle_t file) {
  (void)file;
  return 0;
}

enum { MESSAGE_SIZE = 1024 };  // What TIFFRGBAImageBegin needs.

// Keeps the first error. Warnings have no place for one.
static int on_message(TIFF *tiff, void *message, const char *source, const char *format,
                      va_list arguments) {
  (void)tiff;
  (void)source;
  // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral): libtiff's own format.
  if (message && !*(char *)message) (void)vsnprintf(message, MESSAGE_SIZE, format, arguments);
  return true;
}

static tn_status failure(const char *message) {
  return tn_undecodable("TIFF", *message ? message : "its data is damaged");
}

static int short_field(TIFF *tiff, uint32_t tag) {
  uint16_t value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

// Whether the rows are already what a decoder gives. libtiff's conversion would drop the low byte
// of 16 bits, and multiply colours by alpha.
static bool has_plain_rows(TIFF *tiff) {
  int bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE);
  int channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
  return !TIFFIsTiled(tiff) && (bits == 8 || bits == 16) && channels >= 1 && channels <= 4 &&
         short_field(tiff, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT &&
         short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG &&
         short_field(tiff, TIFFTAG_PHOTOMETRIC) ==
             (channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
}

static tn_status read_rows(tn_context *context, TIFF *tiff, int64_t *dims, const char *message,
                           tn_decoded_image *image) {
  dims[2] = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
  tn_dtype type = short_field(tiff, TIFFTAG_BITSPERSAMPLE) == 8 ? TN_UINT8 : TN_UINT16;
  TN_TRY(tn_tensor_create(context, type, 3, dims, &image->pixels));
  size_t row_size = (size_t)(dims[1] * dims[2]) * tn_dtype_size(type);
  if (TIFFScanlineSize64(tiff) != row_size) return failure(message);
  char *rows = tn_tensor_data(image->pixels);
  for (uint32_t y = 0; y < dims[0]; y++)
    if (TIFFReadScanline(tiff, rows + y * row_size, y, 0) < 0) return failure(message);
  return NULL;
}

static tn_status read_pixels(tn_context *context, TIFF *tiff, char *message,
                             tn_decoded_image *image) {
  uint32_t width = 0;
  uint32_t height = 0;
  TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
  int orientation = short_field(tiff, TIFFTAG_ORIENTATION);
  if (orientation >= 1 && orientation <= 8) image->orientation = orientation;
  int64_t dims[] = {height, width, 4};
  if (has_plain_rows(tiff)) return read_rows(context, tiff, dims, message, image);
  if (!TIFFRGBAImageOK(tiff, message)) return failure(message);
  TN_TRY(tn_tensor_create(context, TN_UINT8, 3, dims, &image->pixels));
  // Asking for the file's own orientation leaves the pixels as stored.
  bool is_read = TIFFReadRGBAImageOriented(tiff, width, height, tn_tensor_data(image->pixels),
                                           orientation, true);
  return is_read ? NULL : failure(message);
}

tn_status tn_decode_tiff(tn_context *context, tn_bytes bytes, tn_decoded_image *image) {
  TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
  if (!options) return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  char message[MESSAGE_SIZE] = "";
  TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, message);
  TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
  tn_memory_file file = {bytes};
  // Nothing is written, but libtiff wants a function for it.
  TIFF *tiff = TIFFClientOpenExt("file", "rm", &file, on_read, on_read, on_seek, on_close, on_size,
                                 NULL, NULL, options);
  TIFFOpenOptionsFree(options);
  if (!tiff) return failure(message);
  tn_status status = read_pixels(context, tiff, message, image);
  TIFFClose(tiff);
  return status;
}
