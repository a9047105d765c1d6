// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is the same after a LogSoftmax.
#include "ops/composition.h"
#include "ops/softmax.h"

enum { SCORES, LABELS, WEIGHTS };
enum { KEEP_ALL, SUM, MEAN };

typedef struct loss_params {
  int reduction;
  bool has_ignored_label;
  int64_t ignored_label;
} loss_params;

static tn_status decode_loss(const tn_decoder *decoder, void *argument) {
  static const char *const reductions[] = {"none", "sum", "mean", NULL};
  loss_params *params = argument;
  params->has_ignored_label = tn_node_attribute(decoder->node, "ignore_index");
  params->ignored_label = tn_decode_int(decoder, "ignore_index", 0);
  return tn_decode_choice(decoder, "reduction", reductions, &params->reduction);
}

static tn_status infer_loss(const tn_call *call) {
  const tn_operand *scores = call->inputs[SCORES];
  tn_operand *loss = call->outputs[0];
  TN_TRY(tn_require_rank(call, SCORES, 2, TN_MAX_RANK));
  tn_drop_axes(loss, scores, 1U << 1, false);
  TN_TRY(tn_require_dims(call, LABELS, loss->rank, loss->dims));
  if (((const loss_params *)call->params)->reduction != KEEP_ALL) loss->rank = 0;
  if (call->output_count > 1) tn_copy_shape(call->outputs[1], scores);
  return tn_require_dims(call, WEIGHTS, TN_DIMS(scores->dims[1]));
}

static tn_status compute_loss(const tn_call *call, const tn_operand *logarithms) {
  const loss_params *params = call->params;
  const tn_operand *labels = call->inputs[LABELS];
  int64_t classes = logarithms->dims[1];
  size_t plane = tn_operand_span(logarithms, 2, logarithms->rank);
  const double *weights;
  double *losses;
  TN_TRY(tn_widen_input(call, tn_input(call, WEIGHTS), TN_FLOAT64, &weights));
  TN_TRY(tn_wide_output(call, call->outputs[0], &losses));
  double total_weight = 0;
  for (size_t i = 0; i < tn_operand_count(labels); i++) {
    int64_t label = tn_element_integer(labels->type, labels->data, i);
    if (params->has_ignored_label && label == params->ignored_label) continue;
    TN_TRY(tn_check_within("a label", label, 0, classes - 1));
    size_t index = (i / plane * (size_t)classes + (size_t)label) * plane + i % plane;
    double weight = weights ? weights[label] : 1;
    losses[params->reduction == KEEP_ALL ? i : 0] -=
        weight * tn_element_real(logarithms->type, logarithms->data, index);
    total_weight += weight;
  }
  if (params->reduction == MEAN) losses[0] /= total_weight;
  tn_narrow_output(call->outputs[0], TN_FLOAT64, losses);
  return NULL;
}

static tn_status run_likelihood(const tn_call *call) {
  return compute_loss(call, call->inputs[SCORES]);
}

static tn_status run_cross_entropy(const tn_call *call) {
  tn_operand logarithms = {.type = TN_FLOAT64};
  tn_part log_softmax = {"LogSoftmax", {call->inputs[SCORES]}, &(tn_softmax_params){.axis = 1}};
  TN_TRY(tn_run_part(call, &log_softmax, &logarithms));
  if (call->output_count > 1) tn_narrow_output(call->outputs[1], TN_FLOAT64, logarithms.data);
  return compute_loss(call, &logarithms);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("NegativeLogLikelihoodLoss", 12), TN_DECODER(decode_loss, loss_params),
     .infer = infer_loss, .run = run_likelihood},
    {TN_OPERATOR("SoftmaxCrossEntropyLoss", 12), TN_DECODER(decode_loss, loss_params),
     .infer = infer_loss, .run = run_cross_entropy},
};
TN_FAMILY(tn_loss_family, operators);
