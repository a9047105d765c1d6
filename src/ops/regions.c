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
  int64_t size;  // Of the image.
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
  *found = (line){found->index, found->total + weight, TN_MIN(found->least, weight),
                  TN_MAX(found->most, weight)};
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

typedef struct region_job {
  const tn_call *call;
  bool aligns, reads_floats;  // Otherwise `x` and `y` are doubles.
  const void *x;
  void *y;
  const double *regions;
  size_t channels, plane, bins;
  size_t line_room;  // For one region.
  span *spans;       // For each thread, one for each row of bins and then each column.
  line *lines;
} region_job;

// Channels that share the loads of a bin's lines, and hide the latency of each other's sums.
enum { CHANNEL_GROUP = 8 };

#define INLINED static inline __attribute__((always_inline))

// RoiAlign's maximum is over the weighted corners of its samples, not over their sums. ONNX's test
// cases and ONNX Runtime define it so.
INLINED void pool_bin(const region_job *job, const span *rows, const span *columns, size_t from,
                      size_t to, size_t channels, bool largest) {
  bool is_empty = !rows->count || !columns->count;
  double results[CHANNEL_GROUP];
  for (size_t c = 0; c < channels; c++)
    results[c] = largest && !is_empty && !rows->overhangs && !columns->overhangs ? -INFINITY : 0;
  for (const line *row = rows->lines; row < rows->lines + rows->count; row++) {
    for (const line *column = columns->lines; column < columns->lines + columns->count; column++) {
      size_t at = from + (size_t)(row->index * columns->size + column->index);
      double weights[] = {row->least * column->least, row->most * column->most};
      double total = row->total * column->total;
      for (size_t c = 0; c < channels; c++, at += job->plane) {
        double x = job->reads_floats ? ((const float *)job->x)[at] : ((const double *)job->x)[at];
        results[c] = largest ? larger(results[c], x * weights[x > 0]) : results[c] + x * total;
      }
    }
  }
  double scale = largest || is_empty ? 1 : 1 / (rows->samples * columns->samples);
  for (size_t c = 0; c < channels; c++, to += job->bins) {
    if (job->reads_floats)
      ((float *)job->y)[to] = (float)(results[c] * scale);
    else
      ((double *)job->y)[to] = results[c] * scale;
  }
}

INLINED void pool_channels(const region_job *job, const span *spans, size_t from, size_t to,
                           size_t channels) {
  const region_params *params = job->call->params;
  const span *columns = spans + params->bins[0];
  for (const span *row = spans; row < columns; row++) {
    for (const span *column = columns; column < columns + params->bins[1]; column++, to++) {
      if (params->largest || !job->aligns)
        pool_bin(job, row, column, from, to, channels, true);
      else
        pool_bin(job, row, column, from, to, channels, false);
    }
  }
}

static double image_of(const region_job *job, size_t region) {
  return job->aligns ? (double)((const int64_t *)job->call->inputs[2]->data)[region]
                     : job->regions[5 * region];
}

// Returns NULL if the region gives NaN.
static const span *measure_bins(const region_job *job, size_t region, size_t member) {
  const region_params *params = job->call->params;
  const tn_operand *input = job->call->inputs[0];
  const double *corners = job->regions + (job->aligns ? 4 * region : 5 * region + 1);
  double scaled[4];
  for (int i = 0; i < 4; i++) {
    scaled[i] = corners[i] * params->scale;
    if (!(fabs(scaled[i]) < FLT_MAX / 2)) return NULL;
  }
  span *spans = job->spans + member * (size_t)(params->bins[0] + params->bins[1]);
  line *lines = job->lines + member * job->line_room;
  span *next = spans;
  for (int axis = 0; axis < 2; axis++) {
    for (int64_t bin = 0; bin < params->bins[axis]; bin++, lines += next++->count) {
      *next = (span){input->dims[2 + axis], input->type != TN_FLOAT64, lines};
      (job->aligns ? align_span : pool_span)(params, axis, bin, scaled[1 - axis], scaled[3 - axis],
                                             next);
    }
  }
  return spans;
}

static void pool_region(const void *argument, size_t region, int member) {
  const region_job *job = argument;
  const span *spans = measure_bins(job, region, (size_t)member);
  size_t to = region * job->channels * job->bins;
  if (!spans) {
    tn_dtype type = job->reads_floats ? TN_FLOAT32 : TN_FLOAT64;
    for (size_t i = to; i < to + job->channels * job->bins; i++)
      tn_convert(TN_FLOAT64, &(double){NAN}, type, (char *)job->y + i * tn_dtype_size(type), 1);
    return;
  }
  size_t from = (size_t)image_of(job, region) * job->channels * job->plane;
  size_t c = 0;
  for (; c + CHANNEL_GROUP <= job->channels; c += CHANNEL_GROUP)
    pool_channels(job, spans, from + c * job->plane, to + c * job->bins, CHANNEL_GROUP);
  for (; c < job->channels; c++)
    pool_channels(job, spans, from + c * job->plane, to + c * job->bins, 1);
}

static tn_status reserve_spans(region_job *job) {
  const tn_call *call = job->call;
  const region_params *params = call->params;
  size_t threads = (size_t)TN_MAX(call->team.size, 1);
  for (int axis = 0; axis < 2; axis++) {
    int64_t size = call->inputs[0]->dims[2 + axis];
    size_t in_bin = (size_t)(params->samples ? TN_MIN(size, 2 * params->samples) : size);
    job->line_room = tn_size_add(job->line_room, tn_size_mul((size_t)params->bins[axis], in_bin));
  }
  TN_TRY(tn_arena_reserve(call->scratch, job->line_room, threads * sizeof(line), &job->lines));
  return tn_arena_reserve(call->scratch, (size_t)(params->bins[0] + params->bins[1]),
                          threads * sizeof(span), &job->spans);
}

static tn_status run_regions(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  region_job job = {call,
                    tn_input(call, 2) != NULL,
                    input->type == TN_FLOAT32,
                    input->data,
                    output->data,
                    .channels = (size_t)input->dims[1],
                    .plane = tn_operand_span(input, 2, 4),
                    .bins = tn_operand_span(output, 2, 4)};
  TN_TRY(tn_widen_input(call, call->inputs[1], TN_FLOAT64, &job.regions));
  size_t count = (size_t)output->dims[0];
  for (size_t i = 0; i < count; i++)
    if (!(image_of(&job, i) >= 0 && image_of(&job, i) < (double)input->dims[0]))
      return TN_INVALID("its region %zu is in image %g of a batch of %" PRId64, i,
                        image_of(&job, i), input->dims[0]);
  if (!job.reads_floats) {
    TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &job.x));
    TN_TRY(tn_wide_output(call, output, &job.y));
  }
  TN_TRY(reserve_spans(&job));
  bool shares = tn_task_count(call->team.size, count, 20 * (double)tn_operand_count(output)) > 1;
  tn_parallel_members(shares ? call->team : (tn_team){0}, count, pool_region, &job);
  if (!job.reads_floats) tn_narrow_output(output, TN_FLOAT64, job.y);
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
