// Characters are classified here and not by <ctype.h>, which follows the locale.
#include "onnx/text_tokens.h"

#include <string.h>

#include "onnx/onnx.h"

enum { MAX_SHOWN_BYTES = 40 };

const char *const tn_text_attribute_kinds[TN_ATTRIBUTE_KIND_COUNT] = {
    "",           "float",   "int",     "string", "tensor",        "graph",          "floats",
    "ints",       "strings", "tensors", "graphs", "sparse_tensor", "sparse_tensors", "type_proto",
    "type_protos"};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }
static bool is_word_part(char c) { return is_letter(c) || is_digit(c); }
static bool is_inside_line(char c) { return c != '\n' && c != '\r'; }
static bool continues_character(char c) { return (c & 0xC0) == 0x80; }

static const char *skip_while(const char *next, const char *end, bool (*test)(char)) {
  while (next < end && test(*next)) next++;
  return next;
}

static bool is_one_of(const char *next, const char *end, const char *characters) {
  return next < end && *next && strchr(characters, *next);
}

static const char *skip_blanks(tn_lexer *lexer, const char *next, const char *end) {
  for (;;) {
    lexer->has_crlf |= is_one_of(next, end, "\r") && is_one_of(next + 1, end, "\n");
    if (is_one_of(next, end, "#"))
      next = skip_while(next, end, is_inside_line);
    else if (is_one_of(next, end, " \t\n\v\f\r"))
      next++;
    else if (is_one_of(next, end, "\xC2") && is_one_of(next + 1, end, "\xA0"))
      next += 2;  // A no-break space, as in text copied from a web page.
    else
      return next;
  }
}

static const char *scan_string(const char *next, const char *end, tn_token_kind *kind) {
  for (next++; next < end && *next != '"'; next++)
    if (*next == '\\' && next + 1 < end) next++;
  *kind = next < end ? TN_TOKEN_STRING : TN_TOKEN_UNCLOSED_STRING;
  return next < end ? next + 1 : end;
}

static const char *scan_number(const char *next, const char *end, tn_token_kind *kind) {
  const char *after_digits = skip_while(next, end, is_digit);
  next = after_digits;
  if (is_one_of(next, end, ".")) next = skip_while(next + 1, end, is_digit);
  if (is_one_of(next, end, "eE"))
    next = skip_while(next + 1 + is_one_of(next + 1, end, "+-"), end, is_digit);
  *kind = next == after_digits ? TN_TOKEN_INTEGER : TN_TOKEN_REAL;
  return next;
}

static const char *scan(const char *next, const char *end, tn_token_kind *kind) {
  *kind = TN_TOKEN_END;
  if (next == end) return end;
  if (*next == '"') return scan_string(next, end, kind);
  const char *body = next + (*next == '-');
  if (body < end && is_digit(*body)) return scan_number(body, end, kind);
  if (body < end && is_letter(*body)) {
    *kind = body == next ? TN_TOKEN_WORD : TN_TOKEN_REAL;  // Such as "-inf".
    return skip_while(body, end, is_word_part);
  }
  *kind = TN_TOKEN_SYMBOL;
  if (*next == '=' && is_one_of(next + 1, end, ">")) return next + 2;
  return skip_while(next + 1, end, continues_character);
}

tn_token tn_lexer_take(tn_lexer *lexer) {
  tn_token taken = lexer->token;
  const char *end = lexer->file.data + lexer->file.size;
  const char *start = skip_blanks(lexer, taken.text.data + taken.text.size, end);
  lexer->token.text = (tn_bytes){start, (size_t)(scan(start, end, &lexer->token.kind) - start)};
  return taken;
}

