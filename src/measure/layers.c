#include "measure/layers.h"

#include <math.h>
#include <stdlib.h>

#include "measure/effects.h"
#include "measure/shared_values.h"
#include "tensor/convert.h"

enum {
  BLOCK = 256,
  // By default, reruns stop at about this many layers run in all, within the two bounds after it.
  RERUN_WORK = 1 << 21,
  MIN_RERUNS = 48,
  MAX_RERUNS = 256,
};

typedef enum variant {
  REFERENCE,  // Gives every counterpart.
  WHOLE,      // The model, giving every shared value.
  CUT,        // The same, but its layers read the reference's values.
  DISTURBED,  // The reference, with an error added to each counterpart.
  VARIANT_COUNT
} variant;

typedef struct layer {
  size_t first_counterpart;  // Among the outputs of REFERENCE.
  size_t choice;             // Which counterpart it is.
  bool is_compared;
  tn_difference accumulated, own;
} layer;

// What the effects are measured on.
typedef struct worst_sample {
  tn_arena arena;
  double badness;
  tn_tensor **inputs;
  tn_tensor **errors;  // For each layer: its own, in the type and shape of its counterpart.
  TN_LIST(tn_cause) causes;
} worst_sample;

struct tn_layer_meter {
  tn_arena *arena, scratch;
  tn_model *reference, *model;
  tn_layer_options options;
  tn_shared_values shared;
  layer *layers;
  TN_LIST(const char *) counterparts;
  const char **names, **chosen;  // For each layer, in the model and in the reference.
  tn_session *sessions[VARIANT_COUNT];
  size_t reference_input_count;
  bool is_random;
  worst_sample worst;
  tn_tensor **calm_inputs, **calm_outputs;  // Of DISTURBED, with all errors zero.
  size_t rerun_count, rerun_limit;
};

static void close_session(tn_layer_meter *m, variant which) {
  tn_session_free(m->sessions[which]);
  m->sessions[which] = NULL;
}

static void free_meter(void *object) {
  tn_layer_meter *m = object;
  for (int i = 0; i < VARIANT_COUNT; i++) close_session(m, (variant)i);
  tn_arena_free(&m->scratch);
  tn_arena_free(&m->worst.arena);
}

static tn_status open_session(tn_layer_meter *m, variant which) {
  if (m->sessions[which]) return NULL;
  bool is_reference = which == REFERENCE || which == DISTURBED;
  tn_session_options options = m->options.session;
  tn_subject subject;
  tn_status status = tn_subject_prepare(is_reference ? m->reference : m->model, &options, &subject);
  if (is_reference) options.precision = TN_PRECISION_F32;
  options.outputs = is_reference ? m->counterparts.items : m->names;
  options.output_count = is_reference ? m->counterparts.count : m->shared.count;
  if (!status && (which == CUT || which == DISTURBED)) {
    options.output_count = 0;
    status =
        tn_tap_values(&subject, is_reference ? m->chosen : m->names, m->shared.count, is_reference);
  }
  if (!status) status = tn_subject_open(&subject, &options, true, &m->sessions[which]);
  tn_subject_free(&subject);
  return status;
}

static tn_status run(tn_layer_meter *m, variant which, tn_tensor *const *inputs,
                     tn_tensor ***outputs) {
  TN_TRY(open_session(m, which));
  TN_TRY(tn_run_into(m->sessions[which], inputs, &m->options.run, &m->scratch, outputs));
  if (which == REFERENCE) m->reference_input_count = tn_session_input_count(m->sessions[which]);
  if (!m->options.keeps_sessions) close_session(m, which);
  return NULL;
}

static tn_status list_layers(tn_layer_meter *m) {
  tn_subject reference;
  tn_subject model = {0};
  tn_status status = tn_subject_prepare(m->reference, &m->options.session, &reference);
  if (!status) status = tn_subject_prepare(m->model, &m->options.session, &model);
  if (!status) status = tn_find_shared_values(m->arena, &reference, &model, &m->shared);
  m->is_random = reference.random_signature != 0;
  tn_subject_free(&reference);
  tn_subject_free(&model);
  return status;
}

