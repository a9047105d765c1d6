// Writing the names, numbers, types and tensors of ONNX's text syntax.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "graph/weight.h"
#include "onnx/elements.h"
#include "onnx/text_printer.h"

enum { LONG_LINE = 88 };

void tn_print_text(tn_printer *p, const char *text) {
  tn_wire_put(&p->encoder->sink, text, strlen(text));
}

void tn_print_line(tn_printer *p) {
  tn_print_text(p, "\n");
  p->line_start = p->encoder->sink.size;
  for (int i = 0; i < p->depth; i++) tn_print_text(p, "  ");
}

void tn_print_separator(tn_printer *p, size_t index) {
  if (!index) return;
  bool is_long = p->encoder->sink.size - p->line_start > LONG_LINE;
  tn_print_text(p, is_long ? "," : ", ");
  if (!is_long) return;
  tn_print_line(p);
  tn_print_text(p, "    ");
}

void tn_print_string(tn_printer *p, tn_bytes string) {
  tn_print_text(p, "\"");
  size_t written = 0;
  for (size_t i = 0; i < string.size; i++) {
    if (string.data[i] != '"' && string.data[i] != '\\') continue;
    tn_wire_put(&p->encoder->sink, string.data + written, i - written);
    tn_print_text(p, "\\");
    written = i;
  }
  if (string.size) tn_wire_put(&p->encoder->sink, string.data + written, string.size - written);
  tn_print_text(p, "\"");
}

void tn_print_name(tn_printer *p, const char *name) {
  if (tn_is_plain_word(name))
    tn_print_text(p, name);
  else
    tn_print_string(p, tn_bytes_of(name));
}

static void print_integer(tn_printer *p, uint64_t value, bool is_signed) {
  char digits[sizeof "-9223372036854775808"];
  snprintf(digits, sizeof digits, is_signed ? "%" PRId64 : "%" PRIu64, value);
  tn_print_text(p, digits);
}

void tn_print_int(tn_printer *p, int64_t value) { print_integer(p, (uint64_t)value, true); }

void tn_print_real(tn_printer *p, double value, bool is_double) {
  char digits[40];
  // Whatever needs fewer digits than the first try comes out short, as %g drops zeros at the end.
  for (int precision = is_double ? 15 : 6; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (isnan(value) || (is_double ? strtod(digits, NULL) : strtof(digits, NULL)) == value) break;
  }
  tn_print_text(p, digits);
  if (isfinite(value) && !strpbrk(digits, ".e")) tn_print_text(p, ".0");
}

void tn_print_properties(tn_printer *p, const tn_property_list *properties) {
  tn_print_text(p, "[");
  for (size_t i = 0; i < properties->count; i++) {
    tn_print_separator(p, i);
    tn_print_string(p, tn_bytes_of(properties->items[i]->key));
    tn_print_text(p, ": ");
    tn_print_string(p, properties->items[i]->value);
  }
  tn_print_text(p, "]");
}

static tn_bytes find_field(tn_bytes rest, uint32_t number) {
  for (tn_wire_field field; tn_wire_take_field(&rest, &field);)
    if (field.number == number) return field.payload;
  return (tn_bytes){0};
}

tn_bytes tn_extra_field(const tn_extras *extras, uint32_t number) {
  tn_bytes payload = {0};
  for (size_t i = 0; !payload.data && i < extras->fields.count; i++)
    payload = find_field(extras->fields.items[i], number);
  return payload;
}

static tn_status print_element_type(tn_printer *p, int64_t type) {
  if (type < 0 || type >= TN_DTYPE_COUNT)
    return tn_fail(TN_UNSUPPORTED, "the text syntax has no name for element type %" PRId64, type);
  tn_print_text(p, tn_dtype_onnx_name((tn_dtype)type));
  return NULL;
}

static tn_status print_tensor_type(tn_printer *p, const tn_type_detail *detail) {
  TN_TRY(print_element_type(p, detail->element));
  if (detail->shape && !detail->shape->dims.count) return NULL;
  tn_print_text(p, "[");
  for (size_t i = 0; detail->shape && i < detail->shape->dims.count; i++) {
    const tn_declared_dim *dim = detail->shape->dims.items[i];
    if (i) tn_print_text(p, ", ");
    if (dim->size.present)
      tn_print_int(p, dim->size.value);
    else if (dim->name)
      tn_print_name(p, dim->name);
    else
      tn_print_text(p, "?");
  }
  tn_print_text(p, "]");
  return NULL;
}

