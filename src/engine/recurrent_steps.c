#include "engine/recurrent_steps.h"

#include "engine/product_steps.h"
#include "graph/edit.h"

// The step's places. What the node leaves out lies at address 0.
enum { HISTORY, FINAL, WORK = FINAL + 2, GIVEN, WEIGHTS, LENGTHS, INITIAL, PLACES = INITIAL + 2 };

typedef struct recurrence_state {
  tn_recurrence layer;
  const tn_node *node;
} recurrence_state;

static tn_status run_recurrence(const void *argument, void *const *memory,
                                const tn_step_context *context) {
  const recurrence_state *state = argument;
  const tn_recurrence *layer = &state->layer;
  const tn_recurrence_data data = {.given = memory[GIVEN],
                                   .weights = memory[WEIGHTS],
                                   .work = memory[WORK],
                                   .history = memory[HISTORY],
                                   .lengths = memory[LENGTHS],
                                   .initial = {memory[INITIAL], memory[INITIAL + 1]},
                                   .final = {memory[FINAL], memory[FINAL + 1]}};
  tn_status status = tn_check_sequence_lengths(data.lengths, layer->batch, layer->steps);
  if (status) return tn_explain(status, "%s", tn_node_text(state->node).chars);
  tn_recurrence_run(layer, context->team, &data);
  return NULL;
}

static bool describe_panels(const void *params, const tn_kernels *kernels, const tn_view *panels,
                            tn_weight_form *form) {
  (void)params;
  *form =
      (tn_weight_form){.packing = {.kernel = &kernels->gemm,
                                   .layout = {1, (size_t)panels->dims[2], 0, 1, panels->strides[1]},
                                   .columns = (size_t)panels->dims[1],
                                   .batch = {1, 0, {panels->dims[0]}, {panels->strides[0]}}},
                       .scale = 1};
  return true;
}

static tn_status place_outputs(tn_binder *binder, const tn_node *node, const tn_call *call,
                               tn_region *regions) {
  bool batch_first = ((const tn_recurrence_params *)call->params)->layer.batch_first;
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_value *value = node->outputs.items[i];
    if (!value) continue;
    // Exporters go on to join the directions of each sample, which then takes no copy.
    bool joins = i == HISTORY && !batch_first && !tn_value_is_output(value);
    TN_TRY(tn_bind_output(binder, value,
                          joins ? (tn_axis_order){{0, 2, 1, 3}} : tn_order_row_major(), TN_GAPLESS,
                          &regions[i]));
  }
  return NULL;
}

static tn_status place_inputs(tn_binder *binder, const tn_call *call, tn_region *regions) {
  TN_TRY(tn_arrange_input(binder, call->inputs[TN_RECURRENCE_GIVEN], tn_order_row_major(),
                          &regions[GIVEN]));
  for (size_t i = 0; i < PLACES - LENGTHS; i++) {
    const tn_operand *input = tn_input(call, TN_RECURRENT_LENGTHS + i);
    if (input) TN_TRY(tn_arrange_input(binder, input, tn_order_row_major(), &regions[LENGTHS + i]));
  }
  return NULL;
}

static void describe_layer(const tn_call *call, const tn_view *history, tn_recurrence *layer) {
  const tn_recurrence_params *params = call->params;
  const tn_dim *x = call->inputs[TN_RECURRENT_X]->dims;
  bool batch_first = params->layer.batch_first;
  layer->cell = params->cell;
  layer->steps = (size_t)x[batch_first];
  layer->batch = (size_t)x[!batch_first];
  layer->directions = (size_t)params->layer.directions;
  layer->reverse = params->layer.reverse;
  ptrdiff_t hidden = (ptrdiff_t)params->cell.hidden;
  ptrdiff_t units = params->layer.gates * hidden;
  ptrdiff_t row = params->layer.directions * units;
  const int64_t *y = history->strides;
  if (batch_first) {
    layer->given = (tn_state_strides){row, units, x[1] * row};
    layer->history = (tn_state_strides){y[1], y[2], y[0]};
    layer->state = (tn_state_strides){0, hidden, params->layer.directions * hidden};
  } else {
    layer->given = (tn_state_strides){x[1] * row, units, row};
    layer->history = (tn_state_strides){y[0], y[1], y[2]};
    layer->state = (tn_state_strides){0, x[1] * hidden, hidden};
  }
}

static tn_status bind_recurrence(tn_binder *binder, const tn_group *group, const tn_call *call,
                                 bool *done) {
  tn_storage *absent;
  TN_TRY(tn_fixed_storage(binder->kept, NULL, &absent));
  tn_region regions[PLACES];
  for (size_t i = 0; i < PLACES; i++) regions[i] = (tn_region){absent, TN_FLOAT32, {.rank = -1}};
  TN_TRY(place_inputs(binder, call, regions));
  TN_TRY(place_outputs(binder, group->head->node, call, regions));
  recurrence_state *state;
  TN_TRY(TN_NEW(binder->kept, state, 1));
  state->node = group->head->node;
  tn_recurrence *layer = &state->layer;
  layer->kernels = binder->kernels;
  describe_layer(call, &regions[HISTORY].view, layer);

  const tn_operand *panels = call->inputs[TN_RECURRENCE_PANELS];
  tn_region source = tn_operand_slot(panels)->region;
  source.view = tn_operand_view(panels);
  tn_weight_form form;
  describe_panels(call->params, binder->kernels, &source.view, &form);
  layer->panel_size = tn_packed_size(&form.packing);
  TN_TRY(tn_bind_packed(binder, group, &form.packing, &source, &regions[WEIGHTS]));

  const int64_t dims[] = {(int64_t)layer->directions, (int64_t)layer->batch,
                          (int64_t)tn_cell_work_size(&layer->cell)};
  size_t count;
  TN_TRY(tn_count_elements(3, dims, &count));
  tn_view work = tn_view_dense(3, dims);
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &work, &regions[WORK]));
  regions[WORK].view.rank = -1;

  tn_step *step;
  TN_TRY(tn_add_step(binder, "recurrence", run_recurrence, state, &step));
  for (size_t i = 0; i < PLACES; i++)
    TN_TRY((i <= WORK ? tn_step_writes : tn_step_reads)(binder, step, &regions[i]));
  *done = true;
  return NULL;
}

const tn_fast_operator tn_recurrent_steps[] = {
    {TN_RECURRENCE, bind_recurrence, .describe_weights = describe_panels,
     .domain = TN_ENGINE_DOMAIN},
    {0},
};
