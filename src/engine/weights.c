// What a session keeps of the model's constants: packed weights, and copies of the rest.
#include <math.h>

#include "engine/fast.h"
#include "graph/weight.h"
#include "kernels/product_choice.h"
#include "ops/helpers.h"

// output = product * scale + bias, per channel. Folding is done in double precision.
typedef struct affine {
  size_t channels;
  double *scale, *bias;
} affine;

// A constant's values by channel; `values` is NULL if it is anything else.
typedef struct channel_values {
  const tn_unaligned_float *values;
  size_t step;  // 0 if one value serves all channels.
} channel_values;

static tn_status read_channels(tn_plan *plan, const tn_value *value, int channel_axis,
                               size_t channels, channel_values *found) {
  *found = (channel_values){0};
  if (!value->weight || value->weight->type != TN_FLOAT32) return NULL;
  tn_tensor *tensor;
  TN_TRY(tn_weight_borrow(plan->inference->model, value->weight, &tensor));
  bool per_channel = tensor->rank >= channel_axis && tensor->count == channels &&
                     (size_t)tensor->dims[tensor->rank - channel_axis] == channels;
  if (per_channel || tensor->count == 1) *found = (channel_values){tensor->data, per_channel};
  return NULL;
}

static double factor_of(tn_link_kind kind, double y) {
  return kind == TN_LINK_MUL ? y : kind == TN_LINK_DIV ? 1 / y : 1;
}

static tn_status fold_link(tn_plan *plan, const tn_fused_link *link, int channel_axis,
                           affine *folded, bool *done) {
  tn_link_kind kind = link->link.kind;
  const tn_operand *before = tn_known_facts(plan->inference, link->source);
  *done =
      (kind == TN_LINK_ADD || kind == TN_LINK_SUB || kind == TN_LINK_MUL || kind == TN_LINK_DIV) &&
      before->rank >= 0 && before->rank == tn_known_facts(plan->inference, link->output)->rank;
  channel_values operand = {&link->link.alpha, 0};
  if (*done && link->operand)
    TN_TRY(read_channels(plan, link->operand, channel_axis, folded->channels, &operand));
  *done = *done && operand.values;
  // An extreme scale could take the weights out of float32's range, where the results are not.
  for (size_t c = 0; *done && c < folded->channels; c++) {
    double y = operand.values[c * operand.step];
    double scale = fabs(folded->scale[c] * factor_of(kind, y));
    *done = isfinite(y) && scale < 0x1p50 && (scale > 0x1p-50 || scale == 0);
  }
  for (size_t c = 0; *done && c < folded->channels; c++) {
    double y = operand.values[c * operand.step];
    double factor = factor_of(kind, y);
    folded->scale[c] *= factor;
    folded->bias[c] = folded->bias[c] * factor + (kind == TN_LINK_ADD   ? y
                                                  : kind == TN_LINK_SUB ? -y
                                                                        : 0);
  }
  return NULL;
}

static tn_status fold_followers(tn_plan *plan, tn_group *group, const tn_weight_form *form,
                                affine *folded) {
  const tn_value *bias = form->bias_scale != 0 ? tn_node_input(group->head->node, 2) : NULL;
  if (bias) {
    channel_values given;
    TN_TRY(read_channels(plan, bias, 1, folded->channels, &given));
    if (!given.values) return NULL;
    for (size_t c = 0; c < folded->channels; c++)
      folded->bias[c] = (double)given.values[c * given.step] * form->bias_scale;
  }
  group->bias_is_folded = true;
  for (; group->link_count; group->links++, group->link_count--) {
    bool done;
    TN_TRY(fold_link(plan, group->links, form->channel_axis, folded, &done));
    if (!done) break;
    group->result = group->links->output;
    TN_TRY(tn_add_labels(&plan->arena, &group->labels, group->links->node));
  }
  return NULL;
}

// As floats, or NULL if every value is `neutral`.
static tn_status keep_factors(tn_arena *arena, const double *values, size_t count, double neutral,
                              const float **kept) {
  *kept = NULL;
  size_t same = 0;
  while (same < count && values[same] == neutral) same++;
  if (same == count) return NULL;
  float *narrowed;
  TN_TRY(TN_NEW(arena, narrowed, count));
  tn_convert(TN_FLOAT64, values, TN_FLOAT32, narrowed, count);
  *kept = narrowed;
  return NULL;
}

