// Reading the attributes, nodes, graphs, functions and models of ONNX's text syntax.
#include "onnx/text.h"
#include "onnx/text_parser.h"

// What a file of functions is taken to have at its top.
enum { FUNCTIONS_IR_VERSION = 10, FUNCTIONS_OPSET = 21 };

// Field numbers of onnx.proto.
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_KIND = 20, ATTRIBUTE_REFERENCE = 21 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_ATTRIBUTE = 5 };
enum { NODE_OP_TYPE = 4, NODE_DOMAIN = 7, NODE_OVERLOAD = 8 };
enum { PORT_NAME = 1, PORT_TYPE = 2, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_WEIGHT = 5 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_ANNOTATION = 13 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT = 5, FUNCTION_ATTRIBUTE = 6 };
enum { FUNCTION_NODE = 7, FUNCTION_OPSET = 9, FUNCTION_DOMAIN = 10, FUNCTION_DEFAULT = 11 };
enum { FUNCTION_ANNOTATION = 12, FUNCTION_OVERLOAD = 13 };
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };

static tn_status parse_graph(tn_parser *p, uint32_t number);

static bool next_is(const tn_parser *p, const char *text) { return tn_token_is(p->in.token, text); }

static tn_status parse_list_if_given(tn_parser *p, const char *brackets, tn_parse_fn item,
                                     uint32_t number) {
  return next_is(p, (char[]){brackets[0], 0}) ? tn_parse_list(p, brackets, item, number) : NULL;
}

typedef struct attribute_form {
  tn_attribute_kind kind, list_kind;
  uint32_t number, list_number;
  tn_parse_fn parse;
} attribute_form;

static const attribute_form *form_of(tn_attribute_kind kind) {
  static const attribute_form forms[] = {
      {TN_ATTRIBUTE_FLOAT, TN_ATTRIBUTE_FLOATS, 2, 7, tn_parse_float},
      {TN_ATTRIBUTE_INT, TN_ATTRIBUTE_INTS, 3, 8, tn_parse_int},
      {TN_ATTRIBUTE_STRING, TN_ATTRIBUTE_STRINGS, 4, 9, tn_parse_string},
      {TN_ATTRIBUTE_TENSOR, TN_ATTRIBUTE_TENSORS, 5, 10, tn_parse_tensor},
      {TN_ATTRIBUTE_GRAPH, TN_ATTRIBUTE_GRAPHS, 6, 11, parse_graph},
      {TN_ATTRIBUTE_TYPE, TN_ATTRIBUTE_TYPES, 14, 15, tn_parse_type},
  };
  for (size_t i = 0; i < TN_COUNT_OF(forms); i++)
    if (forms[i].kind == kind || forms[i].list_kind == kind) return &forms[i];
  return NULL;
}

// A type is a value of its own, unless the rest of a tensor follows.
static tn_status guess_tensor_or_type(tn_parser *p, tn_attribute_kind *kind) {
  size_t size = p->out.size;
  TN_TRY(tn_parse_type(p, PORT_TYPE));
  p->out.size = size;
  *kind = next_is(p, "{") || next_is(p, "=") || next_is(p, "[") || tn_token_is_name(p->in.token)
              ? TN_ATTRIBUTE_TENSOR
              : TN_ATTRIBUTE_TYPE;
  return NULL;
}

// The kind of the next value or, in a list, of the first.
static tn_status guess_kind(tn_parser *p, tn_attribute_kind *kind) {
  tn_lexer start = p->in;
  bool is_list = tn_lexer_accept(&p->in, "[");
  tn_token token = p->in.token;
  tn_token second = tn_lexer_peek_second(&p->in);
  if (tn_token_starts_type(token))
    TN_TRY(guess_tensor_or_type(p, kind));
  else if (tn_token_is_name(token) && (tn_token_is(second, "(") || tn_token_is(second, "=>")))
    *kind = TN_ATTRIBUTE_GRAPH;
  else if (tn_token_is_number(token))
    *kind = token.kind == TN_TOKEN_INTEGER ? TN_ATTRIBUTE_INT : TN_ATTRIBUTE_FLOAT;
  else if (token.kind == TN_TOKEN_STRING)
    *kind = TN_ATTRIBUTE_STRING;
  else
    return tn_lexer_unexpected(
        &p->in, is_list ? "a value (an empty list needs its type, as in 'axes: ints = []')"
                        : "a number, a string in double quotes, a tensor, a graph or '@name'");
  p->in = start;
  return NULL;
}

