// Cast, CastLike and BitCast.
#include "ops/cast.h"

#include <math.h>

#include "ops/elementwise.h"
#include "tensor/numerals.h"

typedef enum rounding { UP, DOWN, NEAREST } rounding;

typedef struct cast_params {
  tn_dtype to;  // Undefined for CastLike.
  bool saturate;
  bool infinity_saturates;  // Before opset 24 it became NaN in the "fnuz" types.
  int rounding;             // For float8e8m0.
} cast_params;

// Not strcasecmp: in a Turkish locale "INT32" would not match.
static bool is_in_capitals(const char *text, const char *name) {
  for (; *name; name++)
    if (*text++ != (*name >= 'a' ? *name - 'a' + 'A' : *name)) return false;
  return !*text;
}

// Version 1 gives the type by name, such as "FLOAT".
static tn_status decode_type_name(const tn_decoder *decoder, tn_dtype *type) {
  const char *text = tn_or_empty(tn_node_attribute(decoder->node, "to")->string.data);
  for (*type = TN_FLOAT32; *type < TN_DTYPE_COUNT; ++*type)
    if (is_in_capitals(text, tn_dtype_onnx_name(*type)))
      return tn_check_output_type(decoder, "to", *type);
  return TN_INVALID("its attribute 'to' is '%s', which is not an element type", text);
}

static tn_status decode_cast(const tn_decoder *decoder, void *params) {
  static const char *const roundings[] = {"up", "down", "nearest", NULL};
  cast_params *cast = params;
  cast->saturate = tn_decode_int(decoder, "saturate", 1) != 0;
  cast->infinity_saturates = decoder->schema->since >= 24;
  TN_TRY(tn_decode_choice(decoder, "round_mode", roundings, &cast->rounding));
  if (decoder->schema->since == 1) return decode_type_name(decoder, &cast->to);
  return tn_decode_output_type(decoder, "to", &cast->to);
}

static tn_status infer_cast(const tn_call *call) {
  const cast_params *params = call->params;
  tn_operand *output = call->outputs[0];
  if (params->to) output->type = params->to;
  if (output->type == TN_INT64 || output->type == TN_INT32)
    output->symbols = call->inputs[0]->symbols;
  return tn_infer_same_shape(call);
}

static char *element_at(const tn_operand *operand, size_t index) {
  return (char *)operand->data + index * tn_dtype_size(operand->type);
}

// What is out of float8e8m0's range stays out of it, even if it would round into it.
static double round_to_power_of_two(double value, rounding mode) {
  value = fabs(value);
  if (value < 0x1p-127) return 0;
  if (!(value <= 0x1p127)) return value * INFINITY;
  double below = ldexp(1, ilogb(value));
  bool goes_up = mode == NEAREST ? value >= 1.5 * below : mode == UP && value > below;
  return goes_up ? 2 * below : below;
}

// Converts numbers into the output, from element `first` on.
static void store(const tn_call *call, tn_dtype from, const char *source, size_t first,
                  size_t count) {
  const cast_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  tn_dtype to = output->type;
  bool loses_infinity =
      !params->infinity_saturates && (to == TN_FLOAT8_E4M3FNUZ || to == TN_FLOAT8_E5M2FNUZ);
  if (to != TN_FLOAT8_E8M0 && !loses_infinity) {
    tn_convert_elements(from, source, to, element_at(output, first), count, params->saturate);
    return;
  }
  double values[TN_LANES];
  for (size_t done = 0; done < count; done += TN_LANES) {
    size_t length = TN_MIN(count - done, TN_LANES);
    tn_convert(from, source + done * tn_dtype_size(from), TN_FLOAT64, values, length);
    for (size_t i = 0; i < length; i++) {
      if (to == TN_FLOAT8_E8M0) values[i] = round_to_power_of_two(values[i], params->rounding);
      if (loses_infinity && isinf(values[i])) values[i] = NAN;
    }
    tn_convert_elements(TN_FLOAT64, values, to, element_at(output, first + done), length,
                        params->saturate);
  }
}

static tn_status write_numerals(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_bytes *strings = call->outputs[0]->data;
  for (size_t i = 0, count = tn_operand_count(input); i < count; i++) {
    tn_text text = tn_numeral_of(input->type, element_at(input, i));
    strings[i].size = text.length;
    TN_TRY(tn_arena_copy(call->scratch, text.chars, text.length, &strings[i].data));
  }
  return NULL;
}

static tn_status read_numerals(const tn_call *call) {
  const tn_bytes *strings = call->inputs[0]->data;
  for (size_t i = 0, count = tn_operand_count(call->inputs[0]); i < count; i++) {
    const char *text;
    tn_wide value;
    TN_TRY(tn_arena_copy(call->scratch, strings[i].data, strings[i].size, &text));
    tn_dtype wide = tn_parse_numeral(text, call->outputs[0]->type, &value);
    if (!wide || strlen(text) != strings[i].size)
      return tn_fail(TN_BAD_INPUT, "the string '%.60s' is not a number", text);
    store(call, wide, (const char *)&value, i, 1);
  }
  return NULL;
}

static void cast_range(const void *job, size_t begin, size_t end) {
  const tn_call *call = job;
  store(call, call->inputs[0]->type, element_at(call->inputs[0], begin), begin, end - begin);
}

static tn_status run_bit_cast(const tn_call *call) {
  tn_narrow_output(call->outputs[0], call->outputs[0]->type, call->inputs[0]->data);
  return NULL;
}

static tn_status run_cast(const tn_call *call) {
  tn_dtype from = call->inputs[0]->type;
  tn_dtype to = call->outputs[0]->type;
  if (from == to) return run_bit_cast(call);
  if (from == TN_STRING) return read_numerals(call);
  if (to == TN_STRING) return write_numerals(call);
  tn_parallel_ranges(call->team, tn_operand_count(call->outputs[0]), 0.5, cast_range, call);
  return NULL;
}

tn_status tn_cast_elements(const tn_call *call, const tn_operand *input, tn_dtype type,
                           const void **elements) {
  tn_operand output = {type};
  tn_copy_shape(&output, input);
  TN_TRY(
      tn_arena_allocate(call->scratch, tn_operand_count(input), tn_dtype_size(type), &output.data));
  *elements = output.data;
  tn_call cast = *call;
  cast.params = &(cast_params){type, .saturate = true, .infinity_saturates = true};
  cast.inputs = &input;
  cast.outputs = &(tn_operand *){&output};
  return run_cast(&cast);
}

static tn_status infer_bit_cast(const tn_call *call) {
  tn_dtype from = call->inputs[0]->type;
  tn_dtype to = call->outputs[0]->type = ((const cast_params *)call->params)->to;
  if (from && tn_dtype_bits(from) != tn_dtype_bits(to))
    return TN_INVALID("%s and %s differ in their number of bits", tn_dtype_name(from),
                      tn_dtype_name(to));
  return tn_infer_same_shape(call);
}

#define CAST TN_DECODER(decode_cast, cast_params), .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("BitCast", 26), CAST, .infer = infer_bit_cast, .run = run_bit_cast},
    {TN_OPERATOR("Cast", 1), CAST, .infer = infer_cast, .run = run_cast},
    {TN_OPERATOR("CastLike", 15), CAST, .infer = infer_cast, .run = run_cast},
};
TN_FAMILY(tn_cast_family, operators);
