// Joining, splitting, matching and normalizing strings.
#include "base/module.h"
#include "ops/column.h"
#include "ops/modules/text.h"

static tn_status infer_concat(const tn_call *call) {
  tn_copy_shape(call->outputs[0], call->inputs[0]);
  return tn_broadcast_into(call, call->outputs[0], call->inputs[1]);
}

static tn_status run_concat(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  for (size_t i = 0, count = tn_operand_count(output); i < count; i++) {
    tn_bytes parts[2];
    for (int side = 0; side < 2; side++) {
      const tn_operand *input = call->inputs[side];
      parts[side] = ((const tn_bytes *)input->data)[tn_broadcast_index(input, output, i)];
    }
    char *joined;
    size_t size = parts[0].size + parts[1].size;
    TN_TRY(TN_NEW(call->scratch, joined, size));
    if (parts[0].size) memcpy(joined, parts[0].data, parts[0].size);
    if (parts[1].size) memcpy(joined + parts[0].size, parts[1].data, parts[1].size);
    ((tn_bytes *)output->data)[i] = (tn_bytes){joined, size};
  }
  return NULL;
}

typedef struct split_params {
  tn_bytes delimiter;  // Empty for any run of white space.
  size_t most_splits;
} split_params;

static tn_status decode_split(const tn_decoder *decoder, void *params) {
  const tn_attribute *delimiter = tn_node_attribute(decoder->node, "delimiter");
  // A negative limit becomes one that no string reaches.
  *(split_params *)params = (split_params){delimiter ? delimiter->string : (tn_bytes){0},
                                           (size_t)tn_decode_int(decoder, "maxsplit", -1)};
  return NULL;
}

static tn_status infer_split(const tn_call *call) {
  tn_operand *parts = call->outputs[0];
  TN_TRY(tn_check_rank_limit(call->inputs[0]->rank + 1));
  tn_copy_shape(parts, call->inputs[0]);
  tn_copy_shape(call->outputs[1], call->inputs[0]);
  parts->dims[parts->rank++] = tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// These two return the number of parts, and store them unless `parts` is NULL.
static size_t split_words(tn_bytes text, size_t most_splits, tn_bytes *parts) {
  while (text.size && is_space(text.data[text.size - 1])) text.size--;
  size_t count = 0;
  for (size_t end = 0; end < text.size; count++) {
    size_t start = end;
    while (is_space(text.data[start])) start++;
    end = count == most_splits ? text.size : start;
    while (end < text.size && !is_space(text.data[end])) end++;
    if (parts) parts[count] = (tn_bytes){text.data + start, end - start};
  }
  return count;
}

static size_t split(const split_params *params, tn_bytes text, tn_bytes *parts) {
  tn_bytes delimiter = params->delimiter;
  if (!delimiter.size) return split_words(text, params->most_splits, parts);
  for (size_t count = 0;; count++) {
    const char *found = text.size && count < params->most_splits
                            ? memmem(text.data, text.size, delimiter.data, delimiter.size)
                            : NULL;
    size_t size = found ? (size_t)(found - text.data) : text.size;
    if (parts) parts[count] = (tn_bytes){text.data, size};
    if (!found) return count + 1;
    text = (tn_bytes){found + delimiter.size, text.size - size - delimiter.size};
  }
}

static tn_status run_split(const tn_call *call) {
  const tn_bytes *strings = call->inputs[0]->data;
  size_t count = tn_operand_count(call->inputs[0]);
  TN_TRY(tn_allocate_output(call, 1));
  int64_t *counts = call->outputs[1]->data;
  int64_t most = 0;
  for (size_t i = 0; i < count; i++) {
    counts[i] = (int64_t)split(call->params, strings[i], NULL);
    most = TN_MAX(most, counts[i]);
  }
  tn_operand *parts = call->outputs[0];
  parts->dims[parts->rank - 1] = most;
  TN_TRY(tn_allocate_output(call, 0));
  for (size_t i = 0; i < count; i++)
    split(call->params, strings[i], (tn_bytes *)parts->data + i * (size_t)most);
  return NULL;
}

static tn_status load_text_module(const tn_text_module **table) {
  static tn_module module = {"text", "matching patterns or changing case beyond ASCII"};
  return tn_module_load(&module, table);
}

typedef struct regex_params {
  const tn_text_module *module;
  void *pattern;
} regex_params;

static tn_status decode_regex(const tn_decoder *decoder, void *params) {
  regex_params *regex = params;
  const tn_attribute *pattern = tn_node_attribute(decoder->node, "pattern");
  TN_TRY(load_text_module(&regex->module));
  TN_TRY(regex->module->compile(pattern ? pattern->string : (tn_bytes){0}, &regex->pattern));
  return tn_arena_adopt(decoder->arena, regex->module->free_pattern, regex->pattern);
}

static tn_status run_regex(const tn_call *call) {
  const regex_params *regex = call->params;
  return regex->module->match(regex->pattern, call->inputs[0]->data,
                              tn_operand_count(call->inputs[0]), call->outputs[0]->data);
}

typedef enum letter_case { AS_GIVEN, LOWER, UPPER } letter_case;

typedef struct normalizer_params {
  letter_case result_case, compared_case;
  bool is_turkic;
  tn_lookup stop_words;  // In the compared case.
} normalizer_params;

static tn_status change_case(const normalizer_params *params, letter_case wanted, tn_arena *arena,
                             tn_bytes *text) {
  if (wanted == AS_GIVEN) return NULL;
  bool is_plain = !params->is_turkic;
  for (size_t i = 0; i < text->size; i++) is_plain &= (unsigned char)text->data[i] < 0x80;
  char *changed;
  TN_TRY(TN_NEW(arena, changed, is_plain ? text->size : TN_CASE_GROWTH * text->size));
  tn_bytes given = *text;
  text->data = changed;
  if (!is_plain) {
    const tn_text_module *module;
    TN_TRY(load_text_module(&module));
    return module->change_case(given, wanted == UPPER, params->is_turkic, changed, &text->size);
  }
  char first = wanted == UPPER ? 'a' : 'A';
  for (size_t i = 0; i < given.size; i++) {
    char c = given.data[i];
    changed[i] = (char)(c >= first && c <= first + ('z' - 'a') ? c ^ ('a' ^ 'A') : c);
  }
  return NULL;
}

// Turkish and Azerbaijani pair the letter i differently. No other locale changes single letters.
static bool is_turkic(const tn_attribute *locale) {
  if (!locale || !locale->string.size || strcspn(locale->string.data, "_-.") != 2) return false;
  return !strncmp(locale->string.data, "tr", 2) || !strncmp(locale->string.data, "az", 2);
}

static tn_status decode_normalizer(const tn_decoder *decoder, void *params) {
  normalizer_params *normalizer = params;
  int action;
  TN_TRY(
      tn_decode_choice(decoder, "case_change_action", TN_NAMES("NONE", "LOWER", "UPPER"), &action));
  tn_column listed;
  TN_TRY(tn_decode_column(decoder, TN_NAMES("stopwords"), &listed));
  bool ignores_case = listed.count && !tn_decode_int(decoder, "is_case_sensitive", 0);
  tn_bytes *words;
  TN_TRY(TN_NEW(decoder->arena, words, listed.count));
  *normalizer = (normalizer_params){(letter_case)action,
                                    ignores_case ? LOWER : AS_GIVEN,
                                    is_turkic(tn_node_attribute(decoder->node, "locale")),
                                    {{TN_STRING, listed.count, words}}};
  for (size_t i = 0; i < listed.count; i++) {
    tn_column_copy(&listed, i, words, i);
    TN_TRY(change_case(normalizer, normalizer->compared_case, decoder->arena, &words[i]));
  }
  return tn_lookup_build(decoder->arena, &normalizer->stop_words);
}

static tn_status infer_normalizer(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, 2));
  if (input->rank == 2 && tn_dims_differ(input->dims[0], 1))
    return TN_INVALID("its input has the shape %s; expected one row", TN_SHAPE(call, input));
  bool drops_words = ((const normalizer_params *)call->params)->stop_words.keys.count;
  *call->outputs[0] = (tn_operand){TN_STRING, input->rank, {1}};
  call->outputs[0]->dims[input->rank - 1] =
      drops_words ? tn_dim_fresh(call->symbols, NULL)
                  : tn_dim_max(call->symbols, input->dims[input->rank - 1], 1);
  return NULL;
}

