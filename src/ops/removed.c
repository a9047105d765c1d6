// The experimental operators that ONNX has removed, which old files still contain. They had no
// versions, and converters went on writing them, so they are taken at any opset. Those that became
// standard operators are beside their successors.
#include "ops/dot_products.h"
#include "ops/elementwise.h"
#include "ops/functions.h"

TN_FORMULA(affine, real, real, (p->alpha * x) + p->beta)
TN_FORMULA(parametric_softplus, real, real, tn_soft_plus((p->beta * x)) * p->alpha)
TN_FORMULA(scale, real, real, (p->alpha * x))
TN_FORMULA(scale_and_add, real, real, (p->alpha * x) + y)
TN_FORMULA(scaled_tanh, real, real, tanh((p->beta * x)) * p->alpha)

static tn_status decode_constants(const tn_decoder *decoder, void *params) {
  *(tn_formula_params *)params =
      (tn_formula_params){tn_decode_float(decoder, "alpha", tn_decode_float(decoder, "scale", 1)),
                          tn_decode_float(decoder, "beta", 0)};
  return NULL;
}

// A list of floats as an operand, which is empty if the node lacks the attribute.
static tn_operand decode_reals(const tn_decoder *decoder, const char *name) {
  const tn_attribute *list = tn_node_attribute(decoder->node, name);
  return (tn_operand){.type = TN_FLOAT32,
                      .rank = 1,
                      .dims = {list ? (tn_dim)list->reals.count : 0},
                      .data = list ? list->reals.items : NULL};
}

typedef struct image_scaler_params {
  tn_formula_params formula;  // First, where the formula looks for it.
  tn_operand bias;
} image_scaler_params;

static tn_status decode_image_scaler(const tn_decoder *decoder, void *params) {
  image_scaler_params *scaler = params;
  scaler->bias = decode_reals(decoder, "bias");
  scaler->bias.rank = 3;
  scaler->bias.dims[1] = scaler->bias.dims[2] = 1;
  return decode_constants(decoder, &scaler->formula);
}

static tn_status infer_image_scaler(const tn_call *call) {
  tn_dim biases = ((const image_scaler_params *)call->params)->bias.dims[0];
  TN_TRY(tn_require_rank(call, 0, 4, 4));
  if (biases && tn_dims_differ(biases, call->inputs[0]->dims[1]))
    return TN_INVALID("its bias has %" PRId64 " values; expected one per channel of %s", biases,
                      TN_SHAPE(call, call->inputs[0]));
  return tn_infer_same_shape(call);
}

static tn_status run_image_scaler(const tn_call *call) {
  const tn_operand *bias = &((const image_scaler_params *)call->params)->bias;
  bool shifts = bias->dims[0] > 0;
  tn_apply_formula(call, shifts ? scale_and_add : scale, TN_FLOAT64,
                   (const tn_operand *[]){call->inputs[0], bias}, 1 + shifts, call->outputs[0]);
  return NULL;
}

// Each array has the height's entry, then the width's.
typedef struct crop_params {
  int64_t before[2], after[2];
  const int64_t *sizes;  // If given, `after` does not count.
} crop_params;

static tn_status decode_crop_list(const tn_decoder *decoder, const char *name, size_t length,
                                  const int64_t **values) {
  tn_int_source list = tn_decode_ints(decoder, name, -1);
  *values = list.count ? list.values : NULL;
  if (list.count && list.count != length)
    return TN_INVALID("its attribute '%s' has %zu values; expected %zu", name, list.count, length);
  for (size_t i = 0; i < list.count; i++)
    if (list.values[i] < 0)
      return TN_INVALID("its attribute '%s' holds %" PRId64, name, list.values[i]);
  return NULL;
}

static tn_status decode_crop(const tn_decoder *decoder, void *params) {
  enum { LEFT, TOP, RIGHT, BOTTOM, SIDES };
  crop_params *crop = params;
  const int64_t *border;
  TN_TRY(decode_crop_list(decoder, "border", SIDES, &border));
  if (border) *crop = (crop_params){{border[TOP], border[LEFT]}, {border[BOTTOM], border[RIGHT]}};
  return decode_crop_list(decoder, "scale", 2, &crop->sizes);
}

