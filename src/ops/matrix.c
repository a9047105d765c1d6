// Diagonals, triangles and determinants of matrices, and one-hot rows.
#include <math.h>

#include "ops/helpers.h"

static tn_status decode_triangle(const tn_decoder *decoder, void *params) {
  *(bool *)params = tn_decode_int(decoder, "upper", 1) != 0;
  return NULL;
}

static tn_status infer_triangle(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  TN_TRY(tn_require_scalar(call, 1));
  return tn_infer_same_shape(call);
}

static void cut_rows(const void *job, size_t begin, size_t end) {
  const tn_call *call = job;
  bool upper = *(const bool *)call->params;
  const tn_operand *output = call->outputs[0];
  int64_t rows = output->dims[output->rank - 2];
  int64_t columns = output->dims[output->rank - 1];
  int64_t diagonal = tn_input(call, 1) ? *(const int64_t *)call->inputs[1]->data : 0;
  diagonal = tn_clamp(diagonal, -rows, columns);
  size_t size = tn_dtype_size(output->type);
  size_t row_bytes = (size_t)columns * size;
  for (int64_t row = (int64_t)begin % rows; begin < end;
       begin++, row = row + 1 < rows ? row + 1 : 0) {
    char *target = (char *)output->data + begin * row_bytes;
    const char *source = (const char *)call->inputs[0]->data + begin * row_bytes;
    size_t border = (size_t)tn_clamp(row + diagonal + !upper, 0, columns) * size;
    size_t kept = upper ? row_bytes - border : border;
    memcpy(upper ? target + border : target, upper ? source + border : source, kept);
    memset(upper ? target : target + border, 0, row_bytes - kept);
  }
}

static tn_status run_triangle(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  int last = output->rank - 1;
  tn_parallel_ranges(call->team, tn_operand_span(output, 0, last),
                     20 + (double)output->dims[last] / 8, cut_rows, call);
  return NULL;
}

typedef struct eye_params {
  tn_dtype type;
  int64_t diagonal;
} eye_params;

static tn_status decode_eye(const tn_decoder *decoder, void *params) {
  eye_params *eye = params;
  eye->diagonal = tn_decode_int(decoder, "k", 0);
  return tn_decode_output_type(decoder, "dtype", &eye->type);
}

static tn_status infer_eye(const tn_call *call) {
  const eye_params *params = call->params;
  call->outputs[0]->type = params->type ? params->type : call->inputs[0]->type;
  TN_TRY(tn_require_rank(call, 0, 2, 2));
  if (call->inputs[0]->rank < 0) return tn_set_unknown_dims(call, call->outputs[0], 2);
  return tn_infer_same_shape(call);
}

static tn_status run_eye(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  int64_t rows = output->dims[0];
  int64_t columns = output->dims[1];
  int64_t diagonal = tn_clamp(((const eye_params *)call->params)->diagonal, -rows, columns);
  size_t size = tn_dtype_size(output->type);
  memset(output->data, 0, tn_operand_count(output) * size);
  for (int64_t row = TN_MAX(-diagonal, 0); row < TN_MIN(rows, columns - diagonal); row++)
    tn_convert(TN_INT64, &(int64_t){1}, output->type,
               (char *)output->data + (size_t)(row * columns + row + diagonal) * size, 1);
  return NULL;
}

static tn_status infer_one_hot(const tn_call *call) {
  const tn_operand *indices = call->inputs[0];
  tn_operand *output = call->outputs[0];
  int axis;
  tn_dim depth;
  TN_TRY(tn_check_rank_limit(indices->rank + 1));
  TN_TRY(tn_normalize_axis(((const tn_axis_params *)call->params)->axis, indices->rank + 1, &axis));
  TN_TRY(tn_input_size(call, 1, 0, &depth));
  TN_TRY(tn_require_dims(call, 2, 1, &(tn_dim){2}));
  output->rank = indices->rank + 1;
  for (int i = 0; i < output->rank; i++)
    output->dims[i] = i == axis ? depth : indices->dims[i - (i > axis)];
  return NULL;
}

