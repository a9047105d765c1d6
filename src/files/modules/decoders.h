// The parts of the image module.
#ifndef TN_FILES_MODULES_DECODERS_H
#define TN_FILES_MODULES_DECODERS_H

#include "files/modules/image.h"

tn_image_decoder tn_decode_bmp, tn_decode_jpeg, tn_decode_jpeg2000, tn_decode_png, tn_decode_pnm,
    tn_decode_tiff, tn_decode_webp;

__attribute__((returns_nonnull)) tn_status tn_undecodable(const char *format, const char *reason);

// The position may lie past the end.
typedef struct tn_memory_file {
  tn_bytes bytes;
  size_t position;
} tn_memory_file;

// Returns how many bytes there were.
size_t tn_memory_file_read(tn_memory_file *file, void *target, size_t size);

// Scales a sample from 0 to `white` to the range of the tensor's type.
void tn_store_sample(tn_tensor *pixels, size_t index, uint32_t sample, uint32_t white);

// `exif` begins at its TIFF header. Viewers show a picture with damaged EXIF data as it is
// stored, so the answer then is 1.
int tn_exif_orientation(const uint8_t *exif, size_t size);

#endif
