// Computing ahead what does not depend on the inputs, as far as the file's size allows.
#include "graph/weight.h"
#include "onnx/elements.h"
#include "passes/optimizer.h"

enum {
  // About what a weight takes beside its elements and its name, and a node beside its names.
  WEIGHT_OVERHEAD = 16,
  NODE_OVERHEAD = 12,
  SMALL_STEP = 256,
  // A result that is too large to store is still computed for a reader whose result is small.
  MAX_PENDING_DEPTH = 24,
  MAX_PENDING_SIZE = 16 << 20,
  MAX_SHARERS = 32,
  MAX_VISITS = 256,
};

int64_t tn_stored_size(const tn_operand *facts) {
  size_t count = tn_operand_count(facts);
  if (facts->type != TN_STRING)
    return (int64_t)TN_MIN(tn_raw_size(facts->type, count), (size_t)INT64_MAX / 1024);
  size_t size = 2 * count;
  for (size_t i = 0; facts->data && i < count; i++) size += ((const tn_bytes *)facts->data)[i].size;
  return (int64_t)size;
}

static bool is_affordable(tn_optimizer *o, int64_t growth) {
  if (growth <= (o->boldness == TN_SPECULATES && !o->may_regroup ? SMALL_STEP : 0) ||
      growth <= TN_MIN(o->allowance, o->step_limit))
    return true;
  if (!o->round.least_refused || growth < o->round.least_refused) o->round.least_refused = growth;
  return false;
}

bool tn_afford(tn_optimizer *o, int64_t growth) {
  if (!is_affordable(o, growth)) return false;
  o->allowance -= growth;
  return true;
}

static bool follows_from_constants(const tn_optimizer *o, const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (input && !input->weight && !(input->producer && tn_notes(o, input).pending_depth))
      return false;
  }
  return true;
}

// How many nodes will free the value together, or 0 if it stays. LSTM weights, for one, are cut
// into gates by several nodes, none of which frees them alone.
static int64_t count_sharers(const tn_optimizer *o, const tn_value *value) {
  if (!value->uses->next) return 1;
  int64_t count = 0;
  for (const tn_use *use = value->uses; use; use = use->next)
    if (o->boldness != TN_SPECULATES || ++count > MAX_SHARERS ||
        (!tn_node_is(use->node, "Slice") && !tn_node_is(use->node, "Gather")) ||
        !follows_from_constants(o, use->node))
      return 0;
  return count;
}

// The bytes that go with the node. `visits` bounds the work.
static int64_t freed_size(const tn_optimizer *o, const tn_node *node, int *visits) {
  size_t size = NODE_OVERHEAD + strlen(tn_or_empty(node->name)) + strlen(node->op_type);
  // A Constant's floats are written as they are stored, but its integers are shorter than that.
  const tn_attribute *floats = tn_node_attribute(node, "value_floats");
  int64_t freed = floats ? (int64_t)(floats->reals.count * sizeof(float)) : 0;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (!input) continue;
    size += strlen(input->name);
    int64_t sharers = count_sharers(o, input);
    if (sharers && input->weight)
      freed += (tn_stored_size(tn_facts(o, input)) + (int64_t)strlen(input->name)) / sharers;
    else if (sharers == 1 && input->producer && tn_notes(o, input).pending_depth &&
             input->producer->outputs.count == 1 && --*visits > 0)
      freed += freed_size(o, input->producer, visits);
  }
  return freed + (int64_t)size;
}

// -1 if a shape is not known.
static int64_t results_size(const tn_optimizer *o, const tn_node *node) {
  int64_t size = 0;
  for (size_t i = 0; i < node->outputs.count; i++) {
    if (!node->outputs.items[i]) continue;
    const tn_operand *facts = tn_facts(o, node->outputs.items[i]);
    if (!tn_operand_is_concrete(facts)) return -1;
    size = TN_MIN(size + tn_stored_size(facts) + WEIGHT_OVERHEAD, INT64_MAX / 1024);
  }
  return size;
}

// The depth is at most MAX_PENDING_DEPTH.
static tn_status evaluate(tn_optimizer *o, const tn_node *node) {
  if (tn_outputs_are_known(&o->inference, node)) return NULL;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (input && input->producer) TN_TRY(evaluate(o, input->producer));
  }
  tn_status fault = tn_evaluate_constant_node(&o->inference, node);
  // This makes the results unknown again, since they may be half written.
  if (fault) TN_TRY(o->inference.after_node(&o->inference, node, fault));
  return fault ? TN_INVALID("it cannot be computed") : NULL;
}

// Weights are stored narrow on purpose, and runtimes look for the nodes that widen them.
static bool must_stay(const tn_optimizer *o, const tn_node *node) {
  if (tn_node_is(node, "QuantizeLinear") || tn_node_is(node, "DequantizeLinear")) return true;
  if (!tn_node_is(node, "Cast") && !tn_node_is(node, "CastLike")) return false;
  const tn_operand *input = tn_input_facts(o, node, 0);
  tn_dtype type = tn_result_facts(o, node)->type;
  // Runtimes differ in how they spell a number.
  if (type == TN_STRING && tn_dtype_classify(input->type) == TN_CLASS_FLOAT) return true;
  // Short lists of integers are sizes and axes, not weights.
  size_t most = tn_dtype_classify(type) == TN_CLASS_FLOAT ? 1 : TN_MAX_SYMBOLIC_ELEMENTS;
  return node->inputs.items[0]->weight && tn_operand_count(input) > most &&
         tn_dtype_bits(type) > tn_dtype_bits(input->type);
}

