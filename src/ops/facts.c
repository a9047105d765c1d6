#include "ops/facts.h"

tn_text tn_type_text(const tn_operand *operand) {
  tn_text text = {0};
  for (const tn_operand *level = operand; level && (level == operand || level->type);
       level = level->inner)
    tn_text_add(&text, "%s%s", level == operand ? "" : " of ", tn_dtype_name(level->type));
  return text;
}

tn_operand tn_without_elements(const tn_operand *operand) {
  tn_operand bare = {operand->type, .inner = operand->inner, .key_type = operand->key_type};
  tn_copy_shape(&bare, operand);
  return bare;
}

static bool is_empty_container(const tn_operand *operand) {
  return operand->rank == 1 && operand->dims[0] == 0;
}

static tn_status merge_items(const tn_call *call, tn_operand *facts, const tn_operand *other,
                             bool *changed) {
  if (!facts->inner || (is_empty_container(other) && other->inner)) return NULL;
  tn_operand item = *facts->inner;
  bool loosened = false;
  if (is_empty_container(facts) && other->inner &&
      (!item.type || item.type == other->inner->type)) {
    item = *other->inner;
    loosened = true;
  } else {
    TN_TRY(tn_merge_facts(call, &item, other->inner ? other->inner : &(tn_operand){.rank = -1},
                          &loosened));
  }
  *changed |= loosened;
  return loosened ? tn_arena_copy(call->symbols->arena, &item, sizeof item, &facts->inner) : NULL;
}

tn_status tn_merge_facts(const tn_call *call, tn_operand *facts, const tn_operand *other,
                         bool *changed) {
  bool ignored = false;
  if (!changed) changed = &ignored;
  if (facts->type && other->type && facts->type != other->type)
    return TN_INVALID("one value is %s and its counterpart is %s", tn_type_text(facts).chars,
                      tn_type_text(other).chars);
  facts->data = facts->tensor = NULL;
  facts->symbols = NULL;
  TN_TRY(merge_items(call, facts, other, changed));
  if (facts->rank >= 0 && facts->rank != other->rank) {
    facts->rank = -1;
    *changed = true;
  }
  for (int i = 0; i < facts->rank; i++) {
    if (facts->varying >> i & 1 || (facts->dims[i] == other->dims[i] && !(other->varying >> i & 1)))
      continue;
    facts->dims[i] = tn_dim_fresh(call->symbols, NULL);
    facts->varying |= 1U << i;
    *changed = true;
  }
  return NULL;
}

tn_status tn_describe_container(const tn_call *call, tn_operand *container, tn_dtype type,
                                tn_dim length, const tn_operand *item) {
  *container = (tn_operand){type, 1, {length}};
  if (!item) return NULL;
  tn_operand bare = tn_without_elements(item);
  bare.varying = item->varying;
  return tn_arena_copy(call->symbols->arena, &bare, sizeof bare, &container->inner);
}

tn_dim tn_container_length(const tn_call *call, const tn_operand *container) {
  return container->rank == 1 ? container->dims[0] : tn_dim_fresh(call->symbols, NULL);
}

tn_operand tn_describe_item(const tn_call *call, const tn_operand *container) {
  if (container->data && tn_operand_count(container)) {
    tn_operand first = tn_operand_of(*(tn_tensor **)container->data);
    return tn_without_elements(&first);
  }
  if (!container->inner) return (tn_operand){.rank = -1};
  tn_operand item = tn_without_elements(container->inner);
  for (int i = 0; i < item.rank; i++)
    if (container->inner->varying >> i & 1) item.dims[i] = tn_dim_fresh(call->symbols, NULL);
  return item;
}

static tn_dtype element_type(int64_t number) {
  return number > 0 && number < TN_DTYPE_COUNT ? (tn_dtype)number : TN_UNDEFINED;
}

static tn_status declared_tensor(tn_symbols *symbols, const tn_type_detail *declared,
                                 tn_operand *facts) {
  facts->type = element_type(declared->element);
  if (!declared->shape) return NULL;
  TN_TRY(tn_check_rank_limit((int64_t)declared->shape->dims.count));
  facts->rank = (int)declared->shape->dims.count;
  for (int i = 0; i < facts->rank; i++) {
    const tn_declared_dim *dim = declared->shape->dims.items[i];
    // Exporters write 0 and -1 for a size that they do not know.
    facts->dims[i] = dim->size.value > 0
                         ? dim->size.value
                         : tn_dim_fresh(symbols, dim->name && *dim->name ? dim->name : NULL);
  }
  TN_TRY(tn_symbols_take_error(symbols));
  return tn_check_operand_size(facts);
}

tn_status tn_declared_facts(tn_symbols *symbols, const tn_type *type, tn_operand *facts) {
  *facts = (tn_operand){.rank = -1};
  if (!type) return NULL;
  if (type->tensor || type->sparse_tensor)
    return declared_tensor(symbols, type->tensor ? type->tensor : type->sparse_tensor, facts);
  const tn_type_detail *detail = type->sequence   ? type->sequence
                                 : type->optional ? type->optional
                                                  : type->map;
  if (!detail) return NULL;
  tn_operand *item;
  TN_TRY(TN_NEW(symbols->arena, item, 1));
  TN_TRY(tn_declared_facts(symbols, detail->inner, item));
  *facts = (tn_operand){type->sequence   ? TN_SEQUENCE
                        : type->optional ? TN_OPTIONAL
                                         : TN_MAP,
                        1,
                        {tn_dim_fresh(symbols, NULL)},
                        .inner = item};
  if (facts->type == TN_MAP) {
    facts->key_type = element_type(detail->element);
    facts->dims[0] = 2;
    item->rank = -1;
  }
  // Runtimes do not hold a sequence's items to their declared shape, and files rely on that.
  if (facts->type == TN_SEQUENCE && !tn_dtype_is_container(item->type)) item->rank = -1;
  return tn_symbols_take_error(symbols);
}

bool tn_tensor_fits(const tn_tensor *tensor, const tn_operand *facts) {
  if (!facts) return true;
  if ((facts->type && tensor->type != facts->type) ||
      (facts->rank >= 0 && tensor->rank != facts->rank))
    return false;
  for (int i = 0; i < facts->rank; i++)
    if (tn_dims_differ(facts->dims[i], tensor->dims[i])) return false;
  if (!tn_dtype_is_container(tensor->type)) return true;
  tn_tensor *const *items = tn_tensor_items(tensor);
  if (tensor->type == TN_MAP)
    return (!facts->key_type || items[0]->type == facts->key_type) &&
           tn_tensor_fits(items[1], facts->inner);
  for (size_t i = 0; i < tensor->count; i++)
    if (!items[i] || !tn_tensor_fits(items[i], facts->inner)) return false;
  return true;
}
