#include "ops/signature.h"

#include <locale.h>
#include <stdlib.h>

typedef struct parser {
  tn_arena *arena;
  const char *text, *rest;
  int variable_count;
  const char *variable_names[TN_MAX_TYPE_VARIABLES];
  tn_type_set *variable_types[TN_MAX_TYPE_VARIABLES];
} parser;

static const tn_type_set any_type = {~1U, ~1U, ~1U, ~1U, true};

static bool accept(parser *p, const char *token) {
  p->rest += strspn(p->rest, " \n");
  bool found = !strncmp(p->rest, token, strlen(token));
  if (found) p->rest += strlen(token);
  return found;
}

static tn_status unexpected(const parser *p, const char *expected) {
  return tn_fail(TN_BAD_ARGUMENT, "the signature \"%s\" lacks %s before \"%.20s\"", p->text,
                 expected, p->rest);
}

static tn_status expect(parser *p, const char *token) {
  return accept(p, token) ? NULL : unexpected(p, token);
}

static tn_status read_word(parser *p, const char **word) {
  accept(p, "");
  size_t length = strcspn(p->rest, " \n:,()<>=|?*");
  if (!length) return unexpected(p, "a name");
  p->rest += length;
  return tn_arena_copy(p->arena, p->rest - length, length, word);
}

static tn_status read_types(parser *p, tn_type_set *types) {
  *types = (tn_type_set){0};
  do {
    const char *name;
    TN_TRY(read_word(p, &name));
    uint32_t mask = 1U << tn_dtype_from_name(name);
    if (!strcmp(name, "floats"))
      mask = 1U << TN_FLOAT16 | 1U << TN_BFLOAT16 | 1U << TN_FLOAT32 | 1U << TN_FLOAT64;
    if (!strcmp(name, "integers"))
      mask = 1U << TN_INT8 | 1U << TN_INT16 | 1U << TN_INT32 | 1U << TN_INT64 | 1U << TN_UINT8 |
             1U << TN_UINT16 | 1U << TN_UINT32 | 1U << TN_UINT64;
    if (!strcmp(name, "any"))
      *types = any_type;
    else if (mask == 1U << TN_UNDEFINED)
      return unexpected(p, "a type");
    types->tensors |= mask & ~1U;
  } while (accept(p, "|"));
  return NULL;
}

// Its number counts from 1.
static tn_status read_variable(parser *p, int *number) {
  const char *name;
  TN_TRY(read_word(p, &name));
  for (*number = 1; *number <= p->variable_count; ++*number)
    if (!strcmp(p->variable_names[*number], name)) return NULL;
  if (*number == TN_MAX_TYPE_VARIABLES) return unexpected(p, "room for another shared type");
  p->variable_names[++p->variable_count] = name;
  return tn_arena_copy(p->arena, &any_type, sizeof any_type, &p->variable_types[*number]);
}

static tn_status read_parameter(parser *p, tn_parameter *parameter) {
  TN_TRY(read_word(p, &parameter->name));
  parameter->multiplicity = accept(p, "?") ? TN_ONE_OR_NONE : accept(p, "*") ? TN_MANY : TN_ONE;
  TN_TRY(expect(p, ":"));
  accept(p, "");
  tn_type_set *types;
  if (*p->rest >= 'A' && *p->rest <= 'Z') {
    TN_TRY(read_variable(p, &parameter->variable));
    types = p->variable_types[parameter->variable];
  } else {
    TN_TRY(TN_NEW(p->arena, types, 1));
    TN_TRY(read_types(p, types));
  }
  parameter->types = types;
  return NULL;
}

static tn_status read_parameters(parser *p, const tn_parameter **parameters, size_t *count,
                                 size_t *minimum) {
  TN_LIST(tn_parameter) list = {0};
  TN_TRY(expect(p, "("));
  while (!accept(p, ")")) {
    if (list.count) TN_TRY(expect(p, ","));
    tn_parameter parameter = {0};
    TN_TRY(read_parameter(p, &parameter));
    TN_APPEND(p->arena, list, parameter);
    if (parameter.multiplicity == TN_ONE) *minimum = list.count;
  }
  *parameters = list.items;
  *count = list.count;
  return NULL;
}

static tn_status read_attribute(parser *p, tn_attribute_rule *rule) {
  const char *kind;
  TN_TRY(read_word(p, &rule->name));
  bool optional = accept(p, "?");
  TN_TRY(expect(p, ":"));
  TN_TRY(read_word(p, &kind));
  for (rule->kind = 1; strcmp(kind, tn_attribute_kind_name(rule->kind)) != 0;)
    if (++rule->kind == TN_ATTRIBUTE_KIND_COUNT) return unexpected(p, "an attribute's type");
  rule->has_default = accept(p, "=");
  rule->required = !optional && !rule->has_default;
  if (!rule->has_default) return NULL;
  TN_TRY(read_word(p, &rule->string));
  rule->integer = strtoll(rule->string, NULL, 10);
  // The host program's locale may write a decimal comma.
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return tn_out_of_memory();
  rule->real = strtof_l(rule->string, NULL, plain);
  freelocale(plain);
  return NULL;
}

tn_status tn_parse_signature(tn_arena *arena, const char *text, tn_schema *schema) {
  parser p = {arena, text, text};
  TN_TRY(read_parameters(&p, &schema->inputs, &schema->input_count, &schema->min_inputs));
  TN_TRY(expect(&p, "->"));
  TN_TRY(read_parameters(&p, &schema->outputs, &schema->output_count, &schema->min_outputs));
  TN_LIST(tn_attribute_rule) rules = {0};
  if (accept(&p, "<")) {
    do {
      tn_attribute_rule rule = {0};
      if ((schema->takes_any_attribute = accept(&p, "..."))) break;
      TN_TRY(read_attribute(&p, &rule));
      TN_APPEND(arena, rules, rule);
    } while (accept(&p, ","));
    TN_TRY(expect(&p, ">"));
  }
  schema->attributes = rules.items;
  schema->attribute_count = rules.count;
  for (accept(&p, ""); *p.rest; accept(&p, ",")) {
    int number;
    TN_TRY(read_variable(&p, &number));
    TN_TRY(expect(&p, "="));
    TN_TRY(read_types(&p, p.variable_types[number]));
  }
  return NULL;
}
