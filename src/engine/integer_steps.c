// Matrix products and convolutions of 8-bit integers.
#include "engine/fast.h"
#include "engine/window_rows.h"
#include "graph/weight.h"
#include "kernels/integer_product.h"
#include "ops/matmul.h"
#include "ops/quantized_products.h"

static bool is_byte(tn_dtype type) { return type == TN_INT8 || type == TN_UINT8; }

// Whether the kernels take these types and this right factor, which is dense. It asks nothing that
// binding could answer otherwise than compiling did.
static bool describe_factor(const tn_call *call, const tn_kernels *kernels, const tn_operand *b,
                            tn_integer_packing *packing) {
  const tn_product_form *form = call->op->detail;
  size_t count = tn_operand_count(b);
  if (!is_byte(call->inputs[0]->type) || !is_byte(b->type) || !count ||
      b->rank < (form->is_convolution ? 3 : 1))
    return false;
  *packing = (tn_integer_packing){tn_integer_kernels_for(kernels), b->type};
  if (form->is_convolution) {
    size_t groups = (size_t)((const tn_window_params *)call->params)->groups;
    size_t filters = (size_t)b->dims[0];
    size_t taps = tn_operand_span(b, 2, b->rank);
    if (filters % groups) return false;
    packing->is_depthwise = b->dims[1] == 1 && filters == groups && groups > 1;
    packing->matrices = packing->is_depthwise ? 1 : groups;
    packing->columns = filters / packing->matrices;
    packing->layout = (tn_pack_source){taps, (size_t)b->dims[1], 1, (ptrdiff_t)taps,
                                       (ptrdiff_t)(count / filters)};
  } else {
    int depth_axis = TN_MAX(b->rank - 2, 0);
    packing->matrices = tn_operand_span(b, 0, depth_axis);
    packing->columns = tn_operand_span(b, depth_axis + 1, b->rank);
    packing->layout =
        (tn_pack_source){1, (size_t)b->dims[depth_axis], 0, (ptrdiff_t)packing->columns, 1};
  }
  packing->matrix_stride = count / packing->matrices;
  const tn_operand *scale = tn_input(call, TN_PRODUCT_SCALE);
  return !scale ||
         (scale->type == TN_FLOAT32 && is_byte(call->inputs[TN_PRODUCT_ZERO_POINT]->type) &&
          packing->matrix_stride / packing->columns <= TN_MAX_SCALED_DEPTH);
}

static tn_status pack_constant(tn_plan *plan, tn_group *group) {
  const tn_node *node = group->head->node;
  size_t index = ((const tn_product_form *)group->head->op->detail)->factors[1];
  tn_weight *weight = node->inputs.items[index]->weight;
  if (!weight) return NULL;
  const tn_operand *inputs[TN_PRODUCT_BIAS] = {0};
  for (size_t i = 0; i < TN_PRODUCT_BIAS; i++) {
    tn_operand *facts = NULL;
    if (tn_node_input(node, i))
      TN_TRY(tn_value_facts(plan->inference, node->inputs.items[i], &facts));
    inputs[i] = facts;
  }
  tn_tensor *tensor;
  TN_TRY(tn_weight_borrow(plan->inference->model, weight, &tensor));
  tn_operand b = tn_operand_of(tensor);
  tn_call call = {group->head->op, group->head->params, inputs, TN_PRODUCT_BIAS};
  tn_integer_packing packing;
  if (!describe_factor(&call, plan->context->kernels, &b, &packing)) return NULL;
  uint32_t *packed;
  TN_TRY(tn_arena_reserve(&plan->arena,
                          tn_size_mul(packing.matrices, tn_integer_packed_size(&packing)),
                          sizeof *packed, &packed));
  tn_integer_pack(&packing, (tn_team){0}, tensor->data, packed);
  tn_buffer_evict(tensor->storage, tensor->data, tn_tensor_bytes(tensor));
  group->prepared = packed;
  group->prepared_inputs = TN_INPUT(index);
  return NULL;
}

