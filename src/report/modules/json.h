// The table of the JSON module.
#ifndef TN_REPORT_MODULES_JSON_H
#define TN_REPORT_MODULES_JSON_H

#include <stdbool.h>
#include <stddef.h>

typedef struct json_t tn_json_value;

// Where parsing stopped: after the value, or at the fault.
typedef struct tn_json_stop {
  size_t position;
  bool lacks_memory;
  char reason[160];
} tn_json_stop;

// Every function takes over the values that it is given. NULL stands for a failed allocation and
// passes through, so a whole document needs one check, at the end.
typedef struct tn_json_module {
  // jansson's json_pack. Pass values as "o", and use "s" only for text known to be UTF-8.
  tn_json_value *(*pack)(const char *format, ...);
  // These two return the container.
  tn_json_value *(*append)(tn_json_value *array, tn_json_value *item);
  tn_json_value *(*set)(tn_json_value *object, const char *key, tn_json_value *value);
  // One line of ASCII, from malloc.
  char *(*dump)(tn_json_value *value);

  // Reads the first value of `text`, so that a long array can be taken an item at a time.
  tn_json_value *(*parse)(const char *text, size_t size, tn_json_stop *stop);
  void (*release)(tn_json_value *value);
  // These only borrow. They take NULL or a value of another kind, and then give NULL or false.
  tn_json_value *(*member)(const tn_json_value *object, const char *key);
  const char *(*first_key)(tn_json_value *object);
  tn_json_value *(*item)(const tn_json_value *array, size_t index);
  const char *(*text)(const tn_json_value *value);
  bool (*number)(const tn_json_value *value, double *number);
} tn_json_module;

#endif
