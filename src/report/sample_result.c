// The report of `run`, as text and as JSON.
#include <inttypes.h>
#include <math.h>

#include "report/json.h"
#include "report/printable.h"
#include "report/summary.h"
#include "tensor/convert.h"
#include "tensor/tensor.h"

enum { SHOWN_VALUES = 10 };

static size_t shown_count(const tn_tensor *tensor) {
  bool showable = tensor->type == TN_STRING || tn_dtype_classify(tensor->type) != TN_CLASS_OTHER;
  return showable ? TN_MIN(tensor->count, SHOWN_VALUES) : 0;
}

// Integers are shown exactly, apart from those of uint64 that jansson's int64 cannot hold.
static bool is_exact_integer(const tn_tensor *tensor, size_t index) {
  return tn_dtype_classify(tensor->type) != TN_CLASS_FLOAT &&
         (tensor->type != TN_UINT64 || ((const uint64_t *)tensor->data)[index] <= INT64_MAX);
}

static void write_element(FILE *stream, const tn_tensor *tensor, size_t index) {
  if (tensor->type == TN_STRING)
    tn_write_escaped(stream, ((const tn_bytes *)tensor->data)[index], false);
  else if (is_exact_integer(tensor, index))
    fprintf(stream, "%" PRId64, tn_element_integer(tensor->type, tensor->data, index));
  else
    fprintf(stream, "%g", tn_element_real(tensor->type, tensor->data, index));
}

static void write_values(FILE *stream, int indent, const tn_tensor *tensor) {
  size_t count = shown_count(tensor);
  for (size_t i = 0; i < count; i++) {
    fprintf(stream, i ? ", " : "%*s  values ", indent, "");
    write_element(stream, tensor, i);
  }
  if (count) fputs(count < tensor->count ? ", ...\n" : "\n", stream);
}

static void write_entries(FILE *stream, int indent, const tn_tensor *map) {
  tn_tensor *const *columns = tn_tensor_items(map);
  size_t count = TN_MIN(shown_count(columns[0]), shown_count(columns[1]));
  for (size_t i = 0; i < count; i++) {
    fprintf(stream, i ? ", " : "%*s  entries ", indent, "");
    write_element(stream, columns[0], i);
    fputs(": ", stream);
    write_element(stream, columns[1], i);
  }
  if (count) fputs(count < columns[0]->count ? ", ...\n" : "\n", stream);
}

static void write_classes(FILE *stream, const tn_output_result *output) {
  const tn_ranked_class *entry = output->classes;
  for (size_t row = 0; row < output->row_count; row++) {
    if (output->row_count > 1) fprintf(stream, "  row %zu\n", row);
    fprintf(stream, "  %6s  %12s%s\n", "class", "score", entry->label ? "  label" : "");
    for (size_t place = 0; place < output->class_count; place++, entry++) {
      fprintf(stream, "  %6zu  %12g%s", entry->index, entry->score, entry->label ? "  " : "");
      if (entry->label) tn_write_printable(stream, entry->label);
      fputc('\n', stream);
    }
  }
}

static void write_line(FILE *stream, const char *lead, const char *text) {
  fputs(lead, stream);
  tn_write_printable(stream, text);
  fputc('\n', stream);
}

// A map is shown with the number of its keys as its size.
static tn_shape_info shown_shape(const tn_tensor *tensor) {
  const tn_tensor *sized = tensor->type == TN_MAP ? tn_tensor_items(tensor)[0] : tensor;
  return (tn_shape_info){tensor->type, sized->rank, sized->dims};
}

static bool has_items(const tn_tensor *tensor) {
  return tensor->type == TN_SEQUENCE || tensor->type == TN_OPTIONAL;
}

static tn_output_result summarize_item(const tn_tensor *container, size_t index) {
  tn_output_result item = {.tensor = tn_tensor_items(container)[index]};
  tn_summarize_output(&item);
  return item;
}

static void write_output(FILE *stream, int indent, const tn_output_result *output);

static void write_items(FILE *stream, int indent, const tn_tensor *container) {
  for (size_t i = 0; i < TN_MIN(container->count, SHOWN_VALUES); i++) {
    fprintf(stream, "%*s  item %zu", indent, "", i);
    tn_output_result item = summarize_item(container, i);
    write_output(stream, indent + 2, &item);
  }
  if (container->count > SHOWN_VALUES) fprintf(stream, "%*s  ...\n", indent, "");
}

