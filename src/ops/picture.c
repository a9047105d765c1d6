// ImageDecoder.
#include "files/image.h"
#include "ops/column.h"

typedef enum pixel_format { RGB, BGR, GREY } pixel_format;

static tn_status decode_format(const tn_decoder *decoder, void *params) {
  return tn_decode_choice(decoder, "pixel_format", TN_NAMES("RGB", "BGR", "Grayscale"), params);
}

static tn_status infer_picture(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 1, 1));
  TN_TRY(tn_set_unknown_dims(call, call->outputs[0], 3));
  call->outputs[0]->dims[2] = *(const int *)call->params == GREY ? 1 : 3;
  return NULL;
}

static tn_status run_picture(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  tn_bytes file = {call->inputs[0]->data, tn_operand_count(call->inputs[0])};
  size_t channels = (size_t)output->dims[2];
  tn_image image = {0};
  tn_status status = tn_image_decode((tn_context *)call->scratch->context, file, channels,
                                     TN_IMAGE_AS_STORED, call->scratch, &image);
  // The specification asks for an empty picture in place of one that cannot be decoded.
  if (status && tn_status_code(status) != TN_BAD_INPUT) return status;
  tn_status_free(status);
  output->dims[0] = (tn_dim)image.height;
  output->dims[1] = (tn_dim)image.width;
  TN_TRY(tn_allocate_output(call, 0));
  bool is_reversed = *(const int *)call->params == BGR;
  int shift = image.white > UINT8_MAX ? 8 : 0;
  uint8_t *target = output->data;
  for (size_t i = 0; i < image.height * image.width * channels; i += channels)
    for (size_t j = 0; j < channels; j++)
      target[i + j] = (uint8_t)(image.pixels[i + (is_reversed ? 2 - j : j)] >> shift);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("ImageDecoder", 20), TN_DECODER(decode_format, int), .infer = infer_picture,
     .run = run_picture, .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_picture_family, operators);
