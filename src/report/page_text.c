#include "report/page_text.h"

#include <inttypes.h>

#include "graph/weight.h"
#include "ops/schema.h"
#include "tensor/convert.h"
#include "tensor/numerals.h"

enum { MAX_ITEMS = 64, MAX_KNOWN_FLOATS = 8, MAX_STRING_BYTES = 4096, MAX_ITEM_BYTES = 256 };

void tn_write_type_name(FILE *stream, const tn_symbols *symbols, const tn_operand *facts) {
  fputs(facts->type ? tn_dtype_name(facts->type) : "?", stream);
  const tn_operand *inner = facts->inner;
  if (!inner) return;
  fputc('<', stream);
  if (facts->type == TN_MAP) fprintf(stream, "%s, ", tn_dtype_name(facts->key_type));
  tn_write_type_name(stream, symbols, inner);
  if (!tn_dtype_is_container(inner->type) && inner->rank > 0)
    fputs(tn_shape_text(symbols, inner->rank, inner->dims).chars, stream);
  fputc('>', stream);
}

static void write_string(FILE *stream, tn_bytes text, size_t most) {
  fputc('"', stream);
  if (text.size) fwrite(text.data, 1, TN_MIN(text.size, most), stream);
  fputs(text.size > most ? "…\"" : "\"", stream);
}

static void write_element(FILE *stream, tn_dtype type, const void *data, size_t index) {
  const void *element = (const char *)data + index * tn_dtype_size(type);
  if (type == TN_STRING)
    write_string(stream, *(const tn_bytes *)element, MAX_ITEM_BYTES);
  else if (tn_dtype_classify(type) == TN_CLASS_FLOAT)
    fputs(tn_real_text(tn_element_real(type, data, index), type == TN_FLOAT64).chars, stream);
  else
    fputs(tn_numeral_of(type, element).chars, stream);
}

static void write_list(FILE *stream, tn_dtype type, const void *data, size_t count) {
  fputc('[', stream);
  for (size_t i = 0; i < TN_MIN(count, MAX_ITEMS); i++) {
    if (i) fputs(", ", stream);
    write_element(stream, type, data, i);
  }
  if (count > MAX_ITEMS) fprintf(stream, ", … %zu in all", count);
  fputc(']', stream);
}

static void write_elements(FILE *stream, tn_dtype type, int rank, const void *data, size_t count) {
  if (type != TN_STRING && tn_dtype_classify(type) == TN_CLASS_OTHER) return;
  if (rank)
    write_list(stream, type, data, count);
  else
    write_element(stream, type, data, 0);
}

void tn_write_known_elements(FILE *stream, const tn_symbols *symbols, const tn_operand *facts) {
  size_t count = 1;
  for (int i = 0; i < facts->rank; i++)
    count = tn_size_mul(count, facts->dims[i] < 0 ? SIZE_MAX : (size_t)facts->dims[i]);
  bool is_float = tn_dtype_classify(facts->type) == TN_CLASS_FLOAT;
  if (facts->rank < 0 || count > (is_float ? MAX_KNOWN_FLOATS : MAX_ITEMS)) return;
  if (facts->data)
    write_elements(stream, facts->type, facts->rank, facts->data, count);
  else if (facts->symbols && facts->rank)
    fputs(tn_shape_text(symbols, (int)count, facts->symbols).chars, stream);
  else if (facts->symbols)
    fputs(tn_dim_text(symbols, *facts->symbols).chars, stream);
}

static tn_status write_tensor(FILE *stream, tn_model *model, tn_weight *weight) {
  size_t count;
  tn_status fault = tn_weight_check(weight, &count);
  if (fault) {
    fprintf(stream, "a faulty tensor: %s", tn_status_message(fault));
    return tn_excuse(fault);
  }
  fputs(tn_dtype_name((tn_dtype)weight->type), stream);
  write_list(stream, TN_INT64, weight->dims.items, weight->dims.count);
  if (count > MAX_ITEMS) return NULL;
  tn_tensor *tensor;
  fault = tn_weight_load(model, weight, &tensor);
  if (fault) return tn_excuse(fault);
  fputc(' ', stream);
  write_elements(stream, tensor->type, tensor->rank, tensor->data, count);
  return NULL;
}

tn_status tn_write_attribute_value(FILE *stream, tn_model *model, const tn_attribute *attribute) {
  if (attribute->reference && *attribute->reference) {
    fprintf(stream, "@%s", attribute->reference);
    return NULL;
  }
  tn_attribute_info info = tn_attribute_describe(attribute);
  switch (info.kind) {
    case TN_ATTRIBUTE_INT: write_element(stream, TN_INT64, info.items, 0); break;
    case TN_ATTRIBUTE_FLOAT: write_element(stream, TN_FLOAT32, info.items, 0); break;
    case TN_ATTRIBUTE_STRING: write_string(stream, attribute->string, MAX_STRING_BYTES); break;
    case TN_ATTRIBUTE_INTS: write_list(stream, TN_INT64, info.items, info.count); break;
    case TN_ATTRIBUTE_FLOATS: write_list(stream, TN_FLOAT32, info.items, info.count); break;
    case TN_ATTRIBUTE_STRINGS: write_list(stream, TN_STRING, info.items, info.count); break;
    default:
      if (attribute->tensor) return write_tensor(stream, model, attribute->tensor);
      fprintf(stream, "(%s)", tn_attribute_kind_name(info.kind));
  }
  return NULL;
}
