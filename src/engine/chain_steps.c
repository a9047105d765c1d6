#include "engine/chain_steps.h"

#include "ops/helpers.h"

static tn_status run_chain(const void *state, void *const *memory, const tn_step_context *context) {
  tn_map_run(state, context->team, memory);
  return NULL;
}

tn_status tn_add_chain_step(tn_binder *binder, const tn_chain *chain, tn_region *regions,
                            int count) {
  const tn_view *target = &regions[0].view;
  if (!tn_view_count(target)) return NULL;
  tn_axis_order order = tn_view_order(target);
  int inner = target->rank - 1;
  while (inner >= 0 && target->dims[order.axes[inner]] == 1) inner--;
  tn_view views[TN_MAX_STREAMS] = {*target};
  for (int i = 1; i < count; i++) {
    views[i] = tn_view_broadcast(&regions[i].view, target->rank, target->dims);
    int64_t stride = inner < 0 ? 0 : views[i].strides[order.axes[inner]];
    if (stride == 0 || stride == 1) continue;
    // Only the distinct elements are copied.
    regions[i].view = views[i];
    for (int axis = 0; axis < target->rank; axis++)
      if (!views[i].strides[axis]) regions[i].view.dims[axis] = 1;
    TN_TRY(tn_arrange(binder, order, &regions[i]));
    views[i] = tn_view_broadcast(&regions[i].view, target->rank, target->dims);
  }
  tn_map_job *job;
  TN_TRY(TN_NEW(binder->kept, job, 1));
  job->kernels = binder->kernels;
  job->chain = *chain;
  tn_map_init(job, views, count);
  TN_TRY(tn_add_kernel_step(binder, "elementwise", run_chain, job, regions, (size_t)count));
  // Later links read their operands after the first has written.
  bool works_in_place = tn_view_same_layout(&views[1], target);
  for (int i = 2; i < count; i++) works_in_place &= regions[i].storage != regions[1].storage;
  binder->binding->steps.items[binder->binding->steps.count - 1]->works_in_place = works_in_place;
  return NULL;
}

