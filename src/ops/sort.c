// Operators that put elements in order: TopK and Unique.
#include "ops/indices.h"
#include "ops/ordering.h"

typedef struct top_params {
  int64_t axis;
  int64_t count;  // Unless input 1 gives it.
  bool largest;
} top_params;

static tn_status decode_top(const tn_decoder *decoder, void *params) {
  top_params *top = params;
  *top = (top_params){tn_decode_int(decoder, "axis", -1), tn_decode_int(decoder, "k", 0),
                      tn_decode_int(decoder, "largest", 1) != 0};
  return top->count < 0 ? TN_INVALID("its attribute 'k' is %" PRId64, top->count) : NULL;
}

static tn_status infer_top(const tn_call *call) {
  const top_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis;
  tn_dim count = params->count;
  TN_TRY(tn_normalize_axis(params->axis, input->rank, &axis));
  TN_TRY(tn_input_size(call, 1, 0, &count));
  if (tn_dims_differ(count, input->dims[axis]) && count > input->dims[axis])
    return TN_INVALID("it takes %" PRId64 " elements from axis %d of the shape %s", count, axis,
                      TN_SHAPE(call, input));
  for (size_t i = 0; i < call->output_count; i++) {
    tn_copy_shape(call->outputs[i], input);
    call->outputs[i]->dims[axis] = count;
  }
  return NULL;
}

typedef struct top_job {
  const tn_call *call;
  size_t length, count, inner, lines, tasks, room;
  tn_ranked *rooms;  // One for each thread.
} top_job;

static void pick_lines(const void *argument, size_t task, int member) {
  const top_job *job = argument;
  const tn_operand *input = job->call->inputs[0];
  char *values = job->call->outputs[0]->data;
  int64_t *positions = job->call->outputs[1]->data;
  size_t size = tn_dtype_size(input->type);
  size_t inner = job->inner;
  tn_ranked *best = job->rooms + (size_t)member * job->room;
  size_t end = tn_share_begin(job->lines, job->tasks, task + 1);
  for (size_t i = tn_share_begin(job->lines, job->tasks, task); i < end; i++) {
    const char *line =
        (const char *)input->data + (i / inner * job->length * inner + i % inner) * size;
    tn_select_best(input->type, line, inner, job->length,
                   ((const top_params *)job->call->params)->largest, job->count, best);
    size_t target = i / inner * job->count * inner + i % inner;
    for (size_t j = 0; j < job->count; j++, target += inner) {
      memcpy(values + target * size, line + best[j].position * inner * size, size);
      positions[target] = (int64_t)best[j].position;
    }
  }
}

// The results are sorted whatever the attribute says, which it allows.
static tn_status run_top(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(((const top_params *)call->params)->axis, input->rank);
  top_job job = {call, (size_t)input->dims[axis], (size_t)call->outputs[0]->dims[axis],
                 tn_operand_span(input, axis + 1, input->rank)};
  job.lines = tn_operand_span(input, 0, axis) * job.inner;
  job.tasks = tn_task_count(call->team.size, job.lines,
                            (double)job.lines * ((double)job.length + 100 * (double)job.count));
  job.room =
      tn_round_up(tn_selection_room(job.length, job.count), TN_CACHE_LINE / sizeof(tn_ranked));
  TN_TRY(tn_arena_reserve(call->scratch, tn_size_mul(job.room, (size_t)TN_MAX(call->team.size, 1)),
                          sizeof(tn_ranked), &job.rooms));
  tn_parallel_members(call->team, job.tasks, pick_lines, &job);
  return NULL;
}

typedef struct unique_params {
  tn_slicing slicing;
  bool sorted;
} unique_params;

enum { FIRST_POSITIONS = 1, INVERSE, COUNTS };

static tn_status decode_unique(const tn_decoder *decoder, void *params) {
  ((unique_params *)params)->sorted = tn_decode_int(decoder, "sorted", 1) != 0;
  return tn_decode_slicing(decoder, params);
}

static tn_status infer_unique(const tn_call *call) {
  TN_TRY(tn_infer_selected_slices(call));
  if (call->inputs[0]->rank < 0) {
    for (size_t i = 1; i < call->output_count; i++)
      TN_TRY(tn_set_unknown_dims(call, call->outputs[i], 1));
    return NULL;
  }
  int axis;
  tn_operand input = tn_sliced_input(call, &axis);
  for (size_t i = 1; i < call->output_count; i++) {
    call->outputs[i]->rank = 1;
    call->outputs[i]->dims[0] = (i == INVERSE ? &input : call->outputs[0])->dims[axis];
  }
  return NULL;
}

// Strings or wide numbers as [outer, length, inner]. A complex number's parts count in `inner`.
typedef struct slices {
  void *values;
  tn_dtype wide;
  size_t outer, length, inner;
} slices;

