#include "graph/constant.h"

tn_constant tn_constant_of_weight(tn_weight *weight) {
  return (tn_constant){weight->type, weight->dims.count, .weight = weight};
}

tn_constant tn_constant_of_sparse_weight(tn_sparse_weight *sparse) {
  return (tn_constant){sparse->values ? sparse->values->type : TN_UNDEFINED, sparse->dims.count,
                       .sparse = sparse};
}

static tn_constant listed(tn_dtype type, size_t rank, const void *elements, size_t length) {
  return (tn_constant){type, rank, .elements = elements, .length = (int64_t)length};
}

static tn_constant listed_in(const tn_attribute *value) {
  switch (tn_attribute_kind_of(value)) {
    case TN_ATTRIBUTE_FLOAT: return listed(TN_FLOAT32, 0, &value->real, 1);
    case TN_ATTRIBUTE_INT: return listed(TN_INT64, 0, &value->integer, 1);
    case TN_ATTRIBUTE_STRING: return listed(TN_STRING, 0, &value->string, 1);
    case TN_ATTRIBUTE_FLOATS: return listed(TN_FLOAT32, 1, value->reals.items, value->reals.count);
    case TN_ATTRIBUTE_INTS:
      return listed(TN_INT64, 1, value->integers.items, value->integers.count);
    case TN_ATTRIBUTE_STRINGS:
      return listed(TN_STRING, 1, value->strings.items, value->strings.count);
    default: return (tn_constant){0};
  }
}

bool tn_constant_of_node(const tn_node *node, tn_constant *constant) {
  if (!tn_node_is(node, "Constant") || node->removed || !node->attributes.count) return false;
  const tn_attribute *value = node->attributes.items[0];
  if (value->reference && *value->reference) return false;
  *constant = value->tensor          ? tn_constant_of_weight(value->tensor)
              : value->sparse_tensor ? tn_constant_of_sparse_weight(value->sparse_tensor)
                                     : listed_in(value);
  return value->tensor || value->sparse_tensor || constant->type;
}

bool tn_constant_of_value(const tn_value *value, tn_constant *constant) {
  if (!tn_value_is_constant(value)) return value && tn_constant_of_node(value->producer, constant);
  *constant = value->weight ? tn_constant_of_weight(value->weight)
                            : tn_constant_of_sparse_weight(value->sparse_weight);
  return true;
}

const int64_t *tn_constant_dims(const tn_constant *constant) {
  if (constant->weight) return constant->weight->dims.items;
  return constant->sparse ? constant->sparse->dims.items : &constant->length;
}

size_t tn_constant_count(const tn_constant *constant) {
  size_t count = 1;
  for (size_t i = 0; i < constant->rank; i++)
    count = tn_size_mul(count, (size_t)TN_MAX(tn_constant_dims(constant)[i], 0));
  return count;
}
