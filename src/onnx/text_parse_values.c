// Reading the names, numbers, types and tensors of ONNX's text syntax.
#include <math.h>
#include <stdlib.h>

#include "onnx/elements.h"
#include "onnx/text_parser.h"

// Keeps the result within the nesting that the protobuf decoder takes.
enum { MAX_DEPTH = 64 };
// A double written out in full has up to 1,077 characters.
enum { MAX_NUMBER_LENGTH = 1100 };

// Field numbers of onnx.proto.
enum { PROPERTY_KEY = 1, PROPERTY_VALUE = 2 };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP = 5, TYPE_SPARSE = 8, TYPE_OPTIONAL = 9 };
enum { DETAIL_ELEMENT = 1, DETAIL_SHAPE = 2, CONTAINER_ITEM = 1, MAP_VALUE = 2 };
enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME = 2 };
enum { TENSOR_DIM = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_EXTERNAL = 13, TENSOR_PLACE = 14 };

static tn_status close_list(tn_parser *p, char bracket) {
  if (tn_lexer_accept(&p->in, (char[]){bracket, 0})) return NULL;
  tn_text expected = {0};
  tn_text_add(&expected, "',' or '%c'", bracket);
  return tn_lexer_unexpected(&p->in, expected.chars);
}

tn_status tn_parse_list(tn_parser *p, const char *brackets, tn_parse_fn item, uint32_t number) {
  TN_TRY(tn_lexer_expect(&p->in, (char[]){brackets[0], 0}));
  if (tn_lexer_accept(&p->in, brackets + 1)) return NULL;
  do TN_TRY(item(p, number));
  while (tn_lexer_accept(&p->in, ","));
  return close_list(p, brackets[1]);
}

tn_status tn_parse_nested(tn_parser *p, uint32_t number, tn_status (*contents)(tn_parser *p)) {
  if (p->depth == MAX_DEPTH)
    return tn_lexer_locate(
        &p->in, tn_fail(TN_OVER_LIMIT, "graphs and types are nested more than %d deep", MAX_DEPTH));
  size_t opened = tn_encoding_open(&p->out, number);
  p->depth++;
  TN_TRY(contents(p));
  p->depth--;
  tn_encoding_close(&p->out, opened);
  return NULL;
}

tn_status tn_take_name(tn_parser *p, tn_token *name) {
  *name = p->in.token;
  if (!tn_token_is_name(*name) || memchr(name->text.data, 0, name->text.size))
    return tn_lexer_unexpected(&p->in, "a name");
  tn_lexer_take(&p->in);
  return NULL;
}

void tn_add_characters(tn_parser *p, tn_token token) {
  bool is_quoted = token.kind == TN_TOKEN_STRING;
  const char *end = token.text.data + token.text.size - is_quoted;
  for (const char *next = token.text.data + is_quoted; next < end; next++) {
    // A backslash keeps the next character as it is: \n is the letter n. A line break in a
    // string gained its CR when the file's other lines did.
    if (*next == '\\' || (*next == '\r' && next[1] == '\n' && p->in.has_crlf)) next++;
    tn_encoding_raw(&p->out, next, 1);
  }
}

void tn_add_name(tn_parser *p, uint32_t number, tn_token name) {
  size_t opened = tn_encoding_open(&p->out, number);
  tn_add_characters(p, name);
  tn_encoding_close(&p->out, opened);
}

tn_status tn_parse_name(tn_parser *p, uint32_t number) {
  tn_token name;
  TN_TRY(tn_take_name(p, &name));
  tn_add_name(p, number, name);
  return NULL;
}

tn_status tn_parse_string(tn_parser *p, uint32_t number) {
  if (p->in.token.kind != TN_TOKEN_STRING)
    return tn_lexer_unexpected(&p->in, "a string in double quotes");
  tn_add_name(p, number, tn_lexer_take(&p->in));
  return NULL;
}

typedef struct integer_range {
  uint64_t below_zero, above_zero;
  const char *description;
} integer_range;

static const integer_range any_int64 = {UINT64_C(1) << 63, INT64_MAX, "a 64-bit integer"};
static const integer_range any_int32 = {UINT64_C(1) << 31, INT32_MAX, "a 32-bit integer"};
static const integer_range any_uint64 = {0, UINT64_MAX, "an unsigned 64-bit integer"};
static const integer_range any_size = {0, INT64_MAX, "a constant size"};
static const integer_range any_bits = {UINT64_C(1) << 31, INT32_MAX,
                                       "an integer, as narrow floats are written by their bits"};

static tn_status take_integer(tn_parser *p, const integer_range *range, uint64_t *value) {
  tn_bytes text = p->in.token.text;
  bool fits = p->in.token.kind == TN_TOKEN_INTEGER;
  bool is_negative = fits && *text.data == '-';
  *value = 0;
  for (size_t i = is_negative; fits && i < text.size; i++)
    fits = !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, text.data[i] - '0', value);
  if (!fits || *value > (is_negative ? range->below_zero : range->above_zero))
    return tn_lexer_unexpected(&p->in, range->description);
  if (is_negative) *value = -*value;
  tn_lexer_take(&p->in);
  return NULL;
}

