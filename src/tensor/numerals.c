#include "tensor/numerals.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/convert.h"

// digits * 10^exponent
typedef struct decimal {
  char digits[DBL_DECIMAL_DIG + 1];
  int exponent;
} decimal;

// Only digits are taken from printf and given to strtod, so the locale's point does not matter.
static decimal round_to_digits(double magnitude, int count) {
  char printed[64];
  (void)snprintf(printed, sizeof printed, "%.*e", count - 1, magnitude);
  const char *mark = strrchr(printed, 'e');
  decimal result = {{printed[0]}, (int)strtol(mark + 1, NULL, 10) - (count - 1)};
  memcpy(result.digits + 1, mark - (count - 1), (size_t)count - 1);
  return result;
}

static decimal shortest_decimal(double magnitude, bool is_double) {
  // A normal number that needs fewer digits than these comes out with zeros at the end.
  int first = is_double ? DBL_DIG : FLT_DIG;
  for (int count = magnitude < (is_double ? DBL_MIN : FLT_MIN) ? 1 : first;; count++) {
    decimal result = round_to_digits(magnitude, count);
    char text[64];
    (void)snprintf(text, sizeof text, "%se%d", result.digits, result.exponent);
    double back = is_double ? strtod(text, NULL) : strtof(text, NULL);
    if (back != magnitude && count < DBL_DECIMAL_DIG) continue;
    for (; count > 1 && result.digits[count - 1] == '0'; result.exponent++)
      result.digits[--count] = '\0';
    return result;
  }
}

static void add_without_exponent(tn_text *text, decimal number) {
  int whole = (int)strlen(number.digits) + number.exponent;
  // Zero with a precision of n prints as n zeros.
  if (number.exponent >= 0)
    tn_text_add(text, "%s%.*d", number.digits, number.exponent, 0);
  else if (whole > 0)
    tn_text_add(text, "%.*s.%s", whole, number.digits, number.digits + whole);
  else
    tn_text_add(text, "0.%.*d%s", -whole, 0, number.digits);
}

static void add_real(tn_text *text, double value, bool is_double) {
  if (signbit(value) && !isnan(value)) tn_text_add(text, "-");
  if (!isfinite(value)) {
    tn_text_add(text, isnan(value) ? "NaN" : "INF");
    return;
  }
  add_without_exponent(text, shortest_decimal(fabs(value), is_double));
}

tn_text tn_real_text(double value, bool is_double) {
  tn_text text = {0};
  if (signbit(value) && !isnan(value)) tn_text_add(&text, "-");
  if (!isfinite(value)) {
    tn_text_add(&text, isnan(value) ? "nan" : "inf");
    return text;
  }
  decimal number = shortest_decimal(fabs(value), is_double);
  int power = (int)strlen(number.digits) - 1 + number.exponent;
  if (power < -4 || power >= 16) {
    tn_text_add(&text, "%c%s%se%+03d", number.digits[0], number.digits[1] ? "." : "",
                number.digits + 1, power);
    return text;
  }
  add_without_exponent(&text, number);
  if (number.exponent >= 0) tn_text_add(&text, ".0");
  return text;
}

tn_text tn_numeral_of(tn_dtype type, const void *element) {
  tn_text text = {0};
  if (tn_dtype_classify(type) == TN_CLASS_FLOAT)
    add_real(&text, tn_element_real(type, element, 0), type == TN_FLOAT64);
  else if (type == TN_UINT64)
    tn_text_add(&text, "%" PRIu64, *(const uint64_t *)element);
  else
    tn_text_add(&text, "%" PRId64, tn_element_integer(type, element, 0));
  return text;
}

static bool is_whole(const char *text, const char *end) {
  return end != text && !end[strspn(end, " \t\r\n")];
}

static tn_dtype parse_integer(const char *text, locale_t plain, void *wide) {
  char *end;
  bool is_negative = strchr(text, '-');
  errno = 0;
  uint64_t bits =
      is_negative ? (uint64_t)strtoll_l(text, &end, 10, plain) : strtoull_l(text, &end, 10, plain);
  memcpy(wide, &bits, sizeof bits);
  if (errno || !is_whole(text, end)) return TN_UNDEFINED;
  return is_negative ? TN_INT64 : TN_UINT64;
}

static tn_dtype parse_real(const char *text, tn_dtype target, locale_t plain, void *wide) {
  char *end;
  // Going through a double would round twice.
  double value = target == TN_FLOAT32 ? strtof_l(text, &end, plain) : strtod_l(text, &end, plain);
  memcpy(wide, &value, sizeof value);
  return is_whole(text, end) ? TN_FLOAT64 : TN_UNDEFINED;
}

tn_dtype tn_parse_numeral(const char *text, tn_dtype target, void *wide) {
  // This locale is built in, so asking for it allocates nothing.
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return TN_UNDEFINED;
  tn_dtype found = TN_UNDEFINED;
  if (tn_dtype_classify(target) != TN_CLASS_FLOAT) found = parse_integer(text, plain, wide);
  if (!found) found = parse_real(text, target, plain, wide);
  freelocale(plain);
  return found;
}
