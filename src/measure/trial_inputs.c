#include "measure/trial_inputs.h"

#include <math.h>

#include "base/random.h"
#include "graph/declared.h"
#include "measure/required_sizes.h"
#include "measure/subject.h"
#include "tensor/convert.h"

enum {
  BLOCK = 256,
  ITEM_COUNT = 2,          // Of a sequence or a map.
  LIST_LENGTH = 8,         // Up to this, a vector is taken for sizes, axes or scales.
  TOKEN_COUNT = 24,        // Fewer than any alphabet has.
  LARGE_SAMPLE = 1 << 16,  // From this many elements on, a second sample costs too much.
  PAST_LENGTH = 3,
  DECODER_GUESSES = 5,
  MAX_GUESSED_ELEMENTS = 1 << 22,
};

// The size of each kind of free axis.
typedef struct size_guess {
  int batch, channels, side, inner, last;
  int unknown_rank;
  bool is_uneven;  // Axes of different names get different sizes, which shows up a mix of them.
} size_guess;

static const size_guess guesses[TN_TRIAL_SIZES_COUNT] = {
    {2, 3, 64, 6, 6, 2, true}, {1, 3, 32, 9, 9, 1},      {1, 3, 64, 32, 32, 4},
    {2, 2, 2, 2, 2, 3},        {1, 1, 1, 1, 1, 0},       {3, 3, 3, 3, 3, 2},
    {1, 1, 64, 64, 64, 4},     {1, 3, 224, 1, 256, 4},   {1, 3, 256, 1, 512, 2},
    {4, 4, 4, 4, 4, 4},        {1, 3, 128, 128, 128, 3}, {1, 3, 512, 80, 80, 3},
    {1, 3, 640, 1, 16000, 2},  {1, 1, 224, 16, 16, 4},
};

typedef struct drawing {
  tn_trial_maker *maker;
  const tn_trial *trial;
  tn_arena *arena;
  tn_map guessed;  // By name, so that a size is the same wherever it appears.
  int64_t batch;
  bool has_cache;  // It is taken for a decoder, whose mask covers the past tokens and the new.
  int64_t length;  // The first guess for an axis that is neither a batch nor a picture's.
  const tn_value *input;
  uint64_t state, nudge_state;
} drawing;

static const char *telling_name(const tn_declared_dim *dim) {
  return dim && !tn_size_name_is_placeholder(dim->name) ? dim->name : NULL;
}

static tn_status remember(tn_arena *arena, tn_map *sizes, const char *name, int64_t size) {
  int64_t *kept;
  TN_TRY(tn_arena_copy(arena, &size, sizeof size, &kept));
  return tn_map_put_name(arena, sizes, name, kept);
}

tn_status tn_trial_fix_size(tn_trial_maker *maker, const tn_declared_dim *dim, int64_t size) {
  return telling_name(dim) ? remember(maker->arena, &maker->fixed_sizes, dim->name, size) : NULL;
}

tn_status tn_trial_constrain(tn_trial_maker *maker, size_t input, const tn_type *type) {
  if (!maker->constraints) TN_TRY(TN_NEW(maker->arena, maker->constraints, maker->inputs->count));
  maker->constraints[input] = type;
  const tn_declared_shape *own = tn_declared_shape_of(maker->inputs->items[input]->type);
  const tn_declared_shape *other = tn_declared_shape_of(type);
  if (!own || !other) return NULL;
  maker->has_conflict |= own->dims.count != other->dims.count;
  for (size_t i = 0; i < TN_MIN(own->dims.count, other->dims.count); i++) {
    int64_t own_size = own->dims.items[i]->size.value;
    int64_t size = other->dims.items[i]->size.value;
    maker->has_conflict |= own_size > 0 && size > 0 && own_size != size;
    if (size > 0) TN_TRY(tn_trial_fix_size(maker, own->dims.items[i], size));
  }
  return NULL;
}

static bool is_cache(const tn_value *input) {
  return strcasestr(input->name, "past") || strcasestr(input->name, "cache");
}

