// The text is that of `print(message)` in Python, digit for digit.
#include "report/proto_output.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "report/printable.h"

enum {
  INDENT = 2,
  CHUNK_BYTES = 3 << 10,  // Base64 works on threes.
  LONGEST_ESCAPE = 4,
  POLL_INTERVAL = 1 << 14,
};

// The output may be gigabytes, and its reader may have gone.
static tn_status poll(tn_proto_output *out, size_t work) {
  out->unpolled += work;
  if (out->unpolled < POLL_INTERVAL) return NULL;
  out->unpolled = 0;
  if (ferror(out->stream)) return tn_fail(TN_IO_ERROR, "cannot write the results: %m");
  return tn_report_progress(out->context, "printing", 0, 0);
}

static void end_list(const tn_proto_output *out, const tn_proto_scope *scope) {
  if (scope->last && scope->last->repeated) fputc(']', out->stream);
}

static tn_status start_item(tn_proto_output *out, tn_proto_scope *scope,
                            const tn_proto_field *field) {
  if (!out->json) {
    tn_write_blanks(out->stream, INDENT * (size_t)(out->depth - 1));
    fputs(field->name, out->stream);
    fputs(field->kind == TN_PROTO_MESSAGE ? " {\n" : ": ", out->stream);
  } else if (scope->last == field) {
    fputs(", ", out->stream);
  } else {
    end_list(out, scope);
    fprintf(out->stream, "%s\"%s\": %s", scope->last ? ", " : "", field->name,
            field->repeated ? "[" : "");
  }
  scope->last = field;
  return poll(out, 1);
}

tn_status tn_proto_open(tn_proto_output *out, tn_proto_scope *outer, const tn_proto_field *field) {
  if (out->depth > TN_MAX_MESSAGE_DEPTH)
    return tn_fail(TN_OVER_LIMIT, "messages are nested more than %d deep", TN_MAX_MESSAGE_DEPTH);
  if (outer) TN_TRY(start_item(out, outer, field));
  if (out->json) fputc('{', out->stream);
  out->depth++;
  return NULL;
}

void tn_proto_close(tn_proto_output *out, const tn_proto_scope *inner) {
  out->depth--;
  if (out->json) {
    end_list(out, inner);
    fputc('}', out->stream);
  } else if (out->depth) {
    tn_write_blanks(out->stream, INDENT * (size_t)(out->depth - 1));
    fputs("}\n", out->stream);
  }
}

// The digits that every number of the type has, or else those that any needs.
static void write_real(const tn_proto_output *out, double value, bool is_double) {
  if (isnan(value) || (out->json && isinf(value))) {
    const char *infinity = value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
    fputs(!out->json ? "nan" : isnan(value) ? "\"NaN\"" : infinity, out->stream);
    return;
  }
  char digits[32];
  snprintf(digits, sizeof digits, "%.*g", is_double ? DBL_DIG : FLT_DIG, value);
  if ((is_double ? strtod(digits, NULL) : strtof(digits, NULL)) != value)
    snprintf(digits, sizeof digits, "%.*g", is_double ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG, value);
  fputs(digits, out->stream);
  // JSON's readers take "-0" for the integer.
  if (out->json && !strcmp(digits, "-0")) fputs(".0", out->stream);
}

tn_status tn_proto_put_number(tn_proto_output *out, tn_proto_scope *scope,
                              const tn_proto_field *field, uint64_t bits) {
  TN_TRY(start_item(out, scope, field));
  // In JSON, 64-bit integers are strings.
  const char *quote = out->json ? "\"" : "";
  union {
    uint64_t bits;
    float single;
    double real;
  } number = {bits};
  if (field->kind == TN_PROTO_FLOAT)
    write_real(out, number.single, false);
  else if (field->kind == TN_PROTO_DOUBLE)
    write_real(out, number.real, true);
  else if (field->kind == TN_PROTO_INT64)
    fprintf(out->stream, "%s%" PRId64 "%s", quote, (int64_t)bits, quote);
  else if (field->kind == TN_PROTO_UINT64)
    fprintf(out->stream, "%s%" PRIu64 "%s", quote, bits, quote);
  else if (field->kind == TN_PROTO_ENUM && bits < field->type->field_count)
    fprintf(out->stream, "%s%s%s", quote, field->type->fields[bits].name, quote);
  else
    fprintf(out->stream, "%" PRId32, (int32_t)bits);
  if (!out->json) fputc('\n', out->stream);
  return NULL;
}

static char *escape_byte(uint8_t byte, char *next) {
  static const char letters[UINT8_MAX + 1] = {
      ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\''] = '\'', ['\\'] = '\\'};
  if (byte >= ' ' && byte <= '~' && !letters[byte]) {
    *next = (char)byte;
    return next + 1;
  }
  next[0] = '\\';
  next[1] = (char)(letters[byte] ? letters[byte] : '0' + (byte >> 6));
  next[2] = (char)('0' + (byte >> 3 & 7));
  next[3] = (char)('0' + (byte & 7));
  return next + (letters[byte] ? 2 : LONGEST_ESCAPE);
}

// These two take about a chunk from `rest`, and return the end of what they wrote.
static char *escape_chunk(tn_bytes *rest, bool keeps_utf8, char *next) {
  size_t done = 0;
  while (done < TN_MIN(rest->size, CHUNK_BYTES)) {
    uint8_t byte = (uint8_t)rest->data[done];
    size_t kept = keeps_utf8 && byte >= 0x80
                      ? tn_printable_length((tn_bytes){rest->data + done, rest->size - done})
                      : 0;
    next = kept ? mempcpy(next, rest->data + done, kept) : escape_byte(byte, next);
    done += TN_MAX(kept, 1);
  }
  *rest = (tn_bytes){rest->data + done, rest->size - done};
  return next;
}

static char *base64_chunk(tn_bytes *rest, char *next) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t size = TN_MIN(rest->size, CHUNK_BYTES);
  for (size_t done = 0; done < size; done += 3) {
    size_t count = TN_MIN(size - done, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++)
      bits |= (uint32_t)(uint8_t)rest->data[done + i] << (16 - 8 * i);
    for (size_t i = 0; i < 4; i++)
      *next++ = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
  }
  *rest = (tn_bytes){rest->data + size, rest->size - size};
  return next;
}

tn_status tn_proto_put_bytes(tn_proto_output *out, tn_proto_scope *scope,
                             const tn_proto_field *field, tn_bytes bytes) {
  TN_TRY(start_item(out, scope, field));
  bool is_text = field->kind == TN_PROTO_STRING;
  if (out->json && is_text)
    return tn_json_write(out->json, tn_json_bytes(out->json, bytes), out->stream);
  fputc('"', out->stream);
  while (bytes.size) {
    char text[LONGEST_ESCAPE * CHUNK_BYTES];
    tn_glance_at(&out->glance, bytes.data);
    char *end = out->json ? base64_chunk(&bytes, text) : escape_chunk(&bytes, is_text, text);
    fwrite(text, 1, (size_t)(end - text), out->stream);
    TN_TRY(poll(out, (size_t)(end - text)));
  }
  fputs(out->json ? "\"" : "\"\n", out->stream);
  return NULL;
}
