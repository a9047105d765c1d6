#include "ops/attention_core.h"

#include <math.h>

#include "kernels/attention.h"
#include "kernels/copy.h"

static tn_text head_shape_text(const tn_call *call, const tn_head_shape *shape) {
  return tn_shape_text(call->symbols,
                       TN_DIMS(shape->batch, shape->heads, shape->length, shape->size));
}

tn_status tn_complete_attention_shapes(const tn_call *call, tn_attention_shapes *shapes) {
  const tn_head_shape *query = &shapes->query;
  const tn_head_shape *key = &shapes->key;
  const tn_head_shape *value = &shapes->value;
  if (tn_dims_differ(query->batch, key->batch) || tn_dims_differ(query->size, key->size) ||
      tn_dims_differ(key->batch, value->batch) || tn_dims_differ(key->heads, value->heads) ||
      tn_dims_differ(key->length, value->length))
    return TN_INVALID(
        "as [batch, head, token, element], its queries %s, keys %s and values %s do not fit",
        head_shape_text(call, query).chars, head_shape_text(call, key).chars,
        head_shape_text(call, value).chars);
  tn_dim total = tn_dim_add(call->symbols, shapes->past_length, key->length);
  shapes->output = (tn_head_shape){query->batch, query->heads, query->length, value->size};
  shapes->scores = (tn_head_shape){query->batch, query->heads, query->length, total};
  shapes->all_keys = (tn_head_shape){query->batch, key->heads, total, key->size};
  shapes->all_values = (tn_head_shape){query->batch, key->heads, total, value->size};
  return tn_require_head_groups(query->heads, key->heads);
}

tn_status tn_infer_cached_attention(const tn_call *call, size_t past, int output_rank,
                                    tn_attention_shapes *shapes) {
  if (!tn_input(call, past) != !tn_input(call, past + 1))
    return TN_INVALID("it has only one of the past keys and the past values");
  TN_TRY(tn_require_rank(call, past, 4, 4));
  shapes->past_length = tn_input(call, past) ? call->inputs[past]->dims[TN_TOKEN_AXIS] : 0;
  TN_TRY(tn_complete_attention_shapes(call, shapes));
  const tn_head_shape *results[] = {&shapes->output, &shapes->all_keys, &shapes->all_values,
                                    &shapes->scores};
  for (size_t i = 0; i < 2; i++) {
    const tn_head_shape *all = results[1 + i];
    TN_TRY(tn_require_dims(call, past + i,
                           TN_DIMS(all->batch, all->heads, shapes->past_length, all->size)));
  }
  for (size_t i = 0; i < TN_MIN(call->output_count, TN_COUNT_OF(results)); i++)
    tn_join_heads(call, results[i], i ? 4 : output_rank, call->outputs[i]);
  return NULL;
}

tn_status tn_require_score_bias(const tn_call *call, size_t index, const tn_head_shape *scores) {
  tn_operand shape = {0};
  tn_join_heads(call, scores, 4, &shape);
  return tn_require_broadcasts_to(call, index, &shape);
}

void tn_connect_cached_attention(const tn_call *call, size_t past,
                                 const tn_attention_shapes *shapes, tn_attention *attention) {
  attention->past_key = tn_find_heads(tn_input(call, past), &shapes->key, 0);
  attention->past_value = tn_find_heads(tn_input(call, past + 1), &shapes->value, 0);
  tn_heads *results[] = {&attention->output, &attention->present_key, &attention->present_value,
                         &attention->scores};
  for (size_t i = 0; i < TN_MIN(call->output_count, TN_COUNT_OF(results)); i++)
    *results[i] = tn_find_heads(call->outputs[i], &shapes->output, 0);
}

tn_key_span tn_span_of(const tn_attention *attention, int64_t sample) {
  if (attention->spans) return attention->spans[sample];
  int64_t past = attention->past_key.view.dims[TN_TOKEN_AXIS];
  int64_t count = past + attention->key.view.dims[TN_TOKEN_AXIS];
  return (tn_key_span){past, count, count, past};
}

