// Matches what the user gave to the model's inputs.
#include <string.h>
#include <unistd.h>

#include "commands/sample_text.h"
#include "commands/samples.h"
#include "files/folder.h"

static const tn_port_info *input_at(const tn_samples *samples, size_t index) {
  return tn_session_input(samples->session, index);
}

static bool is_given(const tn_input_source *source) {
  return source->constant || source->from_folder;
}

// Finds an input that nothing gives yet.
static tn_status claim(tn_samples *samples, const char *name, tn_input_source **source) {
  size_t index;
  TN_TRY(tn_session_find_input(samples->session, name, &index));
  *source = &samples->sources[index];
  return is_given(*source) ? tn_given_twice(name) : NULL;
}

static tn_status bind_tensor(tn_samples *samples, tn_named_tensor given) {
  tn_input_source *source;
  TN_TRY(claim(samples, given.name, &source));
  source->constant = tn_tensor_retain(given.tensor);
  return NULL;
}

static tn_status bind_file(tn_samples *samples, const char *path, tn_sample_target target) {
  tn_arena arena = {.context = samples->context};
  tn_named_tensors tensors = {0};
  tn_status status = tn_sample_file_read(&samples->files, path, target, &arena, &tensors);
  for (size_t i = 0; i < tensors.count && !status; i++)
    status = tn_reclassify(tn_explain(bind_tensor(samples, tensors.items[i]), "'%s'", path),
                           TN_BAD_ARGUMENT, TN_BAD_INPUT);
  tn_arena_free(&arena);
  return status;
}

static tn_status check_listing(const tn_samples *samples, const tn_sample_folder *folder) {
  const tn_folder_listing *listing = &folder->listing;
  if (listing->other_count)
    TN_TRY(tn_note(&samples->options, "left out %zu file%s in '%s' by extension, such as '%s'",
                   listing->other_count, listing->other_count == 1 ? "" : "s", folder->path,
                   listing->first_other));
  if (!listing->samples.count)
    return tn_fail(TN_BAD_INPUT, "'%s' has no .npy, .npz or .pb files and no pictures",
                   folder->path);
  const tn_sample_folder *first = samples->folders.count ? samples->folders.items : folder;
  if (listing->samples.count == first->listing.samples.count) return NULL;
  return tn_fail(TN_BAD_INPUT,
                 "folders are read in step, but '%s' has %zu samples and '%s' has %zu", first->path,
                 first->listing.samples.count, folder->path, listing->samples.count);
}

static tn_status bind_folder(tn_samples *samples, const char *path, tn_sample_target target) {
  if (samples->options.next_sample)
    return tn_fail(TN_BAD_ARGUMENT, "samples cannot come from both a folder and a callback");
  tn_sample_folder folder = {.target = target};
  TN_TRY(tn_arena_copy(&samples->arena, path, strlen(path), &folder.path));
  TN_TRY(tn_list_samples(&samples->arena, path, &folder.listing));
  TN_TRY(check_listing(samples, &folder));
  if (target.named || !tn_is_keyed_sample(folder.listing.samples.items[0].path)) {
    if (!target.input) return tn_no_input_left(samples->session, path);
    tn_input_source *source;
    TN_TRY(claim(samples, target.input->name, &source));
    source->from_folder = true;
  }
  TN_APPEND(&samples->arena, samples->folders, folder);
  return NULL;
}

// For strings any text will do, unless it looks like a file's name that was mistyped.
static bool is_literal_for(const char *text, const tn_port_info *input) {
  if (!input || tn_innermost_port(input)->type != TN_STRING) return tn_is_literal(text);
  return !tn_has_extension(text, ".npy") && !tn_has_extension(text, ".npz") &&
         !tn_has_extension(text, ".pb");
}

