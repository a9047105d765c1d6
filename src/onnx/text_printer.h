// What the two halves of the text printer share.
#ifndef TN_ONNX_TEXT_PRINTER_H
#define TN_ONNX_TEXT_PRINTER_H

#include "onnx/codec.h"
#include "onnx/text_tokens.h"

typedef struct tn_printer {
  tn_encoder *encoder;
  tn_model *model;
  int depth;
  uint64_t line_start;
} tn_printer;

static inline tn_bytes tn_bytes_of(const char *text) {
  return (tn_bytes){text, text ? strlen(text) : 0};
}

void tn_print_text(tn_printer *p, const char *text);
// Starts a line at the printer's depth.
void tn_print_line(tn_printer *p);
// What goes before item `index` of a list. It starts a new line after a long one.
void tn_print_separator(tn_printer *p, size_t index);

void tn_print_string(tn_printer *p, tn_bytes string);
// In quotes unless it is a plain word. NULL is "".
void tn_print_name(tn_printer *p, const char *name);
void tn_print_int(tn_printer *p, int64_t value);
// The fewest digits that read back the same, and never like an integer. Needs the C locale.
void tn_print_real(tn_printer *p, double value, bool is_double);
void tn_print_properties(tn_printer *p, const tn_property_list *properties);

// Whether the type says anything. NULL does not.
bool tn_type_is_printable(const tn_type *type);
tn_status tn_print_type(tn_printer *p, const tn_type *type);
// `name` may be NULL.
tn_status tn_print_tensor(tn_printer *p, tn_weight *weight, const char *name);

// The payload of a field that the graph keeps encoded. Its data is NULL if there is none.
tn_bytes tn_extra_field(const tn_extras *extras, uint32_t number);

#endif
