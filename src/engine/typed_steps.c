// Element-wise operators on types other than float32 alone. Like chains, they read any view and
// keep its layout.
#include "engine/chain_steps.h"
#include "kernels/typed.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"

static tn_status run_typed(const void *state, void *const *memory, const tn_step_context *context) {
  tn_typed_run(state, context->team, memory);
  return NULL;
}

// regions[0] becomes the result. The `inputs` after it broadcast to that.
static tn_status add_typed_step(tn_binder *binder, const tn_group *group, tn_typed_loop loop,
                                tn_region *regions, int inputs) {
  const tn_operand *shape = &tn_slot_of(binder, group->result)->facts;
  TN_TRY(tn_bind_output(binder, group->result, tn_follow_layout(shape, regions + 1, inputs),
                        TN_GAPLESS, &regions[0]));
  tn_typed_job *job;
  TN_TRY(TN_NEW(binder->kept, job, 1));
  job->loop = loop;
  tn_view views[1 + TN_MAX_TYPED_INPUTS];
  for (int i = 0; i <= inputs; i++) {
    views[i] = tn_view_broadcast(&regions[i].view, shape->rank, shape->dims);
    job->sizes[i] = tn_dtype_size(regions[i].type);
    job->element_cycles += (double)job->sizes[i] / 32;  // What the second cache can move.
  }
  // A scale and a zero point that serve the whole tensor need not be repeated.
  const tn_typed_kernels *kernels = binder->kernels->typed;
  tn_typed_loop even = kernels->loops[TN_TYPED_QUANTIZE_EVENLY][regions[0].type];
  if (even && loop == kernels->loops[TN_TYPED_QUANTIZE][regions[0].type] && !regions[2].view.rank &&
      !regions[3].view.rank) {
    job->loop = even;
    job->singles = 1U << 2 | 1U << 3;
  }
  tn_typed_init(job, views, 1 + inputs);
  return tn_add_kernel_step(binder, "typed", run_typed, job, regions, 1 + (size_t)inputs);
}

typedef struct spelling {
  const char *op_type;
  tn_typed_kind kind;
  size_t inputs;
  bool swaps;
} spelling;

// clang-format off
#define FORMULAS(entry)                                                                    \
  entry("Abs", TN_TYPED_ABS, 1), entry("Add", TN_TYPED_ADD, 2),                            \
  entry("And", TN_TYPED_AND, 2), entry("BitwiseAnd", TN_TYPED_AND, 2),                     \
  entry("BitwiseOr", TN_TYPED_OR, 2), entry("BitwiseXor", TN_TYPED_XOR, 2),                \
  entry("Div", TN_TYPED_DIV, 2), entry("Equal", TN_TYPED_EQUAL, 2),                        \
  entry("Greater", TN_TYPED_LESS, 2, true),                                                \
  entry("GreaterOrEqual", TN_TYPED_LESS_EQUAL, 2, true),                                   \
  entry("IsNaN", TN_TYPED_IS_NAN, 1), entry("Less", TN_TYPED_LESS, 2),                     \
  entry("LessOrEqual", TN_TYPED_LESS_EQUAL, 2), entry("Max", TN_TYPED_MAX, 2),             \
  entry("Min", TN_TYPED_MIN, 2), entry("Mul", TN_TYPED_MUL, 2),                            \
  entry("Neg", TN_TYPED_NEG, 1), entry("Not", TN_TYPED_NOT, 1),                            \
  entry("Or", TN_TYPED_OR, 2), entry("Sub", TN_TYPED_SUB, 2),                              \
  entry("Where", TN_TYPED_WHERE, 3), entry("Xor", TN_TYPED_XOR, 2)
// clang-format on
#define AS_SPELLING(...) \
  { __VA_ARGS__ }
#define AS_FAST_OPERATOR(op_type, ...) \
  { op_type, bind_formula, true }

static tn_status bind_formula(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  static const spelling spellings[] = {FORMULAS(AS_SPELLING)};
  const spelling *formula = spellings;
  while (strcmp(formula->op_type, call->op->name) != 0) formula++;
  const tn_formula_params *params = call->params;
  if (!group->result || call->input_count != formula->inputs || (params && params->has_axis))
    return NULL;
  tn_region regions[1 + TN_MAX_TYPED_INPUTS];
  for (size_t i = 0; i < call->input_count; i++) {
    if (!call->inputs[i]) return NULL;
    regions[formula->swaps ? 2 - i : 1 + i] = tn_operand_slot(call->inputs[i])->region;
  }
  tn_typed_loop loop = binder->kernels->typed->loops[formula->kind][regions[formula->inputs].type];
  *done = loop != NULL;
  return loop ? add_typed_step(binder, group, loop, regions, (int)formula->inputs) : NULL;
}

