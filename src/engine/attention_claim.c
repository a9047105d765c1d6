// The step for a pattern of attention, on concrete shapes.
//
// Reshapes may regroup the axes before a matrix's two, so the heads are simply numbered in
// row-major order, and each operand finds a head through the axes that it was read with.
#include <math.h>

#include "engine/attention_pattern.h"
#include "engine/permutation.h"
#include "ops/softmax.h"

enum { MAX_SCALES = 8, OUTPUT = TN_FACTORS, FIRST_TERM };
enum { MAX_OPERANDS = FIRST_TERM + TN_MAX_SCORE_TERMS };
// Every operand, every term's fill, and the scales.
enum { MAX_PLACES = MAX_OPERANDS + TN_MAX_SCORE_TERMS + MAX_SCALES };

typedef struct head_axis {
  size_t size;
  ptrdiff_t stride;
} head_axis;

// A matrix for each head.
typedef struct stack {
  size_t place;
  tn_strided_matrix matrix;
  int rank;
  head_axis *axes;  // From the innermost.
} stack;

typedef struct attention_state {
  const tn_kernels *kernels;
  tn_attention_sizes sizes;
  tn_undefined_softmax undefined;
  size_t term_count, scale_count;
  stack stacks[MAX_OPERANDS];
  struct {
    tn_score_kind kind;
    size_t place;  // Of the scale or the fill; 0 for none.
  } terms[TN_MAX_SCORE_TERMS], scales[MAX_SCALES];
} attention_state;

typedef struct attention_run {
  const attention_state *state;
  void *const *memory;
  float scale;
} attention_run;

static tn_strided_matrix matrix_of(const attention_run *run, size_t operand, size_t head) {
  const stack *s = &run->state->stacks[operand];
  ptrdiff_t offset = 0;
  for (int i = 0; i < s->rank; head /= s->axes[i++].size)
    offset += (ptrdiff_t)(head % s->axes[i].size) * s->axes[i].stride;
  tn_strided_matrix matrix = s->matrix;
  matrix.data = (const char *)run->memory[s->place] +
                offset * (ptrdiff_t)(matrix.is_boolean ? 1 : sizeof(float));
  return matrix;
}

static void describe_head(const void *argument, size_t index, tn_attention_head *head) {
  const attention_run *run = argument;
  const attention_state *state = run->state;
  tn_strided_matrix output = matrix_of(run, OUTPUT, index);
  *head = (tn_attention_head){.keys = state->sizes.most_keys,
                              .query = matrix_of(run, TN_QUERIES, index),
                              .key = matrix_of(run, TN_KEYS, index),
                              .value = matrix_of(run, TN_VALUES, index),
                              .output = (float *)output.data,
                              .output_stride = output.row_stride,
                              .scale = run->scale,
                              .sink = -INFINITY,
                              .left = -1,
                              .right = -1,
                              .undefined = state->undefined,
                              .term_count = state->term_count};
  for (size_t i = 0; i < state->term_count; i++) {
    size_t fill = state->terms[i].place;
    head->terms[i] = (tn_score_term){state->terms[i].kind, fill ? *(float *)run->memory[fill] : 0,
                                     matrix_of(run, FIRST_TERM + i, index)};
  }
}

static tn_status run_attention(const void *argument, void *const *memory,
                               const tn_step_context *context) {
  const attention_state *state = argument;
  double scale = 1;
  for (size_t i = 0; i < state->scale_count; i++) {
    double factor = *(const float *)memory[state->scales[i].place];
    scale = state->scales[i].kind == TN_SCORE_DIVIDE ? scale / factor : scale * factor;
  }
  attention_run run = {state, memory, (float)scale};
  return tn_attention_run(state->kernels, &state->sizes, describe_head, &run, context->team,
                          context->scratch);
}

// What the step will read, as far as shapes decide it.
typedef struct claim {
  tn_claim base;  // First, so that `bind` finds the rest.
  const tn_attention_pattern *pattern;
  tn_attention_sizes sizes;
  struct {
    const tn_value *value;
    const tn_operand *repeated_to;  // Or NULL.
    bool is_transposed;
  } factors[TN_FACTORS];
  size_t term_count, scale_count;
  const tn_attention_stage *terms[TN_MAX_SCORE_TERMS], *scales[MAX_SCALES];
  const tn_value *result;
  tn_axis_order order;
} claim;

static const tn_operand *facts_of(const tn_binder *binder, const tn_value *value) {
  return &tn_slot_of(binder, value)->facts;
}

static const tn_operand *result_of(const tn_binder *binder, const tn_node *node) {
  return facts_of(binder, node->outputs.items[0]);
}

static size_t rows_of(const tn_operand *x) { return (size_t)x->dims[x->rank - 2]; }
static size_t columns_of(const tn_operand *x) { return (size_t)x->dims[x->rank - 1]; }
static size_t heads_of(const tn_operand *x) { return tn_operand_span(x, 0, x->rank - 2); }