tn_status tn_layer_meter_open(tn_arena *arena, tn_model *reference, tn_model *model,
                              const tn_layer_options *options, tn_layer_meter **meter) {
  TN_TRY(TN_NEW(arena, *meter, 1));
  tn_layer_meter *m = *meter;
  *m = (tn_layer_meter){arena, {arena->context}, reference,
                        model, *options,         .worst.arena = {arena->context}};
  TN_TRY(tn_arena_adopt(arena, free_meter, m));
  TN_TRY(list_layers(m));
  TN_TRY(TN_NEW(arena, m->layers, m->shared.count));
  TN_TRY(TN_NEW(arena, m->names, m->shared.count));
  TN_TRY(TN_NEW(arena, m->chosen, m->shared.count));
  for (size_t i = 0; i < m->shared.count; i++) {
    const tn_shared_value *shared = &m->shared.items[i];
    m->layers[i].first_counterpart = m->counterparts.count;
    m->names[i] = shared->name;
    for (size_t j = 0; j < shared->counterpart_count; j++)
      TN_APPEND(arena, m->counterparts, shared->counterparts[j]);
  }
  return NULL;
}

// The namesake, unless a later counterpart is far closer.
static size_t choose_counterpart(tn_tensor *const *counterparts, size_t count,
                                 const tn_tensor *found) {
  size_t best = 0;
  double least = INFINITY;
  for (size_t i = 0; count > 1 && i < count; i++) {
    tn_difference d = tn_measure_difference(counterparts[i], found);
    double error = d.is_incomparable ? INFINITY : fmin(tn_relative_norm_error(&d), 1e30);
    if (!(error < least / 2)) continue;
    best = i;
    least = error;
  }
  return best;
}

static const tn_tensor *counterpart(const tn_layer_meter *m, tn_tensor *const *expected,
                                    size_t index) {
  return expected[m->layers[index].first_counterpart + m->layers[index].choice];
}

// Gives what the layer's readers get in the cut model. Where the shapes show that the name means
// something else, that is the model's own value.
static tn_status accumulate(tn_layer_meter *m, size_t index, tn_tensor *const *expected,
                            tn_tensor *found, tn_tensor **given) {
  layer *l = &m->layers[index];
  const tn_shared_value *shared = &m->shared.items[index];
  if (!m->chosen[index]) {
    l->choice =
        choose_counterpart(expected + l->first_counterpart, shared->counterpart_count, found);
    m->chosen[index] = shared->counterparts[l->choice];
  }
  *given = (tn_tensor *)counterpart(m, expected, index);
  tn_difference d = tn_measure_difference(*given, found);
  if (d.is_incomparable) {
    *given = found;
    return NULL;
  }
  l->is_compared = true;
  tn_add_difference(&l->accumulated, &d);
  if (!d.types_differ) return NULL;
  TN_TRY(tn_tensor_convert((tn_context *)m->arena->context, *given, found->type, given));
  return tn_arena_adopt_tensor(&m->scratch, *given);
}

static void subtract(const tn_tensor *found, const tn_tensor *expected, tn_tensor *error) {
  for (size_t done = 0; done < error->count; done += BLOCK) {
    double left[BLOCK];
    double right[BLOCK];
    size_t count = TN_MIN(error->count - done, BLOCK);
    size_t offset = done * tn_dtype_size(error->type);
    tn_convert(found->type, (char *)found->data + done * tn_dtype_size(found->type), TN_FLOAT64,
               left, count);
    tn_convert(expected->type, (char *)expected->data + offset, TN_FLOAT64, right, count);
    for (size_t i = 0; i < count; i++) left[i] = isfinite(right[i]) ? left[i] - right[i] : 0;
    tn_convert(TN_FLOAT64, left, error->type, (char *)error->data + offset, count);
  }
}

