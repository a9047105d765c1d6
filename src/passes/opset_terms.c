// Turning the terms of a formula into weights, inputs and attributes, and attributes into terms.
#include <math.h>

#include "passes/opset_rewrite.h"
#include "tensor/convert.h"

// Constants up to this size are shared by all the nodes of a graph that need them.
enum { MAX_SHARED_BYTES = 256 };

typedef struct constant_key {
  const tn_graph *graph;
  int64_t type, given, rank, count;
  char elements[MAX_SHARED_BYTES];
} constant_key;

static tn_status describe_weight(tn_conversion *conversion, tn_value *value, const void *key,
                                 size_t key_size) {
  tn_arena *arena = &conversion->inference->arena;
  tn_operand *facts;
  TN_TRY(tn_value_facts(conversion->inference, value, &facts));
  *facts = tn_operand_of(value->weight->tensor);
  if (!key) return NULL;
  TN_TRY(tn_arena_copy(arena, key, key_size, &key));
  return tn_map_put(arena, &conversion->constants, key, key_size, value);
}

tn_value *tn_tensor_value(tn_rewrite *r, tn_dtype type, int rank, const int64_t *dims,
                          tn_dtype given, const void *elements) {
  if (tn_dtype_classify(type) == TN_CLASS_OTHER)
    tn_refuse_node(r, "it needs a constant of %s", tn_dtype_name(type));
  if (tn_failed(r)) return NULL;
  constant_key key = {r->node->graph, type, given, rank, rank ? dims[0] : 1};
  size_t bytes = (size_t)key.count * tn_dtype_size(given);
  size_t key_size = offsetof(constant_key, elements) + bytes;
  bool is_shared = rank <= 1 && bytes <= MAX_SHARED_BYTES;
  if (is_shared && bytes) memcpy(key.elements, elements, bytes);
  tn_value *value = is_shared ? tn_map_get(&r->conversion->constants, &key, key_size) : NULL;
  if (value) return value;
  tn_builder plain = {r->node->graph};
  value = tn_build_constant(&plain, type, rank, dims, given, elements);
  if (tn_record(r, plain.error))
    tn_record(r, describe_weight(r->conversion, value, is_shared ? &key : NULL, key_size));
  return tn_failed(r) ? NULL : value;
}

static tn_status evaluate(tn_inference *inference, const tn_node *node) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, false, &call));
  if (!tn_call_has_data(&call) || !tn_node_is_foldable(inference, node)) return NULL;
  tn_operand known = *call.outputs[0];
  tn_status status =
      tn_operation_evaluate(tn_known_operation(inference, node), &call, &inference->elements);
  if (status) *call.outputs[0] = known;
  return status;
}

tn_value *tn_settle_node(tn_rewrite *r) {
  tn_node *node = r->build.last;
  if (tn_failed(r) || !tn_record(r, tn_learn_node(r->conversion, node))) return NULL;
  tn_value *output = node->outputs.items[0];
  const tn_operand *facts = tn_facts_of(r, output);
  if (node == r->node || node->outputs.count > 1 || !tn_operand_is_concrete(facts) ||
      tn_dtype_classify(facts->type) == TN_CLASS_OTHER || tn_operand_count(facts) > r->fold_limit)
    return output;
  tn_inference *inference = r->conversion->inference;
  if (!facts->data) tn_record(r, tn_excuse(evaluate(inference, node)));
  if (node->id < inference->operations.count) inference->operations.items[node->id] = NULL;
  if (!facts->data && tn_operand_count(facts)) return output;
  return tn_tensor_value(r, facts->type, facts->rank, facts->dims, facts->type, facts->data);
}

static tn_value *cast_value(tn_rewrite *r, tn_value *value, tn_dtype type) {
  if (!value || tn_facts_of(r, value)->type == type) return value;
  TN_BUILD(&r->build, "Cast", value);
  tn_build_int(&r->build, "to", type);
  // Infinities must come back as they went.
  if (type == TN_FLOAT8_E5M2) tn_build_int(&r->build, "saturate", 0);
  return tn_settle_node(r);
}

static const char *constant_attribute_name(tn_attribute_kind kind) {
  switch (kind) {
    case TN_ATTRIBUTE_FLOAT: return "value_float";
    case TN_ATTRIBUTE_FLOATS: return "value_floats";
    case TN_ATTRIBUTE_INT: return "value_int";
    case TN_ATTRIBUTE_INTS: return "value_ints";
    default: return "value";
  }
}

