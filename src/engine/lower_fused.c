// ONNX Runtime's fused operators, taken apart into standard ones. The engine then fuses those in
// its own way and gives them its kernels. Whatever is left whole runs through its descriptor.
// The standard nodes broadcast, so a size that turns out to be 1 where the fused operator wants it
// equal to another is accepted here.
#include <assert.h>
#include <math.h>

#include "engine/plan.h"
#include "graph/edit.h"
#include "ops/contrib.h"
#include "ops/fused.h"
#include "ops/multi_head_attention.h"
#include "ops/normalization.h"

enum { OPSET = 29, CLIP_ATTRIBUTES_OPSET = 6, MAX_STEPS = 32, MAX_STEP_INPUTS = 4 };

typedef struct step {
  const char *op_type;
  tn_value *inputs[MAX_STEP_INPUTS];  // Up to the first NULL.
  tn_value *output;
  TN_LIST(tn_attribute) attributes;
} step;

// A replacement is drafted whole before the graph gets any of its nodes. Drafting never fails on
// the spot: it records the first error.
typedef struct draft {
  tn_node *node;
  const tn_call *call;
  tn_status error;
  size_t count;
  step steps[MAX_STEPS];
} draft;

static tn_arena *arena_of(const draft *d) { return &d->node->graph->model->arena; }
static tn_value *input_of(const draft *d, size_t index) { return tn_node_input(d->node, index); }

static tn_value *add_step(draft *d, step next) {
  if (!d->error) d->error = tn_graph_add_value(d->node->graph, next.op_type, &next.output);
  assert(d->count < MAX_STEPS);
  d->steps[d->count++] = next;
  return next.output;
}

#define STEP(d, op_type, ...) add_step(d, (step){op_type, {__VA_ARGS__}})

static tn_status append_attribute(tn_arena *arena, step *last, tn_attribute attribute) {
  TN_APPEND(arena, last->attributes, attribute);
  return NULL;
}

// These apply to the latest step.
static void set_attribute(draft *d, tn_attribute attribute) {
  if (!d->error) d->error = append_attribute(arena_of(d), &d->steps[d->count - 1], attribute);
}

static void set_float(draft *d, const char *name, double value) {
  set_attribute(d, (tn_attribute){name, .kind = TN_ATTRIBUTE_FLOAT, .real = (float)value});
}

// Those of the node's attributes that the step's operator takes too.
static void inherit_attributes(draft *d) {
  const tn_schema *schema = tn_find_schema("", d->steps[d->count - 1].op_type, OPSET);
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const tn_attribute *attribute = tn_node_attribute(d->node, schema->attributes[i].name);
    if (attribute) set_attribute(d, *attribute);
  }
}

static tn_status define_constant(tn_graph *graph, tn_dtype type, int rank, int64_t count,
                                 const void *elements, tn_value **value) {
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(graph, "constant", value));
  TN_TRY(tn_tensor_create((tn_context *)graph->model->arena.context, type, rank, &count, &tensor));
  tn_convert(type, elements, type, tensor->data, tensor->count);
  tn_status status = tn_value_set_tensor(*value, tensor);
  tn_tensor_release(tensor);
  return status;
}

static tn_value *constant(draft *d, tn_dtype type, int rank, int count, const void *elements) {
  tn_value *value = NULL;
  if (!d->error) d->error = define_constant(d->node->graph, type, rank, count, elements, &value);
  return value;
}

static tn_value *scalar(draft *d, double value) {
  return constant(d, TN_FLOAT32, 0, 1, &(float){(float)value});
}

#define INTS(d, ...) constant(d, TN_INT64, 1, TN_DIMS(__VA_ARGS__))

static tn_value *transpose(draft *d, tn_value *value, int rank, const int64_t *order) {
  tn_attribute perm = {"perm", .kind = TN_ATTRIBUTE_INTS, .integers.count = (size_t)rank};
  if (!d->error)
    d->error =
        tn_arena_copy(arena_of(d), order, (size_t)rank * sizeof *order, &perm.integers.items);
  tn_value *result = STEP(d, "Transpose", value);
  set_attribute(d, perm);
  return result;
}