static void write_output(FILE *stream, int indent, const tn_output_result *output) {
  const tn_tensor *tensor = output->tensor;
  tn_shape_info shape = shown_shape(tensor);
  if (output->name) tn_write_printable(stream, output->name);
  fprintf(stream, "  %s %s", tn_dtype_name(tensor->type),
          tn_dims_text(shape.rank, shape.dims).chars);
  if (!isnan(output->minimum))
    fprintf(stream, "  min %g  max %g  mean %g", output->minimum, output->maximum, output->mean);
  if (output->non_finite_count) fprintf(stream, "  %zu not finite", output->non_finite_count);
  fputc('\n', stream);
  if (output->classes)
    write_classes(stream, output);
  else if (has_items(tensor))
    write_items(stream, indent, tensor);
  else if (tensor->type == TN_MAP)
    write_entries(stream, indent, tensor);
  else
    write_values(stream, indent, tensor);
  if (output->file) write_line(stream, "  saved as ", output->file);
}

static void write_text(FILE *stream, const tn_sample_result *result) {
  if (result->name) write_line(stream, "sample ", result->name);
  if (result->error) write_line(stream, "  failed: ", result->error);
  for (size_t i = 0; i < result->output_count; i++) write_output(stream, 0, &result->outputs[i]);
}

static tn_json_value *element_json(const tn_json_module *json, const tn_tensor *tensor,
                                   size_t index) {
  if (tensor->type == TN_STRING)
    return tn_json_bytes(json, ((const tn_bytes *)tensor->data)[index]);
  if (is_exact_integer(tensor, index))
    return tn_json_integer(json, tn_element_integer(tensor->type, tensor->data, index));
  return tn_json_real(json, tn_element_real(tensor->type, tensor->data, index));
}

static tn_json_value *classes_json(const tn_json_module *json, const tn_output_result *output) {
  tn_json_value *rows = json->pack("[]");
  const tn_ranked_class *entry = output->classes;
  for (size_t row = 0; row < output->row_count; row++) {
    tn_json_value *best = json->pack("[]");
    for (size_t place = 0; place < output->class_count; place++, entry++) {
      tn_json_value *item = json->pack("{sI so}", "class", (long long)entry->index, "score",
                                       tn_json_real(json, entry->score));
      if (entry->label) item = json->set(item, "label", tn_json_text(json, entry->label));
      best = json->append(best, item);
    }
    rows = json->append(rows, best);
  }
  return rows;
}

static tn_json_value *values_json(const tn_json_module *json, const tn_tensor *tensor) {
  tn_json_value *values = json->pack("[]");
  for (size_t i = 0; i < shown_count(tensor); i++)
    values = json->append(values, element_json(json, tensor, i));
  return values;
}

static tn_json_value *output_json(const tn_json_module *json, const tn_output_result *output);

static tn_json_value *add_content(const tn_json_module *json, tn_json_value *object,
                                  const tn_output_result *output) {
  const tn_tensor *tensor = output->tensor;
  if (has_items(tensor)) {
    tn_json_value *items = json->pack("[]");
    for (size_t i = 0; i < TN_MIN(tensor->count, SHOWN_VALUES); i++) {
      tn_output_result item = summarize_item(tensor, i);
      items = json->append(items, output_json(json, &item));
    }
    return json->set(object, "first_items", items);
  }
  if (tensor->type == TN_MAP) {
    object = json->set(object, "first_keys", values_json(json, tn_tensor_items(tensor)[0]));
    return json->set(object, "first_values", values_json(json, tn_tensor_items(tensor)[1]));
  }
  object = json->set(object, "min", tn_json_real(json, output->minimum));
  object = json->set(object, "max", tn_json_real(json, output->maximum));
  object = json->set(object, "mean", tn_json_real(json, output->mean));
  object =
      json->set(object, "non_finite", tn_json_integer(json, (int64_t)output->non_finite_count));
  return json->set(object, "first_values", values_json(json, tensor));
}

static tn_json_value *output_json(const tn_json_module *json, const tn_output_result *output) {
  tn_json_value *object =
      add_content(json, tn_json_shape(json, output->name, shown_shape(output->tensor)), output);
  if (output->classes) object = json->set(object, "top", classes_json(json, output));
  if (output->file) object = json->set(object, "saved_as", tn_json_text(json, output->file));
  return object;
}

static tn_json_value *result_json(const tn_json_module *json, const tn_sample_result *result) {
  tn_json_value *object = json->pack("{}");
  if (result->name) object = json->set(object, "sample", tn_json_text(json, result->name));
  if (result->path) object = json->set(object, "file", tn_json_text(json, result->path));
  if (result->error) return json->set(object, "error", tn_json_text(json, result->error));
  tn_json_value *outputs = json->pack("[]");
  for (size_t i = 0; i < result->output_count; i++)
    outputs = json->append(outputs, output_json(json, &result->outputs[i]));
  return json->set(object, "outputs", outputs);
}

tn_status tn_sample_result_write(const tn_sample_result *result, tn_report_format format,
                                 FILE *stream) {
  if (format == TN_REPORT_TEXT) {
    write_text(stream, result);
    return NULL;
  }
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  return tn_json_write_line(json, result_json(json, result), stream);
}
