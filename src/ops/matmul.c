#include "ops/matmul.h"

#include "kernels/copy.h"

static tn_status decode_matmul(const tn_decoder *decoder, void *params) {
  *(tn_matmul_params *)params =
      (tn_matmul_params){tn_decode_float(decoder, "alpha", 1), tn_decode_float(decoder, "beta", 1),
                         tn_decode_int(decoder, "transA", 0) != 0,
                         tn_decode_int(decoder, "transB", 0) != 0, decoder->schema->since < 29};
  return NULL;
}

tn_status tn_infer_matmul(const tn_call *call) {
  const tn_matmul_params *params = call->params;
  const tn_operand *a = call->inputs[0];
  const tn_operand *b = call->inputs[1];
  tn_operand *output = call->outputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  TN_TRY(tn_require_rank(call, 1, 1, TN_MAX_RANK));
  bool transpose_a = params->transpose_a && a->rank > 1;
  tn_dim a_depth = a->dims[a->rank - 1 - transpose_a];
  tn_dim b_depth = b->dims[TN_MAX(b->rank - 2 + params->transpose_b, 0)];
  if (tn_dims_differ(a_depth, b_depth))
    return TN_INVALID("the shapes %s and %s cannot be multiplied", TN_SHAPE(call, a),
                      TN_SHAPE(call, b));
  tn_operand b_batch = *b;
  b_batch.rank = TN_MAX(b->rank - 2, 0);
  tn_copy_shape(output, a);
  output->rank = TN_MAX(a->rank - 2, 0);
  TN_TRY(tn_broadcast_into(call, output, &b_batch));
  if (a->rank > 1) output->dims[output->rank++] = a->dims[a->rank - 2 + transpose_a];
  if (b->rank > 1) output->dims[output->rank++] = b->dims[b->rank - 1 - params->transpose_b];
  return NULL;
}

static tn_status infer_gemm(const tn_call *call) {
  if (((const tn_matmul_params *)call->params)->a_is_matrix) TN_TRY(tn_require_rank(call, 0, 2, 2));
  TN_TRY(tn_require_rank(call, 1, 2, 2));
  TN_TRY(tn_infer_matmul(call));
  return tn_require_broadcasts_to(call, 2, call->outputs[0]);
}

static void insert_axis(tn_view *view, int at) {
  for (int i = view->rank++; i > at; i--) {
    view->dims[i] = view->dims[i - 1];
    view->strides[i] = view->strides[i - 1];
  }
  view->dims[at] = view->strides[at] = 1;
}

static void transpose(tn_view *view) {
  tn_view before = *view;
  for (int back = 1; view->rank > 1 && back <= 2; back++) {
    view->dims[view->rank - back] = before.dims[view->rank - 3 + back];
    view->strides[view->rank - back] = before.strides[view->rank - 3 + back];
  }
}

static void broadcast_batch(tn_view *view, const tn_view *product) {
  tn_view shape = *product;
  for (int back = 1; back <= 2; back++)
    shape.dims[shape.rank - back] = view->dims[view->rank - back];
  *view = tn_view_broadcast(view, shape.rank, shape.dims);
}

void tn_matmul_views(const tn_matmul_params *params, tn_view *a, tn_view *b, tn_view *product) {
  if (params->transpose_a) transpose(a);
  if (params->transpose_b) transpose(b);
  if (b->rank == 1) {
    insert_axis(b, 1);
    insert_axis(product, product->rank);
  }
  if (a->rank == 1) {
    insert_axis(a, 0);
    insert_axis(product, product->rank - 1);
  }
  broadcast_batch(a, product);
  broadcast_batch(b, product);
}

static void multiply_row(tn_dtype wide, const tn_wide *a, int64_t a_step, const tn_wide *b,
                         const tn_view *b_view, tn_wide *row) {
  const int64_t *dims = b_view->dims + b_view->rank - 2;
  const int64_t *strides = b_view->strides + b_view->rank - 2;
  for (int64_t k = 0; k < dims[0]; k++) {
    const tn_wide *b_row = b + k * strides[0];
    tn_wide factor = a[k * a_step];
    if (wide == TN_FLOAT64)
      for (int64_t n = 0; n < dims[1]; n++) row[n].real += factor.real * b_row[n * strides[1]].real;
    else
      for (int64_t n = 0; n < dims[1]; n++)
        row[n].natural += factor.natural * b_row[n * strides[1]].natural;
  }
}

static tn_status scale_and_add(const tn_call *call, tn_dtype wide, tn_wide *products) {
  const tn_matmul_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  const tn_operand *addend = params->beta != 0 ? tn_input(call, 2) : NULL;
  tn_wide *repeated;
  TN_TRY(tn_wide_output(call, output, &repeated));
  if (addend) {
    const tn_wide *values;
    TN_TRY(tn_widen_input(call, addend, wide, &values));
    tn_view own = tn_operand_view(addend);
    tn_view source = tn_view_broadcast(&own, output->rank, output->dims);
    tn_view target = tn_operand_view(output);
    tn_copy_view(call->team, sizeof(tn_wide), repeated, &target, values, &source);
  }
  for (size_t i = 0; i < tn_operand_count(output); i++) {
    if (wide == TN_FLOAT64)
      products[i].real = params->alpha * products[i].real + params->beta * repeated[i].real;
    else
      products[i].natural += repeated[i].natural;
  }
  return NULL;
}

tn_status tn_run_matmul(const tn_call *call) {
  const tn_matmul_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  bool scaled = params->alpha != 1 || params->beta != 1;
  tn_dtype wide = scaled ? TN_FLOAT64 : tn_dtype_widest(output->type);
  const tn_wide *a;
  const tn_wide *b;
  tn_wide *products;
  TN_TRY(tn_widen_input(call, call->inputs[0], wide, &a));
  TN_TRY(tn_widen_input(call, call->inputs[1], wide, &b));
  TN_TRY(tn_wide_output(call, output, &products));
  tn_view a_view = tn_operand_view(call->inputs[0]);
  tn_view b_view = tn_operand_view(call->inputs[1]);
  tn_view shape = tn_operand_view(output);
  tn_matmul_views(params, &a_view, &b_view, &shape);
  int last = shape.rank - 1;
  int64_t position[TN_MAX_RANK] = {0};
  tn_wide *row = products;
  do {
    multiply_row(wide, a + tn_view_locate(&a_view, position, last), a_view.strides[last],
                 b + tn_view_locate(&b_view, position, last - 1), &b_view, row);
    row += shape.dims[last];
  } while (tn_next_position(last, shape.dims, position));
  if (scaled || tn_input(call, 2)) TN_TRY(scale_and_add(call, wide, products));
  tn_narrow_output(output, wide, products);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Gemm", 1), TN_DECODER(decode_matmul, tn_matmul_params), .infer = infer_gemm,
     .run = tn_run_matmul},
    {TN_OPERATOR("MatMul", 1), TN_DECODER(decode_matmul, tn_matmul_params),
     .infer = tn_infer_matmul, .run = tn_run_matmul},
};
TN_FAMILY(tn_matmul_family, operators);
