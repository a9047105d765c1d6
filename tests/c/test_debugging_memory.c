// compare, the self-check and store, with each of their allocations refused in turn.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/self_check.h"
#include "support.h"
#include "tenon/tenon.h"

static const char *paths[2];
static const char *folder;

static void write_models(void) {
  for (int i = 0; i < 2; i++) {
    paths[i] = temporary_path(i ? "second.onnxtxt" : "first.onnxtxt");
    FILE *file = fopen(paths[i], "w");
    if (!file) abort();
    fprintf(file,
            "<ir_version: 9, opset_import: [\"\" : 19]> g (float[n,3] x) => (float[n,3] y)"
            " <float k = {1.0000%d}> {t = Mul(x, k) y = Softmax(t)}",
            i);
    assert_int_equal(fclose(file), 0);
  }
}

static tn_status with_models(tn_context *owner, tn_status (*task)(tn_model *, tn_model *)) {
  tn_model *first;
  tn_model *second = NULL;
  tn_status status = tn_model_load(owner, paths[0], &first);
  if (!status) status = tn_model_load(owner, paths[1], &second);
  if (!status) status = task(first, second);
  tn_model_free(first);
  tn_model_free(second);
  return status;
}

static tn_status check_and_compare(tn_model *first, tn_model *second) {
  tn_self_check outcome;
  tn_comparison *comparison;
  TN_TRY(tn_run_self_check(first, second, NULL, &outcome));
  assert_int_equal(outcome.verdict, TN_SELF_CHECK_MATCHED);
  TN_TRY(tn_compare(first, second, &(tn_compare_options){.layers = true}, &comparison));
  assert_true(comparison->matches);
  assert_string_equal(comparison->layers[0].value, "t");
  tn_comparison_free(comparison);
  return NULL;
}

static tn_status store(tn_model *first, tn_model *second) {
  (void)second;
  tn_store_options options = {folder, {(const char *[]){"rnd"}, 1}};
  tn_status status = tn_store(first, &options);
  assert_int_equal(access(folder, F_OK) == 0, !status);
  return status;
}

static tn_status compare_task(tn_context *owner, const float *unused) {
  (void)unused;
  return with_models(owner, check_and_compare);
}

static tn_status store_task(tn_context *owner, const float *unused) {
  (void)unused;
  return with_models(owner, store);
}

static void comparing_survives_any_refusal(void **state) {
  (void)state;
  write_models();
  refuse_each_allocation(compare_task, NULL);
}

static void storing_survives_any_refusal_and_leaves_nothing(void **state) {
  (void)state;
  write_models();
  folder = temporary_path("tests");
  refuse_each_allocation(store_task, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(comparing_survives_any_refusal),
      TEST(storing_survives_any_refusal_and_leaves_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
