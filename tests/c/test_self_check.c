// The check of a rewritten model against its original: it must refuse wrong rewrites only.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/self_check.h"
#include "support.h"

static tn_self_check outcome;

static void free_model(void *model) { tn_model_free(model); }

static tn_model *parse(const char *graph) {
  const char *path = temporary_path("model.onnxtxt");
  FILE *file = fopen(path, "w");
  if (!file) abort();
  fprintf(file, "<ir_version: 9, opset_import: [\"\" : 19, \"own\" : 1]> g %s", graph);
  assert_int_equal(fclose(file), 0);
  tn_model *model;
  assert_ok(tn_model_load(context, path, &model));
  assert_ok(tn_arena_adopt(&arena, free_model, model));
  assert_int_equal(remove(path), 0);
  return model;
}

static tn_status check_with(const char *original, const char *changed,
                            const tn_self_check_options *options) {
  return tn_run_self_check(parse(original), parse(changed), options, &outcome);
}

#define assert_verdict(original, changed, wanted, words)                  \
  do {                                                                    \
    assert_ok(check_with(original, changed, NULL));                       \
    if (!strstr(outcome.summary, words)) fail_msg("%s", outcome.summary); \
    assert_int_equal(outcome.verdict, wanted);                            \
  } while (0)
#define assert_matched(original, changed) \
  assert_verdict(original, changed, TN_SELF_CHECK_MATCHED, "match")
#define assert_impossible(original, changed, words) \
  assert_verdict(original, changed, TN_SELF_CHECK_IMPOSSIBLE, words)
#define assert_refused(original, changed, words) \
  assert_fails(check_with(original, changed, NULL), TN_BAD_MODEL, words)

#define VECTOR "(float[n,40] x) => (float[n,40] y) "
#define SCALED(k) VECTOR "<float k = {" #k "}> {y = Mul(x, k)}"

static void the_bound_is_a_share_of_the_magnitude(void **state) {
  (void)state;
  assert_matched(SCALED(1000), SCALED(1000.05));
  assert_close(outcome.error, 5e-5, 1e-6, "error", 0);
  assert_refused(SCALED(1000), SCALED(1000.2), "the output 'y'");
  assert_refused(SCALED(1e-20), SCALED(2e-20), "the output 'y'");
}

static void halves_and_quantized_outputs_have_their_own_bounds(void **state) {
  (void)state;
#define HALF(k) VECTOR "<float k = {" #k "}> {t = Mul(x, k) h = Cast<to=10>(t) y = Cast<to=1>(h)}"
  assert_matched(HALF(1), HALF(1.005));
  assert_refused(HALF(1), HALF(1.03), "differs");
#define QUANTIZED(k) \
  VECTOR             \
  "<float k = {" #k  \
  "}, float s = {0.01}> {t = Add(x, k) q = QuantizeLinear(t, s) y = DequantizeLinear(q, s)}"
  assert_matched(QUANTIZED(1), QUANTIZED(1.015));
  assert_refused(QUANTIZED(1), QUANTIZED(1.06), "differs");
}

static void inputs_are_negative_too(void **state) {
  (void)state;
  assert_refused(VECTOR "{y = Relu(x)}", VECTOR "{y = Identity(x)}", "differs");
}

static void types_shapes_and_missing_outputs_count(void **state) {
  (void)state;
  assert_refused(SCALED(1), "(float[n,40] x) => (double[n,40] y) {y = Cast<to=11>(x)}", "float64");
  assert_refused(SCALED(1), VECTOR "{y = Transpose(x)}", "[40, 2]");
  assert_refused("(float[2] x) => (float[2] y, float[2] z) {y = Neg(x) z = Abs(x)}",
                 "(float[2] x) => (float[2] y) {y = Neg(x)}", "lacks the output 'z'");
}

static void a_baked_size_is_caught(void **state) {
  (void)state;
#define RESHAPED(n) VECTOR "<int64[2] s = {" #n ", 40}> {y = Reshape(x, s)}"
  assert_refused(SCALED(1), RESHAPED(1), "the result does not");
  assert_refused(SCALED(1), RESHAPED(2), "the result does not");
  assert_matched(RESHAPED(1), RESHAPED(-1));
}