static int64_t guess_size(drawing *d, const char *name, int axis, int rank) {
  const size_guess *guess = &guesses[d->trial->sizes];
  int64_t turn = guess->is_uneven && name ? (int64_t)d->guessed.count % 2 : 0;
  if (name && strcasestr(name, "batch")) return d->batch;
  bool is_length = name && (strcasestr(name, "seq") || strcasestr(name, "len"));
  if (axis == 0 && rank > 1 && !is_length) return d->batch;
  if (d->has_cache && is_cache(d->input)) return PAST_LENGTH;
  if (d->has_cache && axis == rank - 1 && strcasestr(d->input->name, "mask"))
    return PAST_LENGTH + (d->length ? d->length : guess->last);
  if (rank >= 4 && !is_length) {
    if (axis == 1 && !(name && strchr("hH", *name))) return guess->channels;
    return rank == 4 ? guess->side + 32 * turn : TN_MIN(guess->side, 16);
  }
  int64_t size = (axis == rank - 1 ? guess->last : guess->inner) + turn;
  if (!d->length) d->length = size;
  return size;
}

static int64_t fixed_size(const tn_declared_shape *shape, int axis, int rank) {
  return shape && shape->dims.count == (size_t)rank ? shape->dims.items[axis]->size.value : 0;
}

static tn_status choose_shape(drawing *d, const tn_declared_shape *shape,
                              const tn_declared_shape *constraint, int *rank, int64_t *dims) {
  if (!shape) shape = constraint;
  if (shape && shape->dims.count > TN_MAX_RANK)
    return tn_fail(TN_UNSUPPORTED, "its rank is over the limit of %d", TN_MAX_RANK);
  *rank = shape ? (int)shape->dims.count : guesses[d->trial->sizes].unknown_rank;
  d->maker->uses_sizes |= !shape;
  int64_t required[TN_MAX_RANK] = {0};
  tn_find_required_sizes(d->input, *rank, required);
  size_t fixed_count = 1;
  size_t count = 1;
  for (int i = 0; i < *rank; i++) {
    const char *name = telling_name(shape ? shape->dims.items[i] : NULL);
    const int64_t *known = name ? tn_map_get_name(&d->maker->fixed_sizes, name) : NULL;
    dims[i] = fixed_size(shape, i, *rank);
    if (dims[i] <= 0) dims[i] = fixed_size(constraint, i, *rank);
    if (dims[i] <= 0 && known) dims[i] = *known;
    if (dims[i] > 0 || known) {
      fixed_count = tn_size_mul(fixed_count, (size_t)dims[i]);
    } else {
      d->maker->uses_sizes = true;
      known = name ? tn_map_get_name(&d->guessed, name) : NULL;
      dims[i] = known ? *known : required[i] ? required[i] : guess_size(d, name, i, *rank);
      if (name && !known) TN_TRY(remember(d->arena, &d->guessed, name, dims[i]));
    }
    count = tn_size_mul(count, (size_t)dims[i]);
  }
  if (count <= TN_MAX(fixed_count, MAX_GUESSED_ELEMENTS)) return NULL;
  return tn_fail(TN_OVER_LIMIT, "the shape %s is too large to try",
                 tn_dims_text(*rank, dims).chars);
}

// The constant that a lone number is tested against, as a sampling rate is.
static bool find_tested_value(const tn_value *input, double *tested) {
  for (const tn_use *use = input->uses; use; use = use->next) {
    if (!tn_node_is(use->node, "Equal") || use->node->inputs.count != 2) continue;
    tn_numbers other =
        tn_stored_numbers(use->node->inputs.items[use->node->inputs.items[0] == input]);
    if (other.count != 1) continue;
    *tested = tn_element_real(other.type, other.data, 0);
    return true;
  }
  return false;
}

// Integers are drawn from `count` values that start at `low`.
typedef struct range {
  double low, count;
} range;

