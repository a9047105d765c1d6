// The sample reader's public functions: stepping through the samples.
#include "commands/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

tn_status tn_note(const tn_samples_options *options, const char *format, ...) {
  if (!options->on_note) return NULL;
  va_list arguments;
  va_start(arguments, format);
  char *note;
  int length = vasprintf(&note, format, arguments);
  va_end(arguments);
  if (length < 0) return tn_out_of_memory();
  options->on_note(options->state, note);
  free(note);
  return NULL;
}

tn_status tn_note_random_data(const tn_samples_options *options, const tn_text *inputs) {
  if (!inputs->length) return NULL;
  return tn_note(options, "no inputs were given; using random data (seed %" PRIu64 ") for %s",
                 options->seed, inputs->chars);
}

tn_status tn_given_twice(const char *input) {
  return tn_fail(TN_BAD_ARGUMENT, "input '%s' is given twice", input);
}

// A node's rule can be broken by one sample's shape, so TN_BAD_MODEL counts too.
bool tn_is_sample_error(tn_status status) {
  tn_code code = tn_status_code(status);
  return code == TN_BAD_INPUT || code == TN_IO_ERROR || code == TN_OVER_LIMIT ||
         code == TN_BAD_MODEL;
}

// All pictures for an input are prepared alike, so once is enough to say how.
static tn_status note_picture(void *state, const tn_port_info *input, const char *preparation) {
  tn_samples *samples = state;
  size_t index;
  TN_TRY(tn_session_find_input(samples->session, input->name, &index));
  if (samples->sources[index].picture_noted) return NULL;
  samples->sources[index].picture_noted = true;
  return tn_note(&samples->options, "picture for '%s': %s", input->name, preparation);
}

static tn_status note_unused_image_options(const tn_samples *samples) {
  const tn_image_options *image = &samples->options.image;
  for (size_t i = 0; i < samples->input_count; i++)
    if (samples->sources[i].picture_noted) return NULL;
  bool given = image->width || image->height || image->resize || image->bgr || image->mean.count ||
               image->std.count || image->fill != 0;
  return given
             ? tn_note(&samples->options, "no picture was read, so the picture options did nothing")
             : NULL;
}

tn_status tn_samples_open(tn_context *context, const tn_session *session,
                          const tn_samples_options *options, tn_samples **samples) {
  *samples = NULL;
  tn_arena arena = {.context = context};
  tn_samples *made;
  TN_TRY(TN_NEW(&arena, made, 1));
  *made = (tn_samples){.arena = arena,
                       .context = context,
                       .session = session,
                       .options = options ? *options : (tn_samples_options){0},
                       .input_count = tn_session_input_count(session),
                       .sample_arena = {.context = context}};
  made->files = (tn_sample_file_reader){context,      session, made->options.image,
                                        note_picture, made,    made->options.ignores_tensor_names};
  tn_status status = TN_NEW(&made->arena, made->sources, made->input_count);
  if (!status) status = tn_samples_bind(made);
  if (status)
    tn_samples_free(made);
  else
    *samples = made;
  return status;
}

void tn_samples_free(tn_samples *samples) {
  if (!samples) return;
  for (size_t i = 0; samples->sources && i < samples->input_count; i++)
    tn_tensor_release(samples->sources[i].constant);
  tn_arena_free(&samples->sample_arena);
  tn_arena_free(&samples->arena);
}

size_t tn_samples_count(const tn_samples *samples) {
  if (samples->options.next_sample) return 0;
  return samples->folders.count ? samples->folders.items[0].listing.samples.count : 1;
}

static tn_status place(const tn_samples *samples, tn_named_tensor given, tn_tensor **inputs) {
  size_t index;
  TN_TRY(tn_session_find_input(samples->session, given.name, &index));
  if (inputs[index]) return tn_given_twice(given.name);
  inputs[index] = given.tensor;
  return NULL;
}

static tn_status read_entry(tn_samples *samples, const tn_sample_folder *folder,
                            tn_tensor **inputs) {
  const char *path = folder->listing.samples.items[samples->position].path;
  tn_named_tensors tensors = {0};
  TN_TRY(
      tn_sample_file_read(&samples->files, path, folder->target, &samples->sample_arena, &tensors));
  for (size_t i = 0; i < tensors.count; i++)
    TN_TRY(tn_reclassify(tn_explain(place(samples, tensors.items[i], inputs), "'%s'", path),
                         TN_BAD_ARGUMENT, TN_BAD_INPUT));
  return NULL;
}

