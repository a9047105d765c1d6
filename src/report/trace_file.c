#include "report/trace_file.h"

#include <string.h>

#include "base/buffer.h"

// How much is read between two returns of the file's pages.
enum { EVICTION_BYTES = 4 << 20 };

typedef struct reader {
  const tn_json_module *json;
  const tn_buffer *file;
  size_t position, evicted;
  tn_trace_visitor visit;
  void *state;
} reader;

static bool skip(reader *self, const char *bytes) {
  size_t size = strlen(bytes);
  bool found = size <= self->file->size - self->position &&
               !memcmp(self->file->data + self->position, bytes, size);
  if (found) self->position += size;
  return found;
}

static bool at_end(reader *self) {
  while (skip(self, "\n") || skip(self, " ") || skip(self, "\r") || skip(self, "\t")) continue;
  return self->position == self->file->size;
}

static bool take(reader *self, const char *mark) { return !at_end(self) && skip(self, mark); }

static tn_status malformed(reader *self, const char *reason) {
  if (at_end(self)) return tn_fail(TN_BAD_INPUT, "the file is cut short: its JSON does not end");
  return tn_fail(TN_BAD_INPUT, "this is not a profile in JSON: %s", reason);
}

static tn_status parse(reader *self, tn_json_value **value) {
  tn_json_stop stop;
  *value = self->json->parse(self->file->data + self->position, self->file->size - self->position,
                             &stop);
  self->position += stop.position;
  if (*value) return NULL;
  // The cut may fall inside a character of up to four bytes.
  size_t rest = self->file->size - self->position;
  if (rest && rest < 4 && (uint8_t)self->file->data[self->position] >= 0xC0) self->position += rest;
  return stop.lacks_memory ? tn_out_of_memory() : malformed(self, stop.reason);
}

static tn_status read_events(reader *self) {
  if (!take(self, "[")) return malformed(self, "expected '[', which starts the list of events");
  do {
    // Chrome's format allows a comma after the last event.
    if (take(self, "]")) return NULL;
    tn_json_value *event;
    TN_TRY(parse(self, &event));
    tn_status status = self->visit(self->state, event);
    self->json->release(event);
    TN_TRY(status);
    if (self->position - self->evicted < EVICTION_BYTES) continue;
    tn_buffer_evict(self->file, self->file->data + self->evicted, self->position - self->evicted);
    self->evicted = self->position;
  } while (take(self, ","));
  return take(self, "]") ? NULL : malformed(self, "expected ',' or ']' after an event");
}

static tn_status read_wrapper(reader *self) {
  bool has_events = false;
  do {
    tn_json_value *value;
    TN_TRY(parse(self, &value));
    const char *key = self->json->text(value);
    bool is_events = key && !strcmp(key, "traceEvents");
    self->json->release(value);
    if (!take(self, ":")) return malformed(self, "expected ':' after a key");
    TN_TRY(is_events ? read_events(self) : parse(self, &value));
    if (!is_events) self->json->release(value);
    has_events |= is_events;
  } while (take(self, ","));
  if (!take(self, "}")) return malformed(self, "expected ',' or '}'");
  if (has_events) return NULL;
  return tn_fail(TN_BAD_INPUT, "this is not a profile: it is an object without \"traceEvents\"");
}

static tn_status read_document(reader *self) {
  if (skip(self, "\xFF\xFE") || skip(self, "\xFE\xFF"))
    return tn_fail(TN_BAD_INPUT, "the file is in UTF-16; save it as UTF-8");
  skip(self, "\xEF\xBB\xBF");
  if (at_end(self))
    return tn_fail(TN_BAD_INPUT, "the file is empty; ONNX Runtime fills it at end_profiling()");
  TN_TRY(take(self, "{") ? read_wrapper(self) : read_events(self));
  return at_end(self) ? NULL : malformed(self, "more text follows the events");
}

tn_status tn_trace_file_read(const tn_context *context, const tn_json_module *json,
                             const char *path, tn_trace_visitor visit, void *state) {
  tn_buffer *file;
  TN_TRY(tn_buffer_map_file(context, path, &file));
  reader self = {json, file, .visit = visit, .state = state};
  tn_status status = read_document(&self);
  if (tn_status_code(status) == TN_BAD_INPUT) {
    size_t line = 1;
    for (size_t i = 0; i + 1 < self.position; i++) line += file->data[i] == '\n';
    status = tn_explain(status, "%s, line %zu", path, line);
  }
  tn_buffer_release(file);
  return status;
}
