// The reader of formulas, which builds nodes as it goes. opset_rewrite.h describes the syntax.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "passes/opset_rewrite.h"
#include "tensor/numerals.h"

enum { MAX_OPERANDS = 20, MAX_FORMULA_LENGTH = 2048 };

typedef tn_formula_term term;

typedef struct reader {
  tn_rewrite *r;
  const char *rest;
} reader;

typedef struct call {
  const char *op_type;
  const tn_schema *schema;  // NULL for the operator as it is in TN_FORMULA_OPSET.
  term inputs[MAX_OPERANDS];
  size_t count;
  const tn_attribute_rule *rules[MAX_OPERANDS];
  term attributes[MAX_OPERANDS];
  size_t attribute_count;
  int opset;
} call;

static bool accept(reader *p, const char *token) {
  p->rest += strspn(p->rest, " ");
  bool found = !tn_failed(p->r) && !strncmp(p->rest, token, strlen(token));
  if (found) p->rest += strlen(token);
  return found;
}

static void require(reader *p, bool holds) {
  if (!holds) tn_refuse_node(p->r, "its formula does not apply, before \"%.30s\"", p->rest);
}

// A name with any `@`, or a number.
static const char *read_word(reader *p) {
  accept(p, "");
  size_t length = *p->rest == '@';
  while (isalnum((unsigned char)p->rest[length]) || p->rest[length] == '_' ||
         p->rest[length] == '.')
    length++;
  const char *word = "_";
  require(p, length);
  tn_record(p->r, tn_arena_copy(p->r->scratch, p->rest, length, &word));
  p->rest += length;
  return tn_failed(p->r) ? "_" : word;
}

static term value_term(tn_value *value) { return (term){.value = value}; }
static term integer_term(int64_t n) { return (term){TN_TERM_INTEGER, NULL, n, (double)n}; }
static term real_term(double real) { return (term){TN_TERM_REAL, .real = real}; }
static bool is_nothing(term t) { return t.kind == TN_TERM_VALUE && !t.value && !t.reference; }

// The number in a name such as x0 or y12, or SIZE_MAX for any other name.
static size_t position_in(const char *name, char letter) {
  return *name == letter && isdigit((unsigned char)name[1]) ? strtoul(name + 1, NULL, 10)
                                                            : SIZE_MAX;
}

static void find_operator(call *c) {
  if (!c->opset) c->opset = TN_FORMULA_OPSET;
  c->schema = tn_find_schema("", c->op_type, c->opset);
}

static tn_value *build_call(tn_rewrite *r, call *c, size_t output_count) {
  tn_value *inputs[MAX_OPERANDS] = {0};
  if (!c->schema) find_operator(c);
  for (size_t i = 0; i < c->count; i++)
    inputs[i] = tn_term_input(r, c->schema, c->inputs, c->count, i);
  tn_build_node(&r->build, c->schema->name, inputs, c->count);
  if (tn_failed(r)) return NULL;
  r->build.last->opset = c->opset;
  for (size_t i = 0; i < c->attribute_count; i++)
    tn_term_attribute(r, c->rules[i], c->attributes[i]);
  for (size_t i = 1; i < output_count; i++) tn_build_output(&r->build);
  return tn_settle_node(r);
}

#define APPLY(r, op_type, ...) \
  value_term(build_call(       \
      r, &(call){op_type, NULL, {__VA_ARGS__}, sizeof((term[]){__VA_ARGS__}) / sizeof(term)}, 1))

static tn_value *reuse_node(tn_rewrite *r, const call *c, size_t output_count) {
  tn_value *inputs[MAX_OPERANDS] = {0};
  tn_node *node = r->node;
  for (size_t i = 0; i < c->count; i++)
    inputs[i] = tn_term_input(r, c->schema, c->inputs, c->count, i);
  if (c->count && !tn_failed(r)) tn_record(r, tn_node_set_inputs(node, inputs, c->count));
  if (node->outputs.count < output_count) tn_set_output_count(r, output_count);
  for (size_t i = 0; !tn_failed(r) && i < output_count; i++) {
    tn_value **output = &node->outputs.items[i];
    if (*output) (*output)->producer = NULL;
    if (tn_record(r, tn_graph_add_value(node->graph, *output ? (*output)->name : "unused", output)))
      (*output)->producer = node;
  }
  r->keeps_node = true;
  node->opset = r->next_opset;
  r->build.last = node;
  return tn_settle_node(r);
}

