// LinearAttention: each head's state is a matrix that every token decays, updates and reads.
#include <math.h>

#include "ops/heads.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };
enum { OUTPUT, PRESENT, STATES };

typedef struct linear_params {
  int64_t query_heads, key_heads, state_heads;
  double scale;  // 0 for 1 / sqrt(key size).
} linear_params;

static tn_status decode_linear(const tn_decoder *decoder, void *argument) {
  // A bit for the decay, and the next for beta.
  static const char *const rules[] = {"linear", "gated", "delta", "gated_delta", NULL};
  linear_params *params = argument;
  int rule;
  TN_TRY(tn_decode_choice(decoder, "update_rule", rules, &rule));
  for (size_t i = DECAY; i <= BETA; i++) {
    bool is_needed = rule >> (i - DECAY) & 1;
    if (is_needed != (tn_node_input(decoder->node, i) != NULL))
      return TN_INVALID("the update rule '%s' %s input '%s'", rules[rule],
                        is_needed ? "needs the" : "takes no", decoder->schema->inputs[i].name);
  }
  params->scale = tn_decode_float(decoder, "scale", 0);
  TN_TRY(tn_decode_head_count(decoder, "q_num_heads", &params->query_heads));
  TN_TRY(tn_decode_head_count(decoder, "kv_num_heads", &params->key_heads));
  if (tn_node_attribute(decoder->node, "v_num_heads"))
    TN_TRY(tn_decode_head_count(decoder, "v_num_heads", &params->state_heads));
  if (params->state_heads && params->query_heads != params->key_heads)
    return TN_INVALID("it has v_num_heads, so its q_num_heads and kv_num_heads must be equal");
  if (!params->state_heads) params->state_heads = params->key_heads;
  TN_TRY(tn_require_head_groups(params->state_heads, params->key_heads));
  return tn_require_head_groups(params->query_heads, params->key_heads);
}

// A gate has either of two widths for each token.
static tn_status check_gate(const tn_call *call, size_t index, const tn_head_shape *value,
                            tn_dim other_width) {
  const tn_operand *gate = tn_input(call, index);
  bool is_other = gate && gate->rank == 3 && !tn_dims_differ(gate->dims[2], other_width);
  return tn_require_dims(
      call, index, TN_DIMS(value->batch, value->length, is_other ? other_width : value->heads));
}

static tn_status infer_linear(const tn_call *call) {
  const linear_params *params = call->params;
  tn_symbols *symbols = call->symbols;
  tn_head_shape query;
  tn_head_shape value;
  for (size_t i = QUERY; i <= VALUE; i++) TN_TRY(tn_require_rank(call, i, 3, 3));
  TN_TRY(tn_split_heads(call, QUERY, params->query_heads, &query));
  TN_TRY(tn_split_heads(call, VALUE, params->state_heads, &value));
  if (!query.size || !value.size) return TN_INVALID("its heads have no elements");
  tn_dim batch = query.batch;
  tn_dim key_width = tn_dim_mul(symbols, params->key_heads, query.size);
  TN_TRY(tn_require_dims(call, KEY, TN_DIMS(batch, query.length, key_width)));
  TN_TRY(tn_require_dims(call, VALUE, TN_DIMS(batch, query.length, call->inputs[VALUE]->dims[2])));
  TN_TRY(tn_require_dims(call, PAST, TN_DIMS(batch, value.heads, query.size, value.size)));
  TN_TRY(check_gate(call, DECAY, &value, tn_dim_mul(symbols, value.heads, query.size)));
  TN_TRY(check_gate(call, BETA, &value, 1));
  tn_head_shape output = {batch, TN_MAX(query.heads, value.heads), query.length, value.size};
  tn_join_heads(call, &output, 3, call->outputs[OUTPUT]);
  tn_assign_dims(call->outputs[PRESENT], TN_DIMS(batch, value.heads, query.size, value.size));
  if (call->output_count > STATES)
    tn_assign_dims(call->outputs[STATES],
                   TN_DIMS(batch, query.length, value.heads, query.size, value.size));
  for (size_t i = PRESENT; i < call->output_count; i++)
    call->outputs[i]->type = call->inputs[tn_input(call, PAST) ? PAST : QUERY]->type;
  return NULL;
}

typedef struct linear_job {
  const tn_call *call;
  size_t key_size, value_size;
  const double *inputs[BETA + 1];  // Apart from the past.
  double *states;                  // [batch, head, key element, value element]
  double *vectors;                 // Room for one value for each state.
} linear_job;

// An input's elements for one token, counted through the batch.
static const double *token_of(const linear_job *job, size_t input, size_t token) {
  return job->inputs[input] + token * (size_t)job->call->inputs[input]->dims[2];
}