static bool same_matrices(const tn_operand *a, const tn_operand *b) {
  return a->rank >= 2 && b->rank >= 2 && rows_of(a) == rows_of(b) &&
         columns_of(a) == columns_of(b) && heads_of(a) == heads_of(b);
}

static bool only_transposes_matrices(const tn_binder *binder, const tn_node *node) {
  int rank = result_of(binder, node)->rank;
  tn_axis_order order = tn_permutation_of(tn_call_of(binder, node));
  for (int i = 0; i < rank - 2; i++)
    if (order.axes[i] != i) return false;
  return order.axes[rank - 1] == rank - 2;
}

static bool is_scale(const tn_binder *binder, const tn_attention_stage *stage) {
  return (stage->kind == TN_SCORE_MULTIPLY || stage->kind == TN_SCORE_DIVIDE) &&
         tn_operand_count(facts_of(binder, stage->operand)) == 1;
}

static bool take_score_stage(const tn_binder *binder, claim *c, const tn_attention_stage *stage) {
  const tn_operand *scores = result_of(binder, c->pattern->scoring);
  const tn_operand *result = result_of(binder, stage->node);
  if (tn_operand_count(result) != tn_operand_count(scores)) return false;
  if (stage->role == TN_STAGE_RESHAPE) return true;
  if (stage->role == TN_STAGE_SOFTMAX) {
    int first;
    int end;
    tn_softmax_axes(tn_call_of(binder, stage->node), &first, &end);
    return end == result->rank && tn_operand_span(result, first, end) == columns_of(scores);
  }
  if (!c->term_count && c->scale_count < MAX_SCALES && is_scale(binder, stage)) {
    c->scales[c->scale_count++] = stage;
    return true;
  }
  if (!same_matrices(result, scores) || c->term_count == TN_MAX_SCORE_TERMS ||
      (stage->fill && tn_operand_count(facts_of(binder, stage->fill)) != 1))
    return false;
  c->terms[c->term_count++] = stage;
  return true;
}

static bool take_core(const tn_binder *binder, claim *c) {
  const tn_call *scoring = tn_call_of(binder, c->pattern->scoring);
  const tn_call *mixing = tn_call_of(binder, c->pattern->mixing);
  const tn_operand *scores = scoring->outputs[0];
  const tn_operand *result = mixing->outputs[0];
  if (scoring->inputs[0]->rank < 2 || scoring->inputs[1]->rank < 2 || mixing->inputs[1]->rank < 2 ||
      !same_matrices(mixing->inputs[0], scores) || heads_of(result) != heads_of(scores))
    return false;
  c->sizes = (tn_attention_sizes){heads_of(scores), rows_of(scores), columns_of(scores),
                                  columns_of(scoring->inputs[0]), columns_of(result)};
  if (!tn_operand_count(scores) || !c->sizes.depth || !c->sizes.width) return false;
  for (size_t i = c->pattern->scores.count; i--;)
    if (!take_score_stage(binder, c, &c->pattern->scores.items[i])) return false;
  return true;
}

static void absorb(tn_binder *binder, claim *c, const tn_node *node) {
  if (node) *tn_claim_on(binder, node) = &c->base;
}

// Reading from before a Reshape saves its copy, when it merges the batch with the heads or repeats
// heads of keys and values.
static void take_factor(tn_binder *binder, claim *c, int factor) {
  const tn_node *product = factor == TN_VALUES ? c->pattern->mixing : c->pattern->scoring;
  const tn_value *value = product->inputs.items[factor != TN_QUERIES];
  bool repeats = heads_of(facts_of(binder, value)) != c->sizes.heads;
  bool is_transposed = factor == TN_KEYS;
  const tn_attention_stages *stages = &c->pattern->factors[factor];
  for (const tn_attention_stage *s = stages->items; s < stages->items + stages->count; s++) {
    if (s->role == TN_STAGE_TRANSPOSE) {
      if (!only_transposes_matrices(binder, s->node)) break;
      is_transposed = !is_transposed;
    } else if (!same_matrices(facts_of(binder, value), facts_of(binder, s->source)) ||
               (s->role == TN_STAGE_RESHAPE && repeats)) {
      break;
    } else if (s->role == TN_STAGE_TERM) {
      if (c->scale_count == MAX_SCALES) break;
      c->scales[c->scale_count++] = s;
    }
    absorb(binder, c, s->node);
    value = s->source;
  }
  c->factors[factor].value = value;
  c->factors[factor].repeated_to = repeats ? result_of(binder, product) : NULL;
  c->factors[factor].is_transposed = is_transposed;
}

