// Pooling over regions of interest: RoiAlign and MaxRoiPool. A region gives NaN if a coordinate
// is NaN, or so large that a side could overflow float32.
#include <float.h>

#include "ops/functions.h"
#include "ops/helpers.h"

// Arrays over the two axes have the rows' entry first.
typedef struct region_params {
  int64_t bins[2];
  double scale;
  // RoiAlign.
  int64_t samples;  // Along each axis of a bin; 0 for about one per pixel.
  bool largest, half_pixel;
} region_params;

enum { MAX_SAMPLES = 1 << 16 };

static tn_status check_bins(const region_params *params) {
  if (params->bins[0] > 0 && params->bins[1] > 0) return NULL;
  return TN_INVALID("it pools into %" PRId64 " by %" PRId64 " bins", params->bins[0],
                    params->bins[1]);
}

static tn_status decode_roi_align(const tn_decoder *decoder, void *params) {
  static const char *const modes[] = {"avg", "max", NULL};
  // Version 10 has no such attribute, and so takes the first.
  static const char *const coordinates[] = {"output_half_pixel", "half_pixel", NULL};
  int largest;
  int half_pixel;
  TN_TRY(tn_decode_choice(decoder, "mode", modes, &largest));
  TN_TRY(tn_decode_choice(decoder, "coordinate_transformation_mode", coordinates, &half_pixel));
  // torchvision writes -1 for what ONNX calls 0.
  int64_t samples = TN_MAX(tn_decode_int(decoder, "sampling_ratio", 0), 0);
  if (samples > MAX_SAMPLES)
    return tn_fail(TN_OVER_LIMIT, "its sampling_ratio is %" PRId64 "; the limit is %d", samples,
                   MAX_SAMPLES);
  *(region_params *)params = (region_params){
      {tn_decode_int(decoder, "output_height", 1), tn_decode_int(decoder, "output_width", 1)},
      tn_decode_float(decoder, "spatial_scale", 1),
      samples,
      largest,
      half_pixel};
  return check_bins(params);
}

static tn_status decode_roi_pool(const tn_decoder *decoder, void *params) {
  tn_int_source bins = tn_decode_ints(decoder, "pooled_shape", -1);
  if (bins.count != 2) return TN_INVALID("its pooled_shape has %zu values; expected 2", bins.count);
  *(region_params *)params = (region_params){{bins.values[0], bins.values[1]},
                                             tn_decode_float(decoder, "spatial_scale", 1)};
  return check_bins(params);
}

// A region is x1, y1, x2, y2. Its image's index is in input 2 or, without one, before those.
static tn_status infer_regions(const tn_call *call) {
  const region_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  const tn_operand *regions = call->inputs[1];
  TN_TRY(tn_require_rank(call, 0, 4, 4));
  tn_dim count = regions->rank > 0 ? regions->dims[0] : tn_dim_fresh(call->symbols, NULL);
  tn_dim channels = input->rank > 0 ? input->dims[1] : tn_dim_fresh(call->symbols, NULL);
  TN_TRY(tn_require_dims(call, 1, TN_DIMS(count, tn_input(call, 2) ? 4 : 5)));
  TN_TRY(tn_require_dims(call, 2, TN_DIMS(count)));
  tn_copy_shape(
      call->outputs[0],
      &(tn_operand){.rank = 4, .dims = {count, channels, params->bins[0], params->bins[1]}});
  return NULL;
}

// A row or a column that a bin reads: the sum and the extremes of the weights that it is read with.
typedef struct line {
  int64_t index;
  double total, least, most;
} line;

// What a bin reads along one axis. Sampling is separable, so a bin is the product of two of these,
// and costs no more than the pixels that it covers, however large its region.
typedef struct span {
  int64_t size;  // Of the image, and of `lines`.
  bool in_float32;
  line *lines;
  size_t count;
  double samples;
  bool overhangs;  // Some samples are outside the image, where they are 0.
} span;

// Samples come in rising order, so a line that is already listed is one of the last two.
static void add_weight(span *s, int64_t index, double weight) {
  size_t at = s->count;
  while (at && s->lines[at - 1].index >= index) at--;
  if (at == s->count) s->lines[s->count++] = (line){index, 0, weight, weight};
  line *found = &s->lines[at];
  *found = (line){found->index, found->total + weight, fmin(found->least, weight),
                  fmax(found->most, weight)};
}

static double rounded(const span *s, double x) { return s->in_float32 ? (float)x : x; }

// A bin of a whole number of pixels would get another sample from the least excess, so the count is
// worked out in the precision that other runtimes use.
static double count_samples(const region_params *params, int axis, double low, double high,
                            const span *s) {
  if (params->samples) return (double)params->samples;
  double shift = params->half_pixel ? 0.5 : 0;
  double side =
      rounded(s, rounded(s, rounded(s, high) - shift) - rounded(s, rounded(s, low) - shift));
  return fmax(ceil(rounded(s, side / (double)params->bins[axis])), params->half_pixel ? 0 : 1);
}