typedef struct builder {
  tn_binder *binder;
  const tn_group *group;
  const tn_call *call;
  const tn_product_form *form;
  tn_integer_product *product;
  tn_region regions[TN_INTEGER_STREAMS];
} builder;

static tn_status new_words(tn_binder *binder, size_t count, tn_region *region) {
  int64_t size = (int64_t)TN_MIN(count, INT64_MAX);
  TN_TRY(tn_count_elements(1, &size, &count));
  tn_view view = tn_view_dense(1, &size);
  return tn_new_region(binder, TN_UINT32, &view, region);
}

static tn_status run_pack(const void *state, void *const *memory, const tn_step_context *context) {
  tn_integer_pack(state, context->team, memory[1], memory[0]);
  return NULL;
}

static tn_status bind_right_factor(builder *b) {
  const tn_operand *factor = b->call->inputs[b->form->factors[1]];
  const tn_integer_packing *packing = &b->product->packing;
  tn_region *packed = &b->regions[TN_INTEGER_B];
  if (b->group->prepared) {
    *packed = (tn_region){.type = factor->type, .view = tn_operand_view(factor)};
    return tn_fixed_storage(b->binder->kept, b->group->prepared, &packed->storage);
  }
  tn_region source;
  TN_TRY(tn_arrange_input(b->binder, factor, tn_order_row_major(), &source));
  TN_TRY(new_words(b->binder, tn_size_mul(packing->matrices, tn_integer_packed_size(packing)),
                   packed));
  return tn_add_kernel_step(b->binder, "pack", run_pack, packing,
                            (const tn_region[]){*packed, source}, 2);
}

// The view of a scale, a zero point or a bias. One that is left out is a single 0.
static tn_status bind_parameter(builder *b, int stream, size_t index) {
  static const uint32_t zero;
  const tn_operand *input = tn_input(b->call, index);
  tn_region *region = &b->regions[stream];
  if (input) return tn_arrange_input(b->binder, input, tn_order_row_major(), region);
  *region = (tn_region){.type = TN_UINT32, .view = {-1}};
  return tn_fixed_storage(b->binder->kept, &zero, &region->storage);
}

static tn_status run_stage(const void *state, void *const *memory, const tn_step_context *context) {
  tn_integer_stage(state, context->team, memory[1], *(const uint8_t *)memory[2], memory[0]);
  return NULL;
}

// `staging` has its shape, for the left factor in `order`.
static tn_status bind_left_factor(builder *b, tn_integer_staging staging, tn_axis_order order) {
  staging.kernels = b->product->packing.kernels;
  staging.type = b->product->a_type;
  size_t words = staging.pieces * tn_divide_up(staging.length, staging.kernels->word_depth);
  for (int i = 0; i < staging.rank; i++) words = tn_size_mul(words, (size_t)staging.padded_dims[i]);
  tn_region regions[3] = {[2] = b->regions[TN_INTEGER_A_ZERO]};
  TN_TRY(tn_arrange_input(b->binder, b->call->inputs[0], order, &regions[1]));
  TN_TRY(new_words(b->binder, tn_size_add(words, TN_INTEGER_SLACK), &regions[0]));
  b->regions[TN_INTEGER_A] = regions[0];
  tn_integer_staging *state;
  TN_TRY(tn_arena_copy(b->binder->kept, &staging, sizeof staging, &state));
  return tn_add_kernel_step(b->binder, "stage", run_stage, state, regions, 3);
}

static tn_status list_runs(builder *b, const tn_view *taps, size_t length) {
  tn_integer_product *p = b->product;
  tn_row_run *runs;
  TN_TRY(TN_NEW(b->binder->kept, runs, tn_view_count(taps)));
  p->runs = runs;
  int64_t tap[TN_MAX_RANK] = {0};
  do {
    ptrdiff_t offset = tn_view_locate(taps, tap, taps->rank);
    if (!p->run_count || p->packing.is_depthwise ||
        runs[p->run_count - 1].offset + (ptrdiff_t)runs[p->run_count - 1].length != offset)
      runs[p->run_count++].offset = offset;
    runs[p->run_count - 1].length += length;
  } while (tn_next_position(taps->rank, taps->dims, tap));
  return NULL;
}

