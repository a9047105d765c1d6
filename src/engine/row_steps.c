// Operators that work along some axes: reductions, searches, softmax and normalizations.
#include "engine/chain_steps.h"
#include "kernels/lines.h"
#include "ops/normalization.h"
#include "ops/norms.h"
#include "ops/reduce.h"
#include "ops/search.h"
#include "ops/softmax.h"

// Columns side by side that are worth vectors. With fewer, a copy that makes them rows pays.
enum { FEW_COLUMNS = 8 };

typedef struct line_step {
  const tn_line_kernels *kernels;
  tn_line_layout layout;
  tn_line_visitor visit;
  double element_cycles;
  tn_fold fold;
  float scale;
  tn_search search;
  tn_normalizer normalizer;
  size_t factors;  // How many of a scale and a shift follow the input among the places.
} line_step;

typedef struct line_job {
  const line_step *step;
  void *out;
  const float *x;
  tn_normalizer normalizer;
} line_job;

static tn_status run_lines(const void *state, void *const *memory, const tn_step_context *context) {
  const line_step *step = state;
  line_job job = {step, memory[0], memory[1], step->normalizer};
  if (step->factors > 0) job.normalizer.scale = memory[2];
  if (step->factors > 1) job.normalizer.shift = memory[3];
  tn_visit_lines(&step->layout, context->team, step->element_cycles, step->visit, &job);
  return NULL;
}

// `vector_cycles` is the cost of one vector of elements.
static tn_status add_line_step(tn_binder *binder, const char *kernel, line_step step,
                               double vector_cycles, const tn_region *regions) {
  step.kernels = binder->kernels->lines;
  step.element_cycles = vector_cycles / (double)binder->kernels->gemm.lanes;
  const line_step *kept;
  TN_TRY(tn_arena_copy(binder->kept, &step, sizeof step, &kept));
  return tn_add_kernel_step(binder, kernel, run_lines, kept, regions, 2 + step.factors);
}

static const tn_view *view_of(const tn_operand *input) {
  return &tn_operand_slot(input)->region.view;
}

// The order of the axes that are left when those in `mask` are dropped.
static tn_axis_order without_axes(tn_axis_order order, int rank, uint32_t mask) {
  tn_axis_order kept = tn_order_row_major();
  for (int i = 0, placed = 0; i < rank; i++) {
    uint32_t axis = order.axes[i];
    if (!(mask >> axis & 1))
      kept.axes[placed++] =
          (uint8_t)(axis - (uint32_t)__builtin_popcount(mask & ((1U << axis) - 1)));
  }
  return kept;
}

static void fold_lines(const void *argument, const tn_lines *lines, size_t offset, size_t index) {
  const line_job *job = argument;
  job->step->kernels->fold(job->step->fold, lines, job->x + offset, job->step->scale,
                           (float *)job->out + index);
}

// Adds a step that folds regions[1] into new memory, which then takes its place.
static tn_status fold_partly(tn_binder *binder, line_step *step, tn_region *regions) {
  const tn_line_layout *layout = &step->layout;
  size_t count = tn_line_pieces(layout) * layout->outer * layout->inner;
  tn_view partial = tn_view_dense(1, &(int64_t){(int64_t)count});
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &partial, &regions[0]));
  TN_TRY(add_line_step(binder, "reduce", *step, 2, regions));
  regions[1] = regions[0];
  if (step->fold == TN_FOLD_ABSOLUTE_SUM || step->fold == TN_FOLD_SQUARE_SUM)
    step->fold = TN_FOLD_SUM;
  return NULL;
}

