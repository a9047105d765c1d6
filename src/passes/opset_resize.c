// Upsample, Resize and the other operators that sample images.
#include <math.h>

#include "passes/opset_rewrite.h"

enum { ROI = 1, SCALES, SIZES, COORDINATES_OPSET = 11 };

static bool maps_by(tn_rewrite *r, const char *mode) {
  return tn_need_choice(r, "coordinate_transformation_mode", mode);
}

// Exporters pass an empty tensor for an input that they mean to leave out.
static bool is_given(const tn_rewrite *r, size_t input) {
  return tn_has_input(r, input) && tn_known_size(tn_input_facts(r, input), 0) != 0;
}

static void planar_up(tn_rewrite *r) {
  float scales[] = {1, 1, (float)tn_need_real(r, "height_scale"),
                    (float)tn_need_real(r, "width_scale")};
  tn_let(r, "scales",
         (tn_formula_term){
             .value = tn_tensor_value(r, TN_FLOAT32, 1, &(int64_t){4}, TN_FLOAT32, scales)});
  tn_spell(r, "@scales = scales; @height_scale = _; @width_scale = _");
  if (tn_need_choice(r, "mode", "bilinear")) tn_spell(r, "@mode = 'linear'");
}

static void planar_down(tn_rewrite *r) {
  const tn_attribute *scales = tn_need_attribute(r, "scales");
  if (!scales || scales->reals.count != 4 || scales->reals.items[0] != 1 ||
      scales->reals.items[1] != 1)
    tn_refuse_node(r, "it scales other axes than an image's height and width");
  tn_spell(r, "@height_scale = Gather(@scales, 2); @width_scale = Gather(@scales, 3); @scales = _");
  if (tn_need_choice(r, "mode", "linear")) tn_spell(r, "@mode = 'bilinear'");
}

#define ASYMMETRIC "coordinate_transformation_mode='asymmetric'"

static void upsample_up(tn_rewrite *r) {
  // Some exporters kept the first version's word.
  if (tn_need_choice(r, "mode", "bilinear")) tn_spell(r, "@mode = 'linear'");
  if (r->conversion->target < COORDINATES_OPSET)
    tn_rename_operator(r, "Resize");
  else
    tn_spell(r, "y0 = Resize<mode=@mode, nearest_mode='floor', " ASYMMETRIC ">(x0, _, x1)");
}

// The first Resize rounds down where it enlarges, and up where it shrinks.
static void resize_up(tn_rewrite *r) {
  double least;
  double greatest;
  bool is_fixed = tn_input_bounds(r, 1, &least, &greatest);
  if (!tn_need_choice(r, "mode", "nearest") || (is_fixed && (least >= 1 || greatest <= 1)))
    tn_spell(r, "y0 = Resize<mode=@mode, nearest_mode='%s', " ASYMMETRIC ">(x0, _, x1)",
             is_fixed && least < 1 ? "ceil" : "floor");
  else
    tn_spell(r, "y = Resize<nearest_mode='ceil', " ASYMMETRIC
                ">(x0, _, Min(x1, 1));"
                "y0 = Resize<nearest_mode='floor', " ASYMMETRIC ">(y, _, Max(x1, 1))");
}

// From the position `at` of an output element, of `m`, to one among the input's `n`.
static const char *source_position(tn_rewrite *r) {
  static const char *const formulas[][2] = {
      {"asymmetric", "at / scale"},
      {"half_pixel", "(at + 0.5) / scale - 0.5"},
      {"half_pixel_symmetric", "(at + 0.5) / scale - 0.5 + n * 0.5 * (1 - m / (n * scale))"},
      {"pytorch_half_pixel", "((at + 0.5) / scale - 0.5) * float32(m > 1)"},
      {"align_corners", "at * (n - 1) / Max(m - 1, 1)"},
      {"tf_half_pixel_for_nn", "(at + 0.5) / scale"},
  };
  if (r->before->since < COORDINATES_OPSET) return formulas[0][1];
  for (size_t i = 0; i < TN_COUNT_OF(formulas); i++)
    if (maps_by(r, formulas[i][0])) return formulas[i][1];
  tn_refuse_node(r, "its coordinate transformation has no spelling in opset %d", r->next_opset);
  return "at";
}

