// Sessions through the public interface, on the demo model.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/output_file.h"
#include "support.h"
#include "tenon/tenon.h"

enum { PIXELS = 28 * 28, CLASSES = 10, MAX_BATCH = 24 };

static const char *demo_model(void) { return project_file("examples/demo/fashion.onnx"); }

// The scores of `batch` pictures go to `scores`.
static tn_status classify(tn_context *owner, tn_session *session, const float *pixels,
                          int64_t batch, const tn_run_options *options, float *scores) {
  tn_tensor *input;
  tn_tensor *output;
  TN_TRY(tn_tensor_wrap(owner, TN_FLOAT32, 4, (const int64_t[]){batch, 1, 28, 28}, pixels, &input));
  tn_status status = tn_session_run(session, &input, &output, options);
  if (!status) memcpy(scores, tn_tensor_data(output), tn_tensor_count(output) * sizeof *scores);
  tn_tensor_release(input);
  tn_tensor_release(output);
  return status;
}

static void classify_once(tn_context *owner, int threads, const float *pixels, int64_t batch,
                          float *scores) {
  tn_session *session;
  assert_ok(
      tn_session_open(owner, demo_model(), &(tn_session_options){.threads = threads}, &session));
  assert_ok(classify(owner, session, pixels, batch, NULL, scores));
  tn_session_free(session);
}

static void every_isa_agrees_with_plain_c(void **state) {
  (void)state;
  const float *pixels = guarded_floats(3 * PIXELS);
  float expected[3 * CLASSES] = {0};
  float scores[3 * CLASSES] = {0};
  context->kernels = plain_kernels();
  classify_once(context, 1, pixels, 3, expected);
  FOR_EACH_ISA(context->kernels) {
    classify_once(context, 2, pixels, 3, scores);
    for (size_t i = 0; i < TN_COUNT_OF(scores); i++)
      assert_close(scores[i], expected[i], 1e-5, context->kernels->name, i);
  }
  const tn_kernels *kernels;
  assert_fails(tn_select_kernels("sse9", &kernels), TN_BAD_ARGUMENT, "'plain'");
}

typedef struct caller {
  tn_session *session;
  const float *pixels, *expected;
  int64_t first_batch;
  bool agreed;
} caller;

static void *call_with_changing_batches(void *argument) {
  caller *self = argument;
  self->agreed = true;
  for (int64_t i = 0; i < 6; i++) {
    int64_t batch = 1 + (self->first_batch + 4 * i) % MAX_BATCH;
    float scores[MAX_BATCH * CLASSES];
    tn_status status = classify(context, self->session, self->pixels, batch, NULL, scores);
    self->agreed &= !status && !memcmp((char *)scores, (const char *)self->expected,
                                       (size_t)batch * CLASSES * sizeof *scores);
    tn_status_free(status);
  }
  return NULL;
}

// More batch sizes than the cache holds, so bindings are evicted while others run.
static void results_depend_on_neither_threads_nor_batch(void **state) {
  (void)state;
  const float *pixels = guarded_floats(MAX_BATCH * PIXELS);
  float expected[MAX_BATCH * CLASSES];
  classify_once(context, 1, pixels, MAX_BATCH, expected);
  tn_session *session;
  assert_ok(tn_session_open(context, demo_model(), &(tn_session_options){.threads = 3}, &session));
  caller callers[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    callers[i] = (caller){session, pixels, expected, i};
    assert_int_equal(pthread_create(&threads[i], NULL, call_with_changing_batches, &callers[i]), 0);
  }
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 4; i++) assert_true(callers[i].agreed);
  tn_session_free(session);
}

static bool stop_at_zero(void *countdown) { return --*(int *)countdown == 0; }

