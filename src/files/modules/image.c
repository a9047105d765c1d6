#include <string.h>

#include "base/checked.h"
#include "base/module.h"
#include "files/modules/decoders.h"

tn_status tn_undecodable(const char *format, const char *reason) {
  return tn_fail(TN_BAD_INPUT, "cannot decode the %s picture: %s", format, reason);
}

size_t tn_memory_file_read(tn_memory_file *file, void *target, size_t size) {
  if (file->position >= file->bytes.size) return 0;
  size = TN_MIN(size, file->bytes.size - file->position);
  memcpy(target, file->bytes.data + file->position, size);
  file->position += size;
  return size;
}

void tn_store_sample(tn_tensor *pixels, size_t index, uint32_t sample, uint32_t white) {
  bool is_deep = tn_tensor_type(pixels) == TN_UINT16;
  uint64_t full = is_deep ? UINT16_MAX : UINT8_MAX;
  uint64_t scaled = white == full ? sample : (sample * full + white / 2) / white;
  if (is_deep)
    ((uint16_t *)tn_tensor_data(pixels))[index] = (uint16_t)scaled;
  else
    ((uint8_t *)tn_tensor_data(pixels))[index] = (uint8_t)scaled;
}

TN_MODULE_TABLE(tn_image_module) = {{
    [TN_FORMAT_BMP] = tn_decode_bmp,
    [TN_FORMAT_JPEG] = tn_decode_jpeg,
    [TN_FORMAT_JPEG2000] = tn_decode_jpeg2000,
    [TN_FORMAT_PNG] = tn_decode_png,
    [TN_FORMAT_PNM] = tn_decode_pnm,
    [TN_FORMAT_TIFF] = tn_decode_tiff,
    [TN_FORMAT_WEBP] = tn_decode_webp,
}};
