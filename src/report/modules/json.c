// JSON, through jansson.
#include "report/modules/json.h"

#include <jansson.h>
#include <limits.h>

#include "base/module.h"

// Nine digits give back every float32 exactly.
enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) };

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

static json_t *parse(const char *text, size_t size, tn_json_stop *stop) {
  json_error_t error;
  // jansson counts positions in an int.
  json_t *value =
      json_loadb(text, size < INT_MAX ? size : INT_MAX,
                 JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);
  *stop = (tn_json_stop){(size_t)error.position};
  if (value) return value;
  // Most failed allocations leave no message.
  stop->lacks_memory = !error.text[0] || json_error_code(&error) == json_error_out_of_memory;
  snprintf(stop->reason, sizeof stop->reason, "%s", error.text);
  return NULL;
}

static void release(json_t *value) { json_decref(value); }

static const char *first_key(json_t *object) {
  return json_object_iter_key(json_object_iter(object));
}

static bool number(const json_t *value, double *result) {
  if (json_is_number(value)) *result = json_number_value(value);
  return json_is_number(value);
}

TN_MODULE_TABLE(tn_json_module) = {
    .pack = pack,
    .append = append,
    .set = set,
    .dump = dump,
    .parse = parse,
    .release = release,
    .member = json_object_get,
    .first_key = first_key,
    .item = json_array_get,
    .text = json_string_value,
    .number = number,
};