static tn_value *add_optional(draft *d, tn_value *value, tn_value *addend) {
  return addend ? STEP(d, "Add", value, addend) : value;
}

static int opset_for(const char *op_type) {
  return strcmp(op_type, "Clip") ? OPSET : CLIP_ATTRIBUTES_OPSET;
}

static void activate(draft *d, tn_value *value) {
  const tn_activation *activation = &((const tn_fused_params *)d->call->params)->activation;
  if (!activation->name) return;
  STEP(d, activation->name, value);
  const tn_schema *schema = tn_find_schema("", activation->name, opset_for(activation->name));
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const char *name = schema->attributes[i].name;
    bool is_first = !strcmp(name, "alpha") || !strcmp(name, "min");
    if (schema->attributes[i].kind == TN_ATTRIBUTE_FLOAT)
      set_float(d, name, is_first ? activation->params.alpha : activation->params.beta);
    else if (activation->params.variant == TN_GELU_TANH)
      set_attribute(d, (tn_attribute){name, .kind = TN_ATTRIBUTE_STRING, .string = {"tanh", 4}});
  }
}

// Each of these drafts steps whose last gives output 0, or none to leave the node alone.

static void draft_biased(draft *d) { activate(d, add_optional(d, input_of(d, 0), input_of(d, 1))); }

static tn_value *add_head(draft *d, const char *op_type) {
  tn_value *result = STEP(d, op_type, input_of(d, 0), input_of(d, 1), input_of(d, 2));
  inherit_attributes(d);
  return result;
}

static void draft_conv(draft *d) {
  activate(d, add_optional(d, add_head(d, "Conv"), input_of(d, 3)));
}

static void draft_gemm(draft *d) { activate(d, add_head(d, "Gemm")); }

static tn_value *arrange_factor(draft *d, size_t index, bool transposes) {
  bool moves = ((const tn_fused_params *)d->call->params)->moves_first_axis[index];
  if (!moves && !transposes) return input_of(d, index);
  int rank = d->call->inputs[index]->rank;
  int64_t order[TN_MAX_RANK];
  for (int i = 0; i < rank - 2; i++) order[i] = i + moves;
  order[rank - 2 + transposes] = moves ? 0 : rank - 2;
  order[rank - 1 - transposes] = rank - 1;
  return transpose(d, input_of(d, index), rank, order);
}

static void draft_matmul(draft *d) {
  const tn_fused_params *params = d->call->params;
  if (d->call->inputs[0]->rank < 2 || d->call->inputs[1]->rank < 2) return;
  // Gemm's constant weights are packed ahead of time even if they are transposed.
  if (d->call->inputs[1]->rank == 2 && !params->moves_first_axis[0]) {
    add_head(d, "Gemm");
    return;
  }
  tn_value *a = arrange_factor(d, 0, params->product.transpose_a);
  tn_value *b = arrange_factor(d, 1, params->product.transpose_b);
  tn_value *product = STEP(d, "MatMul", a, b);
  if (params->product.alpha != 1) STEP(d, "Mul", product, scalar(d, params->product.alpha));
}

static void draft_skip_norm(draft *d) {
  enum { INPUT, SKIP, SCALE, SHIFT, BIAS };
  enum { MEAN = 1, INVERSE_DEVIATION, SUM };
  if (tn_node_output(d->node, MEAN) || tn_node_output(d->node, INVERSE_DEVIATION)) return;
  // The bias goes first, so that it can fold into the product before it.
  STEP(d, "Add", add_optional(d, input_of(d, INPUT), input_of(d, BIAS)), input_of(d, SKIP));
  step *sum = &d->steps[d->count - 1];
  if (tn_node_output(d->node, SUM)) sum->output = tn_node_output(d->node, SUM);
  STEP(d, "LayerNormalization", sum->output, input_of(d, SCALE), input_of(d, SHIFT));
  set_float(d, "epsilon", ((const tn_normalization_params *)d->call->params)->epsilon);
}

