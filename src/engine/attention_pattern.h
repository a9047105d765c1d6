// Attention that a graph spells out: MatMul, changes to the scores, Softmax, MatMul.
//
// Like a group, a pattern is a proposal. Its nodes stay in their groups, and binding takes them out
// if the shapes turn out to be attention's. So no Reshape in it needs a symbolic proof, and other
// nodes may read the shapes of its values.
#ifndef TN_ENGINE_ATTENTION_PATTERN_H
#define TN_ENGINE_ATTENTION_PATTERN_H

#include "engine/binder.h"
#include "kernels/attention.h"

enum { TN_MAX_ATTENTION_STAGES = 16 };

typedef enum tn_stage_role {
  TN_STAGE_TERM,
  TN_STAGE_RESHAPE,
  TN_STAGE_TRANSPOSE,
  TN_STAGE_SOFTMAX,
} tn_stage_role;

// A node that is the only reader of `source`'s elements.
typedef struct tn_attention_stage {
  const tn_node *node;
  const tn_value *source;
  tn_stage_role role;
  tn_score_kind kind;
  const tn_value *operand, *fill;
} tn_attention_stage;

// From the last to the first.
typedef struct tn_attention_stages {
  size_t count;
  tn_attention_stage items[TN_MAX_ATTENTION_STAGES];
} tn_attention_stages;

enum { TN_QUERIES, TN_KEYS, TN_VALUES, TN_FACTORS };

typedef struct tn_attention_pattern {
  const tn_node *scoring, *mixing;  // The two products.
  tn_attention_stages scores;       // What lies between them.
  const tn_node *guard[2];          // An IsNaN and a Where that turn NaN weights into 0, or NULL.
  // What leads up to the products' other inputs. The step takes as much of it as it can.
  tn_attention_stages factors[TN_FACTORS];
  // A Reshape that alone reads the result, and a Transpose that reads either; or NULL.
  const tn_node *reshape, *transpose;
} tn_attention_pattern;

// Gives the pattern's last product the step, and takes its other nodes out of their groups, unless
// the shapes do not suit. This comes before any group is bound.
tn_status tn_claim_attention(tn_binder *binder, const tn_attention_pattern *pattern);

#endif
