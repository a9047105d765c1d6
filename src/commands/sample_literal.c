#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/sample_file.h"
#include "commands/sample_text.h"
#include "tensor/convert.h"

// An element in the widest type of the input's class.
typedef union wide_element {
  double real;
  int64_t integer;
  uint64_t natural;
} wide_element;

typedef struct literal_parser {
  const char *text;
  tn_dtype type;
  tn_arena *arena;
  TN_LIST(wide_element) elements;
  TN_LIST(tn_bytes) strings;
  int rank;                   // -1 until the first element or empty list shows it.
  int64_t dims[TN_MAX_RANK];  // -1 until the first list at that depth ends.
} literal_parser;

// The decimal point is a point whatever locale the program has set.
static const char *parse_real(const char *text, double *value) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return text;
  char *end;
  *value = strtod_l(text, &end, plain);
  freelocale(plain);
  return end;
}

static const char *parse_truth(const char *text, double *value) {
  *value = !strncasecmp(text, "true", strlen("true"));
  if (*value != 0) return text + strlen("true");
  return strncasecmp(text, "false", strlen("false")) != 0 ? text : text + strlen("false");
}

// Returns the end of the number, which is `text` if there is none.
static const char *parse_number(const char *text, double *value) {
  const char *end = parse_truth(text, value);
  return end != text ? end : parse_real(text, value);
}

bool tn_is_literal(const char *text) {
  double value;
  return text[0] == '[' || text[0] == '{' || (text[0] && !*parse_number(text, &value));
}

// Plain digits are read as an integer, since a double would round them past 2^53.
static bool make_integer(const char *text, const char *end, double value, tn_dtype type,
                         wide_element *element) {
  bool is_signed = tn_dtype_classify(type) == TN_CLASS_SIGNED;
  if (value != trunc(value) || (value < 0 && !is_signed)) return false;
  char *digits_end;
  errno = 0;
  if (is_signed)
    element->integer = strtoll(text, &digits_end, 10);
  else
    element->natural = strtoull(text, &digits_end, 10);
  if (digits_end == end) return errno == 0;
  if (fabs(value) > 0x1p53) return false;
  element->integer = (int64_t)value;
  return true;
}

// Floats may round, but not overflow.
static bool fits(wide_element element, tn_dtype type) {
  wide_element narrow, again;
  tn_convert(tn_dtype_widest(type), &element, type, &narrow, 1);
  tn_convert(type, &narrow, tn_dtype_widest(type), &again, 1);
  if (tn_dtype_classify(type) != TN_CLASS_FLOAT) return again.integer == element.integer;
  return isfinite(again.real) || !isfinite(element.real);
}

static tn_status unexpected(const literal_parser *parser, const char *expected) {
  if (!*parser->text) return tn_fail(TN_BAD_ARGUMENT, "it ends where %s should be", expected);
  return tn_fail(TN_BAD_ARGUMENT, "it has '%.16s' where %s should be", parser->text, expected);
}

static tn_status ragged(void) {
  return tn_fail(TN_BAD_ARGUMENT, "its lists differ in length or depth");
}

static tn_status set_rank(literal_parser *parser, int rank) {
  if (parser->rank >= 0 && parser->rank != rank) return ragged();
  parser->rank = rank;
  return NULL;
}

static bool accept(literal_parser *parser, char token) {
  parser->text += strspn(parser->text, " \t\r\n");
  if (*parser->text != token) return false;
  parser->text += token != '\0';
  return true;
}

static tn_status parse_string(literal_parser *parser) {
  static const char escapes[] = "\"\\/nrt";
  static const char meanings[] = "\"\\/\n\r\t";
  if (!accept(parser, '"')) return unexpected(parser, "a string in double quotes");
  TN_LIST(char) letters = {0};
  for (; *parser->text != '"'; parser->text++) {
    char letter = *parser->text;
    if (!letter) return unexpected(parser, "a closing quote");
    if (letter == '\\') {
      const char *escape = *++parser->text ? strchr(escapes, *parser->text) : NULL;
      if (!escape) return unexpected(parser, "an escape such as \\n or \\\"");
      letter = meanings[escape - escapes];
    }
    TN_APPEND(parser->arena, letters, letter);
  }
  parser->text++;
  TN_APPEND(parser->arena, parser->strings, (tn_bytes){letters.items, letters.count});
  return NULL;
}

static tn_status parse_element(literal_parser *parser) {
  if (parser->type == TN_STRING) return parse_string(parser);
  if (tn_dtype_classify(parser->type) == TN_CLASS_OTHER)
    return tn_fail(TN_UNSUPPORTED, "a literal cannot give %s; use a file",
                   tn_dtype_name(parser->type));
  double value = 0;
  const char *start = parser->text;
  const char *end = parse_number(start, &value);
  if (end == start) return unexpected(parser, "a number");
  wide_element element = {.real = value};
  bool is_real = tn_dtype_classify(parser->type) == TN_CLASS_FLOAT;
  if ((!is_real && !make_integer(start, end, value, parser->type, &element)) ||
      !fits(element, parser->type))
    return tn_fail(TN_BAD_ARGUMENT, "%.*s is not a value of the input's type, %s",
                   (int)(end - start), start, tn_dtype_name(parser->type));
  parser->text = end;
  TN_APPEND(parser->arena, parser->elements, element);
  return NULL;
}

