// Operators that work along some axes: reductions, softmax and layer normalization.
#include "engine/fast.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

// The view's own order with the axes in `mask` moved innermost, in row-major order.
static tn_axis_order move_innermost(const tn_view *view, uint32_t mask) {
  tn_axis_order own = tn_view_order(view);
  tn_axis_order order = own;
  int placed = 0;
  for (int i = 0; i < view->rank; i++)
    if (!(mask >> own.axes[i] & 1)) order.axes[placed++] = own.axes[i];
  for (int axis = 0; axis < view->rank; axis++)
    if (mask >> axis & 1) order.axes[placed++] = (uint8_t)axis;
  return order;
}

// Memory as [outer][length][inner], where the work runs along `length`.
typedef struct lines {
  const tn_kernels *kernels;
  size_t outer, length, inner;
  tn_fold fold;
  float constant;  // A reduction's scale or a normalization's epsilon.
  bool has_shift;
} lines;

typedef struct lines_job {
  const lines *shape;
  void *const *memory;
} lines_job;

// Columns are shared out in stretches of whole cache lines.
enum { COLUMN_STRETCH = 64 };

static void fold_range(const void *argument, size_t begin, size_t end) {
  const lines_job *job = argument;
  const lines *l = job->shape;
  float *out = job->memory[0];
  const float *x = job->memory[1];
  if (l->inner == 1) {
    l->kernels->fold_rows(l->fold, end - begin, l->length, x + begin * l->length, l->constant,
                          out + begin);
    return;
  }
  size_t stretches = tn_divide_up(l->inner, COLUMN_STRETCH);
  for (size_t unit = begin; unit < end; unit++) {
    size_t start = unit / stretches * l->inner;
    size_t column = unit % stretches * COLUMN_STRETCH;
    l->kernels->fold_columns(l->fold, l->length, TN_MIN(l->inner - column, COLUMN_STRETCH),
                             x + start * l->length + column, (ptrdiff_t)l->inner, l->constant,
                             out + start + column);
  }
}

// `vector_cycles` is the cost of one vector of elements.
static void run_lines(const lines *l, void *const *memory, tn_team team, double vector_cycles,
                      void (*range)(const void *, size_t, size_t)) {
  double vectors =
      (double)tn_divide_up(l->length * TN_MIN(l->inner, COLUMN_STRETCH), l->kernels->gemm.lanes);
  tn_parallel_ranges(team, l->outer * tn_divide_up(l->inner, COLUMN_STRETCH),
                     (vectors + 2) * vector_cycles, range, &(lines_job){l, memory});
}

static tn_status run_fold(const void *state, void *const *memory, const tn_step_context *context) {
  run_lines(state, memory, context->team, 2, fold_range);
  return NULL;
}

// Fails unless the axes in `mask` lie side by side in `order`.
static bool measure_lines(const tn_operand *input, tn_axis_order order, uint32_t mask, lines *l) {
  l->outer = l->length = l->inner = 1;
  for (int i = 0; i < input->rank; i++) {
    size_t size = (size_t)input->dims[order.axes[i]];
    bool along = mask >> order.axes[i] & 1;
    if (along && size > 1 && l->inner > 1) return false;
    *(along ? &l->length : l->length > 1 ? &l->inner : &l->outer) *= size;
  }
  return true;
}

static tn_status bind_reduce(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  const tn_reduce_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  if (!tn_operand_count(input)) return NULL;
  uint32_t mask;
  TN_TRY(tn_reduced_axes(call, &mask));
  lines *l;
  TN_TRY(TN_NEW(binder->kept, l, 1));
  const tn_view *view = &tn_operand_slot(input)->region.view;
  tn_axis_order order = tn_view_order(view);
  if (!measure_lines(input, order, mask, l)) {
    order = move_innermost(view, mask);
    measure_lines(input, order, mask, l);
  }
  l->kernels = binder->kernels;
  l->fold = params->reduction == TN_REDUCE_MAX   ? TN_FOLD_MAX
            : params->reduction == TN_REDUCE_MIN ? TN_FOLD_MIN
                                                 : TN_FOLD_SUM;
  l->constant = params->reduction == TN_REDUCE_MEAN ? 1 / (float)l->length : 1;
  tn_axis_order kept = order;
  for (int i = 0, placed = 0; !params->keep_dims && i < input->rank; i++) {
    uint32_t axis = order.axes[i];
    if (!(mask >> axis & 1))
      kept.axes[placed++] =
          (uint8_t)(axis - (uint32_t)__builtin_popcount(mask & ((1U << axis) - 1)));
  }
  tn_region regions[2];
  TN_TRY(tn_arrange_input(binder, input, order, &regions[1]));
  TN_TRY(tn_bind_output(binder, group->result, kept, TN_GAPLESS, &regions[0]));
  *done = true;
  return tn_add_kernel_step(binder, "reduce", run_fold, l, regions, 2);
}

