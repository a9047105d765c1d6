// ONNX Runtime's layer normalizations: of a residual sum, of embeddings, and without the mean.
// A descriptor's `detail` names the standard operator that normalizes.
#include "ops/composition.h"
#include "ops/contrib.h"
#include "ops/normalization.h"

// The standard operator's outputs.
enum { NORMALIZED, MEAN, INVERSE_DEVIATION, NORMALIZATION_OUTPUTS };

static tn_part normalization(const tn_call *call, const tn_operand *input, const tn_operand *scale,
                             const tn_operand *shift) {
  return (tn_part){call->op->detail, {input, scale, shift}, call->params};
}

static tn_status infer_simplified(const tn_call *call) {
  tn_part part = normalization(call, call->inputs[0], call->inputs[1], NULL);
  return tn_infer_part_into(call, &part, call->outputs, call->output_count);
}

static tn_status run_simplified(const tn_call *call) {
  tn_part part = normalization(call, call->inputs[0], call->inputs[1], NULL);
  if (call->output_count == 1) return tn_run_part(call, &part, call->outputs[0]);
  tn_operand *outputs[] = {call->outputs[0], &(tn_operand){0}, call->outputs[1]};
  return tn_run_part_into(call, &part, outputs, NORMALIZATION_OUTPUTS);
}

// The bias comes after the shift, in the operator that has one.
enum { INPUT, SKIP, SCALE, SHIFT };
enum { SUM = NORMALIZATION_OUTPUTS };

static bool has_shift(const tn_call *call) {
  return !strcmp(call->op->detail, "LayerNormalization");
}

static tn_status infer_skip(const tn_call *call) {
  const tn_operand *input = call->inputs[INPUT];
  TN_TRY(tn_require_rank(call, INPUT, 2, 3));
  TN_TRY(tn_require_broadcasts_to(call, SKIP, input));
  for (size_t i = SCALE; i < call->input_count; i++)
    TN_TRY(tn_require_dims(call, i, TN_DIMS(input->dims[input->rank - 1])));
  if (call->output_count > SUM) tn_copy_shape(call->outputs[SUM], input);
  tn_part part = normalization(call, input, call->inputs[SCALE], NULL);
  return tn_infer_part_into(call, &part, call->outputs, TN_MIN(call->output_count, SUM));
}

static tn_status run_skip(const tn_call *call) {
  const tn_operand *bias = tn_input(call, SHIFT + has_shift(call));
  tn_operand sum = {.type = TN_FLOAT64};
  TN_TRY(tn_run_part(call, &(tn_part){"Add", {call->inputs[INPUT], call->inputs[SKIP]}}, &sum));
  if (bias) TN_TRY(tn_run_part(call, &(tn_part){"Add", {&sum, bias}}, &sum));
  if (call->output_count > SUM) tn_narrow_output(call->outputs[SUM], TN_FLOAT64, sum.data);
  tn_part part = normalization(call, &sum, call->inputs[SCALE],
                               has_shift(call) ? tn_input(call, SHIFT) : NULL);
  return tn_run_part_into(call, &part, call->outputs, TN_MIN(call->output_count, SUM));
}

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
enum { WORD_COUNTS = 1, EMBEDDING_SUM };

static const struct {
  size_t ids, table;
  const char *name;
} embeddings[] = {{WORD_IDS, WORDS, "a word's id"},
                  {POSITION_IDS, POSITIONS, "a position"},
                  {SEGMENT_IDS, SEGMENTS, "a segment's id"}};

static tn_status infer_embedding(const tn_call *call) {
  if (!tn_input(call, SEGMENT_IDS) != !tn_input(call, SEGMENTS))
    return TN_INVALID("it has only one of segment_ids and segment_embedding");
  TN_TRY(tn_require_rank(call, WORD_IDS, 2, 2));
  TN_TRY(tn_require_rank(call, WORDS, 2, 2));
  const tn_operand *ids = call->inputs[WORD_IDS];
  tn_dim width = call->inputs[WORDS]->dims[1];
  for (size_t i = POSITIONS; i <= SEGMENTS; i++)
    if (call->inputs[i]) TN_TRY(tn_require_dims(call, i, TN_DIMS(call->inputs[i]->dims[0], width)));
  for (size_t i = GAMMA; i <= BETA; i++) TN_TRY(tn_require_dims(call, i, TN_DIMS(width)));
  TN_TRY(tn_require_shape(call, SEGMENT_IDS, ids));
  TN_TRY(tn_require_shape(call, MASK, ids));
  TN_TRY(tn_require_broadcasts_to(call, POSITION_IDS, ids));
  for (size_t i = 0; i < call->output_count; i++) {
    tn_assign_dims(call->outputs[i], TN_DIMS(ids->dims[0], ids->dims[1], width));
    if (i == WORD_COUNTS) call->outputs[i]->rank = 1;
  }
  return NULL;
}

