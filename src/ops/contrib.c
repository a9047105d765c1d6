#include "ops/contrib.h"

#include <math.h>

static bool is_default(const tn_attribute_rule *rule, const tn_attribute *attribute) {
  if (!rule->has_default) return false;
  if (rule->kind == TN_ATTRIBUTE_STRING)
    return !attribute->string.size || !strcmp(attribute->string.data, rule->string);
  return rule->kind == TN_ATTRIBUTE_FLOAT ? attribute->real == rule->real
                                          : attribute->integer == rule->integer;
}

// "input", "output" or "attribute" if the node uses what has this name; otherwise NULL.
static const char *find_use(const tn_decoder *decoder, const char *name) {
  const tn_schema *schema = decoder->schema;
  for (size_t i = 0; i < schema->input_count; i++)
    if (tn_node_input(decoder->node, i) && !strcmp(schema->inputs[i].name, name)) return "input";
  for (size_t i = 0; i < schema->output_count; i++)
    if (tn_node_output(decoder->node, i) && !strcmp(schema->outputs[i].name, name)) return "output";
  const tn_attribute *attribute = tn_node_attribute(decoder->node, name);
  if (attribute && !is_default(tn_schema_attribute(schema, name), attribute)) return "attribute";
  return NULL;
}

tn_status tn_refuse(const tn_decoder *decoder, const char *const *names) {
  for (; *names; names++) {
    const char *use = find_use(decoder, *names);
    if (use) return tn_fail(TN_UNSUPPORTED, "Tenon does not support its %s '%s'", use, *names);
  }
  return NULL;
}

double tn_decode_contrib_scale(const tn_decoder *decoder) {
  float scale = tn_decode_float(decoder, "scale", 0);
  return scale != 0 ? scale : NAN;
}
