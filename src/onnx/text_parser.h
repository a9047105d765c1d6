// What the two halves of the text parser share. Each function reads one piece of the grammar and
// adds it, as field `number`, to the message that is being built.
#ifndef TN_ONNX_TEXT_PARSER_H
#define TN_ONNX_TEXT_PARSER_H

#include <locale.h>

#include "onnx/encoding.h"
#include "onnx/text_tokens.h"

typedef struct tn_parser {
  tn_lexer in;
  tn_encoding out;
  locale_t plain;  // The host program's locale may write a decimal comma.
  int depth;
} tn_parser;

typedef tn_status (*tn_parse_fn)(tn_parser *p, uint32_t number);

// Items separated by commas, between the two characters of `brackets`.
tn_status tn_parse_list(tn_parser *p, const char *brackets, tn_parse_fn item, uint32_t number);
// A message with the fields that `contents` reads, which may hold more of its own kind.
tn_status tn_parse_nested(tn_parser *p, uint32_t number, tn_status (*contents)(tn_parser *p));

// A name is a word or a string.
static inline bool tn_token_is_name(tn_token token) {
  return token.kind == TN_TOKEN_WORD || token.kind == TN_TOKEN_STRING;
}

tn_status tn_take_name(tn_parser *p, tn_token *name);
// Adds a word or a string: as bare characters, or as a field.
void tn_add_characters(tn_parser *p, tn_token token);
void tn_add_name(tn_parser *p, uint32_t number, tn_token name);

tn_status tn_parse_name(tn_parser *p, uint32_t number);
tn_status tn_parse_string(tn_parser *p, uint32_t number);
tn_status tn_parse_int(tn_parser *p, uint32_t number);
tn_status tn_parse_float(tn_parser *p, uint32_t number);
// "key": "value"
tn_status tn_parse_property(tn_parser *p, uint32_t number);
tn_status tn_parse_type(tn_parser *p, uint32_t number);
// A type with constant sizes, perhaps a name, and the elements or where to find them.
tn_status tn_parse_tensor(tn_parser *p, uint32_t number);

#endif
