// The operators of ai.onnx.ml that look each element up in a list.
#include <math.h>

#include "ops/ml.h"

typedef struct translation {
  tn_lookup lookup;
  tn_column values, fallback;
} translation;

// The older operators go both ways, and the input's type picks one. Others have only the first.
typedef struct encoder_params {
  translation ways[2];
} encoder_params;

// The value for an element that is not listed, in the type of the values.
static tn_status decode_fallback(const tn_decoder *decoder, translation *way) {
  static const tn_bytes unused = {"_Unused", sizeof "_Unused" - 1};
  tn_dtype type = way->values.type;
  TN_TRY(tn_decode_column(decoder, TN_NAMES("default_tensor"), &way->fallback));
  if (way->fallback.type) {
    if (way->fallback.type == type && way->fallback.count == 1) return NULL;
    return TN_INVALID("its attribute 'default_tensor' has %zu of %s; expected one %s",
                      way->fallback.count, tn_dtype_name(way->fallback.type), tn_dtype_name(type));
  }
  if (type == TN_STRING) {
    const tn_attribute *given = tn_node_attribute(decoder->node, "default_string");
    way->fallback = (tn_column){type, 1, given ? &given->string : &unused};
    return NULL;
  }
  tn_wide *room;
  TN_TRY(TN_NEW(decoder->arena, room, 1));
  way->fallback = (tn_column){type, 1, room};
  if (tn_dtype_classify(type) == TN_CLASS_FLOAT)
    tn_convert(TN_FLOAT32, &(float){tn_decode_float(decoder, "default_float", -0.0F)}, type, room,
               1);
  else
    tn_convert(TN_INT64, &(int64_t){tn_decode_int(decoder, "default_int64", -1)}, type, room, 1);
  return NULL;
}

static tn_status make_way(const tn_decoder *decoder, tn_column keys, tn_column values,
                          translation *way) {
  if (keys.count != values.count)
    return TN_INVALID("it lists %zu of %s and %zu of %s; expected as many of each", keys.count,
                      tn_dtype_name(keys.type), values.count, tn_dtype_name(values.type));
  *way = (translation){{keys}, values};
  TN_TRY(tn_lookup_build(decoder->arena, &way->lookup));
  return decode_fallback(decoder, way);
}

static tn_status make_both_ways(const tn_decoder *decoder, const char *strings_name,
                                const int64_t *numbers, size_t count, encoder_params *params) {
  tn_column strings;
  TN_TRY(tn_decode_column(decoder, TN_NAMES(strings_name), &strings));
  strings.type = TN_STRING;
  const tn_column integers = {TN_INT64, count, numbers};
  TN_TRY(make_way(decoder, strings, integers, &params->ways[0]));
  return make_way(decoder, integers, strings, &params->ways[1]);
}

static tn_status decode_categories(const tn_decoder *decoder, void *params) {
  tn_int_source numbers = tn_decode_ints(decoder, "cats_int64s", -1);
  return make_both_ways(decoder, "cats_strings", numbers.values, numbers.count, params);
}

static tn_status decode_classes(const tn_decoder *decoder, void *params) {
  const tn_attribute *classes = tn_node_attribute(decoder->node, "classes_strings");
  size_t count = classes ? classes->strings.count : 0;
  int64_t *positions;
  TN_TRY(TN_NEW(decoder->arena, positions, count));
  for (size_t i = 0; i < count; i++) positions[i] = (int64_t)i;
  return make_both_ways(decoder, "classes_strings", positions, count, params);
}

static tn_status decode_labels(const tn_decoder *decoder, void *params) {
  if (decoder->schema->since == 1) return decode_classes(decoder, params);
  tn_column keys;
  tn_column values;
  TN_TRY(tn_require_column(
      decoder, TN_NAMES("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"), &keys));
  TN_TRY(tn_require_column(
      decoder, TN_NAMES("values_strings", "values_int64s", "values_floats", "values_tensor"),
      &values));
  return make_way(decoder, keys, values, ((encoder_params *)params)->ways);
}

