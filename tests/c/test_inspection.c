// display, print and stat when memory runs out.
#include <stdlib.h>

#include "support.h"
#include "tenon/tenon.h"

static const char model_text[] =
    "<ir_version: 10, opset_import: [\"\" : 21, \"ai.onnx.ml\" : 3]>\n"
    "g (float[n, 2] x, bool c, seq(map(int64, float)) s) => (y)\n"
    "  <float[2, 2] w = {1, 2, 3, 4}, string[2] words = {\"a\", \"b\"}> {\n"
    "  y = If (c) <then_branch = a () => (t) { t = MatMul (x, w) },\n"
    "              else_branch = b () => (e) { e = Unknown (x) }>\n"
    "  z = ai.onnx.ml.TreeEnsembleRegressor <nodes_modes = [\"BRANCH_LT\"], n_targets = 1,\n"
    "      nodes_featureids = [1], nodes_treeids = [0]> (x)\n"
    "}\n";

static FILE *create(const char *name) {
  FILE *file = fopen(temporary_path(name), "w");
  if (!file) abort();
  return file;
}

static tn_status display_and_stat(tn_model *model, FILE *stream) {
  tn_display_result *rows;
  tn_stat_result *statistics = NULL;
  tn_status status = tn_display(model, &rows);
  if (!status) status = tn_display_result_write(rows, TN_REPORT_TEXT, stream);
  if (!status) status = tn_stat(model, &statistics);
  if (!status) status = tn_stat_result_write(statistics, TN_REPORT_TEXT, stream);
  if (!status) status = tn_stat_result_save(statistics, temporary_path("table.csv"));
  tn_display_result_free(rows);
  tn_stat_result_free(statistics);
  return status;
}

static tn_status inspect(tn_context *owner, const float *unused) {
  (void)unused;
  FILE *stream = create("output");
  tn_model *model;
  tn_status status = tn_model_load(owner, temporary_path("model.onnxtxt"), &model);
  if (!status) status = display_and_stat(model, stream);
  for (tn_print_format format = TN_PRINT_RAW; format <= TN_PRINT_TEXT && !status; format++)
    status = tn_print_file(owner, temporary_path("model.pb"), &(tn_print_options){format}, stream);
  tn_model_free(model);
  assert_int_equal(fclose(stream), 0);
  return status;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  FILE *file = create("model.onnxtxt");
  fputs(model_text, file);
  assert_int_equal(fclose(file), 0);
  tn_model *model;
  assert_ok(tn_model_load(context, temporary_path("model.onnxtxt"), &model));
  assert_ok(tn_model_save(model, temporary_path("model.pb")));
  tn_model_free(model);
  refuse_each_allocation(inspect, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
