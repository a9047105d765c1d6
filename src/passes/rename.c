// Giving values the names that a user asks for.
#include "graph/edit.h"
#include "graph/names.h"
#include "passes/interface.h"

typedef struct request {
  tn_renaming renaming;
  bool is_found;
} request;

typedef struct renamed {
  tn_value *value;
  const char *name;
} renamed;

typedef struct renamer {
  tn_arena arena;
  tn_map by_old_name, by_new_name;
  bool *is_seen;  // By value id.
  // Sibling subgraphs may each have a value of one name, so there can be more than were asked for.
  TN_LIST(renamed) values;
} renamer;

static tn_status enter_request(renamer *self, request *entered) {
  const tn_renaming *renaming = &entered->renaming;
  if (!*renaming->to)
    return tn_fail(TN_BAD_ARGUMENT, "the new name of '%s' is empty", renaming->from);
  if (tn_map_get_name(&self->by_old_name, renaming->from))
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is renamed twice", renaming->from);
  const request *rival = tn_map_get_name(&self->by_new_name, renaming->to);
  if (rival)
    return tn_fail(TN_BAD_ARGUMENT, "'%s' and '%s' cannot both become '%s'", rival->renaming.from,
                   renaming->from, renaming->to);
  TN_TRY(tn_map_put_name(&self->arena, &self->by_old_name, renaming->from, entered));
  return tn_map_put_name(&self->arena, &self->by_new_name, renaming->to, entered);
}

static tn_status collect_value(tn_value *value, void *state) {
  renamer *self = state;
  if (self->is_seen[value->id]) return NULL;
  self->is_seen[value->id] = true;
  request *own = tn_map_get_name(&self->by_old_name, value->name);
  if (own) {
    own->is_found |= tn_value_is_defined(value);
    TN_APPEND(&self->arena, self->values, (renamed){value, own->renaming.to});
    return NULL;
  }
  const request *rival = tn_map_get_name(&self->by_new_name, value->name);
  if (!rival || (!tn_value_is_defined(value) && !value->uses)) return NULL;
  const tn_node *owner = value->graph->owner;
  return tn_fail(TN_BAD_ARGUMENT, "'%s' cannot become '%s': the model has a value of that name%s%s",
                 rival->renaming.from, value->name, owner ? " inside " : "",
                 owner ? tn_node_text(owner).chars : "");
}

// An annotation that outlived its value would otherwise pass to the one that takes the name.
static tn_status drop_stale_annotations(tn_graph *graph, void *state) {
  const renamer *self = state;
  size_t kept = 0;
  for (size_t i = 0; i < graph->annotations.count; i++) {
    tn_port *port = graph->annotations.items[i];
    if (!port->value || tn_value_is_defined(port->value) ||
        !tn_map_get_name(&self->by_new_name, port->value->name))
      graph->annotations.items[kept++] = port;
  }
  graph->annotations.count = kept;
  return NULL;
}

static tn_status rename_values(renamer *self, tn_model *model, const tn_renaming *renamings,
                               size_t count) {
  request *requests;
  TN_TRY(TN_NEW(&self->arena, requests, count));
  TN_TRY(TN_NEW(&self->arena, self->is_seen, model->value_count));
  for (size_t i = 0; i < count; i++) {
    requests[i].renaming = renamings[i];
    TN_TRY(enter_request(self, &requests[i]));
  }
  TN_TRY(tn_visit_values(model->graph, collect_value, self));
  tn_value *value;
  for (size_t i = 0; i < count; i++)
    if (!requests[i].is_found) TN_TRY(tn_find_named_value(model->graph, renamings[i].from, &value));
  TN_TRY(tn_graph_visit_all(model->graph, drop_stale_annotations, self));
  // Giving up a name erases its entry, so all are given up before any is taken.
  for (size_t i = 0; i < self->values.count; i++)
    TN_TRY(tn_value_rename(self->values.items[i].value, ""));
  for (size_t i = 0; i < self->values.count; i++)
    TN_TRY(tn_value_rename(self->values.items[i].value, self->values.items[i].name));
  return NULL;
}

tn_status tn_rename_values(tn_model *model, const tn_renaming *renamings, size_t count) {
  if (!count) return NULL;
  renamer self = {{model->arena.context}};
  tn_status status = rename_values(&self, model, renamings, count);
  tn_arena_free(&self.arena);
  return status;
}