static bool starts_with(tn_bytes text, const char *start) {
  return text.size >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

tn_status tn_lexer_start(tn_bytes file, tn_lexer *lexer) {
  if (!file.size) file.data = "";
  if (starts_with(file, "\xEF\xBB\xBF")) file = (tn_bytes){file.data + 3, file.size - 3};
  *lexer = (tn_lexer){file, {TN_TOKEN_END, {file.data, 0}}};
  tn_lexer_take(lexer);
  if (starts_with(file, "\xFF\xFE") || starts_with(file, "\xFE\xFF"))
    return tn_fail(TN_BAD_MODEL, "the text is in UTF-16; save it as UTF-8");
  if (tn_looks_like_protobuf(file))
    return tn_fail(TN_BAD_MODEL, "expected text, found what looks like a binary .onnx file");
  return NULL;
}

tn_token tn_lexer_peek_second(const tn_lexer *lexer) {
  tn_lexer ahead = *lexer;
  tn_lexer_take(&ahead);
  return ahead.token;
}

bool tn_token_is(tn_token token, const char *text) {
  return token.text.size == strlen(text) && starts_with(token.text, text);
}

bool tn_lexer_accept(tn_lexer *lexer, const char *text) {
  bool found = tn_token_is(lexer->token, text);
  if (found) tn_lexer_take(lexer);
  return found;
}

tn_status tn_lexer_expect(tn_lexer *lexer, const char *symbol) {
  if (tn_lexer_accept(lexer, symbol)) return NULL;
  tn_text expected = {0};
  tn_text_add_name(&expected, symbol);
  return tn_lexer_unexpected(lexer, expected.chars);
}

tn_status tn_lexer_locate(const tn_lexer *lexer, tn_status error) {
  size_t line = 1;
  size_t column = 1;
  const char *end = lexer->token.text.data;
  for (const char *next = lexer->file.data; next < end; next++) {
    bool ends_line = *next == '\n' || (*next == '\r' && !is_one_of(next + 1, end, "\n"));
    line += ends_line;
    column = ends_line ? 1 : column + !continues_character(*next);
  }
  return tn_explain(error, "line %zu, column %zu", line, column);
}

static tn_text describe(tn_token token) {
  tn_text text = {0};
  if (token.kind == TN_TOKEN_END) {
    tn_text_add(&text, "the end of the text");
  } else if (token.kind == TN_TOKEN_UNCLOSED_STRING) {
    tn_text_add(&text, "a string that is never closed");
  } else {
    tn_text_add(&text, "'");
    for (size_t i = 0; i < TN_MIN(token.text.size, MAX_SHOWN_BYTES); i++) {
      unsigned char byte = (unsigned char)token.text.data[i];
      tn_text_add(&text, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    tn_text_add(&text, token.text.size > MAX_SHOWN_BYTES ? "...'" : "'");
  }
  return text;
}

tn_status tn_lexer_unexpected(const tn_lexer *lexer, const char *expected) {
  return tn_lexer_locate(lexer, tn_fail(TN_BAD_MODEL, "expected %s, found %s", expected,
                                        describe(lexer->token).chars));
}

bool tn_is_plain_word(const char *name) {
  if (!name || !is_letter(*name)) return false;
  const char *end = name + strlen(name);
  return skip_while(name, end, is_word_part) == end &&
         !tn_token_starts_type((tn_token){TN_TOKEN_WORD, {name, (size_t)(end - name)}});
}

bool tn_token_is_number(tn_token token) {
  if (token.kind != TN_TOKEN_WORD)
    return token.kind == TN_TOKEN_INTEGER || token.kind == TN_TOKEN_REAL;
  char lower[sizeof "infinity"] = {0};
  if (token.text.size >= sizeof lower) return false;
  for (size_t i = 0; i < token.text.size; i++) lower[i] = (char)(token.text.data[i] | 0x20);
  return !strcmp(lower, "inf") || !strcmp(lower, "infinity") || !strcmp(lower, "nan");
}

bool tn_token_dtype(tn_token token, tn_dtype *type) {
  for (*type = TN_UNDEFINED; *type < TN_DTYPE_COUNT; ++*type)
    if (tn_token_is(token, tn_dtype_onnx_name(*type))) return true;
  return false;
}

bool tn_token_starts_type(tn_token token) {
  static const char *const others[] = {"seq", "map", "optional", "sparse_tensor", "opaque"};
  for (size_t i = 0; i < TN_COUNT_OF(others); i++)
    if (tn_token_is(token, others[i])) return true;
  tn_dtype type;
  return tn_token_dtype(token, &type);
}
