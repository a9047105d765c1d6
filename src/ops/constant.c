// Operators that make tensors from attributes, shapes and a few numbers.
#include <math.h>

#include "ops/helpers.h"

typedef struct constant_params {
  tn_operand value;
} constant_params;

static tn_operand list_operand(tn_dtype type, const void *data, int rank, size_t count) {
  return (tn_operand){.type = type, .rank = rank, .dims = {(tn_dim)count}, .data = (void *)data};
}

static tn_status decode_tensor_value(const tn_decoder *decoder, const char *name,
                                     tn_operand *value) {
  tn_tensor *tensor;
  TN_TRY(tn_decode_tensor(decoder, name, &tensor));
  *value = tn_operand_of(tensor);
  return NULL;
}

static tn_status decode_constant(const tn_decoder *decoder, void *params) {
  tn_operand *value = &((constant_params *)params)->value;
  const tn_attribute *found = NULL;
  for (size_t i = 0; i < decoder->schema->attribute_count; i++) {
    const tn_attribute_rule *rule = &decoder->schema->attributes[i];
    const tn_attribute *given = tn_node_attribute(decoder->node, rule->name);
    if (!given) continue;
    if (found) return TN_INVALID("it has both '%s' and '%s'", found->name, given->name);
    found = given;
    switch (rule->kind) {
      case TN_ATTRIBUTE_FLOAT: *value = list_operand(TN_FLOAT32, &given->real, 0, 1); break;
      case TN_ATTRIBUTE_INT: *value = list_operand(TN_INT64, &given->integer, 0, 1); break;
      case TN_ATTRIBUTE_STRING: *value = list_operand(TN_STRING, &given->string, 0, 1); break;
      case TN_ATTRIBUTE_FLOATS:
        *value = list_operand(TN_FLOAT32, given->reals.items, 1, given->reals.count);
        break;
      case TN_ATTRIBUTE_INTS:
        *value = list_operand(TN_INT64, given->integers.items, 1, given->integers.count);
        break;
      case TN_ATTRIBUTE_STRINGS:
        *value = list_operand(TN_STRING, given->strings.items, 1, given->strings.count);
        break;
      default: TN_TRY(decode_tensor_value(decoder, rule->name, value));
    }
  }
  return found ? NULL : TN_INVALID("it has no value");
}

static tn_status infer_constant(const tn_call *call) {
  const tn_operand *value = &((const constant_params *)call->params)->value;
  call->outputs[0]->type = value->type;
  tn_copy_shape(call->outputs[0], value);
  return NULL;
}

static tn_status run_constant(const tn_call *call) {
  const tn_operand *value = &((const constant_params *)call->params)->value;
  tn_narrow_output(call->outputs[0], value->type, value->data);
  return NULL;
}

static tn_status decode_fill(const tn_decoder *decoder, void *params) {
  static const float zero = 0;
  tn_operand *value = &((constant_params *)params)->value;
  *value = list_operand(TN_FLOAT32, &zero, 0, 1);
  if (tn_node_attribute(decoder->node, "value"))
    TN_TRY(decode_tensor_value(decoder, "value", value));
  size_t count = tn_operand_count(value);
  return count == 1 ? NULL : TN_INVALID("its value has %zu elements; expected one", count);
}

static tn_status infer_fill(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  output->type = ((const constant_params *)call->params)->value.type;
  tn_ints shape;
  TN_TRY(tn_operand_ints(call, call->inputs[0], &shape));
  return tn_set_dims(call, output, &shape);
}

static tn_status run_fill(const tn_call *call) {
  tn_fill_output(call, call->outputs[0], ((const constant_params *)call->params)->value.data);
  return NULL;
}

static tn_status range_length_real(const tn_call *call, tn_dim *length) {
  double values[3];
  for (size_t i = 0; i < 3; i++) {
    if (!call->inputs[i]->data) return NULL;
    values[i] = tn_element_real(call->inputs[i]->type, call->inputs[i]->data, 0);
  }
  double steps = ceil((values[1] - values[0]) / values[2]);
  if (values[2] == 0 || !(steps < 0x1p62))
    return TN_INVALID("the range from %g to %g by %g has no end", values[0], values[1], values[2]);
  *length = (tn_dim)fmax(steps, 0);
  return NULL;
}

static tn_status range_length_integer(const tn_call *call, tn_dim *length) {
  tn_ints values[3];
  for (size_t i = 0; i < 3; i++) {
    TN_TRY(tn_operand_ints(call, call->inputs[i], &values[i]));
    if (!values[i].items) return NULL;
  }
  if (!values[2].constant) return NULL;
  tn_symbols *symbols = call->symbols;
  tn_dim step = values[2].items[0];
  if (!step) return TN_INVALID("its step is 0");
  // Rounding up is rounding down with both signs turned.
  tn_dim back =
      tn_dim_div(symbols, tn_dim_sub(symbols, values[0].items[0], values[1].items[0]), step);
  *length = tn_dim_max(symbols, tn_dim_sub(symbols, 0, back), 0);
  return NULL;
}

