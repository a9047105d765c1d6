// Casts, and quantization with its growing choice of axes, blocks and types.
#include "passes/opset_rewrite.h"

enum { AXIS_OPSET = 13, BLOCKS_OPSET = 21 };

static void cast_like_down(tn_rewrite *r) {
  tn_dtype type = tn_need_type(r, 1);
  tn_spell(r, "y0 = Cast:%d<to=%d>(x0)", r->node->opset, type);
}

// These only matter for float8, which is refused by its type.
static void saturation_down(tn_rewrite *r) { tn_spell(r, "@saturate = _"); }

// Before opset 24 an infinity became NaN in these two types, even with `saturate`.
static void infinity_down(tn_rewrite *r) {
  tn_dtype type = tn_facts_of(r, r->outputs[0])->type;
  tn_spell(r, "@round_mode = _");
  if ((type == TN_FLOAT8_E4M3FNUZ || type == TN_FLOAT8_E5M2FNUZ) && tn_need_int(r, "saturate") &&
      tn_dtype_classify(tn_need_type(r, 0)) == TN_CLASS_FLOAT)
    tn_spell(r, "x0 = Clip(wide(x0), -57344, 57344)");
}

static bool is_per_tensor(const tn_rewrite *r) {
  const tn_operand *scale = tn_input_facts(r, 1);
  return tn_operand_is_concrete(scale) && tn_operand_count(scale) == 1 && scale->rank <= 1;
}

// Names `scale` and `zero`, as floats that broadcast to the input.
static void spread_parameters(tn_rewrite *r) {
  static const char *const names[] = {"scale", "zero"};
  tn_spell(r, "scale = float32(x1); zero = float32(x2)");
  if (is_per_tensor(r) || r->before->since < AXIS_OPSET) {
    tn_spell(r, "scale = Reshape(scale, [])");
    if (tn_has_input(r, 2)) tn_spell(r, "zero = Reshape(zero, [])");
    return;
  }
  int rank = tn_need_rank(r, 0);
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), rank);
  bool has_blocks = tn_need_int(r, "block_size") > 0;
  if (has_blocks) tn_spell(r, "blocks = Range(0, size(x0, %d), 1) / @block_size", axis);
  for (size_t i = 0; i < (tn_has_input(r, 2) ? 2U : 1U); i++) {
    if (has_blocks)
      tn_spell(r, "%s = Gather:10<axis=%d>(%s, blocks)", names[i], axis, names[i]);
    else
      tn_spell(r, "%s = Reshape(%s, [-1, Expand(int64(1), [%d])])", names[i], names[i],
               rank - 1 - axis);
  }
}

static tn_dtype quantized_type(tn_rewrite *r) {
  if (tn_has_input(r, 2)) return tn_need_type(r, 2);
  tn_dtype type = (tn_dtype)tn_clamp(tn_need_int(r, "output_dtype"), 0, TN_DTYPE_COUNT - 1);
  return type ? type : TN_UINT8;
}

static void spell_quantize(tn_rewrite *r) {
  tn_dtype type = quantized_type(r);
  tn_dtype precision = (tn_dtype)tn_clamp(tn_need_int(r, "precision"), 0, TN_DTYPE_COUNT - 1);
  const char *rounding = tn_dtype_name(precision ? precision : tn_need_type(r, 1));
  spread_parameters(r);
  tn_spell(r, "y = float32(%s(float32(%s(x0)) / float32(%s(scale))))", rounding, rounding,
           rounding);
  if (tn_dtype_classify(type) == TN_CLASS_FLOAT) {
    tn_spell(r, "y0 = Cast<to=%d, saturate=@saturate>(y + zero)", type);
    return;
  }
  int64_t count = INT64_C(1) << TN_MIN(tn_dtype_bits(type), 32);
  int64_t least = tn_dtype_classify(type) == TN_CLASS_SIGNED ? -count / 2 : 0;
  tn_spell(r, "y0 = %s(Clip(Round(y) + zero, %ld, %ld))", tn_dtype_name(type), least,
           least + count - 1);
}

static void spell_dequantize(tn_rewrite *r) {
  tn_dtype type = (tn_dtype)tn_clamp(tn_need_int(r, "output_dtype"), 0, TN_DTYPE_COUNT - 1);
  spread_parameters(r);
  tn_spell(r, "y0 = %s((float32(x0) - zero) * scale)",
           tn_dtype_name(type ? type : tn_need_type(r, 1)));
}

// Whether the older version can say the same.
static bool still_fits(tn_rewrite *r) {
  if (!r->after || (tn_need_int(r, "block_size") > 0 && r->after->since < BLOCKS_OPSET))
    return false;
  if (r->after->since < AXIS_OPSET && !is_per_tensor(r)) return false;
  tn_dtype scale = tn_input_facts(r, 1)->type;
  if (!tn_schema_attribute(r->after, "precision") && tn_need_int(r, "precision") &&
      tn_need_int(r, "precision") != scale)
    return false;
  return tn_types_fit(r->conversion->inference, r->node, r->after);
}

static void quantization_down(tn_rewrite *r) {
  bool quantizes = tn_node_is(r->node, "QuantizeLinear");
  if (!still_fits(r)) {
    (quantizes ? spell_quantize : spell_dequantize)(r);
    return;
  }
  if (tn_need_int(r, "output_dtype") && !tn_schema_attribute(r->after, "output_dtype")) {
    if (!quantizes) tn_need_type(r, 1);
    if (quantizes && !tn_has_input(r, 2))
      tn_spell(r, "x2 = Expand(%s(0), Shape(x1))", tn_dtype_name(quantized_type(r)));
  }
  for (size_t i = 1; r->after->since < AXIS_OPSET && i <= 2; i++)
    if (tn_input_facts(r, i)->rank > 0) tn_spell(r, "x%zu = Reshape(x%zu, [])", i, i);
  for (size_t i = 0; i < r->before->attribute_count; i++)
    if (!tn_schema_attribute(r->after, r->before->attributes[i].name))
      tn_node_remove_attribute(r->node, r->before->attributes[i].name);
}

#define QUANTIZERS "DequantizeLinear QuantizeLinear"

const tn_opset_rule tn_quantization_rules[] = {
    {QUANTIZERS, 10, .down = quantization_down},
    {"DynamicQuantizeLinear", 11,
     .down_formula =
         "low = Min(ReduceMin<keepdims=0>(x0), 0); high = Max(ReduceMax<keepdims=0>(x0), 0);"
         "scale = Where(high > low, (high - low) / 255, 1);"
         "zero = uint8(Round(Clip(-low / scale, 0, 255)));"
         "y0 = QuantizeLinear(x0, scale, zero); y1 = scale; y2 = zero"},
    {QUANTIZERS, 13, .down = quantization_down},
    {"CastLike", 15, .down = cast_like_down},
    {"Cast CastLike", 19, .down = saturation_down},
    {QUANTIZERS, 19, .down = quantization_down},
    {QUANTIZERS, 21, .down = quantization_down},
    {QUANTIZERS, 23, .down = quantization_down},
    {"Cast CastLike", 24, .down = infinity_down},
    {QUANTIZERS, 24, .down = quantization_down},
    {QUANTIZERS, 25, .down = quantization_down},
    {QUANTIZERS, 28, .down = quantization_down},
    {0},
};
