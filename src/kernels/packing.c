#include "kernels/packing.h"

enum { LINE_FLOATS = TN_CACHE_LINE / sizeof(float) };

size_t tn_count_panels(const tn_gemm_kernel *kernel, size_t columns) {
  if (columns <= kernel->max_columns) return 1;
  return 1 + tn_divide_up(columns - kernel->max_columns, kernel->columns);
}

size_t tn_panel_column(const tn_gemm_kernel *kernel, size_t columns, size_t panel) {
  size_t first = panel * kernel->columns;
  bool is_past_last = panel && first - kernel->columns + kernel->max_columns >= columns;
  return is_past_last ? columns : first;
}

size_t tn_block_depth(const tn_gemm_kernel *kernel, size_t depth) {
  if (depth <= kernel->max_depth) return TN_MAX(depth, 1);
  return tn_round_up(tn_divide_up(depth, tn_divide_up(depth, kernel->max_depth)),
                     kernel->depth_unit);
}

// Where each part of a balance starts, in floats.
typedef struct balance_layout {
  size_t scales, corrections, energies, suitability, end;
} balance_layout;

static balance_layout lay_out_balance(const tn_gemm_kernel *kernel, size_t depth, size_t columns) {
  size_t width = tn_round_up(columns, kernel->lanes);
  balance_layout at = {tn_size_mul(width, depth)};
  at.corrections = tn_size_add(at.scales, width);
  at.energies =
      tn_size_add(at.corrections, width * tn_divide_up(depth, tn_block_depth(kernel, depth)));
  at.suitability = tn_size_add(at.energies, depth);
  at.end = tn_round_up(tn_size_add(at.suitability, 1), LINE_FLOATS);
  return at;
}

tn_balance tn_locate_balance(const tn_gemm_kernel *kernel, size_t depth, size_t columns,
                             float *packed) {
  balance_layout at = lay_out_balance(kernel, depth, columns);
  return (tn_balance){packed + at.scales,         packed + at.corrections,
                      at.corrections - at.scales, tn_block_depth(kernel, depth),
                      packed + at.energies,       packed + at.suitability};
}

size_t tn_packed_size(const tn_packing *packing) {
  const tn_gemm_kernel *kernel = packing->kernel;
  size_t depth = tn_packing_depth(packing);
  if (kernel->balance) return lay_out_balance(kernel, depth, packing->columns).end;
  return tn_size_mul(tn_round_up(packing->columns, kernel->lanes), tn_packed_depth(kernel, depth));
}

typedef struct pack_job {
  const tn_packing *packing;
  const tn_unaligned_float *source;
  const float *scale;
  float *packed;
  size_t panels, size;  // Of each matrix.
} pack_job;

static void pack_panels(const void *argument, size_t begin, size_t end) {
  const pack_job *job = argument;
  const tn_packing *packing = job->packing;
  const tn_gemm_kernel *kernel = packing->kernel;
  size_t depth = tn_packing_depth(packing);
  for (size_t unit = begin; unit < end; unit++) {
    size_t matrix = unit / job->panels;
    size_t first = unit % job->panels * kernel->columns;
    size_t columns = (unit + 1) % job->panels ? kernel->columns : packing->columns - first;
    int64_t position[TN_MAX_RANK];
    const tn_unaligned_float *source =
        job->source + tn_view_seek(&packing->batch, matrix, position);
    float *packed = job->packed + matrix * job->size;
    float *panel = packed + first * tn_packed_depth(kernel, depth);
    tn_pack_source layout = packing->layout;
    layout.first_column = first;
    kernel->pack(&layout, source,
                 job->scale ? job->scale + matrix * packing->columns + first : NULL, columns,
                 panel);
    if (!kernel->balance) continue;
    tn_balance balance = tn_locate_balance(kernel, depth, packing->columns, packed);
    balance.scales += first;
    balance.corrections += first;
    kernel->balance(panel, depth, columns, &balance);
  }
}

void tn_pack(const tn_packing *packing, tn_team team, const tn_unaligned_float *source,
             const float *scale, float *packed) {
  const tn_gemm_kernel *kernel = packing->kernel;
  size_t matrices = tn_view_count(&packing->batch);
  size_t depth = tn_packing_depth(packing);
  pack_job job = {packing,
                  source,
                  scale,
                  packed,
                  packing->one_panel ? 1 : tn_count_panels(kernel, packing->columns),
                  tn_packed_size(packing)};
  for (size_t i = 0; kernel->balance && i < matrices; i++) {
    // Each panel can only lower these.
    tn_balance balance = tn_locate_balance(kernel, depth, packing->columns, packed + i * job.size);
    for (size_t row = 0; row < depth; row++) balance.energies[row] = 1;
    *balance.suitability = 1;
  }
  tn_parallel_ranges(team, matrices * job.panels, 0.5 * (double)job.size / (double)job.panels,
                     pack_panels, &job);
}