static tn_status infer_crop(const tn_call *call) {
  const crop_params *params = call->params;
  TN_TRY(tn_require_rank(call, 0, 4, 4));
  tn_copy_shape(call->outputs[0], call->inputs[0]);
  for (int i = 0; i < 2; i++) {
    tn_dim *size = &call->outputs[0]->dims[2 + i];
    tn_dim rest = tn_dim_sub(call->symbols, tn_dim_sub(call->symbols, *size, params->before[i]),
                             params->sizes ? params->sizes[i] : params->after[i]);
    if (tn_dim_is_constant(rest) && rest < 0)
      return TN_INVALID("its border and scale do not fit in axis %d of the shape %s", 2 + i,
                        TN_SHAPE(call, call->inputs[0]));
    *size = params->sizes ? params->sizes[i] : rest;
  }
  return NULL;
}

static tn_status restride_crop(const tn_call *call, size_t output, tn_view *view, bool *possible) {
  const crop_params *params = call->params;
  for (int i = 0; i < 2; i++) {
    view->dims[2 + i] = call->outputs[output]->dims[2 + i];
    if (view->dims[2 + i]) view->offset += params->before[i] * view->strides[2 + i];
  }
  *possible = true;
  return NULL;
}

typedef struct fill_params {
  tn_operand values;  // One for ConstantFill.
  tn_dtype type;      // Undefined where the input, if any, gives it.
  tn_int_source shape, extra_shape;
  bool input_is_shape;
} fill_params;

static tn_status decode_fill_shape(const tn_decoder *decoder, fill_params *fill) {
  bool has_input = tn_node_input(decoder->node, 0) != NULL;
  fill->shape = tn_decode_ints(decoder, "shape", -1);
  fill->extra_shape = tn_decode_ints(decoder, "extra_shape", -1);
  fill->input_is_shape = tn_decode_int(decoder, "input_as_shape", 0) != 0;
  if (has_input && fill->shape.count) return TN_INVALID("it has both an input and a 'shape'");
  if (!has_input && (fill->extra_shape.count || fill->input_is_shape))
    return TN_INVALID("it has 'extra_shape' or 'input_as_shape', but no input");
  if (fill->input_is_shape) fill->shape = (tn_int_source){true, 0};
  return NULL;
}

static tn_status decode_constant_fill(const tn_decoder *decoder, void *params) {
  fill_params *fill = params;
  int64_t type = tn_decode_int(decoder, "dtype", TN_FLOAT32);
  if (type <= 0 || type >= TN_DTYPE_COUNT || tn_dtype_classify((tn_dtype)type) == TN_CLASS_OTHER)
    return TN_INVALID("its dtype %" PRId64 " is not a type of real numbers", type);
  float value = tn_decode_float(decoder, "value", 0);
  fill->type = (tn_dtype)type;
  fill->values.type = TN_FLOAT32;
  TN_TRY(tn_arena_copy(decoder->arena, &value, sizeof value, &fill->values.data));
  return decode_fill_shape(decoder, fill);
}

static tn_status decode_given_fill(const tn_decoder *decoder, void *params) {
  ((fill_params *)params)->values = decode_reals(decoder, "values");
  return decode_fill_shape(decoder, params);
}

static tn_status infer_fill_shape(const tn_call *call) {
  const fill_params *params = call->params;
  const tn_operand *input = tn_input(call, 0);
  tn_operand *output = call->outputs[0];
  tn_ints list;
  if (input && !params->input_is_shape) {
    tn_copy_shape(output, input);
  } else {
    TN_TRY(tn_require_rank(call, 0, 1, 1));
    TN_TRY(tn_source_ints(call, &params->shape, &list));
    TN_TRY(tn_set_dims(call, output, &list));
  }
  if (output->rank < 0) return NULL;
  TN_TRY(tn_source_ints(call, &params->extra_shape, &list));
  TN_TRY(tn_check_rank_limit(output->rank + list.count));
  for (int64_t i = 0; i < list.count; i++) output->dims[output->rank++] = list.items[i];
  return tn_check_operand_size(output);
}

static tn_status infer_constant_fill(const tn_call *call) {
  call->outputs[0]->type = ((const fill_params *)call->params)->type;
  return infer_fill_shape(call);
}

