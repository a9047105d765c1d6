// Scan and SequenceMap: loops over the parts of their inputs.
#include "ops/iteration.h"

typedef struct scan_params {
  tn_iteration loop;
  size_t scanned_inputs;
  tn_int_source input_axes, input_directions, output_axes, output_directions;
  // Opset 8 has the sequence lengths as input 0, and a batch axis in front of everything.
  bool has_batch;
} scan_params;

static tn_status decode_list(const tn_decoder *decoder, const char *name, size_t expected,
                             tn_int_source *list) {
  *list = tn_decode_ints(decoder, name, -1);
  if (!list->count || list->count == expected) return NULL;
  return TN_INVALID("its attribute '%s' has %zu values; expected %zu", name, list->count, expected);
}

static tn_status decode_scan(const tn_decoder *decoder, void *params) {
  scan_params *scan = params;
  const tn_node *node = decoder->node;
  scan->has_batch = decoder->schema->since < 9;
  size_t inputs = node->inputs.count - scan->has_batch;
  int64_t scanned = tn_decode_int(decoder, "num_scan_inputs", 0);
  if (scanned < 1 || (size_t)scanned > inputs || inputs - (size_t)scanned > node->outputs.count)
    return TN_INVALID("it scans %" PRId64 " of %zu inputs and has %zu outputs", scanned, inputs,
                      node->outputs.count);
  scan->scanned_inputs = (size_t)scanned;
  scan->loop.state_count = inputs - scan->scanned_inputs;
  size_t stacks = node->outputs.count - scan->loop.state_count;
  TN_TRY(decode_list(decoder, "scan_input_axes", scan->scanned_inputs, &scan->input_axes));
  TN_TRY(decode_list(decoder, scan->has_batch ? "directions" : "scan_input_directions",
                     scan->scanned_inputs, &scan->input_directions));
  TN_TRY(decode_list(decoder, "scan_output_axes", stacks, &scan->output_axes));
  TN_TRY(decode_list(decoder, "scan_output_directions", stacks, &scan->output_directions));
  return tn_decode_body(decoder, "body", inputs, node->outputs.count, &scan->loop.body);
}

static int64_t item(const tn_int_source *list, size_t index) {
  return list->count ? list->values[index] : 0;
}

// One slice of `whole` along `axis`. It checks that the axis has the size `*length`, or sets that
// if it is -1.
static tn_status describe_slice(const tn_call *call, const tn_operand *whole, int64_t axis,
                                tn_dim *length, tn_operand *slice) {
  *slice = (tn_operand){whole->type, -1};
  if (whole->rank < 0) return NULL;
  int place;
  TN_TRY(tn_normalize_axis(axis, whole->rank, &place));
  if (*length != -1 && tn_dims_differ(*length, whole->dims[place]))
    return TN_INVALID("axis %d of the shape %s is not of size %" PRId64 ", like the other inputs'",
                      place, TN_SHAPE(call, whole), *length);
  if (*length == -1 || !tn_dim_is_constant(*length)) *length = whole->dims[place];
  tn_drop_axes(slice, whole, 1U << place, false);
  return NULL;
}

// `inputs` are the state, then what is scanned. The call's outputs receive the results.
static tn_status infer_sequence(const tn_call *call, const tn_operand *const *inputs,
                                tn_dim *length) {
  const scan_params *scan = call->params;
  size_t states = scan->loop.state_count;
  tn_operand *slices;
  tn_operand *outputs;
  TN_TRY(TN_NEW(call->scratch, slices, scan->loop.body->inputs.count));
  *length = -1;
  for (size_t i = 0; i < scan->scanned_inputs; i++)
    TN_TRY(describe_slice(call, inputs[states + i], item(&scan->input_axes, i), length,
                          &slices[states + i]));
  if (!call->host->infer) return NULL;
  if (*length == -1) *length = tn_dim_fresh(call->symbols, NULL);
  TN_TRY(tn_infer_iterations(call, &scan->loop, inputs, slices, &outputs));
  for (size_t i = states; i < call->output_count; i++)
    TN_TRY(tn_describe_stack(&outputs[i], item(&scan->output_axes, i - states), *length,
                             call->outputs[i]));
  return NULL;
}

