#include "report/summary.h"

#include <math.h>

#include "tensor/convert.h"

enum { BLOCK = 1024 };

void tn_summarize_output(tn_output_result *output) {
  const tn_tensor *tensor = output->tensor;
  output->minimum = output->maximum = output->mean = NAN;
  output->non_finite_count = 0;
  if (tn_dtype_classify(tensor->type) == TN_CLASS_OTHER) return;
  double minimum = INFINITY, maximum = -INFINITY, sum = 0;
  for (size_t done = 0; done < tensor->count; done += BLOCK) {
    double values[BLOCK];
    size_t count = TN_MIN(tensor->count - done, BLOCK);
    tn_convert(tensor->type, (const char *)tensor->data + done * tn_dtype_size(tensor->type),
               TN_FLOAT64, values, count);
    for (size_t i = 0; i < count; i++) {
      if (!isfinite(values[i])) {
        output->non_finite_count++;
        continue;
      }
      minimum = TN_MIN(minimum, values[i]);
      maximum = TN_MAX(maximum, values[i]);
      sum += values[i];
    }
  }
  if (output->non_finite_count == tensor->count) return;
  output->minimum = minimum;
  output->maximum = maximum;
  output->mean = sum / (double)(tensor->count - output->non_finite_count);
}

size_t tn_class_count(const tn_tensor *scores) {
  if (!scores->rank || !scores->count || tn_dtype_classify(scores->type) == TN_CLASS_OTHER)
    return 0;
  int axis = scores->rank - 1;
  while (axis > 1 && scores->dims[axis] == 1) axis--;
  return (size_t)scores->dims[axis];
}

static bool beats(double score, double other) {
  return score > other || (isnan(other) && !isnan(score));
}

// An insertion sort that keeps only the best, so most scores cost one comparison.
static void rank_row(const double *scores, size_t count, tn_ranked_class *best, size_t top) {
  for (size_t index = 0; index < count; index++) {
    size_t place = TN_MIN(index, top);
    for (; place && beats(scores[index], best[place - 1].score); place--)
      if (place < top) best[place] = best[place - 1];
    if (place < top) best[place] = (tn_ranked_class){index, scores[index]};
  }
}

tn_status tn_rank_classes(tn_arena *arena, size_t top, const tn_tensor *labels,
                          tn_output_result *output) {
  const tn_tensor *tensor = output->tensor;
  size_t count = tn_class_count(tensor);
  if (!count) return NULL;
  top = TN_MIN(top, count);
  size_t rows = tensor->count / count;
  double *scores;
  tn_ranked_class *classes;
  TN_TRY(TN_NEW(arena, scores, count));
  TN_TRY(TN_NEW(arena, classes, rows * top));
  for (size_t row = 0; row < rows; row++) {
    tn_convert(tensor->type, (const char *)tensor->data + row * count * tn_dtype_size(tensor->type),
               TN_FLOAT64, scores, count);
    rank_row(scores, count, classes + row * top, top);
  }
  for (size_t i = 0; labels && i < rows * top; i++)
    classes[i].label = ((const tn_bytes *)labels->data)[classes[i].index].data;
  output->classes = classes;
  output->row_count = rows;
  output->class_count = top;
  return NULL;
}
