// JPEG 2000, as a JP2 file or a bare code stream, through OpenJPEG.
#include <math.h>
#include <openjpeg.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/status.h"
#include "files/modules/decoders.h"

static OPJ_SIZE_T on_read(void *target, OPJ_SIZE_T size, void *file) {
  size = tn_memory_file_read(file, target, size);
  return size ? size : (OPJ_SIZE_T)-1;
}

static OPJ_BOOL on_seek(OPJ_OFF_T position, void *file) {
  ((tn_memory_file *)file)->position = (size_t)position;
  return position >= 0;
}

static OPJ_OFF_T on_skip(OPJ_OFF_T size, void *file) {
  ((tn_memory_file *)file)->position += (size_t)size;
  return size;
}

enum { MESSAGE_SIZE = 200 };

static void on_error(const char *text, void *message) {
  if (!*(char *)message)
    (void)snprintf(message, MESSAGE_SIZE, "%.*s", (int)strcspn(text, "\n"), text);
}

// From 0 to 1. A component may have fewer samples than the picture has pixels.
static double sample_at(const opj_image_t *picture, size_t channel, size_t x, size_t y) {
  const opj_image_comp_t *part = &picture->comps[channel];
  x = TN_MIN(x * picture->comps[0].dx / part->dx, part->w - 1);
  y = TN_MIN(y * picture->comps[0].dy / part->dy, part->h - 1);
  double range = (double)(UINT64_C(1) << part->prec);
  return (part->data[y * part->w + x] + (part->sgnd ? range / 2 : 0)) / (range - 1);
}

// By ITU-R 601, from luma and two differences.
static void convert_to_rgb(double *pixel, uint32_t bits) {
  double half = (double)(UINT64_C(1) << (bits - 1));
  double luma = pixel[0];
  double blue = pixel[1] - half / (2 * half - 1);
  double red = pixel[2] - half / (2 * half - 1);
  pixel[0] = luma + 1.402 * red;
  pixel[1] = luma - 0.344136 * blue - 0.714136 * red;
  pixel[2] = luma + 1.772 * blue;
}

static tn_status take_pixels(tn_context *context, const opj_image_t *picture,
                             tn_decoded_image *image) {
  size_t channels = picture->numcomps;
  bool is_usable = channels >= 1 && channels <= 4 && picture->color_space != OPJ_CLRSPC_CMYK &&
                   picture->color_space != OPJ_CLRSPC_EYCC;
  for (size_t i = 0; is_usable && i < channels; i++) {
    const opj_image_comp_t *part = &picture->comps[i];
    is_usable = part->data && part->w && part->h && part->prec >= 1 && part->prec <= 31;
  }
  if (!is_usable) return tn_undecodable("JPEG 2000", "its components are not grey or RGB");
  const opj_image_comp_t *first = picture->comps;
  const int64_t dims[] = {first->h, first->w, (int64_t)channels};
  TN_TRY(
      tn_tensor_create(context, first->prec > 8 ? TN_UINT16 : TN_UINT8, 3, dims, &image->pixels));
  uint32_t white = first->prec > 8 ? UINT16_MAX : UINT8_MAX;
  for (size_t y = 0, index = 0; y < first->h; y++) {
    for (size_t x = 0; x < first->w; x++) {
      double pixel[4];
      for (size_t i = 0; i < channels; i++) pixel[i] = sample_at(picture, i, x, y);
      if (picture->color_space == OPJ_CLRSPC_SYCC && channels >= 3)
        convert_to_rgb(pixel, first[1].prec);
      for (size_t i = 0; i < channels; i++)
        tn_store_sample(image->pixels, index++,
                        (uint32_t)lround(fmin(fmax(pixel[i], 0), 1) * white), white);
    }
  }
  return NULL;
}

static tn_status read_picture(tn_context *context, opj_codec_t *codec, opj_stream_t *stream,
                              char *message, tn_decoded_image *image) {
  opj_set_error_handler(codec, on_error, message);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t *picture = NULL;
  tn_status status = NULL;
  bool is_read = opj_setup_decoder(codec, &parameters) && opj_read_header(stream, codec, &picture);
  // OpenJPEG allocates for itself, so the context's limit is tried on a tensor of the same size.
  if (is_read) {
    const int64_t dims[] = {picture->y1 - picture->y0, picture->x1 - picture->x0,
                            picture->numcomps};
    tn_tensor *trial;
    status = tn_tensor_create(context, TN_INT32, 3, dims, &trial);
    tn_tensor_release(trial);
  }
  if (!status)
    status = is_read && opj_decode(codec, stream, picture) && opj_end_decompress(codec, stream)
                 ? take_pixels(context, picture, image)
                 : tn_undecodable("JPEG 2000", *message ? message : "its data is damaged");
  opj_image_destroy(picture);
  return status;
}

tn_status tn_decode_jpeg2000(tn_context *context, tn_bytes bytes, tn_decoded_image *image) {
  tn_memory_file file = {bytes};
  char message[MESSAGE_SIZE] = "";
  opj_codec_t *codec = opj_create_decompress(bytes.data[0] ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
  opj_stream_t *stream = opj_stream_default_create(OPJ_STREAM_READ);
  if (stream) {
    opj_stream_set_user_data(stream, &file, NULL);
    opj_stream_set_user_data_length(stream, bytes.size);
    opj_stream_set_read_function(stream, on_read);
    opj_stream_set_seek_function(stream, on_seek);
    opj_stream_set_skip_function(stream, on_skip);
  }
  tn_status status = codec && stream ? read_picture(context, codec, stream, message, image)
                                     : tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  opj_stream_destroy(stream);
  opj_destroy_codec(codec);
  return status;
}
