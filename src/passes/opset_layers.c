// Normalization, pooling, convolution and recurrent layers.
#include "passes/opset_rewrite.h"

// Exporters also wrote spatial=0 on layers with a value per channel, so the rank decides.
static void per_activation_up(tn_rewrite *r) {
  bool is_spatial = tn_need_int(r, "spatial");
  tn_spell(r, "@spatial = _");
  if (is_spatial || tn_need_rank(r, 1) <= 1) return;
  if (tn_node_output(r->node, 1)) tn_refuse_node(r, "it trains statistics for each activation");
  for (int i = 1; i <= 4; i++) tn_spell(r, "x%d = Reshape(x%d, [-1])", i, i);
  tn_spell(r, "shape = Shape(x0); x0 = Flatten(x0); y0 = Reshape(Self(), shape)");
}

// Before opset 14 the outputs told the mode.
static void training_up(tn_rewrite *r) {
  bool trains = false;
  for (size_t i = 1; i < r->output_count; i++) trains |= r->outputs[i] != NULL;
  tn_set_output_count(r, trains ? 3 : 1);
  if (trains) tn_spell(r, "@training_mode = 1");
}

// Runtimes for inference refuse the old outputs, so the statistics are spelled out.
static void training_down(tn_rewrite *r) {
  if (!tn_need_int(r, "training_mode")) return;
  int rank = TN_MAX(tn_need_rank(r, 0), 2);
  tn_spell(r,
           "axes = [0, Range(int64(2), %d, 1)]; shape = [-1, Expand(int64(1), [%d])]; x = wide(x0);"
           "mean = ReduceMean(x, axes); x = x - mean; variance = ReduceMean(x * x, axes);"
           "y0 = x / Sqrt(variance + @epsilon) * Reshape(like(x1, x), shape) + Reshape(like(x2, "
           "x), shape);"
           "rest = 1 - like(@momentum, x);"
           "y1 = like(x3, x) * @momentum + Reshape(mean, [-1]) * rest;"
           "y2 = like(x4, x) * @momentum + Reshape(variance, [-1]) * rest",
           rank, rank - 2);
}

// Names `x`, the input in the type that `stash_type` asks for, and the `axes` from `axis` on.
static void name_normalized(tn_rewrite *r) {
  int64_t axis = tn_need_int(r, "axis");
  int rank = axis < 0 ? tn_input_facts(r, 0)->rank : tn_need_rank(r, 0);
  if (axis < -TN_MAX_RANK) tn_need_axis(r, axis, TN_MAX_RANK);
  tn_spell(r, "axes = Range(int64(%ld), %d, 1)", rank < 0 ? axis : tn_need_axis(r, axis, rank),
           TN_MAX(rank, 0));
  // Runtimes keep float64 as it is, whatever the attribute says.
  tn_spell(r, "x = %s",
           tn_need_int(r, "stash_type") == TN_FLOAT64 ? "float64(x0)"
           : tn_input_facts(r, 0)->type               ? "wide(x0)"
                                                      : "Cast<to=@stash_type>(x0)");
}

static void layer_norm_down(tn_rewrite *r) {
  name_normalized(r);
  tn_spell(r,
           "mean = ReduceMean(x, axes); x = x - mean;"
           "deviation = Sqrt(ReduceMean(Pow(x, 2), axes) + @epsilon);"
           "y0 = like(x / deviation, x0) * x1 + x2; y1 = mean; y2 = Reciprocal(deviation)");
}

static void rms_norm_down(tn_rewrite *r) {
  name_normalized(r);
  tn_spell(r, "y0 = like(x / Sqrt(ReduceMean(Pow(x, 2), axes) + @epsilon), x1) * x1");
}

// The withdrawn version had a scale and a bias for each group, not each channel.
static void group_norm_up(tn_rewrite *r) {
  tn_spell(r, "shape = [@num_groups, size(x0, 1) / @num_groups]");
  for (int i = 1; i <= 2; i++)
    tn_spell(r, "x%d = Reshape(Expand(Unsqueeze(x%d, [1]), shape), [-1])", i, i);
}

