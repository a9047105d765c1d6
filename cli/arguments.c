#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t value_count(option_values values) {
  size_t count = 0;
  while (values && values[count]) count++;
  return count;
}

const char *last_value(option_values values) {
  return values ? values[value_count(values) - 1] : NULL;
}

tn_status parse_count(const char *option, option_values values, size_t least, size_t most,
                      size_t *count) {
  const char *text = last_value(values);
  if (!text) return NULL;
  char *end;
  errno = 0;
  *count = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)text[0]) || *end || *count < least)
    return tn_fail(TN_BAD_ARGUMENT, "%s takes a whole number from %zu up, not '%s'", option, least,
                   text);
  if (errno || *count > most)
    return tn_fail(TN_BAD_ARGUMENT, "%s takes at most %zu, not %s", option, most, text);
  return NULL;
}

tn_status parse_switch(const char *option, option_values values, bool *is_on) {
  const char *text = last_value(values);
  if (!text) return NULL;
  char *end;
  *is_on = strtoll(text, &end, 10) != 0;
  if (end != text && !*end) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "%s takes 0 or 1, not '%s'", option, text);
}

tn_status parse_reals(const char *option, option_values values, size_t most, double *reals,
                      size_t *count) {
  const char *text = last_value(values);
  if (!text) return NULL;
  const char *next = text;
  for (*count = 0; *count < most;) {
    char *end;
    double value = strtod(next, &end);
    if (end != next && *end == '/') value /= strtod(end + 1, &end);
    if (end == next || !isfinite(value) || (*end && *end != ',')) break;
    reals[(*count)++] = value;
    if (!*end) return NULL;
    next = end + 1;
  }
  if (most == 1) return tn_fail(TN_BAD_ARGUMENT, "%s takes a number, not '%s'", option, text);
  return tn_fail(TN_BAD_ARGUMENT, "%s takes up to %zu numbers separated by commas, not '%s'",
                 option, most, text);
}

tn_status parse_real(const char *option, option_values values, double *real) {
  size_t count;
  return parse_reals(option, values, 1, real, &count);
}

tn_status split_values(option_values values, const char ***pieces, size_t *count) {
  size_t most = 1;
  for (size_t i = 0; i < value_count(values); i++) most += strlen(values[i]) + 1;
  *pieces = calloc(most, sizeof **pieces);
  if (!*pieces) return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  *count = 0;
  for (size_t i = 0; i < value_count(values); i++)
    for (char *rest = values[i]; rest;) (*pieces)[(*count)++] = strsep(&rest, ",");
  return NULL;
}

char *trim_blanks(char *text) {
  for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]);) text[--end] = '\0';
  while (isspace((unsigned char)*text)) text++;
  return text;
}
