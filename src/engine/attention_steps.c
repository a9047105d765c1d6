// The attention operators and rotary embedding. Their descriptors already say where the heads lie
// and check the lengths and positions, so the steps run those, with kernels and without copies.
#include "engine/descriptor_step.h"
#include "ops/contrib.h"

// The result follows input 0's layout. If a Transpose made the heads, the one back is then free.
static tn_status bind_heads(tn_binder *binder, const tn_group *group, const tn_call *call,
                            tn_descriptor_form form, bool *done) {
  const tn_view *first = &tn_operand_slot(call->inputs[0])->region.view;
  tn_axis_order order = tn_view_order(first);
  if (call->outputs[0]->rank == 4 && order.axes[3] == 3) form.order = &order;
  form.kernels = binder->kernels;
  *done = true;
  return tn_bind_descriptor_as(binder, group->head, call, &form);
}

// `others` has the inputs after the first three that may be strided: masks and caches.
static tn_status bind_attending(tn_binder *binder, const tn_group *group, const tn_call *call,
                                uint32_t others, bool *done) {
  uint32_t strided = TN_INPUT(0) | TN_INPUT(1) | TN_INPUT(2) | others;
  return bind_heads(binder, group, call, (tn_descriptor_form){"attention", NULL, strided}, done);
}

static tn_status bind_attention(tn_binder *binder, const tn_group *group, const tn_call *call,
                                bool *done) {
  enum { MASK = 3, PAST_KEY, PAST_VALUE };
  return bind_attending(binder, group, call,
                        TN_INPUT(MASK) | TN_INPUT(PAST_KEY) | TN_INPUT(PAST_VALUE), done);
}

static tn_status bind_grouped(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  enum { PAST_KEY = 3, PAST_VALUE, SCORE_BIAS = 10 };
  return bind_attending(binder, group, call,
                        TN_INPUT(PAST_KEY) | TN_INPUT(PAST_VALUE) | TN_INPUT(SCORE_BIAS), done);
}

static tn_status bind_multi_head(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  enum { VALUE = 2, BIAS, SCORE_BIAS = 5, PAST_KEY, PAST_VALUE };
  uint32_t others = TN_INPUT(SCORE_BIAS) | TN_INPUT(PAST_KEY) | TN_INPUT(PAST_VALUE);
  // Inputs that are packed together, or that get a bias, are read as dense.
  if (tn_input(call, BIAS) || !tn_input(call, VALUE))
    return bind_heads(binder, group, call, (tn_descriptor_form){"attention", NULL, others}, done);
  return bind_attending(binder, group, call, others, done);
}

// Few forms of it are not taken apart when compiling.
static tn_status bind_projecting(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  return bind_heads(binder, group, call, (tn_descriptor_form){"attention"}, done);
}

static tn_status bind_rotary(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  return bind_heads(binder, group, call, (tn_descriptor_form){"rotary", NULL, TN_INPUT(0)}, done);
}

const tn_fast_operator tn_attention_steps[] = {
    {"Attention", bind_attention},
    {"RotaryEmbedding", bind_rotary},
    {"Attention", bind_projecting, .domain = TN_CONTRIB_DOMAIN},
    {"GroupQueryAttention", bind_grouped, .domain = TN_CONTRIB_DOMAIN},
    {"MultiHeadAttention", bind_multi_head, .domain = TN_CONTRIB_DOMAIN},
    {"RotaryEmbedding", bind_rotary, .domain = TN_CONTRIB_DOMAIN},
    {0},
};