static tn_status describe_convolution(builder *b) {
  tn_integer_product *p = b->product;
  const tn_operand *x = b->call->inputs[0];
  tn_window window;
  TN_TRY(tn_resolve_window(b->call, b->call->inputs[b->form->factors[1]], &window));
  p->matrices = p->packing.matrices;
  p->c_matrix_stride = p->packing.columns;
  p->c_row_stride = p->matrices * p->packing.columns;
  tn_integer_staging staging = {.rank = 1 + window.rank,
                                .dims = {x->dims[0]},
                                .padded_dims = {x->dims[0]},
                                .pieces = p->matrices,
                                .length = (size_t)x->dims[1] / p->matrices};
  size_t words = tn_divide_up(staging.length, p->packing.kernels->word_depth);
  int64_t dims[TN_MAX_RANK] = {x->dims[0], (int64_t)(p->matrices * words)};
  for (int i = 0; i < window.rank; i++) {
    staging.dims[1 + i] = window.axes[i].input;
    staging.margins[1 + i] = window.axes[i].pad_begin;
    staging.padded_dims[1 + i] = dims[2 + i] = tn_padded_size(&window.axes[i]);
  }
  tn_axis_order order = tn_order_channels_last(x->rank);
  TN_TRY(bind_left_factor(b, staging, order));
  tn_view staged = tn_view_ordered(x->rank, dims, order);
  tn_view rows;
  tn_view taps;
  tn_window_rows(&window, &staged, &rows, &taps);
  p->rows = tn_view_count(&rows);
  tn_view *a = &p->views[TN_INTEGER_A];
  *a = (tn_view){1 + rows.rank, 0, {(int64_t)p->matrices}, {(int64_t)words}};
  memcpy(a->dims + 1, rows.dims, (size_t)rows.rank * sizeof *rows.dims);
  memcpy(a->strides + 1, rows.strides, (size_t)rows.rank * sizeof *rows.strides);
  p->views[TN_INTEGER_A_ZERO] = p->views[TN_INTEGER_A_SCALE] =
      (tn_view){1, 0, {(int64_t)(p->matrices * p->rows)}};
  for (int s = TN_INTEGER_B; s <= TN_INTEGER_BIAS; s++) {
    p->column_strides[s] = b->regions[s].view.rank == 1 && b->regions[s].view.dims[0] > 1;
    size_t stride = s == TN_INTEGER_B ? tn_integer_packed_size(&p->packing)
                                      : p->column_strides[s] * p->packing.columns;
    p->views[s] = (tn_view){1, 0, {(int64_t)p->matrices}, {(int64_t)stride}};
  }
  TN_TRY(list_runs(b, &taps, words));
  return tn_bind_output(b->binder, b->group->result, order, TN_GAPLESS, &b->regions[TN_INTEGER_C]);
}

// A parameter of one side, repeated to the shape of that side's `matrices`.
static tn_view spread(const builder *b, int side, size_t index, const tn_view *matrices) {
  tn_view view = {0};
  if (tn_input(b->call, index)) {
    tn_operand aligned = tn_align_with_factor(b->call, side, index);
    view = tn_operand_view(&aligned);
  }
  return tn_view_broadcast(&view, matrices->rank, matrices->dims);
}