static tn_status bind_text(tn_samples *samples, const char *text, tn_sample_target target) {
  if (!target.input) return tn_no_input_left(samples->session, text);
  tn_input_source *source;
  TN_TRY(claim(samples, target.input->name, &source));
  tn_status status = is_literal_for(text, target.input)
                         ? tn_literal_parse(samples->context, text, target.input, &source->constant)
                         : tn_spec_generate(samples->context, text, tn_innermost_port(target.input),
                                            &samples->options, &source->constant);
  return tn_explain(status, "'%.60s' for input '%s'", text, target.input->name);
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static tn_status bind_input(tn_samples *samples, const char *text, tn_sample_target target) {
  if (!exists(text) && (is_literal_for(text, target.input) || tn_is_spec(text)))
    return bind_text(samples, text, target);
  if (tn_is_folder(text) && !tn_is_test_data_set(text)) return bind_folder(samples, text, target);
  return bind_file(samples, text, target);
}

// Both names and paths may contain '=', so the model's own names are tried first.
static const tn_port_info *named_input(const tn_samples *samples, const char *argument) {
  for (size_t i = 0; i < samples->input_count; i++) {
    size_t length = strlen(input_at(samples, i)->name);
    if (!strncmp(argument, input_at(samples, i)->name, length) && argument[length] == '=')
      return input_at(samples, i);
  }
  return NULL;
}

static tn_status bind_unnamed(tn_samples *samples, const char *argument) {
  const char *equals = strchr(argument, '=');
  if (equals && !exists(argument) && !strchr("[{\"", argument[0])) {
    // It has a name after all, and the session's message lists the right ones.
    char *name;
    size_t index;
    TN_TRY(tn_arena_copy(&samples->arena, argument, (size_t)(equals - argument), &name));
    TN_TRY(tn_session_find_input(samples->session, name, &index));
  }
  tn_sample_target target = {0};
  for (size_t i = 0; i < samples->input_count && !target.input; i++)
    if (!is_given(&samples->sources[i]) && !samples->sources[i].is_state)
      target.input = input_at(samples, i);
  return bind_input(samples, argument, target);
}

static tn_status bind_arguments(tn_samples *samples) {
  const tn_samples_options *options = &samples->options;
  for (size_t i = 0; i < options->tensor_count; i++)
    TN_TRY(bind_tensor(samples, options->tensors[i]));
  for (size_t i = 0; i < options->input_count; i++) {
    const tn_port_info *input = named_input(samples, options->inputs[i]);
    if (!input) continue;
    const char *text = options->inputs[i] + strlen(input->name) + 1;
    TN_TRY(bind_input(samples, text, (tn_sample_target){input, true}));
  }
  for (size_t i = 0; i < options->input_count; i++)
    if (!named_input(samples, options->inputs[i]))
      TN_TRY(bind_unnamed(samples, options->inputs[i]));
  return NULL;
}

static tn_status state_output_name(tn_arena *arena, const char *state, const char **name) {
  const char *equals = strchr(state, '=');
  if (!equals) return tn_fail(TN_BAD_ARGUMENT, "the state '%s' should read OUTPUT=INPUT", state);
  return tn_arena_copy(arena, state, (size_t)(equals - state), name);
}

tn_status tn_add_state_outputs(tn_arena *arena, const tn_samples_options *samples,
                               tn_session_options *session) {
  const char **names;
  TN_TRY(TN_NEW(arena, names, session->output_count + samples->state_count));
  memcpy(names, session->outputs, session->output_count * sizeof *names);
  session->outputs = names;
  for (size_t i = 0; i < samples->state_count; i++) {
    TN_TRY(state_output_name(arena, samples->states[i], &names[session->output_count]));
    size_t first = 0;
    while (strcmp(names[first], names[session->output_count]) != 0) first++;
    if (first == session->output_count) session->output_count++;
  }
  return NULL;
}

static tn_status bind_state(tn_samples *samples, const char *state) {
  const char *output_name = "";
  TN_TRY(state_output_name(&samples->arena, state, &output_name));
  const char *input_name = state + strlen(output_name) + 1;
  tn_input_source *source;
  TN_TRY(claim(samples, input_name, &source));
  if (source->is_state) return tn_given_twice(input_name);
  source->is_state = true;
  return tn_session_find_output(samples->session, output_name, &source->state_output);
}

static tn_status generate(tn_samples *samples, size_t index, const char *spec) {
  const tn_port_info *input = input_at(samples, index);
  return tn_explain(tn_spec_generate(samples->context, spec, tn_innermost_port(input),
                                     &samples->options, &samples->sources[index].constant),
                    "input '%s'", input->name);
}

static tn_status start_states(tn_samples *samples) {
  for (size_t i = 0; i < samples->input_count; i++) {
    const tn_input_source *source = &samples->sources[i];
    if (source->is_state && source->from_folder) return tn_given_twice(input_at(samples, i)->name);
    if (source->is_state && !source->constant) TN_TRY(generate(samples, i, ":zeros"));
  }
  return NULL;
}

static tn_status bind_random(tn_samples *samples) {
  tn_text list = {0};
  for (size_t i = 0; i < samples->input_count; i++) {
    if (samples->sources[i].is_state) continue;
    TN_TRY(generate(samples, i, ""));
    const tn_tensor *tensor = samples->sources[i].constant;
    tn_text_add_name(&list, input_at(samples, i)->name);
    tn_text_add(&list, " %s %s", tn_dtype_name(tensor->type),
                tn_dims_text(tensor->rank, tensor->dims).chars);
  }
  return tn_note_random_data(&samples->options, &list);
}

// Without this, every file of a folder would fail for the same reason.
static tn_status check_complete(const tn_samples *samples) {
  if (samples->options.next_sample) return NULL;
  for (size_t i = 0; i < samples->folders.count; i++) {
    const tn_sample_folder *folder = &samples->folders.items[i];
    if (!folder->target.named && tn_is_keyed_sample(folder->listing.samples.items[0].path))
      return NULL;
  }
  tn_text missing = {0};
  for (size_t i = 0; i < samples->input_count; i++)
    if (!is_given(&samples->sources[i]) && input_at(samples, i)->type != TN_OPTIONAL)
      tn_text_add_name(&missing, input_at(samples, i)->name);
  if (!missing.length) return NULL;
  return tn_fail(TN_BAD_INPUT, "the model also needs a value for %s", missing.chars);
}

tn_status tn_samples_bind(tn_samples *samples) {
  const tn_samples_options *options = &samples->options;
  for (size_t i = 0; i < options->state_count; i++) TN_TRY(bind_state(samples, options->states[i]));
  TN_TRY(bind_arguments(samples));
  TN_TRY(start_states(samples));
  if (!options->input_count && !options->tensor_count && !options->next_sample)
    return bind_random(samples);
  return check_complete(samples);
}
