#include "kernels/lines.h"

// Columns are shared out in stretches of whole cache lines.
enum { COLUMN_STRETCH = 64, LINE_CYCLES = 10 };

enum { ROW_PIECE = 16384, COLUMN_PIECE = 512, SHORTEST_HALVED = 32 };

uint32_t tn_lay_out_lines(const tn_view *shape, tn_axis_order order, uint32_t mask,
                          tn_line_layout *layout) {
  *layout = (tn_line_layout){1, 1, 1};
  uint32_t run = 0;
  for (int i = shape->rank; i--;) {
    uint32_t axis = order.axes[i];
    size_t size = (size_t)shape->dims[axis];
    if (size > 1 && mask >> axis & 1 && layout->outer == 1) {
      run |= 1U << axis;
      layout->length *= size;
    } else {
      *(run ? &layout->outer : &layout->inner) *= size;
    }
  }
  layout->piece = layout->length;
  return run;
}

tn_line_layout tn_lines_along(const tn_view *shape, tn_axis_order order, int axis) {
  size_t length = (size_t)shape->dims[axis];
  size_t inner = (size_t)tn_view_ordered(shape->rank, shape->dims, order).strides[axis];
  return (tn_line_layout){tn_view_count(shape) / (length * inner), length, inner, length};
}

void tn_cut_long_lines(tn_line_layout *layout) {
  size_t piece = layout->inner == 1 ? ROW_PIECE : COLUMN_PIECE;
  if (layout->length >= 2 * piece) layout->piece = piece;
  // Steps share a map out by its rows, and each core should read the rows that it wrote.
  else if (layout->length >= SHORTEST_HALVED && layout->length * layout->inner >= ROW_PIECE &&
           layout->inner > 1)
    layout->piece = tn_divide_up(layout->length, 2);
}

typedef struct visit_job {
  const tn_line_layout *layout;
  size_t pieces;
  tn_line_visitor visit;
  const void *job;
} visit_job;

// The units are [pieces][outer].
static void visit_rows(const void *argument, size_t begin, size_t end) {
  const visit_job *job = argument;
  const tn_line_layout *layout = job->layout;
  while (begin < end) {
    size_t start = begin / layout->outer * layout->piece;
    size_t row = begin % layout->outer;
    tn_lines lines = {TN_MIN(end - begin, layout->outer - row),
                      TN_MIN(layout->piece, layout->length - start), (ptrdiff_t)layout->length};
    job->visit(job->job, &lines, row * layout->length + start, begin);
    begin += lines.count;
  }
}

// The units are [outer][pieces][stretches].
static void visit_columns(const void *argument, size_t begin, size_t end) {
  const visit_job *job = argument;
  const tn_line_layout *layout = job->layout;
  size_t stretches = tn_divide_up(layout->inner, COLUMN_STRETCH);
  while (begin < end) {
    size_t column = begin % stretches * COLUMN_STRETCH;
    size_t piece = begin / stretches % job->pieces;
    size_t matrix = begin / stretches / job->pieces;
    size_t start = piece * layout->piece;
    tn_lines lines = {TN_MIN((end - begin) * COLUMN_STRETCH, layout->inner - column),
                      TN_MIN(layout->piece, layout->length - start), (ptrdiff_t)layout->inner,
                      true};
    job->visit(job->job, &lines, (matrix * layout->length + start) * layout->inner + column,
               (piece * layout->outer + matrix) * layout->inner + column);
    begin += tn_divide_up(lines.count, COLUMN_STRETCH);
  }
}

void tn_visit_lines(const tn_line_layout *layout, tn_team team, double element_cycles,
                    tn_line_visitor visit, const void *job) {
  size_t pieces = tn_line_pieces(layout);
  size_t elements = TN_MIN(layout->piece, layout->length) * TN_MIN(layout->inner, COLUMN_STRETCH);
  tn_parallel_ranges(
      team, pieces * layout->outer * tn_divide_up(layout->inner, COLUMN_STRETCH),
      (double)elements * TN_MAX(element_cycles, TN_MOVED_ELEMENT_CYCLES) + LINE_CYCLES,
      layout->inner == 1 ? visit_rows : visit_columns, &(visit_job){layout, pieces, visit, job});
}