static term size_of(tn_rewrite *r, term tensor, int64_t axis) {
  const tn_operand *facts = tn_facts_of(r, tensor.value);
  int64_t size = tn_known_size(facts, (int)axis);
  if (size >= 0) return value_term(tn_term_cast(r, integer_term(size), TN_INT64));
  if (axis < 0 && facts->rank > 0) axis += facts->rank;
  return APPLY(r, "Gather", APPLY(r, "Shape", tensor), integer_term(axis));
}

static term cast_like(tn_rewrite *r, term source, term like) {
  tn_dtype type = tn_facts_of(r, like.value)->type;
  if (type) return value_term(tn_term_cast(r, source, type));
  if (source.kind == TN_TERM_VALUE && !source.reference) return APPLY(r, "CastLike", source, like);
  return value_term(tn_term_value(r, source, TN_UNDEFINED, like.value));
}

static term apply_builtin(tn_rewrite *r, const call *c) {
  term first = c->inputs[0];
  if (!strcmp(c->op_type, "size")) return size_of(r, first, c->inputs[1].integer);
  if (!strcmp(c->op_type, "like")) return cast_like(r, first, c->inputs[1]);
  if (strcmp(c->op_type, "wide") != 0)
    return value_term(tn_term_cast(r, first, tn_dtype_from_name(c->op_type)));
  tn_dtype type = tn_facts_of(r, first.value)->type;
  bool is_narrow = tn_dtype_classify(type) == TN_CLASS_FLOAT && type != TN_FLOAT64;
  return is_narrow ? value_term(tn_term_cast(r, first, TN_FLOAT32)) : first;
}

static term read_expression(reader *p);
static term read_unary(reader *p);

static void read_attributes(reader *p, call *c) {
  do {
    const tn_attribute_rule *rule = tn_schema_attribute(c->schema, read_word(p));
    require(p, rule && accept(p, "=") && c->attribute_count < MAX_OPERANDS);
    if (tn_failed(p->r)) return;
    c->rules[c->attribute_count] = rule;
    c->attributes[c->attribute_count++] = read_unary(p);
  } while (accept(p, ","));
  require(p, accept(p, ">"));
}

static void read_operands(reader *p, call *c, const char *closing) {
  while (!tn_failed(p->r) && !accept(p, closing)) {
    require(p, c->count < MAX_OPERANDS && (!c->count || accept(p, ",")));
    if (!tn_failed(p->r)) c->inputs[c->count++] = read_expression(p);
  }
}

static term read_call(reader *p, const char *name, size_t output_count) {
  call c = {name};
  bool is_self = !strcmp(name, "Self");
  bool is_builtin = islower((unsigned char)*name);
  if (accept(p, ":")) c.opset = (int)strtol(read_word(p), NULL, 10);
  if (!is_self && !is_builtin) find_operator(&c);
  if (is_self) c.schema = p->r->after;
  require(p, c.schema || is_builtin);
  if (accept(p, "<")) read_attributes(p, &c);
  require(p, accept(p, "("));
  read_operands(p, &c, ")");
  if (tn_failed(p->r)) return (term){0};
  if (is_builtin) return apply_builtin(p->r, &c);
  return value_term(is_self ? reuse_node(p->r, &c, output_count)
                            : build_call(p->r, &c, output_count));
}

// A constant as a list, so that it can join its neighbours.
static term as_list(tn_rewrite *r, term piece) {
  const tn_operand *constant = tn_constant_of(r, piece.value);
  if (constant && constant->type == TN_INT64)
    return (term){TN_TERM_LIST, .items = constant->data, .count = tn_operand_count(constant)};
  if (piece.kind != TN_TERM_INTEGER) return piece;
  term list = {TN_TERM_LIST, .count = 1};
  tn_record(r, tn_arena_copy(r->scratch, &piece.integer, sizeof piece.integer, &list.items));
  return list;
}

