// If and Loop. Scan is in scan.c; iteration.h has what the two loops share.
#include "ops/iteration.h"

typedef struct if_params {
  const tn_graph *branches[2];  // By the condition.
} if_params;

static tn_status decode_if(const tn_decoder *decoder, void *params) {
  static const char *const names[] = {"else_branch", "then_branch"};
  for (int i = 0; i < 2; i++)
    TN_TRY(tn_decode_body(decoder, names[i], 0, decoder->node->outputs.count,
                          &((if_params *)params)->branches[i]));
  return NULL;
}

static tn_status infer_if(const tn_call *call) {
  TN_TRY(tn_require_scalar(call, 0));
  if (!call->host->infer) return NULL;
  const tn_graph *const *branches = ((const if_params *)call->params)->branches;
  const uint8_t *condition = call->inputs[0]->data;
  tn_operand *results[2];
  tn_status failures[2] = {0};
  for (int i = 0; i < 2; i++) TN_TRY(TN_NEW(call->scratch, results[i], call->output_count));
  for (int i = 0; i < 2; i++)
    failures[i] = call->host->infer(call->host, branches[i], NULL, results[i]);
  // A branch may be written for shapes that never reach it. Its fault counts once it is taken.
  int chosen = condition ? *condition != 0 : failures[0] != NULL;
  if (failures[!chosen] && tn_status_code(failures[!chosen]) != TN_BAD_MODEL) chosen = !chosen;
  bool is_certain = condition || failures[!chosen];
  tn_status_free(failures[!chosen]);
  TN_TRY(failures[chosen]);
  for (size_t i = 0; i < call->output_count; i++) {
    tn_operand *output = call->outputs[i];
    *output = tn_without_elements(&results[chosen][i]);
    if (!is_certain)
      TN_TRY(tn_explain(tn_merge_facts(call, output, &results[!chosen][i], NULL),
                        "output %zu of its branches", i));
    output->varying = 0;
  }
  return NULL;
}

static tn_status run_if(const tn_call *call) {
  const tn_graph *branch =
      ((const if_params *)call->params)->branches[*(const uint8_t *)call->inputs[0]->data != 0];
  tn_tensor **results;
  TN_TRY(TN_NEW(call->scratch, results, call->output_count));
  TN_TRY(call->host->run(call->host, branch, NULL, results));
  tn_status status = NULL;
  for (size_t i = 0; i < call->output_count; i++) {
    if (!status) status = tn_share_output(call, i, results[i]);
    tn_tensor_release(results[i]);
  }
  return status;
}

// Loop's inputs are the trip count, the condition and the state. Its body takes the iteration's
// number, the condition and the state, and gives the condition, the state and the scanned values.
enum { COUNT, CONDITION, FIRST_STATE };

static tn_status decode_loop(const tn_decoder *decoder, void *params) {
  const tn_node *node = decoder->node;
  size_t states = TN_MAX(node->inputs.count, FIRST_STATE) - FIRST_STATE;
  if (node->outputs.count < states)
    return TN_INVALID("it carries %zu values but has %zu outputs", states, node->outputs.count);
  tn_iteration *loop = params;
  *loop = (tn_iteration){
      .state_count = states, .first_state_input = FIRST_STATE, .first_state_output = 1};
  return tn_decode_body(decoder, "body", FIRST_STATE + states, 1 + node->outputs.count,
                        &loop->body);
}

// The number and the condition are scalars, unless the body declares them with one axis.
static tn_operand control_facts(const tn_graph *body, size_t index) {
  const tn_type *type = body->inputs.items[index]->type;
  bool has_axis =
      type && type->tensor && type->tensor->shape && type->tensor->shape->dims.count == 1;
  return (tn_operand){index == COUNT ? TN_INT64 : TN_BOOL, has_axis, {1}};
}