static void group_norm_down(tn_rewrite *r) {
  int rank = tn_input_facts(r, 0)->rank;
  tn_spell(r,
           "x = Reshape(wide(x0), [0, @num_groups, -1]); x = x - ReduceMean(x, [2]);"
           "x = like(x / Sqrt(ReduceMean(x * x, [2]) + @epsilon), x0)");
  if (rank >= 2)
    tn_spell(r,
             "shape = [-1, Expand(int64(1), [%d])];"
             "y0 = Reshape(x, Shape(x0)) * Reshape(x1, shape) + Reshape(x2, shape)",
             rank - 2);
  else
    tn_spell(r,
             "x = Reshape(x, [0, size(x0, 1), -1]) * Unsqueeze(x1, [1]) + Unsqueeze(x2, [1]);"
             "y0 = Reshape(x, Shape(x0))");
}

// ONNX's checker fails on this version unless it has its axes.
static void mean_variance_up(tn_rewrite *r) {
  if (!tn_node_attribute(r->node, "axes")) tn_spell(r, "@axes = [0, 2, 3]");
}

// Runtimes leave the epsilon out of the older versions.
static void mean_variance_down(tn_rewrite *r) {
  const tn_attribute *axes = tn_need_attribute(r, "axes");

  tn_spell(r,
           "axes = %s; x = wide(x0); x = x - ReduceMean(x, axes);"
           "y0 = x / (Sqrt(ReduceMean(x * x, axes)) + %s)",
           axes ? "@axes" : "[0, 2, 3]", r->after ? "@epsilon" : "0.000000001");
}

typedef struct window {
  int rank;  // Of the kernel.
  int64_t extents[TN_MAX_RANK], strides[TN_MAX_RANK], pads[2 * TN_MAX_RANK];
  bool is_dilated, is_padded;
} window;

static window read_window(tn_rewrite *r) {
  const tn_attribute *kernel = tn_need_attribute(r, "kernel_shape");
  window w = {kernel ? (int)TN_MIN(kernel->integers.count, TN_MAX_RANK - 2) : 0};
  for (size_t i = 0; i < (size_t)w.rank; i++) {
    int64_t dilation = tn_clamp(tn_need_entry(r, "dilations", i, 1), 1, INT32_MAX);
    w.extents[i] = (tn_clamp(kernel->integers.items[i], 1, INT32_MAX) - 1) * dilation + 1;
    w.strides[i] = tn_clamp(tn_need_entry(r, "strides", i, 1), 1, INT32_MAX);
    w.is_dilated |= dilation != 1;
  }
  for (size_t i = 0; i < 2 * (size_t)w.rank; i++) {
    w.pads[i] = tn_clamp(tn_need_entry(r, "pads", i, 0), 0, INT32_MAX);
    w.is_padded |= w.pads[i] != 0;
  }
  return w;
}

static bool pads_by_itself(tn_rewrite *r) {
  return tn_need_choice(r, "auto_pad", "SAME_UPPER") || tn_need_choice(r, "auto_pad", "SAME_LOWER");
}

// Turns SAME_UPPER and SAME_LOWER into numbers.
static void resolve_padding(tn_rewrite *r, window *w) {
  if (!pads_by_itself(r)) return;
  bool is_upper = tn_need_choice(r, "auto_pad", "SAME_UPPER");
  for (int i = 0; i < w->rank; i++) {
    int64_t size = w->strides[i] == 1 ? 1 : tn_known_size(tn_input_facts(r, 0), 2 + i);
    if (size < 0) tn_refuse_node(r, "its padding depends on a size that is not fixed");
    int64_t total = TN_MAX(((size - 1) / w->strides[i] * w->strides[i]) + w->extents[i] - size, 0);
    w->pads[i] = is_upper ? total / 2 : total - total / 2;
    w->pads[w->rank + i] = total - w->pads[i];
    w->is_padded |= total != 0;
  }
  tn_let_list(r, "pads", w->pads, 2 * (size_t)w->rank);
  tn_spell(r, "@auto_pad = _; @pads = pads");
}

// Names `all_pads`, which covers the batch and the channels too.
static void name_all_pads(tn_rewrite *r, const window *w) {
  tn_let_list(r, "before", w->pads, (size_t)w->rank);
  tn_let_list(r, "after", w->pads + w->rank, (size_t)w->rank);
  tn_spell(r, "all_pads = [0, 0, before, 0, 0, after]");
}