static tn_status parse_value(literal_parser *parser, int depth) {
  if (!accept(parser, '[')) {
    TN_TRY(parse_element(parser));
    return set_rank(parser, depth);
  }
  if (depth == TN_MAX_RANK)
    return tn_fail(TN_BAD_ARGUMENT, "its lists are nested more than %d deep", TN_MAX_RANK);
  int64_t length = 0;
  for (bool more = true; !accept(parser, ']'); length++) {
    if (!more) return unexpected(parser, "',' or ']'");
    TN_TRY(parse_value(parser, depth + 1));
    more = accept(parser, ',');
  }
  if (!length) TN_TRY(set_rank(parser, depth + 1));
  if (parser->dims[depth] >= 0 && parser->dims[depth] != length) return ragged();
  parser->dims[depth] = length;
  return NULL;
}

// A parser for the next value, which goes on from where `outer` is.
static literal_parser start_value(const literal_parser *outer, tn_dtype type) {
  literal_parser parser = {.text = outer->text, .type = type, .arena = outer->arena, .rank = -1};
  for (int i = 0; i < TN_MAX_RANK; i++) parser.dims[i] = -1;
  return parser;
}

// The arena owns the tensors that this and the next three functions make.
static tn_status make_tensor(const literal_parser *parser, int wanted_rank, tn_tensor **tensor) {
  tn_context *context = (tn_context *)parser->arena->context;
  int rank = (int)tn_clamp(wanted_rank, parser->rank, TN_MAX_RANK);
  int added = rank - parser->rank;
  int64_t dims[TN_MAX_RANK];
  for (int i = 0; i < rank; i++) dims[i] = i < added ? 1 : parser->dims[i - added];
  TN_TRY(parser->type == TN_STRING
             ? tn_tensor_create_strings(context, rank, dims, parser->strings.items, tensor)
             : tn_tensor_create(context, parser->type, rank, dims, tensor));
  if (parser->elements.count)
    tn_convert(tn_dtype_widest(parser->type), parser->elements.items, parser->type, (*tensor)->data,
               parser->elements.count);
  return tn_arena_adopt_tensor(parser->arena, *tensor);
}

static tn_status make_container(const literal_parser *parser, tn_dtype type,
                                tn_tensor *const *items, size_t count, tn_tensor **container) {
  TN_TRY(tn_tensor_create_container((tn_context *)parser->arena->context, type, items, count,
                                    container));
  return tn_arena_adopt_tensor(parser->arena, *container);
}

static tn_status parse_map(literal_parser *parser, const tn_port_info *port, tn_tensor **map) {
  if (!accept(parser, '{')) return unexpected(parser, "'{'");
  literal_parser columns[] = {start_value(parser, port->key_type),
                              start_value(parser, port->inner->type)};
  int64_t count = 0;
  for (bool more = true; !accept(parser, '}'); count++) {
    if (!more) return unexpected(parser, "',' or '}'");
    for (int i = 0; i < 2; i++) {
      columns[i].text = parser->text + strspn(parser->text, " ");
      TN_TRY(parse_element(&columns[i]));
      parser->text = columns[i].text;
      more = accept(parser, i ? ',' : ':');
      if (!i && !more) return unexpected(parser, "':'");
    }
  }
  tn_tensor *parts[2];
  for (int i = 0; i < 2; i++) {
    columns[i].rank = 1;
    columns[i].dims[0] = count;
    TN_TRY(make_tensor(&columns[i], 1, &parts[i]));
  }
  return make_container(parser, TN_MAP, parts, 2, map);
}

// For an optional this gives its content.
static tn_status parse_for_port(literal_parser *parser, const tn_port_info *port,
                                tn_tensor **value) {
  if (port->type == TN_MAP && port->inner) return parse_map(parser, port, value);
  if (port->type == TN_OPTIONAL && port->inner) return parse_for_port(parser, port->inner, value);
  if (port->type == TN_SEQUENCE && port->inner) {
    if (!accept(parser, '[')) return unexpected(parser, "a list of the sequence's items");
    TN_LIST(tn_tensor *) items = {0};
    for (bool more = true; !accept(parser, ']'); more = accept(parser, ',')) {
      if (!more) return unexpected(parser, "',' or ']'");
      TN_APPEND(parser->arena, items, NULL);
      TN_TRY(parse_for_port(parser, port->inner, &items.items[items.count - 1]));
    }
    return make_container(parser, TN_SEQUENCE, items.items, items.count, value);
  }
  literal_parser own = start_value(parser, port->type);
  TN_TRY(parse_value(&own, 0));
  parser->text = own.text;
  return make_tensor(&own, port->rank, value);
}

static tn_status parse_whole(literal_parser *parser, const tn_port_info *input, tn_tensor **value) {
  const tn_port_info *item = tn_innermost_port(input);
  if (item->type == TN_STRING && *parser->text != '[' && *parser->text != '"') {
    tn_bytes whole = {parser->text, strlen(parser->text)};
    return make_tensor(&(literal_parser){.type = TN_STRING, parser->arena, .strings = {&whole, 1}},
                       item->rank, value);
  }
  TN_TRY(parse_for_port(parser, input, value));
  return accept(parser, '\0') ? NULL : unexpected(parser, "the end");
}

tn_status tn_literal_parse(tn_context *context, const char *text, const tn_port_info *input,
                           tn_tensor **tensor) {
  tn_arena arena = {.context = context};
  tn_tensor *value = NULL;
  tn_status status = parse_whole(&(literal_parser){text, .arena = &arena}, input, &value);
  *tensor = status ? NULL : tn_tensor_retain(value);
  tn_arena_free(&arena);
  return status;
}