// result = scale * x^T state
static void read_state(const linear_job *job, const double *state, const double *x, double scale,
                       double *restrict result) {
  for (size_t j = 0; j < job->value_size; j++) result[j] = 0;
  for (size_t i = 0; i < job->key_size; i++)
    for (size_t j = 0; j < job->value_size; j++) result[j] += x[i] * state[i * job->value_size + j];
  for (size_t j = 0; j < job->value_size; j++) result[j] *= scale;
}

static void update_state(const linear_job *job, size_t token, size_t head, double *state,
                         double *vector) {
  const linear_params *params = job->call->params;
  const tn_operand *decay = tn_input(job->call, DECAY);
  const tn_operand *beta = tn_input(job->call, BETA);
  size_t key_head = head / (size_t)(params->state_heads / params->key_heads);
  const double *key = token_of(job, KEY, token) + key_head * job->key_size;
  const double *update = token_of(job, VALUE, token) + head * job->value_size;
  for (size_t i = 0; decay && i < job->key_size; i++) {
    size_t gate = decay->dims[2] == params->state_heads ? head : head * job->key_size + i;
    double factor = exp(token_of(job, DECAY, token)[gate]);
    for (size_t j = 0; j < job->value_size; j++) state[i * job->value_size + j] *= factor;
  }
  if (beta) {
    double rate = token_of(job, BETA, token)[beta->dims[2] == 1 ? 0 : head];
    read_state(job, state, key, 1, vector);
    for (size_t j = 0; j < job->value_size; j++) vector[j] = rate * (update[j] - vector[j]);
    update = vector;
  }
  for (size_t i = 0; i < job->key_size; i++)
    for (size_t j = 0; j < job->value_size; j++)
      state[i * job->value_size + j] += key[i] * update[j];
}

// Writes block number `index` of an output that is cut into blocks of `count` elements.
static void store_block(const tn_operand *output, size_t index, size_t count,
                        const double *values) {
  tn_convert(TN_FLOAT64, values, output->type,
             (char *)output->data + index * count * tn_dtype_size(output->type), count);
}

static void run_states(const void *argument, size_t begin, size_t end) {
  const linear_job *job = argument;
  const tn_call *call = job->call;
  const linear_params *params = call->params;
  size_t heads = (size_t)params->state_heads;
  size_t output_heads = TN_MAX((size_t)params->query_heads, heads);
  size_t readers = output_heads / heads;
  size_t length = (size_t)call->inputs[QUERY]->dims[1];
  size_t state_size = job->key_size * job->value_size;
  double scale = params->scale != 0 ? params->scale : 1 / sqrt((double)job->key_size);
  for (size_t index = begin; index < end; index++) {
    size_t head = index % heads;
    double *state = job->states + index * state_size;
    double *vector = job->vectors + index * job->value_size;
    for (size_t token = index / heads * length; token < (index / heads + 1) * length; token++) {
      update_state(job, token, head, state, vector);
      if (call->output_count > STATES)
        store_block(call->outputs[STATES], token * heads + head, state_size, state);
      for (size_t reader = head * readers; reader < (head + 1) * readers; reader++) {
        size_t query_head = reader / (output_heads / (size_t)params->query_heads);
        read_state(job, state, token_of(job, QUERY, token) + query_head * job->key_size, scale,
                   vector);
        store_block(call->outputs[OUTPUT], token * output_heads + reader, job->value_size, vector);
      }
    }
  }
}

static tn_status run_linear(const tn_call *call) {
  const tn_operand *present = call->outputs[PRESENT];
  const tn_operand *past = tn_input(call, PAST);
  linear_job job = {call, (size_t)present->dims[2], (size_t)present->dims[3]};
  size_t states = tn_operand_span(present, 0, 2);
  for (size_t i = QUERY; i <= BETA; i++)
    if (i != PAST) TN_TRY(tn_widen_input(call, tn_input(call, i), TN_FLOAT64, &job.inputs[i]));
  TN_TRY(tn_wide_output(call, present, &job.states));
  TN_TRY(TN_NEW(call->scratch, job.vectors, states * job.value_size));
  if (past) tn_convert(past->type, past->data, TN_FLOAT64, job.states, tn_operand_count(past));
  double cycles =
      2.0 * (double)call->inputs[QUERY]->dims[1] * (double)(job.key_size * job.value_size);
  tn_parallel_ranges(call->team, states, cycles, run_states, &job);
  tn_narrow_output(present, TN_FLOAT64, job.states);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("LinearAttention", 27), TN_DECODER(decode_linear, linear_params),
     .infer = infer_linear, .run = run_linear},
};
TN_FAMILY(tn_linear_attention_family, operators);