static tn_value *referred_value(tn_rewrite *r, const tn_attribute *reference) {
  tn_attribute held = *reference;
  held.name = constant_attribute_name(tn_attribute_kind_of(reference));
  tn_value *value = tn_build_node(&r->build, "Constant", (tn_value *[]){NULL}, 0);
  tn_build_attribute(&r->build, held);
  return value;
}

// Where `type` is unknown, a number takes that of `like` when the model runs.
tn_value *tn_term_value(tn_rewrite *r, tn_formula_term term, tn_dtype type, tn_value *like) {
  tn_value *value;
  if (term.kind == TN_TERM_LIST)
    return tn_tensor_value(r, TN_INT64, 1, &(int64_t){(int64_t)term.count}, TN_INT64, term.items);
  if (term.reference) {
    value = referred_value(r, term.reference);
    if (term.reference->kind == TN_ATTRIBUTE_INTS) return value;
  } else if (term.kind == TN_TERM_VALUE) {
    return term.value;
  } else if (term.kind == TN_TERM_INTEGER) {
    value = tn_tensor_value(r, type ? type : TN_INT64, 0, NULL, TN_INT64, &term.integer);
  } else {
    tn_dtype exact = (float)term.real == term.real ? TN_FLOAT32 : TN_FLOAT64;
    value = tn_tensor_value(r, type ? type : exact, 0, NULL, TN_FLOAT64, &term.real);
  }
  if (type) return cast_value(r, value, type);
  return like ? TN_BUILD(&r->build, "CastLike", value, like) : value;
}

tn_value *tn_term_cast(tn_rewrite *r, tn_formula_term term, tn_dtype type) {
  return cast_value(r, tn_term_value(r, term, type, NULL), type);
}

tn_value *tn_term_input(tn_rewrite *r, const tn_schema *schema, const tn_formula_term *inputs,
                        size_t count, size_t index) {
  const tn_parameter *own = tn_schema_parameter(schema->inputs, schema->input_count, index);
  if (!own) return inputs[index].value;
  uint32_t types = own->types->tensors;
  if (!(types >> TN_FLOAT32 & 1) && types >> TN_INT64 & 1 && !own->variable)
    return tn_term_value(r, inputs[index], TN_INT64, NULL);
  tn_value *like = NULL;
  for (size_t i = 0; i < count && !like; i++) {
    const tn_parameter *other = tn_schema_parameter(schema->inputs, schema->input_count, i);
    if (!other || other->variable != own->variable) continue;
    if (inputs[i].kind == TN_TERM_LIST) return tn_term_value(r, inputs[index], TN_INT64, NULL);
    like = inputs[i].value;
  }
  if (!like && !(types >> TN_FLOAT32 & 1)) return tn_term_value(r, inputs[index], TN_INT64, NULL);
  if (!like) like = tn_node_input(r->node, 0);
  return tn_term_value(r, inputs[index], tn_facts_of(r, like)->type, like);
}

// The caller's attribute that a term stands for, directly or through a Constant node.
static const tn_attribute *reference_in(tn_formula_term term) {
  const tn_node *producer = term.value ? term.value->producer : NULL;
  if (!producer || !tn_node_is(producer, "Constant") || producer->attributes.count != 1)
    return term.reference;
  return *tn_or_empty(producer->attributes.items[0]->reference) ? producer->attributes.items[0]
                                                                : NULL;
}

static tn_status fill_attribute(tn_arena *arena, const tn_operand *given, tn_attribute *attribute) {
  size_t count = tn_operand_count(given);
  bool is_list = attribute->kind == TN_ATTRIBUTE_INTS || attribute->kind == TN_ATTRIBUTE_FLOATS;
  if (!is_list && count != 1)
    return tn_fail(TN_UNSUPPORTED, "its '%s' has %zu elements", attribute->name, count);
  for (size_t i = 0; i < count; i++) {
    double real = tn_element_real(given->type, given->data, i);
    int64_t integer = tn_element_integer(given->type, given->data, i);
    switch (attribute->kind) {
      case TN_ATTRIBUTE_INT: attribute->integer = integer; continue;
      case TN_ATTRIBUTE_INTS: TN_APPEND(arena, attribute->integers, integer); continue;
      case TN_ATTRIBUTE_FLOAT: attribute->real = (float)real; break;
      default: TN_APPEND(arena, attribute->reals, (float)real);
    }
    if ((float)real != real && !isnan(real))
      return tn_fail(TN_UNSUPPORTED, "its '%s' does not fit in float32", attribute->name);
  }
  return NULL;
}