static bool same_shape(const tn_operand *a, const tn_operand *b) {
  return a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

// A result follows the layout of an input as large as itself, so layouts carry through a network.
tn_axis_order tn_follow_layout(const tn_operand *shape, const tn_region *sources, int count) {
  for (int pass = 0; pass < 2; pass++) {
    for (const tn_region *source = sources; source < sources + count; source++) {
      bool is_constant = source->storage->base == TN_BASE_ABSOLUTE;
      if ((pass || !is_constant) && source->view.rank == shape->rank &&
          tn_view_count(&source->view) == tn_operand_count(shape))
        return tn_view_order(&source->view);
    }
  }
  return tn_order_row_major();
}

// A chain can write over its first operand only.
static void put_larger_first(tn_link_kind kind, tn_region *first, tn_region *second) {
  if ((kind != TN_LINK_ADD && kind != TN_LINK_MUL) ||
      tn_view_count(&first->view) >= tn_view_count(&second->view))
    return;
  tn_region smaller = *first;
  *first = *second;
  *second = smaller;
}

// Adds links from `*next` on while they fit and keep the shape of `result`, then adds the step.
static tn_status finish_chain(tn_binder *binder, const tn_value *result, const tn_fused_link **next,
                              size_t available, tn_chain *chain, tn_region *regions, int streams) {
  const tn_operand *shape = &tn_slot_of(binder, result)->facts;
  for (; available && chain->count < TN_MAX_LINKS && streams < TN_MAX_STREAMS;
       available--, ++*next) {
    const tn_fused_link *fused = *next;
    if (!same_shape(shape, &tn_slot_of(binder, fused->output)->facts)) break;
    tn_link *link = &chain->links[chain->count++];
    *link = fused->link;
    if (fused->operand) {
      link->stream = streams++;
      regions[link->stream] = tn_slot_of(binder, fused->operand)->region;
      if (chain->count == 1) put_larger_first(link->kind, &regions[1], &regions[link->stream]);
    }
    TN_TRY(tn_add_labels(binder->kept, &binder->labels, fused->node));
    result = fused->output;
  }
  TN_TRY(tn_bind_output(binder, result, tn_follow_layout(shape, regions + 1, streams - 1),
                        TN_GAPS_BETWEEN_ROWS, &regions[0]));
  return tn_add_chain_step(binder, chain, regions, streams);
}

tn_status tn_bind_links(tn_binder *binder, const tn_fused_link *links, size_t count) {
  for (const tn_fused_link *end = links + count; links < end;) {
    tn_region regions[TN_MAX_STREAMS] = {[1] = tn_slot_of(binder, links->source)->region};
    binder->labels = (tn_label_list){0};
    TN_TRY(finish_chain(binder, links->output, &links, (size_t)(end - links), &(tn_chain){0},
                        regions, 2));
  }
  return NULL;
}

tn_status tn_end_with_chain(tn_binder *binder, const tn_group *group, tn_chain *chain,
                            tn_region *regions, int count) {
  const tn_fused_link *next = group->links;
  size_t own = chain->count;
  // The group's own list is shared between bindings, so it must be copied before it grows.
  binder->labels.capacity = binder->labels.count;
  TN_TRY(finish_chain(binder, group->result, &next, group->link_count, chain, regions, count));
  binder->links_absorbed = chain->count - own;
  return NULL;
}

// Describes a stream to the epilogue, if its view of the result's shape is a plane.
static bool describe_stream(tn_streams *streams, int stream) {
  tn_view rows = streams->regions[stream].view;
  int column = streams->axes.column_axis;
  int64_t column_stride = column < 0 || rows.dims[column] == 1 ? 1 : rows.strides[column];
  if (column >= 0) rows.dims[column] = 1;
  int64_t row_stride;
  if (!tn_view_merged_stride(&rows, streams->axes.batch_rank, rows.rank, &row_stride)) return false;
  streams->epilogue.strides[stream] = row_stride;
  streams->epilogue.repeats[stream] = column_stride == 0;
  return column_stride == 0 || column_stride == 1;
}

tn_status tn_add_bias(tn_binder *binder, const tn_group *group, const tn_operand *bias,
                      tn_streams *streams) {
  if (group->bias_is_folded ? !group->bias : !bias) return NULL;
  int stream = streams->epilogue.bias_stream = streams->epilogue.streams++;
  tn_region *region = &streams->regions[stream];
  if (!group->bias_is_folded) return tn_arrange_input(binder, bias, tn_order_row_major(), region);
  *region = (tn_region){.type = TN_FLOAT32, .view = {.rank = -1}};
  return tn_fixed_storage(binder->kept, group->bias, &region->storage);
}

bool tn_add_link(tn_streams *streams, tn_link link, const tn_region *operand) {
  tn_epilogue *epilogue = &streams->epilogue;
  if (epilogue->chain.count == TN_MAX_LINKS) return false;
  if (operand) {
    if (epilogue->streams == TN_MAX_STREAMS) return false;
    link.stream = epilogue->streams;
    tn_region *region = &streams->regions[link.stream];
    *region = *operand;
    region->view = tn_view_broadcast(&operand->view, streams->shape->rank, streams->shape->dims);
    if (!describe_stream(streams, link.stream)) return false;
    epilogue->streams++;
  }
  tn_epilogue_add(epilogue, link, streams->takes_residual);
  return true;
}

tn_status tn_absorb_links(tn_binder *binder, const tn_group *group, tn_axis_order order,
                          tn_streams *streams) {
  const tn_value *result = group->result;
  // The group's own list is shared between bindings, so it must be copied before it grows.
  binder->labels.capacity = binder->labels.count;
  for (; binder->links_absorbed < group->link_count; binder->links_absorbed++) {
    const tn_fused_link *link = &group->links[binder->links_absorbed];
    if (!same_shape(streams->shape, &tn_slot_of(binder, link->output)->facts) ||
        !tn_add_link(streams, link->link,
                     link->operand ? &tn_slot_of(binder, link->operand)->region : NULL))
      break;
    result = link->output;
    TN_TRY(tn_add_labels(binder->kept, &binder->labels, link->node));
  }
  // With no axis of columns, the innermost axis is one of the rows and must share their stride.
  tn_gaps gaps = streams->axes.column_axis < 0 ? TN_GAPLESS : TN_GAPS_BETWEEN_ROWS;
  TN_TRY(tn_bind_output(binder, result, order, gaps, &streams->regions[0]));
  describe_stream(streams, 0);
  return NULL;
}
