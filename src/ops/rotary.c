#include "ops/rotary.h"

#include "kernels/attention.h"
#include "ops/contrib.h"

tn_status tn_list_positions(const tn_call *call, const tn_head_shape *shape, const tn_operand *ids,
                            bool counts_on, int64_t **positions) {
  tn_operand tokens = {.rank = 2, .dims = {shape->batch, shape->length}};
  size_t count = tn_operand_count(&tokens);
  TN_TRY(TN_NEW(call->scratch, *positions, count));
  for (size_t i = 0; i < count; i++) {
    size_t index = counts_on ? 0 : tn_broadcast_index(ids, &tokens, i);
    uint64_t id = ids ? ((const uint64_t *)ids->data)[index] : 0;
    (*positions)[i] = (int64_t)(id + (counts_on ? i % (size_t)shape->length : 0));
  }
  return NULL;
}

static void load_angles(const tn_operand *table, int64_t row, size_t pairs, double *values) {
  const char *start = (char *)table->data + (size_t)row * pairs * tn_dtype_size(table->type);
  tn_convert(table->type, start, TN_FLOAT64, values, pairs);
}

typedef struct rotation_job {
  const tn_attention_kernels *kernels;
  const tn_rotation *rotation;
  const tn_heads *source, *target;
  size_t pairs;
} rotation_job;

static void rotate_floats(const void *argument, size_t begin, size_t end) {
  const rotation_job *job = argument;
  const tn_rotation *rotation = job->rotation;
  const int64_t *dims = job->source->view.dims;
  size_t pairs = job->pairs;
  size_t rest = (size_t)dims[TN_ELEMENT_AXIS] - 2 * pairs;
  for (int64_t token = (int64_t)begin; token < (int64_t)end; token++) {
    size_t angles = (size_t)rotation->rows[token] * pairs;
    const int64_t row[] = {token / dims[TN_TOKEN_AXIS], 0, token % dims[TN_TOKEN_AXIS]};
    const float *first_source = tn_element_of(job->source, row, 0);
    float *first_target = tn_element_of(job->target, row, 0);
    for (int64_t head = 0; head < dims[TN_HEAD_AXIS]; head++) {
      const float *x = first_source + head * job->source->view.strides[TN_HEAD_AXIS];
      float *y = first_target + head * job->target->view.strides[TN_HEAD_AXIS];
      job->kernels->rotate(pairs, rotation->interleaved,
                           (const float *)rotation->cosines->data + angles,
                           (const float *)rotation->sines->data + angles, x, y);
      if (rest) memcpy(y + 2 * pairs, x + 2 * pairs, rest * sizeof *x);
    }
  }
}

tn_status tn_rotate(const tn_call *call, const tn_rotation *rotation, const tn_heads *source,
                    const tn_heads *target) {
  if (!tn_view_count(&source->view)) return NULL;
  const int64_t *dims = source->view.dims;
  int last = rotation->cosines->rank - 1;
  int64_t table_rows = (int64_t)tn_operand_span(rotation->cosines, 0, last);
  size_t pairs = (size_t)rotation->cosines->dims[last];
  int64_t length = dims[TN_TOKEN_AXIS];
  int64_t tokens = dims[TN_BATCH_AXIS] * length;
  for (int64_t token = 0; token < tokens; token++)
    TN_TRY(tn_check_within("a position", rotation->rows[token], 0, table_rows - 1));
  if (call->kernels && source->type == TN_FLOAT32) {
    rotation_job job = {call->kernels->attention, rotation, source, target, pairs};
    double cycles = (double)(dims[TN_HEAD_AXIS] * dims[TN_ELEMENT_AXIS]) / 2;
    tn_parallel_ranges(call->team, (size_t)tokens, cycles, rotate_floats, &job);
    return NULL;
  }
  size_t step = rotation->interleaved ? 2 : 1;
  size_t partner = rotation->interleaved ? 1 : pairs;
  double *cosines;
  double *sines;
  double *x;
  TN_TRY(TN_NEW(call->scratch, cosines, pairs));
  TN_TRY(TN_NEW(call->scratch, sines, pairs));
  TN_TRY(TN_NEW(call->scratch, x, (size_t)dims[TN_ELEMENT_AXIS]));
  for (int64_t token = 0; token < tokens; token++) {
    load_angles(rotation->cosines, rotation->rows[token], pairs, cosines);
    load_angles(rotation->sines, rotation->rows[token], pairs, sines);
    for (int64_t head = 0; head < dims[TN_HEAD_AXIS]; head++) {
      const int64_t row[] = {token / length, head, token % length};
      tn_load_row(source, row, 0, dims[TN_ELEMENT_AXIS], x);
      for (size_t i = 0; i < pairs; i++) {
        double real = x[i * step];
        double imaginary = x[i * step + partner];
        x[i * step] = cosines[i] * real - sines[i] * imaginary;
        x[i * step + partner] = sines[i] * real + cosines[i] * imaginary;
      }
      tn_store_row(target, row, x);
    }
  }
  return NULL;
}

typedef struct rotary_params {
  int64_t heads;
  int64_t width;  // How many of a head's elements turn; 0 for all.
  bool interleaved;
  size_t ids, cosines;  // Which inputs these are. The sines follow the cosines.
  // ONNX Runtime's operator finds the number of heads from the tables, and takes a lone id as the
  // first of a run. ONNX's counts negative ids from the end.
  bool is_contrib;
} rotary_params;