static const char *nearest_position(tn_rewrite *r) {
  if (r->before->since < COORDINATES_OPSET) return "Where(scale < 1, Ceil(at), Floor(at))";
  if (tn_need_choice(r, "nearest_mode", "floor")) return "Floor(at)";
  if (tn_need_choice(r, "nearest_mode", "ceil")) return "Ceil(at)";
  return tn_need_choice(r, "nearest_mode", "round_prefer_ceil") ? "Floor(at + 0.5)"
                                                                : "Ceil(at - 0.5)";
}

// Keys's kernel, over the four elements around each position.
static void blend_cubically(tn_rewrite *r) {
  tn_spell(r, "low = Floor(at); a = float32(@cubic_coeff_a); sum = _; total = _");
  for (int tap = -1; tap <= 2; tap++) {
    tn_spell(r, "place = low + %d; d = Abs(at - place); weight = %s", tap,
             tap == 0 || tap == 1 ? "((a + 2) * d - (a + 3)) * d * d + 1"
                                  : "(((d - 5) * d + 8) * d - 4) * a");
    if (tn_need_int(r, "exclude_outside"))
      tn_spell(r, "weight = weight * float32(place > -1 & place < n)");
    tn_spell(r,
             "total = weight + total; picked = Gather:10<axis=axis>(y, int64(Min(Max(place, 0), n "
             "- 1)));"
             "sum = picked * like(Reshape(weight, column), y) + sum");
  }
  tn_spell(r, "y = sum / like(Reshape(total, column), y)");
}

static void resample_axis(tn_rewrite *r) {
  tn_spell(r, "at = float32(Range(0, int64(m), 1)); at = %s", source_position(r));
  if (tn_need_choice(r, "mode", "nearest"))
    tn_spell(r, "y = Gather:10<axis=axis>(y, int64(Min(Max(%s, 0), n - 1)))", nearest_position(r));
  else if (tn_need_choice(r, "mode", "cubic"))
    blend_cubically(r);
  else
    tn_spell(
        r,
        "at = Min(Max(at, 0), n - 1); low = Floor(at); weight = like(Reshape(at - low, column), y);"
        "y = Gather:10<axis=axis>(y, int64(low)) * (1 - weight) +"
        "    Gather:10<axis=axis>(y, int64(Min(low + 1, n - 1))) * weight");
}

static bool keeps_axis(tn_rewrite *r, size_t scales_input, int axis) {
  const tn_operand *scales = tn_constant_of(r, tn_node_input(r->node, scales_input));
  const tn_operand *result = tn_facts_of(r, r->outputs[0]);
  if (scales && (size_t)axis < tn_operand_count(scales)) return ((float *)scales->data)[axis] == 1;
  return !is_given(r, scales_input) && axis < result->rank &&
         result->dims[axis] == tn_input_facts(r, 0)->dims[axis];
}

// Any resizing is a few Gathers along each axis in turn.
static void spell_resize(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  size_t scales = r->before->since < COORDINATES_OPSET ? 1 : SCALES;
  bool blends = !tn_need_choice(r, "mode", "nearest");
  if (tn_need_int(r, "antialias"))
    tn_refuse_node(r, "its attribute 'antialias' has no older spelling");
  if (blends && tn_dtype_classify(tn_need_type(r, 0)) != TN_CLASS_FLOAT)
    tn_refuse_node(r, "it blends integers");
  tn_spell(r, "y = %s", blends ? "wide(x0)" : "x0");
  for (int i = 0; i < rank; i++) {
    if (keeps_axis(r, scales, i)) continue;
    tn_spell(r, "axis = %d; n = float32(size(x0, axis)); column = [-1, Expand(int64(1), [%d])]", i,
             rank - 1 - i);
    if (is_given(r, scales))
      tn_spell(r, "scale = Gather(x%zu, axis); m = Floor(n * scale)", scales);
    else
      tn_spell(r, "m = float32(Gather(x3, axis)); scale = m / n");
    resample_axis(r);
  }
  tn_spell(r, "y0 = y");
}

static void upsample_down(tn_rewrite *r) {
  double least;
  double greatest;
  if (tn_input_bounds(r, 1, &least, &greatest) && least >= 1)
    tn_rename_operator(r, "Upsample");
  else
    spell_resize(r);
}