static void both_branches_are_taken(void **state) {
  (void)state;
#define BRANCHES(a, b)                                                                       \
  "(float[9] x, int64 rate) => (float[9] y) <int64 usual = {16000}> {c = Equal(rate, usual)" \
  " y = If(c) <then_branch = t () => (float[9] u) {u = " #a                                  \
  "(x)}, else_branch = e () => (float[9] v) {v = " #b "(x)}>}"
  assert_matched(BRANCHES(Sin, Cos), BRANCHES(Sin, Cos));
  assert_refused(BRANCHES(Sin, Cos), BRANCHES(Tan, Cos), "differs");
  assert_refused(BRANCHES(Sin, Cos), BRANCHES(Sin, Tan), "differs");
}

static void indices_are_kept_in_range(void **state) {
  (void)state;
#define LOOKUP(last) \
  "(int64[b,t] ids) => (float[b,t] y) <float[2] w = {1, " #last "}> {y = Gather(w, ids)}"
  assert_matched(LOOKUP(2), LOOKUP(2));
  assert_refused(LOOKUP(2), LOOKUP(3), "differs");
}

static void a_mask_covers_the_past_and_the_new_tokens(void **state) {
  (void)state;
  const char *decoder =
      "(float[b,seq] x, float[b,total] mask, float[b,p] past) => (float[b,total] y)"
      " {all = Concat<axis=1>(past, x) pair = Concat<axis=0>(all, mask) y = Neg(pair)}";
  assert_matched(decoder, decoder);
}

static void small_logits_are_judged_before_the_softmax(void **state) {
  (void)state;
#define SOFTMAX(k) VECTOR "<float k = {" #k "}> {logits = Mul(x, k) y = Softmax(logits)}"
  assert_refused(SOFTMAX(1e-5), SOFTMAX(2e-5), "the value 'logits'");
  assert_matched(SOFTMAX(30), SOFTMAX(30.002));
}

static void the_parts_of_a_concat_are_judged_apart(void **state) {
  (void)state;
#define JOINED(f)                                                                   \
  "(float[9] x) => (float[18] y) <float k = {1e6}> {boxes = Mul(x, k) scores = " #f \
  "(x) "                                                                            \
  "y = Concat<axis=0>(boxes, scores)}"
  assert_refused(JOINED(Sin), JOINED(Tanh), "the value 'scores'");
}

static void an_ill_conditioned_model_is_bound_by_its_own_miss(void **state) {
  (void)state;
#define WAVE(body) \
  VECTOR "<float a = {300}, float b = {30}, float c = {9000}> {" body " y = Sin(u)}"
  assert_verdict(WAVE("t = Mul(x, a) u = Mul(t, b)"), WAVE("u = Mul(x, c)"), TN_SELF_CHECK_MATCHED,
                 "what rounding does");
  assert_true(outcome.error > 1e-4);
  assert_refused(WAVE("u = Mul(x, c)"), WAVE("u = Mul(x, a)"), "differs");
}

static void random_operators(void **state) {
  (void)state;
#define NOISY(noise, op) VECTOR "{" #noise " = RandomNormalLike(x) y = " #op "(x, " #noise ")}"
  assert_matched(NOISY(r, Add), NOISY(r, Add));
  assert_refused(NOISY(r, Add), NOISY(r, Sub), "differs");
  assert_impossible(NOISY(r, Add), NOISY(other, Add), "random operators");
}

static void what_cannot_be_checked_says_why(void **state) {
  (void)state;
  assert_impossible(VECTOR "{y = own.Secret(x)}", SCALED(1), "own:Secret");
  assert_impossible(VECTOR "{y = Neg(nothing)}", SCALED(1), "nothing defines");
  const char *never = VECTOR "<int64[1] s = {4001}> {y = Reshape(x, s)}";
  assert_impossible(never, never, "does not run on generated inputs");
  const char *nan = VECTOR "{z = Sub(x, x) y = Div(z, z)}";
  assert_impossible(nan, nan, "only NaN");
  assert_refused(SCALED(1), VECTOR "{y = own.Secret(x)}", "the result does not");
}

