#include "kernels/overlap.h"

#include <math.h>

typedef struct overlap_job {
  const tn_overlap *overlap;
  float *streams[TN_MAX_STREAMS];
  tn_view lines;  // The output's axes, less the channels and the last.

} overlap_job;

static void update(const tn_overlap *o, tn_link link, tn_plane operand, size_t pixels, float *out,
                   ptrdiff_t stride) {
  o->kernels->apply_link(&link, pixels, o->channels, (tn_plane){out, stride}, operand, out, stride);
}

// `taps` and `pixel` number a tap and an input pixel over the axes before `axis`.
static void add_terms(const overlap_job *job, const int64_t *position, int axis, int64_t taps,
                      int64_t pixel, float *line) {
  const tn_overlap *o = job->overlap;
  const tn_window_axis *a = &o->axes[axis];
  ptrdiff_t stride = o->epilogue.strides[TN_OVERLAP_OUTPUT];
  for (int64_t k = 0; k < a->kernel; k++) {
    int64_t tap = taps * a->kernel + k;
    int64_t origin = k * a->dilation - a->pad_begin;  // Where it falls for the first input.
    if (axis + 1 < o->rank) {
      int64_t distance = position[axis] - origin;
      if (distance >= 0 && distance % a->stride == 0 && distance / a->stride < a->output)
        add_terms(job, position, axis + 1, tap, pixel * a->output + distance / a->stride, line);
      continue;
    }
    int64_t first = TN_MAX((a->stride - 1 - origin) / a->stride, 0);
    int64_t end = TN_MIN((a->input + a->stride - 1 - origin) / a->stride, a->output);
    if (first >= end) continue;
    ptrdiff_t term = tap * o->tap_stride + (pixel * a->output + first) * o->pixel_stride;
    update(o, (tn_link){TN_LINK_ADD},
           (tn_plane){job->streams[TN_OVERLAP_TERMS] + term, o->pixel_stride},
           (size_t)(end - first), line + (origin + first * a->stride) * stride,
           end - first > 1 ? a->stride * stride : 0);
  }
}

static void run_lines(const void *argument, size_t begin, size_t end) {
  static const float zero = 0;
  const overlap_job *job = argument;
  const tn_overlap *o = job->overlap;
  size_t width = (size_t)o->axes[o->rank - 1].input;
  ptrdiff_t stride = o->epilogue.strides[TN_OVERLAP_OUTPUT];
  tn_finish finish = tn_epilogue_finish(&o->epilogue, job->streams, 0, 0);
  tn_plane start = {finish.bias ? finish.bias : &zero, 0, !finish.bias};
  for (size_t index = begin; index < end; index++) {
    int64_t position[TN_MAX_RANK];
    tn_view_seek(&job->lines, index, position);
    float *line = job->streams[TN_OVERLAP_OUTPUT] + (ptrdiff_t)(index * width) * stride;
    update(o, (tn_link){TN_LINK_TAKE}, start, width, line, stride);
    add_terms(job, position + 1, 0, 0, position[0], line);
    if (finish.low != -INFINITY || finish.high != INFINITY)
      update(o, (tn_link){TN_LINK_CLAMP, finish.low, finish.high}, start, width, line, stride);
    tn_epilogue_apply_chain(o->kernels, &o->epilogue, job->streams, index * width, 0, width,
                            o->channels);
  }
}

void tn_overlap_run(const tn_overlap *o, tn_team team, void *const *streams) {
  overlap_job job = {o, .lines = {o->rank, 0, {(int64_t)o->batch}}};
  for (int s = 0; s < o->epilogue.streams; s++) job.streams[s] = streams[s];
  double terms = 1;
  for (int i = 0; i < o->rank; i++) {
    if (i + 1 < o->rank) job.lines.dims[i + 1] = o->axes[i].input;

    terms *= (double)o->axes[i].kernel / (double)o->axes[i].stride;
  }
  double pixel_cycles = 2 * (terms + 1) * (double)tn_divide_up(o->channels, o->kernels->gemm.lanes);
  tn_parallel_ranges(team, tn_view_count(&job.lines),
                     pixel_cycles * (double)o->axes[o->rank - 1].input, run_lines, &job);
}
