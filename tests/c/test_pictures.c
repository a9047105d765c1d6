// plot and view when memory runs out. The Python tests check what they write.
#include <stdio.h>

#include "support.h"
#include "tenon/tenon.h"

static const char model_text[] =
    "<ir_version: 10, opset_import: [\"\" : 21, \"local\" : 1]>\n"
    "g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {\n"
    "  [call] h = local.Dense(x, w)\n"
    "  [choice] y = If(c) <then_branch = a () => (float[n, 2] p) { [inner] p = Sin(h) },\n"
    "                      else_branch = b () => (float[n, 2] q) { q = Cos(h) }>\n"
    "}\n"
    "<domain: \"local\", opset_import: [\"\" : 21]>\n"
    "Dense (a, w) => (out) { [product] out = MatMul(a, w) }\n";

static const char profile_text[] =
    "[{\"cat\": \"Node\", \"name\": \"call/product_kernel_time\", \"ts\": 1, \"dur\": 2, \"args\":"
    "  {\"op_name\": \"MatMul\", \"input_type_shape\": [{\"float\": [1, 2]}],"
    "   \"nodes\": [{\"name\": \"call/product\", \"op_type\": \"MatMul\"}]}},"
    " {\"cat\": \"Node\", \"name\": \"inner_kernel_time\", \"ts\": 5, \"dur\": 1},"
    " {\"cat\": \"Node\", \"name\": \"choice_kernel_time\", \"ts\": 4, \"dur\": 3, \"args\":"
    "  {\"op_name\": \"If\"}}]";

static const char *model_path, *profile_path, *output_path;

static const char *save_text(const char *name, const char *text) {
  const char *path = temporary_path(name);
  FILE *file = fopen(path, "w");
  assert_true(file && fputs(text, file) >= 0);
  assert_true(file && fclose(file) == 0);
  return path;
}

static tn_status plot(tn_context *owner) {
  tn_plot_result *result;
  TN_TRY(tn_plot(owner, profile_path,
                 &(tn_plot_options){TN_PLOT_PROFILE_NODE, true, .table = output_path}, &result));
  assert_int_equal(result->row_count, 3);
  tn_plot_result_free(result);
  return NULL;
}

static tn_status view(tn_context *owner) {
  tn_model *model;
  TN_TRY(tn_model_load(owner, model_path, &model));
  tn_view_summary summary;
  tn_status status = tn_view_model(model, output_path, &(tn_view_options){profile_path}, &summary);
  tn_model_free(model);
  TN_TRY(status);
  assert_int_equal(summary.node_count, 5);
  assert_int_equal(summary.step_count, 3);
  assert_int_equal(summary.unplaced_step_count, 0);
  return NULL;
}

static tn_status plot_and_view(tn_context *owner, const float *unused) {
  (void)unused;
  TN_TRY(plot(owner));
  return view(owner);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  model_path = save_text("model.onnxtxt", model_text);
  profile_path = save_text("profile.json", profile_text);
  output_path = temporary_path("output");
  refuse_each_allocation(plot_and_view, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
