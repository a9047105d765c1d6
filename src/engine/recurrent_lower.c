// A float32 recurrent layer with constant weights becomes one Gemm, for the input's share of the
// gates at all steps, and a Recurrence. Any other runs through its descriptor.
#include "engine/plan.h"
#include "engine/recurrent_steps.h"
#include "graph/edit.h"
#include "graph/weight.h"

enum { OPSET = 13 };

typedef struct lowering {
  tn_inference *inference;
  tn_node *node;
  tn_recurrence_params *params;
  const tn_tensor *weights[TN_RECURRENT_INPUTS];  // By input; the elements may be unaligned.
} lowering;

static tn_status decode_recurrence(const tn_decoder *decoder, void *params) {
  memcpy(params, decoder->op->detail, sizeof(tn_recurrence_params));
  return NULL;
}

// The layer's own rule, on what is left of its inputs.
static tn_status infer_recurrence(const tn_call *call) {
  const tn_recurrence_params *params = call->params;
  const tn_operand *inputs[TN_RECURRENT_INPUTS] = {0};
  for (size_t i = 0; i < call->input_count; i++) inputs[i] = call->inputs[i];
  tn_dim hidden = (tn_dim)params->cell.hidden;
  const tn_operand recurrence = {
      TN_FLOAT32, 3, {params->layer.directions, params->layer.gates * hidden, hidden}};
  inputs[TN_RECURRENT_WEIGHTS] = NULL;
  inputs[TN_RECURRENT_RECURRENCE] = &recurrence;
  tn_call layer = *call;
  layer.params = &params->layer;
  layer.inputs = inputs;
  return tn_infer_recurrent(&layer);
}

// It is never folded, and its step never declines, so it needs no run function.
static const tn_operator recurrence_operator = {
    TN_OPERATOR_IN(TN_ENGINE_DOMAIN, TN_RECURRENCE, 1),
    TN_DECODER(decode_recurrence, tn_recurrence_params),
    .signature =
        "(X: T, R: T, given: T, B?: T, sequence_lens?: int32, initial_h?: T, initial_c?: T)"
        " -> (Y?: T, Y_h?: T, Y_c?: T) T = float32",
    .infer = infer_recurrence, .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_RANDOM};

static bool choose_cell(const tn_recurrent_params *layer, tn_cell_kind *kind) {
  bool rectifies =
      layer->gates == TN_RNN_GATES && layer->activations[0][0].kind == TN_ACTIVATION_RELU;
  for (int direction = 0; direction < layer->directions; direction++) {
    for (int i = 0; i < TN_MAX(layer->gates - 1, 1); i++) {
      unsigned usual = layer->gates > 1 && !i ? TN_ACTIVATION_SIGMOID : TN_ACTIVATION_TANH;
      if (layer->activations[direction][i].kind != (rectifies ? TN_ACTIVATION_RELU : usual))
        return false;
    }
  }
  if (layer->gates == TN_GRU_GATES)
    *kind = layer->linear_before_reset ? TN_CELL_GRU : TN_CELL_GRU_RESET;
  else
    *kind = layer->gates == TN_LSTM_GATES ? TN_CELL_LSTM : rectifies ? TN_CELL_RELU : TN_CELL_TANH;
  return true;
}

static tn_status load_weights(lowering *l, bool *suits) {
  const uint32_t weights = TN_INPUT(TN_RECURRENT_WEIGHTS) | TN_INPUT(TN_RECURRENT_RECURRENCE) |
                           TN_INPUT(TN_RECURRENT_BIAS) | TN_INPUT(TN_RECURRENT_PEEPHOLES);
  *suits = false;
  for (size_t i = 0; i < l->node->inputs.count; i++) {
    const tn_value *input = l->node->inputs.items[i];
    if (!input) continue;
    const tn_operand *facts = tn_known_facts(l->inference, input);
    if (facts->type != (i == TN_RECURRENT_LENGTHS ? TN_INT32 : TN_FLOAT32)) return NULL;
    if (!tn_mask_has(weights, i)) continue;
    if (!input->weight) return NULL;
    tn_tensor *tensor;
    TN_TRY(tn_weight_borrow(l->inference->model, input->weight, &tensor));
    if (!tensor->count) return NULL;
    l->weights[i] = tensor;
  }
  *suits = l->weights[TN_RECURRENT_RECURRENCE] != NULL;
  return NULL;
}