// Axes that lie apart are folded one run after another, and long lines in pieces first, which
// threads can share.
static tn_status bind_reduce(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  // A logarithm of a sum is a sum until the last step.
  static const tn_fold folds[] = {
      [TN_REDUCE_SUM] = TN_FOLD_SUM,         [TN_REDUCE_MEAN] = TN_FOLD_SUM,
      [TN_REDUCE_MAX] = TN_FOLD_MAX,         [TN_REDUCE_MIN] = TN_FOLD_MIN,
      [TN_REDUCE_PRODUCT] = TN_FOLD_PRODUCT, [TN_REDUCE_L1] = TN_FOLD_ABSOLUTE_SUM,
      [TN_REDUCE_L2] = TN_FOLD_LENGTH,       [TN_REDUCE_SUM_SQUARE] = TN_FOLD_SQUARE_SUM,
      [TN_REDUCE_LOG_SUM] = TN_FOLD_SUM,     [TN_REDUCE_LOG_SUM_EXP] = TN_FOLD_LOG_SUM_EXP};
  const tn_reduce_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  if (!tn_operand_count(input)) return NULL;
  uint32_t mask;
  TN_TRY(tn_reduced_axes(call, &mask));
  tn_axis_order order = tn_view_order(view_of(input));
  tn_region regions[2];
  TN_TRY(tn_arrange_input(binder, input, order, &regions[1]));
  line_step step = {.visit = fold_lines, .fold = folds[params->reduction], .scale = 1};
  tn_view left = regions[1].view;
  for (bool is_last = false; !is_last;) {
    uint32_t run = tn_lay_out_lines(&left, order, mask, &step.layout);
    is_last = true;
    for (int axis = 0; axis < left.rank; axis++) {
      if (run >> axis & 1) left.dims[axis] = 1;
      if (mask >> axis & 1 && left.dims[axis] > 1) is_last = false;
    }
    tn_cut_long_lines(&step.layout);
    size_t pieces = tn_line_pieces(&step.layout);
    if (pieces > 1) {
      TN_TRY(fold_partly(binder, &step, regions));
      step.layout = (tn_line_layout){1, pieces, step.layout.outer * step.layout.inner, pieces};
    }
    if (!is_last) TN_TRY(fold_partly(binder, &step, regions));
  }
  if (params->reduction == TN_REDUCE_LOG_SUM) step.fold = TN_FOLD_LOG_SUM;
  if (params->reduction == TN_REDUCE_MEAN)
    step.scale = (float)((double)tn_view_count(&left) / (double)tn_operand_count(input));
  TN_TRY(tn_bind_output(binder, group->result,
                        without_axes(order, input->rank, params->keep_dims ? 0 : mask), TN_GAPLESS,
                        &regions[0]));
  *done = true;
  return add_line_step(binder, "reduce", step, 2, regions);
}

// Arranges the input so that the axes from `first` to `end` - 1 make lines, in row-major order.
static tn_status arrange_lines(tn_binder *binder, const tn_operand *input, int first, int end,
                               tn_axis_order *order, tn_line_layout *layout, tn_region *region) {
  const tn_view *view = view_of(input);
  uint32_t mask = (1U << end) - (1U << first);
  tn_axis_order own = *order = tn_view_order(view);
  tn_view gapless = tn_view_ordered(view->rank, view->dims, own);
  int64_t stride;
  if (!tn_view_merged_stride(&gapless, first, end, &stride) || stride < FEW_COLUMNS) {
    int placed = 0;
    for (int i = 0; i < view->rank; i++)
      if (!(mask >> own.axes[i] & 1)) order->axes[placed++] = own.axes[i];
    for (int axis = first; axis < end; axis++) order->axes[placed++] = (uint8_t)axis;
  }
  tn_lay_out_lines(view, *order, mask, layout);
  return tn_arrange_input(binder, input, *order, region);
}

static void search_lines(const void *argument, const tn_lines *lines, size_t offset, size_t index) {
  const line_job *job = argument;
  job->step->kernels->search(job->step->search, lines, job->x + offset,
                             (int64_t *)job->out + index);
}

static tn_status bind_search(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  const tn_search_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(params->axis, input->rank);
  if (input->dims[axis] > UINT32_MAX) return NULL;
  line_step step = {.visit = search_lines, .search = {params->largest, params->last}};
  tn_axis_order order;
  tn_region regions[2];
  TN_TRY(arrange_lines(binder, input, axis, axis + 1, &order, &step.layout, &regions[1]));
  TN_TRY(tn_bind_output(binder, group->result,
                        without_axes(order, input->rank, params->keep_dims ? 0 : 1U << axis),
                        TN_GAPLESS, &regions[0]));
  *done = true;
  return add_line_step(binder, "search", step, 4, regions);
}

static void normalize_lines(const void *argument, const tn_lines *lines, size_t offset,
                            size_t index) {
  (void)index;
  const line_job *job = argument;
  job->step->kernels->normalize(&job->normalizer, lines, job->x + offset,
                                (float *)job->out + offset);
}