tn_status tn_parse_int(tn_parser *p, uint32_t number) {
  uint64_t value;
  TN_TRY(take_integer(p, &any_int64, &value));
  tn_encoding_int(&p->out, number, (int64_t)value);
  return NULL;
}

// Adds the bare bytes. A float is not read as a double first, which would round twice.
static tn_status add_real(tn_parser *p, bool is_double) {
  tn_bytes text = p->in.token.text;
  if (!tn_token_is_number(p->in.token) || text.size > MAX_NUMBER_LENGTH)
    return tn_lexer_unexpected(&p->in, "a number");
  char digits[MAX_NUMBER_LENGTH + 1];
  memcpy(digits, text.data, text.size);
  digits[text.size] = 0;
  char *end;
  double wide = 0;
  float narrow = 0;
  if (is_double)
    wide = strtod_l(digits, &end, p->plain);
  else
    narrow = strtof_l(digits, &end, p->plain);
  if (*end) return tn_lexer_unexpected(&p->in, "a number");
  if ((isinf(wide) || isinf(narrow)) && !strpbrk(digits, "iI"))
    return tn_lexer_unexpected(
        &p->in, is_double ? "a number that fits in a double" : "a number that fits in a float");
  tn_encoding_raw(&p->out, is_double ? (void *)&wide : &narrow,
                  is_double ? sizeof wide : sizeof narrow);
  tn_lexer_take(&p->in);
  return NULL;
}

tn_status tn_parse_float(tn_parser *p, uint32_t number) {
  tn_encoding_tag(&p->out, number, TN_WIRE_FIXED32);
  return add_real(p, false);
}

tn_status tn_parse_property(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  TN_TRY(tn_parse_string(p, PROPERTY_KEY));
  TN_TRY(tn_lexer_expect(&p->in, ":"));
  TN_TRY(tn_parse_string(p, PROPERTY_VALUE));
  tn_encoding_close(&p->out, opened);
  return NULL;
}

static tn_status parse_element_type(tn_parser *p, uint32_t number, tn_dtype *type) {
  if (!tn_token_dtype(p->in.token, type))
    return tn_lexer_unexpected(&p->in, "a type, such as float or int64");
  tn_lexer_take(&p->in);
  if (*type) tn_encoding_int(&p->out, number, *type);
  return NULL;
}

static tn_status parse_dim(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  if (tn_token_is_name(p->in.token))
    TN_TRY(tn_parse_name(p, DIM_NAME));
  else if (p->in.token.kind == TN_TOKEN_INTEGER)
    TN_TRY(tn_parse_int(p, DIM_SIZE));
  else if (!tn_lexer_accept(&p->in, "?"))
    return tn_lexer_unexpected(&p->in, "a size, a name or '?'");
  tn_encoding_close(&p->out, opened);
  return NULL;
}

// "float" is a scalar, and "float[]" has an unknown rank.
static tn_status parse_tensor_type(tn_parser *p) {
  tn_dtype type;
  TN_TRY(parse_element_type(p, DETAIL_ELEMENT, &type));
  bool has_dims = tn_token_is(p->in.token, "[");
  bool has_shape = !has_dims || !tn_token_is(tn_lexer_peek_second(&p->in), "]");
  size_t opened = has_shape ? tn_encoding_open(&p->out, DETAIL_SHAPE) : 0;
  if (has_dims) TN_TRY(tn_parse_list(p, "[]", parse_dim, SHAPE_DIM));
  if (has_shape) tn_encoding_close(&p->out, opened);
  return NULL;
}

static tn_status parse_type_if_given(tn_parser *p, uint32_t number) {
  return tn_token_is(p->in.token, ")") ? NULL : tn_parse_type(p, number);
}

static tn_status parse_item_type(tn_parser *p) { return parse_type_if_given(p, CONTAINER_ITEM); }

static tn_status parse_map_type(tn_parser *p) {
  tn_dtype keys;
  TN_TRY(parse_element_type(p, DETAIL_ELEMENT, &keys));
  TN_TRY(tn_lexer_expect(&p->in, ","));
  return parse_type_if_given(p, MAP_VALUE);
}

static tn_status parse_dotted_name(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  for (tn_token part;; tn_encoding_raw(&p->out, ".", 1)) {
    TN_TRY(tn_take_name(p, &part));
    tn_add_characters(p, part);
    if (!tn_lexer_accept(&p->in, ".")) break;
  }
  tn_encoding_close(&p->out, opened);
  return NULL;
}

