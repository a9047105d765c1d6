// The report of `check`, as text and as JSON.
#include "report/json.h"
#include "tenon/check.h"

static void write_finding(FILE *stream, const tn_finding *finding) {
  fputs(finding->is_note ? "note: " : "fault: ", stream);
  if (*finding->graph) {
    fputs("in ", stream);
    tn_write_printable(stream, finding->graph);
    fputs(": ", stream);
  }
  tn_write_printable(stream, finding->message);
  if (finding->repeats) fprintf(stream, " (and %zu more like it)", finding->repeats);
  fputc('\n', stream);
}

static void write_text(FILE *stream, const tn_check_result *result) {
  for (size_t i = 0; i < result->finding_count; i++) write_finding(stream, &result->findings[i]);
  if (!result->fault_count) fputs("No faults.\n", stream);
}

static tn_json_value *finding_json(const tn_json_module *json, const tn_finding *finding) {
  return json->pack("{so so so sI}", "message", tn_json_text(json, finding->message), "node",
                    finding->node.name ? tn_json_node(json, finding->node) : json->pack("n"),
                    "graph", tn_json_text(json, finding->graph), "repeats",
                    (long long)finding->repeats);
}

static tn_json_value *findings_json(const tn_json_module *json, const tn_check_result *result,
                                    bool notes) {
  tn_json_value *list = json->pack("[]");
  for (size_t i = 0; i < result->finding_count; i++)
    if (result->findings[i].is_note == notes)
      list = json->append(list, finding_json(json, &result->findings[i]));
  return list;
}

tn_status tn_check_result_write(const tn_check_result *result, tn_report_format format,
                                FILE *stream) {
  if (format == TN_REPORT_TEXT) {
    write_text(stream, result);
    return NULL;
  }
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  return tn_json_write_line(json,
                            json->pack("{so so}", "faults", findings_json(json, result, false),
                                       "notes", findings_json(json, result, true)),
                            stream);
}
