// Combining what is known of values, for branches, loops and containers.
#ifndef TN_OPS_FACTS_H
#define TN_OPS_FACTS_H

#include "ops/helpers.h"

// "float32" or "sequence of int64".
tn_text tn_type_text(const tn_operand *operand);

// The type and the shape, without the elements.
tn_operand tn_without_elements(const tn_operand *operand);

// Loosens `facts` until they hold for `other` too. An axis that had to become a fresh size gets
// its bit in `varying`, and is left alone from then on. Fails if the types differ.
// `changed` may be NULL; it is set if anything was loosened, and never cleared.
tn_status tn_merge_facts(const tn_call *call, tn_operand *facts, const tn_operand *other,
                         bool *changed);

// Makes `container` one of `type` and `length` whose items are like `item`, which may be NULL.
tn_status tn_describe_container(const tn_call *call, tn_operand *container, tn_dtype type,
                                tn_dim length, const tn_operand *item);
// A fresh size if it is not known.
tn_dim tn_container_length(const tn_call *call, const tn_operand *container);
// The facts about any one item. While running, they are those of the first.
tn_operand tn_describe_item(const tn_call *call, const tn_operand *container);

// What a file declares, with a fresh symbol for every size that it does not fix. `type` may be
// NULL.
tn_status tn_declared_facts(tn_symbols *symbols, const tn_type *type, tn_operand *facts);

// Whether a tensor has the type, the rank and the constant sizes of the facts, and so do its items.
bool tn_tensor_fits(const tn_tensor *tensor, const tn_operand *facts);

#endif