// Nothing, a name, or a domain and a name.
static tn_status parse_opaque_type(tn_parser *p) {
  tn_lexer ahead = p->in;
  while (tn_token_is_name(ahead.token) || tn_token_is(ahead.token, ".")) tn_lexer_take(&ahead);
  if (tn_token_is(ahead.token, ",")) {
    TN_TRY(parse_dotted_name(p, TN_OPAQUE_DOMAIN));
    TN_TRY(tn_lexer_expect(&p->in, ","));
  }
  return tn_token_is(p->in.token, ")") ? NULL : parse_dotted_name(p, TN_OPAQUE_NAME);
}

static tn_status parse_type_fields(tn_parser *p) {
  static const struct {
    const char *word;
    uint32_t number;
    tn_status (*parse)(tn_parser *p);
  } forms[] = {{"seq", TYPE_SEQUENCE, parse_item_type},
               {"optional", TYPE_OPTIONAL, parse_item_type},
               {"map", TYPE_MAP, parse_map_type},
               {"sparse_tensor", TYPE_SPARSE, parse_tensor_type},
               {"opaque", TN_TYPE_OPAQUE, parse_opaque_type},
               {NULL, TYPE_TENSOR, parse_tensor_type}};
  size_t i = 0;
  while (forms[i].word && !tn_lexer_accept(&p->in, forms[i].word)) i++;
  if (forms[i].word) TN_TRY(tn_lexer_expect(&p->in, "("));
  size_t opened = tn_encoding_open(&p->out, forms[i].number);
  TN_TRY(forms[i].parse(p));
  tn_encoding_close(&p->out, opened);
  return forms[i].word ? tn_lexer_expect(&p->in, ")") : NULL;
}

tn_status tn_parse_type(tn_parser *p, uint32_t number) {
  return tn_parse_nested(p, number, parse_type_fields);
}

static tn_status parse_element(tn_parser *p, tn_dtype type) {
  uint32_t number = tn_element_field(type);
  if (number == TN_STRING_DATA) return tn_parse_string(p, number);
  if (number == TN_FLOAT_DATA || number == TN_DOUBLE_DATA)
    return add_real(p, number == TN_DOUBLE_DATA);
  const integer_range *range = tn_dtype_classify(type) == TN_CLASS_FLOAT ? &any_bits : &any_int32;
  if (number != TN_INT32_DATA) range = number == TN_INT64_DATA ? &any_int64 : &any_uint64;
  uint64_t value;
  TN_TRY(take_integer(p, range, &value));
  tn_encoding_varint(&p->out, value);
  return NULL;
}

// The numbers are those of the type's field in TensorProto: two for a complex element, and one
// for a byte of packed ones.
static tn_status parse_elements(tn_parser *p, tn_dtype type, size_t count) {
  tn_lexer start = p->in;
  TN_TRY(tn_lexer_expect(&p->in, "{"));
  size_t found = 0;
  if (!tn_lexer_accept(&p->in, "}")) {
    size_t opened = type == TN_STRING ? 0 : tn_encoding_open(&p->out, tn_element_field(type));
    for (; !found || tn_lexer_accept(&p->in, ","); found++) TN_TRY(parse_element(p, type));
    if (type != TN_STRING) tn_encoding_close(&p->out, opened);
    TN_TRY(close_list(p, '}'));
  }
  size_t needed = type == TN_COMPLEX64 || type == TN_COMPLEX128
                      ? tn_size_add(count, count)
                      : tn_divide_up(count, tn_elements_per_varint(type));
  if (found == needed) return NULL;
  return tn_lexer_locate(&start, tn_fail(TN_BAD_MODEL, "expected %zu value%s in braces, found %zu",
                                         needed, needed == 1 ? "" : "s", found));
}

static tn_status parse_tensor_dims(tn_parser *p, size_t *count) {
  *count = 1;
  if (!tn_lexer_accept(&p->in, "[")) return NULL;
  do {
    uint64_t size;
    TN_TRY(take_integer(p, &any_size, &size));
    tn_encoding_int(&p->out, TENSOR_DIM, (int64_t)size);
    // Held below where rounding up could overflow.
    if (__builtin_mul_overflow(*count, size, count) || *count > INT64_MAX) *count = INT64_MAX;
  } while (tn_lexer_accept(&p->in, ","));
  return close_list(p, ']');
}

tn_status tn_parse_tensor(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  tn_dtype type;
  size_t count;
  if (tn_token_is(p->in.token, "undefined")) return tn_lexer_unexpected(&p->in, "an element type");
  TN_TRY(parse_element_type(p, TENSOR_TYPE, &type));
  TN_TRY(parse_tensor_dims(p, &count));
  if (tn_token_is_name(p->in.token)) TN_TRY(tn_parse_name(p, TENSOR_NAME));
  tn_lexer_accept(&p->in, "=");
  bool is_external = tn_token_is(p->in.token, "[");
  if (is_external) tn_encoding_int(&p->out, TENSOR_PLACE, 1);
  TN_TRY(is_external ? tn_parse_list(p, "[]", tn_parse_property, TENSOR_EXTERNAL)
                     : parse_elements(p, type, count));
  tn_encoding_close(&p->out, opened);
  return NULL;
}
