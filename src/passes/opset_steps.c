// Taking one node from version to version of its operator.
#include "passes/opset_rewrite.h"

enum { FOLD_LIMIT = 4096 };

static const tn_opset_rule *const rule_lists[] = {
    tn_legacy_rules,    tn_movement_rules, tn_indexing_rules,     tn_arithmetic_rules,
    tn_reduction_rules, tn_product_rules,  tn_layer_rules,        tn_resize_rules,
    tn_attention_rules, tn_control_rules,  tn_quantization_rules, tn_sampling_rules,
    tn_ml_rules};

static bool lists_name(const char *names, const char *name) {
  size_t length = strlen(name);
  for (const char *found = names; length && (found = strstr(found, name)); found += length)
    if ((found == names || found[-1] == ' ') && (!found[length] || found[length] == ' '))
      return true;
  return false;
}

static bool is_replaced(const tn_rewrite *r) {
  for (size_t i = 0; !r->keeps_node && i < r->output_count; i++)
    if (r->results[i]) return true;
  return false;
}

static void apply_rules(tn_rewrite *r) {
  bool goes_up = r->next_opset > r->node->opset;
  int version = goes_up ? r->next_opset : r->next_opset + 1;
  const char *op_type = tn_or_empty(r->node->op_type);
  for (size_t i = 0; i < TN_COUNT_OF(rule_lists); i++) {
    for (const tn_opset_rule *rule = rule_lists[i]; rule->operators; rule++) {
      if (rule->version != version || !lists_name(rule->operators, op_type)) continue;
      if (tn_failed(r) || is_replaced(r)) return;
      void (*function)(tn_rewrite *) = goes_up ? rule->up : rule->down;
      const char *formula = goes_up ? rule->up_formula : rule->down_formula;
      if (function) function(r);
      if (formula) tn_spell(r, "%s", formula);
    }
  }
}

static bool has_default(const tn_attribute *given, const tn_attribute_rule *rule) {
  if (!rule->has_default || *tn_or_empty(given->reference)) return false;
  if (rule->kind != TN_ATTRIBUTE_STRING)
    return given->integer == rule->integer && given->real == rule->real;
  return given->string.size == strlen(rule->string) &&
         !strncmp(tn_or_empty(given->string.data), rule->string, given->string.size);
}

static bool defaults_differ(const tn_attribute_rule *old, const tn_attribute_rule *new) {
  return old->has_default &&
         (!new->has_default || old->integer != new->integer || old->real != new->real ||
          strcmp(tn_or_empty(old->string), tn_or_empty(new->string)) != 0);
}

// An attribute that goes must have its default, and a default that changes is written out.
static void carry_attributes(tn_rewrite *r) {
  for (size_t i = 0; i < r->before->attribute_count; i++) {
    const tn_attribute_rule *old = &r->before->attributes[i];
    const tn_attribute_rule *new = tn_schema_attribute(r->after, old->name);
    const tn_attribute *given = tn_node_attribute(r->node, old->name);
    if (new &&defaults_differ(old, new) && (!given || given->reference))
      tn_spell(r, "@%s = @%s", old->name, old->name);
    if (new || !given) continue;
    // The first opset had a hint about memory, which never changed a result.
    if (!has_default(given, old) && strcmp(old->name, "consumed_inputs") != 0)
      tn_refuse_node(r, "its attribute '%s' is not in opset %d", old->name, r->next_opset);
    tn_node_remove_attribute(r->node, old->name);
  }
}

static void cross_version(tn_rewrite *r) {
  apply_rules(r);
  if (tn_failed(r) || is_replaced(r) || r->node->removed || !r->before) return;
  if (!r->after) {
    tn_refuse_node(r, "the operator came in opset %d, and has no older spelling", r->before->since);
    return;
  }
  carry_attributes(r);
  for (size_t i = 0; i < r->node->inputs.count; i++)
    if (tn_has_input(r, i) && !tn_schema_parameter(r->after->inputs, r->after->input_count, i))
      tn_refuse_node(r, "its input %zu is not in opset %d", i, r->next_opset);
  if (!tn_schema_parameter(r->after->outputs, r->after->output_count, r->node->outputs.count - 1))
    tn_set_output_count(r, r->after->output_count);
}

// The output keeps its name and its readers. Where it can, it takes the place of the result.
static void hand_over(tn_rewrite *r, size_t index) {
  tn_value *output = r->outputs[index];
  tn_value *result = r->results[index];
  tn_node *producer = result->id >= r->first_value ? result->producer : NULL;
  if (!producer) {
    TN_BUILD(&r->build, "Identity", result);
    tn_build_result(&r->build, output);
    return;
  }
  tn_value_detach(output);
  for (size_t i = 0; i < producer->outputs.count; i++)
    if (producer->outputs.items[i] == result) producer->outputs.items[i] = output;
  output->producer = producer;
  result->producer = NULL;
  tn_value_replace_uses(result, output);
  for (size_t i = index; i < r->output_count; i++)
    if (r->results[i] == result) r->results[i] = output;
}

