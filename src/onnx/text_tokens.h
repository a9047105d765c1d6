// The words of ONNX's text syntax, for reading and for writing.
#ifndef TN_ONNX_TEXT_TOKENS_H
#define TN_ONNX_TEXT_TOKENS_H

#include "base/status.h"
#include "tenon/model.h"

// Field numbers of onnx.proto that the syntax spells and the graph keeps encoded.
enum { TN_TYPE_OPAQUE = 7, TN_OPAQUE_DOMAIN = 1, TN_OPAQUE_NAME = 2, TN_FUNCTION_DESCRIPTION = 8 };

typedef enum tn_token_kind {
  TN_TOKEN_END,
  TN_TOKEN_WORD,
  TN_TOKEN_STRING,  // With its quotes and escapes.
  TN_TOKEN_UNCLOSED_STRING,
  TN_TOKEN_INTEGER,
  TN_TOKEN_REAL,
  TN_TOKEN_SYMBOL,  // "=>", or any other single character.
} tn_token_kind;

typedef struct tn_token {
  tn_token_kind kind;
  tn_bytes text;
} tn_token;

// A copy remembers the position, for looking ahead.
typedef struct tn_lexer {
  tn_bytes file;
  tn_token token;  // The next one, not yet taken.
  bool has_crlf;   // Whether a line so far has ended in CR LF, outside a string.
} tn_lexer;

tn_status tn_lexer_start(tn_bytes file, tn_lexer *lexer);
tn_token tn_lexer_take(tn_lexer *lexer);
tn_token tn_lexer_peek_second(const tn_lexer *lexer);
// Takes the next token if it is this symbol or word.
bool tn_lexer_accept(tn_lexer *lexer, const char *text);
tn_status tn_lexer_expect(tn_lexer *lexer, const char *symbol);

// Puts the next token's line and column before an error's message.
tn_status tn_lexer_locate(const tn_lexer *lexer, tn_status error);
// "line 3, column 9: expected <expected>, found <the next token>"
tn_status tn_lexer_unexpected(const tn_lexer *lexer, const char *expected);

bool tn_token_is(tn_token token, const char *text);
// Whether a name can do without quotes. NULL cannot.
bool tn_is_plain_word(const char *name);
// A number, or a word such as "inf".
bool tn_token_is_number(tn_token token);
// Whether the token names an element type or "undefined".
bool tn_token_dtype(tn_token token, tn_dtype *type);
bool tn_token_starts_type(tn_token token);

// As the syntax spells them, which is "" for an undefined kind.
extern const char *const tn_text_attribute_kinds[TN_ATTRIBUTE_KIND_COUNT];

#endif
