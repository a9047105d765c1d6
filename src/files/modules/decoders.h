// The parts of the image module.
#ifndef TN_FILES_MODULES_DECODERS_H
#define TN_FILES_MODULES_DECODERS_H

#include "files/modules/image.h"

tn_image_decoder tn_decode_jpeg, tn_decode_png;

// `exif` begins at its TIFF header. Viewers show a picture with damaged EXIF data as it is
// stored, so the answer then is 1.
int tn_exif_orientation(const uint8_t *exif, size_t size);

#endif