static tn_status parse_attribute_value(tn_parser *p, tn_attribute_kind *kind) {
  if (tn_lexer_accept(&p->in, "@")) return tn_parse_name(p, ATTRIBUTE_REFERENCE);
  if (!*kind) TN_TRY(guess_kind(p, kind));
  const attribute_form *form = form_of(*kind);
  if (!form) return tn_lexer_unexpected(&p->in, "'@name', as the syntax has no sparse tensors");
  if (*kind == form->kind && !next_is(p, "[")) return form->parse(p, form->number);
  *kind = form->list_kind;
  return tn_parse_list(p, "[]", form->parse, form->list_number);
}

static tn_status parse_attribute(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  TN_TRY(tn_parse_name(p, ATTRIBUTE_NAME));
  tn_attribute_kind kind = TN_ATTRIBUTE_UNDEFINED;
  if (tn_lexer_accept(&p->in, ":")) {
    for (kind = 1; !tn_lexer_accept(&p->in, tn_text_attribute_kinds[kind]);)
      if (++kind == TN_ATTRIBUTE_KIND_COUNT)
        return tn_lexer_unexpected(&p->in, "an attribute's type, such as int or floats");
  }
  TN_TRY(tn_lexer_expect(&p->in, "="));
  TN_TRY(parse_attribute_value(p, &kind));
  if (kind) tn_encoding_int(&p->out, ATTRIBUTE_KIND, kind);
  tn_encoding_close(&p->out, opened);
  return NULL;
}

// Nothing before a comma is a name left out, and a comma at the end adds none.
static tn_status parse_value_names(tn_parser *p, uint32_t number) {
  do {
    if (next_is(p, ","))
      tn_encoding_close(&p->out, tn_encoding_open(&p->out, number));
    else if (tn_token_is_name(p->in.token))
      TN_TRY(tn_parse_name(p, number));
  } while (tn_lexer_accept(&p->in, ","));
  return NULL;
}

// "domain.with.dots.Name:overload"
static tn_status parse_operator(tn_parser *p, uint32_t domain, uint32_t name, uint32_t overload) {
  tn_token part;
  TN_TRY(tn_take_name(p, &part));
  if (next_is(p, ".")) {
    size_t opened = tn_encoding_open(&p->out, domain);
    while (tn_lexer_accept(&p->in, ".")) {
      if (p->out.size > opened) tn_encoding_raw(&p->out, ".", 1);
      tn_add_characters(p, part);
      TN_TRY(tn_take_name(p, &part));
    }
    tn_encoding_close(&p->out, opened);
  }
  tn_add_name(p, name, part);
  return tn_lexer_accept(&p->in, ":") ? tn_parse_name(p, overload) : NULL;
}

static tn_status parse_node(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  if (tn_lexer_accept(&p->in, "[")) {
    if (!next_is(p, "]")) TN_TRY(tn_parse_name(p, NODE_NAME));
    TN_TRY(tn_lexer_expect(&p->in, "]"));
  } else if (!tn_token_is_name(p->in.token) && !next_is(p, ",") && !next_is(p, "=")) {
    return tn_lexer_unexpected(&p->in, "a node or '}'");
  }
  TN_TRY(parse_value_names(p, NODE_OUTPUT));
  TN_TRY(tn_lexer_expect(&p->in, "="));
  TN_TRY(parse_operator(p, NODE_DOMAIN, NODE_OP_TYPE, NODE_OVERLOAD));
  TN_TRY(parse_list_if_given(p, "<>", parse_attribute, NODE_ATTRIBUTE));
  TN_TRY(tn_lexer_expect(&p->in, "("));
  TN_TRY(parse_value_names(p, NODE_INPUT));
  if (!tn_lexer_accept(&p->in, ")")) return tn_lexer_unexpected(&p->in, "a value's name or ')'");
  TN_TRY(parse_list_if_given(p, "<>", parse_attribute, NODE_ATTRIBUTE));
  tn_encoding_close(&p->out, opened);
  return NULL;
}

static tn_status parse_nodes(tn_parser *p, uint32_t number) {
  TN_TRY(tn_lexer_expect(&p->in, "{"));
  while (!tn_lexer_accept(&p->in, "}")) TN_TRY(parse_node(p, number));
  return NULL;
}