static const translation *way_for(const tn_call *call) {
  const translation *ways = ((const encoder_params *)call->params)->ways;
  return &ways[call->inputs[0]->type == ways[1].lookup.keys.type];
}

static tn_status infer_encoder(const tn_call *call) {
  const translation *way = way_for(call);
  tn_dtype type = call->inputs[0]->type;
  tn_dtype key_type = way->lookup.keys.type;
  if (!type) return NULL;
  if (tn_dtype_classify(type) != tn_dtype_classify(key_type))
    return TN_INVALID("its input is %s, but its keys are %s", tn_dtype_name(type),
                      tn_dtype_name(key_type));
  call->outputs[0]->type = way->values.type;
  return tn_infer_same_shape(call);
}

static tn_status run_encoder(const tn_call *call) {
  const translation *way = way_for(call);
  tn_column input = tn_column_of(call->inputs[0]);
  for (size_t i = 0; i < input.count; i++) {
    size_t position = tn_lookup_find(&way->lookup, &input, i);
    bool is_listed = position != TN_NOT_FOUND;
    tn_column_copy(is_listed ? &way->values : &way->fallback, is_listed ? position : 0,
                   call->outputs[0]->data, i);
  }
  return NULL;
}

typedef struct one_hot_params {
  tn_lookup categories;
  bool allows_others;
} one_hot_params;

static tn_status decode_one_hot(const tn_decoder *decoder, void *params) {
  one_hot_params *encoder = params;
  encoder->allows_others = tn_decode_int(decoder, "zeros", 1) != 0;
  TN_TRY(tn_require_column(decoder, TN_NAMES("cats_strings", "cats_int64s"),
                           &encoder->categories.keys));
  return tn_lookup_build(decoder->arena, &encoder->categories);
}

static tn_status infer_one_hot(const tn_call *call) {
  const tn_column *categories = &((const one_hot_params *)call->params)->categories.keys;
  TN_TRY(tn_require_comparable(call, categories));
  TN_TRY(tn_check_rank_limit(call->inputs[0]->rank + 1));
  tn_operand *output = call->outputs[0];
  tn_copy_shape(output, call->inputs[0]);
  output->dims[output->rank++] = (tn_dim)categories->count;
  return NULL;
}

static tn_status run_one_hot(const tn_call *call) {
  const one_hot_params *params = call->params;
  tn_column input = tn_column_of(call->inputs[0]);
  size_t width = params->categories.keys.count;
  float *target = call->outputs[0]->data;
  memset(target, 0, input.count * width * sizeof *target);
  bool is_real = tn_dtype_classify(input.type) == TN_CLASS_FLOAT;
  for (size_t i = 0; i < input.count; i++) {
    // As an integer, NaN would pass for the category 0.
    bool is_nan = is_real && isnan(tn_element_real(input.type, input.items, i));
    size_t position = is_nan ? TN_NOT_FOUND : tn_lookup_find(&params->categories, &input, i);
    if (position != TN_NOT_FOUND)
      target[i * width + position] = 1;
    else if (!params->allows_others)
      return TN_INVALID("element %zu of its input is none of its categories", i);
  }
  return NULL;
}

#define ENCODER(decoder)                                                           \
  TN_DECODER(decoder, encoder_params), .infer = infer_encoder, .run = run_encoder, \
                                       .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("CategoryMapper", 1), ENCODER(decode_categories)},
    {TN_ML_OPERATOR("LabelEncoder", 1), ENCODER(decode_labels)},
    {TN_ML_OPERATOR("OneHotEncoder", 1), TN_DECODER(decode_one_hot, one_hot_params),
     .infer = infer_one_hot, .run = run_one_hot},
};
TN_FAMILY(tn_ml_encoders_family, operators);
