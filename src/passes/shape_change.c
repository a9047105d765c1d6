// Giving inputs and outputs the sizes that a user asks for.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "graph/declared.h"
#include "graph/names.h"
#include "passes/interface.h"
#include "passes/passes.h"
#include "passes/shape_declarations.h"

static tn_status parse_size(tn_arena *arena, const char *start, size_t length,
                            tn_size_request *request) {
  for (; length && isspace((unsigned char)*start); length--) start++;
  while (length && isspace((unsigned char)start[length - 1])) length--;
  char *text;
  TN_TRY(tn_arena_copy(arena, start, length, &text));
  *request = (tn_size_request){-1};
  if (!strcmp(text, "_")) return NULL;
  if (!strcmp(text, "-1")) {
    request->name = "?";
    return NULL;
  }
  char *end;
  errno = 0;
  (void)strtod(text, &end);
  if (*end || isalpha((unsigned char)*text)) {
    request->name = text;
    return NULL;
  }
  request->size = strtoll(text, &end, 10);
  if (!*end && !errno && request->size > 0) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "a size is a whole number from 1 up, a name, -1 or _, not '%s'",
                 text);
}

tn_status tn_parse_sizes(tn_arena *arena, const char *text, tn_shape_change *change) {
  tn_size_request *sizes;
  TN_TRY(TN_NEW(arena, sizes, TN_MAX_RANK));
  change->sizes = sizes;
  change->rank = 0;
  for (bool more = *text != '\0'; more; change->rank++) {
    if (change->rank == TN_MAX_RANK)
      return tn_fail(TN_BAD_ARGUMENT, "a shape has at most %d sizes", TN_MAX_RANK);
    size_t length = strcspn(text, ",");
    TN_TRY(parse_size(arena, text, length, &sizes[change->rank]));
    more = text[length] != '\0';
    text += length + more;
  }
  return NULL;
}

typedef struct axis_request {
  tn_port *port;
  int axis;
  tn_size_request wanted;
  tn_declared_dim old;
} axis_request;
typedef TN_LIST(axis_request) request_list;

typedef struct reshaper {
  tn_model *model;
  tn_arena arena;
  request_list inputs, outputs;
  tn_map by_name;  // From the name of a size to the request that takes its place everywhere.
  tn_map faults;   // Those that the model had before.
  tn_size_trace trace;
  tn_relisted_list relisted;
  tn_survey survey;
} reshaper;

static tn_declared_dim *dim_of(const axis_request *request) {
  return request->port->type->tensor->shape->dims.items[request->axis];
}

static void declare(tn_declared_dim *dim, tn_size_request wanted) {
  dim->name = wanted.name;
  dim->size = (tn_optional_int){wanted.name ? 0 : wanted.size, !wanted.name};
}

static bool same_request(tn_size_request a, tn_size_request b) {
  return a.name && b.name ? !strcmp(a.name, b.name) : !a.name && !b.name && a.size == b.size;
}

// Reading the requests.

// Runtimes take sizes of one name to be equal, so one that is only to be free gets its own.
static tn_status own_name(reshaper *r, axis_request *request) {
  const char *name = request->wanted.name;
  if (!name) return NULL;
  if (strcmp(name, "?") != 0)
    return tn_arena_copy(&r->model->arena, name, strlen(name), &request->wanted.name);
  return tn_arena_format(&r->model->arena, &request->wanted.name, "%s_%d",
                         request->port->value->name, request->axis);
}

static tn_status add_request(reshaper *r, request_list *list, axis_request request) {
  if (!request.wanted.name && request.wanted.size < 0) return NULL;
  request.old = *dim_of(&request);
  TN_TRY(own_name(r, &request));
  for (size_t i = 0; i < list->count; i++) {
    if (dim_of(&list->items[i]) != dim_of(&request)) continue;
    if (same_request(list->items[i].wanted, request.wanted)) return NULL;
    return tn_fail(TN_BAD_ARGUMENT, "axis %d of '%s' is given two sizes", request.axis,
                   request.port->value->name);
  }
  TN_APPEND(&r->arena, *list, request);
  return NULL;
}

