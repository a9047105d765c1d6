#include "engine/ports.h"

#include <inttypes.h>

static tn_status describe_dims(tn_plan *plan, const tn_operand *facts,
                               const tn_declared_shape *declared, tn_port_info *info) {
  if (declared && facts->rank >= 0 && declared->dims.count != (size_t)facts->rank) declared = NULL;
  info->rank =
      declared && declared->dims.count <= TN_MAX_RANK ? (int)declared->dims.count : facts->rank;
  int64_t *dims;
  const char **names;
  TN_TRY(TN_NEW(&plan->arena, dims, TN_MAX_RANK));
  TN_TRY(TN_NEW(&plan->arena, names, TN_MAX_RANK));
  info->dims = dims;
  info->dim_names = names;
  for (int i = 0; i < info->rank; i++) {
    const tn_declared_dim *dim = declared ? declared->dims.items[i] : NULL;
    dims[i] = dim && dim->size.value > 0 ? dim->size.value : -1;
    if (facts->rank >= 0 && tn_dim_is_constant(facts->dims[i])) dims[i] = facts->dims[i];
    if (dims[i] >= 0) continue;
    if (dim && dim->name && *dim->name)
      names[i] = dim->name;
    else if (facts->rank >= 0)
      names[i] = tn_dim_given_name(&plan->inference.symbols, facts->dims[i]);
  }
  return NULL;
}

static tn_status describe_port(tn_plan *plan, const tn_port *port, tn_port_info *info) {
  const tn_type *type = port->type;
  const char *name = port->value->name;
  if (type && (type->sequence || type->map || type->optional || type->sparse_tensor))
    return tn_fail(TN_UNSUPPORTED, "'%s' is not a dense tensor, which is all that Tenon runs",
                   name);
  tn_operand *facts;
  TN_TRY(tn_value_facts(&plan->inference, port->value, &facts));
  const tn_type_detail *declared = type ? type->tensor : NULL;
  *info = (tn_port_info){name, facts->type};
  if (!info->type && declared && declared->element > 0 && declared->element < TN_DTYPE_COUNT)
    info->type = (tn_dtype)declared->element;
  if (!info->type && port->value->is_input)
    return tn_fail(TN_BAD_MODEL, "the input '%s' has no element type", name);
  if (info->type == TN_STRING)
    return tn_fail(TN_UNSUPPORTED, "'%s' holds strings, which Tenon does not run", name);
  return describe_dims(plan, facts, declared ? declared->shape : NULL, info);
}

tn_status tn_describe_ports(tn_plan *plan, const tn_port_list *ports, tn_port_info **infos) {
  TN_TRY(TN_NEW(&plan->arena, *infos, ports->count));
  for (size_t i = 0; i < ports->count; i++)
    TN_TRY(describe_port(plan, ports->items[i], &(*infos)[i]));
  return NULL;
}

// "float32 [batch, 3, ?, ?]"
static tn_text port_text(const tn_port_info *port) {
  tn_text text = {0};
  tn_text_add(&text, port->rank < 0 ? "%s of any shape" : "%s [", tn_dtype_name(port->type));
  for (int i = 0; i < port->rank; i++) {
    if (i) tn_text_add(&text, ", ");
    if (port->dims[i] >= 0)
      tn_text_add(&text, "%" PRId64, port->dims[i]);
    else
      tn_text_add(&text, "%s", port->dim_names[i] ? port->dim_names[i] : "?");
  }
  if (port->rank >= 0) tn_text_add(&text, "]");
  return text;
}

tn_status tn_check_input(const tn_port_info *port, const tn_tensor *tensor) {
  if (!tensor)
    return tn_fail(TN_BAD_INPUT, "the input '%s' is missing; expected %s", port->name,
                   port_text(port).chars);
  bool fits = tensor->type == port->type && (port->rank < 0 || tensor->rank == port->rank);
  for (int i = 0; fits && i < port->rank; i++)
    fits = port->dims[i] < 0 || port->dims[i] == tensor->dims[i];
  if (fits) return NULL;
  return tn_fail(TN_BAD_INPUT, "the input '%s' is %s %s; expected %s", port->name,
                 tn_dtype_name(tensor->type), tn_dims_text(tensor->rank, tensor->dims).chars,
                 port_text(port).chars);
}
