// A schema in one line, for operators that ONNX does not specify:
//
//   (X: T, bias?: T, rest*: any) -> (Y: T, mask?: int32) <alpha: float = 0.5, heads: int,
//   axes?: ints, mode: string = edge> T = float32|float16
//
// `?` marks what may be left out, and `*` zero or more. A type is a name that starts with a
// capital, which parameters share, or names joined by `|`: element types, `floats`, `integers` or
// `any`. A shared name that is not defined at the end is `any`. An attribute with neither a default
// nor
// `?` is required, and `...` among the attributes lets through any others.
#ifndef TN_OPS_SIGNATURE_H
#define TN_OPS_SIGNATURE_H

#include "ops/schema.h"

// Fills in everything but the schema's domain, name and version.
tn_status tn_parse_signature(tn_arena *arena, const char *text, tn_schema *schema);

#endif
