// NonMaxSuppression. Overlaps are computed in float32, the type of the threshold, so that one that
// equals the threshold there does not exceed it.
#include "ops/ordering.h"

enum { BOXES, SCORES, LIMIT, OVERLAP_THRESHOLD, SCORE_THRESHOLD };

static tn_status decode_suppression(const tn_decoder *decoder, void *params) {
  int64_t is_centered = tn_decode_int(decoder, "center_point_box", 0);
  *(bool *)params = is_centered;
  if (is_centered == 0 || is_centered == 1) return NULL;
  return TN_INVALID("its attribute 'center_point_box' is %" PRId64 "; expected 0 or 1",
                    is_centered);
}

static tn_status infer_suppression(const tn_call *call) {
  const tn_operand *scores = call->inputs[SCORES];
  TN_TRY(tn_require_rank(call, SCORES, 3, 3));
  if (scores->rank == 3)
    TN_TRY(tn_require_dims(call, BOXES, 3, (tn_dim[]){scores->dims[0], scores->dims[2], 4}));
  for (size_t i = LIMIT; i <= SCORE_THRESHOLD; i++) TN_TRY(tn_require_scalar(call, i));
  TN_TRY(tn_set_unknown_dims(call, call->outputs[0], 2));
  call->outputs[0]->dims[1] = 3;
  return NULL;
}

typedef struct box {
  float low[2], high[2], area;
} box;

static box read_box(const float *numbers, bool is_centered) {
  box b = {.area = 1};
  for (int axis = 0; axis < 2; axis++) {
    float first = numbers[axis];
    float second = numbers[axis + 2];
    b.low[axis] = is_centered ? first - second / 2 : TN_MIN(first, second);
    b.high[axis] = is_centered ? first + second / 2 : TN_MAX(first, second);
    b.area *= b.high[axis] - b.low[axis];
  }
  return b;
}

// Boxes side by side, so that the compiler vectorizes a test against all of them.
enum { GROUP = 8 };
typedef struct box_group {
  float low[2][GROUP], high[2][GROUP], area[GROUP];
} box_group;

// Whether the intersection over the union exceeds the threshold for any of the first `count`.
static bool is_hidden(const box *b, const box_group *group, int count, float threshold) {
  int hidden = 0;
#pragma GCC unroll 1  // Unrolled first, it would not be vectorized.
  for (int i = 0; i < GROUP; i++) {
    float sides[2];
    for (int axis = 0; axis < 2; axis++) {
      float low = group->low[axis][i];
      float high = group->high[axis][i];
      sides[axis] = TN_MIN(high, b->high[axis]) - TN_MAX(low, b->low[axis]);
    }
    float shared = sides[0] * sides[1];
    hidden |= (i < count) & (sides[0] > 0) & (sides[1] > 0) &
              (shared / (group->area[i] + b->area - shared) > threshold);
  }
  return hidden;
}

static void keep_box(const box *b, box_group *groups, size_t index) {
  box_group *group = &groups[index / GROUP];
  for (int axis = 0; axis < 2; axis++) {
    group->low[axis][index % GROUP] = b->low[axis];
    group->high[axis][index % GROUP] = b->high[axis];
  }
  group->area[index % GROUP] = b->area;
}

typedef struct choice {
  int64_t sample, category, box;
} choice;

typedef struct suppression {
  size_t box_count, limit;
  float overlap_threshold;
  const float *score_threshold;  // NULL lets every score through.
  tn_ranked *candidates;
  box_group *kept;
  TN_LIST(choice) choices;
} suppression;

static tn_status choose_boxes(const tn_call *call, suppression *s, int64_t sample,
                              int64_t category) {
  const tn_operand *all_scores = call->inputs[SCORES];
  const float *boxes = (const float *)call->inputs[BOXES]->data + (size_t)sample * s->box_count * 4;
  const float *scores = (const float *)all_scores->data +
                        (size_t)(sample * all_scores->dims[1] + category) * s->box_count;
  size_t count = 0;
  // A score that equals the threshold is removed too, as in ONNX's reference and ONNX Runtime.
  for (size_t i = 0; i < s->box_count; i++)
    if (!s->score_threshold || scores[i] > *s->score_threshold)
      s->candidates[count++] = (tn_ranked){tn_float_key(scores[i]), i};
  for (size_t tried = 0, sorted = 0, kept = 0; tried < count && kept < s->limit; tried++) {
    if (tried == sorted) {
      // The limit is mostly reached early, so candidates are sorted in growing batches.
      sorted = TN_MIN(count, 4 * sorted + 2 * s->limit);
      tn_sort_front(s->candidates + tried, count - tried, sorted - tried);
    }
    size_t next = s->candidates[tried].position;
    box candidate = read_box(boxes + 4 * next, *(const bool *)call->params);
    bool hidden = false;
    for (size_t i = 0; !hidden && i < kept; i += GROUP)
      hidden = is_hidden(&candidate, &s->kept[i / GROUP], (int)TN_MIN(kept - i, GROUP),
                         s->overlap_threshold);
    if (hidden) continue;
    keep_box(&candidate, s->kept, kept++);
    TN_APPEND(call->scratch, s->choices, (choice){sample, category, (int64_t)next});
  }
  return NULL;
}

static const void *optional_element(const tn_call *call, size_t index, const void *fallback) {
  return tn_input(call, index) ? call->inputs[index]->data : fallback;
}

static tn_status run_suppression(const tn_call *call) {
  const int64_t *dims = call->inputs[SCORES]->dims;
  const int64_t *limit = optional_element(call, LIMIT, &(int64_t){0});
  const float *threshold = optional_element(call, OVERLAP_THRESHOLD, &(float){0});
  if (!(*threshold >= 0 && *threshold <= 1))
    return tn_fail(TN_BAD_INPUT, "its threshold for overlaps is %g; expected 0 to 1", *threshold);
  suppression s = {(size_t)dims[2], (size_t)tn_clamp(*limit, 0, dims[2]), *threshold,
                   optional_element(call, SCORE_THRESHOLD, NULL)};
  if (s.limit && dims[0] && dims[1]) {
    TN_TRY(tn_arena_reserve(call->scratch, s.box_count, sizeof(tn_ranked), &s.candidates));
    TN_TRY(TN_NEW(call->scratch, s.kept, tn_divide_up(s.limit, GROUP)));
    for (int64_t i = 0; i < dims[0] * dims[1]; i++)
      TN_TRY(choose_boxes(call, &s, i / dims[1], i % dims[1]));
  }
  call->outputs[0]->dims[0] = (int64_t)s.choices.count;
  TN_TRY(tn_allocate_output(call, 0));
  tn_narrow_output(call->outputs[0], TN_INT64, s.choices.items);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("NonMaxSuppression", 10), TN_DECODER(decode_suppression, bool),
     .infer = infer_suppression, .run = run_suppression,
     .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_suppression_family, operators);
