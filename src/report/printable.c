#include "report/printable.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

// The length of the first character, or 0 if it is not valid UTF-8. libc's decoder would depend on
// the program's locale.
static size_t decode(const uint8_t *bytes, size_t size, uint32_t *code) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  *code = bytes[0];
  if (*code < 0x80) return 1;
  size_t length = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2;
  if (*code < 0xC0 || *code >= 0xF8 || length > size) return 0;
  *code &= 0x7FU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
    *code = *code << 6 | (bytes[i] & 0x3F);
  }
  bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
  return *code >= smallest[length] && *code <= 0x10FFFF && !surrogate ? length : 0;
}

// The last two ranges break lines and turn the direction of the text that follows.
static bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The length of the first character, or 0 if its first byte is to be escaped.
static size_t plain_length(const char *text, size_t size, bool keep_controls, uint32_t *code) {
  size_t length = decode((const uint8_t *)text, size, code);
  // XML has no way to hold the two that are not characters.
  if (*code == 0xFFFE || *code == 0xFFFF) return 0;
  return keep_controls || !is_control(*code) ? length : 0;
}

void tn_write_escaped(FILE *stream, tn_bytes text, bool keep_controls) {
  size_t written = 0;
  for (size_t done = 0; done < text.size;) {
    uint32_t code;
    size_t length = plain_length(text.data + done, text.size - done, keep_controls, &code);
    done += length;
    if (length) continue;
    fwrite(text.data + written, 1, done - written, stream);
    fprintf(stream, "\\x%02x", (uint8_t)text.data[done++]);
    written = done;
  }
  if (written < text.size) fwrite(text.data + written, 1, text.size - written, stream);
}

size_t tn_printable_length(tn_bytes text) {
  uint32_t code;
  return plain_length(text.data, text.size, false, &code);
}

void tn_write_blanks(FILE *stream, size_t count) {
  static const char blanks[] = "                                ";
  for (size_t part; count; count -= part) {
    part = TN_MIN(count, strlen(blanks));
    fwrite(blanks, 1, part, stream);
  }
}

// The main blocks of accents, East Asian scripts and emoji. wcwidth would depend on the locale.
static size_t columns_of(uint32_t code) {
  static const struct {
    uint32_t first, last, columns;
  } blocks[] = {{0x300, 0x36F, 0},   {0x1100, 0x115F, 2},   {0x200B, 0x200F, 0},
                {0x2E80, 0xA4CF, 2}, {0xAC00, 0xD7A3, 2},   {0xF900, 0xFAFF, 2},
                {0xFF00, 0xFF60, 2}, {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2}};
  for (size_t i = 0; i < TN_COUNT_OF(blocks) && code >= blocks[i].first; i++)
    if (code <= blocks[i].last) return blocks[i].columns;
  return 1;
}

// Takes one character, or one byte that is escaped, and gives its columns.
static size_t take_character(tn_bytes *rest) {
  uint32_t code = (uint8_t)*rest->data;
  bool is_plain_ascii = code >= ' ' && code <= '~';
  size_t length = is_plain_ascii ? 1 : plain_length(rest->data, rest->size, false, &code);
  *rest = (tn_bytes){rest->data + TN_MAX(length, 1), rest->size - TN_MAX(length, 1)};
  return length ? columns_of(code) : strlen("\\xNN");
}

size_t tn_printable_width(tn_bytes text) {
  size_t width = 0;
  while (text.size) width += take_character(&text);
  return width;
}

tn_bytes tn_printable_head(tn_bytes text, size_t width) {
  tn_bytes head = {text.data, 0};
  size_t used = 0;
  for (tn_bytes rest = text; rest.size && (used += take_character(&rest)) <= width;)
    head.size = text.size - rest.size;
  return head;
}

tn_bytes tn_printable_tail(tn_bytes text, size_t width) {
  for (size_t left = tn_printable_width(text); left > width;) left -= take_character(&text);
  return text;
}

char *tn_escaped_copy(tn_bytes text, bool keep_controls, size_t *size) {
  char *escaped = NULL;
  size_t ignored;
  FILE *stream = open_memstream(&escaped, size ? size : &ignored);
  if (!stream) return NULL;
  tn_write_escaped(stream, text, keep_controls);
  bool failed = ferror(stream);
  if (fclose(stream) == 0 && !failed) return escaped;
  free(escaped);
  return NULL;
}

void tn_write_printable(FILE *stream, const char *text) {
  tn_write_escaped(stream, (tn_bytes){text, strlen(text)}, false);
}
