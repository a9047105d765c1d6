#include "commands/self_check_state.h"

#include "graph/constant.h"
#include "graph/declared.h"
#include "graph/edit.h"
#include "measure/pairing.h"
#include "tensor/convert.h"

enum {
  MAX_PROBES = 8,  // Per output.
  ASSUMED_SIZE = 32,
  // Inputs times weights is a rough bound on the multiplications.
  MAX_SMALL_WORK = 1 << 24,
  SMALL_NODE_WORK = 1 << 10,  // Less than the engine spends on compiling a node.
};

static tn_status freeze(tn_graph *graph, const tn_named_tensor *frozen) {
  tn_value *input = tn_graph_find(graph, frozen->name);
  if (input) return tn_value_set_tensor(input, frozen->tensor);
  return tn_fail(TN_BAD_ARGUMENT, "the model has no input named '%s'", frozen->name);
}

tn_status tn_self_check_prepare(tn_self_checker *checker, int side) {
  tn_subject *subject = &checker->subjects[side];
  TN_TRY(tn_subject_prepare(checker->models[side], NULL, subject));
  for (size_t i = 0; side == TN_ORIGINAL && i < checker->options->frozen_count; i++)
    TN_TRY(freeze(subject->model->graph, &checker->options->frozen[i]));
  return NULL;
}

static const tn_tensor *frozen_tensor(const tn_self_check_options *options, const tn_port *input) {
  for (size_t i = 0; i < options->frozen_count; i++)
    if (!strcmp(options->frozen[i].name, input->value->name)) return options->frozen[i].tensor;
  return NULL;
}

// The other inputs must agree with a frozen one's sizes.
static tn_status leave_out_frozen(tn_self_checker *checker) {
  tn_port_list *inputs = &checker->inputs[TN_ORIGINAL];
  size_t kept = 0;
  for (size_t i = 0; i < inputs->count; i++) {
    const tn_tensor *frozen = frozen_tensor(checker->options, inputs->items[i]);
    const tn_declared_shape *shape = tn_declared_shape_of(inputs->items[i]->type);
    if (!frozen) inputs->items[kept++] = inputs->items[i];
    if (!frozen || !shape || shape->dims.count != (size_t)frozen->rank) continue;
    for (int j = 0; j < frozen->rank; j++)
      TN_TRY(tn_trial_fix_size(&checker->maker, shape->dims.items[j], frozen->dims[j]));
  }
  inputs->count = kept;
  return NULL;
}

static tn_status pair_inputs(tn_self_checker *checker) {
  tn_arena *arena = &checker->arena;
  const tn_port_list *before = &checker->inputs[TN_ORIGINAL];
  const tn_port_list *after = &checker->inputs[TN_CHANGED];
  checker->maker = (tn_trial_maker){arena, before};
  for (int side = 0; side < 2; side++)
    TN_TRY(tn_list_fed_inputs(arena, checker->models[side]->graph, &checker->inputs[side]));
  TN_TRY(leave_out_frozen(checker));
  TN_TRY(tn_pair_ports(arena, after, before, checker->options->pair_by_position,
                       &checker->input_sources));
  for (size_t i = 0; i < after->count; i++) {
    size_t source = checker->input_sources[i];
    if (source == TN_UNPAIRED)
      return tn_fail(TN_BAD_MODEL, "the result has an input '%s' that the original lacks",
                     after->items[i]->value->name);
    TN_TRY(tn_trial_constrain(&checker->maker, source, after->items[i]->type));
  }
  return NULL;
}

// Sessions outlast the subjects, so the names are copied.
static tn_status watch(tn_self_checker *checker, tn_value *const *values, bool is_probe) {
  tn_watched_value watched = {.is_probe = is_probe};
  for (int side = 0; side < 2; side++) {
    TN_TRY(tn_arena_format(&checker->arena, &watched.names[side], "%s", values[side]->name));
    watched.traits =
        tn_merge_traits(watched.traits, tn_subject_traits(&checker->subjects[side], values[side]));
  }
  TN_APPEND(&checker->arena, checker->watched, watched);
  return NULL;
}

static tn_status add_probes(tn_self_checker *checker, tn_value *const *outputs) {
  static const char *const hiding[] = {"ArgMax",     "ArgMin",  "Concat",
                                       "LogSoftmax", "Sigmoid", "Softmax"};
  const tn_node *before = tn_computing_node(outputs[TN_ORIGINAL]);
  const tn_node *after = tn_computing_node(outputs[TN_CHANGED]);
  if (!tn_node_is_among(before, hiding, TN_COUNT_OF(hiding)) || !tn_node_is(after, before->op_type))
    return NULL;
  size_t output = checker->watched.count - 1;
  for (size_t i = 0; i < TN_MIN(before->inputs.count, MAX_PROBES); i++) {
    tn_value *pair[] = {tn_node_input(before, i), tn_node_input(after, i)};
    if (!pair[0] || !pair[1] || !pair[0]->producer || strcmp(pair[0]->name, pair[1]->name) != 0)
      continue;
    if (tn_node_is(before, "Softmax")) checker->watched.items[output].logits = output + 1;
    TN_TRY(watch(checker, pair, true));
  }
  return NULL;
}