static void a_cancelled_run_leaves_the_session_usable(void **state) {
  (void)state;
  const float *pixels = guarded_floats(PIXELS);
  float scores[CLASSES];
  tn_session *session;
  assert_ok(tn_session_open(context, demo_model(), NULL, &session));
  int countdown = 4;
  tn_run_options options = {.should_stop = stop_at_zero, .state = &countdown};
  assert_fails(classify(context, session, pixels, 1, &options, scores), TN_CANCELLED, "cancelled");
  assert_int_equal(countdown, 0);
  assert_ok(classify(context, session, pixels, 1, &options, scores));
  tn_session_free(session);
}

static tn_status load_save_and_run(tn_context *owner, const char *path, const char *copy,
                                   const float *pixels) {
  tn_model *model;
  TN_TRY(tn_model_load(owner, path, &model));
  tn_status status = tn_model_save(model, copy);
  tn_model_free(model);
  TN_TRY(status);
  tn_session *session;
  TN_TRY(tn_session_open(owner, copy, NULL, &session));
  float scores[CLASSES];
  status = classify(owner, session, pixels, 1, NULL, scores);
  tn_session_free(session);
  return status;
}

static tn_status run_zeros(const tn_call *call) {
  tn_input_info x = tn_call_input(call, 0);
  void *y;
  TN_TRY(tn_call_allocate_output(call, 0, x.type, 2, (const int64_t[]){x.dims[0], CLASSES}, &y));
  memset(y, 0, (size_t)x.dims[0] * CLASSES * sizeof(float));
  return NULL;
}

static const char *write_text_model(const char *text) {
  const char *path = temporary_path("model.onnxtxt");
  tn_output_file file;
  assert_ok(tn_output_open(&file, path));
  tn_output_write(&file, text, strlen(text));
  assert_ok(tn_output_commit(&file));
  tn_output_close(&file);
  return path;
}

static tn_status define_operators_and_run_text(tn_context *owner, const float *pixels) {
  static const char text[] =
      "<ir_version: 10, opset_import: [\"\" : 21]>"
      "g (float[n, 1, 28, 28] x) => (y) <float zero = {0}, float one = {1}, float w = {4}> {"
      "  q = onnx.brevitas.Quant (x, one, zero, w)  y = test.Zeros (q) }";
  const char *path = write_text_model(text);
  TN_TRY(tn_register_functions(owner, project_file("examples/operators/quant.onnxtxt")));
  TN_TRY(tn_register_operator(
      owner, &(tn_operator){TN_OPERATOR_IN("test", "Zeros", 1), .run = run_zeros}));
  return load_save_and_run(owner, path, path, pixels);
}

static tn_status run_attention_and_copies(tn_context *owner, const float *pixels) {
  static const char text[] =
      "<ir_version: 10, opset_import: [\"\" : 23]>"
      "g (float[n, 1, 28, 28] x) => (y)"
      "<int64[1] zero = {0}, int64[1] two = {2}, int64[1] one = {1}, int64[1] ten = {10},"
      " int64[1] last = {999}, int64[1] rest = {-1}> {"
      "  scores = Einsum <equation = \"bhqe,bhke->bhqk\"> (x, x)  weights = Softmax (scores)"
      "  mixed = MatMul (weights, x)  attended = Attention <is_causal = 1> (mixed, x, x)"
      "  top = Slice (attended, zero, ten, two)  bottom = Slice (attended, ten, last, two)"
      "  rolled = Concat <axis = 2> (bottom, top)  doubled = Concat <axis = 1> (rolled, rolled)"
      "  batch = Shape <end = 1> (doubled)  shape = Concat <axis = 0> (batch, rest)"
      "  flat = Reshape (doubled, shape)  some = Slice (flat, zero, ten, one)  y = Neg (some) }";
  const char *path = write_text_model(text);
  return load_save_and_run(owner, path, path, pixels);
}