static tn_status sum_embeddings(const tn_call *call, double *sums) {
  const tn_operand *words = call->inputs[WORD_IDS];
  size_t width = (size_t)call->inputs[WORDS]->dims[1];
  double *row;
  TN_TRY(TN_NEW(call->scratch, row, width));
  for (size_t kind = 0; kind < TN_COUNT_OF(embeddings); kind++) {
    const tn_operand *ids = tn_input(call, embeddings[kind].ids);
    const tn_operand *table = call->inputs[embeddings[kind].table];
    for (size_t token = 0; table && token < tn_operand_count(words); token++) {
      int64_t id = ids ? ((const int32_t *)ids->data)[tn_broadcast_index(ids, words, token)]
                       : (int64_t)token % words->dims[1];
      TN_TRY(tn_check_within(embeddings[kind].name, id, 0, table->dims[0] - 1));
      tn_convert(table->type, (char *)table->data + (size_t)id * width * tn_dtype_size(table->type),
                 TN_FLOAT64, row, width);
      for (size_t i = 0; i < width; i++) sums[token * width + i] += row[i];
    }
  }
  return NULL;
}

// Without a mask, ONNX Runtime gives zeros.
static void count_words(const tn_operand *mask, const tn_operand *output) {
  int32_t *counts = output->data;
  for (int64_t sample = 0; sample < output->dims[0]; sample++) {
    counts[sample] = 0;
    for (int64_t i = 0; mask && i < mask->dims[1]; i++)
      counts[sample] += ((const int32_t *)mask->data)[sample * mask->dims[1] + i] == 1;
  }
}

static tn_status run_embedding(const tn_call *call) {
  tn_operand sum = {.type = TN_FLOAT64};
  tn_copy_shape(&sum, call->outputs[0]);
  TN_TRY(tn_wide_output(call, &sum, &sum.data));
  TN_TRY(sum_embeddings(call, sum.data));
  if (call->output_count > WORD_COUNTS)
    count_words(tn_input(call, MASK), call->outputs[WORD_COUNTS]);
  if (call->output_count > EMBEDDING_SUM)
    tn_narrow_output(call->outputs[EMBEDDING_SUM], TN_FLOAT64, sum.data);
  tn_part part = normalization(call, &sum, call->inputs[GAMMA], call->inputs[BETA]);
  return tn_run_part(call, &part, call->outputs[0]);
}

#define WITH(name) TN_DECODER(tn_decode_normalization, tn_normalization_params), .detail = (name)
#define SKIP_RESULTS                                                                 \
  " -> (output: T, mean?: float32, inv_std_var?: float32, input_skip_bias_sum?: T) " \
  "<epsilon: float = 1e-12> T = float16|bfloat16|float32"

static const tn_operator operators[] = {
    {TN_OPERATOR("SimplifiedLayerNormalization", 1), WITH("RMSNormalization"),
     .signature = "(X: floats, scale: V) -> (Y: V, inv_std_var?: floats) "
                  "<axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1, ...> V = floats",
     .infer = infer_simplified, .run = run_simplified},
    {TN_CONTRIB("SkipLayerNormalization",
                "(input: T, skip: T, gamma: T, beta?: T, bias?: T)" SKIP_RESULTS),
     WITH("LayerNormalization"), .infer = infer_skip, .run = run_skip},
    {TN_CONTRIB("SkipSimplifiedLayerNormalization",
                "(input: T, skip: T, gamma: T, bias?: T)" SKIP_RESULTS),
     WITH("RMSNormalization"), .infer = infer_skip, .run = run_skip},
    {TN_CONTRIB("EmbedLayerNormalization",
                "(input_ids: int32, segment_ids?: int32, word_embedding: T, position_embedding: T, "
                "segment_embedding?: T, gamma: T, beta: T, mask?: int32, position_ids?: int32) -> "
                "(output: T, mask_index?: int32, embedding_sum?: T) "
                "<epsilon: float = 1e-12, mask_index_type?: int> T = float16|float32"),
     WITH("LayerNormalization"), .infer = infer_embedding, .run = run_embedding},
};
TN_FAMILY(tn_fused_normalization_family, operators);
