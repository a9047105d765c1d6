#include "report/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/module.h"
#include "report/printable.h"

tn_status tn_json_load(const tn_json_module **json) {
  static tn_module module = {"json", "reading and writing JSON"};
  return tn_module_load(&module, json);
}

tn_json_value *tn_json_bytes(const tn_json_module *json, tn_bytes bytes) {
  tn_json_value *valid = json->pack("s%", bytes.size ? bytes.data : "", bytes.size);
  if (valid) return valid;
  size_t size;
  char *text = tn_escaped_copy(bytes, true, &size);
  tn_json_value *value = text ? json->pack("s%", text, size) : NULL;
  free(text);
  return value;
}

tn_json_value *tn_json_text(const tn_json_module *json, const char *text) {
  return tn_json_bytes(json, (tn_bytes){text, strlen(text)});
}

tn_json_value *tn_json_integer(const tn_json_module *json, int64_t number) {
  return json->pack("I", (long long)number);
}

tn_json_value *tn_json_count(const tn_json_module *json, uint64_t count) {
  return tn_json_integer(json, count > INT64_MAX ? INT64_MAX : (int64_t)count);
}

tn_json_value *tn_json_real(const tn_json_module *json, double number) {
  return isfinite(number) ? json->pack("f", number) : json->pack("n");
}

tn_json_value *tn_json_dims(const tn_json_module *json, int rank, const int64_t *dims) {
  tn_json_value *sizes = json->pack("[]");
  for (int i = 0; i < rank; i++) sizes = json->append(sizes, tn_json_integer(json, dims[i]));
  return sizes;
}

tn_json_value *tn_json_shape(const tn_json_module *json, const char *name, tn_shape_info shape) {
  tn_json_value *object = json->pack("{}");
  if (name) object = json->set(object, "name", tn_json_text(json, name));
  object = json->set(object, "type", tn_json_text(json, tn_dtype_name(shape.type)));
  return json->set(object, "shape", tn_json_dims(json, shape.rank, shape.dims));
}

tn_json_value *tn_json_node(const tn_json_module *json, tn_node_label node) {
  return json->pack("{so so}", "name", tn_json_text(json, node.name), "op_type",
                    tn_json_text(json, node.op_type));
}

tn_json_value *tn_json_nodes(const tn_json_module *json, const tn_node_label *nodes, size_t count) {
  tn_json_value *list = json->pack("[]");
  for (size_t i = 0; i < count; i++) list = json->append(list, tn_json_node(json, nodes[i]));
  return list;
}

tn_status tn_json_write(const tn_json_module *json, tn_json_value *value, FILE *stream) {
  char *text = json->dump(value);
  if (!text) return tn_out_of_memory();
  fputs(text, stream);
  free(text);
  return NULL;
}

tn_status tn_json_write_line(const tn_json_module *json, tn_json_value *value, FILE *stream) {
  TN_TRY(tn_json_write(json, value, stream));
  fputc('\n', stream);
  return NULL;
}
