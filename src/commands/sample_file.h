// Reading one file of a sample, whatever its format.
#ifndef TN_COMMANDS_SAMPLE_FILE_H
#define TN_COMMANDS_SAMPLE_FILE_H

#include "files/npz.h"

typedef struct tn_sample_target {
  // The input that receives a file which does not name its own; NULL if none is left.
  const tn_port_info *input;
  bool named;  // The user named the input, which overrides names in the file.
} tn_sample_target;

typedef struct tn_sample_file_reader {
  tn_context *context;
  const tn_session *session;
  tn_image_options image;
  // Hears how each picture was prepared.
  tn_status (*on_picture)(void *state, const tn_port_info *input, const char *preparation);
  void *state;
  bool ignores_tensor_names;
} tn_sample_file_reader;

// Whether the file's name says that it holds several inputs.
bool tn_is_keyed_sample(const char *path);
// The error for a target without an input.
__attribute__((returns_nonnull)) tn_status tn_no_input_left(const tn_session *session,
                                                            const char *given);

// Appends the file's tensors, which `arena` owns, each under the name of its input.
tn_status tn_sample_file_read(const tn_sample_file_reader *reader, const char *path,
                              tn_sample_target target, tn_arena *arena, tn_named_tensors *tensors);

// A tensor that is given for a sequence or an optional is its one item. This describes that item.
static inline const tn_port_info *tn_innermost_port(const tn_port_info *port) {
  while (port->inner && port->type != TN_MAP) port = port->inner;
  return port;
}

#endif