static void print_opaque_type(tn_printer *p, tn_bytes encoded) {
  tn_bytes domain = find_field(encoded, TN_OPAQUE_DOMAIN);
  tn_bytes name = find_field(encoded, TN_OPAQUE_NAME);
  tn_print_text(p, "opaque(");
  if (domain.size) {
    tn_print_string(p, domain);
    tn_print_text(p, ", ");
  }
  if (name.size) tn_print_string(p, name);
}

bool tn_type_is_printable(const tn_type *type) {
  return type && (type->tensor || type->sparse_tensor || type->sequence || type->optional ||
                  type->map || tn_extra_field(&type->extras, TN_TYPE_OPAQUE).data);
}

tn_status tn_print_type(tn_printer *p, const tn_type *type) {
  if (!tn_type_is_printable(type)) return NULL;
  if (type->tensor) return print_tensor_type(p, type->tensor);
  if (type->sparse_tensor) {
    tn_print_text(p, "sparse_tensor(");
    TN_TRY(print_tensor_type(p, type->sparse_tensor));
  } else if (type->map) {
    tn_print_text(p, "map(");
    TN_TRY(print_element_type(p, type->map->element));
    tn_print_text(p, ", ");
    TN_TRY(tn_print_type(p, type->map->inner));
  } else if (type->sequence || type->optional) {
    tn_print_text(p, type->sequence ? "seq(" : "optional(");
    TN_TRY(tn_print_type(p, (type->sequence ? type->sequence : type->optional)->inner));
  } else {
    print_opaque_type(p, tn_extra_field(&type->extras, TN_TYPE_OPAQUE));
  }
  tn_print_text(p, ")");
  return NULL;
}

// One number of the type's field in TensorProto. `data` may be unaligned.
static void print_number(tn_printer *p, tn_dtype type, const char *data, size_t size) {
  union {
    float narrow;
    double wide;
    uint64_t bits;
  } number = {.bits = 0};
  memcpy(&number, data, size);
  uint32_t field = tn_element_field(type);
  bool is_signed = tn_dtype_classify(type) == TN_CLASS_SIGNED && tn_dtype_bits(type) >= 8;
  uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
  if (field == TN_FLOAT_DATA || field == TN_DOUBLE_DATA)
    tn_print_real(p, field == TN_DOUBLE_DATA ? number.wide : number.narrow,
                  field == TN_DOUBLE_DATA);
  else
    print_integer(p, (number.bits ^ sign) - sign, is_signed);
}

static tn_status print_elements(tn_printer *p, tn_weight *weight, tn_arena *scratch) {
  tn_tensor *tensor;
  TN_TRY(tn_weight_borrow(p->model, weight, &tensor));
  tn_dtype type = tensor->type;
  tn_bytes stored = {tensor->data, tn_tensor_bytes(tensor)};
  if (tn_elements_per_varint(type) > 1)
    TN_TRY(tn_weight_raw_data(p->model, weight, scratch, &stored));
  size_t size = tn_dtype_size(type) / (type == TN_COMPLEX64 || type == TN_COMPLEX128 ? 2 : 1);
  const tn_output_file *file = p->encoder->sink.file;
  tn_print_text(p, "{");
  for (size_t i = 0; i < stored.size / size && !(file && file->error); i++) {
    tn_print_separator(p, i);
    if (type == TN_STRING)
      tn_print_string(p, ((const tn_bytes *)tensor->data)[i]);
    else
      print_number(p, type, stored.data + i * size, size);
  }
  tn_print_text(p, "}");
  return NULL;
}

tn_status tn_print_tensor(tn_printer *p, tn_weight *weight, const char *name) {
  TN_TRY(print_element_type(p, weight->type));
  for (size_t i = 0; i < weight->dims.count; i++) {
    tn_print_text(p, i ? ", " : "[");
    tn_print_int(p, weight->dims.items[i]);
  }
  tn_print_text(p, weight->dims.count ? "] " : " ");
  const tn_weight *written = p->encoder->substitute(p->encoder->state, weight);
  if (name) tn_print_name(p, name);
  // Without this sign, the brackets of a reference could be taken for a shape.
  if (name || written->is_external) tn_print_text(p, name ? " = " : "= ");
  if (written->is_external) {
    tn_print_properties(p, &written->external);
    return NULL;
  }
  tn_arena scratch = {p->model->arena.context};
  tn_status status = print_elements(p, weight, &scratch);
  tn_arena_free(&scratch);
  return status;
}
