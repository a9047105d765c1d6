#include "kernels/recurrent.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"

enum {
  // Samples that share one reading of the weights, while their sums stay in cache.
  MAX_ROWS = 48,
  // With fewer samples than this, a thread would spend its time on reading all the weights.
  MIN_THREAD_ROWS = 4,
  // A cell this small waits on its own results, so the other direction's step comes for free.
  TINY_WEIGHT_BYTES = 8 << 10,
  GATE_VECTOR_CYCLES = 20,
};

// The parts of a row of work, each as long as the blocks. The sums take one for each gate.
enum { EVEN_STATE, ODD_STATE, MEMORY, SUMS };

void tn_plan_cell(tn_cell *cell, const tn_gemm_kernel *kernel) {
  size_t together = cell->kind == TN_CELL_GRU_RESET ? 1 : cell->gates;
  while (together > 1 && (together * kernel->lanes > kernel->max_columns || cell->gates % together))
    together--;
  size_t widest = TN_MAX(kernel->columns / kernel->lanes / together, 1) * kernel->lanes;
  cell->panel_gates = together;
  cell->blocks = tn_divide_up(cell->hidden, widest);
  cell->block_units = tn_round_up(tn_divide_up(cell->hidden, cell->blocks), kernel->lanes);
}

static size_t padded_units(const tn_cell *cell) { return cell->blocks * cell->block_units; }

size_t tn_cell_work_size(const tn_cell *cell) {
  return tn_round_up((SUMS + cell->gates) * padded_units(cell), TN_CACHE_LINE / sizeof(float));
}

typedef struct range {
  size_t begin, end;
} range;

typedef struct layer_job {
  const tn_recurrence *layer;
  const tn_recurrence_data *data;
  size_t work_size, block_panels;
  ptrdiff_t row_offsets[MAX_ROWS];
  size_t parts;  // Of each direction: ranges of samples or, within one step, of blocks.
  size_t step;
  tn_cell_kind phase;
} layer_job;

// What one thread takes through a step.
typedef struct piece {
  size_t direction;
  range samples, blocks;
} piece;

static float *work_of(const layer_job *job, size_t direction, size_t sample, size_t part) {
  return job->data->work + (direction * job->layer->batch + sample) * job->work_size +
         part * padded_units(&job->layer->cell);
}

static ptrdiff_t locate(tn_state_strides strides, size_t step, size_t direction, size_t sample) {
  return (ptrdiff_t)step * strides.step + (ptrdiff_t)direction * strides.direction +
         (ptrdiff_t)sample * strides.sample;
}

static size_t length_of(const layer_job *job, size_t sample) {
  return job->data->lengths ? (size_t)job->data->lengths[sample] : job->layer->steps;
}

static void multiply_states(const layer_job *job, const piece *p, size_t step, tn_cell_kind phase) {
  const tn_recurrence *layer = job->layer;
  const tn_cell *cell = &layer->cell;
  bool is_second = phase == TN_CELL_GRU_CANDIDATE;
  range panels = {is_second ? job->block_panels - 1 : 0,
                  job->block_panels - (phase == TN_CELL_GRU_RESET)};
  float *sums = work_of(job, p->direction, p->samples.begin, SUMS);
  tn_panel_product product = {
      .rows = p->samples.end - p->samples.begin,
      .columns = cell->panel_gates * cell->block_units,
      .a = work_of(job, p->direction, p->samples.begin, is_second ? MEMORY : step % 2),
      .row_offsets = job->row_offsets,
      .runs = &(tn_row_run){0, cell->hidden},
      .run_count = 1,
      .depth = cell->hidden,
      .c_stride = (ptrdiff_t)job->work_size,
      .finish = {.low = -INFINITY, .high = INFINITY}};
  const float *weights =
      job->data->weights + p->direction * cell->blocks * job->block_panels * layer->panel_size;
  for (size_t i = p->blocks.begin; i < p->blocks.end; i++) {
    // Going back and forth starts each step on the weights that are still in cache.
    size_t block = step % 2 ? p->blocks.end - 1 - (i - p->blocks.begin) : i;
    for (size_t j = panels.begin; j < panels.end; j++) {
      size_t panel = block * job->block_panels + j;
      product.next_b = product.b = weights + panel * layer->panel_size;
      product.c = sums + panel * product.columns;
      layer->kernels->gemm.multiply(&product);
    }
  }
}

// Past a sample's length, its state waits and its output is zero.
static void hold_state(const tn_gate_row *row) {
  size_t first = row->first_block * row->cell->block_units;
  size_t end = TN_MIN(row->end_block * row->cell->block_units, row->cell->hidden);
  memcpy(row->next + first, row->previous + first, (end - first) * sizeof(float));
  memset(row->output + first, 0, (end - first) * sizeof(float));
}

static void apply_gates(const layer_job *job, const piece *p, size_t step, tn_cell_kind phase) {
  const tn_recurrence *layer = job->layer;
  size_t time = layer->reverse || p->direction ? layer->steps - 1 - step : step;
  for (size_t sample = p->samples.begin; sample < p->samples.end; sample++) {
    tn_gate_row row = {
        .cell = &layer->cell,
        .first_block = p->blocks.begin,
        .end_block = p->blocks.end,
        .extra = layer->cell.extra[p->direction],
        .given = job->data->given + locate(layer->given, time, p->direction, sample),
        .sums = work_of(job, p->direction, sample, SUMS),
        .previous = work_of(job, p->direction, sample, step % 2),
        .next = work_of(job, p->direction, sample, (step + 1) % 2),
        .memory = work_of(job, p->direction, sample, MEMORY),
        .output = job->data->history + locate(layer->history, time, p->direction, sample)};
    if (time < length_of(job, sample))
      layer->kernels->recurrent->gates[phase](&row);
    else
      hold_state(&row);
  }
}