static tn_status extend_list(tn_arena *arena, term *list, term more) {
  int64_t *items;
  TN_TRY(TN_NEW(arena, items, list->count + more.count));
  for (size_t i = 0; i < list->count + more.count; i++)
    items[i] = i < list->count ? list->items[i] : more.items[i - list->count];
  *list = (term){TN_TERM_LIST, .items = items, .count = list->count + more.count};
  return NULL;
}

static term read_list(reader *p) {
  tn_rewrite *r = p->r;
  call pieces = {0};
  call joined = {"Concat", .attributes = {integer_term(0)}, .attribute_count = 1};
  find_operator(&joined);
  joined.rules[0] = tn_schema_attribute(joined.schema, "axis");
  read_operands(p, &pieces, "]");
  for (size_t i = 0; !tn_failed(r) && i < pieces.count; i++) {
    term piece = as_list(r, pieces.inputs[i]);
    term *last = joined.count ? &joined.inputs[joined.count - 1] : NULL;
    if (piece.kind != TN_TERM_LIST && tn_facts_of(r, piece.value)->rank != 1)
      piece = APPLY(r, "Reshape", piece, as_list(r, integer_term(-1)));
    if (piece.kind == TN_TERM_LIST && last && last->kind == TN_TERM_LIST)
      tn_record(r, extend_list(r->scratch, last, piece));
    else if (piece.kind != TN_TERM_LIST || piece.count)
      joined.inputs[joined.count++] = piece;
  }
  if (!joined.count) return (term){TN_TERM_LIST};
  return joined.count == 1 ? joined.inputs[0] : value_term(build_call(r, &joined, 1));
}

static term look_up(reader *p, const char *name) {
  if (*name == '@') return tn_attribute_term(p->r, name + 1);
  const term *bound = tn_map_get_name(&p->r->names, name);
  if (bound) return *bound;
  if (position_in(name, 'x') != SIZE_MAX)
    return value_term(tn_node_input(p->r->node, position_in(name, 'x')));
  if (!strcmp(name, "inf")) return real_term(INFINITY);
  if (!strcmp(name, "end")) return integer_term(INT64_MAX);
  require(p, !strcmp(name, "_"));
  return (term){0};
}

static term read_number(const char *word) {
  if (!strchr(word, '.')) return integer_term(strtoll(word, NULL, 10));
  double real = 0;
  tn_parse_numeral(word, TN_FLOAT64, &real);
  return real_term(real);
}

static term read_unary(reader *p) {
  if (accept(p, "!")) return APPLY(p->r, "Not", read_unary(p));
  if (accept(p, "[")) return read_list(p);
  if (accept(p, "-")) {
    term operand = read_unary(p);
    if (operand.kind == TN_TERM_INTEGER) return integer_term((int64_t) - (uint64_t)operand.integer);
    return operand.kind == TN_TERM_REAL ? real_term(-operand.real) : APPLY(p->r, "Neg", operand);
  }
  if (accept(p, "(")) {
    term inner = read_expression(p);
    require(p, accept(p, ")"));
    return inner;
  }
  bool is_quoted = accept(p, "'");
  const char *word = read_word(p);
  if (is_quoted && accept(p, "'")) return (term){TN_TERM_STRING, .string = word};
  if (isdigit((unsigned char)*word)) return read_number(word);
  return isupper((unsigned char)*word) || *p->rest == '(' ? read_call(p, word, 1)
                                                          : look_up(p, word);
}

static const struct infix {
  const char *token, *op_type;
  int precedence;
} infixes[] = {{"|", "Or", 1},   {"&", "And", 2},     {"==", "Equal", 3},
               {"<", "Less", 3}, {">", "Greater", 3}, {"+", "Add", 4},
               {"-", "Sub", 4},  {"*", "Mul", 5},     {"/", "Div", 5}};

static bool is_number(term t, double number) {
  return (t.kind == TN_TERM_INTEGER || t.kind == TN_TERM_REAL) && t.real == number;
}

