// JSON, through jansson.
#include "report/modules/json.h"

#include <jansson.h>

#include "base/module.h"

// Nine digits give back every float32 exactly.
enum { DUMP_FLAGS = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) };

static json_t *pack(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  json_t *value = json_vpack_ex(NULL, 0, format, arguments);
  va_end(arguments);
  return value;
}

static json_t *unless_failed(json_t *container, int failed) {
  if (!failed) return container;
  json_decref(container);
  return NULL;
}

static json_t *append(json_t *array, json_t *item) {
  return unless_failed(array, json_array_append_new(array, item));
}

static json_t *set(json_t *object, const char *key, json_t *value) {
  return unless_failed(object, json_object_set_new(object, key, value));
}

static char *dump(json_t *value) {
  char *text = json_dumps(value, DUMP_FLAGS);
  json_decref(value);
  return text;
}

TN_MODULE_TABLE(tn_json_module) = {.pack = pack, .append = append, .set = set, .dump = dump};
