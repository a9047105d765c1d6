// The `compare` command.
#include "commands/made_up_inputs.h"
#include "commands/samples.h"
#include "measure/layers.h"
#include "measure/pairing.h"
#include "report/comparison.h"

enum { FIRST, SECOND };

typedef struct side {
  tn_model *model;
  const char *title;
  tn_subject subject;
  tn_session_options options;
  tn_session *session;
  tn_port_list inputs;
} side;

typedef struct comparer {
  const tn_compare_options *options;
  tn_run_options run;
  tn_arena arena, sample_arena;
  side sides[2];
  size_t *input_sources;     // For each of the second model's inputs, the first's.
  size_t *output_positions;  // For each of the first model's outputs, the second's.
  bool is_random;
  tn_samples *samples;
  tn_tensor **second_states;  // By the second model's inputs. They are retained.
  tn_layer_meter *meter;
  tn_comparison_tally *tally;
} comparer;

static tn_status blame(const side *s, tn_status status) {
  return tn_explain(status, "%s", s->title);
}

static tn_status prepare(side *s) {
  return s->subject.model ? NULL : blame(s, tn_subject_prepare(s->model, &s->options, &s->subject));
}

static tn_status open_session(side *s) {
  if (s->session) return NULL;
  TN_TRY(prepare(s));
  return blame(s, tn_subject_open(&s->subject, &s->options, false, &s->session));
}

static void close_session(side *s) {
  tn_session_free(s->session);
  s->session = NULL;
}

static tn_status start_side(comparer *c, int index, tn_model *model) {
  static const char *const titles[] = {"the first model", "the second model"};
  side *s = &c->sides[index];
  *s = (side){model, model->path ? model->path : titles[index], .options = c->options->session};
  if (index == FIRST) s->options.precision = TN_PRECISION_F32;
  if (s->options.output_count)
    TN_TRY(tn_add_state_outputs(&c->arena, &c->options->samples, &s->options));
  TN_TRY(prepare(s));
  return tn_list_fed_inputs(&c->arena, model->graph, &s->inputs);
}

static tn_status pair_inputs(comparer *c) {
  const side *second = &c->sides[SECOND];
  const tn_port_list *offered = &c->sides[FIRST].inputs;
  TN_TRY(tn_pair_ports(&c->arena, &second->inputs, offered, false, &c->input_sources));
  TN_TRY(TN_NEW(&c->arena, c->second_states, second->inputs.count));
  for (size_t i = 0; i < second->inputs.count; i++) {
    if (c->input_sources[i] != TN_UNPAIRED) continue;
    tn_text names = {0};
    for (size_t j = 0; j < offered->count; j++)
      tn_text_add_name(&names, offered->items[j]->value->name);
    return tn_fail(TN_BAD_MODEL, "%s has the input '%s', and the inputs of %s are %s",
                   second->title, second->inputs.items[i]->value->name, c->sides[FIRST].title,
                   offered->count ? names.chars : "none");
  }
  return NULL;
}

static tn_status pair_outputs(comparer *c) {
  const tn_subject *first = &c->sides[FIRST].subject;
  const tn_subject *second = &c->sides[SECOND].subject;
  const tn_port_list *outputs = &first->model->graph->outputs;
  const tn_port_list *others = &second->model->graph->outputs;
  tn_comparison_tally *tally = c->tally;
  size_t asked = c->options->session.output_count;
  TN_TRY(tn_pair_ports(&c->arena, outputs, others, false, &c->output_positions));
  TN_TRY(tn_tally_set_output_count(tally, asked ? asked : outputs->count));
  for (size_t i = 0; i < tally->result.output_count; i++) {
    const tn_value *output = outputs->items[i]->value;
    TN_TRY(tn_arena_format(&tally->arena, &tally->errors[i].name, "%s", output->name));
    if (c->output_positions[i] == TN_UNPAIRED) continue;
    const tn_value *other = others->items[c->output_positions[i]]->value;
    TN_TRY(tn_arena_format(&tally->arena, &tally->errors[i].second_name, "%s", other->name));
    tn_output_traits *traits = &tally->outputs[i].traits;
    *traits = tn_merge_traits(tn_subject_traits(first, output), tn_subject_traits(second, other));
    if (c->options->session.precision == TN_PRECISION_BF16) traits->flags |= TN_TRAIT_HALF;
  }
  c->is_random = first->random_signature != 0;
  if (first->random_signature == second->random_signature) return NULL;
  return tn_note(&c->options->samples, "the models' random operators draw different numbers");
}