static tn_status bind_cast(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  if (!group->result) return NULL;
  tn_region regions[2] = {[1] = tn_operand_slot(call->inputs[0])->region};
  tn_dtype type = call->outputs[0]->type;
  if (type == regions[1].type) {
    tn_operand_slot(call->outputs[0])->region = regions[1];
    *done = true;
    return NULL;
  }
  tn_typed_loop loop = binder->kernels->typed->casts[regions[1].type][type];
  *done = loop != NULL;
  return loop ? add_typed_step(binder, group, loop, regions, 1) : NULL;
}

// Makes a scale or a zero point broadcast to a tensor of `rank`, along the axis unless it is
// single.
static void align_with_axis(tn_view *view, int64_t axis, int rank) {
  if (tn_view_count(view) == 1) {
    view->rank = 0;
    return;
  }
  for (; view->rank < rank - tn_axis_of(axis, rank); view->rank++) {
    view->dims[view->rank] = 1;
    view->strides[view->rank] = 0;
  }
}

static tn_status bind_quantization(tn_binder *binder, const tn_group *group, const tn_call *call,
                                   bool *done) {
  const tn_quantize_params *params = call->params;
  bool quantizes = tn_node_is(group->head->node, "QuantizeLinear");
  const tn_operand *real = quantizes ? call->inputs[0] : call->outputs[0];
  tn_dtype type = (quantizes ? call->outputs[0] : call->inputs[0])->type;
  tn_typed_loop loop =
      binder->kernels->typed->loops[quantizes ? TN_TYPED_QUANTIZE : TN_TYPED_DEQUANTIZE][type];
  if (!loop || !group->result || real->type != TN_FLOAT32 || call->inputs[1]->type != TN_FLOAT32 ||
      params->block_size || (params->precision && params->precision != TN_FLOAT32))
    return NULL;
  static const uint64_t zero;
  tn_region regions[4] = {[3] = {.type = type}};
  TN_TRY(tn_fixed_storage(binder->kept, &zero, &regions[3].storage));
  for (size_t i = 0; i < 3 && tn_input(call, i); i++) {
    regions[1 + i] = tn_operand_slot(call->inputs[i])->region;
    if (i) align_with_axis(&regions[1 + i].view, params->axis, real->rank);
  }
  *done = true;
  return add_typed_step(binder, group, loop, regions, 3);
}

typedef struct range_state {
  const tn_typed_kernels *kernels;
  size_t count;
} range_state;

static tn_status run_range(const void *argument, void *const *memory,
                           const tn_step_context *context) {
  (void)context;
  const range_state *state = argument;
  float low;
  float high;
  state->kernels->find_range(state->count, memory[0], &low, &high);
  tn_quantize_range(low, high, memory[1], memory[2]);
  return NULL;
}

static tn_status bind_dynamic_quantization(tn_binder *binder, const tn_group *group,
                                           const tn_call *call, bool *done) {
  const tn_node *node = group->head->node;
  const tn_operand *x = call->inputs[0];
  *done = tn_node_output(node, 1) && tn_node_output(node, 2) && tn_operand_count(x);
  if (!*done) return NULL;
  tn_region regions[4];
  TN_TRY(tn_arrange_input(binder, x, tn_view_order(&tn_operand_slot(x)->region.view), &regions[1]));
  range_state *state;
  TN_TRY(TN_NEW(binder->kept, state, 1));
  *state = (range_state){binder->kernels->typed, tn_operand_count(x)};
  tn_step *step;
  TN_TRY(tn_add_step(binder, "range", run_range, state, &step));
  TN_TRY(tn_step_reads(binder, step, &regions[1]));
  for (size_t i = 1; i < 3; i++) {
    TN_TRY(tn_bind_output(binder, node->outputs.items[i], tn_order_row_major(), TN_GAPLESS,
                          &regions[1 + i]));
    TN_TRY(tn_step_writes(binder, step, &regions[1 + i]));
  }
  return add_typed_step(binder, group, state->kernels->loops[TN_TYPED_QUANTIZE][TN_UINT8], regions,
                        3);
}

const tn_fast_operator tn_typed_steps[] = {
    FORMULAS(AS_FAST_OPERATOR),
    {"Cast", bind_cast, true},
    {"CastLike", bind_cast, true},
    {"DequantizeLinear", bind_quantization, true},
    {"DynamicQuantizeLinear", bind_dynamic_quantization},
    {"QuantizeLinear", bind_quantization, true},
    {0},
};