static tn_status request_shape(reshaper *r, request_list *list, tn_port *port,
                               const tn_shape_change *change) {
  tn_type_detail *tensor = port->type ? port->type->tensor : NULL;
  if (!tensor || (list == &r->inputs && tn_value_is_constant(port->value)))
    return tn_fail(TN_BAD_ARGUMENT, "the shape of '%s' cannot be set: it is %s", change->name,
                   tensor ? "a weight" : tn_declared_text(port->type).chars);
  if (!tensor->shape) {
    TN_TRY(TN_NEW(&r->model->arena, tensor->shape, 1));
    for (size_t axis = 0; axis < change->rank; axis++) {
      TN_APPEND(&r->model->arena, tensor->shape->dims, NULL);
      TN_TRY(TN_NEW(&r->model->arena, tensor->shape->dims.items[axis], 1));
    }
  }
  if (tensor->shape->dims.count != change->rank)
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is %s, so it takes %zu sizes, not %zu", change->name,
                   tn_declared_text(port->type).chars, tensor->shape->dims.count, change->rank);
  for (size_t axis = 0; axis < change->rank; axis++)
    TN_TRY(add_request(r, list, (axis_request){port, (int)axis, change->sizes[axis]}));
  return NULL;
}

// Asks the same of every axis of that name among the ports.
static tn_status request_named(reshaper *r, request_list *list, const char *name,
                               tn_size_request wanted, bool *found) {
  const tn_port_list *ports =
      list == &r->inputs ? &r->model->graph->inputs : &r->model->graph->outputs;
  for (size_t i = 0; i < ports->count; i++) {
    const tn_declared_shape *shape = tn_declared_shape_of(ports->items[i]->type);
    for (size_t axis = 0; shape && ports->items[i]->value && axis < shape->dims.count; axis++) {
      if (strcmp(tn_or_empty(shape->dims.items[axis]->name), name) != 0) continue;
      *found = true;
      TN_TRY(add_request(r, list, (axis_request){ports->items[i], (int)axis, wanted}));
    }
  }
  return NULL;
}

static tn_status offer_size_name(tn_declared_dim *dim, void *nearest) {
  tn_nearest_offer(nearest, dim->name);
  return NULL;
}

static tn_port *port_named(const tn_port_list *ports, const char *name, tn_nearest *nearest) {
  for (size_t i = 0; i < ports->count; i++) {
    const tn_value *value = ports->items[i]->value;
    if (value && !strcmp(value->name, name)) return ports->items[i];
    if (value && !(value->is_input && tn_value_is_constant(value)))
      tn_nearest_offer(nearest, value->name);
    tn_visit_type_dims(ports->items[i]->type, offer_size_name, nearest);
  }
  return NULL;
}

static tn_status read_change(reshaper *r, const tn_shape_change *change) {
  tn_nearest nearest = {.wanted = change->name};
  tn_port *port = port_named(&r->model->graph->inputs, change->name, &nearest);
  if (port) return request_shape(r, &r->inputs, port, change);
  port = port_named(&r->model->graph->outputs, change->name, &nearest);
  if (port) return request_shape(r, &r->outputs, port, change);
  bool found = false;
  tn_size_request wanted = change->rank == 1 ? change->sizes[0] : (tn_size_request){-1};
  if (*change->name) TN_TRY(request_named(r, &r->inputs, change->name, wanted, &found));
  if (*change->name && !found) TN_TRY(request_named(r, &r->outputs, change->name, wanted, &found));
  if (!found)
    return tn_fail(TN_BAD_ARGUMENT, "the model has no input, output or size '%s'%s", change->name,
                   tn_nearest_text(&nearest).chars);
  if (change->rank == 1) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "'%s' is one size, not %zu", change->name, change->rank);
}

// An output's size that is an input's can only be fixed together with that.
static tn_status pass_requests_to_inputs(reshaper *r) {
  for (size_t i = 0; i < r->outputs.count; i++) {
    const axis_request *request = &r->outputs.items[i];
    bool found;
    if (!request->wanted.name && !tn_size_name_is_placeholder(request->old.name))
      TN_TRY(request_named(r, &r->inputs, request->old.name, request->wanted, &found));
  }
  return NULL;
}

// Sizes that were fixed.

static bool frees(const axis_request *request) {
  int64_t old = tn_declared_size(&request->old);
  return old > 0 && (request->wanted.name || request->wanted.size != old);
}

// Where the first axis was 1, nothing shows whether the model keeps samples apart.
static bool is_batch(const axis_request *request) {
  static const char *const lengths[] = {"seq", "len", "time", "step", "frame", "token"};
  const char *name = tn_or_empty(request->wanted.name);
  if (strcasestr(name, "batch")) return true;
  for (size_t i = 0; i < TN_COUNT_OF(lengths); i++)
    if (strcasestr(name, lengths[i])) return false;
  return request->axis == 0 && request->old.size.value == 1 && strcasecmp(name, "T") != 0;
}