static tn_status run_normalizer(const tn_call *call) {
  const normalizer_params *params = call->params;
  const tn_bytes *words = call->inputs[0]->data;
  TN_LIST(tn_bytes) kept = {0};
  for (size_t i = 0, count = tn_operand_count(call->inputs[0]); i < count; i++) {
    tn_bytes word = words[i];
    TN_TRY(change_case(params, params->compared_case, call->scratch, &word));
    if (tn_lookup_find(&params->stop_words, &(tn_column){TN_STRING, 1, &word}, 0) != TN_NOT_FOUND)
      continue;
    word = words[i];
    TN_TRY(change_case(params, params->result_case, call->scratch, &word));
    TN_APPEND(call->scratch, kept, word);
  }
  if (!kept.count) TN_APPEND(call->scratch, kept, (tn_bytes){0});
  tn_operand *output = call->outputs[0];
  output->dims[output->rank - 1] = (tn_dim)kept.count;
  TN_TRY(tn_allocate_output(call, 0));
  memcpy(output->data, kept.items, kept.count * sizeof *kept.items);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("StringConcat", 20), .infer = infer_concat, .run = run_concat},
    {TN_OPERATOR("StringSplit", 20), TN_DECODER(decode_split, split_params), .infer = infer_split,
     .run = run_split, .flags = TN_OPERATOR_DYNAMIC},
    {TN_OPERATOR("RegexFullMatch", 20), TN_DECODER(decode_regex, regex_params),
     .infer = tn_infer_same_shape, .run = run_regex},
    {TN_OPERATOR("StringNormalizer", 10), TN_DECODER(decode_normalizer, normalizer_params),
     .infer = infer_normalizer, .run = run_normalizer, .flags = TN_OPERATOR_DYNAMIC},
};
TN_FAMILY(tn_strings_family, operators);
