// Works out from a model's input what picture it takes, and says so in words.
#include <math.h>
#include <string.h>

#include "files/image_input.h"

static const struct {
  const char *name, *effect;
} resizes[] = {
    [TN_RESIZE_STRETCH] = {"stretch", "stretched to"},
    [TN_RESIZE_CROP] = {"crop", "scaled and cropped to"},
    [TN_RESIZE_LETTERBOX] = {"letterbox", "letterboxed to"},
    [TN_RESIZE_KEEP_ASPECT] = {"keep-aspect", "scaled in proportion to"},
};

tn_status tn_resize_from_name(const char *name, tn_resize *resize) {
  tn_text names = {0};
  for (size_t i = 0; i < TN_COUNT_OF(resizes); i++) {
    if (!strcmp(name, resizes[i].name)) {
      *resize = (tn_resize)i;
      return NULL;
    }
    tn_text_add_name(&names, resizes[i].name);
  }
  return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a way to resize; there are %s", name, names.chars);
}

static bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }

// Sets the layout, and the sizes that the model fixes. Any axes before the last three are 1.
static tn_status find_layout(const tn_port_info *input, tn_image_recipe *recipe) {
  static const int64_t all_free[] = {-1, -1, -1};
  recipe->rank = input->rank < 0 ? 4 : input->rank;
  if (recipe->rank < 3 || recipe->rank > TN_MAX_RANK)
    return tn_fail(TN_BAD_INPUT, "input '%s' has rank %d, and a picture needs at least 3",
                   input->name, input->rank);
  const int64_t *dims = input->rank < 0 ? all_free : input->dims + input->rank - 3;
  recipe->channels_last = !is_channel_count(dims[0]) && is_channel_count(dims[2]);
  int64_t channels = dims[recipe->channels_last ? 2 : 0];
  // [batch, 28, 28] is a batch of grey pictures.
  if (channels < 0) channels = recipe->rank == 3 && dims[1] > 0 && dims[2] > 0 ? 1 : 3;
  if (!is_channel_count(channels))
    return tn_fail(TN_BAD_INPUT,
                   "input '%s' has the shape %s, and a picture needs an axis of 1, 3 or 4 channels "
                   "before or after its height and width",
                   input->name, tn_dims_text(input->rank, input->dims).chars);
  recipe->channels = (size_t)channels;
  const int64_t *sides = dims + !recipe->channels_last;
  recipe->height = (size_t)tn_clamp(sides[0], 0, INT32_MAX);
  recipe->width = (size_t)tn_clamp(sides[1], 0, INT32_MAX);
  return NULL;
}

static tn_status choose_side(const char *side, int wanted, size_t *size) {
  if (wanted < 0) return tn_fail(TN_BAD_ARGUMENT, "the %s %d is negative", side, wanted);
  if (wanted && *size && (size_t)wanted != *size)
    return tn_fail(TN_BAD_ARGUMENT, "the model fixes the %s at %zu, and the size given has %d",
                   side, *size, wanted);
  if (wanted) *size = (size_t)wanted;
  return NULL;
}

static tn_status choose_size(tn_image_recipe *recipe) {
  bool fixed_width = recipe->width;
  bool fixed_height = recipe->height;
  TN_TRY(choose_side("width", recipe->options.width, &recipe->width));
  TN_TRY(choose_side("height", recipe->options.height, &recipe->height));
  if (recipe->options.resize != TN_RESIZE_KEEP_ASPECT) return NULL;
  if (fixed_width && fixed_height)
    return tn_fail(TN_BAD_ARGUMENT,
                   "keep-aspect needs a free side, and the model fixes the size at %zux%zu; use "
                   "letterbox or crop",
                   recipe->width, recipe->height);
  if (fixed_width) recipe->height = 0;
  if (fixed_height) recipe->width = 0;
  return NULL;
}

