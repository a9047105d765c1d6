// GridSample and the Fourier transforms, for opsets that lack them.
#include "passes/opset_rewrite.h"

// Names `at`: where each point lies along a spatial axis of `n` elements.
static void locate(tn_rewrite *r, int axis, int count) {
  bool aligns = tn_need_int(r, "align_corners");
  tn_spell(r, "n = like(size(x0, %d), grid); at = Gather<axis=3>(grid, %d) + 1; at = %s", 2 + axis,
           count - 1 - axis, aligns ? "at * (n - 1) / 2" : "(at * n - 1) / 2");
  if (tn_need_choice(r, "padding_mode", "reflection"))
    tn_spell(r,
             "%s; at = Abs(at - edge); at = at - Floor(at / (span * 2)) * (span * 2);"
             "at = span - Abs(at - span) + edge",
             aligns ? "edge = like(0, n); span = Max(n - 1, 1)" : "edge = like(-0.5, n); span = n");
  if (!tn_need_choice(r, "padding_mode", "zeros")) tn_spell(r, "at = Min(Max(at, 0), n - 1)");
}

// Names the place and the weight of one neighbour along an axis. One outside has no weight.
static void name_neighbour(tn_rewrite *r, int axis, int side, const char *place,
                           const char *weight) {
  tn_spell(r,
           "place = %s; weight%d_%d = like(place > -1 & place < n, at) * (%s);"
           "place%d_%d = int64(Min(Max(place, 0), n - 1))",
           place, axis, side, weight, axis, side);
}

static void spell_grid_sample(tn_rewrite *r) {
  enum { MAX_AXES = 4 };
  int count = tn_need_rank(r, 0) - 2;
  int sides = tn_need_choice(r, "mode", "nearest") ? 1 : 2;
  if (tn_need_choice(r, "mode", "cubic") || tn_need_choice(r, "mode", "bicubic") || count < 1 ||
      count > MAX_AXES || tn_dtype_classify(tn_need_type(r, 0)) != TN_CLASS_FLOAT)
    tn_refuse_node(r, "only nearest and linear sampling of floats has an older spelling");
  if (tn_failed(r)) return;
  tn_spell(r,
           "grid = Reshape(wide(x1), [0, 1, -1, %d]); flat = Reshape(wide(x0), [0, 0, -1]); y = _",
           count);
  for (int i = 0; i < count; i++) {
    locate(r, i, count);
    name_neighbour(r, i, 0, sides == 1 ? "Round(at)" : "Floor(at)",
                   sides == 1 ? "1" : "place + 1 - at");
    if (sides == 2) name_neighbour(r, i, 1, "place + 1", "at + 1 - place");
  }
  for (int corner = 0; corner < (sides == 1 ? 1 : 1 << count); corner++) {
    tn_spell(r, "place = place0_%d; weight = weight0_%d", corner & 1, corner & 1);
    for (int i = 1; i < count; i++)
      tn_spell(r, "place = place * size(x0, %d) + place%d_%d; weight = weight * weight%d_%d", 2 + i,
               i, corner >> i & 1, i, corner >> i & 1);
    tn_spell(r,
             "picked = GatherElements<axis=2>(flat, Expand(place, [1, size(x0, 1), 1]));"
             "y = picked * like(weight, picked) + y");
  }
  tn_spell(r, "y0 = Reshape(y, [0, 0, Slice(Shape(x1), [1], [-1])])");
}

static void grid_up(tn_rewrite *r) {
  if (tn_need_choice(r, "mode", "bilinear")) tn_spell(r, "@mode = 'linear'");
  if (tn_need_choice(r, "mode", "bicubic")) tn_spell(r, "@mode = 'cubic'");
}