// A float16 copy of a model takes the original's inputs.
static tn_status adapt(comparer *c, const tn_port *port, tn_tensor **input) {
  int64_t type = port->type && port->type->tensor ? port->type->tensor->element : TN_UNDEFINED;
  if (!*input || type == (*input)->type || type < 0 || type >= TN_DTYPE_COUNT) return NULL;
  tn_dtype_class wanted = tn_dtype_classify((tn_dtype)type);
  tn_dtype_class given = tn_dtype_classify((*input)->type);
  if (wanted == TN_CLASS_OTHER || given == TN_CLASS_OTHER ||
      (given == TN_CLASS_FLOAT && wanted != TN_CLASS_FLOAT))
    return NULL;
  TN_TRY(tn_tensor_convert((tn_context *)c->arena.context, *input, (tn_dtype)type, input));
  return tn_arena_adopt_tensor(&c->sample_arena, *input);
}

static tn_status arrange_inputs(comparer *c, tn_tensor *const *inputs, tn_tensor ***arranged) {
  const tn_port_list *ports = &c->sides[SECOND].inputs;
  TN_TRY(TN_NEW(&c->sample_arena, *arranged, ports->count));
  for (size_t i = 0; i < ports->count; i++) {
    tn_tensor *state = tn_tensor_retain(c->second_states[i]);
    TN_TRY(tn_arena_adopt_tensor(&c->sample_arena, state));
    (*arranged)[i] = state ? state : inputs[c->input_sources[i]];
    TN_TRY(adapt(c, ports->items[i], &(*arranged)[i]));
  }
  return NULL;
}

// Each model keeps its own state, so that a drift between them shows.
static void feed_back(comparer *c, tn_tensor *const *expected, tn_tensor *const *found) {
  tn_samples_feed_back(c->samples, expected);
  for (size_t i = 0; i < c->sides[SECOND].inputs.count; i++) {
    const tn_input_source *source = &c->samples->sources[c->input_sources[i]];
    size_t position = source->is_state ? c->output_positions[source->state_output] : TN_UNPAIRED;
    if (position == TN_UNPAIRED) continue;
    tn_tensor_release(c->second_states[i]);
    c->second_states[i] = tn_tensor_retain(found[position]);
  }
}

// With `is_alone`, each session is closed after its run, so that only one takes memory.
static tn_status run_side(comparer *c, int index, tn_tensor *const *inputs, bool is_alone,
                          tn_tensor ***outputs) {
  side *s = &c->sides[index];
  TN_TRY(open_session(s));
  TN_TRY(blame(s, tn_run_into(s->session, inputs, &c->run, &c->sample_arena, outputs)));
  if (is_alone) close_session(s);
  return NULL;
}

static tn_status measure_layers(comparer *c, tn_tensor *const *inputs, tn_tensor *const *arranged,
                                bool is_alone, double badness) {
  tn_layer_options options = {c->options->session, c->run, c->options->reruns, !is_alone};
  if (!c->meter)
    TN_TRY(tn_layer_meter_open(&c->arena, c->sides[FIRST].model, c->sides[SECOND].model, &options,
                               &c->meter));
  return tn_explain(tn_layer_meter_add(c->meter, inputs, arranged, badness), "measuring layers");
}

// `expected` is NULL unless the first model has run already.
static tn_status compare_sample(comparer *c, const char *name, tn_tensor *const *inputs,
                                tn_tensor **expected, bool is_alone) {
  tn_tensor **arranged;
  tn_tensor **found;
  tn_tensor **paired;
  double badness;
  if (!expected) TN_TRY(run_side(c, FIRST, inputs, is_alone, &expected));
  TN_TRY(arrange_inputs(c, inputs, &arranged));
  TN_TRY(run_side(c, SECOND, arranged, is_alone, &found));
  if (!is_alone) feed_back(c, expected, found);
  TN_TRY(TN_NEW(&c->sample_arena, paired, c->tally->result.output_count));
  for (size_t i = 0; i < c->tally->result.output_count; i++)
    if (c->output_positions[i] != TN_UNPAIRED) paired[i] = found[c->output_positions[i]];
  TN_TRY(tn_tally_add(c->tally, name, expected, paired, &c->sample_arena, &badness));
  return c->options->layers ? measure_layers(c, inputs, arranged, is_alone, badness) : NULL;
}

static tn_status compare_made_up(comparer *c) {
  side *first = &c->sides[FIRST];
  const tn_port_list *others = &c->sides[SECOND].inputs;
  tn_trial_maker maker = {&c->arena, &first->inputs, .run = &c->run};
  tn_trial_run run;
  for (size_t i = 0; i < others->count; i++)
    TN_TRY(tn_trial_constrain(&maker, c->input_sources[i], others->items[i]->type));
  TN_TRY(blame(first, tn_make_up_inputs(&maker, first->session, &c->options->samples, &run)));
  close_session(first);
  // Only a new session draws the numbers that the second model's will.
  return compare_sample(c, "0", run.inputs, c->is_random ? NULL : run.outputs, true);
}

