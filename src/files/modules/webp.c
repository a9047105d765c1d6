// WebP, through libwebp.
#include <webp/decode.h>

#include "base/status.h"
#include "files/modules/decoders.h"

tn_status tn_decode_webp(tn_context *context, tn_bytes file, tn_decoded_image *image) {
  const uint8_t *bytes = (const uint8_t *)file.data;
  WebPDecoderConfig config;
  if (!WebPInitDecoderConfig(&config)) return tn_fail(TN_UNSUPPORTED, "libwebp is too old");
  VP8StatusCode code = WebPGetFeatures(bytes, file.size, &config.input);
  if (code == VP8_STATUS_OK) {
    int channels = config.input.has_alpha ? 4 : 3;
    const int64_t dims[] = {config.input.height, config.input.width, channels};
    TN_TRY(tn_tensor_create(context, TN_UINT8, 3, dims, &image->pixels));
    config.output.colorspace = config.input.has_alpha ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = true;
    config.output.u.RGBA =
        (WebPRGBABuffer){tn_tensor_data(image->pixels), config.input.width * channels,
                         tn_tensor_count(image->pixels)};
    code = WebPDecode(bytes, file.size, &config);
  }
  if (code == VP8_STATUS_OK) return NULL;
  if (code == VP8_STATUS_OUT_OF_MEMORY) return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  return tn_undecodable("WebP", config.input.has_animation           ? "it is an animation"
                                : code == VP8_STATUS_NOT_ENOUGH_DATA ? "the file is cut short"
                                                                     : "its data is damaged");
}