// Axes of different inputs change alike if they had one size and are given one.
static bool joins_group(const axis_request *const *requests, const tn_freed_axis *axes,
                        size_t first, size_t next) {
  for (size_t i = first; i < next; i++)
    if (axes[i].group == first && axes[i].input == axes[next].input) return false;
  return axes[first].group == first &&
         requests[first]->old.size.value == requests[next]->old.size.value &&
         same_request(requests[first]->wanted, requests[next]->wanted);
}

static tn_status list_freed_axes(reshaper *r, tn_freed_axis **listed, size_t *count) {
  const axis_request **requests;
  TN_TRY(TN_NEW(&r->arena, requests, r->inputs.count));
  TN_TRY(TN_NEW(&r->arena, *listed, r->inputs.count));
  tn_freed_axis *axes = *listed;
  *count = 0;
  for (size_t i = 0; i < r->inputs.count; i++) {
    if (!frees(&r->inputs.items[i])) continue;
    size_t next = (*count)++;
    requests[next] = &r->inputs.items[i];
    axes[next] = (tn_freed_axis){requests[next]->port->value, requests[next]->axis};
    size_t first = 0;
    while (first < next && !joins_group(requests, axes, first, next)) first++;
    axes[next].group = first;
    axes[first].is_batch |= is_batch(requests[next]);
  }
  for (size_t i = 0; i < *count; i++) axes[i].is_batch = axes[axes[i].group].is_batch;
  return NULL;
}

static tn_status inline_functions(tn_model *model) {
  TN_TRY(tn_inline_functions(model->graph));
  for (size_t i = 0; i < model->functions.count; i++) {
    const tn_opset_list *imports = &model->functions.items[i]->opsets;
    for (size_t j = 0; j < imports->count; j++)
      if (!tn_opset_version(&model->opsets, imports->items[j]->domain))
        TN_APPEND(&model->arena, model->opsets, imports->items[j]);
  }
  model->functions.count = 0;
  return NULL;
}

static tn_status free_fixed_sizes(reshaper *r) {
  tn_freed_axis *axes;
  size_t count;
  TN_TRY(list_freed_axes(r, &axes, &count));
  for (bool needs_inlining = count > 0; needs_inlining;) {
    tn_size_trace_free(&r->trace);
    TN_TRY(tn_trace_sizes(&r->trace, r->model, axes, count));
    TN_TRY(tn_apply_size_edits(&r->trace, r->model, &r->arena, &r->relisted, &needs_inlining));
    if (needs_inlining) TN_TRY(inline_functions(r->model));
  }
  if (count) TN_TRY(tn_loosen_declarations(r->model, &r->trace));
  tn_size_trace_free(&r->trace);
  return NULL;
}

// Checking.

static tn_status survey_again(reshaper *r) {
  tn_survey_free(&r->survey);
  return tn_survey_start(&r->survey, r->model, true);
}

// A symbol passes every shape rule, so the sizes that are set free are tried at another number.
static tn_status try_other_sizes(reshaper *r) {
  enum { OTHER_THAN_ONE = 7 };
  for (size_t i = 0; i < r->inputs.count; i++) {
    const axis_request *request = &r->inputs.items[i];
    tn_size_request trial = request->wanted;
    int64_t old = tn_declared_size(&request->old);
    if (trial.name && old > 0)
      trial = (tn_size_request){old == 1 ? OTHER_THAN_ONE : 2 * TN_MIN(old, INT32_MAX)};
    declare(dim_of(request), trial);
  }
  TN_TRY(survey_again(r));
  return tn_check_no_new_faults(&r->survey, &r->faults);
}

static void restore_inputs(const reshaper *r) {
  for (size_t i = 0; i < r->inputs.count; i++)
    *dim_of(&r->inputs.items[i]) = r->inputs.items[i].old;
}

// Some files call their first axis free although a batch of one is baked in.
static tn_status unmask_fixed_batch(reshaper *r) {
  bool is_suspect = false;
  for (size_t i = 0; i < r->inputs.count; i++) {
    const axis_request *request = &r->inputs.items[i];
    if (frees(request)) return NULL;
    is_suspect |= !request->axis && tn_declared_size(&request->old) < 0 && request->wanted.size > 1;
  }
  tn_status fault = is_suspect ? try_other_sizes(r) : NULL;
  for (size_t i = 0; fault && i < r->inputs.count; i++)
    if (!r->inputs.items[i].axis && tn_declared_size(&r->inputs.items[i].old) < 0)
      r->inputs.items[i].old.size = (tn_optional_int){1, true};
  restore_inputs(r);
  return tn_excuse(fault);
}

// Declaring.

static tn_status keep_name(tn_declared_dim *dim, void *state) {
  reshaper *r = state;
  return dim->name ? tn_map_put_name(&r->arena, &r->by_name, dim->name, NULL) : NULL;
}