static tn_status check_channel_values(const char *name, const tn_channel_values *given,
                                      size_t channels, bool divides) {
  if (given->count > 1 && given->count != channels)
    return tn_fail(TN_BAD_ARGUMENT, "the %s has %zu values, and the model takes %zu channel%s",
                   name, given->count, channels, channels == 1 ? "" : "s");
  for (size_t i = 0; i < given->count; i++)
    if (!isfinite(given->values[i]) || (divides && given->values[i] == 0))
      return tn_fail(TN_BAD_ARGUMENT, "the %s cannot be %g", name, given->values[i]);
  return NULL;
}

static tn_status check_options(const tn_image_recipe *recipe) {
  const tn_image_options *options = &recipe->options;
  if ((size_t)options->resize >= TN_COUNT_OF(resizes))
    return tn_fail(TN_BAD_ARGUMENT, "%d is not a way to resize", (int)options->resize);
  if (!(options->fill >= 0 && options->fill <= 1))
    return tn_fail(TN_BAD_ARGUMENT, "the fill is %g; expected 0 to 1", options->fill);
  if (tn_dtype_classify(recipe->type) != TN_CLASS_FLOAT &&
      (options->mean.count || options->std.count))
    return tn_fail(TN_BAD_ARGUMENT, "a mean or std needs a floating-point input, and this is %s",
                   tn_dtype_name(recipe->type));
  TN_TRY(check_channel_values("mean", &options->mean, recipe->channels, false));
  return check_channel_values("std", &options->std, recipe->channels, true);
}

static bool holds_pixels(tn_dtype type) {
  tn_dtype_class kind = tn_dtype_classify(type);
  return kind == TN_CLASS_FLOAT || type == TN_UINT8 ||
         (kind != TN_CLASS_OTHER && tn_dtype_bits(type) > 8);
}

tn_status tn_image_recipe_make(const tn_port_info *input, const tn_image_options *options,
                               tn_image_recipe *recipe) {
  *recipe = (tn_image_recipe){.options = *options, .type = input->type};
  if (!holds_pixels(input->type))
    return tn_fail(TN_BAD_INPUT, "input '%s' is %s, which cannot hold a picture's 0 to 255",
                   input->name, tn_dtype_name(input->type));
  TN_TRY(find_layout(input, recipe));
  TN_TRY(check_options(recipe));
  return choose_size(recipe);
}

static void add_size(tn_text *text, const tn_image_recipe *recipe) {
  if (!recipe->width && !recipe->height) {
    tn_text_add(text, "not resized");
    return;
  }
  tn_text_add(text, "%s", resizes[recipe->options.resize].effect);
  if (recipe->width && recipe->height)
    tn_text_add(text, " %s%zux%zu", recipe->options.resize == TN_RESIZE_KEEP_ASPECT ? "fit " : "",
                recipe->width, recipe->height);
  else
    tn_text_add(text, " a %s of %zu", recipe->width ? "width" : "height",
                recipe->width + recipe->height);
  if (recipe->options.resize == TN_RESIZE_LETTERBOX)
    tn_text_add(text, " with fill %g", recipe->options.fill);
  tn_text_add(text, " (antialiased bilinear)");
}

static void add_channel_values(tn_text *text, const char *name, const tn_channel_values *given) {
  if (!given->count) tn_text_add(text, ", no %s", name);
  if (given->count) tn_text_add(text, ", %s", name);
  for (size_t i = 0; i < given->count; i++) tn_text_add(text, " %g", given->values[i]);
}

tn_text tn_image_recipe_text(const tn_image_recipe *recipe) {
  tn_text text = {0};
  add_size(&text, recipe);
  const char *colours = recipe->options.bgr ? "BGR" : "RGB";
  bool real = tn_dtype_classify(recipe->type) == TN_CLASS_FLOAT;
  tn_text_add(&text, ", %s%s, %s%s, %s from 0 to %d", recipe->channels == 1 ? "grey" : colours,
              recipe->channels == 4 ? "A" : "", recipe->rank > 3 ? "N" : "",
              recipe->channels_last ? "HWC" : "CHW", tn_dtype_name(recipe->type), real ? 1 : 255);
  if (real) {
    add_channel_values(&text, "mean", &recipe->options.mean);
    add_channel_values(&text, "std", &recipe->options.std);
  }
  return text;
}
