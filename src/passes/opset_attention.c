// Attention and rotary embedding.
#include "passes/opset_rewrite.h"

enum { MASK = 3, PAST_KEY, PAST_VALUE, LENGTHS, SHORT_MASKS_OPSET = 24 };
enum { RAW_SCORES, CAPPED_SCORES, MASKED_SCORES, PROBABILITIES };

static bool has_window(tn_rewrite *r, const char *side) {
  return tn_schema_attribute(r->before, side) && tn_need_int(r, side) >= 0;
}

// Whether the mask's last axis is certain to have an entry for each key.
static bool mask_is_whole(tn_rewrite *r) {
  const tn_operand *mask = tn_input_facts(r, MASK);
  const tn_operand *keys = tn_input_facts(r, 1);
  const tn_operand *past = tn_input_facts(r, PAST_KEY);
  if (!tn_has_input(r, MASK)) return true;
  if (mask->rank < 1 || keys->rank < 3 || (tn_has_input(r, PAST_KEY) && past->rank != 4))
    return false;
  tn_dim total = keys->dims[keys->rank - 2];
  if (past->rank == 4) total = tn_dim_add(&r->conversion->inference->symbols, total, past->dims[2]);
  return mask->dims[mask->rank - 1] == total;
}

// Names `keys`, how many there are.
static void count_keys(tn_rewrite *r) {
  tn_spell(r, "keys = size(x1, -2)%s", tn_has_input(r, PAST_KEY) ? " + size(x4, 2)" : "");
}

// Since opset 24, the keys past the end of a short mask are masked.
static void extend_mask(tn_rewrite *r) {
  if (r->before->since < SHORT_MASKS_OPSET || mask_is_whole(r)) return;
  count_keys(r);
  tn_spell(r,
           "shape = [Slice(Shape(x3), [0], [-1]), keys - size(x3, -1)];"
           "x3 = Concat<axis=-1>(x3, Expand(like(%s, x3), shape))",
           tn_need_type(r, MASK) == TN_BOOL ? "0" : "-inf");
}

static void split_heads(tn_rewrite *r) {
  if (tn_need_rank(r, 0) == 3)
    tn_spell(
        r,
        "order = [0, 2, 1, 3];"
        "q = Transpose<perm=order>(Reshape(x0, [0, 0, @q_num_heads, size(x0, 2) / @q_num_heads]));"
        "k = Transpose<perm=order>(Reshape(x1, [0, 0, @kv_num_heads, size(x1, 2) / "
        "@kv_num_heads]));"
        "v = Transpose<perm=order>(Reshape(x2, [0, 0, @kv_num_heads, size(x2, 2) / "
        "@kv_num_heads]))");
  else
    tn_spell(r, "q = x0; k = x1; v = x2");
  if (tn_has_input(r, PAST_KEY))
    tn_spell(r, "k = Concat<axis=2>(x4, k); v = Concat<axis=2>(x5, v)");
  tn_spell(r, "y1 = k; y2 = v");
  bool is_flat = tn_need_rank(r, 0) == 3;
  int64_t heads = is_flat ? tn_need_int(r, "q_num_heads") : tn_known_size(tn_input_facts(r, 0), 1);
  int64_t shared =
      is_flat ? tn_need_int(r, "kv_num_heads") : tn_known_size(tn_input_facts(r, 1), 1);
  if (heads < 0 || (heads != shared && shared != 1))
    tn_spell(r,
             "owners = Range(0, size(q, 1), 1) / (size(q, 1) / size(k, 1));"
             "k = Gather:10<axis=1>(k, owners); v = Gather:10<axis=1>(v, owners)");
}

static void bar(tn_rewrite *r, bool applies, const char *condition) {
  if (applies) tn_spell(r, "bias = Where(%s, like(-inf, scores), 0) + bias", condition);
}

// Names `bias`. Returns whether it can mask all the keys of a query.
static bool make_bias(tn_rewrite *r) {
  bool has_lengths = tn_has_input(r, LENGTHS);
  bool has_left = has_window(r, "left_window_size");
  bool has_right = has_window(r, "right_window_size");
  tn_spell(r,
           "bias = _; columns = Range(0, size(k, 2), 1); rows = Unsqueeze(Range(0, size(q, 2), 1), "
           "[1])");
  if (has_lengths)
    tn_spell(r, "lengths = Reshape(x6, [-1, 1, 1, 1]); rows = rows + (lengths - size(q, 2))");
  else if (tn_has_input(r, PAST_KEY))
    tn_spell(r, "rows = rows + size(x4, 2)");
  if (tn_has_input(r, MASK) && tn_need_type(r, MASK) != TN_BOOL)
    tn_spell(r, "bias = like(x3, scores)");
  bar(r, tn_input_facts(r, MASK)->type == TN_BOOL, "!x3");
  bar(r, tn_need_int(r, "is_causal"), "columns > rows");
  bar(r, has_left, "columns < rows - @left_window_size");
  bar(r, has_right, "columns > rows + @right_window_size");
  bar(r, has_lengths, "!(columns < lengths)");
  return tn_has_input(r, MASK) || has_lengths || has_left || has_right;
}