static tn_status compare_alone(comparer *c, const tn_sample *sample) {
  tn_tensor **inputs;
  TN_TRY(TN_NEW(&c->arena, inputs, c->sides[FIRST].inputs.count));
  for (size_t i = 0; i < c->sides[FIRST].inputs.count; i++) {
    inputs[i] = tn_tensor_retain(sample->inputs[i]);
    TN_TRY(tn_arena_adopt_tensor(&c->arena, inputs[i]));
  }
  TN_TRY(tn_samples_next(c->samples, &sample));
  tn_samples_free(c->samples);
  c->samples = NULL;
  return compare_sample(c, "0", inputs, NULL, true);
}

static tn_status compare_or_pass_over(comparer *c, const tn_sample *sample) {
  tn_comparison *result = &c->tally->result;
  size_t before = result->sample_count;
  tn_status status = sample->error
                         ? tn_fail(TN_BAD_INPUT, "%s", sample->error)
                         : tn_explain(compare_sample(c, sample->name, sample->inputs, NULL, false),
                                      "sample '%s'", sample->name);
  tn_arena_reset(&c->sample_arena);
  if (!tn_is_sample_error(status) || result->sample_count != before) return status;
  result->failed_count++;
  tn_status noting = tn_note(&c->options->samples, "%s", tn_status_message(status));
  tn_status_free(status);
  return noting;
}

static tn_status compare_given(comparer *c) {
  const tn_comparison *result = &c->tally->result;
  const tn_sample *sample;
  TN_TRY(tn_samples_open((tn_context *)c->arena.context, c->sides[FIRST].session,
                         &c->options->samples, &c->samples));
  TN_TRY(tn_samples_next(c->samples, &sample));
  if (sample && !sample->name) return compare_alone(c, sample);
  TN_TRY(open_session(&c->sides[SECOND]));
  while (sample) {
    TN_TRY(compare_or_pass_over(c, sample));
    TN_TRY(tn_report_progress(c->arena.context, "compare",
                              result->sample_count + result->failed_count,
                              tn_samples_count(c->samples)));
    TN_TRY(tn_samples_next(c->samples, &sample));
  }
  if (result->sample_count) return NULL;
  return tn_fail(TN_BAD_INPUT, "there is no sample that both models run on");
}

static tn_status keep_layers(comparer *c) {
  tn_arena *arena = &c->tally->arena;
  tn_comparison *result = &c->tally->result;
  tn_layer_error *layers;
  TN_TRY(tn_layer_meter_finish(c->meter, &layers, &result->layer_count));
  for (size_t i = 0; i < result->layer_count; i++) {
    const char **texts[] = {&layers[i].node.name, &layers[i].node.op_type, &layers[i].value};
    for (size_t j = 0; j < TN_COUNT_OF(texts); j++)
      TN_TRY(tn_arena_copy(arena, *texts[j], strlen(*texts[j]), texts[j]));
  }
  result->has_layers = true;
  return tn_arena_copy(arena, layers, result->layer_count * sizeof *layers, &result->layers);
}

static tn_status compare(comparer *c, tn_model *first, tn_model *second) {
  TN_TRY(tn_tally_start((tn_context *)c->arena.context, c->options, &c->tally));
  TN_TRY(start_side(c, FIRST, first));
  TN_TRY(start_side(c, SECOND, second));
  TN_TRY(pair_inputs(c));
  TN_TRY(pair_outputs(c));
  TN_TRY(open_session(&c->sides[FIRST]));
  TN_TRY(tn_samples_are_given(&c->options->samples) ? compare_given(c) : compare_made_up(c));
  if (c->meter) TN_TRY(keep_layers(c));
  tn_tally_finish(c->tally);
  return NULL;
}

tn_status tn_compare(tn_model *first, tn_model *second, const tn_compare_options *options,
                     tn_comparison **comparison) {
  static const tn_compare_options no_options;
  if (!options) options = &no_options;
  tn_arena empty = {first->arena.context};
  comparer c = {options, {options->should_stop, .state = options->state}, empty, empty};
  tn_status status = compare(&c, first, second);
  for (size_t i = 0; c.second_states && i < c.sides[SECOND].inputs.count; i++)
    tn_tensor_release(c.second_states[i]);
  tn_samples_free(c.samples);
  for (int i = 0; i < 2; i++) {
    close_session(&c.sides[i]);
    tn_subject_free(&c.sides[i].subject);
  }
  tn_arena_free(&c.sample_arena);
  tn_arena_free(&c.arena);
  if (status) tn_comparison_free((tn_comparison *)c.tally);
  *comparison = status ? NULL : &c.tally->result;
  return status;
}