// A lone word is a name even if it is also a type's. Any other word must be a type, so that a
// misspelled one is reported as such.
static bool next_is_typed(const tn_parser *p) {
  tn_token second = tn_lexer_peek_second(&p->in);
  return p->in.token.kind == TN_TOKEN_WORD &&
         (tn_token_is_name(second) || tn_token_is(second, "[") || tn_token_is(second, "("));
}

static tn_status parse_named_port(tn_parser *p, uint32_t number, tn_token *name) {
  size_t opened = tn_encoding_open(&p->out, number);
  if (next_is_typed(p)) TN_TRY(tn_parse_type(p, PORT_TYPE));
  TN_TRY(tn_take_name(p, name));
  tn_add_name(p, PORT_NAME, *name);
  tn_encoding_close(&p->out, opened);
  return NULL;
}

static tn_status parse_port(tn_parser *p, uint32_t number) {
  tn_token name;
  return parse_named_port(p, number, &name);
}

// With "= elements" an input has a weight too, and an annotation turns out to be one.
static tn_status parse_port_or_weight(tn_parser *p, uint32_t number) {
  tn_lexer start = p->in;
  size_t size = p->out.size;
  TN_TRY(parse_port(p, number));
  if (!next_is(p, "=")) return NULL;
  p->in = start;
  if (number == GRAPH_ANNOTATION) p->out.size = size;
  return tn_parse_tensor(p, GRAPH_WEIGHT);
}

static tn_status parse_graph_fields(tn_parser *p) {
  if (!tn_token_is_name(p->in.token)) return tn_lexer_unexpected(&p->in, "the name of a graph");
  TN_TRY(tn_parse_name(p, GRAPH_NAME));
  if (!next_is(p, "=>")) TN_TRY(tn_parse_list(p, "()", parse_port_or_weight, GRAPH_INPUT));
  TN_TRY(tn_lexer_expect(&p->in, "=>"));
  TN_TRY(tn_parse_list(p, "()", parse_port, GRAPH_OUTPUT));
  TN_TRY(parse_list_if_given(p, "<>", parse_port_or_weight, GRAPH_ANNOTATION));
  return parse_nodes(p, GRAPH_NODE);
}

static tn_status parse_graph(tn_parser *p, uint32_t number) {
  return tn_parse_nested(p, number, parse_graph_fields);
}

static tn_status parse_opset(tn_parser *p, uint32_t number) {
  size_t opened = tn_encoding_open(&p->out, number);
  TN_TRY(tn_parse_string(p, OPSET_DOMAIN));
  TN_TRY(tn_lexer_expect(&p->in, ":"));
  TN_TRY(tn_parse_int(p, OPSET_VERSION));
  tn_encoding_close(&p->out, opened);
  return NULL;
}

typedef struct header_key {
  const char *word;
  uint32_t number;
  tn_parse_fn parse;
  bool is_list;
} header_key;

static const header_key model_keys[] = {
    {"ir_version", MODEL_IR_VERSION, tn_parse_int},
    {"opset_import", MODEL_OPSET, parse_opset, true},
    {"producer_name", 2, tn_parse_string},
    {"producer_version", 3, tn_parse_string},
    {"domain", 4, tn_parse_string},
    {"model_version", 5, tn_parse_int},
    {"doc_string", 6, tn_parse_string},
    {"metadata_props", 14, tn_parse_property, true},
    {NULL},
};

static const header_key function_keys[] = {
    {"domain", FUNCTION_DOMAIN, tn_parse_string},
    {"opset_import", FUNCTION_OPSET, parse_opset, true},
    {"overload", FUNCTION_OVERLOAD, tn_parse_string},
    {"doc_string", TN_FUNCTION_DESCRIPTION, tn_parse_string},
    {NULL},
};

// `owner` is the field of the model that the header belongs to.
static tn_status parse_header_entry(tn_parser *p, uint32_t owner) {
  tn_text expected = {0};
  tn_text names = {0};
  for (const header_key *key = owner == MODEL_GRAPH ? model_keys : function_keys; key->word;
       key++) {
    tn_text_add_name(&names, key->word);
    if (!tn_lexer_accept(&p->in, key->word)) continue;
    TN_TRY(tn_lexer_expect(&p->in, ":"));
    return key->is_list ? tn_parse_list(p, "[]", key->parse, key->number)
                        : key->parse(p, key->number);
  }
  tn_text_add(&expected, "one of %s", names.chars);
  return tn_lexer_unexpected(&p->in, expected.chars);
}

