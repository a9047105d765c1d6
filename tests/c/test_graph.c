// Editing a graph, and saving what was edited.
#include <string.h>

#include "graph/edit.h"
#include "graph/weight.h"
#include "support.h"

static tn_model *load(const char *path) {
  tn_model *model;
  assert_ok(tn_model_load(context, path, &model));
  return model;
}

static tn_model *save_and_load(tn_model *model) {
  assert_ok(tn_model_save(model, temporary_path("edited.onnx")));
  tn_model_free(model);
  return load(temporary_path("edited.onnx"));
}

static void new_weights_of_every_type_survive_saving(void **state) {
  (void)state;
  enum { COUNT = 7 };
  tn_model *model = load(project_file("examples/demo/fashion.onnx"));
  tn_tensor *made[TN_DTYPE_COUNT];
  for (tn_dtype type = 1; type < TN_DTYPE_COUNT; type++) {
    assert_ok(tn_tensor_create(context, type, 1, (const int64_t[]){COUNT}, &made[type]));
    assert_ok(tn_arena_adopt_tensor(&arena, made[type]));
    uint8_t *bytes = made[type]->data;
    for (size_t i = 0; i < tn_tensor_bytes(made[type]); i++)
      bytes[i] = (uint8_t)random_between(0, (1 << TN_MIN(tn_dtype_bits(type), 8)) - 1);
    for (size_t i = 0; type == TN_STRING && i < COUNT; i++)
      ((tn_bytes *)made[type]->data)[i] = (tn_bytes){"ab\0cdefg", i};
    tn_value *value;
    assert_ok(tn_graph_add_value(model->graph, tn_dtype_name(type), &value));
    assert_ok(tn_value_set_tensor(value, made[type]));
  }
  model = save_and_load(model);
  for (tn_dtype type = 1; type < TN_DTYPE_COUNT; type++) {
    tn_tensor *loaded;
    assert_ok(
        tn_weight_load(model, tn_graph_find(model->graph, tn_dtype_name(type))->weight, &loaded));
    assert_int_equal(loaded->type, type);
    assert_int_equal(loaded->count, COUNT);
    if (type != TN_STRING)
      assert_memory_equal(loaded->data, made[type]->data, tn_tensor_bytes(loaded));
    for (size_t i = 0; type == TN_STRING && i < COUNT; i++) {
      const tn_bytes *string = (tn_bytes *)loaded->data + i;
      assert_int_equal(string->size, i);
      assert_memory_equal(string->data, "ab\0cdefg", i);
    }
  }
  tn_model_free(model);
}

static void an_inserted_node_is_sorted_into_place(void **state) {
  (void)state;
  tn_model *model = load(project_file("examples/demo/fashion.onnx"));
  tn_graph *graph = model->graph;
  size_t count = graph->nodes.count;
  tn_value *image = tn_graph_find(graph, "image");
  tn_value *negated;
  tn_node *node;
  assert_ok(tn_graph_add_value(graph, "image", &negated));
  assert_string_not_equal(negated->name, "image");
  tn_value_replace_uses(image, negated);
  assert_ok(tn_graph_add_node(graph, &(tn_node_spec){"Neg", 13, &image, 1, negated}, &node));
  assert_ptr_equal(tn_value_only_user(image), node);
  assert_ok(tn_graph_tidy(graph));
  model = save_and_load(model);
  assert_int_equal(model->graph->nodes.count, count + 1);
  for (size_t i = 0; i <= count; i++) {
    const tn_node *user = model->graph->nodes.items[i];
    for (size_t j = 0; j < user->inputs.count; j++) {
      const tn_value *input = user->inputs.items[j];
      assert_true(!input || (tn_value_is_defined(input) &&
                             (!input->producer || input->producer->id < user->id)));
    }
  }
  tn_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(new_weights_of_every_type_survive_saving),
                                     TEST(an_inserted_node_is_sorted_into_place)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
