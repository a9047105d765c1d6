// The table of the image module.
#ifndef TN_FILES_MODULES_IMAGE_H
#define TN_FILES_MODULES_IMAGE_H

#include "tenon/tensor.h"

// The pixels are as stored: no colour profile or gamma is applied.
typedef struct tn_decoded_image {
  // [height, width, channels] of uint8 or uint16. The channels are grey, grey and alpha, RGB or
  // RGBA. The caller releases it, after a failure too.
  tn_tensor *pixels;
  int orientation;  // As EXIF numbers it, from 1 to 8.
} tn_decoded_image;

// `file` has the format's mark. `image` starts without pixels and with the orientation 1.
typedef tn_status tn_image_decoder(tn_context *context, tn_bytes file, tn_decoded_image *image);

typedef enum tn_image_format {
  TN_FORMAT_BMP,
  TN_FORMAT_JPEG,
  TN_FORMAT_JPEG2000,
  TN_FORMAT_PNG,
  TN_FORMAT_PNM,
  TN_FORMAT_TIFF,
  TN_FORMAT_WEBP,
  TN_FORMAT_COUNT
} tn_image_format;

typedef struct tn_image_module {
  tn_image_decoder *decoders[TN_FORMAT_COUNT];
} tn_image_module;

#endif
