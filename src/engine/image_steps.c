// Operators on feature maps. Each writes the layout that it reads, channels-last or any other.
#include "engine/chain_steps.h"
#include "kernels/image.h"
#include "ops/blocks.h"
#include "ops/normalization.h"
#include "ops/norms.h"
#include "ops/pad.h"
#include "ops/resize.h"

// Fewer channels than this are a picture, whose next reader is unlikely to want them innermost.
enum { FEW_CHANNELS = 8 };

static tn_axis_order order_of(const tn_operand *input) {
  return tn_view_order(&tn_operand_slot(input)->region.view);
}

static tn_status run_response(const void *state, void *const *memory,
                              const tn_step_context *context) {
  tn_respond(state, context->team, memory[1], memory[0]);
  return NULL;
}

static tn_status bind_response(tn_binder *binder, const tn_group *group, const tn_call *call,
                               bool *done) {
  const tn_response_params *params = call->params;
  tn_axis_order order = order_of(call->inputs[0]);
  tn_region regions[2];
  tn_response_plan *plan;
  TN_TRY(tn_arrange_input(binder, call->inputs[0], order, &regions[1]));
  TN_TRY(tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]));
  TN_TRY(TN_NEW(binder->kept, plan, 1));
  *plan = (tn_response_plan){
      binder->kernels,
      {(float)params->bias, (float)(params->alpha / (double)params->size), (float)params->beta},
      (size_t)params->size,
      tn_lines_along(&regions[1].view, order, 1)};
  *done = true;
  return tn_add_kernel_step(binder, "response_norm", run_response, plan, regions, 2);
}

static tn_status run_group_factors(const void *state, void *const *memory,
                                   const tn_step_context *context) {
  tn_find_group_factors(state, context->team, memory[1], memory[2], memory[3], memory[0]);
  return NULL;
}

// One step finds each channel's factors. Applying them starts a chain, which the links continue.
static tn_status bind_group_norm(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_axis_order order = tn_operand_slot(input)->region.view.strides[1] == 1
                            ? tn_order_channels_last(input->rank)
                            : tn_order_row_major();
  tn_region regions[TN_MAX_STREAMS];
  TN_TRY(tn_arrange_input(binder, input, order, &regions[1]));
  for (size_t i = 1; i <= 2; i++)
    TN_TRY(tn_arrange_input(binder, call->inputs[i], tn_order_row_major(), &regions[1 + i]));
  size_t channels = (size_t)input->dims[1];
  size_t groups = params->groups ? (size_t)params->groups : channels;
  tn_group_norm *norm;
  TN_TRY(TN_NEW(binder->kept, norm, 1));
  *norm = (tn_group_norm){binder->kernels, groups, channels / groups, params->scales_groups,
                          (float)params->epsilon};
  tn_lay_out_lines(&regions[1].view, order, ~3U, &norm->layout);
  tn_cut_long_lines(&norm->layout);
  tn_view view = tn_view_dense(1, &(int64_t){(int64_t)tn_group_norm_floats(norm)});
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, &regions[0]));
  TN_TRY(tn_add_kernel_step(binder, "moments", run_group_factors, norm, regions, 4));

  int64_t dims[TN_MAX_RANK] = {input->dims[0], input->dims[1]};
  for (int i = 2; i < input->rank; i++) dims[i] = 1;
  for (int i = 0; i < TN_GROUP_FACTORS; i++) {
    regions[2 + i] = (tn_region){regions[0].storage, TN_FLOAT32, tn_view_dense(input->rank, dims)};
    regions[2 + i].view.offset = i * dims[0] * dims[1];
  }
  tn_chain chain = {
      TN_GROUP_FACTORS,
      {{TN_LINK_SUB, .stream = 2}, {TN_LINK_MUL, .stream = 3}, {TN_LINK_ADD, .stream = 4}}};
  *done = true;
  return tn_end_with_chain(binder, group, &chain, regions, 2 + TN_GROUP_FACTORS);
}

typedef struct pad_step {
  tn_pad pad;
  tn_bytes constant;
  bool reads_constant;
} pad_step;

static tn_status run_pad(const void *state, void *const *memory, const tn_step_context *context) {
  const pad_step *step = state;
  tn_pad_run(&step->pad, context->team, memory[0], memory[1],
             step->reads_constant ? memory[2] : &step->constant);
  return NULL;
}

static tn_status bind_pad(tn_binder *binder, const tn_group *group, const tn_call *call,
                          bool *done) {
  tn_axis_order order = order_of(call->inputs[0]);
  tn_region regions[3] = {[1] = tn_operand_slot(call->inputs[0])->region};
  pad_step *step;
  TN_TRY(TN_NEW(binder->kept, step, 1));
  TN_TRY(tn_plan_pad(call, &regions[1].view, order, &step->pad, &step->constant));
  // Exporters leave margins that come to nothing at most sizes.
  *done = tn_operand_count(call->inputs[0]) == tn_operand_count(call->outputs[0]);
  for (int i = 0; i < step->pad.rank; i++)
    *done &= step->pad.axes[i].kept == step->pad.axes[i].size;
  if (*done) {
    tn_slot_of(binder, group->result)->region = regions[1];
    return NULL;
  }
  step->reads_constant = tn_input(call, 2);
  if (step->reads_constant) regions[2] = tn_operand_slot(call->inputs[2])->region;
  TN_TRY(tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]));
  *done = true;
  return tn_add_kernel_step(binder, "pad", run_pad, step, regions, 2 + step->reads_constant);
}

