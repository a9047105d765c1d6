// The report of `optimize`, as text and as JSON.
#include "report/json.h"
#include "report/table.h"
#include "tenon/optimize.h"

static const struct {
  const char *name;
  const char *action, *subject, *rest;  // The count, and a plural's s, go around the subject.
} repair_texts[TN_REPAIR_KIND_COUNT] = {
    [TN_REPAIR_UNSORTED_NODES] = {"unsorted_nodes", "sorted the nodes of", "graph", ""},
    [TN_REPAIR_STALE_VALUE_INFO] = {"stale_value_info", "dropped the stale value_info of", "value",
                                    ""},
    [TN_REPAIR_STALE_OUTPUT] = {"stale_output", "corrected the declared type or shape of", "output",
                                ""},
    [TN_REPAIR_WEIGHT_AS_INPUT] = {"weight_as_input", "removed", "weight", " from the inputs"},
    [TN_REPAIR_IR_VERSION] = {"ir_version", "raised the IR version to 4"},
    [TN_REPAIR_SUBGRAPH_NAME] = {"subgraph_name", "gave", "value",
                                 " in subgraphs a name that no outer graph has"},
    [TN_REPAIR_BATCH_NORM_SPATIAL] = {"batch_norm_spatial", "removed MXNet's 'spatial' from",
                                      "BatchNormalization node", ""},
    [TN_REPAIR_PRELU_SLOPE] = {"prelu_slope", "reshaped MXNet's slopes of", "PRelu node",
                               " to one per channel"},
    [TN_REPAIR_GEMM_RANK] = {"gemm_rank", "flattened the input of", "Gemm node", ", as MXNet does"},
};

const char *tn_repair_name(tn_repair_kind kind) {
  return (unsigned)kind < TN_REPAIR_KIND_COUNT ? repair_texts[kind].name : "unknown";
}

static tn_status fill_row(const void *source, size_t row, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const tn_optimize_result *result = source;
  const tn_operator_change totals[] = {{"Nodes", result->nodes_before, result->nodes_after},
                                       {"Bytes", result->bytes_before, result->bytes_after}};
  const tn_operator_change *change = row < result->operator_count
                                         ? &result->operators[row]
                                         : &totals[row - result->operator_count];
  cells[0] = tn_cell_text(change->name);
  cells[1] = tn_cell_integer((int64_t)change->before);
  cells[2] = tn_cell_integer((int64_t)change->after);
  if (change->after != change->before)
    cells[3] = tn_cell_integer(cells[2].integer - cells[1].integer);
  return NULL;
}

static tn_status write_text(const tn_optimize_result *result, FILE *stream) {
  static const tn_column columns[] = {
      {"operator", .yields = true}, {"before"}, {"after"}, {"change"}};
  tn_table table = {result->context, columns, TN_COUNT_OF(columns), result->operator_count + 2,
                    fill_row,        result};
  TN_TRY(tn_table_write_text(&table, tn_terminal_width(stream), stream));
  fputc('\n', stream);
  for (size_t kind = 0; kind < TN_REPAIR_KIND_COUNT; kind++) {
    size_t count = result->repairs[kind];
    if (!count) continue;
    fprintf(stream, "Repaired: %s", repair_texts[kind].action);
    if (repair_texts[kind].subject)
      fprintf(stream, " %zu %s%s%s", count, repair_texts[kind].subject, count > 1 ? "s" : "",
              repair_texts[kind].rest);
    fputs(".\n", stream);
  }
  fputs("Check: ", stream);
  tn_write_printable(stream, *result->check.summary ? result->check.summary : "skipped");
  fputs(".\n", stream);
  return NULL;
}

static tn_json_value *change_json(const tn_json_module *json, uint64_t before, uint64_t after) {
  return json->pack("{sI sI}", "before", (long long)before, "after", (long long)after);
}

tn_status tn_optimize_result_write(const tn_optimize_result *result, tn_report_format format,
                                   FILE *stream) {
  if (format == TN_REPORT_TEXT) return write_text(result, stream);
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  tn_json_value *operators = json->pack("[]");
  for (size_t i = 0; i < result->operator_count; i++) {
    const tn_operator_change *change = &result->operators[i];
    operators = json->append(operators, json->set(change_json(json, change->before, change->after),
                                                  "name", tn_json_text(json, change->name)));
  }
  tn_json_value *repairs = json->pack("{}");
  for (size_t kind = 0; kind < TN_REPAIR_KIND_COUNT; kind++)
    if (result->repairs[kind])
      repairs = json->set(repairs, repair_texts[kind].name,
                          tn_json_integer(json, (int64_t)result->repairs[kind]));
  const tn_self_check *check = &result->check;
  return tn_json_write_line(
      json,
      json->pack("{so so so so s{ss so so}}", "nodes",
                 change_json(json, result->nodes_before, result->nodes_after), "bytes",
                 change_json(json, result->bytes_before, result->bytes_after), "operators",
                 operators, "repairs", repairs, "check", "verdict",
                 tn_self_check_verdict_name(check->verdict), "error",
                 tn_json_real(json, check->error), "summary", tn_json_text(json, check->summary)),
      stream);
}
