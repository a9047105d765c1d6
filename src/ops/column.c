#include "ops/column.h"

#include <math.h>

static tn_status read_column(const tn_decoder *decoder, const tn_attribute *attribute,
                             tn_column *column) {
  switch (tn_attribute_kind_of(attribute)) {
    case TN_ATTRIBUTE_FLOATS:
      *column = (tn_column){TN_FLOAT32, attribute->reals.count, attribute->reals.items};
      break;
    case TN_ATTRIBUTE_STRINGS:
      *column = (tn_column){TN_STRING, attribute->strings.count, attribute->strings.items};
      break;
    case TN_ATTRIBUTE_TENSOR: {
      tn_tensor *tensor;
      TN_TRY(tn_decode_tensor(decoder, attribute->name, &tensor));
      if (tensor->type != TN_STRING && tn_dtype_classify(tensor->type) == TN_CLASS_OTHER)
        return TN_INVALID("its attribute '%s' holds %s", attribute->name,
                          tn_dtype_name(tensor->type));
      *column = (tn_column){tensor->type, tensor->count, tensor->data};
      break;
    }
    default: *column = (tn_column){TN_INT64, attribute->integers.count, attribute->integers.items};
  }
  return NULL;
}

tn_status tn_decode_column(const tn_decoder *decoder, const char *const *names, tn_column *column) {
  *column = (tn_column){0};
  for (const char *taken = NULL; *names; names++) {
    const tn_attribute *attribute = tn_node_attribute(decoder->node, *names);
    if (!attribute) continue;
    tn_column found = {0};
    TN_TRY(read_column(decoder, attribute, &found));
    if (column->count && found.count)
      return TN_INVALID("it has both '%s' and '%s'; expected one of them", taken, *names);
    if (column->count) continue;
    *column = found;
    taken = *names;
  }
  return NULL;
}

tn_status tn_require_column(const tn_decoder *decoder, const char *const *names,
                            tn_column *column) {
  TN_TRY(tn_decode_column(decoder, names, column));
  if (column->type) return NULL;
  tn_text expected = {0};
  for (; *names; names++) tn_text_add_name(&expected, *names);
  return TN_INVALID("it has none of the attributes %s", expected.chars);
}

tn_status tn_decode_reals(const tn_decoder *decoder, const char *name, tn_reals *reals) {
  *reals = (tn_reals){0};
  tn_text other = {0};
  tn_text_add(&other, "%s_as_tensor", name);
  tn_column column;
  TN_TRY(tn_decode_column(decoder, TN_NAMES(name, other.chars), &column));
  if (column.type == TN_STRING)
    return TN_INVALID("its attribute '%s' holds strings; expected numbers", name);
  double *items;
  TN_TRY(TN_NEW(decoder->arena, items, column.count));
  if (column.count) tn_convert(column.type, column.items, TN_FLOAT64, items, column.count);
  *reals = (tn_reals){column.count, items};
  return NULL;
}

tn_status tn_require_count(const char *name, size_t count, size_t expected) {
  if (count == expected) return NULL;
  return TN_INVALID("its attribute '%s' has %zu values; expected %zu", name, count, expected);
}

tn_status tn_require_comparable(const tn_call *call, const tn_column *keys) {
  tn_dtype type = call->inputs[0]->type;
  if (!type || (type == TN_STRING) == (keys->type == TN_STRING)) return NULL;
  return TN_INVALID("its input is %s, but its attributes list %s", tn_dtype_name(type),
                    tn_dtype_name(keys->type));
}

// The bytes that stand for an element in the table. A number's are put in `room`.
static tn_bytes spell(const tn_lookup *lookup, const tn_column *elements, size_t index,
                      tn_wide *room) {
  if (elements->type == TN_STRING) {
    tn_bytes string = ((const tn_bytes *)elements->items)[index];
    return string.size ? string : (tn_bytes){"", 0};
  }
  if (tn_dtype_classify(lookup->keys.type) == TN_CLASS_FLOAT) {
    double real = tn_element_real(elements->type, elements->items, index);
    room->real = isnan(real) ? NAN : real + 0.0;  // Adding turns -0 into 0.
  } else {
    room->integer = tn_element_integer(elements->type, elements->items, index);
  }
  return (tn_bytes){(const char *)room, sizeof *room};
}

static tn_status build_table(tn_arena *arena, tn_lookup *lookup) {
  size_t count = lookup->keys.count;
  if (lookup->keys.type != TN_INT64 || !count) return NULL;
  int64_t lowest = INT64_MAX;
  int64_t highest = INT64_MIN;
  for (size_t i = 0; i < count; i++) {
    lowest = TN_MIN(lowest, lookup->rooms[i].integer);
    highest = TN_MAX(highest, lookup->rooms[i].integer);
  }
  size_t reach = (uint64_t)highest - (uint64_t)lowest;
  if (reach > 4 * count) return NULL;
  lookup->lowest = lowest;
  lookup->span = reach + 1;
  TN_TRY(TN_NEW(arena, lookup->table, lookup->span));
  for (size_t i = 0; i < lookup->span; i++) lookup->table[i] = TN_NOT_FOUND;
  for (size_t i = 0; i < count; i++) lookup->table[lookup->rooms[i].integer - lowest] = i;
  return NULL;
}

// Key number i has room number i, and the table's value is that room's address.
tn_status tn_lookup_build(tn_arena *arena, tn_lookup *lookup) {
  TN_TRY(TN_NEW(arena, lookup->rooms, lookup->keys.count));
  for (size_t i = 0; i < lookup->keys.count; i++) {
    tn_bytes key = spell(lookup, &lookup->keys, i, &lookup->rooms[i]);
    TN_TRY(tn_map_put(arena, &lookup->positions, key.data, key.size, &lookup->rooms[i]));
  }
  return build_table(arena, lookup);
}

size_t tn_lookup_by_hash(const tn_lookup *lookup, const tn_column *elements, size_t index) {
  tn_wide room;
  tn_bytes key = spell(lookup, elements, index, &room);
  const tn_wide *found = tn_map_get(&lookup->positions, key.data, key.size);
  return found ? (size_t)(found - lookup->rooms) : TN_NOT_FOUND;
}
