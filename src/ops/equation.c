#include "ops/equation.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// Moves past `token` if it comes next. Spaces mean nothing, wherever they are.
static bool accept(const char **text, const char *token) {
  const char *next = *text;
  for (; *token; token++) {
    next += strspn(next, " ");
    if (*next++ != *token) return false;
  }
  *text = next;
  return true;
}

static tn_status add_letter(tn_term *term, ptrdiff_t letter) {
  TN_TRY(tn_check_rank_limit(term->letter_count + 1));
  term->letters[term->letter_count++] = (uint8_t)letter;
  return NULL;
}

static tn_status parse_term(const char **text, tn_term *term) {
  *term = (tn_term){.ellipsis = -1};
  for (;;) {
    if (term->ellipsis < 0 && accept(text, "...")) term->ellipsis = term->letter_count;
    *text += strspn(*text, " ");
    const char *letter = **text ? strchr(alphabet, **text) : NULL;
    if (!letter) return NULL;
    TN_TRY(add_letter(term, letter - alphabet));
    ++*text;
  }
}

static tn_status check_output(const tn_term *output, const size_t *uses) {
  for (int i = 0; i < output->letter_count; i++) {
    uint8_t letter = output->letters[i];
    if (!uses[letter]) return TN_INVALID("no input has the output's '%c'", alphabet[letter]);
    if (memchr(output->letters, letter, (size_t)i))
      return TN_INVALID("the output has '%c' twice", alphabet[letter]);
  }
  return NULL;
}

static tn_status parse_equation(const char *text, size_t input_count, tn_equation *equation) {
  size_t uses[TN_LETTER_COUNT] = {0};
  size_t term_count = 0;
  do {
    tn_term term;
    TN_TRY(parse_term(&text, &term));
    for (int i = 0; i < term.letter_count; i++) uses[term.letters[i]]++;
    if (term_count < input_count) equation->inputs[term_count] = term;
    term_count++;
  } while (accept(&text, ","));
  bool is_explicit = accept(&text, "->");
  if (is_explicit) TN_TRY(parse_term(&text, &equation->output));
  if (*text) return TN_INVALID("'%s' is not expected", text);
  if (term_count != input_count)
    return TN_INVALID("it has %zu term(s) for %zu input(s)", term_count, input_count);
  if (is_explicit) return check_output(&equation->output, uses);
  equation->output = (tn_term){.ellipsis = 0};
  for (int letter = 0; letter < TN_LETTER_COUNT; letter++)
    if (uses[letter] == 1) TN_TRY(add_letter(&equation->output, letter));
  return NULL;
}

tn_status tn_decode_equation(const tn_decoder *decoder, void *params) {
  tn_equation *equation = params;
  const tn_node *node = decoder->node;
  const char *text = tn_or_empty(tn_node_attribute(node, "equation")->string.data);
  TN_TRY(TN_NEW(decoder->arena, equation->inputs, node->inputs.count));
  return tn_explain(parse_equation(text, node->inputs.count, equation), "its equation '%s'", text);
}

tn_labels tn_term_labels(const tn_term *term, int rank) {
  tn_labels labels = {0};
  for (int i = 0; i <= term->letter_count; i++) {
    for (int left = rank - term->letter_count; i == term->ellipsis && left; left--)
      labels.items[labels.count++] = (uint8_t)(TN_LABEL_COUNT - left);
    if (i < term->letter_count) labels.items[labels.count++] = term->letters[i];
  }
  return labels;
}
