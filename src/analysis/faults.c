#include "analysis/faults.h"

static tn_status record(tn_faults *faults, tn_fault fault, const char *message) {
  tn_fault *entry = fault.cause ? tn_map_get_name(&faults->by_cause, fault.cause) : NULL;
  if (entry) {
    entry->repeats++;
    return NULL;
  }
  fault.function = faults->function;
  fault.number = faults->list.count;
  if (fault.node) fault.graph = fault.node->graph;
  TN_TRY(tn_arena_format(faults->arena, &fault.message, "%s", message));
  TN_TRY(tn_arena_copy(faults->arena, &fault, sizeof fault, &entry));
  TN_APPEND(faults->arena, faults->list, entry);
  if (!fault.cause) return NULL;
  TN_TRY(tn_arena_format(faults->arena, &entry->cause, "%s", fault.cause));
  return tn_map_put_name(faults->arena, &faults->by_cause, entry->cause, entry);
}

tn_status tn_add_fault(tn_faults *faults, tn_fault site, tn_status error) {
  tn_code code = tn_status_code(error);
  if (!error || !faults || code == TN_OUT_OF_MEMORY || code == TN_CANCELLED) return error;
  site.is_note |= code == TN_UNSUPPORTED || code == TN_OVER_LIMIT;
  tn_status status = record(faults, site, tn_status_message(error));
  tn_status_free(error);
  return status;
}