static tn_status copy_slice(const tn_call *call, const tn_operand *whole, int axis,
                            int64_t position, tn_tensor **slice) {
  tn_operand shape;
  tn_drop_axes(&shape, whole, 1U << axis, false);
  TN_TRY(tn_tensor_create((tn_context *)call->scratch->context, whole->type, shape.rank, shape.dims,
                          slice));
  size_t run = tn_operand_span(whole, axis + 1, whole->rank) * tn_dtype_size(whole->type);
  for (size_t i = 0, runs = (*slice)->count ? tn_operand_span(whole, 0, axis) : 0; i < runs; i++)
    memcpy((char *)(*slice)->data + i * run,
           (const char *)whole->data + (i * (size_t)whole->dims[axis] + (size_t)position) * run,
           run);
  return tn_tensor_seal(call->scratch->context, *slice);
}

static tn_status run_sequence(const tn_call *call, const tn_operand *const *inputs,
                              int64_t length) {
  const scan_params *scan = call->params;
  size_t states = scan->loop.state_count;
  tn_iterator *iterator;
  TN_TRY(tn_start_iterations(call, &scan->loop, &iterator));
  for (size_t i = 0; i < states; i++) iterator->inputs[i] = tn_tensor_retain(inputs[i]->tensor);
  for (int64_t step = 0; step < length; step++) {
    for (size_t i = 0; i < scan->scanned_inputs; i++) {
      const tn_operand *whole = inputs[states + i];
      tn_tensor_release(iterator->inputs[states + i]);
      TN_TRY(copy_slice(call, whole, tn_axis_of(item(&scan->input_axes, i), whole->rank),
                        item(&scan->input_directions, i) ? length - 1 - step : step,
                        &iterator->inputs[states + i]));
    }
    TN_TRY(tn_iterate(call, iterator));
  }
  for (size_t i = 0; i < call->output_count; i++)
    TN_TRY(i < states ? tn_final_state(call, iterator, i)
                      : tn_stack_output(call, iterator, i, item(&scan->output_axes, i - states),
                                        item(&scan->output_directions, i - states)));
  return NULL;
}

// One sample's inputs, and the size of the batch.
static tn_status describe_sample(const tn_call *call, tn_operand ***sample, tn_dim *batch) {
  size_t count = call->input_count - 1;
  *batch = -1;
  TN_TRY(TN_NEW(call->scratch, *sample, count));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(TN_NEW(call->scratch, (*sample)[i], 1));
    TN_TRY(describe_slice(call, call->inputs[1 + i], 0, batch, (*sample)[i]));
  }
  return NULL;
}

static tn_status infer_scan(const tn_call *call) {
  tn_dim length;
  if (!((const scan_params *)call->params)->has_batch)
    return infer_sequence(call, call->inputs, &length);
  tn_operand **sample;
  tn_dim batch;
  TN_TRY(describe_sample(call, &sample, &batch));
  TN_TRY(infer_sequence(call, (const tn_operand **)sample, &length));
  if (batch == -1) batch = tn_dim_fresh(call->symbols, NULL);
  for (size_t i = 0; call->host->infer && i < call->output_count; i++) {
    tn_operand one = *call->outputs[i];
    TN_TRY(tn_describe_stack(&one, 0, batch, call->outputs[i]));
  }
  return NULL;
}

// Writes a sample's result into the batch's. Steps past the sample's length stay zero.
static tn_status store_sample(const tn_call *call, size_t index, const tn_operand *result,
                              int64_t sample, tn_dim batch, tn_dim length) {
  tn_operand *output = call->outputs[index];
  tn_operand full = tn_without_elements(result);
  if (index >= ((const scan_params *)call->params)->loop.state_count) full.dims[0] = length;
  tn_operand expected;
  TN_TRY(tn_describe_stack(&full, 0, batch, &expected));
  if (!sample) {
    *output = expected;
    TN_TRY(tn_allocate_output(call, index));
    memset(output->data, 0, tn_tensor_bytes(output->tensor));
  }
  if (!tn_tensor_fits(output->tensor, &expected))
    return tn_fail(TN_BAD_INPUT,
                   "its output %zu has another shape in sample %" PRId64 " than in the first",
                   index, sample);
  size_t size = tn_dtype_size(output->type);
  if (batch)
    memcpy((char *)output->data + (size_t)sample * tn_operand_count(&full) * size, result->data,
           tn_operand_count(result) * size);
  return NULL;
}

