// Label files: a class's name on each line.
#include <iconv.h>

#include "files/file_bytes.h"
#include "tenon/samples.h"
#include "tensor/tensor.h"

typedef TN_LIST(tn_bytes) line_list;

// Windows' tools write UTF-16, and mark it.
static const char *encoding_of(tn_bytes file) {
  bool marked = tn_bytes_start_with(file, "\xFF\xFE") || tn_bytes_start_with(file, "\xFE\xFF");
  return marked ? "UTF-16" : "UTF-8";
}

// `text` is UTF-8 and ends with a zero byte. If the file has something else, `whole` is false and
// the text stops there.
static tn_status decode(tn_arena *arena, tn_bytes file, char **text, bool *whole) {
  size_t room = 2 * file.size;
  TN_TRY(TN_NEW(arena, *text, room + 1));
  iconv_t converter = iconv_open("UTF-8", encoding_of(file));
  if ((intptr_t)converter == -1) return tn_fail_errno("decode", encoding_of(file));
  char *source = (char *)file.data;
  char *end = *text;
  *whole = iconv(converter, &source, &file.size, &end, &room) == 0 && end == strchr(*text, '\0');
  iconv_close(converter);
  return NULL;
}

static tn_bytes trim(const char *line, size_t size) {
  while (size && (line[size - 1] == ' ' || line[size - 1] == '\t')) size--;
  size_t blanks = size ? strspn(line, " \t") : 0;
  return (tn_bytes){line + blanks, size - blanks};
}

// The last line is what follows the last line break, so it may be empty.
static tn_status split_lines(tn_arena *arena, const char *text, line_list *lines) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  if (!strncmp(text, byte_order_mark, strlen(byte_order_mark))) text += strlen(byte_order_mark);
  for (;;) {
    size_t size = strcspn(text, "\r\n");
    TN_APPEND(arena, *lines, trim(text, size));
    text += size;
    // Python's csv module on Windows ends lines with CR CR LF.
    size_t returns = strspn(text, "\r");
    if (!*text) return NULL;
    text += text[returns] == '\n' ? returns + 1 : 1;
  }
}

// The tensor's storage holds its elements and then their text.
static tn_status make_tensor(const tn_context *context, const line_list *lines,
                             tn_tensor **labels) {
  size_t size = 0;
  for (size_t i = 0; i < lines->count; i++) size += sizeof(tn_bytes) + lines->items[i].size + 1;
  tn_buffer *storage;
  TN_TRY(tn_buffer_create(context, size, &storage));
  tn_bytes *elements = (tn_bytes *)storage->data;
  char *text = (char *)(elements + lines->count);
  for (size_t i = 0; i < lines->count; i++) {
    elements[i] = (tn_bytes){text, lines->items[i].size};
    text = mempcpy(text, lines->items[i].data, lines->items[i].size);
    *text++ = '\0';
  }
  int64_t count = (int64_t)lines->count;
  tn_status status = tn_tensor_share(context, TN_STRING, 1, &count, storage, elements, labels);
  tn_buffer_release(storage);
  return status;
}

static tn_status read_labels(tn_arena *arena, const char *path, tn_tensor **labels) {
  tn_bytes file;
  TN_TRY(tn_file_bytes(arena, path, &file));
  char *text;
  bool whole = false;
  TN_TRY(decode(arena, file, &text, &whole));
  line_list lines = {0};
  TN_TRY(split_lines(arena, text, &lines));
  if (!whole)
    return tn_fail(TN_BAD_INPUT, "line %zu of '%s' is not %s text; save the file as UTF-8",
                   lines.count, path, encoding_of(file));
  // A blank line before the last label is a class without a name: the rest keep their numbers.
  while (lines.count && !lines.items[lines.count - 1].size) lines.count--;
  if (!lines.count) return tn_fail(TN_BAD_INPUT, "'%s' has no labels", path);
  return make_tensor(arena->context, &lines, labels);
}

tn_status tn_labels_read(tn_context *context, const char *path, tn_tensor **labels) {
  *labels = NULL;
  tn_arena arena = {.context = context};
  tn_status status = read_labels(&arena, path, labels);
  tn_arena_free(&arena);
  return status;
}