static void advance(const layer_job *job, piece p, size_t step, tn_cell_kind phase) {
  for (size_t end = p.samples.end; p.samples.begin < end; p.samples.begin = p.samples.end) {
    p.samples.end = TN_MIN(p.samples.begin + MAX_ROWS, end);
    multiply_states(job, &p, step, phase);
    apply_gates(job, &p, step, phase);
  }
}

static tn_cell_kind last_phase(const tn_cell *cell) {
  return cell->kind == TN_CELL_GRU_RESET ? TN_CELL_GRU_CANDIDATE : cell->kind;
}

static range share(size_t total, size_t parts, size_t index) {
  return (range){tn_share_begin(total, parts, index), tn_share_begin(total, parts, index + 1)};
}

// Some samples of one direction, from the first step to the last.
static void run_samples(const void *argument, size_t task) {
  const layer_job *job = argument;
  const tn_cell *cell = &job->layer->cell;
  piece p = {task / job->parts, share(job->layer->batch, job->parts, task % job->parts),
             (range){0, cell->blocks}};
  for (size_t step = 0; step < job->layer->steps; step++)
    for (tn_cell_kind phase = cell->kind; phase <= last_phase(cell); phase++)
      advance(job, p, step, phase);
}

// Some blocks of one direction, for one step.
static void run_blocks(const void *argument, size_t task) {
  const layer_job *job = argument;
  piece p = {task / job->parts, (range){0, job->layer->batch},
             share(job->layer->cell.blocks, job->parts, task % job->parts)};
  advance(job, p, job->step, job->phase);
}

static void run_in_step(layer_job *job, tn_team team) {
  const tn_cell *cell = &job->layer->cell;
  for (job->step = 0; job->step < job->layer->steps; job->step++)
    for (job->phase = cell->kind; job->phase <= last_phase(cell); job->phase++)
      tn_parallel_for(team, job->layer->directions * job->parts, run_blocks, job);
}

// Directions and samples never wait for each other, so threads take those if there are enough.
static void run_steps(layer_job *job, tn_team team) {
  const tn_recurrence *layer = job->layer;
  const tn_cell *cell = &layer->cell;
  size_t vectors = cell->gates * padded_units(cell) / layer->kernels->gemm.lanes;
  double step_cycles = (double)(layer->directions * vectors) *
                       ((double)(cell->hidden * TN_MAX(layer->batch, 2)) / 2 +
                        (double)(layer->batch * GATE_VECTOR_CYCLES));
  size_t threads = (size_t)TN_MAX(team.size, 1);
  size_t by_samples = TN_MIN(tn_task_count(team.size, threads, step_cycles * (double)layer->steps),
                             layer->directions * TN_MAX(layer->batch / MIN_THREAD_ROWS, 1));
  size_t by_blocks =
      TN_MIN(tn_task_count(team.size, threads, step_cycles), layer->directions * cell->blocks);
  job->parts = tn_divide_up(TN_MAX(by_samples, by_blocks), TN_MAX(layer->directions, 1));
  size_t bytes = cell->blocks * job->block_panels * layer->panel_size * sizeof(float);
  if (by_blocks > by_samples)
    run_in_step(job, team);
  else if (by_samples > 1)
    tn_parallel_for(team, layer->directions * job->parts, run_samples, job);
  else if (layer->directions > 1 && bytes <= TINY_WEIGHT_BYTES)
    run_in_step(job, (tn_team){0});
  else
    tn_parallel_for((tn_team){0}, layer->directions, run_samples, job);
}

static void start_states(const layer_job *job, size_t direction, size_t sample) {
  const tn_recurrence *layer = job->layer;
  memset(work_of(job, direction, sample, 0), 0, SUMS * padded_units(&layer->cell) * sizeof(float));
  // As in ONNX Runtime, the last output of an empty sequence is zero, not the initial state.
  for (size_t i = 0; i < 2 && length_of(job, sample); i++)
    if (job->data->initial[i])
      memcpy(work_of(job, direction, sample, i ? MEMORY : EVEN_STATE),
             job->data->initial[i] + locate(layer->state, 0, direction, sample),
             layer->cell.hidden * sizeof(float));
}

static void store_states(const layer_job *job, size_t direction, size_t sample) {
  const tn_recurrence *layer = job->layer;
  for (size_t i = 0; i < 2; i++)
    if (job->data->final[i])
      memcpy(job->data->final[i] + locate(layer->state, 0, direction, sample),
             work_of(job, direction, sample, i ? MEMORY : layer->steps % 2),
             layer->cell.hidden * sizeof(float));
}

void tn_recurrence_run(const tn_recurrence *layer, tn_team team, const tn_recurrence_data *data) {
  layer_job job = {layer, data, tn_cell_work_size(&layer->cell),
                   layer->cell.gates / layer->cell.panel_gates};
  for (size_t i = 0; i < TN_MIN(layer->batch, MAX_ROWS); i++)
    job.row_offsets[i] = (ptrdiff_t)(i * job.work_size);
  for (size_t direction = 0; direction < layer->directions; direction++)
    for (size_t sample = 0; sample < layer->batch; sample++) start_states(&job, direction, sample);
  run_steps(&job, team);
  for (size_t direction = 0; direction < layer->directions; direction++)
    for (size_t sample = 0; sample < layer->batch; sample++) store_states(&job, direction, sample);
}