static tn_status bind_blocks(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  tn_region source = tn_operand_slot(call->inputs[0])->region;
  tn_region target;
  bool is_picture = call->outputs[0]->dims[1] < FEW_CHANNELS;
  TN_TRY(tn_bind_output(binder, group->result,
                        is_picture ? tn_order_row_major() : order_of(call->inputs[0]),
                        TN_GAPS_BETWEEN_ROWS, &target));
  tn_split_blocks(call, &target.view, &source.view);
  *done = true;
  return tn_add_copy(binder, &target, &source);
}

// Enlarging by whole factors is a copy with an extra axis for each, which the source repeats along.
static tn_status bind_repeats(tn_binder *binder, const tn_group *group, const tn_operand *input) {
  tn_region source = tn_operand_slot(input)->region;
  tn_region target;
  TN_TRY(tn_bind_output(binder, group->result, order_of(input), TN_GAPS_BETWEEN_ROWS, &target));
  for (int i = 0; i < input->rank; i++) {
    int64_t factor = target.view.dims[i] / source.view.dims[i];
    if (factor == 1) continue;
    int extra = target.view.rank++;
    source.view.rank++;
    source.view.dims[extra] = target.view.dims[extra] = factor;
    source.view.strides[extra] = 0;
    target.view.strides[extra] = target.view.strides[i];
    target.view.dims[i] = source.view.dims[i];
    target.view.strides[i] *= factor;
  }
  return tn_add_copy(binder, &target, &source);
}

static tn_status run_resampling(const void *state, void *const *memory,
                                const tn_step_context *context) {
  tn_resample(state, context->team, memory[1], memory[0]);
  return NULL;
}

static tn_status add_resampling(tn_binder *binder, const tn_sample *samples, tn_axis_order order,
                                int axis, const tn_region *regions) {
  size_t outputs = (size_t)regions[0].view.dims[axis];
  tn_resampling *plan;
  tn_filter *taps;
  TN_TRY(TN_NEW(binder->kept, plan, 1));
  TN_TRY(TN_NEW(binder->kept, taps, outputs));
  for (size_t i = 0; i < outputs; i++) {
    size_t count = (size_t)samples[i].count;
    float *weights;
    TN_TRY(TN_NEW(binder->kept, weights, count));
    for (size_t tap = 0; tap < count; tap++) weights[tap] = (float)samples[i].weights[tap];
    taps[i] = (tn_filter){(size_t)samples[i].first, count, weights};
  }
  *plan = (tn_resampling){binder->kernels, tn_lines_along(&regions[1].view, order, axis), outputs,
                          taps};
  return tn_add_kernel_step(binder, "resample", run_resampling, plan, regions, 2);
}

// One axis after another. The innermost axis has no vectors, so it goes when the data is smallest:
// axes shrink from the outside in, and then grow from the inside out.
static tn_status bind_resampling(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 tn_sample *const *samples, bool *done) {
  const tn_operand *input = call->inputs[0];
  const int64_t *sizes = call->outputs[0]->dims;
  tn_axis_order order = order_of(input);
  int axes[TN_MAX_RANK];
  int count = 0;
  for (int i = 0; i < 2 * input->rank; i++) {
    bool grows = i >= input->rank;
    int axis = order.axes[grows ? 2 * input->rank - 1 - i : i];
    if (!samples[axis] || grows != (sizes[axis] > input->dims[axis])) continue;
    for (int64_t j = 0; j < sizes[axis]; j++)
      if (!samples[axis][j].count) return NULL;
    axes[count++] = axis;
  }
  *done = true;
  if (!count) return bind_repeats(binder, group, input);
  tn_region regions[2];
  TN_TRY(tn_arrange_input(binder, input, order, &regions[1]));
  for (int i = 0; i < count; i++, regions[1] = regions[0]) {
    tn_view view = regions[1].view;
    view.dims[axes[i]] = sizes[axes[i]];
    view = tn_view_ordered(view.rank, view.dims, order);
    TN_TRY(i + 1 < count ? tn_new_region(binder, TN_FLOAT32, &view, &regions[0])
                         : tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]));
    TN_TRY(add_resampling(binder, samples[axes[i]], order, axes[i], regions));
  }
  return NULL;
}

static tn_status bind_resize(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  const tn_operand *input = call->inputs[0];
  tn_sample *samples[TN_MAX_RANK];
  TN_TRY(tn_plan_resize(call, samples));
  *done = 2 * input->rank <= TN_MAX_RANK && tn_resize_only_repeats(call, samples);
  if (*done) return bind_repeats(binder, group, input);
  return input->type == TN_FLOAT32 ? bind_resampling(binder, group, call, samples, done) : NULL;
}

const tn_fast_operator tn_image_steps[] = {
    {"DepthToSpace", bind_blocks, true},
    {"GroupNormalization", bind_group_norm, .takes_links = true},
    {"InstanceNormalization", bind_group_norm, .takes_links = true},
    {"LRN", bind_response},
    {"Pad", bind_pad, true},
    {"Resize", bind_resize, true},
    {"SpaceToDepth", bind_blocks, true},
    {"Upsample", bind_resize, true},
    {0},
};
