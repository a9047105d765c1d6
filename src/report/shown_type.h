// A value's type and shape in the words of `display`.
#ifndef TN_REPORT_SHOWN_TYPE_H
#define TN_REPORT_SHOWN_TYPE_H

#include "graph/constant.h"
#include "ops/operator.h"

// See tn_display_row for the first three.
typedef struct tn_shown_type {
  const char *type, *elem_type, *shape;
  const char *brief;  // One word for a node's list of types: "FLOAT" or "sequence(FLOAT)".
} tn_shown_type;

// What there is to go by. Each of the two fills the other's gaps, and either may be NULL.
typedef struct tn_type_sources {
  const tn_operand *facts;
  const tn_type *declared;
  bool declared_first;
} tn_type_sources;

tn_status tn_show_type(tn_arena *arena, const tn_symbols *symbols, tn_type_sources sources,
                       tn_shown_type *shown);
tn_status tn_show_constant(tn_arena *arena, const tn_constant *constant, tn_shown_type *shown);

// The dim's expression, with "?" for each size that has no name. Only "?" if it is too long.
tn_text tn_formula_text(const tn_symbols *symbols, tn_dim dim);
// The name in ONNX's enum, such as "FLOAT", or else the number.
tn_text tn_element_type_text(int64_t type);
// "(2, 3)", "(2,)" or "()", as Python writes a shape.
tn_status tn_tuple_text(tn_arena *arena, size_t rank, const int64_t *dims, const char **text);

// The parts with `separator` between them.
tn_status tn_join_text(tn_arena *arena, const char *const *parts, size_t count,
                       const char *separator, const char **text);

#endif
