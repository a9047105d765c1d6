#include "base/module.h"
#include "files/modules/decoders.h"

TN_MODULE_TABLE(tn_image_module) = {.decode_jpeg = tn_decode_jpeg, .decode_png = tn_decode_png};