// Padding that counts in an average becomes part of the input.
static void pad_ahead(tn_rewrite *r) {
  if (!tn_need_int(r, "count_include_pad")) return;
  window w = read_window(r);
  resolve_padding(r, &w);
  name_all_pads(r, &w);
  if (w.is_padded) tn_spell(r, "x0 = Pad(x0, all_pads)");
  tn_spell(r, "@pads = _; @count_include_pad = _");
}

// How much further than the padded input the last window reaches, or less than 0 if it ends sooner.
static int64_t overhang(tn_rewrite *r, const window *w, int i) {
  int64_t size = tn_known_size(tn_input_facts(r, 0), 2 + i);
  int64_t count = tn_known_size(tn_facts_of(r, r->outputs[0]), 2 + i);
  int64_t after = w->pads[w->rank + i];
  if (size >= 0 && count >= 0)
    return (count - 1) * w->strides[i] + w->extents[i] - w->pads[i] - size - after;
  // This much more rounds the count up, and no window starts beyond the input.
  return TN_MAX(TN_MIN(w->strides[i] - 1, w->extents[i] - 1 - after), 0);
}

static void ceiling_down(tn_rewrite *r) {
  if (!tn_need_int(r, "ceil_mode")) return;
  tn_spell(r, "@ceil_mode = _");
  if (tn_need_choice(r, "auto_pad", "VALID")) tn_spell(r, "@auto_pad = _");
  if (!tn_need_choice(r, "auto_pad", "NOTSET")) return;
  window w = read_window(r);
  int64_t more[TN_MAX_RANK];
  bool grows = false;
  for (int i = 0; i < w.rank; i++) grows |= (more[i] = overhang(r, &w, i)) > 0;
  if (grows) pad_ahead(r);
  w = read_window(r);
  for (int i = 0; i < w.rank; i++) {
    w.pads[w.rank + i] += TN_MAX(more[i], 0);
    if (more[i] > 0 && w.pads[w.rank + i] >= tn_need_entry(r, "kernel_shape", (size_t)i, 1))
      tn_refuse_node(r, "its ceil_mode would need a pad as large as its kernel");
  }
  tn_let_list(r, "pads", w.pads, 2 * (size_t)w.rank);
  if (grows) tn_spell(r, "@pads = pads");
}

// Runtimes always left out a window that starts in the trailing padding, but older shape rules
// count it.
static void late_window_down(tn_rewrite *r) {
  if (!tn_need_int(r, "ceil_mode")) return;
  window w = read_window(r);
  bool may_start_late = false;
  for (int i = 0; i < w.rank; i++)
    may_start_late |= w.pads[w.rank + i] + w.strides[i] > w.extents[i];
  if (may_start_late) ceiling_down(r);
}

// Each place in the window is a strided slice of the input.
static void join_taps(tn_rewrite *r, const window *w, const char *name, const char *op_type) {
  for (int i = 0; i < w->rank; i++) {
    int64_t dilation = TN_MAX(tn_need_entry(r, "dilations", (size_t)i, 1), 1);
    tn_spell(r, "source = %s", name);
    for (int64_t tap = 0; !tn_failed(r) && tap < w->extents[i]; tap += dilation) {
      int64_t rest = w->extents[i] - 1 - tap;
      tn_spell(r, "tap = Slice(source, [%ld], [%ld], [%d], [%ld])", tap, rest ? -rest : INT64_MAX,
               2 + i, w->strides[i]);
      if (tap)
        tn_spell(r, "%s = %s(%s, tap)", name, op_type, name);
      else
        tn_spell(r, "%s = tap", name);
    }
  }
}