static tn_status pair_outputs(tn_self_checker *checker) {
  const tn_port_list *before = &checker->subjects[TN_ORIGINAL].model->graph->outputs;
  const tn_port_list *after = &checker->subjects[TN_CHANGED].model->graph->outputs;
  bool by_position = checker->options->pair_by_position;
  size_t *positions;
  TN_TRY(tn_pair_ports(&checker->arena, before, after, by_position, &positions));
  for (size_t i = 0; i < before->count; i++) {
    if (positions[i] == TN_UNPAIRED)
      return tn_fail(TN_BAD_MODEL, "the result lacks the output '%s'",
                     before->items[i]->value->name);
    tn_value *pair[] = {before->items[i]->value, after->items[positions[i]]->value};
    TN_TRY(watch(checker, pair, false));
    if (!by_position) TN_TRY(add_probes(checker, pair));
  }
  return NULL;
}

// A node that holds no constant counts as one weight.
static tn_status add_weights(tn_graph *graph, void *state) {
  size_t *total = state;
  for (size_t i = 0; i < graph->weights.count; i++) {
    tn_constant weight = tn_constant_of_weight(graph->weights.items[i]);
    *total = tn_size_add(*total, tn_constant_count(&weight));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_numbers shape =
        tn_stored_numbers(tn_node_is(node, "ConstantOfShape") ? tn_node_input(node, 0) : NULL);
    tn_constant constant;
    size_t count = tn_constant_of_node(node, &constant) ? tn_constant_count(&constant) : 1;
    for (size_t j = 0; j < shape.count; j++)
      count = tn_size_mul(count, (size_t)tn_element_integer(shape.type, shape.data, j));
    *total = tn_size_add(*total, count);
  }
  return NULL;
}

static tn_status judge_size(tn_self_checker *checker) {
  size_t weights = 0;
  size_t elements = 1;
  TN_TRY(tn_graph_visit_all(checker->subjects[TN_ORIGINAL].model->graph, add_weights, &weights));
  for (int side = 0; side < 2; side++) {
    for (size_t i = 0; i < checker->inputs[side].count; i++) {
      const tn_declared_shape *shape = tn_declared_shape_of(checker->inputs[side].items[i]->type);
      size_t count = 1;
      for (size_t j = 0; shape && j < shape->dims.count; j++) {
        int64_t size = shape->dims.items[j]->size.value;
        count = tn_size_mul(count, size > 0 ? (size_t)size : j ? ASSUMED_SIZE : 2);
      }
      elements = tn_size_add(elements, count);
    }
  }
  size_t node_count = checker->subjects[TN_ORIGINAL].model->node_count;
  checker->is_small =
      tn_size_mul(weights, elements) <= TN_MAX(MAX_SMALL_WORK, node_count * SMALL_NODE_WORK);
  return NULL;
}

tn_status tn_self_check_pair(tn_self_checker *checker) {
  uint64_t signature = checker->subjects[TN_ORIGINAL].random_signature;
  checker->is_random = signature != 0;
  checker->draws_alike = signature == checker->subjects[TN_CHANGED].random_signature;
  TN_TRY(pair_inputs(checker));
  TN_TRY(pair_outputs(checker));
  return judge_size(checker);
}

tn_status tn_self_check_open(tn_self_checker *checker, int side, bool node_by_node) {
  tn_session_free(checker->session);
  checker->session = NULL;
  checker->open_side = side;
  if (!checker->subjects[side].model) TN_TRY(tn_self_check_prepare(checker, side));
  const char **names;
  TN_TRY(TN_NEW(&checker->arena, names, checker->watched.count));
  for (size_t i = 0; i < checker->watched.count; i++)
    names[i] = checker->watched.items[i].names[side];
  tn_session_options options = {
      .outputs = names, .output_count = checker->watched.count, .node_by_node = node_by_node};
  return tn_subject_open(&checker->subjects[side], &options, true, &checker->session);
}

tn_status tn_self_check_run(tn_self_checker *checker, tn_tensor *const *inputs,
                            tn_tensor ***results) {
  if (checker->open_side == TN_CHANGED) {
    tn_tensor **arranged;
    TN_TRY(TN_NEW(&checker->arena, arranged, checker->inputs[TN_CHANGED].count));
    for (size_t i = 0; i < checker->inputs[TN_CHANGED].count; i++)
      arranged[i] = inputs[checker->input_sources[i]];
    inputs = arranged;
  }
  return tn_run_into(checker->session, inputs, NULL, &checker->arena, results);
}

void tn_self_checker_free(tn_self_checker *checker) {
  tn_session_free(checker->session);
  for (int side = 0; side < 2; side++) tn_subject_free(&checker->subjects[side]);
  tn_arena_free(&checker->arena);
}
