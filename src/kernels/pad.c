#include "kernels/pad.h"

#include "base/checked.h"
#include "kernels/copy.h"

// A band of rows stays in L1 while its margins are filled.
enum { BAND_BYTES = 16384 };

static bool is_plain(const tn_pad_axis *axis) { return axis->kept == axis->size; }

void tn_pad_init(tn_pad *pad, tn_pad_mode mode, size_t element_size, const tn_view *source,
                 tn_axis_order order, const int64_t *before, const int64_t *after) {
  // Two axes of size 1 make sure of a matrix.
  *pad = (tn_pad){mode, 2, (int64_t)element_size, 1, 0, {{1, 0, 1}, {1, 0, 1}}};
  for (int i = 0; i < source->rank; i++) {
    int axis = order.axes[i];
    int64_t size = source->dims[axis] + (before[axis] + after[axis]);
    int64_t kept = source->dims[axis] + TN_MIN(before[axis], 0);
    kept = kept > 0 ? TN_MAX(kept + TN_MIN(after[axis], 0), 0) : 0;
    tn_pad_axis next = {size, kept ? TN_MAX(before[axis], 0) : 0, kept, source->strides[axis]};
    if (kept) pad->source_offset -= TN_MIN(before[axis], 0) * next.stride;
    if (is_plain(&next) && size == 1) continue;
    tn_pad_axis *last = &pad->axes[pad->rank - 1];
    if (is_plain(last) && is_plain(&next) && last->stride == size * next.stride)
      *last = (tn_pad_axis){last->size * size, 0, last->size * size, next.stride};
    else
      pad->axes[pad->rank++] = next;
  }
  const tn_pad_axis *last = &pad->axes[pad->rank - 1];
  if (pad->rank > 2 && is_plain(last) && last->stride == 1) pad->run = pad->axes[--pad->rank].size;
}

// Outputs in a row that read the source at even steps, or else the constant.
typedef struct stretch {
  int64_t count, offset, step;
  bool is_constant;
} stretch;

static stretch stretch_at(tn_pad_mode mode, const tn_pad_axis *axis, int64_t position) {
  int64_t index = position - axis->before;
  int64_t kept = axis->kept;
  if (index >= 0 && index < kept)
    return (stretch){kept - index, index * axis->stride, axis->stride};
  int64_t margin = index < 0 ? -index : axis->size - position;
  if (mode == TN_PAD_CONSTANT) return (stretch){margin, .is_constant = true};
  if (mode == TN_PAD_EDGE || kept == 1)
    return (stretch){margin, index < 0 ? 0 : (kept - 1) * axis->stride};
  int64_t period = mode == TN_PAD_WRAP ? kept : 2 * (kept - 1);
  index = (index % period + period) % period;
  if (mode == TN_PAD_WRAP || index < kept - 1)
    return (stretch){TN_MIN(margin, kept - index), index * axis->stride, axis->stride};
  return (stretch){TN_MIN(margin, period - index), (period - index) * axis->stride, -axis->stride};
}

typedef struct pad_job {
  const tn_pad *pad;
  char *target;
  const char *source;
  const void *constant;
} pad_job;

static void fill_band(const pad_job *job, char *target, stretch rows) {
  const tn_pad *pad = job->pad;
  const tn_pad_axis *axis = &pad->axes[pad->rank - 1];
  size_t size = (size_t)pad->element_size;
  size_t height = (size_t)rows.count;
  tn_steps to = {axis->size * pad->run, 1};
  for (int64_t column = 0; column < axis->size;) {
    stretch cells = rows.is_constant ? (stretch){axis->size, .is_constant = true}
                                     : stretch_at(pad->mode, axis, column);
    char *first = target + column * pad->run * pad->element_size;
    const char *source = job->source + (rows.offset + cells.offset) * pad->element_size;
    // Cells of several elements go together only if they continue one another.
    if (!cells.is_constant && pad->run > 1 && cells.step != pad->run) cells.count = 1;
    size_t width = (size_t)(cells.count * pad->run);
    if (cells.is_constant)
      tn_copy_matrix(size, height, width, first, to, job->constant, (tn_steps){0});
    else
      tn_copy_matrix(size, height, width, first, to, source,
                     (tn_steps){rows.step, pad->run > 1 ? 1 : cells.step});
    column += cells.count;
  }
}

static int64_t row_bytes(const tn_pad *pad) {
  return pad->axes[pad->rank - 1].size * pad->run * pad->element_size;
}

static void fill_rows(const void *argument, size_t begin, size_t end) {
  const pad_job *job = argument;
  const tn_pad *pad = job->pad;
  const tn_pad_axis *down = &pad->axes[pad->rank - 2];
  int64_t most = TN_MAX(BAND_BYTES / row_bytes(pad), 1);
  for (int64_t row = (int64_t)begin; row < (int64_t)end;) {
    stretch matrix = {0};
    int64_t rest = row / down->size;
    for (int i = pad->rank - 3; i >= 2; rest /= pad->axes[i--].size) {
      stretch found = stretch_at(pad->mode, &pad->axes[i], rest % pad->axes[i].size);
      matrix.offset += found.offset;
      matrix.is_constant |= found.is_constant;
    }
    for (int64_t at = row % down->size; at < down->size && row < (int64_t)end;) {
      stretch rows = stretch_at(pad->mode, down, at);
      rows.count = TN_MIN(TN_MIN(rows.count, most), (int64_t)end - row);
      rows.offset += matrix.offset;
      rows.is_constant |= matrix.is_constant;
      fill_band(job, job->target + row * row_bytes(pad), rows);
      at += rows.count;
      row += rows.count;
    }
  }
}

void tn_pad_run(const tn_pad *pad, tn_team team, void *target, const void *source,
                const void *constant) {
  size_t rows = 1;
  for (int i = 0; i < pad->rank - 1; i++) rows *= (size_t)pad->axes[i].size;
  const char *first = (const char *)source + pad->source_offset * pad->element_size;
  tn_parallel_ranges(team, rows,
                     (double)row_bytes(pad) / sizeof(float) * TN_MOVED_ELEMENT_CYCLES + 4,
                     fill_rows, &(pad_job){pad, target, first, constant});
}
