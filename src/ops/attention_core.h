// Scaled dot-product attention, for every operator that computes it.
//
// It works on one query at a time, in double precision, so the matrix of scores exists only if a
// caller asks for it. Keys outside a query's window are never read.
#ifndef TN_OPS_ATTENTION_CORE_H
#define TN_OPS_ATTENTION_CORE_H

#include "ops/heads.h"

// The shapes that all the operators share. The first three describe this step's tokens.
typedef struct tn_attention_shapes {
  tn_head_shape query, key, value;
  tn_head_shape output, scores, all_keys, all_values;
  tn_dim past_length;
} tn_attention_shapes;

// Checks the first three shapes against each other, and works out the rest from `past_length`.
tn_status tn_complete_attention_shapes(const tn_call *call, tn_attention_shapes *shapes);
// The same, with the past keys in input `past` and the past values in the next, or neither.
// It gives outputs 0 to 3 the shapes of the result, all keys, all values and the scores.
tn_status tn_infer_cached_attention(const tn_call *call, size_t past, int output_rank,
                                    tn_attention_shapes *shapes);
// Fails if the input is given and cannot be repeated to `scores`.
tn_status tn_require_score_bias(const tn_call *call, size_t index, const tn_head_shape *scores);

// What the scores have been through.
typedef enum tn_score_stage {
  TN_SCORES_SCALED,
  TN_SCORES_CAPPED,
  TN_SCORES_BIASED,
  TN_SCORES_NORMALIZED,
} tn_score_stage;

// The keys of one sample: `past` from the cache, then new ones up to `count`.
typedef struct tn_key_span {
  int64_t past, count;
  int64_t visible;   // Those from here on are padding.
  int64_t position;  // Of the first query among them. It may be negative.
} tn_key_span;

// Which keys a query sees, and how it weighs them.
typedef struct tn_attention_rule {
  double scale;         // NaN for 1 / sqrt(head size).
  double softcap;       // 0 for none.
  int64_t left, right;  // How far a query sees from its own position; -1 for no limit.
  tn_dtype precision;   // What the softmax's input and output are rounded to, if anything.
} tn_attention_rule;

typedef struct tn_attention {
  tn_attention_rule rule;
  tn_heads query, key, value;
  // Everything below is optional.
  tn_heads past_key, past_value;
  const tn_key_span *spans;  // By sample. Without them, every key is visible.
  // Added to the scores; false stands for minus infinity, and so do keys past a bias's end.
  // A query that they and the window leave without a key gives zeros.
  tn_heads biases[2];
  const double *sinks;  // By head: a score that takes its share of the softmax but has no value.
  // Scores to go on from, in place of computing them, either scaled or normalized.
  tn_heads given;
  tn_score_stage given_stage;

  tn_heads output, present_key, present_value, scores;
  tn_score_stage scores_stage;
} tn_attention;

// Fills in the operands that tn_infer_cached_attention knows of.
void tn_connect_cached_attention(const tn_call *call, size_t past,
                                 const tn_attention_shapes *shapes, tn_attention *attention);
tn_status tn_attend(const tn_call *call, const tn_attention *attention);

// Between tn_attend and its float32 path, which a call with kernels takes.

tn_key_span tn_span_of(const tn_attention *attention, int64_t sample);
double tn_scale_of(const tn_attention *attention);
// Room in the cache beyond a sample's tokens is zeroed.
void tn_update_cache(tn_team team, const tn_attention *attention, const tn_heads *past,
                     const tn_heads *fresh, const tn_heads *present);
bool tn_kernels_can_attend(const tn_call *call, const tn_attention *attention);
// The caches are up to date, and no sample has more than `most_keys`.
tn_status tn_attend_by_kernels(const tn_call *call, const tn_attention *attention,
                               size_t most_keys);

#endif