static void renamed_resized_and_frozen_inputs(void **state) {
  (void)state;
  const char *original = "(float[n] a, float[n] b) => (float[n] y) {y = Sub(a, b)}";
  assert_matched(original, "(float[77] p, float[n] b) => (float[77] z) {z = Sub(p, b)}");
  const char *swapped = "(float[n] b, float[n] a) => (float[n] y) {y = Sub(b, a)}";
  assert_refused(original, swapped, "differs");
  assert_ok(check_with(original, swapped, &(tn_self_check_options){.pair_by_position = true}));

  tn_named_tensor frozen = {"a"};
  static const float values[] = {1, 2, 3, 4, 5};
  assert_ok(tn_tensor_wrap(context, TN_FLOAT32, 1, &(int64_t){5}, values, &frozen.tensor));
#define FROZEN(last) \
  "(float[n] b) => (float[n] y) <float[5] a = {1, 2, 3, 4, " #last "}> {y = Sub(a, b)}"
  assert_ok(check_with(original, FROZEN(5), &(tn_self_check_options){&frozen, 1}));
  assert_int_equal(outcome.verdict, TN_SELF_CHECK_MATCHED);
  assert_fails(check_with(original, FROZEN(6), &(tn_self_check_options){&frozen, 1}), TN_BAD_MODEL,
               "differs");
  tn_tensor_release(frozen.tensor);
}

static void another_fixed_batch_is_compared_on_copies_of_a_sample(void **state) {
  (void)state;
#define BATCH(n, op) "(float[" #n ",9] x) => (float[" #n ",9] y) {y = " op "(x)}"
  assert_matched(BATCH(1, "Softmax"), BATCH(4, "Softmax"));
  assert_matched(BATCH(4, "Softmax"), BATCH(1, "Softmax"));
  assert_impossible(BATCH(1, "Softmax<axis=0>"), BATCH(4, "Softmax<axis=0>"), "both models run");
  assert_impossible(BATCH(2, "Neg"), BATCH(3, "Neg"), "both models run");
  assert_refused(BATCH(1, "Neg"),
                 "(float[4,9] x) => (float[4,9] y) <int64[2] s = {1, 9}> {y = Reshape(x, s)}",
                 "the result does not");
}

static void a_freed_batch_must_run(void **state) {
  (void)state;
  assert_matched(BATCH(1, "Neg"), BATCH(n, "Neg"));
  assert_refused(BATCH(1, "Identity"),
                 "(float[n,9] x) => (float[n,9] y) <int64[2] s = {1, 9}> {y = Reshape(x, s)}",
                 "the result does not");
}

static void free_sizes_follow_the_weights(void **state) {
  (void)state;
  const char *dense =
      "(float[?,?] x) => (float[?,1] y) <float[1,5] w = {1, 2, 3, 4, 5}>"
      " {t = Relu(x) y = Gemm<transB=1>(t, w)}";
  assert_matched(dense, dense);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_bound_is_a_share_of_the_magnitude),
      TEST(halves_and_quantized_outputs_have_their_own_bounds),
      TEST(inputs_are_negative_too),
      TEST(types_shapes_and_missing_outputs_count),
      TEST(a_baked_size_is_caught),
      TEST(both_branches_are_taken),
      TEST(indices_are_kept_in_range),
      TEST(a_mask_covers_the_past_and_the_new_tokens),
      TEST(small_logits_are_judged_before_the_softmax),
      TEST(the_parts_of_a_concat_are_judged_apart),
      TEST(an_ill_conditioned_model_is_bound_by_its_own_miss),
      TEST(random_operators),
      TEST(a_freed_batch_must_run),
      TEST(free_sizes_follow_the_weights),
      TEST(what_cannot_be_checked_says_why),
      TEST(renamed_resized_and_frozen_inputs),
      TEST(another_fixed_batch_is_compared_on_copies_of_a_sample),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