// Before opset 20 it had two spatial axes.
static void grid_down(tn_rewrite *r) {
  if (tn_input_facts(r, 1)->rank != 4 && tn_need_rank(r, 0) != 4)
    spell_grid_sample(r);
  else if (tn_need_choice(r, "mode", "linear"))
    tn_spell(r, "@mode = 'bilinear'");
  else if (tn_need_choice(r, "mode", "cubic"))
    tn_spell(r, "@mode = 'bicubic'");
}

// A product with the matrix of the transform. Whole turns come off in integers, for accuracy.
static void spell_transform(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), rank);
  int64_t parts = tn_known_size(tn_input_facts(r, 0), -1);
  bool inverts = tn_need_int(r, "inverse");
  bool is_half = tn_need_int(r, "onesided");
  if (parts < 1 || parts > 2 || axis > rank - 2)
    tn_refuse_node(r, "it is unknown whether its input is complex");
  int64_t order[TN_MAX_RANK];
  for (int i = 0; i < rank; i++) order[i] = i == axis ? rank - 2 : i == rank - 2 ? axis : i;
  tn_let_list(r, "order", order, (size_t)rank);
  tn_spell(r, "n = size(x0, %d); length = %s", axis,
           tn_has_input(r, 1)   ? "Reshape(int64(x1), [])"
           : inverts && is_half ? "n * 2 - 2"
                                : "n");
  tn_spell(r,
           "used = Min(n, %s); rows = Unsqueeze(Range(0, used, 1), [1]); columns = Range(0, %s, 1)",
           inverts && is_half ? "length / 2 + 1" : "length",
           is_half && !inverts ? "length / 2 + 1" : "length");
  tn_spell(r,
           "x = Slice(Transpose<perm=order>(wide(x0)), [0], [used], [%d]);"
           "angle = like(Mod(rows * columns, length), x) * (6.283185307179586 / like(length, x));"
           "cos = Cos(angle); sin = %sSin(angle)",
           rank - 2, inverts ? "" : "-");
  if (inverts)
    tn_spell(r, "gain = %s / like(length, x); cos = cos * gain; sin = sin * gain",
             is_half ? "(2 - like(rows == 0 | rows * 2 == length, x))" : "1");
  tn_spell(r, "a = Gather<axis=%d>(x, 0); re = MatMul(a, cos); im = MatMul(a, sin)", rank - 1);
  if (parts == 2)
    tn_spell(r, "b = Gather<axis=%d>(x, 1); re = re - MatMul(b, sin); im = im + MatMul(b, cos)",
             rank - 1);
  tn_spell(r, "last = %d; y = Unsqueeze(re, [last])", rank - 1);
  if (!inverts || !is_half) tn_spell(r, "y = Concat<axis=last>(y, Unsqueeze(im, [last]))");
  tn_spell(r, "y0 = Transpose<perm=order>(y)");
}

static void spell_frames(tn_rewrite *r) {
  if (!tn_has_input(r, 2) && !tn_has_input(r, 3))
    tn_refuse_node(r, "the length of its frames is not given");
  tn_spell(r, "x = %s; length = %s", tn_need_rank(r, 0) == 2 ? "Unsqueeze(x0, [2])" : "x0",
           tn_has_input(r, 2) ? "size(x2, 0)" : "Reshape(int64(x3), [])");
  tn_spell(r,
           "starts = Range(0, size(x0, 1) - length + 1, Reshape(int64(x1), []));"
           "frames = Gather:10<axis=1>(wide(x), Unsqueeze(starts, [1]) + Range(0, length, 1))");
  if (tn_has_input(r, 2)) tn_spell(r, "frames = frames * Unsqueeze(wide(x2), [1])");
  tn_spell(r, "y0 = DFT:17<axis=2, onesided=@onesided>(frames)");
}

const tn_opset_rule tn_sampling_rules[] = {
    {"GridSample", 16, .down = spell_grid_sample},
    {"DFT", 17, .down = spell_transform},
    {"STFT", 17, .down = spell_frames},
    {"GridSample", 20, grid_up, grid_down},
    {0},
};