static tn_status describe_matrices(builder *b) {
  tn_integer_product *p = b->product;
  const tn_operand *x = b->call->inputs[0];
  size_t depth = p->packing.layout.inner_count;
  size_t words = tn_divide_up(depth, p->packing.kernels->word_depth);
  int64_t lines = (int64_t)(tn_operand_count(x) / depth);
  tn_integer_staging staging = {
      .rank = 2, .dims = {lines, 1}, .padded_dims = {lines, 1}, .pieces = 1, .length = depth};
  TN_TRY(bind_left_factor(b, staging, tn_order_row_major()));
  tn_view *views = p->views;
  tn_view *left = &views[TN_INTEGER_A];
  tn_view *right = &views[TN_INTEGER_B];
  tn_view result = tn_operand_view(b->call->outputs[0]);
  *left = tn_operand_view(x);
  *right = tn_operand_view(b->call->inputs[b->form->factors[1]]);
  tn_matmul_views(&(tn_matmul_params){0}, left, right, &result);
  int last = result.rank - 1;
  views[TN_INTEGER_A_ZERO] = spread(b, 0, b->form->zero_points[0], left);
  views[TN_INTEGER_A_SCALE] = spread(b, 0, b->form->scales[0], left);
  views[TN_INTEGER_B_ZERO] = spread(b, 1, b->form->zero_points[1], right);
  views[TN_INTEGER_B_SCALE] = spread(b, 1, b->form->scales[1], right);
  for (int i = 0; i < last; i++) {
    left->strides[i] = left->strides[i] / (int64_t)depth * (int64_t)words;
    right->strides[i] = right->strides[i] / (int64_t)p->packing.matrix_stride *
                        (int64_t)tn_integer_packed_size(&p->packing);
  }
  for (int s = TN_INTEGER_A; s < TN_INTEGER_BIAS; s++) {
    p->column_strides[s] = views[s].strides[last] != 0;
    views[s].rank = s < TN_INTEGER_B ? last : last - 1;
  }
  // With one B for all, A's whole batch is more rows.
  p->matrices = p->packing.matrices > 1 ? tn_view_count(right) : 1;
  p->rows = tn_view_count(left) / p->matrices;
  p->c_row_stride = p->packing.columns;
  p->c_matrix_stride = p->rows * p->packing.columns;
  TN_TRY(list_runs(b, &(tn_view){0}, words));
  return tn_bind_output(b->binder, b->group->result, tn_order_row_major(), TN_GAPLESS,
                        &b->regions[TN_INTEGER_C]);
}

static tn_status run_product(const void *state, void *const *memory,
                             const tn_step_context *context) {
  tn_integer_multiply(state, context->team, memory);
  return NULL;
}

static tn_status bind_product(tn_binder *binder, const tn_group *group, const tn_call *call,
                              bool *done) {
  const tn_product_form *form = call->op->detail;
  tn_integer_packing packing;
  *done = group->result &&
          describe_factor(call, binder->kernels, call->inputs[form->factors[1]], &packing);
  if (!*done) return NULL;
  builder b = {binder, group, call, form};
  TN_TRY(TN_NEW(binder->kept, b.product, 1));
  b.product->packing = packing;
  b.product->a_type = call->inputs[0]->type;
  b.product->c_type = call->outputs[0]->type;
  TN_TRY(bind_parameter(&b, TN_INTEGER_A_ZERO, form->zero_points[0]));
  TN_TRY(bind_parameter(&b, TN_INTEGER_A_SCALE, form->scales[0]));
  TN_TRY(bind_parameter(&b, TN_INTEGER_B_ZERO, form->zero_points[1]));
  TN_TRY(bind_parameter(&b, TN_INTEGER_B_SCALE, form->scales[1]));
  TN_TRY(bind_parameter(&b, TN_INTEGER_BIAS, TN_PRODUCT_BIAS));
  TN_TRY(bind_parameter(&b, TN_INTEGER_C_ZERO, TN_PRODUCT_ZERO_POINT));
  TN_TRY(bind_parameter(&b, TN_INTEGER_C_SCALE, TN_PRODUCT_SCALE));
  TN_TRY(bind_right_factor(&b));
  TN_TRY(form->is_convolution ? describe_convolution(&b) : describe_matrices(&b));
  return tn_add_kernel_step(binder, packing.kernels->gemm.name, run_product, b.product, b.regions,
                            TN_INTEGER_STREAMS);
}

const tn_fast_operator tn_integer_steps[] = {
    {"ConvInteger", bind_product, true, .prepare = pack_constant},
    {"MatMulInteger", bind_product, true, .prepare = pack_constant},
    {"QLinearConv", bind_product, true, .prepare = pack_constant},
    {"QLinearMatMul", bind_product, true, .prepare = pack_constant},
    {0},
};