// The result is written in the order that a Transpose after it wants, which leaves that dense.
static void take_followers(tn_binder *binder, claim *c) {
  const tn_attention_pattern *pattern = c->pattern;
  c->result = pattern->mixing->outputs.items[0];
  c->order = tn_order_row_major();
  if (pattern->reshape) {
    if (!same_matrices(result_of(binder, pattern->reshape), facts_of(binder, c->result))) return;
    absorb(binder, c, pattern->reshape);
    c->result = pattern->reshape->outputs.items[0];
  }
  if (!pattern->transpose) return;
  tn_axis_order order = tn_permutation_of(tn_call_of(binder, pattern->transpose));
  int last = facts_of(binder, c->result)->rank - 1;
  if (order.axes[last] == last) c->order = order;
}

typedef struct builder {
  tn_binder *binder;
  attention_state *state;
  size_t count;
  tn_region regions[MAX_PLACES];
} builder;

static size_t add_place(builder *b, const tn_value *value) {
  b->regions[b->count] = tn_slot_of(b->binder, value)->region;
  return b->count++;
}

static tn_status add_stack(builder *b, size_t operand, const tn_value *value, const tn_view *view,
                           bool is_transposed) {
  int rank = view->rank - 2;
  stack *s = &b->state->stacks[operand];
  *s = (stack){add_place(b, value),
               {NULL, view->strides[rank + is_transposed], view->strides[rank + !is_transposed],
                facts_of(b->binder, value)->type == TN_BOOL}};
  TN_TRY(TN_NEW(b->binder->kept, s->axes, (size_t)rank));
  for (int i = rank; i--;)
    if (view->dims[i] > 1)
      s->axes[s->rank++] = (head_axis){(size_t)view->dims[i], view->strides[i]};
  return NULL;
}

static tn_status add_factor(builder *b, const claim *c, size_t factor) {
  const tn_value *value = c->factors[factor].value;
  tn_view view = tn_slot_of(b->binder, value)->region.view;
  if (c->factors[factor].repeated_to) {
    tn_operand shape = *c->factors[factor].repeated_to;
    for (int back = 1; back <= 2; back++)
      shape.dims[shape.rank - back] = view.dims[view.rank - back];
    view = tn_view_broadcast(&view, shape.rank, shape.dims);
  }
  return add_stack(b, factor, value, &view, c->factors[factor].is_transposed);
}

static tn_status add_term(builder *b, size_t index, const tn_attention_stage *stage) {
  const tn_operand *scores = result_of(b->binder, stage->node);
  tn_view view = tn_view_broadcast(&tn_slot_of(b->binder, stage->operand)->region.view,
                                   scores->rank, scores->dims);
  TN_TRY(add_stack(b, FIRST_TERM + index, stage->operand, &view, false));
  b->state->terms[index].kind = stage->kind;
  if (stage->fill) b->state->terms[index].place = add_place(b, stage->fill);
  return NULL;
}

static tn_status bind_attention(tn_binder *binder, const tn_claim *base) {
  const claim *c = (const claim *)base;
  builder b = {binder};
  TN_TRY(TN_NEW(binder->kept, b.state, 1));
  *b.state =
      (attention_state){binder->kernels, c->sizes,
                        c->pattern->guard[0] ? TN_UNDEFINED_WEIGHS_NOTHING : TN_UNDEFINED_IS_NAN,
                        c->term_count, c->scale_count};
  tn_region output;
  TN_TRY(tn_bind_output(binder, c->result, c->order, TN_GAPS_BETWEEN_ROWS, &output));
  TN_TRY(add_stack(&b, OUTPUT, c->result, &output.view, false));
  for (size_t i = 0; i < TN_FACTORS; i++) TN_TRY(add_factor(&b, c, i));
  for (size_t i = 0; i < c->term_count; i++) TN_TRY(add_term(&b, i, c->terms[i]));
  for (size_t i = 0; i < c->scale_count; i++) {
    b.state->scales[i].kind = c->scales[i]->kind;
    b.state->scales[i].place = add_place(&b, c->scales[i]->operand);
  }
  return tn_add_kernel_step(binder, "attention", run_attention, b.state, b.regions, b.count);
}

tn_status tn_claim_attention(tn_binder *binder, const tn_attention_pattern *pattern) {
  claim *c;
  TN_TRY(TN_NEW(&binder->work, c, 1));
  *c = (claim){{pattern->mixing, bind_attention}, pattern};
  if (!take_core(binder, c)) return NULL;
  absorb(binder, c, pattern->scoring);
  absorb(binder, c, pattern->mixing);
  for (size_t i = 0; i < TN_COUNT_OF(pattern->guard); i++) absorb(binder, c, pattern->guard[i]);
  for (size_t i = 0; i < pattern->scores.count; i++)
    absorb(binder, c, pattern->scores.items[i].node);
  for (int factor = 0; factor < TN_FACTORS; factor++) take_factor(binder, c, factor);
  take_followers(binder, c);
  return NULL;
}
