// Regular expressions through PCRE2, and Unicode case through utf8proc.
#include "ops/modules/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/module.h"

static tn_status describe_failure(int code, const char *subject) {
  if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
    return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  PCRE2_UCHAR message[256];
  pcre2_get_error_message(code, message, sizeof message);
  return tn_fail(TN_BAD_MODEL, "its pattern %s: %s", subject, (const char *)message);
}

static PCRE2_SPTR characters(tn_bytes text) { return (PCRE2_SPTR)(text.size ? text.data : ""); }

static void free_pattern(void *pattern) { pcre2_code_free(pattern); }

static tn_status compile(tn_bytes text, void **pattern) {
  // With these, ^ and $ mean what they do in RE2, and the matcher sees every possible end.
  uint32_t options = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                     PCRE2_NO_AUTO_POSSESS | PCRE2_NEVER_BACKSLASH_C;
  int code;
  PCRE2_SIZE offset;
  *pattern = pcre2_compile(characters(text), text.size, options, &code, &offset, NULL);
  if (!*pattern) return describe_failure(code, "is not valid");
  uint32_t references;
  pcre2_pattern_info(*pattern, PCRE2_INFO_BACKREFMAX, &references);
  if (!references) return NULL;
  free_pattern(*pattern);
  return tn_fail(TN_BAD_MODEL, "its pattern has a back reference, which RE2's syntax lacks");
}

typedef struct matcher {
  const pcre2_code *pattern;
  pcre2_match_data *found;
  int *states;
  size_t state_count;
} matcher;

// Like RE2, this matcher follows all alternatives at once, so no pattern takes exponential time.
// It finds the longest match.
static int find_longest(matcher *m, tn_bytes string) {
  for (;; m->state_count *= 4) {
    if (!m->states) m->states = calloc(m->state_count, sizeof *m->states);
    if (!m->states) return PCRE2_ERROR_NOMEMORY;
    int code = pcre2_dfa_match(m->pattern, characters(string), string.size, 0, 0, m->found, NULL,
                               m->states, m->state_count);
    if (code != PCRE2_ERROR_DFA_WSSIZE) return code;
    free(m->states);
    m->states = NULL;
  }
}

static tn_status match(const void *pattern, const tn_bytes *strings, size_t count,
                       uint8_t *matches) {
  matcher m = {pattern, pcre2_match_data_create(1, NULL), .state_count = 1024};
  tn_status status = m.found ? NULL : describe_failure(PCRE2_ERROR_NOMEMORY, NULL);
  for (size_t i = 0; !status && i < count; i++) {
    int code = find_longest(&m, strings[i]);
    matches[i] = code >= 0 && pcre2_get_ovector_pointer(m.found)[1] == strings[i].size;
    bool is_malformed = code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21;
    if (code < 0 && code != PCRE2_ERROR_NOMATCH && !is_malformed)
      status = describe_failure(code, "cannot be matched");
  }
  free(m.states);
  pcre2_match_data_free(m.found);
  return status;
}

enum { SHARP_S = 0xDF, DOTTED_CAPITAL_I = 0x130, DOTLESS_SMALL_I = 0x131 };

static int32_t change_letter(int32_t letter, bool to_upper, bool is_turkic) {
  if (!to_upper) return is_turkic && letter == 'I' ? DOTLESS_SMALL_I : utf8proc_tolower(letter);
  if (is_turkic && letter == 'i') return DOTTED_CAPITAL_I;
  // utf8proc gives it a capital, but Unicode's mapping does not.
  return letter == SHARP_S ? letter : utf8proc_toupper(letter);
}

static tn_status change_case(tn_bytes text, bool to_upper, bool is_turkic, char *result,
                             size_t *size) {
  *size = 0;
  for (size_t done = 0; done < text.size;) {
    int32_t letter;
    utf8proc_ssize_t taken = utf8proc_iterate((const uint8_t *)text.data + done,
                                              (utf8proc_ssize_t)(text.size - done), &letter);
    if (taken < 0) return tn_fail(TN_BAD_MODEL, "a string is not UTF-8 at its byte %zu", done);
    done += (size_t)taken;
    *size += (size_t)utf8proc_encode_char(change_letter(letter, to_upper, is_turkic),
                                          (uint8_t *)result + *size);
  }
  return NULL;
}

TN_MODULE_TABLE(tn_text_module) = {compile, free_pattern, match, change_case};
