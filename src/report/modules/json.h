// The table of the JSON module.
#ifndef TN_REPORT_MODULES_JSON_H
#define TN_REPORT_MODULES_JSON_H

typedef struct json_t tn_json_value;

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
} tn_json_module;

#endif