static tn_status keep_error(tn_layer_meter *m, size_t index, const tn_tensor *expected,
                            const tn_tensor *found, const tn_difference *d) {
  worst_sample *worst = &m->worst;
  tn_tensor **error = &worst->errors[index];
  TN_TRY(tn_tensor_create((tn_context *)m->arena->context, expected->type, expected->rank,
                          expected->dims, error));
  TN_TRY(tn_arena_adopt_tensor(&worst->arena, *error));
  if (d->is_incomparable || !d->unequal) return NULL;
  subtract(found, expected, *error);
  // Past 100%, a larger error says nothing more about its effect.
  double size = fmax(fmin(tn_relative_norm_error(d), 1), 1e-30);
  TN_APPEND(&worst->arena, worst->causes, (tn_cause){index, size});
  return NULL;
}

static tn_status start_worst(tn_layer_meter *m, tn_tensor *const *inputs, double badness) {
  worst_sample *worst = &m->worst;
  tn_arena_free(&worst->arena);
  *worst = (worst_sample){{m->arena->context}, badness};
  TN_TRY(TN_NEW(&worst->arena, worst->inputs, m->reference_input_count));
  for (size_t i = 0; i < m->reference_input_count; i++) {
    worst->inputs[i] = tn_tensor_retain(inputs[i]);
    TN_TRY(tn_arena_adopt_tensor(&worst->arena, worst->inputs[i]));
  }
  return TN_NEW(&worst->arena, worst->errors, m->shared.count);
}

static tn_status add_sample(tn_layer_meter *m, tn_tensor *const *reference_inputs,
                            tn_tensor *const *model_inputs, double badness) {
  size_t count = m->shared.count;
  tn_tensor **expected;
  tn_tensor **found;
  tn_tensor **cut_inputs;
  TN_TRY(run(m, REFERENCE, reference_inputs, &expected));
  TN_TRY(open_session(m, WHOLE));
  size_t input_count = tn_session_input_count(m->sessions[WHOLE]);
  TN_TRY(run(m, WHOLE, model_inputs, &found));
  TN_TRY(TN_NEW(&m->scratch, cut_inputs, input_count + count));
  for (size_t i = 0; i < input_count; i++) cut_inputs[i] = model_inputs[i];
  for (size_t i = 0; i < count; i++)
    TN_TRY(accumulate(m, i, expected, found[i], &cut_inputs[input_count + i]));

  TN_TRY(tn_explain(run(m, CUT, cut_inputs, &found), "on the first model's values"));
  bool is_worst = !m->worst.errors || badness > m->worst.badness;
  if (is_worst) TN_TRY(start_worst(m, reference_inputs, badness));
  for (size_t i = 0; i < count; i++) {
    tn_difference d = tn_measure_difference(counterpart(m, expected, i), found[i]);
    if (!d.is_incomparable) tn_add_difference(&m->layers[i].own, &d);
    if (is_worst) TN_TRY(keep_error(m, i, counterpart(m, expected, i), found[i], &d));
  }
  return NULL;
}

tn_status tn_layer_meter_add(tn_layer_meter *meter, tn_tensor *const *reference_inputs,
                             tn_tensor *const *model_inputs, double badness) {
  if (!meter->shared.count) return NULL;
  tn_status status = add_sample(meter, reference_inputs, model_inputs, badness);
  tn_arena_free(&meter->scratch);
  return status;
}

static tn_status run_disturbed(tn_layer_meter *m, tn_tensor *const *inputs, tn_arena *arena,
                               tn_tensor ***outputs) {
  // Only a new session repeats its random numbers.
  if (m->is_random) close_session(m, DISTURBED);
  TN_TRY(open_session(m, DISTURBED));
  return tn_run_into(m->sessions[DISTURBED], inputs, &m->options.run, arena, outputs);
}