// The inputs of either attention operator that bear on the scores.
typedef struct score_inputs {
  size_t mask, past, bias;
} score_inputs;

// Whether this is an encoder's attention: no cache, and no mask that depends on the query.
static bool is_plain_attention(const draft *d, score_inputs inputs) {
  for (size_t i = 1; i < d->node->outputs.count; i++)
    if (tn_node_output(d->node, i)) return false;
  if (((const tn_multi_head_params *)d->call->params)->is_causal || input_of(d, inputs.past))
    return false;
  const tn_operand *mask = tn_input(d->call, inputs.mask);
  if (!mask || mask->rank != 1) return !mask || mask->rank == 2;
  // A list must be known to hold one length for each sample, and no starts.
  const tn_node *source = input_of(d, inputs.mask)->producer;
  return mask->dims[0] == d->call->inputs[0]->dims[0] ||
         (source && !strcmp(source->op_type, "EmbedLayerNormalization"));
}

// [batch, key] for keys of [batch, key, ...].
static tn_value *keys_to_keep(draft *d, size_t mask, tn_value *keys) {
  tn_value *zero = constant(d, TN_INT32, 0, 1, &(int32_t){0});
  if (d->call->inputs[mask]->rank == 2) return STEP(d, "Greater", input_of(d, mask), zero);
  tn_value *axis = constant(d, TN_INT64, 0, 1, &(int64_t){1});
  tn_value *count = STEP(d, "CastLike", STEP(d, "Gather", STEP(d, "Shape", keys), axis), zero);
  tn_value *places = STEP(d, "Range", zero, count, constant(d, TN_INT32, 0, 1, &(int32_t){1}));
  return STEP(d, "Less", places, STEP(d, "Unsqueeze", input_of(d, mask), INTS(d, 1)));
}

enum { QUERY, KEY, VALUE, PARTS };

// The parts are [batch, token, width].
static void attend(draft *d, tn_value *const *parts, const int64_t *widths, score_inputs inputs) {
  const tn_multi_head_params *params = d->call->params;
  tn_value *heads[PARTS];
  for (int i = 0; i < PARTS; i++) {
    tn_value *shape = INTS(d, 0, 0, params->heads, widths[i] / params->heads);
    heads[i] = transpose(d, STEP(d, "Reshape", parts[i], shape), 4,
                         i == KEY ? (int64_t[]){0, 2, 3, 1} : (int64_t[]){0, 2, 1, 3});
  }
  tn_value *penalty = NULL;
  if (input_of(d, inputs.mask)) {
    tn_value *kept = keys_to_keep(d, inputs.mask, parts[KEY]);
    penalty = STEP(d, "Where", kept, scalar(d, 0), scalar(d, params->filter));
    penalty = STEP(d, "Unsqueeze", penalty, INTS(d, 1, 2));
  }
  double scale = params->scale;
  if (isnan(scale)) scale = sqrt((double)params->heads / (double)widths[QUERY]);
  tn_value *scores = STEP(d, "MatMul", heads[QUERY], heads[KEY]);
  scores = STEP(d, "Mul", scores, scalar(d, scale));
  scores = add_optional(d, add_optional(d, scores, input_of(d, inputs.bias)), penalty);
  tn_value *mixed = STEP(d, "MatMul", STEP(d, "Softmax", scores), heads[VALUE]);
  STEP(d, "Reshape", transpose(d, mixed, TN_DIMS(0, 2, 1, 3)), INTS(d, 0, 0, widths[VALUE]));
}

static tn_value *slice_part(draft *d, tn_value *packed, const int64_t *widths, int part) {
  int64_t start = part * widths[QUERY];
  tn_value *starts = INTS(d, start);
  tn_value *ends = INTS(d, start + widths[part]);
  return STEP(d, "Slice", packed, starts, ends, INTS(d, -1));
}