static tn_status infer_range(const tn_call *call) {
  for (size_t i = 0; i < 3; i++) TN_TRY(tn_require_scalar(call, i));
  tn_operand *output = call->outputs[0];
  tn_dim length = -1;
  bool real = tn_dtype_classify(output->type) == TN_CLASS_FLOAT;
  TN_TRY((real ? range_length_real : range_length_integer)(call, &length));
  output->rank = 1;
  output->dims[0] = length == -1 ? tn_dim_fresh(call->symbols, NULL) : length;
  return NULL;
}

static void count_along(const void *job, size_t begin, size_t end) {
  enum { BLOCK = 256 };
  const tn_call *call = job;
  tn_dtype type = call->outputs[0]->type;
  tn_dtype wide = tn_dtype_widest(type);
  tn_wide start;
  tn_wide step;
  tn_wide block[BLOCK];
  tn_convert(type, call->inputs[0]->data, wide, &start, 1);
  tn_convert(type, call->inputs[2]->data, wide, &step, 1);
  for (; begin < end; begin += BLOCK) {
    int count = (int)TN_MIN(end - begin, BLOCK);
    void *target = (char *)call->outputs[0]->data + begin * tn_dtype_size(type);
    tn_wide *values = type == wide ? target : block;
    if (wide == TN_FLOAT64)
      for (int i = 0; i < count; i++) values[i].real = start.real + ((double)begin + i) * step.real;
    else
      for (uint64_t i = 0, next = start.natural + begin * step.natural, by = step.natural;
           i < (uint64_t)count; i++, next += by)
        values[i].natural = next;
    if (type != wide) tn_convert(wide, block, type, target, (size_t)count);
  }
}

static tn_status run_range(const tn_call *call) {
  tn_parallel_ranges(call->team, tn_operand_count(call->outputs[0]), 1, count_along, call);
  return NULL;
}

typedef struct shape_params {
  int64_t start, end;
} shape_params;

static tn_status decode_shape(const tn_decoder *decoder, void *params) {
  *(shape_params *)params =
      (shape_params){tn_decode_int(decoder, "start", 0), tn_decode_int(decoder, "end", INT64_MAX)};
  return NULL;
}

static int clamp_axis(int64_t axis, int rank) {
  return (int)tn_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static const tn_dim *chosen_dims(const tn_call *call, int *count) {
  const shape_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int start = clamp_axis(params->start, input->rank);
  *count = TN_MAX(clamp_axis(params->end, input->rank) - start, 0);
  return input->dims + start;
}

static tn_status infer_shape(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  if (call->inputs[0]->rank < 0) return tn_set_unknown_dims(call, output, 1);
  int count;
  const tn_dim *dims = chosen_dims(call, &count);
  output->rank = 1;
  output->dims[0] = count;
  return tn_arena_copy(call->symbols->arena, dims, (size_t)count * sizeof *dims, &output->symbols);
}

static tn_status run_shape(const tn_call *call) {
  int count;
  tn_narrow_output(call->outputs[0], TN_INT64, chosen_dims(call, &count));
  return NULL;
}

static tn_status infer_size(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  call->outputs[0]->rank = 0;
  if (input->rank < 0) return NULL;
  tn_dim size = tn_dim_product(call->symbols, input->dims, input->rank);
  return tn_arena_copy(call->symbols->arena, &size, sizeof size, &call->outputs[0]->symbols);
}

static tn_status run_size(const tn_call *call) {
  *(int64_t *)call->outputs[0]->data = (int64_t)tn_operand_count(call->inputs[0]);
  return NULL;
}

enum { MEASURES = TN_OPERATOR_READS_SHAPE_ONLY | TN_OPERATOR_ANY_RANK };

static const tn_operator operators[] = {
    {TN_OPERATOR("Constant", 1), TN_DECODER(decode_constant, constant_params),
     .infer = infer_constant, .run = run_constant},
    {TN_OPERATOR("ConstantOfShape", 9), TN_DECODER(decode_fill, constant_params),
     .infer = infer_fill, .shape_inputs = TN_INPUT(0), .run = run_fill,
     .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("Range", 11), .infer = infer_range, .shape_inputs = TN_ALL_INPUTS,
     .run = run_range},
    {TN_OPERATOR("Shape", 1), TN_DECODER(decode_shape, shape_params), .infer = infer_shape,
     .run = run_shape, .flags = MEASURES},
    {TN_OPERATOR("Size", 1), .infer = infer_size, .run = run_size, .flags = MEASURES},
};
TN_FAMILY(tn_constant_family, operators);