static tn_status request_packing(tn_plan *plan, const tn_packed_weight *wanted, size_t channels,
                                 const tn_packed_weight **packed) {
  const tn_packing *packing = &wanted->packing;
  const uintptr_t form[] = {(uintptr_t)wanted->weight,
                            (uintptr_t)packing->kernel,
                            packing->columns,
                            packing->one_panel,
                            (uintptr_t)packing->layout.column_stride,
                            packing->layout.outer_count,
                            packing->layout.inner_count,
                            packing->layout.period};
  size_t scale_size = wanted->scale ? channels * sizeof(float) : 0;
  char *key;
  TN_TRY(TN_NEW(&plan->arena, key, sizeof form + scale_size));
  memcpy(key, form, sizeof form);
  if (scale_size) memcpy(key + sizeof form, wanted->scale, scale_size);
  *packed = tn_map_get(&plan->packed_by_form, key, sizeof form + scale_size);
  if (*packed) return NULL;
  tn_packed_weight *added;
  TN_TRY(tn_arena_copy(&plan->arena, wanted, sizeof *wanted, &added));
  TN_APPEND(&plan->arena, plan->packed, added);
  *packed = added;
  return tn_map_put(&plan->arena, &plan->packed_by_form, key, sizeof form + scale_size, added);
}

// The rows of each product, or 0 if they depend on the inputs' sizes.
static size_t count_rows(const tn_plan *plan, const tn_group *group, const tn_packing *packing) {
  const tn_operand *result = tn_known_facts(plan->inference, group->result);
  if (result->rank < 0) return 0;
  size_t count = 1;
  for (int i = 0; i < result->rank; i++)
    count = tn_dim_is_constant(result->dims[i]) ? tn_size_mul(count, (size_t)result->dims[i]) : 0;
  return count / packing->columns / tn_view_count(&packing->batch);
}

static void choose_kernel(const tn_plan *plan, const tn_group *group, tn_weight_form *form) {
  tn_packing *packing = &form->packing;
  tn_product_outline outline = {.rows = count_rows(plan, group, packing),
                                .columns = packing->columns,
                                .runs = packing->layout.outer_count,
                                .run_length = packing->layout.inner_count,
                                .suits_winograd = form->suits_winograd,
                                .allows_bfloat16 = plan->precision == TN_PRECISION_BF16};
  packing->kernel = tn_choose_product(plan->context->kernels, &outline);
}

tn_status tn_plan_weights(tn_plan *plan, tn_group *group) {
  const tn_value *value = tn_node_input(group->head->node, 1);
  if (!value->weight || value->weight->type != TN_FLOAT32) return NULL;
  // Loading first checks the shape against the data, before anything is sized by it.
  tn_tensor *tensor;
  TN_TRY(tn_weight_borrow(plan->inference->model, value->weight, &tensor));
  tn_view view = tn_view_dense(tensor->rank, tensor->dims);
  tn_weight_form form;
  if (!tensor->count ||
      !group->fast->describe_weights(group->head->params, plan->context->kernels, &view, &form))
    return NULL;
  if (form.takes_any_kernel) choose_kernel(plan, group, &form);
  tn_arena *scratch = &plan->inference->scratch;
  tn_arena_reset(scratch);
  affine folded = {tn_view_count(&form.packing.batch) * form.packing.columns};
  TN_TRY(TN_NEW(scratch, folded.scale, folded.channels));
  TN_TRY(TN_NEW(scratch, folded.bias, folded.channels));
  for (size_t c = 0; c < folded.channels; c++) folded.scale[c] = form.scale;
  if (form.channel_axis) TN_TRY(fold_followers(plan, group, &form, &folded));
  tn_packed_weight wanted = {value->weight, form.packing,
                             tn_are_integers(tensor->data, tensor->count)};
  TN_TRY(keep_factors(&plan->arena, folded.scale, folded.channels, 1, &wanted.scale));
  TN_TRY(keep_factors(&plan->arena, folded.bias, folded.channels, 0, &group->bias));
  return request_packing(plan, &wanted, folded.channels, &group->weights);
}

static size_t packed_bytes(const tn_packed_weight *packed) {
  size_t floats =
      tn_size_mul(tn_view_count(&packed->packing.batch), tn_packed_size(&packed->packing));
  return tn_round_up(tn_size_mul(floats, sizeof(float)), TN_CACHE_LINE);
}