static void draft_projecting_attention(draft *d) {
  enum { TOKENS, WEIGHTS, BIAS };
  const score_inputs inputs = {.mask = 3, .past = 4, .bias = 5};
  const int64_t *given = ((const tn_multi_head_params *)d->call->params)->widths;
  tn_dim columns = d->call->inputs[WEIGHTS]->dims[1];
  if (!is_plain_attention(d, inputs) || !tn_dim_is_constant(columns) || !columns) return;
  tn_value *packed = STEP(d, "MatMul", input_of(d, TOKENS), input_of(d, WEIGHTS));
  packed = add_optional(d, packed, input_of(d, BIAS));
  tn_value *parts[PARTS];
  int64_t widths[PARTS];
  for (int i = 0; i < PARTS; i++) {
    widths[i] = given[i] ? given[i] : columns / PARTS;
    parts[i] = slice_part(d, packed, widths, i);
  }
  attend(d, parts, widths, inputs);
}

static void draft_multi_head_attention(draft *d) {
  const score_inputs inputs = {.mask = 4, .bias = 5, .past = 6};
  if (!is_plain_attention(d, inputs)) return;
  int64_t widths[PARTS];
  for (size_t i = 0; i < PARTS; i++) {
    const tn_operand *part = tn_input(d->call, i);
    if (!part || part->rank != 3 || !tn_dim_is_constant(part->dims[2]) || !part->dims[2]) return;
    widths[i] = part->dims[2];
  }
  tn_value *bias = input_of(d, PARTS);
  tn_value *parts[PARTS];
  for (int i = 0; i < PARTS; i++)
    parts[i] =
        add_optional(d, input_of(d, (size_t)i), bias ? slice_part(d, bias, widths, i) : NULL);
  attend(d, parts, widths, inputs);
}

static const struct {
  const char *name;
  void (*fill)(draft *d);
} rules[] = {
    {"Attention", draft_projecting_attention},
    {"BiasGelu", draft_biased},
    {"FastGelu", draft_biased},
    {"FusedConv", draft_conv},
    {"FusedGemm", draft_gemm},
    {"FusedMatMul", draft_matmul},
    {"Gelu", draft_biased},
    {"MultiHeadAttention", draft_multi_head_attention},
    {"QuickGelu", draft_biased},
    {"SkipLayerNormalization", draft_skip_norm},
};

static tn_status add_node(tn_graph *graph, const step *next, tn_node **node) {
  size_t count = 0;
  while (count < MAX_STEP_INPUTS && next->inputs[count]) count++;
  tn_node_spec spec = {next->op_type, opset_for(next->op_type), next->inputs, count, next->output};
  TN_TRY(tn_graph_add_node(graph, &spec, node));
  for (size_t i = 0; i < next->attributes.count; i++)
    TN_TRY(tn_node_add_attribute(*node, &next->attributes.items[i]));
  return NULL;
}

static tn_status lower(tn_inference *inference, tn_node *node, void (*fill)(draft *)) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, false, &call));
  // Only float32 has kernels. The drafts rely on what the shape rule checked, given every rank.
  if (!tn_node_output(node, 0) || call.outputs[0]->type != TN_FLOAT32 || call.outputs[0]->rank < 0)
    return NULL;
  draft d = {node, &call};
  fill(&d);
  if (d.error || !d.count) return d.error;
  d.steps[d.count - 1].output = tn_node_output(node, 0);
  for (size_t i = 0; i < d.count; i++) {
    tn_node *added;
    TN_TRY(add_node(node->graph, &d.steps[i], &added));
    added->origins = node->origins;
    TN_TRY(tn_infer_node(inference, added));
  }
  tn_node_remove(node);
  return NULL;
}

tn_status tn_lower_fused_operators(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    const tn_operation *operation = tn_known_operation(inference, node);
    if (node->removed || !operation || strcmp(operation->op->domain, TN_CONTRIB_DOMAIN) != 0)
      continue;
    for (size_t j = 0; j < TN_COUNT_OF(rules); j++)
      if (!strcmp(operation->op->name, rules[j].name))
        TN_TRY(lower(inference, node, rules[j].fill));
  }
  return tn_graph_tidy(graph);
}
