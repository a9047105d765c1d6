// The attributes and shapes of recurrent layers. Their arithmetic is in recurrent_run.c.
#include "ops/recurrent.h"

#include <math.h>
#include <strings.h>

// In the order of tn_activation's kinds, with NaN for a constant that the function does not take.
static const struct {
  const char *name;
  float alpha, beta;
} known_activations[] = {
    {"Sigmoid", NAN, NAN},  {"Tanh", NAN, NAN},          {"Relu", NAN, NAN},
    {"Affine", 1, 0},       {"LeakyRelu", 0.01F, NAN},   {"ThresholdedRelu", 1, NAN},
    {"ScaledTanh", 1, 1},   {"HardSigmoid", 0.2F, 0.5F}, {"Elu", 1, NAN},
    {"Softsign", NAN, NAN}, {"Softplus", NAN, NAN},
};

typedef struct constant_queue {
  const tn_attribute *list;
  size_t taken;
} constant_queue;

// Only the functions that have a use for a constant take one from the list.
static double take_constant(constant_queue *queue, float fallback) {
  if (isnan(fallback) || !queue->list || queue->taken == queue->list->reals.count) return fallback;
  return queue->list->reals.items[queue->taken++];
}

static tn_status find_activation(tn_bytes name, size_t *kind) {
  const char *text = name.size ? name.data : "";
  tn_text expected = {0};
  for (*kind = 0; *kind < TN_COUNT_OF(known_activations); ++*kind) {
    // Exporters also write the names in lower case.
    if (!strcasecmp(text, known_activations[*kind].name)) return NULL;
    tn_text_add_name(&expected, known_activations[*kind].name);
  }
  return TN_INVALID("it has the activation '%s'; expected one of %s", text, expected.chars);
}

static tn_status decode_activations(const tn_decoder *decoder, tn_recurrent_params *params) {
  size_t each = (size_t)TN_MAX(params->gates - 1, 1);
  size_t needed = each * (size_t)params->directions;
  const tn_attribute *names = tn_node_attribute(decoder->node, "activations");
  size_t given = names ? names->strings.count : 0;
  // RNN's default has two names whatever the direction, and files spell that out.
  if (given && given != needed && given != 2 * each)
    return TN_INVALID("it has %zu activations; expected %zu", given, needed);
  constant_queue alphas = {tn_node_attribute(decoder->node, "activation_alpha")};
  constant_queue betas = {tn_node_attribute(decoder->node, "activation_beta")};
  for (size_t i = 0; i < needed; i++) {
    size_t kind = each > 1 && i % each == 0 ? TN_ACTIVATION_SIGMOID : TN_ACTIVATION_TANH;
    if (given) TN_TRY(find_activation(names->strings.items[i], &kind));
    params->activations[i / each][i % each] =
        (tn_activation){kind, take_constant(&alphas, known_activations[kind].alpha),
                        take_constant(&betas, known_activations[kind].beta)};
  }
  return NULL;
}

static tn_status decode_recurrent(const tn_decoder *decoder, void *params) {
  enum { FORWARD, REVERSE, BIDIRECTIONAL };
  static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
  int direction = FORWARD;
  // The first GRU's schema misspells its default.
  if (tn_node_attribute(decoder->node, "direction"))
    TN_TRY(tn_decode_choice(decoder, "direction", directions, &direction));
  int64_t layout = tn_decode_int(decoder, "layout", 0);
  if (layout != 0 && layout != 1)
    return TN_INVALID("its layout is %" PRId64 "; expected 0 or 1", layout);
  tn_recurrent_params *layer = params;
  *layer = (tn_recurrent_params){
      .gates = *(const int *)decoder->op->detail,
      .directions = direction == BIDIRECTIONAL ? 2 : 1,
      .reverse = direction == REVERSE,
      .batch_first = layout == 1,
      .linear_before_reset = tn_decode_int(decoder, "linear_before_reset", 0) != 0,
      .coupled = tn_decode_int(decoder, "input_forget", 0) != 0,
      .hidden_size = tn_decode_int(decoder, "hidden_size", -1),
      .clip = tn_decode_float(decoder, "clip", INFINITY)};
  if (layer->hidden_size < -1) return TN_INVALID("its hidden_size is %" PRId64, layer->hidden_size);
  if (!(layer->clip > 0)) return TN_INVALID("its clip is %g; expected more than 0", layer->clip);
  return decode_activations(decoder, layer);
}

