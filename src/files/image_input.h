// A picture as a model's input: its size, layout and values.
#ifndef TN_FILES_IMAGE_INPUT_H
#define TN_FILES_IMAGE_INPUT_H

#include "tenon/samples.h"
#include "tensor/tensor.h"

// What the options and the model's input together ask of every picture.
typedef struct tn_image_recipe {
  tn_image_options options;
  tn_dtype type;
  int rank;
  size_t channels;
  bool channels_last;
  size_t width, height;  // 0 where it follows from the picture.
} tn_image_recipe;

tn_status tn_image_recipe_make(const tn_port_info *input, const tn_image_options *options,
                               tn_image_recipe *recipe);
tn_text tn_image_recipe_text(const tn_image_recipe *recipe);

// `arena` holds the work in progress, and owns the tensor.
tn_status tn_image_prepare(tn_context *context, tn_bytes file, const tn_image_recipe *recipe,
                           tn_arena *arena, tn_tensor **tensor);

#endif