static void dilation_down(tn_rewrite *r) {
  enum { MAX_EXTENT = 256 };
  window w = read_window(r);
  if (!w.is_dilated) {
    tn_spell(r, "@dilations = _");
    return;
  }
  for (int i = 0; i < w.rank; i++)
    if (w.extents[i] > MAX_EXTENT)
      tn_refuse_node(r, "its dilated window is too large to spell out");
  ceiling_down(r);
  pad_ahead(r);
  w = read_window(r);
  resolve_padding(r, &w);
  name_all_pads(r, &w);
  if (tn_node_is(r->node, "MaxPool")) {
    tn_spell(r, "y = Pad(wide(x0), all_pads, -inf)");
    join_taps(r, &w, "y", "Max");
    tn_spell(r, "y0 = y");
  } else if (tn_node_is(r->node, "LpPool")) {
    tn_spell(r, "p = like(@p, wide(x0)); y = Pad(Pow(Abs(wide(x0)), p), all_pads)");
    join_taps(r, &w, "y", "Add");
    tn_spell(r, "y0 = Pow(y, 1 / p)");
  } else {
    tn_spell(r,
             "y = Pad(wide(x0), all_pads);"
             "n = Pad(Expand(like(1, y), [1, 1, Slice(Shape(x0), [2], [end])]), all_pads)");
    join_taps(r, &w, "y", "Add");
    join_taps(r, &w, "n", "Add");
    tn_spell(r, "y0 = y / n");
  }
}

static void batch_first_down(tn_rewrite *r) {
  if (!tn_need_int(r, "layout")) return;
  static const int batched[] = {0, 5, 6};
  for (size_t i = 0; i < TN_COUNT_OF(batched); i++)
    if (tn_has_input(r, (size_t)batched[i]))
      tn_spell(r, "x%d = Transpose<perm=[1, 0, 2]>(x%d)", batched[i], batched[i]);
  bool has_cell = tn_node_is(r->node, "LSTM");
  tn_spell(r,
           "@layout = _; all, last%s = Self();"
           "y0 = Transpose<perm=[2, 0, 1, 3]>(all); y1 = Transpose<perm=[1, 0, 2]>(last)",
           has_cell ? ", cell" : "");
  if (has_cell) tn_spell(r, "y2 = Transpose<perm=[1, 0, 2]>(cell)");
}

static void causal_convolution_down(tn_rewrite *r) {
  int64_t dilation = r->after ? tn_need_int(r, "dilation") : 1;
  int64_t channels = tn_known_size(tn_input_facts(r, 1), 0);
  if (r->after && dilation == 1) return;
  if (channels < 0) tn_refuse_node(r, "the number of its channels is not fixed");
  tn_spell(r, "history = (size(x1, 2) - 1) * %ld; all = %s", dilation,
           tn_has_input(r, 3) ? "Concat<axis=2>(x3, x0)" : "Pad(x0, [0, 0, history, 0, 0, 0])");
  // Conv cannot give an empty result, so an input that may be empty gets one more element.
  bool may_be_empty = tn_known_size(tn_input_facts(r, 0), 2) < 1;
  tn_spell(r, "y = Conv<group=%ld, dilations=[%ld], pads=[0, %d]>(wide(all), wide(x1), wide(x2))",
           channels, dilation, may_be_empty);
  if (may_be_empty) tn_spell(r, "y = Slice(y, [0], [-1], [2])");
  tn_spell(r, "y0 = %s; y1 = Slice(all, [size(x0, 2)], [end], [2])",
           tn_need_choice(r, "activation", "none") ? "y" : "y * Sigmoid(y)");
}

const tn_opset_rule tn_layer_rules[] = {
    {"AveragePool", 7, .down = pad_ahead},
    {"MaxPool", 8, .down_formula = "@storage_order = _"},
    {"BatchNormalization", 9, per_activation_up},
    {"MeanVarianceNormalization", 9, .down = mean_variance_down},
    {"MaxPool", 10, .down = dilation_down},
    {"AveragePool MaxPool", 10, .down = ceiling_down},
    {"MeanVarianceNormalization", 13, mean_variance_up},
    {"BatchNormalization", 14, training_up, training_down},
    {"GRU LSTM RNN", 14, .down = batch_first_down},
    {"LayerNormalization", 17, .down = layer_norm_down},
    {"LpPool", 18, .down = dilation_down},
    {"LpPool", 18, .down = ceiling_down},
    {"AveragePool", 19, .down = dilation_down},
    {"GroupNormalization", 21, group_norm_up, group_norm_down},
    {"AveragePool LpPool MaxPool", 22, .down = late_window_down},
    {"RMSNormalization", 23, .down = rms_norm_down},
    {"CausalConvWithState", 27, .down = causal_convolution_down},
    {"CausalConvWithState", 29, .down = causal_convolution_down},
    {"MeanVarianceNormalization", 29, .down = mean_variance_down},
    {0},
};