// Inference computes small results, and folding their readers would remove the node after all.
static tn_status hide_result(tn_optimizer *o, const tn_node *node) {
  tn_operand *facts;
  TN_TRY(tn_value_facts(&o->inference, node->outputs.items[0], &facts));
  facts->data = facts->tensor = NULL;
  return NULL;
}

static tn_status leave_pending(tn_optimizer *o, const tn_node *node) {
  int depth = 1;
  for (size_t i = 0; i < node->inputs.count; i++)
    if (node->inputs.items[i] && node->inputs.items[i]->producer)
      depth = TN_MAX(depth, 1 + tn_notes(o, node->inputs.items[i]).pending_depth);
  for (size_t i = 0; depth <= MAX_PENDING_DEPTH && i < node->outputs.count; i++) {
    if (!node->outputs.items[i]) continue;
    tn_value_notes notes = tn_notes(o, node->outputs.items[i]);
    notes.pending_depth = (uint8_t)depth;
    TN_TRY(tn_set_notes(o, node->outputs.items[i], notes));
  }
  return NULL;
}

// Whether a node whose sizes depend on its inputs' elements can be run just to learn them.
static bool is_worth_trying(const tn_optimizer *o, const tn_node *node) {
  if (!(tn_known_operation(&o->inference, node)->op->flags & TN_OPERATOR_DYNAMIC)) return false;
  for (size_t i = 0; i < node->inputs.count; i++)
    if (node->inputs.items[i] && tn_stored_size(tn_input_facts(o, node, i)) > MAX_PENDING_SIZE / 16)
      return false;
  return true;
}

tn_status tn_precompute(tn_optimizer *o, tn_node *node) {
  if (!tn_node_is_foldable(&o->inference, node)) return NULL;
  if (must_stay(o, node)) return hide_result(o, node);
  bool is_derived = follows_from_constants(o, node);
  if (!is_derived && !tn_outputs_are_known(&o->inference, node)) return NULL;
  int visits = MAX_VISITS;
  int64_t freed = freed_size(o, node, &visits);
  int64_t size = results_size(o, node);
  if (size < 0 ? is_worth_trying(o, node) : is_affordable(o, size - freed)) {
    // What fails here, such as an index out of range, is left for a run to report.
    tn_status fault = evaluate(o, node);
    if (fault) return tn_excuse(fault);
    size = results_size(o, node);
  }
  if (size < 0) return NULL;
  if (!tn_outputs_are_known(&o->inference, node) || !tn_afford(o, size - freed))
    return is_derived && size <= MAX_PENDING_SIZE ? leave_pending(o, node) : NULL;
  tn_retire(node);
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_value *output = node->outputs.items[i];
    if (output) TN_TRY(tn_value_set_tensor(output, tn_facts(o, output)->tensor));
  }
  return NULL;
}

static tn_status note_sparse_weights(tn_graph *graph, void *found) {
  *(bool *)found |= graph->sparse_weights.count > 0;
  return NULL;
}

tn_status tn_take_constant_branch(tn_optimizer *o, tn_node *node) {
  const uint8_t *condition = tn_node_is(node, "If") ? tn_input_facts(o, node, 0)->data : NULL;
  if (!condition) return NULL;
  tn_graph *branch = tn_node_attribute(node, *condition ? "then_branch" : "else_branch")->graph;
  bool has_sparse_weights = false;
  TN_TRY(tn_graph_visit_all(branch, note_sparse_weights, &has_sparse_weights));
  // A copy of the branch would not list them.
  if (has_sparse_weights) return NULL;
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i] && !tn_can_bypass(o, node->outputs.items[i])) return NULL;
  TN_TRY(tn_inline_body(&(tn_inlining){node, branch}));
  tn_retire(node);
  return NULL;
}

static bool only_repeats_or_moves(const tn_node *node) {
  static const char *const op_types[] = {"Expand",  "Tile",  "Reshape",   "Unsqueeze",
                                         "Squeeze", "Slice", "Transpose", "Gather"};
  for (size_t i = 0; i < TN_COUNT_OF(op_types); i++)
    if (tn_node_is(node, op_types[i])) return true;
  return false;
}

tn_status tn_uniform_value(tn_optimizer *o, const tn_value *value, double *number, bool *is) {
  *is = false;
  const tn_node *source = value->producer;
  for (int hops = 0; hops < 8 && tn_known_operation(&o->inference, source); hops++) {
    if (!only_repeats_or_moves(source)) break;
    value = source->inputs.items[0];
    source = value->producer;
  }
  tn_weight *weight = value->weight;
  if (tn_node_is(source, "ConstantOfShape") && tn_known_operation(&o->inference, source)) {
    const tn_attribute *attribute = tn_node_attribute(source, "value");
    *number = 0;
    *is = !attribute;
    weight = attribute ? attribute->tensor : NULL;
  }
  if (!weight) return NULL;
  tn_tensor *tensor = NULL;
  tn_status status = tn_weight_borrow(o->model, weight, &tensor);
  if (status) return tn_excuse(status);
  if (!tensor->count || tn_dtype_classify(tensor->type) == TN_CLASS_OTHER) return NULL;
  // This stops at the first difference, so it reads next to nothing of a real weight.
  size_t size = tn_dtype_size(tensor->type);
  if (memcmp(tensor->data, (char *)tensor->data + size, (tensor->count - 1) * size) != 0)
    return NULL;
  tn_wide first;
  memcpy(&first, tensor->data, size);
  *number = tn_element_real(tensor->type, &first, 0);
  *is = true;
  return NULL;
}
