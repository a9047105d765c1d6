// Building JSON from Tenon's values. See tn_json_module for who owns what.
#ifndef TN_REPORT_JSON_H
#define TN_REPORT_JSON_H

#include <stdio.h>

#include "base/status.h"
#include "report/modules/json.h"
#include "tenon/session.h"

tn_status tn_json_load(const tn_json_module **json);

// A byte that is not UTF-8 becomes the four characters \xNN.
tn_json_value *tn_json_bytes(const tn_json_module *json, tn_bytes bytes);
tn_json_value *tn_json_text(const tn_json_module *json, const char *text);
tn_json_value *tn_json_integer(const tn_json_module *json, int64_t number);
// Saturates at the largest int64.
tn_json_value *tn_json_count(const tn_json_module *json, uint64_t count);
// JSON has no NaN or infinity; they become null.
tn_json_value *tn_json_real(const tn_json_module *json, double number);
tn_json_value *tn_json_dims(const tn_json_module *json, int rank, const int64_t *dims);
// {"name": ..., "type": ..., "shape": [...]}, without the name if that is NULL.
tn_json_value *tn_json_shape(const tn_json_module *json, const char *name, tn_shape_info shape);
// {"name": ..., "op_type": ...}, and a list of those.
tn_json_value *tn_json_node(const tn_json_module *json, tn_node_label node);
tn_json_value *tn_json_nodes(const tn_json_module *json, const tn_node_label *nodes, size_t count);

tn_status tn_json_write(const tn_json_module *json, tn_json_value *value, FILE *stream);
tn_status tn_json_write_line(const tn_json_module *json, tn_json_value *value, FILE *stream);

#endif
