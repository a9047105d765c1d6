// Symbolic sizes.
#include <stdlib.h>
#include <string.h>

#include "graph/dim.h"
#include "support.h"

#define assert_spelled(symbols, dim, text) \
  assert_string_equal(tn_dim_text(symbols, dim).chars, text)

static void equal_expressions_are_one_handle(void **state) {
  (void)state;
  tn_symbols symbols = {&arena};
  tn_symbols *s = &symbols;
  tn_dim past = tn_dim_fresh(s, "past");
  tn_dim seq = tn_dim_fresh(s, "seq");
  tn_dim total = tn_dim_add(s, past, seq);
  assert_true(total == tn_dim_add(s, seq, past));
  assert_true(tn_dim_sub(s, total, past) == seq);
  assert_true(tn_dim_sub(s, total, total) == 0);
  assert_true(tn_dim_fresh(s, "seq") != seq);
  assert_spelled(s, tn_dim_sub(s, tn_dim_mul(s, total, 2), 1), "2*past+2*seq-1");
  // What Reshape's -1 needs.
  tn_dim elements = tn_dim_mul(s, tn_dim_mul(s, total, seq), 384);
  assert_true(tn_dim_div(s, elements, tn_dim_mul(s, tn_dim_mul(s, seq, total), 12)) == 32);
  assert_true(tn_dim_min(s, total, seq) == seq);
  assert_spelled(s, tn_dim_min(s, seq, 512), "min(seq,512)");
  assert_true(tn_dim_broadcast(s, seq, 1) == seq);
  assert_true(tn_dim_broadcast(s, seq, 8) == 8);
  assert_ok(tn_symbols_take_error(s));
}

static void constants_allocate_nothing_and_report_overflow(void **state) {
  (void)state;
  tn_symbols symbols = {NULL};
  assert_true(tn_dim_div(&symbols, -7, 2) == -4);
  assert_true(tn_dim_div_up(&symbols, 7, 2) == 4);
  assert_true(tn_dim_max(&symbols, INT64_MIN, INT64_MAX) == INT64_MAX);
  assert_true(tn_dim_is_constant(tn_dim_of(TN_FIRST_HANDLE + 5)));
  assert_ok(tn_symbols_take_error(&symbols));
  tn_dim_mul(&symbols, INT64_MAX, 2);
  assert_fails(tn_symbols_take_error(&symbols), TN_OVER_LIMIT, "64 bits");
  tn_dim_div(&symbols, 1, 0);
  assert_fails(tn_symbols_take_error(&symbols), TN_BAD_MODEL, "zero");
}

// Evaluates an expression's text, with the sizes a, b and c.
typedef struct reader {
  const char *text;
  const int64_t *sizes;
} reader;

static int64_t read_sum(reader *r);

static bool take(reader *r, const char *word) {
  bool found = !strncmp(r->text, word, strlen(word));
  if (found) r->text += strlen(word);
  return found;
}

static int64_t floor_divide(int64_t a, int64_t b) { return (a - (a % b + b) % b) / b; }

static int64_t read_factor(reader *r) {
  if (take(r, "-")) return -read_factor(r);
  if (take(r, "(")) {
    int64_t inner = read_sum(r);
    assert_true(take(r, ")"));
    return inner;
  }
  int function = take(r, "floor(") ? 'f' : take(r, "min(") ? '<' : take(r, "max(") ? '>' : 0;
  if (function) {
    int64_t a = read_sum(r);
    assert_true(take(r, function == 'f' ? "/" : ","));
    int64_t b = read_sum(r);
    assert_true(take(r, ")"));
    return function == 'f' ? floor_divide(a, b) : function == '<' ? TN_MIN(a, b) : TN_MAX(a, b);
  }
  if (*r->text >= 'a' && *r->text <= 'c') return r->sizes[*r->text++ - 'a'];
  return strtoll(r->text, (char **)&r->text, 10);
}

static int64_t read_sum(reader *r) {
  int64_t sum = 0;
  do {
    int64_t product = read_factor(r);
    while (take(r, "*")) product *= read_factor(r);
    sum += product;
  } while (take(r, "+") || *r->text == '-');
  return sum;
}

static void simplifying_keeps_the_value(void **state) {
  (void)state;
  enum { SIZES = 3, STEPS = 7 };
  tn_dim (*const operations[])(tn_symbols *, tn_dim, tn_dim) = {tn_dim_add, tn_dim_sub, tn_dim_mul,
                                                                tn_dim_min, tn_dim_max, tn_dim_div};
  size_t checked = 0;
  for (int trial = 0; trial < 3000; trial++, tn_arena_reset(&arena)) {
    tn_symbols symbols = {&arena};
    tn_dim dims[SIZES + STEPS] = {tn_dim_fresh(&symbols, "a"), tn_dim_fresh(&symbols, "b"),
                                  tn_dim_fresh(&symbols, "c")};
    int64_t values[SIZES + STEPS] = {random_between(0, 9), random_between(0, 9),
                                     random_between(0, 9)};
    for (int i = SIZES; i < SIZES + STEPS; i++) {
      int64_t left = random_between(0, i - 1);
      int64_t right = random_between(0, i - 1);
      bool constant = random_between(0, 2) == 0 || llabs(values[right]) > 99;
      int64_t operand = constant ? random_between(-4, 6) : values[right];
      int64_t choice = random_between(0, operand > 0 ? 5 : 4);
      dims[i] = operations[choice](&symbols, dims[left], constant ? operand : dims[right]);
      values[i] = operations[choice](&symbols, values[left], operand);
      tn_text text = tn_dim_text(&symbols, dims[i]);
      if (strstr(text.chars, "...") || strstr(text.chars, "unknown")) break;
      assert_int_equal(read_sum(&(reader){text.chars, values}), values[i]);
      if (tn_dim_is_nonnegative(&symbols, dims[i])) assert_true(values[i] >= 0);
      checked++;
    }
    assert_ok(tn_symbols_take_error(&symbols));
  }
  assert_true(checked > 20000);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(equal_expressions_are_one_handle),
                                     TEST(constants_allocate_nothing_and_report_overflow),
                                     TEST(simplifying_keeps_the_value)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
