// Zeros padded around an image become part of the convolution or the average that reads it.
#include "graph/edit.h"
#include "ops/pad.h"
#include "ops/window.h"
#include "passes/passes.h"

// The first in which an average can count its padding.
enum { COUNTING_OPSET = 7 };

static bool can_pad_more(const tn_node *node, const tn_window_params *window) {
  if (window->auto_pad != TN_PAD_EXPLICIT) return false;
  if (tn_node_is(node, "Conv")) return true;
  for (size_t i = 0; i < window->pads.count; i++)
    if (window->pads.values[i] && !window->count_padding) return false;
  return !window->ceil_mode && node->opset >= COUNTING_OPSET;
}

tn_status tn_absorb_pad(tn_inference *inference, tn_node *node, tn_node *pad) {
  const tn_window_params *window = tn_known_operation(inference, node)->params;
  tn_call call;
  TN_TRY(tn_inference_call(inference, pad, false, &call));
  int spatial = call.inputs[0]->rank - 2;
  if (spatial < 1 || !can_pad_more(node, window)) return NULL;
  int64_t before[TN_MAX_RANK];
  int64_t after[TN_MAX_RANK];
  bool adds_zeros;
  TN_TRY(tn_pads_with_zeros(&call, before, after, &adds_zeros));
  if (!adds_zeros || before[0] || before[1] || after[0] || after[1]) return NULL;

  tn_arena *arena = &node->graph->model->arena;
  tn_attribute pads = {"pads", .kind = TN_ATTRIBUTE_INTS};
  for (int i = 0; i < 2 * spatial; i++) {
    int64_t own = window->pads.count ? window->pads.values[i] : 0;
    int64_t added = (i < spatial ? before : after)[2 + i % spatial];
    if (added > INT32_MAX - own) return NULL;
    TN_APPEND(arena, pads.integers, own + added);
  }
  tn_value *inputs[3] = {pad->inputs.items[0], tn_node_input(node, 1), tn_node_input(node, 2)};
  tn_node *copy;
  TN_TRY(tn_node_rewire(node, inputs, node->outputs.items, &copy));
  TN_TRY(tn_node_add_attribute(copy, &pads));
  if (tn_node_is(copy, "AveragePool"))
    TN_TRY(tn_node_add_attribute(
        copy, &(tn_attribute){"count_include_pad", .kind = TN_ATTRIBUTE_INT, .integer = 1}));
  if (!pad->outputs.items[0]->uses) TN_TRY(tn_node_take_place_of(copy, &pad, 1));
  return tn_infer_node(inference, copy);
}

tn_status tn_lower_pads(tn_graph *graph, tn_inference *inference) {
  size_t count = graph->nodes.count;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (!tn_node_is(node, "Conv") && !tn_node_is(node, "AveragePool")) continue;
    tn_node *pad = node->inputs.items[0]->producer;
    if (pad && pad->graph == graph && tn_node_is(pad, "Pad"))
      TN_TRY(tn_absorb_pad(inference, node, pad));
  }
  return graph->nodes.count > count ? tn_graph_tidy(graph) : NULL;
}
