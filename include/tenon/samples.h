// The sample reader: a model's inputs from files, folders, text, memory or a callback.
#ifndef TENON_SAMPLES_H
#define TENON_SAMPLES_H

#include "tenon/session.h"

#ifdef __cplusplus
extern "C" {
#endif

// How a picture is brought to the wanted size.
typedef enum tn_resize {
  TN_RESIZE_STRETCH,      // Scale each side on its own.
  TN_RESIZE_CROP,         // Scale to cover the size, and keep the centre.
  TN_RESIZE_LETTERBOX,    // Scale to fit inside the size, and pad around the centre.
  TN_RESIZE_KEEP_ASPECT,  // Scale to the side that the model fixes, or to fit inside the size.
} tn_resize;

// Takes "stretch", "crop", "letterbox" or "keep-aspect".
TN_API tn_status tn_resize_from_name(const char *name, tn_resize *resize);

#define TN_MAX_CHANNELS 4

// One value for all channels, or one for each in the order that the model receives them.
typedef struct tn_channel_values {
  size_t count;
  double values[TN_MAX_CHANNELS];
} tn_channel_values;

// Channels, layout and element type follow the model's input. A field left at zero takes its
// default. A floating-point input receives (pixel - mean) / std, with pixels on a scale of 0 to 1;
// an integer input receives 0 to 255.
typedef struct tn_image_options {
  int width, height;  // The default is the model's size, or else the picture's.
  tn_resize resize;
  bool bgr;
  tn_channel_values mean, std;
  double fill;  // The grey level of a letterbox's padding, from 0 to 1.
} tn_image_options;

typedef struct tn_named_tensor {
  const char *name;
  tn_tensor *tensor;
} tn_named_tensor;

// Any field may be zero. With no inputs, tensors or callback, there is one sample of random data.
typedef struct tn_samples_options {
  // Each is "[NAME=]INPUT". INPUT is a .npy, .npz or .pb file, a picture, a folder of
  // those, a literal such as "16000" or "[1,2,3]", or a spec such as "float32(4,5)".
  const char *const *inputs;
  size_t input_count;
  // Inputs that are already in memory. The reader retains them, and every sample gets them.
  const tn_named_tensor *tensors;
  size_t tensor_count;
  // Each is "OUT=IN": the input IN starts at zero, or at the value given for it above, and then
  // takes the output OUT at each tn_samples_feed_back.
  const char *const *states;
  size_t state_count;
  tn_image_options image;
  uint64_t seed;
  int64_t free_size;  // Of random data, where the model leaves a size free. The default is 1.
  // A .pb file goes to the next input, even if its tensor has the name of another.
  bool ignores_tensor_names;
  // Gives the next sample, or a count of 0 at the end. The reader copies the tensors before it
  // calls again or returns, and the callback keeps its references.
  tn_status (*next_sample)(void *state, const tn_named_tensor **tensors, size_t *count);
  // Hears what the reader chose by itself: random data, a picture's preparation, files left out.
  void (*on_note)(void *state, const char *note);
  void *state;
} tn_samples_options;

// Valid until the next call of tn_samples_next. Retain a tensor to keep it longer.
typedef struct tn_sample {
  // The file's path below its folder, or a callback's sample's number from 0. NULL unless the
  // samples come from a folder or a callback.
  const char *name;
  const char *path;          // The file's whole path; NULL unless it is from a folder.
  const char *error;         // Why a folder's file could not be read, or NULL.
  tn_tensor *const *inputs;  // What tn_session_run takes; NULL if there is an error.
} tn_sample;

typedef struct tn_samples tn_samples;

// `options` may be NULL, and is not needed after the call. The session must outlive the reader.
TN_API tn_status tn_samples_open(tn_context *context, const tn_session *session,
                                 const tn_samples_options *options, tn_samples **samples);
TN_API void tn_samples_free(tn_samples *samples);

// 0 if only the callback knows.
TN_API size_t tn_samples_count(const tn_samples *samples);
// `*sample` is NULL after the last one.
TN_API tn_status tn_samples_next(tn_samples *samples, const tn_sample **sample);
// Takes the states for the next sample from the outputs of tn_session_run.
TN_API void tn_samples_feed_back(tn_samples *samples, tn_tensor *const *outputs);

// Reads class names, one to a line, into a TN_STRING tensor of rank 1. Each ends with a zero byte.
TN_API tn_status tn_labels_read(tn_context *context, const char *path, tn_tensor **labels);

#ifdef __cplusplus
}
#endif
#endif
