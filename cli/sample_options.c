#include "sample_options.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "arguments.h"
#include "terminal.h"

static option_values inputs, states, seed, size, resize, fill, mean, std;
static int bgr;

struct poptOption sample_options[] = {
    {"input", 'i', POPT_ARG_ARGV, &inputs, 0,
     "a .npy, .npz or .pb file, a picture, a folder of those, a literal such as 16000 or [1,2,3], "
     "or a spec such as float32(4,5); without any, random data",
     "[NAME=]INPUT"},
    {"state", 0, POPT_ARG_ARGV, &states, 0,
     "feed an output back from one sample to the next, starting at zero", "OUT=IN"},
    {"seed", 0, POPT_ARG_ARGV, &seed, 0, "of the random data (default: 0)", "N"},
    POPT_TABLEEND,
};

struct poptOption picture_options[] = {
    {"size", 0, POPT_ARG_ARGV, &size, 0,
     "N or WIDTHxHEIGHT, where the model leaves it free (default: the picture's)", "SIZE"},
    {"resize", 0, POPT_ARG_ARGV, &resize, 0, "stretch (default), crop, letterbox or keep-aspect",
     "HOW"},
    {"fill", 0, POPT_ARG_ARGV, &fill, 0, "the grey of a letterbox, from 0 (default) to 1", "LEVEL"},
    {"bgr", 0, POPT_ARG_NONE, &bgr, 0, "put blue first", NULL},
    {"mean", 0, POPT_ARG_ARGV, &mean, 0, "subtract this from pixels on a scale of 0 to 1",
     "A[,B,C]"},
    {"std", 0, POPT_ARG_ARGV, &std, 0, "then divide by this; 1/255 gives 0 to 255", "A[,B,C]"},
    POPT_TABLEEND,
};

// 0 unless the text begins with a number of pixels.
static int parse_side(const char **text) {
  if (!isdigit((unsigned char)**text)) return 0;
  char *end;
  long side = strtol(*text, &end, 10);
  *text = end;
  return side <= INT_MAX ? (int)side : 0;
}

static tn_status parse_size(const char *text, tn_image_options *image) {
  const char *next = text;
  image->width = image->height = parse_side(&next);
  if (*next == 'x') {
    next++;
    image->height = parse_side(&next);
  }
  if (!*next && image->width && image->height) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "--size takes N or WIDTHxHEIGHT, such as 640x480, not '%s'",
                 text);
}

static tn_status read_picture_options(tn_image_options *image) {
  image->bgr = bgr;
  if (size) TRY(parse_size(last_value(size), image));
  if (resize) TRY(tn_resize_from_name(last_value(resize), &image->resize));
  TRY(parse_real("--fill", fill, &image->fill));
  TRY(parse_reals("--mean", mean, TN_MAX_CHANNELS, image->mean.values, &image->mean.count));
  return parse_reals("--std", std, TN_MAX_CHANNELS, image->std.values, &image->std.count);
}

tn_status read_sample_options(tn_samples_options *samples) {
  size_t seed_number = 0;
  TRY(parse_count("--seed", seed, 0, SIZE_MAX, &seed_number));
  *samples = (tn_samples_options){.inputs = (const char *const *)inputs,
                                  .input_count = value_count(inputs),
                                  .states = (const char *const *)states,
                                  .state_count = value_count(states),
                                  .seed = seed_number,
                                  .on_note = print_note};
  return read_picture_options(&samples->image);
}