// Puts the axes from `first` to `end` - 1 innermost in the input and the output.
static tn_status bind_rows(tn_binder *binder, const tn_group *group, const tn_operand *input,
                           int first, int end, tn_region *regions, lines **l) {
  uint32_t mask = (1U << end) - (1U << first);
  tn_axis_order order = move_innermost(&tn_operand_slot(input)->region.view, mask);
  TN_TRY(TN_NEW(binder->kept, *l, 1));
  (*l)->kernels = binder->kernels;
  measure_lines(input, order, mask, *l);
  TN_TRY(tn_arrange_input(binder, input, order, &regions[1]));
  return tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[0]);
}

static void softmax_range(const void *argument, size_t begin, size_t end) {
  const lines_job *job = argument;
  size_t length = job->shape->length;
  job->shape->kernels->softmax_rows(end - begin, length,
                                    (const float *)job->memory[1] + begin * length,
                                    (float *)job->memory[0] + begin * length);
}

static tn_status run_softmax(const void *state, void *const *memory,
                             const tn_step_context *context) {
  run_lines(state, memory, context->team, 12, softmax_range);
  return NULL;
}

static tn_status bind_softmax(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  int first;
  int end;
  tn_softmax_axes(call, &first, &end);
  tn_region regions[2];
  lines *l;
  TN_TRY(bind_rows(binder, group, call->inputs[0], first, end, regions, &l));
  *done = true;
  return tn_add_kernel_step(binder, "softmax", run_softmax, l, regions, 2);
}

static void normalize_range(const void *argument, size_t begin, size_t end) {
  const lines_job *job = argument;
  const lines *l = job->shape;
  l->kernels->normalize_rows(end - begin, l->length,
                             (const float *)job->memory[1] + begin * l->length, job->memory[2],
                             l->has_shift ? job->memory[3] : NULL, l->constant,
                             (float *)job->memory[0] + begin * l->length);
}

static tn_status run_layer_norm(const void *state, void *const *memory,
                                const tn_step_context *context) {
  run_lines(state, memory, context->team, 5, normalize_range);
  return NULL;
}

static tn_status bind_layer_norm(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(params->axis, input->rank);
  size_t length = tn_operand_span(input, axis, input->rank);
  size_t inputs = tn_input(call, 2) ? 3 : 2;
  if (call->output_count > 1) return NULL;
  for (size_t i = 1; i < inputs; i++) {
    // The kernel takes exactly one factor for each element of a row.
    const tn_operand *factors = call->inputs[i];
    int first = TN_MAX(factors->rank - (input->rank - axis), 0);
    if (factors->type != TN_FLOAT32 || tn_operand_count(factors) != length ||
        tn_operand_span(factors, first, factors->rank) != length)
      return NULL;
  }
  tn_region regions[4];
  lines *l;
  TN_TRY(bind_rows(binder, group, input, axis, input->rank, regions, &l));
  l->constant = (float)params->epsilon;
  l->has_shift = inputs == 3;
  for (size_t i = 1; i < inputs; i++)
    TN_TRY(tn_arrange_input(binder, call->inputs[i], tn_order_row_major(), &regions[1 + i]));
  *done = true;
  return tn_add_kernel_step(binder, "layer_norm", run_layer_norm, l, regions, 1 + inputs);
}

const tn_fast_operator tn_row_steps[] = {
    {"GlobalAveragePool", bind_reduce},
    {"GlobalMaxPool", bind_reduce},
    {"LayerNormalization", bind_layer_norm},
    {"ReduceMax", bind_reduce},
    {"ReduceMean", bind_reduce},
    {"ReduceMin", bind_reduce},
    {"ReduceSum", bind_reduce},
    {"Softmax", bind_softmax},
    {0},
};