static tn_status read_folders(tn_samples *samples, tn_tensor **inputs) {
  const tn_folder_entry *entry =
      &samples->folders.items[0].listing.samples.items[samples->position];
  samples->sample.name = entry->name;
  samples->sample.path = entry->path;
  tn_status status = NULL;
  for (size_t i = 0; i < samples->folders.count && !status; i++)
    status = read_entry(samples, &samples->folders.items[i], inputs);
  if (!tn_is_sample_error(status)) return status;
  samples->sample.inputs = NULL;
  tn_status copying = tn_arena_format(&samples->sample_arena, &samples->sample.error, "%s",
                                      tn_status_message(status));
  tn_status_free(status);
  return copying;
}

// A batch outlasts the call, and the callback may wrap memory that it fills again.
static tn_status read_callback(tn_samples *samples, tn_tensor **inputs) {
  const tn_named_tensor *tensors = NULL;
  size_t count = 0;
  TN_TRY(samples->options.next_sample(samples->options.state, &tensors, &count));
  samples->ended = count == 0;
  for (size_t i = 0; i < count; i++) {
    tn_named_tensor copy = {tensors[i].name, tn_tensor_retain(tensors[i].tensor)};
    tn_status status = tn_tensor_unshare(samples->context, &copy.tensor);
    if (status) tn_tensor_release(copy.tensor);
    TN_TRY(status);
    TN_TRY(tn_arena_adopt_tensor(&samples->sample_arena, copy.tensor));
    TN_TRY(tn_explain(place(samples, copy, inputs), "sample %zu", samples->position));
  }
  return tn_arena_format(&samples->sample_arena, &samples->sample.name, "%zu", samples->position);
}

static tn_status read_sample(tn_samples *samples) {
  tn_tensor **inputs;
  TN_TRY(TN_NEW(&samples->sample_arena, inputs, samples->input_count));
  for (size_t i = 0; i < samples->input_count; i++) {
    // Retained, so that feeding a state back leaves the current sample whole.
    inputs[i] = tn_tensor_retain(samples->sources[i].constant);
    TN_TRY(tn_arena_adopt_tensor(&samples->sample_arena, inputs[i]));
  }
  samples->sample = (tn_sample){.inputs = inputs};
  if (samples->options.next_sample) return read_callback(samples, inputs);
  samples->ended = samples->position == tn_samples_count(samples);
  return samples->folders.count && !samples->ended ? read_folders(samples, inputs) : NULL;
}

// Puts a value into the sequence or optional that its input is. An optional may have none.
static tn_status wrap(tn_samples *samples, const tn_port_info *port, tn_tensor **value) {
  bool holds_items = port->type == TN_OPTIONAL || (port->type == TN_SEQUENCE && *value);
  if (!holds_items || (*value && (*value)->type == port->type)) return NULL;
  if (*value && port->inner) TN_TRY(wrap(samples, port->inner, value));
  tn_tensor *item = *value;
  TN_TRY(tn_tensor_create_container(samples->context, port->type, &item, item != NULL, value));
  return tn_arena_adopt_tensor(&samples->sample_arena, *value);
}

tn_status tn_samples_next(tn_samples *samples, const tn_sample **sample) {
  *sample = NULL;
  if (samples->ended) return NULL;
  tn_arena_reset(&samples->sample_arena);
  TN_TRY(read_sample(samples));
  if (samples->ended) return note_unused_image_options(samples);
  tn_tensor **inputs = (tn_tensor **)samples->sample.inputs;
  for (size_t i = 0; inputs && i < samples->input_count; i++)
    TN_TRY(wrap(samples, tn_session_input(samples->session, i), &inputs[i]));
  samples->position++;
  *sample = &samples->sample;
  return NULL;
}

void tn_samples_feed_back(tn_samples *samples, tn_tensor *const *outputs) {
  for (size_t i = 0; i < samples->input_count; i++) {
    tn_input_source *source = &samples->sources[i];
    if (!source->is_state) continue;
    tn_tensor *old = source->constant;
    source->constant = tn_tensor_retain(outputs[source->state_output]);
    tn_tensor_release(old);
  }
}