// All layers' zeros are one block of memory.
static tn_status run_calm(tn_layer_meter *m) {
  worst_sample *worst = &m->worst;
  size_t size = 0;
  char *zeros;
  for (size_t i = 0; i < m->shared.count; i++)
    size = TN_MAX(size, tn_tensor_bytes(worst->errors[i]));
  TN_TRY(TN_NEW(&worst->arena, zeros, size + 1));
  TN_TRY(TN_NEW(&worst->arena, m->calm_inputs, m->reference_input_count + m->shared.count));
  for (size_t i = 0; i < m->reference_input_count; i++) m->calm_inputs[i] = worst->inputs[i];
  for (size_t i = 0; i < m->shared.count; i++) {
    const tn_tensor *like = worst->errors[i];
    tn_tensor **zero = &m->calm_inputs[m->reference_input_count + i];
    TN_TRY(tn_tensor_wrap((tn_context *)m->arena->context, like->type, like->rank, like->dims,
                          zeros, zero));
    TN_TRY(tn_arena_adopt_tensor(&worst->arena, *zero));
  }
  return run_disturbed(m, m->calm_inputs, &worst->arena, &m->calm_outputs);
}

static tn_status disturb(void *state, const tn_cause *causes, size_t count, double *effect) {
  tn_layer_meter *m = state;
  tn_tensor **inputs;
  tn_tensor **outputs;
  TN_TRY(tn_report_progress(m->arena->context, "layers", m->rerun_count++, m->rerun_limit));
  tn_arena_reset(&m->scratch);
  TN_TRY(tn_arena_copy(&m->scratch, m->calm_inputs,
                       (m->reference_input_count + m->shared.count) * sizeof(tn_tensor *),
                       &inputs));
  for (size_t i = 0; i < count; i++)
    inputs[m->reference_input_count + causes[i].id] = m->worst.errors[causes[i].id];
  // An error that changes a later shape can stop the run.
  tn_status status = run_disturbed(m, inputs, &m->scratch, &outputs);
  *effect = status ? INFINITY : 0;
  for (size_t i = 0; !status && i < tn_session_output_count(m->sessions[DISTURBED]); i++) {
    tn_difference d = tn_measure_difference(m->calm_outputs[i], outputs[i]);
    *effect = fmax(*effect, tn_overall_error(&d));
  }
  return tn_excuse(status);
}

static tn_status measure_effects(tn_layer_meter *m) {
  size_t budget = m->options.reruns;
  size_t count = m->worst.causes.count;
  if (!count) return NULL;
  if (!budget) budget = TN_MIN(TN_MAX(RERUN_WORK / m->shared.count, MIN_RERUNS), MAX_RERUNS);
  m->rerun_limit = TN_MIN(budget, count);
  for (int i = 0; i < VARIANT_COUNT; i++) close_session(m, (variant)i);
  TN_TRY(run_calm(m));
  return tn_measure_effects(&m->worst.arena, m->worst.causes.items, count, budget, disturb, m);
}

// Among equals the earlier layer comes first, since it may be the cause of the others.
static int by_descending_effect(const void *left, const void *right) {
  const tn_layer_error *a = left;
  const tn_layer_error *b = right;
  if (a->effect != b->effect) return a->effect < b->effect ? 1 : -1;
  return (a->position > b->position) - (a->position < b->position);
}

tn_status tn_layer_meter_finish(tn_layer_meter *meter, tn_layer_error **layers, size_t *count) {
  tn_layer_error *rows;
  TN_TRY(measure_effects(meter));
  TN_TRY(TN_NEW(meter->arena, rows, meter->shared.count));
  for (size_t i = 0; i < meter->worst.causes.count; i++) {
    const tn_cause *cause = &meter->worst.causes.items[i];
    rows[cause->id] =
        (tn_layer_error){.effect = cause->effect, .is_estimated = cause->is_estimated};
  }
  *count = 0;
  for (size_t i = 0; i < meter->shared.count; i++) {
    const layer *l = &meter->layers[i];
    if (!l->is_compared) continue;
    rows[*count] = (tn_layer_error){.node = meter->shared.items[i].node,
                                    .value = meter->chosen[i],
                                    .position = *count,
                                    .accumulated_error = tn_relative_norm_error(&l->accumulated),
                                    .own_error = tn_relative_norm_error(&l->own),
                                    .effect = rows[i].effect,
                                    .is_estimated = rows[i].is_estimated};
    ++*count;
  }
  if (*count) qsort(rows, *count, sizeof *rows, by_descending_effect);
  *layers = rows;
  return NULL;
}