static bool is_needed(const tn_rewrite *r, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (output && (output->uses || output->id < r->first_value)) return true;
  }
  return false;
}

static void finish(tn_rewrite *r) {
  bool replaces = is_replaced(r);
  for (size_t i = 0; replaces && i < r->output_count; i++)
    if (!r->results[i] && tn_uses_output(r, i))
      tn_refuse_node(r, "its output %zu has no counterpart", i);
  const char *name = replaces ? r->node->name : NULL;
  for (size_t i = 0; !tn_failed(r) && i < r->output_count; i++) {
    if (!r->results[i]) continue;
    hand_over(r, i);
    if (tn_failed(r) || !name) continue;
    r->outputs[i]->producer->name = name;
    name = NULL;
  }
  if (replaces && !tn_failed(r)) tn_node_remove(r->node);
  const tn_node_list *nodes = &r->node->graph->nodes;
  for (size_t i = nodes->count; i-- > r->first_node;)
    if (!is_needed(r, nodes->items[i])) tn_node_remove(nodes->items[i]);
}

static const tn_schema *schema_at(const tn_node *node, int opset) {
  return tn_find_schema(tn_canonical_domain(node->domain), tn_or_empty(node->op_type), opset);
}

static tn_status rewrite(tn_conversion *conversion, tn_node *node, int next_opset,
                         tn_arena *scratch, void (*rule)(tn_rewrite *)) {
  tn_arena_reset(scratch);
  tn_rewrite r = {.conversion = conversion,
                  .node = node,
                  .before = schema_at(node, node->opset),
                  .after = schema_at(node, next_opset),
                  .next_opset = next_opset,
                  .build = tn_builder_at(node),
                  .scratch = scratch,
                  .first_node = node->graph->nodes.count,
                  .first_value = node->graph->model->value_count,
                  .output_count = node->outputs.count,
                  .fold_limit = FOLD_LIMIT};
  TN_TRY(
      tn_arena_copy(scratch, node->outputs.items, r.output_count * sizeof(tn_value *), &r.outputs));
  TN_TRY(TN_NEW(scratch, r.results, r.output_count));
  r.build.opset = TN_FORMULA_OPSET;
  rule(&r);
  finish(&r);
  node->opset = next_opset;
  return r.build.error;
}

// The first opset on the way in which the operator is another. Without a schema, any may be.
static int next_stop(const tn_node *node, int target) {
  const tn_schema *schema = schema_at(node, node->opset);
  if (target < node->opset) return schema && schema->since > target ? schema->since - 1 : 0;
  if (!schema) return node->opset < target ? node->opset + 1 : 0;
  const tn_schema *next = tn_next_schema(schema);
  return next && next->since <= target ? next->since : 0;
}

// IR version 1 did not state attributes' kinds, and later ones must.
static tn_status check_source(tn_node *node) {
  const tn_schema *schema = schema_at(node, node->opset);
  if (schema) TN_TRY(tn_schema_check_node(schema, node));
  for (size_t i = 0; i < node->attributes.count; i++) {
    tn_attribute *attribute = node->attributes.items[i];
    const tn_attribute_rule *rule =
        schema ? tn_schema_attribute(schema, tn_or_empty(attribute->name)) : NULL;
    if (!attribute->kind) attribute->kind = rule ? rule->kind : tn_attribute_kind_of(attribute);
  }
  return NULL;
}

static tn_status travel(tn_conversion *conversion, tn_node *node, int target, tn_arena *scratch) {
  for (int stop; !node->removed && (stop = next_stop(node, target));)
    TN_TRY(rewrite(conversion, node, stop, scratch, cross_version));
  node->opset = target;
  return NULL;
}

tn_status tn_convert_node(tn_conversion *conversion, tn_node *node, tn_arena *scratch) {
  const char *domain = tn_canonical_domain(node->domain);
  int target = !*domain                        ? conversion->target
               : !strcmp(domain, TN_ML_DOMAIN) ? conversion->ml_target
                                               : node->opset;
  if (!node->opset) return *domain ? NULL : tn_fail(TN_BAD_MODEL, "its opset is not imported");
  if (*domain && target == node->opset) return NULL;
  TN_TRY(check_source(node));
  // Files go on using operators that a later opset retired.
  const tn_schema *schema = schema_at(node, node->opset);
  if (schema && schema->deprecated && !tn_next_schema(schema)) node->opset = schema->since - 1;
  // GroupNormalization's first version was withdrawn, so the way to it leads through the second.
  schema = schema_at(node, target);
  if (schema && schema->deprecated && tn_next_schema(schema) &&
      node->opset < tn_next_schema(schema)->since)
    TN_TRY(travel(conversion, node, tn_next_schema(schema)->since, scratch));
  TN_TRY(travel(conversion, node, target, scratch));
  if (node->removed || !(schema = schema_at(node, target))) return NULL;
  if (schema->deprecated) return tn_fail(TN_UNSUPPORTED, "the operator is deprecated there");
  TN_TRY(rewrite(conversion, node, target, scratch, tn_fit_types));
  return node->removed ? NULL : tn_check_signature(conversion->inference, node, schema);
}
