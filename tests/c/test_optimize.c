// tn_optimize from C, with every allocation failing in turn.
#include <string.h>

#include "onnx/onnx.h"
#include "onnx/text.h"
#include "support.h"
#include "tenon/optimize.h"

static const char text[] =
    "<ir_version: 3, opset_import: [\"\" : 13]>"
    "g (float[n,1,2] x, float[1,1,1] w) => (float[n,?] y)"
    "<float[1,1,1] w = {2}, float[1] k = {3}, float[1] same = {3}, int64[1] zero = {0},"
    " int64[1] two = {2}, int64[6] pads = {0, 0, 0, 0, 0, 0}, bool yes = {1}> {"
    "  p = Pad(x, pads)  c = Conv(p, w)  b = BatchNormalization(c, k, same, k, k)"
    "  s = Shape(b)  f = Gather(s, zero)  t = Concat <axis = 0> (f, two)  r = Reshape(b, t)"
    "  y = If (yes) <then_branch = a () => (float[n,2] u) { h = Add(k, k)  u = Mul(r, h) },"
    "                else_branch = e () => (float[n,2] v) { v = Neg(r) }>"
    "}";

static tn_status optimize(tn_context *owner, const float *unused) {
  (void)unused;
  tn_buffer *file;
  tn_model *model;
  TN_TRY(tn_text_to_protobuf(owner, (tn_bytes){text, strlen(text)}, &file));
  TN_TRY(tn_onnx_read(owner, file, NULL, &model));
  tn_model *optimized;
  tn_optimize_result *result;
  tn_status status = tn_optimize(model, NULL, &optimized, &result);
  tn_model_free(model);
  TN_TRY(status);
  assert_int_equal(result->nodes_before, 11);
  assert_int_equal(result->nodes_after, 3);
  assert_int_equal(result->repairs[TN_REPAIR_WEIGHT_AS_INPUT], 1);
  assert_int_equal(result->check.verdict, TN_SELF_CHECK_MATCHED);
  tn_optimize_result_free(result);
  tn_model_free(optimized);
  return NULL;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  refuse_each_allocation(optimize, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(any_allocation_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
