#include "engine/ports.h"

#include "ops/facts.h"

static tn_status describe_dims(tn_inference *inference, const tn_operand *facts,
                               const tn_declared_shape *declared, tn_port_info *info) {
  if (declared && facts->rank >= 0 && declared->dims.count != (size_t)facts->rank) declared = NULL;
  info->rank =
      declared && declared->dims.count <= TN_MAX_RANK ? (int)declared->dims.count : facts->rank;
  int64_t *dims;
  const char **names;
  TN_TRY(TN_NEW(&inference->arena, dims, TN_MAX_RANK));
  TN_TRY(TN_NEW(&inference->arena, names, TN_MAX_RANK));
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
      names[i] = tn_dim_given_name(&inference->symbols, facts->dims[i]);
  }
  return NULL;
}

static tn_status describe_type(tn_inference *inference, const tn_operand *facts,
                               const tn_type *type, tn_port_info *info) {
  tn_operand declared;
  TN_TRY(tn_declared_facts(&inference->symbols, type, &declared));
  const tn_operand type_alone = {declared.type, -1, .key_type = declared.key_type};
  if (!facts || !facts->type) facts = &type_alone;
  info->type = facts->type;
  info->key_type = facts->key_type;
  if (declared.type != facts->type) type = NULL;
  if (!tn_dtype_is_container(facts->type))
    return describe_dims(inference, facts, type && type->tensor ? type->tensor->shape : NULL, info);
  info->rank = -1;
  const tn_type_detail *detail = !type            ? NULL
                                 : type->sequence ? type->sequence
                                 : type->optional ? type->optional
                                                  : type->map;
  if (!facts->inner && !detail) return NULL;
  tn_port_info *inner;
  TN_TRY(TN_NEW(&inference->arena, inner, 1));
  inner->name = info->name;
  info->inner = inner;
  return describe_type(inference, facts->inner, detail ? detail->inner : NULL, inner);
}

static tn_status describe_port(tn_inference *inference, const tn_port *port, tn_port_info *info) {
  info->name = port->value->name;
  if (port->type && port->type->sparse_tensor)
    return tn_fail(TN_UNSUPPORTED, "'%s' is a sparse tensor, which no operator takes", info->name);
  TN_TRY(describe_type(inference, tn_known_facts(inference, port->value), port->type, info));
  if (info->type || !port->value->is_input) return NULL;
  return tn_fail(TN_BAD_MODEL, "the input '%s' has no element type", info->name);
}

tn_status tn_describe_ports(tn_inference *inference, const tn_port_list *ports,
                            tn_port_info **infos) {
  TN_TRY(TN_NEW(&inference->arena, *infos, ports->count));
  for (size_t i = 0; i < ports->count; i++)
    TN_TRY(describe_port(inference, ports->items[i], &(*infos)[i]));
  return NULL;
}

// "float32 [batch, 3, ?, ?]"
static tn_text port_text(const tn_port_info *port) {
  tn_text text = {0};
  for (; port->inner; port = port->inner) {
    tn_text_add(&text, "%s of ", tn_dtype_name(port->type));
    if (port->key_type) tn_text_add(&text, "%s to ", tn_dtype_name(port->key_type));
  }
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

tn_status tn_check_input(const tn_port_info *port, const tn_operand *facts,
                         const tn_tensor *tensor) {
  if (!tensor)
    return tn_fail(TN_BAD_INPUT, "the input '%s' is missing; expected %s", port->name,
                   port_text(port).chars);
  if (tn_tensor_fits(tensor, facts)) return NULL;
  tn_text found = {0};
  for (; tn_dtype_is_container(tensor->type) && tensor->count &&
         tn_tensor_items(tensor)[tensor->count - 1];
       tensor = tn_tensor_items(tensor)[tensor->count - 1])
    tn_text_add(&found, "%s of ", tn_dtype_name(tensor->type));
  return tn_fail(TN_BAD_INPUT, "the input '%s' is %s%s %s; expected %s", port->name, found.chars,
                 tn_dtype_name(tensor->type), tn_dims_text(tensor->rank, tensor->dims).chars,
                 port_text(port).chars);
}
