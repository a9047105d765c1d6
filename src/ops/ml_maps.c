// The operators of ai.onnx.ml that take or give maps. A map becomes a matrix of one row, as
// converters expect.
#include <stdlib.h>

#include "ops/cast.h"
#include "ops/facts.h"
#include "ops/ml.h"

enum { KEYS, VALUES };

// Input 0's keys or values.
static tn_operand given_part(const tn_call *call, int part) {
  return tn_operand_of(tn_tensor_items(call->inputs[0]->tensor)[part]);
}

// The same, as far as they are known.
static tn_operand map_part(const tn_call *call, int part) {
  const tn_operand *map = call->inputs[0];
  if (map->tensor) return given_part(call, part);
  return (tn_operand){part == KEYS ? map->key_type
                      : map->inner ? map->inner->type
                                   : TN_UNDEFINED,
                      -1};
}

static tn_status require_map(const tn_call *call, tn_dtype key_type) {
  const tn_operand *map = call->inputs[0];
  if (map->type && map->type != TN_MAP)
    return TN_INVALID("its input is %s; expected a map", tn_type_text(map).chars);
  tn_dtype keys = map_part(call, KEYS).type;
  tn_dtype values = map_part(call, VALUES).type;
  if ((!keys || keys == key_type) &&
      (!values || values == TN_STRING || tn_dtype_classify(values) != TN_CLASS_OTHER))
    return NULL;
  return TN_INVALID("its input maps %s to %s; expected %s to numbers or strings",
                    tn_dtype_name(keys), tn_dtype_name(values), tn_dtype_name(key_type));
}

static tn_status decode_vectorizer(const tn_decoder *decoder, void *params) {
  return tn_require_column(decoder, TN_NAMES("string_vocabulary", "int64_vocabulary"), params);
}

static tn_status infer_vectorizer(const tn_call *call) {
  const tn_column *vocabulary = call->params;
  *call->outputs[0] = (tn_operand){map_part(call, VALUES).type, 2, {1, (tn_dim)vocabulary->count}};
  return require_map(call, vocabulary->type);
}

// Keys that the vocabulary lacks are passed over, as in scikit-learn.
static tn_status run_vectorizer(const tn_call *call) {
  const tn_column *vocabulary = call->params;
  const tn_operand parts[] = {given_part(call, KEYS), given_part(call, VALUES)};
  tn_column values = tn_column_of(&parts[VALUES]);
  tn_lookup given = {tn_column_of(&parts[KEYS])};
  TN_TRY(tn_lookup_build(call->scratch, &given));
  memset(call->outputs[0]->data, 0, vocabulary->count * tn_dtype_size(values.type));
  for (size_t i = 0; i < vocabulary->count; i++) {
    size_t position = tn_lookup_find(&given, vocabulary, i);
    if (position != TN_NOT_FOUND) tn_column_copy(&values, position, call->outputs[0]->data, i);
  }
  return NULL;
}

typedef struct cast_params {
  tn_dtype type;
  int is_sparse;
  int64_t length;  // If sparse.
} cast_params;

static tn_status decode_cast(const tn_decoder *decoder, void *params) {
  static const tn_dtype types[] = {TN_FLOAT32, TN_STRING, TN_INT64};
  cast_params *cast = params;
  int choice;
  TN_TRY(
      tn_decode_choice(decoder, "cast_to", TN_NAMES("TO_FLOAT", "TO_STRING", "TO_INT64"), &choice));
  *cast = (cast_params){types[choice], .length = tn_decode_int(decoder, "max_map", 1)};
  TN_TRY(tn_decode_choice(decoder, "map_form", TN_NAMES("DENSE", "SPARSE"), &cast->is_sparse));
  if (!cast->is_sparse || cast->length > 0) return NULL;
  return TN_INVALID("its attribute 'max_map' is %" PRId64 "; expected 1 or more", cast->length);
}

static tn_status infer_cast(const tn_call *call) {
  const cast_params *params = call->params;
  TN_TRY(require_map(call, TN_INT64));
  tn_operand keys = map_part(call, KEYS);
  tn_dim length = params->is_sparse ? params->length : tn_container_length(call, &keys);
  *call->outputs[0] = (tn_operand){params->type, 2, {1, length}};
  return NULL;
}

