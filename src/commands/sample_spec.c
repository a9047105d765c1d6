// Specs are written as onnx-extended writes them, with the laws "zeros" and "ones" added.
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "commands/sample_text.h"
#include "tensor/convert.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

// A size that a spec names, as in onnx-extended.
enum { NAMED_SIZE = 8, BLOCK = 256 };

typedef enum spec_law { UNIFORM, ZEROS, ONES } spec_law;

typedef struct tensor_spec {
  tn_dtype type;
  int rank;
  int64_t dims[TN_MAX_RANK];
  spec_law law;
} tensor_spec;

static tn_text type_name(const char *text) {
  tn_text name = {0};
  tn_text_add(&name, "%.*s", (int)strcspn(text, "(:"), text);
  return name;
}

// A mistyped spec counts too, so that its message is about specs and not about a missing file.
bool tn_is_spec(const char *text) {
  if (!strcmp(text, "rnd") || text[0] == ':' || tn_dtype_from_name(type_name(text).chars))
    return true;
  return text[strspn(text, LETTERS DIGITS "_")] == '(' && !strpbrk(text, "./");
}

static tn_status parse_shape(const char **text, tensor_spec *spec) {
  const char *next = *text + 1;
  for (spec->rank = 0; *(next += strspn(next, " ")) != ')'; spec->rank++) {
    size_t length = strspn(next, LETTERS DIGITS "_");
    bool is_number = strspn(next, DIGITS) == length;
    const char *end = next + length + strspn(next + length, " ");
    if (!length || (!is_number && strspn(next, DIGITS)) || (*end != ',' && *end != ')'))
      return tn_fail(TN_BAD_ARGUMENT, "expected a shape such as (4,5) or (batch,5), and found '%s'",
                     *text);
    if (spec->rank == TN_MAX_RANK)
      return tn_fail(TN_BAD_ARGUMENT, "its rank is over the limit of %d", TN_MAX_RANK);
    spec->dims[spec->rank] = is_number ? strtoll(next, NULL, 10) : NAMED_SIZE;
    next = end + (*end == ',');
  }
  *text = next + 1;
  return NULL;
}

static tn_status parse_law(const char *text, tensor_spec *spec) {
  static const char *const laws[] = {[UNIFORM] = ":U10", [ZEROS] = ":zeros", [ONES] = ":ones"};
  tn_text names = {0};
  for (size_t i = 0; i < TN_COUNT_OF(laws); i++) {
    spec->law = (spec_law)i;
    if (!strcmp(text, laws[i])) return NULL;
    tn_text_add_name(&names, laws[i]);
  }
  return tn_fail(TN_BAD_ARGUMENT, "it ends with '%s', and the laws are %s", text, names.chars);
}

static tn_status parse_spec(const char *text, const tn_port_info *input, int64_t free_size,
                            tensor_spec *spec) {
  *spec = (tensor_spec){.type = input->type, .rank = TN_MIN(input->rank, TN_MAX_RANK)};
  for (int i = 0; i < spec->rank; i++)
    spec->dims[i] = input->dims[i] < 0 ? free_size : input->dims[i];
  tn_text name = type_name(text);
  if (name.length && strcmp(name.chars, "rnd") != 0) {
    spec->type = tn_dtype_from_name(name.chars);
    if (!spec->type)
      return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a type such as float32 or int64", name.chars);
  }
  text += name.length;
  if (*text == '(') TN_TRY(parse_shape(&text, spec));
  if (*text) TN_TRY(parse_law(text, spec));
  if (spec->type != TN_STRING && tn_dtype_classify(spec->type) == TN_CLASS_OTHER)
    return tn_fail(TN_UNSUPPORTED, "cannot make up values of type %s; give a file or a literal",
                   tn_dtype_name(spec->type));
  if (spec->rank < 0)
    return tn_fail(TN_BAD_ARGUMENT, "the model does not declare its shape; give one, as in %s(4,5)",
                   tn_dtype_name(spec->type));
  return NULL;
}

// Integer inputs are mostly indices or masks, and the smallest table that they index, BERT's token
// types, has two rows. A uint8 input is pixels.
static double draw(const tensor_spec *spec, uint64_t *state) {
  if (spec->law != UNIFORM) return spec->law == ONES;
  uint64_t bits = tn_random_bits(state);
  // 24 bits, so that a float32 never rounds up to 1.
  if (tn_dtype_classify(spec->type) == TN_CLASS_FLOAT) return (double)(bits >> 40) * 0x1p-24;
  return (double)(bits >> (spec->type == TN_UINT8 ? 56 : 63));
}

tn_status tn_spec_generate(tn_context *context, const char *text, const tn_port_info *input,
                           const tn_samples_options *options, tn_tensor **tensor) {
  tensor_spec spec;
  TN_TRY(parse_spec(text, input, TN_MAX(options->free_size, 1), &spec));
  TN_TRY(tn_tensor_create(context, spec.type, spec.rank, spec.dims, tensor));
  // Each input has its own sequence, whichever other inputs are given.
  uint64_t state = tn_random_mix(options->seed, input->name);
  if (spec.type == TN_STRING) {
    for (size_t i = 0; i < (*tensor)->count; i++)
      ((tn_bytes *)(*tensor)->data)[i] = (tn_bytes){draw(&spec, &state) != 0 ? "1" : "0", 1};
    return tn_tensor_seal(context, *tensor);
  }
  for (size_t done = 0; done < (*tensor)->count; done += BLOCK) {
    double values[BLOCK];
    size_t count = TN_MIN((*tensor)->count - done, BLOCK);
    for (size_t i = 0; i < count; i++) values[i] = draw(&spec, &state);
    tn_convert(TN_FLOAT64, values, spec.type,
               (char *)(*tensor)->data + done * tn_dtype_size(spec.type), count);
  }
  return NULL;
}
