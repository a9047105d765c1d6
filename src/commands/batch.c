#include "commands/batch.h"

#include <inttypes.h>
#include <string.h>

static tn_status keep_text(tn_arena *arena, const char **text) {
  return *text ? tn_arena_copy(arena, *text, strlen(*text), text) : NULL;
}

tn_status tn_batch_add(tn_batch *batch, const tn_sample *sample) {
  tn_tensor **inputs;
  TN_TRY(TN_NEW(&batch->arena, inputs, batch->reader->input_count));
  for (size_t i = 0; i < batch->reader->input_count; i++) {
    inputs[i] = tn_tensor_retain(sample->inputs[i]);
    TN_TRY(tn_arena_adopt_tensor(&batch->arena, inputs[i]));
  }
  tn_sample kept = {.name = sample->name, .path = sample->path, .inputs = inputs};
  TN_TRY(keep_text(&batch->arena, &kept.name));
  TN_TRY(keep_text(&batch->arena, &kept.path));
  TN_APPEND(&batch->arena, batch->samples, kept);
  return NULL;
}

void tn_batch_clear(tn_batch *batch) {
  tn_arena_reset(&batch->arena);
  memset(&batch->samples, 0, sizeof batch->samples);
}

static bool varies(const tn_batch *batch, size_t input) {
  return !batch->reader->sources[input].constant;
}

static bool has_free_first_axis(const tn_port_info *port) {
  return port->rank < 0 || (port->rank > 0 && port->dims[0] < 0);
}

tn_status tn_batch_check(const tn_batch *batch, const tn_sample *sample, size_t size) {
  if (size < 2 || !sample->name) return NULL;
  for (size_t i = 0; i < batch->reader->input_count; i++) {
    const tn_port_info *input = tn_session_input(batch->reader->session, i);
    if (batch->reader->sources[i].is_state)
      return tn_fail(TN_BAD_ARGUMENT,
                     "cannot run batches of %zu: with a state, each sample needs the one before it",
                     size);
    if (!varies(batch, i) || has_free_first_axis(input)) continue;
    if (!input->rank)
      return tn_fail(TN_BAD_ARGUMENT, "cannot run batches of %zu: input '%s' is a scalar", size,
                     input->name);
    return tn_fail(TN_BAD_ARGUMENT,
                   "cannot run batches of %zu: the model fixes the batch size of input '%s' at "
                   "%" PRId64,
                   size, input->name, input->dims[0]);
  }
  return NULL;
}

static bool can_join(const tn_tensor *a, const tn_tensor *b) {
  return a && b && !tn_dtype_is_container(a->type) && a->rank > 0 && a->type == b->type &&
         a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

bool tn_batch_accepts(const tn_batch *batch, const tn_sample *sample) {
  for (size_t i = 0; batch->samples.count && i < batch->reader->input_count; i++)
    if (varies(batch, i) && !can_join(batch->samples.items[0].inputs[i], sample->inputs[i]))
      return false;
  return true;
}

static size_t first_varying(const tn_batch *batch) {
  size_t input = 0;
  while (input + 1 < batch->reader->input_count && !varies(batch, input)) input++;
  return input;
}

static const char *first_axis_name(const tn_port_info *port) {
  return port->rank > 0 && port->dim_names[0] ? port->dim_names[0] : "";
}

// A constant is repeated if it has the batch axis, as an attention mask does, and otherwise is
// passed as it is, as a sampling rate is.
static bool is_joined(const tn_batch *batch, size_t input) {
  if (varies(batch, input)) return true;
  size_t leader = first_varying(batch);
  const tn_port_info *port = tn_session_input(batch->reader->session, input);
  const tn_port_info *leading_port = tn_session_input(batch->reader->session, leader);
  tn_tensor *const *first = batch->samples.items[0].inputs;
  return port->rank > 0 && has_free_first_axis(port) && first[input]->rank > 0 &&
         first[input]->dims[0] == first[leader]->dims[0] &&
         !strcmp(first_axis_name(port), first_axis_name(leading_port));
}

// A tensor like `model` but for the size of its first axis.
static tn_status create_rows(tn_batch *batch, const tn_tensor *model, int64_t rows,
                             tn_tensor **tensor) {
  int64_t dims[TN_MAX_RANK];
  memcpy(dims, model->dims, sizeof dims);
  dims[0] = rows;
  TN_TRY(tn_tensor_create(batch->reader->context, model->type, model->rank, dims, tensor));
  return tn_arena_adopt_tensor(&batch->arena, *tensor);
}

static int64_t joined_rows(const tn_batch *batch, size_t input) {
  size_t rows = (size_t)batch->samples.items[0].inputs[input]->dims[0];
  return (int64_t)TN_MIN(tn_size_mul(rows, batch->samples.count), INT64_MAX);
}

tn_status tn_batch_join(tn_batch *batch, tn_tensor ***inputs) {
  TN_TRY(TN_NEW(&batch->arena, *inputs, batch->reader->input_count));
  for (size_t i = 0; i < batch->reader->input_count; i++) {
    tn_tensor **joined = &(*inputs)[i];
    *joined = batch->samples.items[0].inputs[i];
    if (!is_joined(batch, i)) continue;
    size_t size = tn_tensor_bytes(*joined);
    TN_TRY(create_rows(batch, *joined, joined_rows(batch, i), joined));
    for (size_t sample = 0; sample < batch->samples.count; sample++)
      memcpy((char *)(*joined)->data + sample * size, batch->samples.items[sample].inputs[i]->data,
             size);
    TN_TRY(tn_tensor_seal(batch->reader->context, *joined));
  }
  return NULL;
}

static tn_status check_divisible(const tn_batch *batch, size_t index, const tn_tensor *output) {
  const tn_port_info *port = tn_session_output(batch->reader->session, index);
  int64_t rows = joined_rows(batch, first_varying(batch));
  // A size that the model fixes matches the batch only by chance.
  bool by_chance = port->rank > 0 && port->dims[0] == rows;
  // Of containers, only ZipMap's sequence of maps is known to have an item for each row.
  bool has_rows = !tn_dtype_is_container(output->type) ||
                  (output->type == TN_SEQUENCE && port->inner && port->inner->type == TN_MAP);
  if (has_rows && output->rank && output->dims[0] == rows && !by_chance) return NULL;
  return tn_fail(TN_BAD_ARGUMENT,
                 "cannot split output '%s' by sample: it is %s %s for a batch of %zu, and needs "
                 "the batch as its first axis; run without batches",
                 port->name, tn_dtype_name(output->type),
                 tn_dims_text(output->rank, output->dims).chars, batch->samples.count);
}

tn_status tn_batch_part(tn_batch *batch, tn_tensor *const *outputs, size_t count, size_t sample,
                        tn_tensor ***parts) {
  TN_TRY(TN_NEW(&batch->arena, *parts, count));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(check_divisible(batch, i, outputs[i]));
    tn_tensor **part = &(*parts)[i];
    TN_TRY(
        create_rows(batch, outputs[i], outputs[i]->dims[0] / (int64_t)batch->samples.count, part));
    size_t size = tn_tensor_bytes(*part);
    memcpy((*part)->data, (const char *)outputs[i]->data + sample * size, size);
    TN_TRY(tn_tensor_seal(batch->reader->context, *part));
  }
  return NULL;
}
