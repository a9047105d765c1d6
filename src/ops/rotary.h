// Rotary position embedding: pairs of each head's elements turn by angles that depend on the token.
#ifndef TN_OPS_ROTARY_H
#define TN_OPS_ROTARY_H

#include "ops/heads.h"

typedef struct tn_rotation {
  // Tables of one shape, with a column per pair. Elements after the last pair stay as they are.
  const tn_operand *cosines, *sines;
  const int64_t *rows;  // Of the tables, by sample and token.
  bool interleaved;     // Whether a pair is two neighbours, or one element from each half.
} tn_rotation;

// Each token's position: from `ids`, which broadcast to [batch, token], or with `counts_on` from
// the first of them upward. Without ids the count starts at 0.
tn_status tn_list_positions(const tn_call *call, const tn_head_shape *shape, const tn_operand *ids,
                            bool counts_on, int64_t **positions);
// Fails if a row is not in the tables.
tn_status tn_rotate(const tn_call *call, const tn_rotation *rotation, const tn_heads *source,
                    const tn_heads *target);

#endif
