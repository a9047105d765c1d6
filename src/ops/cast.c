// Cast and CastLike.
#include "ops/helpers.h"

typedef struct cast_params {
  tn_dtype to;  // Undefined for CastLike.
  bool saturate;
} cast_params;

static tn_status decode_cast(const tn_decoder *decoder, void *params) {
  int64_t to = tn_decode_int(decoder, "to", TN_UNDEFINED);
  if (tn_schema_attribute(decoder->schema, "to") && (to <= 0 || to >= TN_DTYPE_COUNT))
    return TN_INVALID("its attribute 'to' is %" PRId64 ", which is not an element type", to);
  *(cast_params *)params = (cast_params){(tn_dtype)to, tn_decode_int(decoder, "saturate", 1) != 0};
  return NULL;
}

static tn_status infer_cast(const tn_call *call) {
  const cast_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  if (params->to) output->type = params->to;
  if (input->type && output->type &&
      (tn_dtype_classify(input->type) == TN_CLASS_OTHER ||
       tn_dtype_classify(output->type) == TN_CLASS_OTHER || output->type == TN_FLOAT8_E8M0))
    return tn_fail(TN_UNSUPPORTED, "Tenon cannot cast %s to %s", tn_dtype_name(input->type),
                   tn_dtype_name(output->type));
  if (output->type == TN_INT64 || output->type == TN_INT32) output->symbols = input->symbols;
  return tn_infer_same_shape(call);
}

static void cast_range(const void *job, size_t begin, size_t end) {
  const tn_call *call = job;
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  tn_convert_elements(input->type, (char *)input->data + begin * tn_dtype_size(input->type),
                      output->type, (char *)output->data + begin * tn_dtype_size(output->type),
                      end - begin, ((const cast_params *)call->params)->saturate);
}

static tn_status run_cast(const tn_call *call) {
  tn_parallel_ranges(call->team, tn_operand_count(call->outputs[0]), 0.5, cast_range, call);
  return NULL;
}

#define CAST TN_DECODER(decode_cast, cast_params), .infer = infer_cast, .run = run_cast

static const tn_operator operators[] = {
    {TN_OPERATOR("Cast", 6), CAST, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("CastLike", 15), CAST, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_cast_family, operators);
