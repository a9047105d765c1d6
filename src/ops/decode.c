#include "ops/decode.h"

#include <inttypes.h>

#include "graph/weight.h"

static const tn_attribute_rule *find_default(const tn_decoder *decoder, const char *name) {
  const tn_attribute_rule *rule = tn_schema_attribute(decoder->schema, name);
  return rule && rule->has_default ? rule : NULL;
}

int64_t tn_decode_int(const tn_decoder *decoder, const char *name, int64_t fallback) {
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  if (attribute) return attribute->integer;
  const tn_attribute_rule *rule = find_default(decoder, name);
  return rule ? rule->integer : fallback;
}

float tn_decode_float(const tn_decoder *decoder, const char *name, float fallback) {
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  if (attribute) return attribute->real;
  const tn_attribute_rule *rule = find_default(decoder, name);
  return rule ? rule->real : fallback;
}

tn_status tn_decode_choice(const tn_decoder *decoder, const char *name, const char *const *choices,
                           int *choice) {
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  const tn_attribute_rule *rule = find_default(decoder, name);
  const char *text = rule ? rule->string : choices[0];
  if (attribute && attribute->string.size) text = attribute->string.data;
  tn_text expected = {0};
  for (*choice = 0; choices[*choice]; ++*choice) {
    if (!strcmp(text, choices[*choice])) return NULL;
    tn_text_add_name(&expected, choices[*choice]);
  }
  return tn_fail(TN_BAD_MODEL, "its attribute '%s' is '%s'; expected one of %s", name, text,
                 expected.chars);
}

tn_status tn_decode_output_type(const tn_decoder *decoder, const char *name, tn_dtype *type) {
  const tn_attribute_rule *rule = tn_schema_attribute(decoder->schema, name);
  int64_t code = tn_decode_int(decoder, name, TN_UNDEFINED);
  *type = TN_UNDEFINED;
  if (!code && !(rule && rule->required)) return NULL;
  if (code <= 0 || code >= TN_DTYPE_COUNT)
    return tn_fail(TN_BAD_MODEL, "its attribute '%s' is %" PRId64 ", which is not an element type",
                   name, code);
  *type = (tn_dtype)code;
  return tn_check_output_type(decoder, name, *type);
}

tn_status tn_check_output_type(const tn_decoder *decoder, const char *name, tn_dtype type) {
  const tn_schema *schema = decoder->schema;
  if (schema->outputs[0].types->tensors >> type & 1) return NULL;
  return tn_fail(TN_BAD_MODEL, "its attribute '%s' is %s, which version %d of %s cannot give", name,
                 tn_dtype_name(type), schema->since, schema->name);
}

tn_status tn_decode_tensor(const tn_decoder *decoder, const char *name, tn_tensor **tensor) {
  *tensor = NULL;
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  if (!attribute) return NULL;
  tn_model *model = decoder->node->graph->model;
  if (attribute->sparse_tensor) {
    TN_TRY(tn_sparse_weight_expand(model, attribute->sparse_tensor, tensor));
  } else if (!attribute->tensor) {
    return tn_fail(TN_BAD_MODEL, "its attribute '%s' holds no tensor", name);
  } else {
    TN_TRY(tn_weight_detach(model, attribute->tensor, tensor));
    tn_tensor_retain(*tensor);
  }
  return tn_arena_adopt_tensor(decoder->arena, *tensor);
}

tn_int_source tn_decode_ints(const tn_decoder *decoder, const char *name, int input) {
  if (input >= 0 && !tn_schema_attribute(decoder->schema, name))
    return (tn_int_source){tn_node_input(decoder->node, (size_t)input) != NULL, input};
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  if (!attribute) return (tn_int_source){false, -1};
  return (tn_int_source){true, -1, attribute->integers.count, attribute->integers.items};
}

tn_status tn_decode_axis(const tn_decoder *decoder, void *params) {
  ((tn_axis_params *)params)->axis = tn_decode_int(decoder, "axis", 1);
  return NULL;
}