static tn_status run_batch(const tn_call *call) {
  tn_operand **sample;
  tn_dim batch;
  tn_dim length;
  TN_TRY(describe_sample(call, &sample, &batch));
  TN_TRY(infer_sequence(call, (const tn_operand **)sample, &length));
  const tn_operand *lengths = tn_input(call, 0);
  if (!batch || (lengths && tn_operand_count(lengths) != (size_t)batch))
    return TN_INVALID(
        "its batch of %" PRId64 " is empty, or has another number of sequence lengths", batch);
  tn_operand **results;
  TN_TRY(TN_NEW(call->scratch, results, call->output_count));
  for (size_t i = 0; i < call->output_count; i++) TN_TRY(TN_NEW(call->scratch, results[i], 1));
  tn_call one = *call;
  one.outputs = results;
  one.keeper = call->scratch;
  for (int64_t index = 0; index < batch; index++) {
    int64_t steps = lengths ? ((const int64_t *)lengths->data)[index] : length;
    if (steps < 0 || steps > length)
      return tn_fail(TN_BAD_INPUT, "a sequence length is %" PRId64 "; expected 0 to %" PRId64,
                     steps, length);
    for (size_t i = 0; i + 1 < call->input_count; i++) {
      tn_tensor *slice = NULL;
      tn_status status = copy_slice(call, call->inputs[1 + i], 0, index, &slice);
      if (status) tn_tensor_release(slice);
      TN_TRY(status);
      TN_TRY(tn_arena_adopt_tensor(call->scratch, slice));
      *sample[i] = tn_operand_of(slice);
    }
    TN_TRY(run_sequence(&one, (const tn_operand **)sample, steps));
    for (size_t i = 0; i < call->output_count; i++)
      TN_TRY(store_sample(call, i, results[i], index, batch, length));
  }
  return NULL;
}

static tn_status run_scan(const tn_call *call) {
  const scan_params *scan = call->params;
  if (scan->has_batch) return run_batch(call);
  const tn_operand *first = call->inputs[scan->loop.state_count];
  return run_sequence(call, call->inputs,
                      first->dims[tn_axis_of(item(&scan->input_axes, 0), first->rank)]);
}

static tn_status decode_map(const tn_decoder *decoder, void *params) {
  return tn_decode_body(decoder, "body", decoder->node->inputs.count, decoder->node->outputs.count,
                        &((tn_iteration *)params)->body);
}

static tn_status infer_map(const tn_call *call) {
  const tn_iteration *loop = call->params;
  tn_dim length = tn_container_length(call, call->inputs[0]);
  tn_operand *items;
  tn_operand *outputs;
  TN_TRY(TN_NEW(call->scratch, items, loop->body->inputs.count));
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    bool is_sequence = input->type == TN_SEQUENCE;
    if (is_sequence && input->rank == 1 && tn_dims_differ(input->dims[0], length))
      return TN_INVALID("its sequences have the lengths %" PRId64 " and %" PRId64, length,
                        input->dims[0]);
    items[i] = is_sequence ? tn_describe_item(call, input) : tn_without_elements(input);
  }
  if (!call->host->infer) return NULL;
  TN_TRY(tn_infer_iterations(call, loop, NULL, items, &outputs));
  for (size_t i = 0; i < call->output_count; i++) {
    for (int axis = 0; axis < outputs[i].rank; axis++)
      outputs[i].varying |= (uint32_t)!tn_dim_is_constant(outputs[i].dims[axis]) << axis;
    TN_TRY(tn_describe_container(call, call->outputs[i], TN_SEQUENCE, length, &outputs[i]));
  }
  return NULL;
}

static tn_status run_map(const tn_call *call) {
  tn_iterator *iterator;
  TN_TRY(tn_start_iterations(call, call->params, &iterator));
  int64_t length = call->inputs[0]->dims[0];
  for (int64_t step = 0; step < length; step++) {
    for (size_t i = 0; i < call->input_count; i++) {
      tn_tensor *input = call->inputs[i]->tensor;
      tn_tensor_release(iterator->inputs[i]);
      iterator->inputs[i] =
          tn_tensor_retain(input->type == TN_SEQUENCE ? tn_tensor_items(input)[step] : input);
    }
    TN_TRY(tn_iterate(call, iterator));
  }
  for (size_t i = 0; i < call->output_count; i++) {
    TN_TRY(tn_describe_container(call, call->outputs[i], TN_SEQUENCE, length, NULL));
    TN_TRY(tn_allocate_output(call, i));
    for (size_t step = 0; step < iterator->count; step++)
      tn_tensor_items(call->outputs[i]->tensor)[step] = tn_collected(iterator, step, i);
  }
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Scan", 8), TN_DECODER(decode_scan, scan_params), .infer = infer_scan,
     .run = run_scan, .flags = TN_CONTROL_FLOW},
    {TN_OPERATOR("SequenceMap", 17), TN_DECODER(decode_map, tn_iteration), .infer = infer_map,
     .run = run_map, .flags = TN_CONTROL_FLOW},
};
TN_FAMILY(tn_scan_family, operators);