void tn_term_attribute(tn_rewrite *r, const tn_attribute_rule *rule, tn_formula_term term) {
  tn_attribute attribute = {rule->name, .kind = rule->kind};
  const tn_attribute *reference = reference_in(term);
  if (reference && reference->kind == rule->kind) {
    attribute.reference = reference->reference;
    tn_build_attribute(&r->build, attribute);
    return;
  }
  double rounded = (float)term.real;
  tn_operand plain = {TN_FLOAT64, .data = &rounded};
  const tn_operand *given = &plain;
  switch (term.kind) {
    case TN_TERM_STRING: tn_build_string(&r->build, rule->name, term.string); return;
    case TN_TERM_REAL: break;
    case TN_TERM_INTEGER: plain = (tn_operand){TN_INT64, .data = &term.integer}; break;
    case TN_TERM_LIST:
      plain = (tn_operand){TN_INT64, 1, {(tn_dim)term.count}, (void *)term.items};
      break;
    case TN_TERM_VALUE:
      if (!term.value && !reference) return;
      given = tn_constant_of(r, term.value);
  }
  if (!given)
    tn_refuse_node(r, "its '%s' must become an attribute, but is not a constant", rule->name);
  else if (tn_record(r, fill_attribute(&r->node->graph->model->arena, given, &attribute)))
    tn_build_attribute(&r->build, attribute);
}

static tn_formula_term reference_term(tn_rewrite *r, const tn_attribute *given) {
  const tn_map *supplied = r->conversion->supplied;
  if (!supplied || !tn_map_get_name(supplied, given->reference))
    tn_refuse_node(r, "its attribute '%s' may be left out by the function's caller", given->name);
  return (tn_formula_term){.reference = given};
}

tn_formula_term tn_attribute_term(tn_rewrite *r, const char *name) {
  const tn_attribute *given = tn_node_attribute(r->node, name);
  const tn_attribute_rule *rule = r->before ? tn_schema_attribute(r->before, name) : NULL;
  if (given && *tn_or_empty(given->reference)) return reference_term(r, given);
  if (!given && !(rule && rule->has_default)) return (tn_formula_term){0};
  int64_t integer = given ? given->integer : rule->integer;
  tn_formula_term term = {TN_TERM_STRING};
  switch (rule ? rule->kind : tn_attribute_kind_of(given)) {
    case TN_ATTRIBUTE_INT:
      return (tn_formula_term){TN_TERM_INTEGER, .integer = integer, .real = (double)integer};
    case TN_ATTRIBUTE_FLOAT:
      return (tn_formula_term){TN_TERM_REAL, .real = given ? given->real : rule->real};
    case TN_ATTRIBUTE_STRING:
      term.string = given ? "" : rule->string;
      if (given && given->string.size)
        tn_record(r,
                  tn_arena_copy(r->scratch, given->string.data, given->string.size, &term.string));
      return term;
    default: break;
  }
  if (!given || !given->reals.count)
    return (tn_formula_term){TN_TERM_LIST, .items = given ? given->integers.items : NULL,
                             .count = given ? given->integers.count : 0};
  int64_t count = (int64_t)given->reals.count;
  return (tn_formula_term){
      .value = tn_tensor_value(r, TN_FLOAT32, 1, &count, TN_FLOAT32, given->reals.items)};
}

void tn_let(tn_rewrite *r, const char *name, tn_formula_term term) {
  tn_formula_term *kept;
  if (tn_record(r, tn_arena_copy(r->scratch, &term, sizeof term, &kept)))
    tn_record(r, tn_map_put_name(r->scratch, &r->names, name, kept));
}

void tn_let_list(tn_rewrite *r, const char *name, const int64_t *items, size_t count) {
  if (tn_record(r, tn_arena_copy(r->scratch, items, count * sizeof *items, &items)))
    tn_let(r, name, (tn_formula_term){TN_TERM_LIST, .items = items, .count = count});
}

void tn_let_real(tn_rewrite *r, const char *name, double real) {
  tn_let(r, name, (tn_formula_term){TN_TERM_REAL, .real = real});
}
