// The first opsets: broadcasting on request, test flags, and the experimental operators.
#include <math.h>
#include <strings.h>

#include "passes/opset_rewrite.h"

static bool is_single(const tn_operand *facts) {
  return tn_operand_is_concrete(facts) && tn_operand_count(facts) == 1;
}

// Gives input 1 the trailing sizes of 1 that put its first axis at `axis` of input 0.
static void align_at(tn_rewrite *r, int64_t axis) {
  if (is_single(tn_input_facts(r, 1))) return;
  int rank = tn_need_rank(r, 0);
  int own = tn_need_rank(r, 1);
  if (own >= rank) return;
  int missing = rank - tn_need_axis(r, axis, rank) - own;
  if (missing > 0) tn_spell(r, "x1 = Unsqueeze(x1, Range(int64(%d), %d, 1))", own, own + missing);
}

static void broadcast_up(tn_rewrite *r) {
  if (tn_need_int(r, "broadcast") && tn_need_attribute(r, "axis"))
    align_at(r, tn_need_int(r, "axis"));
  tn_spell(r, "@axis = _; @broadcast = _");
}

static bool same_shape(const tn_operand *a, const tn_operand *b) {
  return a->rank >= 0 && a->rank == b->rank &&
         !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

// The axes of `small` between its leading and trailing sizes of 1.
typedef struct run {
  int first, end;
  int axis;  // Where they stand in `large`, or -1 if they differ from its sizes.
} run;

static run find_run(const tn_operand *large, const tn_operand *small) {
  run found = {0, small->rank, -1};
  if (small->rank < 0 || small->rank > large->rank) return found;
  while (found.first < found.end && small->dims[found.first] == 1) found.first++;
  while (found.first < found.end && small->dims[found.end - 1] == 1) found.end--;
  int offset = large->rank - small->rank;
  for (int i = found.first; i < found.end; i++)
    if (small->dims[i] != large->dims[offset + i]) return found;
  found.axis = offset + found.first;
  return found;
}

static void squeeze_to_run(tn_rewrite *r, run kept) {
  int64_t axes[TN_MAX_RANK];
  size_t count = 0;
  for (int i = 0; i < tn_input_facts(r, 1)->rank; i++)
    if (i < kept.first || i >= kept.end) axes[count++] = i;
  tn_let_list(r, "ones", axes, count);
  if (count) tn_spell(r, "x1 = Squeeze(x1, ones)");
}

static void expand_inputs(tn_rewrite *r) {
  size_t count = r->node->inputs.count;
  for (size_t i = 1; i < count; i++)
    if (find_run(tn_input_facts(r, 0), tn_input_facts(r, i)).axis < 0)
      tn_spell(r, "x0 = Expand(x0, Shape(x%zu))", i);
  for (size_t i = 1; i < count; i++)
    if (!same_shape(tn_input_facts(r, 0), tn_input_facts(r, i)))
      tn_spell(r, "x%zu = Expand(x%zu, Shape(x0))", i, i);
}

static bool commutes(const tn_node *node) {
  static const char *const names[] = {"Add", "And", "Equal", "Mul", "Or", "Xor"};
  for (size_t i = 0; i < TN_COUNT_OF(names); i++)
    if (tn_node_is(node, names[i])) return true;
  return false;
}

// Only the second input could broadcast, and only as a scalar or a run of the first one's axes.
static void broadcast_down(tn_rewrite *r) {
  if (same_shape(tn_input_facts(r, 0), tn_input_facts(r, 1))) return;
  if (commutes(r->node) && find_run(tn_input_facts(r, 1), tn_input_facts(r, 0)).axis >= 0)
    tn_spell(r, "first = x0; x0 = x1; x1 = first");
  run found = find_run(tn_input_facts(r, 0), tn_input_facts(r, 1));
  if (found.axis < 0 && tn_input_facts(r, 1)->rank) {
    expand_inputs(r);
    return;
  }
  squeeze_to_run(r, found);
  tn_spell(r, "@broadcast = 1");
  if (found.first < found.end) tn_spell(r, "@axis = %d", found.axis);
}

static void slopes_up(tn_rewrite *r) { align_at(r, 1); }

static void slopes_down(tn_rewrite *r) {
  run found = find_run(tn_input_facts(r, 0), tn_input_facts(r, 1));
  if (is_single(tn_input_facts(r, 1)))
    tn_spell(r, "x1 = Reshape(x1, [1])");
  else if (found.axis == 1 && found.end == found.first + 1)
    squeeze_to_run(r, found);
  else
    tn_spell(r, "y0 = Relu(x0) - Relu(-x0) * x1");
}

static void batch_norm_up(tn_rewrite *r) {
  // Files that leave out `is_test` mean inference, whatever its default.
  if (tn_need_attribute(r, "is_test") && !tn_need_int(r, "is_test")) tn_set_output_count(r, 5);
  tn_spell(r, "@is_test = _");
}

static void batch_norm_down(tn_rewrite *r) {
  tn_spell(r, "@is_test = %d", !tn_node_output(r->node, 1));
}

static void recurrent_down(tn_rewrite *r) {
  if (tn_node_output(r->node, 0)) tn_spell(r, "@output_sequence = 1");
}

// The first GRU misspelled its default.
static void direction_up(tn_rewrite *r) {
  if (tn_need_choice(r, "direction", "foward")) tn_spell(r, "@direction = 'forward'");
}

static void require_last_state(tn_rewrite *r) { tn_set_output_count(r, 2); }

static const char *const type_names[] = {"UNDEFINED", "FLOAT",  "UINT8",  "INT8",   "UINT16",
                                         "INT16",     "INT32",  "INT64",  "STRING", "BOOL",
                                         "FLOAT16",   "DOUBLE", "UINT32", "UINT64"};

static void cast_up(tn_rewrite *r) {
  tn_need_attribute(r, "to");
  const char *name = tn_or_empty(tn_attribute_term(r, "to").string);
  size_t type = TN_COUNT_OF(type_names) - 1;
  while (type && strcasecmp(name, type_names[type]) != 0) type--;
  if (!type) tn_refuse_node(r, "its attribute 'to' names no type");
  tn_spell(r, "@to = %zu", type);
}

static void cast_down(tn_rewrite *r) {
  uint64_t type = (uint64_t)tn_need_int(r, "to");
  if (type < TN_COUNT_OF(type_names))
    tn_spell(r, "@to = '%s'", type_names[type]);
  else
    tn_refuse_node(r, "its result's type is not in opset 5");
}

static void concat_up(tn_rewrite *r) {
  if (!tn_need_attribute(r, "axis")) tn_spell(r, "@axis = 1");
}

static void power_up(tn_rewrite *r) {
  double power = tn_need_real(r, "p");
  if (power != floor(power)) tn_refuse_node(r, "its attribute 'p' is not a whole number");
  tn_spell(r, "@p = @p");
}

static void split_up(tn_rewrite *r) {
  if (tn_has_input(r, 1)) tn_spell(r, "@split <- x1");
}

static void tile_up(tn_rewrite *r) {
  int64_t axes[TN_MAX_RANK] = {0};
  int rank = tn_need_rank(r, 0);
  tn_need_axes(r, 2, rank, axes);
  tn_spell(r, "chosen = int64(Range(int64(0), %d, 1) == %ld);", rank, axes[0]);
  tn_spell(r, "x1 = chosen * (Reshape(int64(x1), []) - 1) + 1; x2 = _");
}

// The first Tile repeats one axis, and takes its numbers in the type of the data.
static void tile_down(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  const tn_operand *repeats = tn_constant_of(r, tn_node_input(r->node, 1));
  tn_spell(r, "y = wide(x0)");
  for (int i = 0; i < rank; i++)
    if (!repeats || (size_t)i >= tn_operand_count(repeats) || ((int64_t *)repeats->data)[i] != 1)
      tn_spell(r, "y = Tile:1(y, like(Gather(x1, %d), y), %d)", i, i);
  tn_spell(r, "y0 = y");
}

static void scale_image(tn_rewrite *r) {
  tn_let_real(r, "scale", tn_need_attribute(r, "scale") ? tn_need_real(r, "scale") : 1);
  tn_spell(r, "y = x0 * scale");
  const tn_attribute *bias = tn_need_attribute(r, "bias");
  if (bias && bias->reals.count) tn_spell(r, "y = y + like(Reshape(@bias, [-1, 1, 1]), x0)");
  tn_spell(r, "y0 = y");
}

// These have no schema to hold their defaults.
static void name_coefficients(tn_rewrite *r) {
  double beta = tn_node_is(r->node, "Affine") ? 0 : 1;
  tn_let_real(r, "alpha", tn_need_attribute(r, "alpha") ? tn_need_real(r, "alpha") : 1);
  tn_let_real(r, "beta", tn_need_attribute(r, "beta") ? tn_need_real(r, "beta") : beta);
}

static void crop(tn_rewrite *r) {
  int64_t left = tn_need_entry(r, "border", 0, 0);
  int64_t top = tn_need_entry(r, "border", 1, 0);
  tn_spell(r, "starts = int64([%ld, %ld])", top, left);
  if (tn_need_attribute(r, "scale"))
    tn_spell(r, "ends = starts + @scale");
  else
    tn_spell(r, "ends = int64([size(x0, 2), size(x0, 3)]) - [%ld, %ld]",
             tn_need_entry(r, "border", 3, 0), tn_need_entry(r, "border", 2, 0));
  tn_spell(r, "y0 = Slice(x0, starts, ends, [2, 3])");
}

static void fill(tn_rewrite *r) {
  tn_dtype type = tn_need_attribute(r, "dtype") ? (tn_dtype)tn_need_int(r, "dtype") : TN_FLOAT32;
  tn_let_real(r, "value", tn_need_real(r, "value"));
  tn_spell(r, "shape = %s",
           !tn_has_input(r, 0)                ? "@shape"
           : tn_need_int(r, "input_as_shape") ? "int64(x0)"
                                              : "Shape(x0)");
  if (tn_need_attribute(r, "extra_shape")) tn_spell(r, "shape = [shape, @extra_shape]");
  tn_spell(r, "y0 = Expand(%s(value), shape)", tn_dtype_name(type));
}

static void mean_variance_up(tn_rewrite *r) {
  tn_spell(r, "axes = Range(int64(%d), %d, 1); y = x0 - ReduceMean(x0, axes)",
           tn_need_int(r, "across_channels") ? 1 : 2, tn_need_rank(r, 0));
  if (!tn_need_attribute(r, "normalize_variance") || tn_need_int(r, "normalize_variance"))
    tn_spell(r, "y = y / (Sqrt(ReduceMean(y * y, axes)) + 0.000000001)");
  tn_spell(r, "y0 = y");
}

const tn_opset_rule tn_legacy_rules[] = {
    {"GlobalLpPool LpPool", 2, power_up, .down_formula = "@p = @p"},
    {"Pad", 2, .up_formula = "@pads <- @paddings", .down_formula = "@paddings <- @pads"},
    {"Split", 2, split_up},
    {"GRU", 3, direction_up, require_last_state},
    {"Concat", 4, concat_up},
    {"Reshape", 5, .up_formula = "x1 <- @shape", .down_formula = "@shape <- x1"},
    {"BatchNormalization", 6, .down_formula = "@consumed_inputs = [0, 0, 0, 1, 1]"},
    {"Cast", 6, cast_up, cast_down},
    {"Tile", 6, tile_up, tile_down},
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", 7, broadcast_up, broadcast_down},
    {"BatchNormalization", 7, batch_norm_up, batch_norm_down},
    {"Dropout", 7, .up_formula = "@is_test = _", .down_formula = "@is_test = 1"},
    {"Gemm", 7, .up_formula = "@broadcast = _", .down_formula = "@broadcast = 1"},
    {"GRU LSTM RNN", 7, NULL, recurrent_down, "@output_sequence = _"},
    {"PRelu", 7, slopes_up, slopes_down},
    {"Max Mean Min Sum", 8, .down = expand_inputs},
    {"MeanVarianceNormalization", 9, mean_variance_up},
    // Runtimes dropped the experimental operators with opset 10.
    {"Affine", 10, name_coefficients, .up_formula = "y0 = x0 * alpha + beta"},
    {"ConstantFill", 10, fill},
    {"Crop", 10, crop},
    {"DynamicSlice", 10, .up_formula = "y0 = Slice(x0, x1, x2, x3)"},
    {"ImageScaler Scale", 10, scale_image},
    {"ParametricSoftplus", 10, name_coefficients, .up_formula = "y0 = Softplus(x0 * beta) * alpha"},
    {"ScaledTanh", 10, name_coefficients, .up_formula = "y0 = Tanh(x0 * beta) * alpha"},
    {0},
};