static void report(tn_rewrite *r, int stage) {
  if (tn_need_int(r, "qk_matmul_output_mode") == stage) tn_spell(r, "y3 = scores");
}

static void spell_attention(tn_rewrite *r) {
  extend_mask(r);
  split_heads(r);
  tn_spell(r, "q = wide(q); scores = MatMul(q * %s, Transpose<perm=[0, 1, 3, 2]>(wide(k)))",
           tn_node_attribute(r->node, "scale") ? "@scale" : "(1 / Sqrt(like(size(q, 3), q)))");
  report(r, RAW_SCORES);
  if (tn_need_real(r, "softcap") > 0) tn_spell(r, "scores = Tanh(scores / @softcap) * @softcap");
  report(r, CAPPED_SCORES);
  bool may_mask_all = make_bias(r);
  tn_spell(r, "scores = scores + bias");
  report(r, MASKED_SCORES);
  tn_spell(r, "scores = like(Softmax<axis=3>(%s), scores)",
           tn_need_int(r, "softmax_precision") == TN_FLOAT64 ? "float64(scores)" : "scores");
  if (may_mask_all) tn_spell(r, "scores = Where(ReduceMax(bias, [-1]) > -inf, scores, 0)");
  report(r, PROBABILITIES);
  tn_spell(r, "y = MatMul(scores, like(v, scores)); y0 = %s",
           tn_need_rank(r, 0) == 3
               ? "Reshape(Transpose<perm=order>(y), [0, 0, size(y, 1) * size(y, 3)])"
               : "y");
}

// A last axis of 1 used to broadcast over the keys.
static void short_masks_up(tn_rewrite *r) {
  if (mask_is_whole(r) || tn_known_size(tn_input_facts(r, MASK), -1) > 1) return;
  count_keys(r);
  tn_spell(r, "x3 = Expand(x3, [keys])");
}

static void short_masks_down(tn_rewrite *r) {
  if (tn_has_input(r, LENGTHS) || !tn_find_schema("", "Attention", r->conversion->target))
    spell_attention(r);
  else
    extend_mask(r);
}

// Counts of heads are now refused where the inputs' shapes give them.
static void windows_up(tn_rewrite *r) {
  if (tn_input_facts(r, 0)->rank == 4) tn_spell(r, "@q_num_heads = _; @kv_num_heads = _");
}

static void windows_down(tn_rewrite *r) {
  if (has_window(r, "left_window_size") || has_window(r, "right_window_size")) spell_attention(r);
}

static void rotary_down(tn_rewrite *r) {
  bool is_flat = tn_need_rank(r, 0) == 3;
  bool is_partial = tn_need_int(r, "rotary_embedding_dim");
  tn_spell(r, "x = wide(%s); cos = wide(%s); sin = wide(%s)",
           is_flat ? "Reshape(x0, [0, 0, @num_heads, size(x0, 2) / @num_heads])" : "x0",
           tn_has_input(r, 3) ? "Gather(x1, x3)" : "x1",
           tn_has_input(r, 3) ? "Gather(x2, x3)" : "x2");
  tn_spell(r,
           "cos = Unsqueeze(cos, [%d]); sin = Unsqueeze(sin, [%d]); width = %s; half = width / 2",
           1 + is_flat, 1 + is_flat, is_partial ? "int64(@rotary_embedding_dim)" : "size(x, 3)");
  if (tn_need_int(r, "interleaved"))
    tn_spell(
        r,
        "a = Slice(x, [0], [width], [3], [2]); b = Slice(x, [1], [width], [3], [2]);"
        "y = Concat<axis=4>(Unsqueeze(a * cos - b * sin, [4]), Unsqueeze(a * sin + b * cos, [4]));"
        "y = Reshape(y, [0, 0, 0, width])");
  else
    tn_spell(r,
             "a = Slice(x, [0], [half], [3]); b = Slice(x, [half], [width], [3]);"
             "y = Concat<axis=3>(a * cos - b * sin, a * sin + b * cos)");
  if (is_partial) tn_spell(r, "y = Concat<axis=3>(y, Slice(x, [width], [end], [3]))");
  tn_spell(r, "y0 = %s", is_flat ? "Reshape(y, [0, 0, size(x0, 2)])" : "y");
}

const tn_opset_rule tn_attention_rules[] = {
    {"Attention", 23, .down = spell_attention},
    {"RotaryEmbedding", 23, .down = rotary_down},
    {"Attention", 24, short_masks_up, short_masks_down},
    {"Attention", 25, windows_up, windows_down},
    {0},
};