static tn_status decode_rotary(const tn_decoder *decoder, void *argument) {
  rotary_params *params = argument;
  *params = (rotary_params){.width = tn_decode_int(decoder, "rotary_embedding_dim", 0),
                            .interleaved = tn_decode_int(decoder, "interleaved", 0) != 0,
                            .ids = 3,
                            .cosines = 1};
  if (params->width < 0)
    return TN_INVALID("its rotary_embedding_dim is %" PRId64 "; expected 0 or more", params->width);
  return tn_decode_head_count(decoder, "num_heads", &params->heads);
}

static tn_status decode_contrib_rotary(const tn_decoder *decoder, void *argument) {
  rotary_params *params = argument;
  TN_TRY(decode_rotary(decoder, params));
  params->ids = 1;
  params->cosines = 2;
  params->is_contrib = true;
  return TN_REFUSE(decoder, "is_packed_batching", "scale");
}

static bool ids_count_on(const tn_call *call) {
  const rotary_params *params = call->params;
  return params->is_contrib && call->inputs[params->ids]->rank < 2;
}

static tn_status find_heads(const tn_call *call, tn_head_shape *shape) {
  const rotary_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  // The attribute is for packed heads only.
  tn_dim heads = input->rank == 3 ? params->heads : 0;
  tn_dim pairs = call->inputs[params->cosines]->dims[1];
  if (params->is_contrib && input->rank == 3 && !heads && !params->width && pairs)
    heads = tn_dim_div(call->symbols, input->dims[2], tn_dim_mul(call->symbols, 2, pairs));
  return tn_split_heads(call, 0, heads, shape);
}

static tn_status infer_rotary(const tn_call *call) {
  const rotary_params *params = call->params;
  const tn_operand *table = call->inputs[params->cosines];
  bool has_ids = tn_input(call, params->ids);
  TN_TRY(tn_require_rank(call, params->cosines, 3 - has_ids, 3 - has_ids));
  TN_TRY(tn_require_dims(call, params->cosines + 1, table->rank, table->dims));
  tn_head_shape shape;
  TN_TRY(find_heads(call, &shape));
  tn_dim width = params->width ? params->width : shape.size;
  if (tn_dim_is_constant(width) &&
      (width % 2 || (tn_dim_is_constant(shape.size) && width > shape.size)))
    return TN_INVALID("it cannot turn %" PRId64 " elements in pairs in a head of %s", width,
                      tn_dim_text(call->symbols, shape.size).chars);
  tn_dim pairs = tn_dim_div(call->symbols, width, 2);
  tn_operand tokens = {.rank = 3 - has_ids, .dims = {shape.batch, shape.length, pairs}};
  if (has_ids) {
    TN_TRY(tn_require_dims(call, params->cosines, TN_DIMS(table->dims[0], pairs)));
    TN_TRY(ids_count_on(call) ? tn_require_scalar(call, params->ids)
                              : tn_require_broadcasts_to(call, params->ids, &tokens));
  } else {
    TN_TRY(tn_require_dims(call, params->cosines, TN_DIMS(table->dims[0], table->dims[1], pairs)));
    TN_TRY(tn_require_broadcasts_to(call, params->cosines, &tokens));
  }
  return tn_infer_same_shape(call);
}

static tn_status find_rows(const tn_call *call, const tn_head_shape *shape, int64_t **rows) {
  const rotary_params *params = call->params;
  const tn_operand *ids = tn_input(call, params->ids);
  tn_operand table = *call->inputs[params->cosines];
  table.rank--;
  tn_operand tokens = {.rank = 2, .dims = {shape->batch, shape->length}};
  TN_TRY(tn_list_positions(call, shape, ids, !ids || ids_count_on(call), rows));
  for (size_t i = 0; i < tn_operand_count(&tokens); i++) {
    int64_t *row = *rows + i;
    if (!ids)
      *row = (int64_t)tn_broadcast_index(&table, &tokens, i);
    else if (!params->is_contrib && *row < 0 && *row >= -table.dims[0])
      *row += table.dims[0];
  }
  return NULL;
}

static tn_status run_rotary(const tn_call *call) {
  const rotary_params *params = call->params;
  tn_head_shape shape;
  int64_t *rows;
  TN_TRY(find_heads(call, &shape));
  TN_TRY(find_rows(call, &shape, &rows));
  tn_heads source = tn_find_heads(call->inputs[0], &shape, 0);
  tn_heads target = tn_find_heads(call->outputs[0], &shape, 0);
  tn_rotation rotation = {call->inputs[params->cosines], call->inputs[params->cosines + 1], rows,
                          params->interleaved};
  return tn_rotate(call, &rotation, &source, &target);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("RotaryEmbedding", 23), TN_DECODER(decode_rotary, rotary_params),
     .infer = infer_rotary, .run = run_rotary},
    {TN_CONTRIB("RotaryEmbedding",
                "(input: T, position_ids: int64, cos_cache: T, sin_cache: T) -> (output: T) "
                "<interleaved: int = 0, is_packed_batching: int = 0, num_heads: int = 0, "
                "rotary_embedding_dim: int = 0, scale: float = 1> T = float16|bfloat16|float32"),
     TN_DECODER(decode_contrib_rotary, rotary_params), .infer = infer_rotary, .run = run_rotary},
};
TN_FAMILY(tn_rotary_family, operators);