// With `data` the constant borrows those elements; otherwise they are zeros, to be filled in.
static tn_status add_constant(const lowering *l, int rank, const int64_t *dims, const void *data,
                              tn_value **value) {
  tn_context *context = (tn_context *)l->inference->arena.context;
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(l->node->graph, "recurrent_weights", value));
  TN_TRY(data ? tn_tensor_wrap(context, TN_FLOAT32, rank, dims, data, &tensor)
              : tn_tensor_create(context, TN_FLOAT32, rank, dims, &tensor));
  if (!data) memset(tensor->data, 0, tn_tensor_bytes(tensor));
  tn_status status = tn_value_set_tensor(*value, tensor);
  tn_tensor_release(tensor);
  return status;
}

static tn_status arrange_panels(const lowering *l, tn_value **panels) {
  const tn_cell *cell = &l->params->cell;
  size_t blocks = (size_t)l->params->layer.directions * cell->blocks;
  size_t hidden = cell->hidden;
  TN_TRY(add_constant(l,
                      TN_DIMS((tn_dim)(blocks * cell->gates / cell->panel_gates),
                              (tn_dim)(cell->panel_gates * cell->block_units), (tn_dim)hidden),
                      NULL, panels));
  const tn_unaligned_float *source = l->weights[TN_RECURRENT_RECURRENCE]->data;
  float *target = (*panels)->weight->tensor->data;
  for (size_t block = 0; block < blocks; block++) {
    size_t first = block % cell->blocks * cell->block_units;
    for (size_t gate = 0; gate < cell->gates; gate++, target += cell->block_units * hidden)
      memcpy(target,
             source + ((block / cell->blocks * cell->gates + gate) * hidden + first) * hidden,
             TN_MIN(cell->block_units, hidden - first) * hidden * sizeof(float));
  }
  return NULL;
}

static tn_status keep_extra(const lowering *l, size_t direction, const tn_unaligned_float *values,
                            size_t count) {
  return tn_arena_copy(&l->inference->model->arena, values, count * sizeof(float),
                       &l->params->cell.extra[direction]);
}

// The two biases become one, but for the part that a GRU's reset gate scales.
static tn_status join_biases(const lowering *l, tn_value **joined) {
  const tn_cell *cell = &l->params->cell;
  size_t directions = (size_t)l->params->layer.directions;
  size_t units = cell->gates * cell->hidden;
  size_t shared = cell->kind == TN_CELL_GRU ? units - cell->hidden : units;
  TN_TRY(add_constant(l, TN_DIMS((tn_dim)(directions * units)), NULL, joined));
  const tn_unaligned_float *bias = l->weights[TN_RECURRENT_BIAS]->data;
  float *sums = (*joined)->weight->tensor->data;
  for (size_t direction = 0; direction < directions; direction++, bias += 2 * units) {
    for (size_t i = 0; i < units; i++) *sums++ = bias[i] + (i < shared ? bias[units + i] : 0);
    if (shared < units) TN_TRY(keep_extra(l, direction, bias + units + shared, cell->hidden));
  }
  return NULL;
}

static tn_status add_part(const lowering *l, tn_node_spec spec, tn_node **part) {
  tn_graph *graph = l->node->graph;
  if (!spec.output) TN_TRY(tn_graph_add_value(graph, spec.op_type, &spec.output));
  TN_TRY(tn_graph_add_node(graph, &spec, part));
  (*part)->origins = l->node->origins;
  return NULL;
}