static tn_status run_constant_fill(const tn_call *call) {
  tn_wide element;
  tn_convert(TN_FLOAT32, ((const fill_params *)call->params)->values.data, call->outputs[0]->type,
             &element, 1);
  tn_fill_output(call, call->outputs[0], &element);
  return NULL;
}

static tn_status infer_given_fill(const tn_call *call) {
  size_t count = tn_operand_count(&((const fill_params *)call->params)->values);
  const tn_operand *input = tn_input(call, 0);
  tn_operand *output = call->outputs[0];
  // The schema gave the output the input's type, but a shape could only be given as integers.
  bool follows = input && (!input->type || tn_dtype_classify(input->type) == TN_CLASS_FLOAT);
  output->type = follows ? input->type : TN_FLOAT32;
  TN_TRY(infer_fill_shape(call));
  if (!tn_operand_is_concrete(output) || tn_operand_count(output) == count) return NULL;
  return TN_INVALID("it has %zu values for the shape %s", count, TN_SHAPE(call, output));
}

static tn_status run_given_fill(const tn_call *call) {
  tn_narrow_output(call->outputs[0], TN_FLOAT32, ((const fill_params *)call->params)->values.data);
  return NULL;
}

// The input and the weights are each a matrix, whose rows are the axes from one of these on.
typedef struct connected_params {
  int64_t axes[2];
} connected_params;

static tn_status decode_connected(const tn_decoder *decoder, void *params) {
  *(connected_params *)params =
      (connected_params){{tn_decode_int(decoder, "axis", 1), tn_decode_int(decoder, "axis_w", 1)}};
  return NULL;
}

// As in Caffe2, the output keeps the input's leading axes.
static tn_status infer_connected(const tn_call *call) {
  const connected_params *params = call->params;
  int axes[2];
  tn_dim depths[2];
  for (size_t i = 0; i < 2; i++) {
    const tn_operand *input = call->inputs[i];
    TN_TRY(tn_normalize_axis(params->axes[i], input->rank, &axes[i]));
    depths[i] = tn_dim_product(call->symbols, input->dims + axes[i], input->rank - axes[i]);
  }
  if (tn_dims_differ(depths[0], depths[1]))
    return TN_INVALID("its input of the shape %s does not fit weights of the shape %s",
                      TN_SHAPE(call, call->inputs[0]), TN_SHAPE(call, call->inputs[1]));
  tn_dim units = tn_dim_product(call->symbols, call->inputs[1]->dims, axes[1]);
  tn_operand *output = call->outputs[0];
  tn_copy_shape(output, call->inputs[0]);
  output->rank = axes[0] + 1;
  output->dims[axes[0]] = units;
  return tn_require_dims(call, 2, TN_DIMS(units));
}

static tn_status run_connected(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  const double *in[3];
  double *y;
  for (size_t i = 0; i < 3; i++) TN_TRY(tn_widen_input(call, call->inputs[i], TN_FLOAT64, &in[i]));
  TN_TRY(tn_wide_output(call, output, &y));
  size_t units = tn_operand_count(call->inputs[2]);
  size_t rows = tn_operand_count(output) / units;
  size_t depth = tn_operand_count(call->inputs[1]) / units;
  for (size_t row = 0; row < rows; row++) memcpy(y + row * units, in[2], units * sizeof *y);
  tn_add_dot_products(call->team,
                      &(tn_dot_products){rows, units, depth, in[0], depth, in[1], y, units});
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

typedef struct gru_unit_params {
  bool drop_states;
} gru_unit_params;

static tn_status decode_gru_unit(const tn_decoder *decoder, void *params) {
  ((gru_unit_params *)params)->drop_states = tn_decode_int(decoder, "drop_states", 0) != 0;
  return NULL;
}

// The state is [batch, hidden], which Caffe2 wrote with a leading axis of 1.
static tn_status infer_gru_unit(const tn_call *call) {
  const tn_operand *state = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 2, 3));
  int last = state->rank - 1;
  tn_operand expected = *state;
  if (state->rank == 3) expected.dims[0] = 1;
  TN_TRY(tn_require_shape(call, 0, &expected));
  expected.dims[last] = tn_dim_mul(call->symbols, state->dims[last], 3);
  TN_TRY(tn_require_shape(call, 1, &expected));
  TN_TRY(tn_require_dims(call, 2, TN_DIMS(state->dims[last - 1])));
  TN_TRY(tn_require_scalar(call, 3));
  return tn_infer_same_shape(call);
}