// Turns `sizes` into `scales` where each is a whole multiple of the input's.
static void prefer_scales(tn_rewrite *r) {
  const tn_operand *input = tn_input_facts(r, 0);
  const tn_operand *result = tn_facts_of(r, r->outputs[0]);
  int64_t factors[TN_MAX_RANK];
  if (!is_given(r, SIZES) || input->rank < 0 || result->rank != input->rank) return;
  for (int i = 0; i < input->rank; i++) {
    int64_t from = tn_known_size(input, i);
    int64_t to = tn_known_size(result, i);
    factors[i] = input->dims[i] == result->dims[i]      ? 1
                 : from > 0 && to > 0 && to % from == 0 ? to / from
                                                        : 0;
    if (!factors[i]) return;
  }
  tn_let_list(r, "factors", factors, (size_t)input->rank);
  tn_spell(r, "x2 = float32(factors); x3 = _");
}

// Whether the first Resize does the same.
static bool is_asymmetric(tn_rewrite *r) {
  if (!is_given(r, SCALES) || tn_need_choice(r, "mode", "cubic")) return false;
  if (!tn_need_choice(r, "mode", "nearest")) return maps_by(r, "asymmetric");
  const tn_operand *scales = tn_constant_of(r, tn_node_input(r->node, SCALES));
  bool floors = tn_need_choice(r, "nearest_mode", "floor");
  bool ceils = tn_need_choice(r, "nearest_mode", "ceil");
  for (size_t i = 0; scales && i < tn_operand_count(scales); i++) {
    float scale = ((float *)scales->data)[i];
    bool agrees = maps_by(r, "asymmetric")
                      ? scale == 1 || (scale > 1 ? floors : ceils)
                      : (maps_by(r, "half_pixel") || maps_by(r, "pytorch_half_pixel")) &&
                            scale == floorf(scale) && !floors && !ceils;
    if (!agrees) return false;
  }
  return scales;
}

static void resize_down(tn_rewrite *r) {
  prefer_scales(r);
  if (is_asymmetric(r))
    tn_spell(r, "y0 = Resize:10<mode=@mode>(x0, x2)");
  else
    spell_resize(r);
}

static void optional_inputs_up(tn_rewrite *r) {
  if (maps_by(r, "tf_half_pixel_for_nn")) spell_resize(r);
  for (size_t i = ROI; i <= SIZES; i++)
    if (!is_given(r, i)) tn_spell(r, "x%zu = _", i);
}

static void optional_inputs_down(tn_rewrite *r) {
  for (size_t i = ROI; i <= SCALES; i++)
    if (!tn_has_input(r, i)) tn_spell(r, "x%zu = float32([])", i);
}

// Spreads an input that has entries for `axes` over all axes. The others take theirs from `rest`.
static void spread(tn_rewrite *r, size_t input, const char *order, const char *rest) {
  if (is_given(r, input))
    tn_spell(r, "x%zu = Gather:10(Concat<axis=0>(x%zu, like(%s, x%zu)), %s)", input, input, rest,
             input, order);
}

static void spread_axes(tn_rewrite *r) {
  const tn_attribute *axes = tn_need_attribute(r, "axes");
  if (!axes) return;
  int rank = tn_need_rank(r, 0);
  int64_t count = (int64_t)axes->integers.count;
  int64_t order[TN_MAX_RANK];
  int64_t corners[2 * TN_MAX_RANK];
  for (int i = 0; i < rank; i++) order[i] = count + i;
  for (int64_t i = 0; i < count; i++) order[tn_need_axis(r, axes->integers.items[i], rank)] = i;
  for (int i = 0; i < rank; i++) {
    corners[i] = order[i] < count ? order[i] : 2 * count;
    corners[rank + i] = order[i] < count ? count + order[i] : 2 * count + 1;
  }
  tn_let_list(r, "order", order, (size_t)rank);
  tn_let_list(r, "corners", corners, 2 * (size_t)rank);
  tn_spell(r, "ones = Expand(int64(1), [%d]); @axes = _", rank);
  spread(r, ROI, "corners", "[0, 1]");
  spread(r, SCALES, "order", "ones");
  spread(r, SIZES, "order", "Shape(x0)");
}

