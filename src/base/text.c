#include "base/text.h"

#include <stdio.h>
#include <string.h>

void tn_text_add(tn_text *text, const char *format, ...) {
  size_t room = sizeof text->chars - text->length;
  va_list arguments;
  va_start(arguments, format);
  size_t wanted = (size_t)vsnprintf(text->chars + text->length, room, format, arguments);
  va_end(arguments);
  if (wanted < room) {
    text->length += wanted;
    return;
  }
  text->length = sizeof text->chars - 1;
  memcpy(text->chars + sizeof text->chars - sizeof "...", "...", sizeof "...");
}

void tn_text_add_name(tn_text *text, const char *name) {
  tn_text_add(text, "%s'%s'", text->length ? ", " : "", name);
}