// One block, in the order of use, so that it sits on huge pages and prefetching runs on into the
// next layer's weights.
tn_status tn_pack_weights(tn_plan *plan, int threads) {
  size_t total = 0;
  for (size_t i = 0; i < plan->packed.count; i++)
    total = tn_size_add(total, packed_bytes(plan->packed.items[i]));
  TN_TRY(tn_buffer_create(plan->context, total, &plan->packed_memory));
  tn_status status = NULL;
  size_t done = 0;
  for (size_t i = 0; !status && i < plan->packed.count; i++) {
    tn_packed_weight *packed = plan->packed.items[i];
    packed->data = (float *)(plan->packed_memory->data + done);
    tn_team team =
        tn_pool_borrow(plan->context->pool, packed_bytes(packed) > 1 << 18 ? threads : 1);
    const tn_tensor *source = packed->weight->tensor;
    tn_pack(&packed->packing, team, source->data, packed->scale, packed->data);
    tn_pool_return(team);
    tn_buffer_evict(source->storage, source->data, tn_tensor_bytes(source));
    done += packed_bytes(packed);
    status = tn_report_progress(plan->context, "packing weights", done, total);
  }
  return status;
}

// Every constant gets a slot for its shape. It gets its elements only if a step will read them.
static tn_status keep_constant(tn_plan *plan, const tn_value *value, bool is_read) {
  if (!tn_value_is_constant(value)) return NULL;
  tn_slot *slot = (tn_slot *)plan->values[value->id].constant;
  tn_operand *facts;
  TN_TRY(tn_value_facts(plan->inference, value, &facts));
  if (!slot) {
    TN_TRY(TN_NEW(&plan->arena, slot, 1));
    slot->facts.type = facts->type;
    tn_copy_shape(&slot->facts, facts);
    plan->values[value->id].constant = slot;
  }
  if (!is_read || slot->facts.data) return NULL;
  tn_tensor *tensor = facts->tensor;
  if (value->weight) TN_TRY(tn_weight_detach(plan->inference->model, value->weight, &tensor));
  TN_TRY(tn_arena_adopt_tensor(&plan->arena, tn_tensor_retain(tensor)));
  slot->facts = tn_operand_of(tensor);
  tn_storage *storage;
  TN_TRY(tn_fixed_storage(&plan->arena, tensor->data, &storage));
  tn_slot_place(slot, storage);
  return NULL;
}

static tn_status keep_inputs(tn_plan *plan, const tn_node *node, uint32_t read) {
  for (size_t i = 0; i < node->inputs.count; i++)
    TN_TRY(keep_constant(plan, node->inputs.items[i], tn_mask_has(read, i)));
  return NULL;
}

static tn_status keep_for_group(tn_plan *plan, const tn_group *group) {
  uint32_t packed = (group->weights ? TN_INPUT(1) : 0) | (group->bias_is_folded ? TN_INPUT(2) : 0);
  packed |= group->prepared_inputs;
  if (group->head) TN_TRY(keep_inputs(plan, group->head->node, ~packed));
  for (size_t i = 0; i < group->link_count; i++)
    TN_TRY(keep_inputs(plan, group->links[i].node, TN_ALL_INPUTS));
  return NULL;
}

static tn_status keep_for_segment(tn_plan *plan, const tn_segment *segment) {
  for (size_t i = 0; i < segment->operations.count; i++)
    TN_TRY(keep_inputs(plan, segment->operations.items[i]->node,
                       segment->is_dynamic ? TN_ALL_INPUTS : 0));
  for (size_t i = 0; i < segment->groups.count; i++)
    TN_TRY(keep_for_group(plan, segment->groups.items[i]));
  return NULL;
}

tn_status tn_keep_constants(tn_plan *plan) {
  for (size_t i = 0; i < plan->segments.count; i++)
    TN_TRY(keep_for_segment(plan, plan->segments.items[i]));
  for (size_t i = 0; i < plan->routines.count; i++) {
    const tn_port_list *outputs = &plan->routines.items[i]->graph->outputs;
    for (size_t j = 0; j < outputs->count; j++)
      TN_TRY(keep_constant(plan, outputs->items[j]->value, true));
  }
  return NULL;
}
