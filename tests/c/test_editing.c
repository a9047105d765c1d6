// Reading and editing a graph through the public interface, on the demo model.
#include <math.h>

#include "support.h"
#include "tenon/tenon.h"

enum { PIXELS = 28 * 28, CLASSES = 10 };

static tn_status classify(tn_context *owner, tn_model *model, const float *pixels, float *scores) {
  tn_session *session;
  tn_tensor *input = NULL;
  tn_tensor *output = NULL;
  TN_TRY(tn_session_open_model(model, NULL, &session));
  tn_status status =
      tn_tensor_wrap(owner, TN_FLOAT32, 4, (const int64_t[]){1, 1, 28, 28}, pixels, &input);
  if (!status) status = tn_session_run(session, &input, &output, NULL);
  for (size_t i = 0; !status && i < CLASSES; i++)
    scores[i] = ((const float *)tn_tensor_data(output))[i];
  tn_tensor_release(input);
  tn_tensor_release(output);
  tn_session_free(session);
  return status;
}

// Puts LeakyRelu(-2 * scores) after the model's output.
static tn_status extend(tn_context *owner, tn_model *model) {
  tn_graph *graph = tn_model_graph(model);
  tn_value *operands[2] = {tn_graph_value_at(graph, TN_ROLE_OUTPUT, 0)};
  static const float minus_two = -2;
  tn_tensor *factor;
  TN_TRY(tn_tensor_wrap(owner, TN_FLOAT32, 0, NULL, &minus_two, &factor));
  tn_status status = tn_edit_add_weight(graph, "factor", factor, &operands[1]);
  tn_tensor_release(factor);
  TN_TRY(status);
  tn_node *node;
  TN_TRY(tn_edit_add_node(
      graph, &(tn_new_node){"Mul", .inputs = operands, .input_count = 2, .output_count = 1},
      &node));
  TN_TRY(tn_edit_add_node(graph,
                          &(tn_new_node){"LeakyRelu", .inputs = tn_node_describe(node).outputs,
                                         .input_count = 1, .output_count = 1},
                          &node));
  TN_TRY(tn_edit_set_attribute(
      node, &(tn_attribute_info){"alpha", TN_ATTRIBUTE_FLOAT, 1, &(float){0.25F}}));
  TN_TRY(tn_edit_replace(operands[0], tn_node_describe(node).outputs[0]));
  const tn_port_info *shape;
  TN_TRY(tn_value_shape(tn_graph_value_at(graph, TN_ROLE_OUTPUT, 0), &shape));
  assert_int_equal(shape->dims[1], CLASSES);
  return NULL;
}

static tn_status edit_and_run(tn_context *owner, const float *pixels) {
  tn_model *model;
  TN_TRY(tn_model_load(owner, project_file("examples/demo/fashion.onnx"), &model));
  float before[CLASSES] = {0};
  float after[CLASSES] = {0};
  tn_tensor *bytes = NULL;
  tn_status status = classify(owner, model, pixels, before);
  if (!status) status = extend(owner, model);
  if (!status) status = tn_model_save_bytes(model, &bytes);
  if (!status) status = classify(owner, model, pixels, after);
  tn_tensor_release(bytes);
  tn_model_free(model);
  for (size_t i = 0; !status && i < CLASSES; i++)
    assert_close(after[i], before[i] * (before[i] > 0 ? -0.5 : -2), 1e-5 * fabsf(before[i]),
                 "score", i);
  return status;
}

static void an_edit_runs_and_any_allocation_may_fail(void **state) {
  (void)state;
  refuse_each_allocation(edit_and_run, guarded_floats(PIXELS));
}

static void a_list_of_nodes_outlasts_their_removal(void **state) {
  (void)state;
  tn_model *model;
  assert_ok(tn_model_load(context, project_file("examples/demo/fashion.onnx"), &model));
  tn_node *const *nodes;
  size_t count = tn_graph_nodes(tn_model_graph(model), &nodes);
  assert_true(count > 1);
  for (size_t i = 0; i < count; i++) {
    assert_false(tn_node_describe(nodes[i]).is_removed);
    tn_edit_remove_node(nodes[i]);
  }
  assert_fails(tn_edit_set_input(nodes[0], 0, NULL), TN_BAD_ARGUMENT, "was removed");
  assert_int_equal(tn_graph_nodes(tn_model_graph(model), &nodes), 0);
  assert_fails(tn_edit_finish(model), TN_BAD_MODEL, "nothing produces the output");
  tn_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(an_edit_runs_and_any_allocation_may_fail),
                                     TEST(a_list_of_nodes_outlasts_their_removal)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