static tn_status run_one_hot(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  const char *off = call->inputs[2]->data;
  size_t size = tn_dtype_size(output->type);
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, output->rank);
  int64_t depth = output->dims[axis];
  size_t inner = tn_operand_span(output, axis + 1, output->rank);
  const int64_t *indices;
  TN_TRY(tn_widen_input(call, call->inputs[0], TN_INT64, &indices));
  // A huge uint64 must not pass for a negative index.
  int64_t lowest = call->inputs[0]->type == TN_UINT64 ? 0 : -depth;
  tn_fill_output(call, output, off);
  char *target = output->data;
  for (size_t outer = tn_operand_span(output, 0, axis); outer--; indices += inner) {
    for (size_t i = 0; i < inner; i++) {
      if (indices[i] < lowest || indices[i] >= depth) continue;
      size_t row = (size_t)(indices[i] + (indices[i] < 0 ? depth : 0));
      memcpy(target + (row * inner + i) * size, off + size, size);
    }
    target += (size_t)depth * inner * size;
  }
  return NULL;
}

static tn_status infer_determinant(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  if (tn_dims_differ(input->dims[input->rank - 2], input->dims[input->rank - 1]))
    return TN_INVALID("its input has the shape %s; expected square matrices",
                      TN_SHAPE(call, input));
  tn_drop_axes(call->outputs[0], input, 3U << (input->rank - 2), false);
  return NULL;
}

// Moves the row with the largest element in column `k`, or a NaN, up to row `k`.
static bool swap_in_pivot(double *matrix, size_t order, size_t k) {
  size_t best = k;
  for (size_t row = k + 1; row < order; row++) {
    double candidate = fabs(matrix[row * order + k]);
    if (candidate > fabs(matrix[best * order + k]) || isnan(candidate)) best = row;
  }
  for (size_t column = k; best != k && column < order; column++) {
    double moved = matrix[k * order + column];
    matrix[k * order + column] = matrix[best * order + column];
    matrix[best * order + column] = moved;
  }
  return best != k;
}

// Gaussian elimination, in place. The product keeps its exponent apart, so that it overflows only
// if the result does.
static double determinant(double *matrix, size_t order) {
  double fraction = 1;
  long exponent = 0;
  for (size_t k = 0; k < order; k++) {
    if (swap_in_pivot(matrix, order, k)) fraction = -fraction;
    const double *top = matrix + k * order;
    int shift = 0;
    fraction = frexp(fraction * top[k], &shift);
    exponent += shift;
    for (size_t below = k + 1; top[k] != 0 && below < order; below++) {
      double *row = matrix + below * order;
      double factor = row[k] / top[k];
      for (size_t column = k + 1; column < order; column++) row[column] -= factor * top[column];
    }
  }
  return scalbln(fraction, exponent);
}

static tn_status run_determinant(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  size_t order = (size_t)input->dims[input->rank - 1];
  size_t area = order * order;
  double *matrix;
  double *results;
  TN_TRY(TN_NEW(call->scratch, matrix, area));
  TN_TRY(tn_wide_output(call, output, &results));
  for (size_t i = 0, count = tn_operand_count(output); i < count; i++) {
    tn_convert(input->type, (const char *)input->data + i * area * tn_dtype_size(input->type),
               TN_FLOAT64, matrix, area);
    results[i] = determinant(matrix, order);
  }
  tn_narrow_output(output, TN_FLOAT64, results);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Det", 11), .infer = infer_determinant, .run = run_determinant},
    {TN_OPERATOR("EyeLike", 9), TN_DECODER(decode_eye, eye_params), .infer = infer_eye,
     .run = run_eye, .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_READS_SHAPE_ONLY},
    {TN_OPERATOR("OneHot", 9), TN_DECODER(tn_decode_axis, tn_axis_params), .infer = infer_one_hot,
     .shape_inputs = TN_INPUT(1), .run = run_one_hot, .moved_inputs = TN_INPUT(2)},
    {TN_OPERATOR("Trilu", 14), TN_DECODER(decode_triangle, bool), .infer = infer_triangle,
     .run = run_triangle, .moved_inputs = TN_INPUT(0), .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_matrix_family, operators);