double tn_scale_of(const tn_attention *attention) {
  int64_t size = attention->query.view.dims[TN_ELEMENT_AXIS];
  return isnan(attention->rule.scale) ? 1 / sqrt((double)TN_MAX(size, 1)) : attention->rule.scale;
}

static tn_view tokens_of(const tn_heads *heads, int64_t sample, int64_t first, int64_t count) {
  tn_view view = heads->view;
  view.offset = tn_view_locate(&view, (int64_t[]){sample, 0, first}, TN_ELEMENT_AXIS);
  view.dims[TN_BATCH_AXIS] = 1;
  view.dims[TN_TOKEN_AXIS] = count;
  return view;
}

void tn_update_cache(tn_team team, const tn_attention *attention, const tn_heads *past,
                     const tn_heads *fresh, const tn_heads *present) {
  if (!present->type || !tn_view_count(&present->view)) return;
  tn_heads zeros = {.data = &(double){0}};
  zeros.view = tn_view_broadcast(&zeros.view, 4, present->view.dims);
  const tn_heads *sources[] = {past, fresh, &zeros};
  for (int64_t sample = 0; sample < present->view.dims[TN_BATCH_AXIS]; sample++) {
    tn_key_span span = tn_span_of(attention, sample);
    const int64_t starts[] = {0, span.past, span.count, present->view.dims[TN_TOKEN_AXIS]};
    for (size_t i = 0; i < TN_COUNT_OF(sources); i++) {
      int64_t count = starts[i + 1] - starts[i];
      if (!count) continue;
      tn_view source = tokens_of(sources[i], sample, 0, count);
      tn_view target = tokens_of(present, sample, starts[i], count);
      tn_copy_view(team, tn_dtype_size(present->type), present->data, &target, sources[i]->data,
                   &source);
    }
  }
}

typedef struct key_range {
  int64_t first, end;
} key_range;

static key_range window_of(const tn_attention_rule *rule, const tn_key_span *span, int64_t token) {
  tn_key_range keys =
      tn_keys_in_window(span->position + token, rule->left, rule->right, span->visible);
  return (key_range){(int64_t)keys.first, (int64_t)keys.end};
}

// One task's memory, and the query that it is working on.
typedef struct worker {
  const tn_attention *attention;
  double *keys, *values;  // Of one head, by key.
  double *scores, *bias;  // By key.
  bool *is_masked;        // By key.
  double *vector;         // The query, then the result.
  int64_t row[3];
  tn_key_span span;
} worker;

// Scores that are reported before masking exist for every key.
static key_range scored_keys(const worker *w, int64_t token) {
  const tn_attention *a = w->attention;
  if (a->scores.type && a->scores_stage < TN_SCORES_BIASED) return (key_range){0, w->span.count};
  return window_of(&a->rule, &w->span, token);
}

static void load_head(const worker *w, const tn_heads *past, const tn_heads *fresh, int64_t head,
                      double *rows) {
  int64_t size = fresh->view.dims[TN_ELEMENT_AXIS];
  int64_t end = scored_keys(w, w->attention->query.view.dims[TN_TOKEN_AXIS] - 1).end;
  for (int64_t key = scored_keys(w, 0).first; key < end; key++) {
    bool is_past = key < w->span.past;
    const int64_t row[] = {w->row[TN_BATCH_AXIS], head, is_past ? key : key - w->span.past};
    tn_load_row(is_past ? past : fresh, row, 0, size, rows + key * size);
  }
}

// Keys outside the range report `outside`.
static void report(const worker *w, tn_score_stage stage, key_range range, double outside) {
  const tn_attention *a = w->attention;
  if (!a->scores.type || a->scores_stage != stage) return;
  for (int64_t key = 0; key < w->span.count; key++)
    if (key < range.first || key >= range.end) w->scores[key] = outside;
  tn_store_row(&a->scores, w->row, w->scores);
}