static tn_status load_slices(const tn_call *call, const tn_operand *input, int axis, slices *s) {
  tn_dtype part = tn_dtype_part(input->type);
  size_t count = tn_operand_count(input);
  *s = (slices){input->data, tn_dtype_widest(part), count ? tn_operand_span(input, 0, axis) : 0,
                (size_t)input->dims[axis], tn_operand_span(input, axis + 1, input->rank)};
  if (part == input->type) return tn_widen_input(call, input, s->wide, &s->values);
  s->inner *= 2;
  tn_operand parts = {part, 1, {2 * (int64_t)count}, input->data};
  return tn_widen_input(call, &parts, s->wide, &s->values);
}

static int compare_slices(const void *subject, size_t a, size_t b) {
  const slices *s = subject;
  const tn_bytes *strings = s->values;
  const tn_wide *numbers = s->values;
  for (size_t outer = 0; outer < s->outer; outer++)
    for (size_t i = 0; i < s->inner; i++) {
      size_t left = (outer * s->length + a) * s->inner + i;
      size_t right = (outer * s->length + b) * s->inner + i;
      int order = s->wide == TN_STRING ? tn_compare_strings(strings[left], strings[right])
                                       : tn_compare_wide(s->wide, numbers[left], numbers[right]);
      if (order) return order;
    }
  return 0;
}

// Groups of equal slices.
typedef struct groups {
  size_t count;
  size_t *firsts;   // For each group, its first slice.
  size_t *numbers;  // For each slice, its group.
} groups;

// A merge sort, which is stable and kinder to the cache than a heap. The result is in `order` or
// in `spare`.
static size_t *sort_slices(const slices *s, size_t *order, size_t *spare) {
  for (size_t width = 1; width < s->length; width *= 2) {
    for (size_t next = 0; next < s->length;) {
      size_t middle = TN_MIN(next + width, s->length);
      size_t end = TN_MIN(middle + width, s->length);
      for (size_t left = next, right = middle; next < end; next++) {
        bool takes_left =
            right == end || (left < middle && compare_slices(s, order[left], order[right]) <= 0);
        spare[next] = order[takes_left ? left++ : right++];
      }
    }
    size_t *merged = spare;
    spare = order;
    order = merged;
  }
  return order;
}

static tn_status find_sorted_groups(const tn_call *call, const slices *s, groups *g) {
  size_t *order;
  g->count = 0;
  TN_TRY(TN_NEW(call->scratch, order, s->length));
  TN_TRY(TN_NEW(call->scratch, g->firsts, s->length));
  TN_TRY(TN_NEW(call->scratch, g->numbers, s->length));
  if (s->wide != TN_STRING && s->outer * s->inner == 1) {
    tn_ranked *ranks;
    TN_TRY(tn_arena_reserve(call->scratch, s->length, sizeof *ranks, &ranks));
    tn_select_best(s->wide, s->values, 1, s->length, false, s->length, ranks);
    for (size_t i = 0; i < s->length; i++) order[i] = ranks[i].position;
  } else {
    for (size_t i = 0; i < s->length; i++) order[i] = i;
    // The list of first slices may overwrite the order, since it never gets ahead of it.
    order = sort_slices(s, order, g->firsts);
  }
  for (size_t i = 0; i < s->length; i++) {
    size_t next = order[i];
    if (!g->count || compare_slices(s, g->firsts[g->count - 1], next)) g->firsts[g->count++] = next;
    g->numbers[next] = g->count - 1;
  }
  return NULL;
}

static void number_by_appearance(groups *g, size_t length) {
  size_t seen = 0;
  for (size_t i = 0; i < length; i++) {
    size_t first = g->firsts[g->numbers[i]];
    g->numbers[i] = first == i ? seen++ : g->numbers[first];
  }
  for (size_t i = length; i--;) g->firsts[g->numbers[i]] = i;
}

static tn_status run_unique(const tn_call *call) {
  int axis;
  tn_operand input = tn_sliced_input(call, &axis);
  slices s;
  groups g;
  TN_TRY(load_slices(call, &input, axis, &s));
  TN_TRY(find_sorted_groups(call, &s, &g));
  if (!((const unique_params *)call->params)->sorted) number_by_appearance(&g, s.length);
  for (size_t i = 0; i < call->output_count; i++) {
    if (i != INVERSE) call->outputs[i]->dims[i ? 0 : axis] = (int64_t)g.count;
    TN_TRY(tn_allocate_output(call, i));
    int64_t *list = call->outputs[i]->data;
    for (size_t j = 0; i == FIRST_POSITIONS && j < g.count; j++) list[j] = (int64_t)g.firsts[j];
    for (size_t j = 0; i == INVERSE && j < s.length; j++) list[j] = (int64_t)g.numbers[j];
    for (size_t j = 0; i == COUNTS && j < g.count; j++) list[j] = 0;
    for (size_t j = 0; i == COUNTS && j < s.length; j++) list[g.numbers[j]]++;
  }
  tn_take_slices(call, &input, axis, g.firsts, g.count);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("TopK", 1), TN_DECODER(decode_top, top_params), .infer = infer_top,
     .shape_inputs = TN_INPUT(1), .run = run_top},
    {TN_OPERATOR("Unique", 11), TN_DECODER(decode_unique, unique_params), .infer = infer_unique,
     .run = run_unique, .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_sort_family, operators);