typedef struct entry {
  int64_t key;
  size_t position;
} entry;

static int compare_entries(const void *a, const void *b) {
  int64_t first = ((const entry *)a)->key;
  int64_t second = ((const entry *)b)->key;
  return (first > second) - (first < second);
}

static tn_status run_cast(const tn_call *call) {
  const cast_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  const tn_operand parts[] = {given_part(call, KEYS), given_part(call, VALUES)};
  tn_column values = {params->type, tn_operand_count(&parts[VALUES])};
  TN_TRY(tn_cast_elements(call, &parts[VALUES], params->type, &values.items));
  entry *entries;
  TN_TRY(TN_NEW(call->scratch, entries, values.count));
  for (size_t i = 0; i < values.count; i++)
    entries[i] = (entry){((int64_t *)parts[KEYS].data)[i], i};
  qsort(entries, values.count, sizeof *entries, compare_entries);
  tn_fill_output(call, output, params->type == TN_STRING ? &(tn_bytes){"0", 1} : &(tn_bytes){0});
  for (size_t i = 0; i < values.count; i++) {
    int64_t place = params->is_sparse ? entries[i].key : (int64_t)i;
    if (place < 0 || place >= output->dims[1])
      return TN_INVALID("its map has the key %" PRId64 "; expected 0 to %" PRId64, place,
                        output->dims[1] - 1);
    tn_column_copy(&values, entries[i].position, output->data, (size_t)place);
  }
  return NULL;
}

typedef struct zip_params {
  tn_tensor *keys;  // All maps share them.
} zip_params;

static tn_status decode_zip(const tn_decoder *decoder, void *params) {
  tn_tensor **keys = &((zip_params *)params)->keys;
  const tn_context *context = decoder->arena->context;
  tn_column labels;
  TN_TRY(tn_decode_labels(decoder, &labels));
  TN_TRY(tn_tensor_create((tn_context *)context, labels.type, 1, &(int64_t){(int64_t)labels.count},
                          keys));
  TN_TRY(tn_arena_adopt_tensor(decoder->arena, *keys));
  memcpy((*keys)->data, labels.items, tn_tensor_bytes(*keys));
  return tn_tensor_seal(context, *keys);
}

static tn_status infer_zip(const tn_call *call) {
  const tn_tensor *keys = ((const zip_params *)call->params)->keys;
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, 2));
  if (input->rank > 0 && tn_dims_differ(tn_row_length(input), keys->dims[0]))
    return TN_INVALID("its input has the shape %s; expected a column for each of %zu labels",
                      TN_SHAPE(call, input), keys->count);
  tn_operand map;
  TN_TRY(tn_describe_container(call, &map, TN_MAP, 2, &(tn_operand){TN_FLOAT32, -1}));
  map.key_type = keys->type;
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE, tn_row_count(call, input),
                               &map);
}

static tn_status run_zip(const tn_call *call) {
  tn_tensor *keys = ((const zip_params *)call->params)->keys;
  tn_tensor **maps = call->outputs[0]->data;
  const float *row = call->inputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->dims[0]; i++, row += keys->count) {
    TN_TRY(tn_scratch_tensor(call, TN_MAP, 1, &(int64_t){2}, &maps[i]));
    tn_tensor **parts = tn_tensor_items(maps[i]);
    parts[KEYS] = keys;
    TN_TRY(tn_scratch_tensor(call, TN_FLOAT32, 1, keys->dims, &parts[VALUES]));
    memcpy(parts[VALUES]->data, row, keys->count * sizeof *row);
    TN_TRY(tn_tensor_seal(call->scratch->context, maps[i]));
  }
  return NULL;
}

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("DictVectorizer", 1), TN_DECODER(decode_vectorizer, tn_column),
     .infer = infer_vectorizer, .run = run_vectorizer, .flags = TN_OPERATOR_ANY_RANK},
    {TN_ML_OPERATOR("CastMap", 1), TN_DECODER(decode_cast, cast_params), .infer = infer_cast,
     .run = run_cast, .flags = TN_OPERATOR_ANY_RANK},
    {TN_ML_OPERATOR("ZipMap", 1), TN_DECODER(decode_zip, zip_params), .infer = infer_zip,
     .run = run_zip, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_ml_maps_family, operators);
