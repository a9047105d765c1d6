// Pictures in memory: decoding and resizing.
#ifndef TN_FILES_IMAGE_H
#define TN_FILES_IMAGE_H

#include "tensor/tensor.h"

// Rows from the top, with the channels of a pixel together: grey, RGB or RGBA.
typedef struct tn_image {
  size_t width, height, channels;
  unsigned white;  // 255 or 65535.
  uint16_t *pixels;
} tn_image;

// Whether a picture is turned as its file says that it should be shown.
typedef enum tn_image_pose { TN_IMAGE_UPRIGHT, TN_IMAGE_AS_STORED } tn_image_pose;

bool tn_is_image(tn_bytes file);
// Decodes a picture into `arena`, with 1, 3 or 4 channels. Colour becomes grey by
// ITU-R 601 and unwanted alpha is dropped, as in Pillow's convert().
tn_status tn_image_decode(tn_context *context, tn_bytes file, size_t channels, tn_image_pose pose,
                          tn_arena *arena, tn_image *image);

// What becomes of one side: it is scaled to `scaled` pixels, and `count` from `first` are kept.
typedef struct tn_image_span {
  size_t scaled, first, count;
} tn_image_span;

// The filter is a triangle that widens when the picture shrinks: Pillow's BILINEAR, which is
// torchvision's with antialias=True. At 8 bits the results equal Pillow's.
tn_status tn_image_resize(tn_arena *arena, tn_image *image, tn_image_span across,
                          tn_image_span down);

#endif