static tn_status parse_function_attribute(tn_parser *p, uint32_t number) {
  tn_token second = tn_lexer_peek_second(&p->in);
  return tn_token_is(second, ":") || tn_token_is(second, "=") ? parse_attribute(p, FUNCTION_DEFAULT)
                                                              : tn_parse_name(p, number);
}

// A function lists only names, and keeps their types among its annotations.
static tn_status parse_function_port(tn_parser *p, uint32_t number) {
  tn_token name;
  TN_TRY(next_is_typed(p) ? parse_named_port(p, FUNCTION_ANNOTATION, &name)
                          : tn_take_name(p, &name));
  tn_add_name(p, number, name);
  return NULL;
}

static tn_status parse_function(tn_parser *p) {
  size_t opened = tn_encoding_open(&p->out, MODEL_FUNCTION);
  TN_TRY(parse_list_if_given(p, "<>", parse_header_entry, MODEL_FUNCTION));
  if (!tn_token_is_name(p->in.token)) return tn_lexer_unexpected(&p->in, "the name of a function");
  TN_TRY(parse_operator(p, FUNCTION_DOMAIN, FUNCTION_NAME, FUNCTION_OVERLOAD));
  TN_TRY(parse_list_if_given(p, "<>", parse_function_attribute, FUNCTION_ATTRIBUTE));
  TN_TRY(tn_parse_list(p, "()", parse_function_port, FUNCTION_INPUT));
  TN_TRY(tn_lexer_expect(&p->in, "=>"));
  TN_TRY(tn_parse_list(p, "()", parse_function_port, FUNCTION_OUTPUT));
  TN_TRY(parse_list_if_given(p, "<>", parse_port, FUNCTION_ANNOTATION));
  TN_TRY(parse_nodes(p, FUNCTION_NODE));
  tn_encoding_close(&p->out, opened);
  return NULL;
}

static tn_status parse_model(tn_parser *p) {
  TN_TRY(parse_list_if_given(p, "<>", parse_header_entry, MODEL_GRAPH));
  TN_TRY(parse_graph(p, MODEL_GRAPH));
  while (p->in.token.kind != TN_TOKEN_END) TN_TRY(parse_function(p));
  return NULL;
}

static bool has_model_header(tn_lexer ahead) {
  if (!tn_lexer_accept(&ahead, "<")) return false;
  while (ahead.token.kind != TN_TOKEN_END && !tn_token_is(ahead.token, ">"))
    if (tn_token_is(tn_lexer_take(&ahead), "ir_version")) return true;
  return false;
}

static tn_status parse_functions(tn_parser *p) {
  if (has_model_header(p->in)) return parse_model(p);
  tn_encoding_int(&p->out, MODEL_IR_VERSION, FUNCTIONS_IR_VERSION);
  tn_encoding_close(&p->out, tn_encoding_open(&p->out, MODEL_GRAPH));
  size_t opened = tn_encoding_open(&p->out, MODEL_OPSET);
  tn_encoding_int(&p->out, OPSET_VERSION, FUNCTIONS_OPSET);
  tn_encoding_close(&p->out, opened);
  do TN_TRY(parse_function(p));
  while (p->in.token.kind != TN_TOKEN_END);
  return NULL;
}

static tn_status convert(const tn_context *context, tn_bytes text, tn_status (*parse)(tn_parser *),
                         tn_buffer **protobuf) {
  tn_parser p = {.out = {context}};
  TN_TRY(tn_lexer_start(text, &p.in));
  p.plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!p.plain) return tn_out_of_memory();
  tn_status status = parse(&p);
  freelocale(p.plain);
  return tn_encoding_finish(&p.out, status, protobuf);
}

tn_status tn_text_to_protobuf(const tn_context *context, tn_bytes text, tn_buffer **protobuf) {
  return convert(context, text, parse_model, protobuf);
}

tn_status tn_functions_to_protobuf(const tn_context *context, tn_bytes text, tn_buffer **protobuf) {
  return convert(context, text, parse_functions, protobuf);
}
