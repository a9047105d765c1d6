// Names what a picture shows:
//
//   classify examples/demo/fashion.onnx examples/demo/sample.png examples/demo/labels.txt
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

// Everything here may be freed while it is still NULL, so one function cleans up after any failure.
typedef struct classifier {
  tn_context *context;
  tn_session *session;
  tn_samples *samples;
  tn_tensor *labels, *scores;
} classifier;

static tn_status compute_scores(classifier *self, const char *model, const char *picture) {
  tn_status status = tn_session_open(self->context, model, NULL, &self->session);
  if (status) return status;
  if (tn_session_output_count(self->session) != 1)
    return tn_fail(TN_BAD_MODEL, "a classifier has one output");

  // The size, the channels and the layout follow the model. A model trained on ImageNet also
  // wants .image.mean = {3, {0.485, 0.456, 0.406}} and .image.std = {3, {0.229, 0.224, 0.225}}.
  tn_samples_options options = {
      .inputs = &picture, .input_count = 1, .image.resize = TN_RESIZE_CROP};
  status = tn_samples_open(self->context, self->session, &options, &self->samples);
  if (status) return status;
  const tn_sample *sample;
  status = tn_samples_next(self->samples, &sample);
  if (status) return status;
  if (sample->error) return tn_fail(TN_BAD_INPUT, "%s", sample->error);

  return tn_session_run(self->session, sample->inputs, &self->scores, NULL);
}

static tn_status print_best(const tn_tensor *scores, const tn_tensor *labels) {
  size_t count = tn_tensor_count(labels);
  if (tn_tensor_type(scores) != TN_FLOAT32 || tn_tensor_count(scores) != count)
    return tn_fail(TN_BAD_INPUT,
                   "%zu labels need as many float32 scores; the model gives %zu of %s", count,
                   tn_tensor_count(scores), tn_dtype_name(tn_tensor_type(scores)));
  const float *values = tn_tensor_data(scores);
  const tn_bytes *names = tn_tensor_data(labels);
  size_t best = 0;
  for (size_t i = 1; i < count; i++)
    if (values[i] > values[best]) best = i;
  printf("%s (class %zu, score %g)\n", names[best].data, best, values[best]);
  return NULL;
}

static void free_classifier(classifier *self) {
  tn_tensor_release(self->scores);
  tn_tensor_release(self->labels);
  tn_samples_free(self->samples);
  tn_session_free(self->session);
  tn_context_free(self->context);
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fputs("usage: classify MODEL PICTURE LABELS\n", stderr);
    return 2;
  }
  classifier self = {0};
  tn_status status = tn_context_create(NULL, &self.context);
  if (!status) status = tn_labels_read(self.context, argv[3], &self.labels);
  if (!status) status = compute_scores(&self, argv[1], argv[2]);
  if (!status) status = print_best(self.scores, self.labels);
  free_classifier(&self);
  if (!status) return EXIT_SUCCESS;
  fprintf(stderr, "classify: %s\n", tn_status_message(status));
  tn_status_free(status);
  return EXIT_FAILURE;
}
