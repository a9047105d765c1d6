#include "kernels/sliding.h"

typedef struct sliding_job {
  const tn_sliding *sliding;
  float *streams[TN_MAX_STREAMS];
} sliding_job;

static void run_rows(const void *argument, size_t begin, size_t end) {
  const sliding_job *job = argument;
  const tn_sliding *sliding = job->sliding;
  const tn_window_axis *down = &sliding->down;
  size_t width = (size_t)sliding->across.output;
  tn_window_row row = {
      .across = &sliding->across,
      .channels = sliding->channels,
      .group_channels = sliding->group_channels,
      .group_filters = sliding->group_filters,
      .padded_channels = tn_round_up(sliding->channels, sliding->kernels->gemm.lanes),
      .row_stride = down->dilation * sliding->row_stride,
      .pixel_stride = sliding->pixel_stride,
      .output_stride = sliding->epilogue.strides[TN_SLIDING_OUTPUT],
      .finish = tn_epilogue_finish(&sliding->epilogue, job->streams, 0, 0),
      .count_padding = sliding->count_padding};
  for (size_t index = begin; index < end; index++) {
    int64_t y = (int64_t)index % down->output;
    tn_taps taps = tn_window_taps(down, y);
    row.input_rows = (size_t)(taps.end - taps.first);
    row.input =
        job->streams[TN_SLIDING_INPUT] + (int64_t)index / down->output * sliding->batch_stride;
    if (row.input_rows) {
      row.input += (tn_window_origin(down, y) + taps.first * down->dilation) * sliding->row_stride;
      if (sliding->group_channels)
        row.weights =
            job->streams[TN_SLIDING_WEIGHTS] + (size_t)(taps.first * sliding->across.kernel) *
                                                   row.group_channels * row.padded_channels;
    }
    row.row_divisor = tn_window_divisor(down, y, sliding->count_padding);
    row.output = job->streams[TN_SLIDING_OUTPUT] + (ptrdiff_t)(index * width) * row.output_stride;
    sliding->kernel(&row);
    tn_epilogue_apply_chain(sliding->kernels, &sliding->epilogue, job->streams, index * width, 0,
                            width, sliding->channels);
  }
}

void tn_sliding_run(const tn_sliding *sliding, tn_team team, void *const *streams) {
  sliding_job job = {sliding};
  for (int s = 0; s < sliding->epilogue.streams; s++) job.streams[s] = streams[s];
  double taps = (double)sliding->down.kernel * (double)sliding->across.kernel *
                (double)TN_MAX(sliding->group_channels, 1);
  double element_cycles = taps / (double)sliding->kernels->gemm.lanes +
                          tn_chain_cycles(sliding->kernels, &sliding->epilogue.chain);
  tn_parallel_ranges(team, sliding->batch * (size_t)sliding->down.output,
                     element_cycles * (double)sliding->across.output * (double)sliding->channels,
                     run_rows, &job);
}

typedef struct planar_job {
  const tn_planar_pool *pool;
  const float *input;
  float *output;
} planar_job;

static void pool_planar_rows(const void *argument, size_t begin, size_t end) {
  const planar_job *job = argument;
  job->pool->kernels->pool_planar_rows(job->pool, begin, end, job->input, job->output);
}

void tn_planar_pool_run(const tn_planar_pool *pool, tn_team team, const float *input,
                        float *output) {
  tn_parallel_ranges(team, pool->batch * pool->channels * (size_t)pool->down.output,
                     (double)pool->across.input * TN_MOVED_ELEMENT_CYCLES, pool_planar_rows,
                     &(planar_job){pool, input, output});
}
