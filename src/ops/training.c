// One step of Adagrad, Adam or Momentum.
//
// The inputs are the rate, the step's number, then lists of equal length: the tensors, their
// gradients and each kind of state. The outputs are the new tensors, then the new states.
#include <math.h>

#include "ops/helpers.h"

enum { RATE, STEP, FIRST_LIST };
enum { TENSOR, GRADIENT, FIRST_STATE, MAX_LISTS = FIRST_STATE + 2 };

typedef struct step_params {
  double alpha, beta, epsilon, decay, norm, norm_after;
  size_t tensors;  // The length of each list.
  int is_nesterov;
} step_params;

typedef struct optimizer {
  size_t lists;
  // Updates one element of each list, given the regularized gradient.
  void (*update)(const step_params *params, double rate, double step, double *elements);
} optimizer;

static void update_adagrad(const step_params *params, double rate, double step, double *elements) {
  double gradient = elements[GRADIENT];
  double squares = elements[FIRST_STATE] += gradient * gradient;
  elements[TENSOR] -=
      rate / (1 + step * params->decay) * gradient / (sqrt(squares) + params->epsilon);
}

static void update_adam(const step_params *params, double rate, double step, double *elements) {
  double gradient = elements[GRADIENT];
  double *mean = &elements[FIRST_STATE];
  double *squares = &elements[FIRST_STATE + 1];
  *mean = params->alpha * *mean + (1 - params->alpha) * gradient;
  *squares = params->beta * *squares + (1 - params->beta) * gradient * gradient;
  if (step > 0) rate *= sqrt(1 - pow(params->beta, step)) / (1 - pow(params->alpha, step));
  elements[TENSOR] -= rate * *mean / (sqrt(*squares) + params->epsilon);
  elements[TENSOR] *= 1 - params->norm_after;
}

static void update_momentum(const step_params *params, double rate, double step, double *elements) {
  double gradient = elements[GRADIENT];
  double *momentum = &elements[FIRST_STATE];
  *momentum = params->alpha * *momentum + (step > 0 ? params->beta : 1) * gradient;
  elements[TENSOR] -=
      rate * (params->is_nesterov ? gradient + params->alpha * *momentum : *momentum);
}

static tn_status decode_step(const tn_decoder *decoder, void *argument) {
  static const char *const modes[] = {"standard", "nesterov", NULL};
  step_params *params = argument;
  size_t lists = ((const optimizer *)decoder->op->detail)->lists;
  size_t inputs = decoder->node->inputs.count - FIRST_LIST;
  size_t outputs = decoder->node->outputs.count;
  if (inputs % lists || outputs != inputs / lists * (lists - 1))
    return TN_INVALID(
        "it has %zu inputs after R and T, and %zu outputs; expected %zu and %zu "
        "for each tensor",
        inputs, outputs, lists, lists - 1);
  *params = (step_params){tn_decode_float(decoder, "alpha", 0),
                          tn_decode_float(decoder, "beta", 0),
                          tn_decode_float(decoder, "epsilon", 0),
                          tn_decode_float(decoder, "decay_factor", 0),
                          tn_decode_float(decoder, "norm_coefficient", 0),
                          tn_decode_float(decoder, "norm_coefficient_post", 0),
                          inputs / lists};
  return tn_decode_choice(decoder, "mode", modes, &params->is_nesterov);
}

// Finds the inputs that an output depends on, by list, and returns the list that it renews.
// A state does not depend on the other state, whose shape may be larger.
static size_t find_sources(const tn_call *call, size_t output, const tn_operand **sources) {
  size_t lists = ((const optimizer *)call->op->detail)->lists;
  size_t tensors = ((const step_params *)call->params)->tensors;
  size_t renewed = output / tensors ? GRADIENT + output / tensors : TENSOR;
  for (size_t list = 0; list < lists; list++)
    if (renewed == TENSOR || list < FIRST_STATE || list == renewed)
      sources[list] = call->inputs[FIRST_LIST + list * tensors + output % tensors];
  return renewed;
}

static tn_status infer_step(const tn_call *call) {
  TN_TRY(tn_require_scalar(call, RATE));
  TN_TRY(tn_require_scalar(call, STEP));
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_operand *sources[MAX_LISTS] = {0};
    size_t renewed = find_sources(call, i, sources);
    call->outputs[i]->rank = 0;
    for (size_t list = 0; list < MAX_LISTS; list++) {
      if (!sources[list]) continue;
      if (list == renewed) call->outputs[i]->type = sources[list]->type;
      TN_TRY(tn_broadcast_into(call, call->outputs[i], sources[list]));
    }
  }
  return NULL;
}

static tn_status run_step(const tn_call *call) {
  const step_params *params = call->params;
  double rate = tn_element_real(call->inputs[RATE]->type, call->inputs[RATE]->data, 0);
  double step = tn_element_real(TN_INT64, call->inputs[STEP]->data, 0);
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_operand *output = call->outputs[i];
    const tn_operand *sources[MAX_LISTS] = {0};
    size_t renewed = find_sources(call, i, sources);
    for (size_t index = 0; index < tn_operand_count(output); index++) {
      double elements[MAX_LISTS] = {0};
      for (size_t list = 0; list < MAX_LISTS; list++)
        if (sources[list])
          elements[list] = tn_element_real(sources[list]->type, sources[list]->data,
                                           tn_broadcast_index(sources[list], output, index));
      elements[GRADIENT] += params->norm * elements[TENSOR];
      ((const optimizer *)call->op->detail)->update(params, rate, step, elements);
      tn_convert(TN_FLOAT64, &elements[renewed], output->type,
                 (char *)output->data + index * tn_dtype_size(output->type), 1);
    }
  }
  return NULL;
}

#define OPTIMIZER(name)                                                                      \
  TN_OPERATOR_IN("ai.onnx.preview.training", name, 1), TN_DECODER(decode_step, step_params), \
      .infer = infer_step, .run = run_step

static const tn_operator operators[] = {
    {OPTIMIZER("Adagrad"), .detail = &(const optimizer){FIRST_STATE + 1, update_adagrad}},
    {OPTIMIZER("Adam"), .detail = &(const optimizer){FIRST_STATE + 2, update_adam}},
    {OPTIMIZER("Momentum"), .detail = &(const optimizer){FIRST_STATE + 1, update_momentum}},
};
TN_FAMILY(tn_training_family, operators);