static range integer_range(drawing *d, const tn_tensor *tensor) {
  const char *name = d->input->name;
  double tested;
  d->maker->uses_integers = true;
  if (tensor->count == 1 && tensor->type == TN_BOOL) {
    d->maker->uses_other_branch = true;
    return (range){!d->trial->other_branch, 1};
  }
  if (tensor->count == 1 && find_tested_value(d->input, &tested)) {
    d->maker->uses_other_branch = true;
    if (!d->trial->other_branch) return (range){tested, 1};
    return (range){tested == 1 ? 0 : 1, 1};
  }
  if (d->trial->integers >= TN_TRIAL_ONES) return (range){d->trial->integers == TN_TRIAL_ONES, 1};
  if (strcasestr(name, "mask") && tensor->type != TN_BOOL) return (range){1, 1};
  if (d->trial->integers == TN_TRIAL_BINARY || tensor->type == TN_BOOL ||
      tn_dtype_bits(tensor->type) < 8 || strcasestr(name, "type") || strcasestr(name, "segment"))
    return (range){0, 2};
  if (tn_dtype_bits(tensor->type) == 8) return (range){tensor->type == TN_INT8 ? -128 : 0, 256};
  if (tensor->rank <= 1 && d->length && strcasestr(name, "len"))
    return (range){(double)d->length, 1};
  return tensor->rank <= 1 && tensor->count <= LIST_LENGTH ? (range){1, 3}
                                                           : (range){0, TOKEN_COUNT};
}

static double draw_float(drawing *d, bool is_positive, double nudge) {
  double fraction = tn_random_fraction(&d->state);
  double value = is_positive ? 0.05 + 0.9 * fraction : 2 * fraction - 1;
  return nudge > 0 ? value * (1 + nudge * (2 * tn_random_fraction(&d->nudge_state) - 1)) : value;
}

static void fill_numbers(drawing *d, tn_tensor *tensor) {
  tn_dtype type = tn_dtype_part(tensor->type);
  size_t total = tn_tensor_bytes(tensor) / tn_dtype_size(type);
  bool is_float = tn_dtype_classify(type) == TN_CLASS_FLOAT;
  bool is_setting = tensor->rank <= 1 && (total == 1 || strcasestr(d->input->name, "scale"));
  bool is_positive = d->trial->is_positive || is_setting;
  // A smaller nudge would be rounded away.
  double least = type == TN_FLOAT16 ? 0x1p-10 : type == TN_BFLOAT16 ? 0x1p-7 : 0;
  double nudge = d->trial->nudge > 0 ? fmax(d->trial->nudge, least) : 0;
  range integers = is_float ? (range){0} : integer_range(d, tensor);
  d->maker->uses_floats |= is_float;
  for (size_t done = 0; done < total; done += BLOCK) {
    double values[BLOCK];
    size_t count = TN_MIN(total - done, BLOCK);
    for (size_t i = 0; i < count; i++)
      values[i] = is_float ? draw_float(d, is_positive, nudge)
                           : integers.low + floor(tn_random_fraction(&d->state) * integers.count);
    tn_convert(TN_FLOAT64, values, type, (char *)tensor->data + done * tn_dtype_size(type), count);
  }
}

// Digits, so that a Cast can read them. `in_order` gives a map distinct keys.
static tn_status fill_strings(drawing *d, tn_tensor *tensor, bool in_order) {
  for (size_t i = 0; i < tensor->count; i++)
    ((tn_bytes *)tensor->data)[i] =
        (tn_bytes){&"0123456789"[(in_order ? i : tn_random_bits(&d->state)) % 10], 1};
  return tn_tensor_seal(d->arena->context, tensor);
}

static tn_status create(drawing *d, int64_t type, int rank, const int64_t *dims,
                        tn_tensor **tensor) {
  if (type <= TN_UNDEFINED || type >= TN_DTYPE_COUNT)
    return tn_fail(TN_UNSUPPORTED, "it has no known element type");
  TN_TRY(tn_tensor_create((tn_context *)d->arena->context, (tn_dtype)type, rank, dims, tensor));
  d->maker->element_count += (*tensor)->count;
  return tn_arena_adopt_tensor(d->arena, *tensor);
}