// The number of iterations, if the condition plays no part.
static tn_status count_iterations(const tn_call *call, const tn_operand *goes_on, tn_dim *count) {
  const tn_graph *body = ((const tn_iteration *)call->params)->body;
  const tn_operand *condition = tn_input(call, CONDITION);
  const tn_value *returned = body->outputs.items[0]->value;
  // In a broken model, an Identity may read nothing, or its own result.
  for (size_t steps = body->model->node_count;
       steps && returned && tn_node_is(returned->producer, "Identity"); steps--)
    returned = tn_node_input(returned->producer, 0);
  bool stays_true = returned == body->inputs.items[CONDITION]->value ||
                    (goes_on->data && *(uint8_t *)goes_on->data);
  tn_ints trips = {0};
  if (tn_input(call, COUNT) &&
      (!condition || (stays_true && condition->data && *(uint8_t *)condition->data)))
    TN_TRY(tn_operand_ints(call, call->inputs[COUNT], &trips));
  *count = trips.items && trips.count == 1 && trips.items[0] <= INT32_MAX
               ? tn_dim_max(call->symbols, trips.items[0], 0)
               : tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

static tn_status infer_loop(const tn_call *call) {
  TN_TRY(tn_require_scalar(call, COUNT));
  TN_TRY(tn_require_scalar(call, CONDITION));
  if (!call->host->infer) return NULL;
  const tn_iteration *loop = call->params;
  tn_operand *inputs;
  tn_operand *outputs;
  TN_TRY(TN_NEW(call->scratch, inputs, loop->body->inputs.count));
  for (size_t i = 0; i < FIRST_STATE; i++) inputs[i] = control_facts(loop->body, i);
  TN_TRY(tn_infer_iterations(call, loop, call->inputs + TN_MIN(FIRST_STATE, call->input_count),
                             inputs, &outputs));
  if (outputs[0].type && outputs[0].type != TN_BOOL)
    return TN_INVALID("its body's condition is %s; expected bool", tn_type_text(&outputs[0]).chars);
  tn_dim count;
  TN_TRY(count_iterations(call, &outputs[0], &count));
  for (size_t i = loop->state_count; i < call->output_count; i++)
    TN_TRY(tn_describe_stack(&outputs[1 + i], 0, count, call->outputs[i]));
  return NULL;
}

// The body may keep the number. Only then does the next iteration need a new tensor.
static tn_status set_controls(const tn_call *call, tn_iterator *iterator, int64_t number) {
  for (size_t i = 0; i < FIRST_STATE; i++) {
    tn_tensor **control = &iterator->inputs[i];
    if (*control && i == CONDITION) continue;
    if (!*control || (*control)->references > 1) {
      tn_operand facts = control_facts(iterator->loop->body, i);
      tn_tensor_release(*control);
      TN_TRY(tn_tensor_create((tn_context *)call->scratch->context, facts.type, facts.rank,
                              facts.dims, control));
    }
    if (i == COUNT)
      *(int64_t *)(*control)->data = number;
    else
      *(uint8_t *)(*control)->data = true;
  }
  return NULL;
}

static tn_status run_loop(const tn_call *call) {
  const tn_iteration *loop = call->params;
  const tn_operand *condition = tn_input(call, CONDITION);
  int64_t trips = tn_input(call, COUNT) ? *(const int64_t *)call->inputs[COUNT]->data : INT64_MAX;
  tn_iterator *iterator;
  TN_TRY(tn_start_iterations(call, loop, &iterator));
  for (size_t i = 0; i < loop->state_count; i++)
    iterator->inputs[FIRST_STATE + i] = tn_tensor_retain(call->inputs[FIRST_STATE + i]->tensor);
  bool goes_on = !condition || *(const uint8_t *)condition->data;
  for (int64_t number = 0; goes_on && number < trips; number++) {
    TN_TRY(set_controls(call, iterator, number));
    TN_TRY(tn_iterate(call, iterator));
    const tn_tensor *returned = iterator->outputs[0];
    if (returned->type != TN_BOOL || returned->count != 1)
      return TN_INVALID("its body's condition is %s %s; expected one bool",
                        tn_dtype_name(returned->type),
                        tn_dims_text(returned->rank, returned->dims).chars);
    // A count without a condition is a for loop. With neither, only the body can end it.
    goes_on = *(const uint8_t *)returned->data || (!condition && tn_input(call, COUNT));
  }
  for (size_t i = 0; i < call->output_count; i++)
    TN_TRY(i < loop->state_count ? tn_final_state(call, iterator, i)
                                 : tn_stack_output(call, iterator, i, 0, false));
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("If", 1), TN_DECODER(decode_if, if_params), .infer = infer_if, .run = run_if,
     .flags = TN_CONTROL_FLOW},
    {TN_OPERATOR("Loop", 1), TN_DECODER(decode_loop, tn_iteration), .infer = infer_loop,
     .run = run_loop, .flags = TN_CONTROL_FLOW},
};
TN_FAMILY(tn_control_family, operators);