static tn_status bind_plain_norm(tn_binder *binder, const tn_group *group, const tn_operand *input,
                                 tn_norm_kind kind, int first, int end) {
  line_step step = {.visit = normalize_lines, .normalizer = {kind}};
  tn_axis_order order;
  tn_region regions[2];
  TN_TRY(arrange_lines(binder, input, first, end, &order, &step.layout, &regions[1]));
  TN_TRY(tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]));
  bool is_softmax = kind <= TN_NORM_LOG_SOFTMAX;
  return add_line_step(binder, is_softmax ? "softmax" : "lp_norm", step, is_softmax ? 12 : 4,
                       regions);
}

static tn_status bind_softmax(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  int first;
  int end;
  tn_softmax_axes(call, &first, &end);
  *done = true;
  tn_norm_kind kind =
      tn_node_is(group->head->node, "Softmax") ? TN_NORM_SOFTMAX : TN_NORM_LOG_SOFTMAX;
  return bind_plain_norm(binder, group, call->inputs[0], kind, first, end);
}

static tn_status bind_lp_norm(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  const tn_lp_params *params = call->params;
  int axis = tn_axis_of(params->axis, call->inputs[0]->rank);
  *done = true;
  return bind_plain_norm(binder, group, call->inputs[0],
                         params->power == 1 ? TN_NORM_L1 : TN_NORM_L2, axis, axis + 1);
}

// Whether there is exactly one factor for each element of a line.
static bool fits_line(const tn_operand *factors, const tn_operand *input, int axis) {
  size_t length = tn_operand_span(input, axis, input->rank);
  int first = TN_MAX(factors->rank - (input->rank - axis), 0);
  return tn_operand_count(factors) == length &&
         tn_operand_span(factors, first, factors->rank) == length;
}

static tn_status bind_layer_norm(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  if (call->output_count > 1 || call->inputs[1]->type != TN_FLOAT32) return NULL;
  int axis = tn_axis_of(params->axis, input->rank);
  bool centers = tn_node_is(group->head->node, "LayerNormalization");
  line_step step = {.visit = normalize_lines,
                    .normalizer = {centers ? TN_NORM_STANDARD : TN_NORM_ROOT_MEAN_SQUARE,
                                   (float)params->epsilon}};
  tn_axis_order order;
  tn_region regions[4];
  TN_TRY(arrange_lines(binder, input, axis, input->rank, &order, &step.layout, &regions[1]));
  // Factors of other shapes are left to a chain.
  tn_chain chain = {0};
  tn_region streams[TN_MAX_STREAMS];
  for (size_t i = 1; tn_input(call, i); i++) {
    if (!chain.count && fits_line(call->inputs[i], input, axis)) {
      TN_TRY(tn_arrange_input(binder, call->inputs[i], tn_order_row_major(), &regions[1 + i]));
      step.factors++;
      continue;
    }
    int stream = 2 + (int)chain.count;
    streams[stream] = tn_operand_slot(call->inputs[i])->region;
    chain.links[chain.count++] = (tn_link){i == 1 ? TN_LINK_MUL : TN_LINK_ADD, .stream = stream};
  }
  tn_view view = tn_view_ordered(input->rank, input->dims, order);
  TN_TRY(chain.count ? tn_new_region(binder, TN_FLOAT32, &view, &regions[0])
                     : tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]));
  *done = true;
  TN_TRY(add_line_step(binder, centers ? "layer_norm" : "rms_norm", step, 5, regions));
  streams[1] = regions[0];
  return chain.count ? tn_end_with_chain(binder, group, &chain, streams, 2 + (int)chain.count)
                     : NULL;
}

const tn_fast_operator tn_row_steps[] = {
    {"ArgMax", bind_search},
    {"ArgMin", bind_search},
    {"GlobalAveragePool", bind_reduce},
    {"GlobalMaxPool", bind_reduce},
    {"LayerNormalization", bind_layer_norm},
    {"LogSoftmax", bind_softmax},
    {"LpNormalization", bind_lp_norm},
    {"RMSNormalization", bind_layer_norm},
    {"ReduceL1", bind_reduce},
    {"ReduceL2", bind_reduce},
    {"ReduceLogSum", bind_reduce},
    {"ReduceLogSumExp", bind_reduce},
    {"ReduceMax", bind_reduce},
    {"ReduceMean", bind_reduce},
    {"ReduceMin", bind_reduce},
    {"ReduceProd", bind_reduce},
    {"ReduceSum", bind_reduce},
    {"ReduceSumSquare", bind_reduce},
    {"SimplifiedLayerNormalization", bind_layer_norm},
    {"Softmax", bind_softmax},
    {0},
};
