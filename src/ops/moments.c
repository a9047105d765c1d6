#include "ops/moments.h"

#include <math.h>

#include "ops/elementwise.h"
#include "ops/reduce.h"

typedef struct measuring {
  const double *lines;
  size_t length;
  bool centered;
  double *means, *variances;
} measuring;

// Two passes, because the mean of the squares less the square of the mean cancels.
static void measure_lines(const void *argument, size_t begin, size_t end) {
  const measuring *job = argument;
  for (size_t line = begin; line < end; line++) {
    size_t first = line * job->length;
    double sum = 0;
    double squares = 0;
    for (size_t i = first; job->centered && i < first + job->length; i++) sum += job->lines[i];
    double mean = job->centered ? sum / (double)job->length : 0;
    for (size_t i = first; i < first + job->length; i++)
      squares += (job->lines[i] - mean) * (job->lines[i] - mean);
    job->means[line] = mean;
    job->variances[line] = squares / (double)job->length;
  }
}

tn_status tn_measure_moments(const tn_call *call, const tn_operand *x, uint32_t axes, bool centered,
                             tn_moments *moments) {
  tn_operand shape = {.type = TN_FLOAT64};
  tn_drop_axes(&shape, x, axes, true);
  size_t count = tn_operand_count(&shape);
  measuring job = {.length = count ? tn_operand_count(x) / count : 0, .centered = centered};
  TN_TRY(tn_gather_lines(call, x, axes, TN_FLOAT64, &job.lines));
  TN_TRY(tn_wide_output(call, &shape, &job.means));
  TN_TRY(tn_wide_output(call, &shape, &job.variances));
  tn_parallel_ranges(call->team, count, 6 * (double)job.length, measure_lines, &job);
  *moments = (tn_moments){shape, shape};
  moments->means.data = job.means;
  moments->spreads.data = job.variances;
  return NULL;
}

void tn_invert_spreads(tn_moments *moments, double epsilon) {
  double *spreads = moments->spreads.data;
  for (size_t i = 0; i < tn_operand_count(&moments->spreads); i++)
    spreads[i] = 1 / sqrt(spreads[i] + epsilon);
}

TN_FORMULA(center_and_scale, real, real, (x - y) * z)
TN_FORMULA(scale_only, real, real, (x * y))
TN_FORMULA(scale_and_shift, real, real, (x * y) + z)

void tn_standardize(const tn_call *call, const tn_operand *x, const tn_moments *moments,
                    const tn_operand *output) {
  if (!tn_operand_count(output)) return;
  tn_apply_formula(call, center_and_scale, TN_FLOAT64,
                   (const tn_operand *[]){x, &moments->means, &moments->spreads}, 3, output);
}

void tn_scale_and_shift(const tn_call *call, const tn_operand *x, const tn_operand *scale,
                        const tn_operand *shift, const tn_operand *output) {
  if (!tn_operand_count(output)) return;
  tn_apply_formula(call, shift ? scale_and_shift : scale_only, TN_FLOAT64,
                   (const tn_operand *[]){x, scale, shift}, shift ? 3 : 2, output);
}