// One scale for all the chosen axes, whose sizes round to nearest where `scales` would round down.
static void keep_aspect(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  const tn_attribute *axes = tn_need_attribute(r, "axes");
  bool blends = !tn_need_choice(r, "mode", "nearest");
  if (tn_need_int(r, "antialias") ||
      (blends && tn_dtype_classify(tn_need_type(r, 0)) != TN_CLASS_FLOAT))
    tn_refuse_node(r, "its attribute 'keep_aspect_ratio_policy' has no older spelling");
  tn_spell(r, "sizes = float32(%s); scale = %s<keepdims=0>(float32(x3) / sizes); y = wide(x0)",
           axes ? "Gather(Shape(x0), @axes)" : "Shape(x0)",
           tn_need_choice(r, "keep_aspect_ratio_policy", "not_larger") ? "ReduceMin" : "ReduceMax");
  for (size_t i = 0; i < (axes ? axes->integers.count : (size_t)rank); i++) {
    int axis = axes ? tn_need_axis(r, axes->integers.items[i], rank) : (int)i;
    tn_spell(r,
             "axis = %d; n = float32(size(x0, axis)); column = [-1, Expand(int64(1), [%d])];"
             "m = Floor(n * scale + 0.5)",
             axis, rank - 1 - axis);
    resample_axis(r);
  }
  tn_spell(r, "y0 = y");
}

static bool keeps_aspect(tn_rewrite *r) {
  return is_given(r, SIZES) && !tn_need_choice(r, "keep_aspect_ratio_policy", "stretch");
}

static void chosen_axes_down(tn_rewrite *r) {
  if (keeps_aspect(r)) {
    keep_aspect(r);
    return;
  }
  spread_axes(r);
  tn_spell(r, "@keep_aspect_ratio_policy = _");
}

static void symmetric_down(tn_rewrite *r) {
  if (!maps_by(r, "half_pixel_symmetric")) return;
  if (keeps_aspect(r)) {
    keep_aspect(r);
  } else if (is_given(r, SIZES)) {
    tn_spell(r, "@coordinate_transformation_mode = 'half_pixel'");
  } else {
    spread_axes(r);
    spell_resize(r);
  }
}

static void align_up(tn_rewrite *r) {
  tn_spell(r, "@coordinate_transformation_mode = 'output_half_pixel'");
}

// The old operator has no shift by half a pixel, and makes each region at least one pixel wide.
static void align_down(tn_rewrite *r) {
  if (!maps_by(r, "output_half_pixel"))
    tn_refuse_node(r, "its coordinate transformation 'half_pixel' came in opset 16");
  tn_spell(r, "@coordinate_transformation_mode = _");
}

static void affine_grid_down(tn_rewrite *r) {
  int64_t count = tn_known_size(tn_input_facts(r, 1), 0) - 2;
  if (count < 2 || count > 3) tn_refuse_node(r, "the number of its axes is unknown");
  tn_spell(r,
           "theta = wide(x0); ones = Expand(int64(1), [%ld]);"
           "y = Reshape(Gather<axis=2>(theta, %ld), [-1, ones, %ld])",
           count, count, count);
  for (int64_t i = 0; !tn_failed(r) && i < count; i++)
    tn_spell(
        r,
        "m = Gather(x1, %ld); n = like(m, theta); at = like(Range(0, m, 1), theta); at = %s - 1;"
        "y = y + Reshape(at, [-1, Expand(int64(1), [%ld])]) *"
        "    Reshape(Gather<axis=2>(theta, %ld), [-1, ones, %ld])",
        count + 1 - i,
        tn_need_int(r, "align_corners") ? "at * 2 / Max(n - 1, 1)" : "(at * 2 + 1) / n", i + 1, i,
        count);
  tn_spell(r, "y0 = y");
}

const tn_opset_rule tn_resize_rules[] = {
    {"Upsample", 7, planar_up, planar_down},
    {"Upsample", 9, .up_formula = "x1 <- @scales", .down_formula = "@scales <- x1"},
    {"Resize", 10, .down = upsample_down},
    {"Upsample", 10, upsample_up},
    {"Resize", 11, resize_up, resize_down},
    {"Resize", 13, optional_inputs_up, optional_inputs_down},
    {"RoiAlign", 16, align_up, align_down},
    {"Resize", 18, .down = chosen_axes_down},
    {"Resize", 19, .down = symmetric_down},
    {"AffineGrid", 20, .down = affine_grid_down},
    {0},
};
