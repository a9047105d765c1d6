// Follows a recipe: decodes a picture, brings it to size and lays its values out in a tensor.
#include "files/image_input.h"

#include <math.h>
#include <string.h>

#include "files/image.h"
#include "tensor/convert.h"

// What becomes of one side: the span that is kept lies at `offset` in a side of `size` pixels.
typedef struct side_placement {
  tn_image_span span;
  size_t size, offset;
} side_placement;

// The scale is `to / from`, kept as integers so that the side which sets it comes out exact.
typedef struct ratio {
  size_t to, from;
} ratio;

// Rounds as torchvision's Resize and CenterCrop do for a crop, and to the nearest pixel otherwise.
static side_placement place_side(size_t length, size_t wanted, ratio scale, tn_resize resize) {
  size_t scaled = wanted ? wanted : length;
  if (resize != TN_RESIZE_STRETCH) {
    size_t half = resize == TN_RESIZE_CROP ? 0 : scale.from / 2;
    scaled = TN_MAX((length * scale.to + half) / scale.from, 1);
  }
  size_t size = wanted && resize != TN_RESIZE_KEEP_ASPECT ? wanted : scaled;
  if (scaled <= size) return (side_placement){{scaled, 0, scaled}, size, (size - scaled) / 2};
  return (side_placement){{scaled, (size_t)nearbyint((double)(scaled - size) / 2), size}, size, 0};
}

static ratio choose_scale(const tn_image_recipe *recipe, const tn_image *image) {
  ratio across = {recipe->width, image->width};
  ratio down = {recipe->height, image->height};
  if (!across.to && !down.to) return (ratio){1, 1};
  if (!across.to || !down.to) return across.to ? across : down;
  bool across_is_larger = across.to * down.from > down.to * across.from;
  return across_is_larger == (recipe->options.resize == TN_RESIZE_CROP) ? across : down;
}

static double channel_value(const tn_channel_values *given, size_t channel, double otherwise) {
  return given->count ? given->values[given->count > 1 ? channel : 0] : otherwise;
}

// Computes the tensor's element for every level that a channel can have, and then for the fill.
static void tabulate_levels(const tn_image_recipe *recipe, size_t channel, unsigned white,
                            double *reals, void *elements) {
  double mean = channel_value(&recipe->options.mean, channel, 0);
  double std = channel_value(&recipe->options.std, channel, 1);
  bool real = tn_dtype_classify(recipe->type) == TN_CLASS_FLOAT;
  for (size_t level = 0; level <= white + 1; level++) {
    double value = level <= white ? (double)level / white : recipe->options.fill;
    reals[level] = real ? (value - mean) / std : round(value * UINT8_MAX);
  }
  tn_convert(TN_FLOAT64, reals, recipe->type, elements, white + 2);
}

static void fill_channel(const tn_image_recipe *recipe, const tn_image *image,
                         side_placement across, side_placement down, size_t channel,
                         const char *levels, char *elements) {
  size_t size = tn_dtype_size(recipe->type);
  size_t stride = size * (recipe->channels_last ? image->channels : 1);
  char *element = elements + channel * size * (recipe->channels_last ? 1 : across.size * down.size);
  bool reversed = recipe->options.bgr && image->channels >= 3 && channel < 3;
  const uint16_t *source = image->pixels + (reversed ? 2 - channel : channel);
  for (size_t y = 0; y < down.size; y++) {
    for (size_t x = 0; x < across.size; x++, element += stride) {
      // Before the picture, these wrap around to large numbers.
      size_t row = y - down.offset;
      size_t column = x - across.offset;
      bool inside = row < image->height && column < image->width;
      size_t level =
          inside ? source[(row * image->width + column) * image->channels] : image->white + 1;
      memcpy(element, levels + level * size, size);
    }
  }
}

static tn_status create_tensor(tn_context *context, const tn_image_recipe *recipe, size_t width,
                               size_t height, tn_tensor **tensor) {
  int64_t dims[TN_MAX_RANK];
  for (int i = 0; i < TN_MAX_RANK; i++) dims[i] = 1;
  int64_t *last = dims + recipe->rank - 3;
  last[recipe->channels_last ? 2 : 0] = (int64_t)recipe->channels;
  last[recipe->channels_last ? 0 : 1] = (int64_t)height;
  last[recipe->channels_last ? 1 : 2] = (int64_t)width;
  return tn_tensor_create(context, recipe->type, recipe->rank, dims, tensor);
}

tn_status tn_image_prepare(tn_context *context, tn_bytes file, const tn_image_recipe *recipe,
                           tn_arena *arena, tn_tensor **tensor) {
  tn_image image;
  TN_TRY(tn_image_decode(context, file, recipe->channels, TN_IMAGE_UPRIGHT, arena, &image));
  ratio scale = choose_scale(recipe, &image);
  side_placement across = place_side(image.width, recipe->width, scale, recipe->options.resize);
  side_placement down = place_side(image.height, recipe->height, scale, recipe->options.resize);
  TN_TRY(create_tensor(context, recipe, across.size, down.size, tensor));
  TN_TRY(tn_arena_adopt_tensor(arena, *tensor));
  TN_TRY(tn_image_resize(arena, &image, across.span, down.span));

  double *reals;
  char *levels;
  TN_TRY(TN_NEW(arena, reals, image.white + 2));
  TN_TRY(TN_NEW(arena, levels, (image.white + 2) * tn_dtype_size(recipe->type)));
  for (size_t channel = 0; channel < image.channels; channel++) {
    tabulate_levels(recipe, channel, image.white, reals, levels);
    fill_channel(recipe, &image, across, down, channel, levels, (*tensor)->data);
  }
  return NULL;
}
