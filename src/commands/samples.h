// The inside of the sample reader.
#ifndef TN_COMMANDS_SAMPLES_H
#define TN_COMMANDS_SAMPLES_H

#include "commands/sample_file.h"
#include "files/folder.h"

typedef struct tn_sample_folder {
  const char *path;
  tn_sample_target target;
  tn_folder_listing listing;
} tn_sample_folder;

// What is known about one input of the model.
typedef struct tn_input_source {
  tn_tensor *constant;  // What every sample gets, or a state's current value. It is retained.
  bool from_folder;
  bool is_state;
  size_t state_output;
  bool picture_noted;
} tn_input_source;

struct tn_samples {
  tn_arena arena;
  tn_context *context;
  const tn_session *session;
  tn_samples_options options;  // Its arrays are the caller's, and valid only while opening.
  tn_sample_file_reader files;
  size_t input_count;
  tn_input_source *sources;
  TN_LIST(tn_sample_folder) folders;
  size_t position;
  bool ended;
  tn_arena sample_arena;
  tn_sample sample;
};

// Works out where each input comes from, and loads those that every sample shares.
tn_status tn_samples_bind(tn_samples *samples);
// A state's output is needed even when the user asks to see only other values. This adds those.
tn_status tn_add_state_outputs(tn_arena *arena, const tn_samples_options *samples,
                               tn_session_options *session);

TN_PRINTF(2) tn_status tn_note(const tn_samples_options *options, const char *format, ...);
tn_status tn_note_random_data(const tn_samples_options *options, const tn_text *inputs);
tn_status tn_given_twice(const char *input);

// Whether an error may be one sample's own, so that the next sample is worth trying.
bool tn_is_sample_error(tn_status status);

#endif
