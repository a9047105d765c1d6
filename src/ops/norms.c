#include "ops/norms.h"

#include <math.h>

#include "ops/elementwise.h"
#include "ops/functions.h"
#include "ops/reduce.h"

static tn_status decode_lp_norm(const tn_decoder *decoder, void *params) {
  int64_t power = tn_decode_int(decoder, "p", 2);
  *(tn_lp_params *)params = (tn_lp_params){tn_decode_int(decoder, "axis", -1), (double)power};
  return power == 1 || power == 2 ? NULL
                                  : TN_INVALID("its p is %" PRId64 "; expected 1 or 2", power);
}

static tn_status infer_lp_norm(const tn_call *call) {
  int axis;
  TN_TRY(
      tn_normalize_axis(((const tn_lp_params *)call->params)->axis, call->inputs[0]->rank, &axis));
  return tn_infer_same_shape(call);
}

TN_FORMULA(divide_by_norm, real, real, y == 0 ? 0 : x / y)

static tn_status run_lp_norm(const tn_call *call) {
  const tn_lp_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(params->axis, input->rank);
  size_t length = (size_t)input->dims[axis];
  tn_operand norms = {.type = TN_FLOAT64};
  tn_drop_axes(&norms, input, 1U << axis, true);
  const double *lines;
  TN_TRY(tn_gather_lines(call, input, 1U << axis, TN_FLOAT64, &lines));
  TN_TRY(tn_wide_output(call, &norms, &norms.data));
  for (size_t i = 0; i < tn_operand_count(&norms); i++)
    ((double *)norms.data)[i] = tn_norm(lines + i * length, length, params->power);
  tn_apply_formula(call, divide_by_norm, TN_FLOAT64, (const tn_operand *[]){input, &norms}, 2,
                   call->outputs[0]);
  return NULL;
}

static tn_status decode_response(const tn_decoder *decoder, void *params) {
  int64_t size = tn_decode_int(decoder, "size", 0);
  *(tn_response_params *)params = (tn_response_params){tn_decode_float(decoder, "alpha", 0),
                                                       tn_decode_float(decoder, "beta", 0),
                                                       tn_decode_float(decoder, "bias", 0), size};
  return size > 0 ? NULL : TN_INVALID("its size is %" PRId64 "; expected 1 or more", size);
}

static tn_status infer_response(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  return tn_infer_same_shape(call);
}

typedef struct response_job {
  const tn_response_params *params;
  size_t channels, plane;
  const double *x;
  double *y;
} response_job;

static void normalize_responses(const void *argument, size_t begin, size_t end) {
  const response_job *job = argument;
  const tn_response_params *params = job->params;
  for (size_t own = begin; own < end; own++) {
    size_t channel = own % job->channels;
    size_t first = own - TN_MIN(channel, (size_t)(params->size - 1) / 2);
    size_t last = own + TN_MIN(job->channels - 1 - channel, (size_t)params->size / 2);
    double *y = job->y + own * job->plane;
    for (size_t near = first; near <= last; near++) {
      const double *x = job->x + near * job->plane;
      for (size_t i = 0; i < job->plane; i++) y[i] += x[i] * x[i];
    }
    for (size_t i = 0; i < job->plane; i++)
      y[i] = job->x[own * job->plane + i] /
             pow(params->bias + params->alpha / (double)params->size * y[i], params->beta);
  }
}

static tn_status run_response(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  response_job job = {call->params, (size_t)input->dims[1], tn_operand_span(input, 2, input->rank)};
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &job.x));
  TN_TRY(tn_wide_output(call, input, &job.y));
  tn_parallel_ranges(call->team, tn_operand_span(input, 0, 2), 50 * (double)job.plane,
                     normalize_responses, &job);
  tn_narrow_output(call->outputs[0], TN_FLOAT64, job.y);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("LpNormalization", 1), TN_DECODER(decode_lp_norm, tn_lp_params),
     .infer = infer_lp_norm, .run = run_lp_norm},
    {TN_OPERATOR("LRN", 1), TN_DECODER(decode_response, tn_response_params),
     .infer = infer_response, .run = run_response},
};
TN_FAMILY(tn_norms_family, operators);