static tn_status make_tensor(drawing *d, int64_t type, int rank, const int64_t *dims,
                             tn_tensor **tensor) {
  TN_TRY(create(d, type, rank, dims, tensor));
  if (type == TN_STRING) return fill_strings(d, *tensor, false);
  fill_numbers(d, *tensor);
  return NULL;
}

static tn_status make_columns(drawing *d, const tn_type_detail *map, tn_tensor **columns) {
  static const int64_t keys[ITEM_COUNT] = {0, 1};
  const int64_t length = ITEM_COUNT;
  int64_t value_type = map->inner && map->inner->tensor ? map->inner->tensor->element : 0;
  TN_TRY(make_tensor(d, value_type, 1, &length, &columns[1]));
  TN_TRY(create(d, map->element, 1, &length, &columns[0]));
  if (map->element == TN_STRING) return fill_strings(d, columns[0], true);
  if (tn_dtype_classify(columns[0]->type) == TN_CLASS_OTHER)
    return tn_fail(TN_UNSUPPORTED, "its keys are of type %s", tn_dtype_name(columns[0]->type));
  tn_convert(TN_INT64, keys, columns[0]->type, columns[0]->data, ITEM_COUNT);
  return NULL;
}

static tn_status make_value(drawing *d, const tn_type *type, const tn_type *constraint,
                            tn_tensor **value) {
  if (type && type->tensor) {
    int rank = 0;
    int64_t dims[TN_MAX_RANK];
    TN_TRY(choose_shape(d, type->tensor->shape, tn_declared_shape_of(constraint), &rank, dims));
    return make_tensor(d, type->tensor->element, rank, dims, value);
  }
  if (!type || !(type->map || type->sequence || type->optional))
    return tn_fail(TN_UNSUPPORTED, "it has no type that values can be made up for");
  tn_tensor *items[ITEM_COUNT];
  size_t count = type->optional ? 1 : ITEM_COUNT;
  if (type->map) TN_TRY(make_columns(d, type->map, items));
  for (size_t i = 0; !type->map && i < count; i++)
    TN_TRY(
        make_value(d, (type->optional ? type->optional : type->sequence)->inner, NULL, &items[i]));
  tn_dtype kind = type->map ? TN_MAP : type->optional ? TN_OPTIONAL : TN_SEQUENCE;
  TN_TRY(tn_tensor_create_container((tn_context *)d->arena->context, kind, items, count, value));
  return tn_arena_adopt_tensor(d->arena, *value);
}

static bool has_large_sample(const tn_port_list *inputs) {
  for (size_t i = 0; i < inputs->count; i++) {
    const tn_declared_shape *shape = tn_declared_shape_of(inputs->items[i]->type);
    size_t count = 1;
    for (size_t j = 0; shape && j < shape->dims.count; j++)
      count = tn_size_mul(count, (size_t)TN_MAX(shape->dims.items[j]->size.value, 1));
    if (count >= LARGE_SAMPLE) return true;
  }
  return false;
}

tn_status tn_make_trial(tn_trial_maker *maker, const tn_trial *trial, tn_arena *arena,
                        tn_tensor ***inputs) {
  drawing d = {maker, trial, arena, .batch = guesses[trial->sizes].batch};
  if (!trial->sizes && has_large_sample(maker->inputs)) d.batch = 1;
  for (size_t i = 0; trial->sizes < DECODER_GUESSES && i < maker->inputs->count; i++)
    d.has_cache |= is_cache(maker->inputs->items[i]->value);
  maker->element_count = 0;
  TN_TRY(TN_NEW(arena, *inputs, maker->inputs->count));
  for (size_t i = 0; i < maker->inputs->count; i++) {
    const tn_port *port = maker->inputs->items[i];
    uint64_t stream = trial->seed ^ (uint64_t)i << 32;
    d.input = port->value;
    d.state = tn_random_bits(&stream);
    d.nudge_state = tn_random_bits(&stream) ^ trial->nudge_seed;
    TN_TRY(tn_explain(make_value(&d, port->type, maker->constraints ? maker->constraints[i] : NULL,
                                 &(*inputs)[i]),
                      "input '%s'", port->value->name));
  }
  return NULL;
}
