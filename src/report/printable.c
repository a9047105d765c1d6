#include "report/printable.h"

#include <string.h>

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

void tn_write_escaped(FILE *stream, tn_bytes text, bool keep_controls) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  for (size_t done = 0; done < text.size;) {
    uint32_t code;
    size_t length = decode(bytes + done, text.size - done, &code);
    if (length && (keep_controls || !is_control(code))) {
      fwrite(bytes + done, 1, length, stream);
      done += length;
    } else {
      fprintf(stream, "\\x%02x", bytes[done++]);
    }
  }
}

void tn_write_printable(FILE *stream, const char *text) {
  tn_write_escaped(stream, (tn_bytes){text, strlen(text)}, false);
}