static tn_status run_gru_unit(const tn_call *call) {
  enum { STATE, GATES, LENGTHS, STEP, INPUTS };
  const tn_operand *output = call->outputs[0];
  const double *in[INPUTS];
  double *y;
  for (size_t i = 0; i < INPUTS; i++)
    TN_TRY(tn_widen_input(call, call->inputs[i], TN_FLOAT64, &in[i]));
  TN_TRY(tn_wide_output(call, output, &y));
  size_t hidden = (size_t)output->dims[output->rank - 1];
  for (size_t i = 0; i < tn_operand_count(output); i++) {
    // The gates are reset, update and output. The reset gate has done its work by now.
    const double *gates = in[GATES] + i / hidden * 3 * hidden + i % hidden;
    double update = tn_logistic(gates[hidden]);
    if (*in[STEP] < in[LENGTHS][i / hidden])
      y[i] = update * in[STATE][i] + (1 - update) * tanh(gates[2 * hidden]);
    else if (!((const gru_unit_params *)call->params)->drop_states)
      y[i] = in[STATE][i];
  }
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

#define FLOATS " T = float16|float32|float64"
#define ONE_TO_ONE(attributes) .signature = "(input: T) -> (output: T) <" attributes ">" FLOATS
#define FORMULA(name, formula, attributes)                                           \
  TN_ELEMENTWISE(name, 1, formula), TN_DECODER(decode_constants, tn_formula_params), \
      ONE_TO_ONE(attributes)
#define FILL_SHAPE "shape?: ints, extra_shape?: ints, input_as_shape: int = 0"

static const tn_operator operators[] = {
    {FORMULA("Affine", affine, "alpha: float = 1, beta: float = 0")},
    {TN_OPERATOR("ConstantFill", 1), TN_DECODER(decode_constant_fill, fill_params),
     .infer = infer_constant_fill, .shape_inputs = TN_INPUT(0), .run = run_constant_fill,
     .flags = TN_OPERATOR_ANY_RANK,
     .signature = "(input?: floats|integers|bool) -> (output: floats|integers|bool) "
                  "<value: float = 0, dtype: int = 1, " FILL_SHAPE ">"},
    {TN_OPERATOR("Crop", 1), TN_DECODER(decode_crop, crop_params), .infer = infer_crop,
     .run = tn_run_restrided, .restride = restride_crop, ONE_TO_ONE("border?: ints, scale?: ints")},
    {TN_OPERATOR("FC", 1), TN_DECODER(decode_connected, connected_params), .infer = infer_connected,
     .run = run_connected,
     .signature = "(X: T, W: T, B: T) -> (Y: T) <axis: int = 1, axis_w: int = 1>" FLOATS},
    {TN_OPERATOR("GivenTensorFill", 1), TN_DECODER(decode_given_fill, fill_params),
     .infer = infer_given_fill, .shape_inputs = TN_INPUT(0), .run = run_given_fill,
     .flags = TN_OPERATOR_ANY_RANK,
     .signature = "(shape?: float16|float32|float64|int32|int64) -> (X: float16|float32|float64) "
                  "<values?: floats, " FILL_SHAPE ">"},
    // The schema had the lengths and the step as floats, and Caffe2 as integers.
    {TN_OPERATOR("GRUUnit", 1), TN_DECODER(decode_gru_unit, gru_unit_params),
     .infer = infer_gru_unit, .run = run_gru_unit,
     .signature = "(hidden_prev: T, gates: T, seq_lengths: floats|integers, t: floats|integers) -> "
                  "(hidden: T) <drop_states: int = 0>" FLOATS},
    {TN_OPERATOR("ImageScaler", 1), TN_DECODER(decode_image_scaler, image_scaler_params),
     .infer = infer_image_scaler, .run = run_image_scaler,
     ONE_TO_ONE("scale: float = 1, bias?: floats")},
    {FORMULA("ParametricSoftplus", parametric_softplus, "alpha: float = 1, beta: float = 1")},
    {FORMULA("Scale", scale, "scale: float = 1")},
    {FORMULA("ScaledTanh", scaled_tanh, "alpha: float = 1, beta: float = 1")},
};
TN_FAMILY(tn_removed_family, operators);