static void compute_scores(const worker *w) {
  const tn_attention_rule *rule = &w->attention->rule;
  int64_t size = w->attention->query.view.dims[TN_ELEMENT_AXIS];
  double scale = tn_scale_of(w->attention);
  key_range range = scored_keys(w, w->row[TN_TOKEN_AXIS]);
  tn_load_row(&w->attention->query, w->row, 0, size, w->vector);
  for (int64_t key = range.first; key < range.end; key++) {
    double product = 0;
    for (int64_t i = 0; i < size; i++) product += w->vector[i] * w->keys[key * size + i];
    w->scores[key] = scale * product;
  }
  report(w, TN_SCORES_SCALED, range, 0);
  for (int64_t key = range.first; rule->softcap != 0 && key < range.end; key++)
    w->scores[key] = rule->softcap * tanh(w->scores[key] / rule->softcap);
  report(w, TN_SCORES_CAPPED, range, 0);
}

// Returns the keys that are left.
static key_range add_biases(const worker *w, key_range range) {
  for (int64_t key = range.first; key < range.end; key++) w->is_masked[key] = false;
  for (size_t i = 0; i < TN_COUNT_OF(w->attention->biases); i++) {
    const tn_heads *bias = &w->attention->biases[i];
    if (!bias->type) continue;
    range.end = TN_MIN(range.end, bias->view.dims[TN_ELEMENT_AXIS]);
    tn_load_row(bias, w->row, range.first, range.end, w->bias);
    for (int64_t key = range.first; key < range.end; key++) {
      double term = bias->type != TN_BOOL ? w->bias[key] : w->bias[key] != 0 ? 0 : -INFINITY;
      w->scores[key] += term;
      w->is_masked[key] |= term == -INFINITY;
    }
  }
  for (int64_t key = range.first; key < range.end; key++)
    if (!w->is_masked[key]) return range;
  return (key_range){0};
}

static void round_scores(const worker *w, key_range range) {
  tn_dtype precision = w->attention->rule.precision;
  if (!precision) return;
  size_t count = (size_t)(range.end - range.first);
  tn_convert(TN_FLOAT64, w->scores + range.first, precision, w->bias, count);
  tn_convert(precision, w->bias, TN_FLOAT64, w->scores + range.first, count);
}

static void normalize(const worker *w, key_range range) {
  const double *sinks = w->attention->sinks;
  double sink = sinks ? sinks[w->row[TN_HEAD_AXIS]] : -INFINITY;
  round_scores(w, range);
  double largest = sink;
  for (int64_t key = range.first; key < range.end; key++) largest = TN_MAX(largest, w->scores[key]);
  double total = exp(sink - largest);
  for (int64_t key = range.first; key < range.end; key++)
    total += w->scores[key] = exp(w->scores[key] - largest);
  for (int64_t key = range.first; key < range.end; key++) w->scores[key] /= total;
  round_scores(w, range);
}

static void mix_values(const worker *w, key_range range) {
  int64_t size = w->attention->value.view.dims[TN_ELEMENT_AXIS];
  double *restrict result = w->vector;
  for (int64_t i = 0; i < size; i++) result[i] = 0;
  for (int64_t key = range.first; key < range.end; key++)
    for (int64_t i = 0; i < size; i++) result[i] += w->scores[key] * w->values[key * size + i];
  tn_store_row(&w->attention->output, w->row, result);
}

static void attend_row(const worker *w) {
  const tn_attention *a = w->attention;
  key_range range = window_of(&a->rule, &w->span, w->row[TN_TOKEN_AXIS]);
  if (a->given.type)
    tn_load_row(&a->given, w->row, range.first, range.end, w->scores);
  else
    compute_scores(w);
  if (!a->output.type && a->scores_stage < TN_SCORES_BIASED) return;
  if (!a->given.type || a->given_stage != TN_SCORES_NORMALIZED) {
    range = add_biases(w, range);
    report(w, TN_SCORES_BIASED, range, -INFINITY);
    normalize(w, range);
    report(w, TN_SCORES_NORMALIZED, range, 0);
  }
  if (a->output.type) mix_values(w, range);
}