static tn_status add_standard_part(const lowering *l, tn_node_spec spec, const char *attribute,
                                   int64_t setting, tn_value **result) {
  tn_node *part;
  TN_TRY(add_part(l, spec, &part));
  TN_TRY(tn_node_add_attribute(
      part, &(tn_attribute){attribute, .kind = TN_ATTRIBUTE_INT, .integer = setting}));
  *result = part->outputs.items[0];
  return tn_infer_node(l->inference, part);
}

static tn_status multiply_inputs(const lowering *l, tn_value **given) {
  const tn_tensor *weights = l->weights[TN_RECURRENT_WEIGHTS];
  tn_value *operands[3] = {0};
  TN_TRY(add_standard_part(l, (tn_node_spec){"Flatten", OPSET, l->node->inputs.items, 1}, "axis", 2,
                           &operands[0]));
  TN_TRY(add_constant(l, TN_DIMS(weights->dims[0] * weights->dims[1], weights->dims[2]),
                      weights->data, &operands[1]));
  if (l->weights[TN_RECURRENT_BIAS]) TN_TRY(join_biases(l, &operands[2]));
  return add_standard_part(l, (tn_node_spec){"Gemm", OPSET, operands, operands[2] ? 3 : 2},
                           "transB", 1, given);
}

static tn_status add_recurrence(const lowering *l) {
  tn_node *node = l->node;
  tn_arena *arena = &l->inference->model->arena;
  tn_value *inputs[TN_RECURRENT_PEEPHOLES];
  for (size_t i = 0; i < TN_COUNT_OF(inputs); i++) inputs[i] = tn_node_input(node, i);
  inputs[TN_RECURRENT_BIAS] = NULL;
  TN_TRY(multiply_inputs(l, &inputs[TN_RECURRENCE_GIVEN]));
  TN_TRY(arrange_panels(l, &inputs[TN_RECURRENCE_PANELS]));
  const tn_tensor *peepholes = l->weights[TN_RECURRENT_PEEPHOLES];
  for (size_t i = 0; peepholes && i < (size_t)peepholes->dims[0]; i++) {
    size_t count = (size_t)peepholes->dims[1];
    TN_TRY(keep_extra(l, i, (const tn_unaligned_float *)peepholes->data + i * count, count));
  }
  tn_operator *descriptor;
  TN_TRY(tn_arena_copy(arena, &recurrence_operator, sizeof *descriptor, &descriptor));
  descriptor->detail = l->params;
  tn_node *part;
  TN_TRY(add_part(l,
                  (tn_node_spec){TN_RECURRENCE, 1, inputs, TN_COUNT_OF(inputs),
                                 tn_node_output(node, 0), descriptor},
                  &part));
  for (size_t i = 1; i < node->outputs.count; i++) {
    tn_value *state = node->outputs.items[i];
    TN_APPEND(arena, part->outputs, state);
    if (!state) continue;
    tn_value_detach(state);
    state->producer = part;
  }
  tn_node_remove(node);
  return tn_infer_node(l->inference, part);
}

static tn_status lower(tn_inference *inference, tn_node *node) {
  const tn_recurrent_params *layer = tn_known_operation(inference, node)->params;
  tn_cell cell = {.gates = (size_t)layer->gates, .coupled = layer->coupled};
  lowering l = {inference, node};
  bool suits = choose_cell(layer, &cell.kind);
  if (suits) TN_TRY(load_weights(&l, &suits));
  if (!suits) return NULL;
  cell.hidden = (size_t)l.weights[TN_RECURRENT_RECURRENCE]->dims[2];
  cell.clip = (float)layer->clip;
  tn_plan_cell(&cell, &inference->arena.context->kernels->gemm);
  TN_TRY(TN_NEW(&inference->model->arena, l.params, 1));
  *l.params = (tn_recurrence_params){*layer, cell};
  return add_recurrence(&l);
}

tn_status tn_lower_recurrences(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (tn_node_is(node, "LSTM") || tn_node_is(node, "GRU") || tn_node_is(node, "RNN"))
      TN_TRY(lower(inference, node));
  }
  return tn_graph_tidy(graph);
}
