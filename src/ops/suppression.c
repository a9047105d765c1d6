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

// Intersection over union.
static float overlap(const box *a, const box *b) {
  float shared = 1;
  for (int axis = 0; axis < 2; axis++) {
    float side = TN_MIN(a->high[axis], b->high[axis]) - TN_MAX(a->low[axis], b->low[axis]);
    if (side <= 0) return 0;
    shared *= side;
  }
  return shared / (a->area + b->area - shared);
}

static int compare_scores(const void *subject, size_t a, size_t b) {
  const float *scores = subject;
  return tn_compare_wide(TN_FLOAT64, (tn_wide){scores[b]}, (tn_wide){scores[a]});
}

typedef struct choice {
  int64_t sample, category, box;
} choice;

typedef struct suppression {
  size_t box_count, limit;
  float overlap_threshold;
  const float *score_threshold;  // NULL lets every score through.
  size_t *candidates;
  box *kept;
  TN_LIST(choice) choices;
} suppression;

static tn_status choose_boxes(const tn_call *call, suppression *s, int64_t sample,
                              int64_t category) {
  const tn_operand *all_scores = call->inputs[SCORES];
  const float *boxes = (const float *)call->inputs[BOXES]->data + (size_t)sample * s->box_count * 4;
  const float *scores = (const float *)all_scores->data +
                        (size_t)(sample * all_scores->dims[1] + category) * s->box_count;
  tn_heap heap = {s->candidates, 0, compare_scores, scores};
  // A score that equals the threshold is removed too, as in ONNX's reference and ONNX Runtime.
  for (size_t i = 0; i < s->box_count; i++)
    if (!s->score_threshold || scores[i] > *s->score_threshold) heap.items[heap.count++] = i;
  tn_heap_arrange(&heap);
  for (size_t kept = 0; heap.count && kept < s->limit;) {
    size_t next = tn_heap_pop(&heap);
    box candidate = read_box(boxes + 4 * next, *(const bool *)call->params);
    bool is_hidden = false;
    for (size_t i = 0; !is_hidden && i < kept; i++)
      is_hidden = overlap(&s->kept[i], &candidate) > s->overlap_threshold;
    if (is_hidden) continue;
    s->kept[kept++] = candidate;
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
    TN_TRY(TN_NEW(call->scratch, s.candidates, s.box_count));
    TN_TRY(TN_NEW(call->scratch, s.kept, s.limit));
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