typedef struct attention_job {
  worker *workers;
  size_t tasks, heads;  // Heads count through the whole batch.
} attention_job;

static void attend_heads(const void *argument, size_t task) {
  const attention_job *job = argument;
  worker w = job->workers[task];
  const tn_attention *a = w.attention;
  const int64_t *dims = a->query.view.dims;
  int64_t group = dims[TN_HEAD_AXIS] / a->key.view.dims[TN_HEAD_AXIS];
  int64_t begin = (int64_t)tn_share_begin(job->heads, job->tasks, task);
  int64_t end = (int64_t)tn_share_begin(job->heads, job->tasks, task + 1);
  for (int64_t index = begin; index < end; index++) {
    w.row[TN_BATCH_AXIS] = index / dims[TN_HEAD_AXIS];
    int64_t head = w.row[TN_HEAD_AXIS] = index % dims[TN_HEAD_AXIS];
    if (index == begin || head % group == 0) {
      w.span = tn_span_of(a, w.row[TN_BATCH_AXIS]);
      if (!a->given.type) load_head(&w, &a->past_key, &a->key, head / group, w.keys);
      if (a->output.type) load_head(&w, &a->past_value, &a->value, head / group, w.values);
    }
    for (int64_t token = 0; token < dims[TN_TOKEN_AXIS]; token++) {
      w.row[TN_TOKEN_AXIS] = token;
      attend_row(&w);
    }
  }
}

static bool has_elements(const tn_heads *heads) {
  return heads->type && tn_view_count(&heads->view);
}

tn_status tn_attend(const tn_call *call, const tn_attention *attention) {
  const tn_attention *a = attention;
  tn_update_cache(call->team, a, &a->past_key, &a->key, &a->present_key);
  tn_update_cache(call->team, a, &a->past_value, &a->value, &a->present_value);
  if (!has_elements(&a->output) && !has_elements(&a->scores)) return NULL;

  const int64_t *dims = a->query.view.dims;
  size_t keys = 0;
  for (int64_t sample = 0; sample < dims[TN_BATCH_AXIS]; sample++)
    keys = TN_MAX(keys, (size_t)tn_span_of(a, sample).count);
  if (tn_kernels_can_attend(call, a)) return tn_attend_by_kernels(call, a, keys);
  size_t key_size = (size_t)dims[TN_ELEMENT_AXIS];
  size_t value_size = (size_t)a->value.view.dims[TN_ELEMENT_AXIS];
  attention_job job = {.heads = (size_t)(dims[TN_BATCH_AXIS] * dims[TN_HEAD_AXIS])};
  double cycles = (double)job.heads * (double)dims[TN_TOKEN_AXIS] * (double)keys *
                  (double)(key_size + value_size);
  // Each task holds a head in double precision, so there is no more than one to a thread.
  job.tasks =
      tn_task_count(call->team.size, TN_MIN(job.heads, (size_t)TN_MAX(call->team.size, 1)), cycles);
  TN_TRY(TN_NEW(call->scratch, job.workers, job.tasks));
  for (worker *w = job.workers; w < job.workers + job.tasks; w++) {
    w->attention = a;
    TN_TRY(TN_NEW(call->scratch, w->keys, tn_size_mul(keys, key_size)));
    TN_TRY(TN_NEW(call->scratch, w->values, tn_size_mul(keys, value_size)));
    TN_TRY(TN_NEW(call->scratch, w->scores, keys));
    TN_TRY(TN_NEW(call->scratch, w->bias, keys));
    TN_TRY(TN_NEW(call->scratch, w->is_masked, keys));
    TN_TRY(TN_NEW(call->scratch, w->vector, TN_MAX(key_size, value_size)));
  }
  tn_parallel_for(call->team, job.tasks, attend_heads, &job);
  return NULL;
}