// Samples within one pixel of the image take the edge's value.
static void align_span(const region_params *params, int axis, int64_t bin, double low, double high,
                       span *s) {
  double length =
      (params->half_pixel ? high - low : fmax(high - low, 1)) / (double)params->bins[axis];
  double start = low - (params->half_pixel ? 0.5 : 0) + (double)bin * length + fmin(length, 0);
  double size = (double)s->size;
  s->samples = count_samples(params, axis, low, high, s);
  double step = fabs(length) / fmax(s->samples, 1);
  // Samples that follow the bin's length are over half a pixel apart, so few can be in the image.
  bool many = !params->samples && s->samples > 1 && step > 0;
  double skipped = many ? tn_clamp_real(floor((-2 - start) / step), 0, s->samples) : 0;
  int64_t tried = (int64_t)fmin(s->samples - skipped, many ? 2 * size + 10 : s->samples);
  int64_t inside = 0;
  for (int64_t i = 0; s->size && i < tried; i++) {
    double x = start + (skipped + (double)i + 0.5) * step;
    // A sample this close to a limit was meant to be on it.
    if (!((float)x >= -1 && (float)x <= (float)size)) continue;
    x = tn_clamp_real(x, 0, size - 1);
    int64_t before = (int64_t)x;
    add_weight(s, before, 1 - (x - (double)before));
    add_weight(s, TN_MIN(before + 1, s->size - 1), x - (double)before);
    inside++;
  }
  s->overhangs = (double)inside < s->samples;
}

// The edges are rounded in float32, as they were when the networks that use this were trained.
static void pool_span(const region_params *params, int axis, int64_t bin, double low, double high,
                      span *s) {
  double start = roundf((float)low);
  float length = (float)fmax(roundf((float)high) - start + 1, 1) / (float)params->bins[axis];
  double first = fmax(start + floorf((float)bin * length), 0);
  double end = fmin(start + ceilf((float)(bin + 1) * length), (double)s->size);
  if (first < end)
    for (int64_t i = (int64_t)first; i < (int64_t)end; i++) add_weight(s, i, 1);
}

static double larger(double a, double b) { return b > a || isnan(b) ? b : a; }

// RoiAlign's maximum is over the weighted corners of its samples, not over their sums. ONNX's test
// cases and ONNX Runtime define it so.
static double pool_bin(const double *plane, const span *rows, const span *columns, bool largest) {
  if (!rows->count || !columns->count) return 0;
  double result = largest && !rows->overhangs && !columns->overhangs ? -INFINITY : 0;
  for (const line *row = rows->lines; row < rows->lines + rows->count; row++) {
    for (const line *column = columns->lines; column < columns->lines + columns->count; column++) {
      double x = plane[row->index * columns->size + column->index];
      if (largest)
        result =
            larger(result, x * (x > 0 ? row->most * column->most : row->least * column->least));
      else
        result += x * row->total * column->total;
    }
  }
  return largest ? result : result / rows->samples / columns->samples;
}

// `x` is the region's image, and `y` its part of the output.
static void pool_region(const tn_call *call, const double *corners, const double *x, span *spans,
                        double *y) {
  const region_params *params = call->params;
  bool aligns = tn_input(call, 2) != NULL;
  size_t channels = (size_t)call->inputs[0]->dims[1];
  size_t plane = tn_operand_span(call->inputs[0], 2, 4);
  size_t bins = tn_operand_span(call->outputs[0], 2, 4);
  double scaled[4];
  bool finite = true;
  for (int i = 0; i < 4; i++) {
    scaled[i] = corners[i] * params->scale;
    finite &= fabs(scaled[i]) < FLT_MAX / 2;
  }
  int64_t position[2] = {0};
  for (size_t bin = 0; bin < bins; bin++) {
    for (int axis = 0; finite && axis < 2; axis++) {
      spans[axis].count = 0;
      (aligns ? align_span : pool_span)(params, axis, position[axis], scaled[1 - axis],
                                        scaled[3 - axis], &spans[axis]);
    }
    for (size_t c = 0; c < channels; c++)
      y[c * bins + bin] =
          finite ? pool_bin(x + c * plane, &spans[0], &spans[1], params->largest || !aligns) : NAN;
    tn_next_position(2, params->bins, position);
  }
}

static tn_status run_regions(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  const int64_t *indices = tn_input(call, 2) ? call->inputs[2]->data : NULL;
  const double *x;
  const double *region;
  double *y;
  bool in_float32 = input->type != TN_FLOAT64;
  span spans[2] = {{input->dims[2], in_float32}, {input->dims[3], in_float32}};
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &x));
  TN_TRY(tn_widen_input(call, call->inputs[1], TN_FLOAT64, &region));
  TN_TRY(tn_wide_output(call, output, &y));
  for (int i = 0; i < 2; i++) TN_TRY(TN_NEW(call->scratch, spans[i].lines, (size_t)spans[i].size));
  for (size_t i = 0; i < (size_t)output->dims[0]; i++, region += 4) {
    double image = indices ? (double)indices[i] : *region++;
    if (!(image >= 0 && image < (double)input->dims[0]))
      return TN_INVALID("its region %zu is in image %g of a batch of %" PRId64, i, image,
                        input->dims[0]);
    pool_region(call, region, x + (size_t)image * tn_operand_span(input, 1, 4), spans,
                y + i * tn_operand_span(output, 1, 4));
  }
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

#define REGIONS(decoder)                                                          \
  TN_DECODER(decoder, region_params), .infer = infer_regions, .run = run_regions, \
                                      .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("MaxRoiPool", 1), REGIONS(decode_roi_pool)},
    {TN_OPERATOR("RoiAlign", 10), REGIONS(decode_roi_align)},
};
TN_FAMILY(tn_regions_family, operators);
