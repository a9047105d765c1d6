// Files of Chrome's trace events: a JSON array, alone or as the "traceEvents" of an object.
#ifndef TN_REPORT_TRACE_FILE_H
#define TN_REPORT_TRACE_FILE_H

#include "base/context.h"
#include "report/json.h"

// The event is only lent: one is in memory at a time.
typedef tn_status (*tn_trace_visitor)(void *state, const tn_json_value *event);

// An error, the visitor's too, names the file and the line.
tn_status tn_trace_file_read(const tn_context *context, const tn_json_module *json,
                             const char *path, tn_trace_visitor visit, void *state);

#endif