static tn_status run_integers_and_sampling(tn_context *owner, const float *pixels) {
  static const char text[] =
      "<ir_version: 10, opset_import: [\"\" : 21]>"
      "g (float[n, 1, 28, 28] x) => (y)"
      "<int8[2, 1, 1, 1] w = {3, -5}, int8 none = {0}, float[1, 2, 1, 1] v = {1, 2},"
      " int64[1] zero = {0}, int64[1] one = {1}, int64[1] ten = {10}> {"
      "  q, s, z = DynamicQuantizeLinear (x)  c = QLinearConv (q, s, z, w, s, none, s, z)"
      "  m = MatMulInteger (c, c, z, z)  f = Cast <to = 1> (m)  d = DeformConv (f, v, f)"
      "  flat = Flatten (d)  y = Slice (flat, zero, ten, one) }";
  const char *path = write_text_model(text);
  return load_save_and_run(owner, path, path, pixels);
}

static tn_status run_demo(tn_context *owner, const float *pixels) {
  return load_save_and_run(owner, demo_model(), temporary_path("copy.onnx"), pixels);
}

static tn_status check_and_list_operators(tn_context *owner, const float *unused) {
  (void)unused;
  // Enough faults of each stage to fill several blocks of an arena.
  enum { ROUNDS = 100 };
  const char *text =
      "<ir_version: 10, opset_import: [\"\" : 21]> g (float[2, 3] x) => (float[1] y) {";
  for (int i = 0; i < ROUNDS; i++)
    assert_ok(tn_arena_format(&arena, &text, "%s a%d = MatMul (x, x) b%d = Add (x)", text, i, i));
  assert_ok(tn_arena_format(&arena, &text, "%s y = Neg (x) }", text));
  const char *path = write_text_model(text);
  tn_model *model;
  tn_check_result *faults;
  TN_TRY(tn_model_load(owner, path, &model));
  tn_status status = tn_check(model, &faults);
  tn_model_free(model);
  TN_TRY(status);
  assert_int_equal(faults->fault_count, 2 * ROUNDS + 1);
  tn_check_result_free(faults);
  tn_ops_result *operators;
  TN_TRY(tn_model_load(owner, path, &model));
  status = tn_ops(owner, model, &operators);
  tn_model_free(model);
  tn_ops_result_free(operators);
  return status;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  const float *pixels = guarded_floats(PIXELS);
  refuse_each_allocation(run_demo, pixels);
  refuse_each_allocation(run_attention_and_copies, pixels);
  refuse_each_allocation(run_integers_and_sampling, pixels);
  refuse_each_allocation(check_and_list_operators, pixels);
  refuse_each_allocation(define_operators_and_run_text, pixels);
}

static void a_warm_run_allocates_only_its_outputs(void **state) {
  (void)state;
  const float *pixels = guarded_floats(PIXELS);
  float scores[CLASSES];
  ledger book = {0};
  tn_context *owner;
  tn_session *session;
  assert_ok(
      tn_context_create(&(tn_context_options){{counted_allocate, counted_release, &book}}, &owner));
  assert_ok(tn_session_open(owner, demo_model(), NULL, &session));
  assert_ok(classify(context, session, pixels, 1, NULL, scores));
  long before = book.made;
  assert_ok(classify(context, session, pixels, 1, NULL, scores));
  assert_int_equal(book.made - before, 1);
  tn_session_free(session);
  tn_context_free(owner);
}

static void memory_past_the_limit_is_refused(void **state) {
  (void)state;
  tn_context *owner;
  tn_session *session;
  assert_ok(tn_context_create(&(tn_context_options){.max_allocation = 1 << 20}, &owner));
  assert_ok(tn_session_open(owner, demo_model(), NULL, &session));
  float scores[100 * CLASSES];
  assert_fails(classify(owner, session, guarded_floats(100 * PIXELS), 100, NULL, scores),
               TN_OVER_LIMIT, "limit of 1048576");
  tn_session_free(session);
  tn_context_free(owner);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(every_isa_agrees_with_plain_c),
                                     TEST(results_depend_on_neither_threads_nor_batch),
                                     TEST(a_cancelled_run_leaves_the_session_usable),
                                     TEST(any_allocation_may_fail),
                                     TEST(a_warm_run_allocates_only_its_outputs),
                                     TEST(memory_past_the_limit_is_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