// Takes an input's size where that says more than `*size` does, which starts as -1.
static void learn_size(const tn_call *call, size_t index, int axis, tn_dim *size) {
  const tn_operand *input = tn_input(call, index);
  if (!input || input->rank <= axis) return;
  if (*size == -1 || (!tn_dim_is_constant(*size) && tn_dim_is_constant(input->dims[axis])))
    *size = input->dims[axis];
}

static tn_operand state_shape(const tn_recurrent_params *params, tn_dim batch, tn_dim hidden) {
  tn_operand shape = {.rank = 3, .dims = {params->directions, params->directions, hidden}};
  shape.dims[!params->batch_first] = batch;
  return shape;
}

tn_status tn_infer_recurrent(const tn_call *call) {
  const tn_recurrent_params *params = call->params;
  tn_symbols *symbols = call->symbols;
  TN_TRY(tn_require_rank(call, TN_RECURRENT_X, 3, 3));
  TN_TRY(tn_require_rank(call, TN_RECURRENT_RECURRENCE, 3, 3));
  enum { STEPS, BATCH, WIDTH, HIDDEN, SIZES };
  tn_dim sizes[SIZES] = {-1, -1, -1, params->hidden_size};
  learn_size(call, TN_RECURRENT_X, params->batch_first, &sizes[STEPS]);
  learn_size(call, TN_RECURRENT_X, !params->batch_first, &sizes[BATCH]);
  learn_size(call, TN_RECURRENT_HIDDEN, !params->batch_first, &sizes[BATCH]);
  learn_size(call, TN_RECURRENT_X, 2, &sizes[WIDTH]);
  learn_size(call, TN_RECURRENT_RECURRENCE, 2, &sizes[HIDDEN]);
  for (int i = 0; i < SIZES; i++)
    if (sizes[i] == -1) sizes[i] = tn_dim_fresh(symbols, NULL);
  tn_dim directions = params->directions;
  tn_dim units = tn_dim_mul(symbols, sizes[HIDDEN], params->gates);
  tn_operand state = state_shape(params, sizes[BATCH], sizes[HIDDEN]);
  const tn_operand expected[TN_RECURRENT_INPUTS] = {
      [TN_RECURRENT_WEIGHTS] = {.rank = 3, .dims = {directions, units, sizes[WIDTH]}},
      [TN_RECURRENT_RECURRENCE] = {.rank = 3, .dims = {directions, units, sizes[HIDDEN]}},
      [TN_RECURRENT_BIAS] = {.rank = 2, .dims = {directions, tn_dim_mul(symbols, units, 2)}},
      [TN_RECURRENT_LENGTHS] = {.rank = 1, .dims = {sizes[BATCH]}},
      [TN_RECURRENT_HIDDEN] = state,
      [TN_RECURRENT_CELL] = state,
      [TN_RECURRENT_PEEPHOLES] = {.rank = 2,
                                  .dims = {directions, tn_dim_mul(symbols, sizes[HIDDEN], 3)}},
  };
  for (size_t i = TN_RECURRENT_WEIGHTS; i < TN_RECURRENT_INPUTS; i++)
    TN_TRY(tn_require_shape(call, i, &expected[i]));
  tn_operand history = {.rank = 4, .dims = {sizes[STEPS], directions, sizes[BATCH], sizes[HIDDEN]}};
  if (params->batch_first)
    history =
        (tn_operand){.rank = 4, .dims = {sizes[BATCH], sizes[STEPS], directions, sizes[HIDDEN]}};
  for (size_t i = 0; i < call->output_count; i++)
    tn_copy_shape(call->outputs[i], i ? &state : &history);
  return NULL;
}

#define RECURRENT(name, gates)                                                             \
  TN_OPERATOR(name, 1), TN_DECODER(decode_recurrent, tn_recurrent_params),                 \
      .infer = tn_infer_recurrent, .run = tn_run_recurrent, .flags = TN_OPERATOR_ANY_RANK, \
      .detail = (const int[]) {                                                            \
    gates                                                                                  \
  }

static const tn_operator operators[] = {
    {RECURRENT("GRU", TN_GRU_GATES)},
    {RECURRENT("LSTM", TN_LSTM_GATES)},
    {RECURRENT("RNN", TN_RNN_GATES)},
};
TN_FAMILY(tn_recurrent_family, operators);
