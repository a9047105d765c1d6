// What the operators of ONNX Runtime's domain share.
#ifndef TN_OPS_CONTRIB_H
#define TN_OPS_CONTRIB_H

#include "ops/helpers.h"

#define TN_CONTRIB_DOMAIN "com.microsoft"
#define TN_CONTRIB(op_name, op_signature) \
  TN_OPERATOR_IN(TN_CONTRIB_DOMAIN, op_name, 1), .signature = (op_signature)

// Fails as unsupported if the node has one of these inputs or outputs, or one of these attributes
// with another value than its default. The names end with NULL.
tn_status tn_refuse(const tn_decoder *decoder, const char *const *names);
#define TN_REFUSE(decoder, ...) tn_refuse(decoder, (const char *const[]){__VA_ARGS__, NULL})

// The attribute "scale" as tn_attention_rule has it. Here 0 asks for the default.
double tn_decode_contrib_scale(const tn_decoder *decoder);

#endif