static tn_status replace_name(tn_declared_dim *dim, void *state) {
  const tn_size_request *wanted =
      dim->name ? tn_map_get_name(&((reshaper *)state)->by_name, dim->name) : NULL;
  if (wanted && (wanted->name || wanted->size > 0))
    declare(dim, *wanted);
  else if (wanted)
    dim->name = NULL;
  return NULL;
}

// A name that no input has any more gives way everywhere to what took its place.
static tn_status declare_inputs(reshaper *r) {
  static const tn_size_request ambiguous = {-1};
  for (size_t i = 0; i < r->inputs.count; i++) {
    const axis_request *request = &r->inputs.items[i];
    declare(dim_of(request), (tn_size_request){1});
    if (tn_size_name_is_placeholder(request->old.name)) continue;
    const tn_size_request *known = tn_map_get_name(&r->by_name, request->old.name);
    bool conflicts = known && !same_request(*known, request->wanted);
    TN_TRY(tn_map_put_name(&r->arena, &r->by_name, request->old.name,
                           (void *)(conflicts ? &ambiguous : &request->wanted)));
  }
  tn_graph *graph = r->model->graph;
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(tn_visit_type_dims(graph->inputs.items[i]->type, keep_name, r));
  TN_TRY(tn_visit_declared_dims(graph, replace_name, r));
  for (size_t i = 0; i < r->inputs.count; i++)
    declare(dim_of(&r->inputs.items[i]), r->inputs.items[i].wanted);
  return NULL;
}

static tn_status declare_outputs(reshaper *r) {
  for (size_t i = 0; i < r->outputs.count; i++) {
    const axis_request *request = &r->outputs.items[i];
    const tn_operand *facts = tn_survey_facts(&r->survey, request->port->value);
    bool is_input_size =
        request->axis < facts->rank &&
        tn_dim_given_name(&r->survey.inference.symbols, facts->dims[request->axis]) &&
        tn_known_operation(&r->survey.inference,
                           r->survey.values[request->port->value->id]->producer);
    if (facts->rank >= 0 &&
        (request->axis >= facts->rank ||
         (!request->wanted.name &&
          (is_input_size || tn_dims_differ(facts->dims[request->axis], request->wanted.size)))))
      return tn_fail(TN_BAD_ARGUMENT,
                     "the output '%s' follows from the inputs as %s; change the shape of those",
                     request->port->value->name,
                     TN_SHAPE(&(tn_call){.symbols = &r->survey.inference.symbols}, facts));
    declare(dim_of(request), request->wanted);
  }
  return NULL;
}

static tn_status change_inputs(reshaper *r) {
  TN_TRY(unmask_fixed_batch(r));
  TN_TRY(free_fixed_sizes(r));
  bool needs_trial = false;
  for (size_t i = 0; i < r->inputs.count; i++)
    needs_trial |= frees(&r->inputs.items[i]) && r->inputs.items[i].wanted.name;
  TN_TRY(declare_inputs(r));
  if (needs_trial) TN_TRY(tn_explain(try_other_sizes(r), "tried at another size"));
  for (size_t i = 0; i < r->inputs.count; i++)
    declare(dim_of(&r->inputs.items[i]), r->inputs.items[i].wanted);
  TN_TRY(survey_again(r));
  return tn_check_no_new_faults(&r->survey, &r->faults);
}

static tn_status change_shapes(reshaper *r, const tn_shape_change *changes, size_t count) {
  TN_TRY(survey_again(r));
  TN_TRY(tn_note_faults(&r->survey, &r->arena, &r->faults));
  for (size_t i = 0; i < count; i++) TN_TRY(read_change(r, &changes[i]));
  TN_TRY(pass_requests_to_inputs(r));
  TN_TRY(tn_explain(change_inputs(r), "the model cannot take that shape"));
  TN_TRY(tn_tighten_declarations(r->model, &r->survey));
  TN_TRY(declare_outputs(r));
  TN_TRY(tn_settle_size_edits(r->model, &r->survey, &r->relisted));
  for (bool changed = true; changed;) {
    TN_TRY(tn_drop_broken_branches(r->model, &r->survey, &r->faults, &changed));
    if (changed) TN_TRY(survey_again(r));
  }
  return NULL;
}

tn_status tn_change_shapes(tn_model *model, const tn_shape_change *changes, size_t count) {
  if (!count) return NULL;
  reshaper r = {model, {model->arena.context}};
  tn_status status = change_shapes(&r, changes, count);
  tn_size_trace_free(&r.trace);
  tn_survey_free(&r.survey);
  tn_arena_free(&r.arena);
  return status;
}