static term apply_infix(tn_rewrite *r, const struct infix *infix, term left, term right) {
  bool adds = strchr("+-", *infix->token);
  bool scales = strchr("*/", *infix->token);
  if ((adds && (is_nothing(right) || is_number(right, 0))) || (scales && is_number(right, 1)))
    return left;
  return APPLY(r, infix->op_type, left, right);
}

static term read_infixes(reader *p, int least) {
  term left = read_unary(p);
  for (size_t i = 0; i < TN_COUNT_OF(infixes);) {
    const struct infix *infix = &infixes[i++];
    if (infix->precedence < least || !accept(p, infix->token)) continue;
    left = apply_infix(p->r, infix, left, read_infixes(p, infix->precedence + 1));
    i = 0;
  }
  return left;
}

static term read_expression(reader *p) { return read_infixes(p, 0); }

static void assign_input(tn_rewrite *r, size_t index, term source) {
  tn_node *node = r->node;
  if (index >= node->inputs.count && is_nothing(source)) return;
  tn_value *value = source.value;
  if (!value && !is_nothing(source) && index < MAX_OPERANDS) {
    term inputs[MAX_OPERANDS] = {value_term(tn_node_input(node, 0))};
    inputs[index] = source;
    value = tn_term_input(r, r->after, inputs, index + 1, index);
  }
  size_t count = TN_MAX(node->inputs.count, index + 1);
  tn_value **values;
  if (!tn_record(r, TN_NEW(r->scratch, values, count))) return;
  for (size_t i = 0; i < count; i++) values[i] = i == index ? value : tn_node_input(node, i);
  while (count && !values[count - 1]) count--;
  tn_record(r, tn_node_set_inputs(node, values, count));
}

static void assign_attribute(reader *p, const char *name, term source) {
  tn_rewrite *r = p->r;
  const tn_attribute_rule *rule = r->after ? tn_schema_attribute(r->after, name) : NULL;
  require(p, rule || is_nothing(source));
  tn_node_remove_attribute(r->node, name);
  r->build.last = r->node;
  if (rule) tn_term_attribute(r, rule, source);
}

static void assign_output(tn_rewrite *r, size_t index, term source) {
  if (index >= r->output_count || !r->outputs[index]) return;
  tn_dtype type = tn_facts_of(r, r->outputs[index])->type;
  bool differs = type && (!source.value || tn_facts_of(r, source.value)->type);
  r->results[index] = differs ? tn_term_cast(r, source, type) : source.value;
}

static void assign(reader *p, const char *name, term source) {
  if (tn_failed(p->r) || !strcmp(name, "_")) return;
  if (*name == '@')
    assign_attribute(p, name + 1, source);
  else if (position_in(name, 'x') != SIZE_MAX)
    assign_input(p->r, position_in(name, 'x'), source);
  else if (position_in(name, 'y') != SIZE_MAX)
    assign_output(p->r, position_in(name, 'y'), source);
  else
    tn_let(p->r, name, source);
}

static void read_statement(reader *p) {
  const char *targets[MAX_OPERANDS];
  size_t count = 0;
  do targets[count++] = read_word(p);
  while (count < MAX_OPERANDS && accept(p, ","));
  if (accept(p, "<-")) {
    const char *source = read_word(p);
    assign(p, targets[0], look_up(p, source));
    assign(p, source, (term){0});
    return;
  }
  require(p, accept(p, "="));
  if (count == 1) {
    assign(p, targets[0], read_expression(p));
    return;
  }
  read_call(p, read_word(p), count);
  const tn_node *node = p->r->build.last;
  for (size_t i = 0; !tn_failed(p->r) && i < count; i++)
    assign(p, targets[i], value_term(node->outputs.items[i]));
}

void tn_spell(tn_rewrite *r, const char *format, ...) {
  char text[MAX_FORMULA_LENGTH];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  reader p = {r, text};
  while (!tn_failed(r) && *p.rest) {
    read_statement(&p);
    require(&p, accept(&p, ";") || !*p.rest);
    accept(&p, "");
  }
}
