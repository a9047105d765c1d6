// Codes packed into bits: Pack, Unpack and DequantizePacked.
#include "kernels/gguf.h"
#include "ops/helpers.h"

// `group_size` codes are the digits of one number, which takes `width` bits.
typedef struct packing_params {
  int64_t axis, radix, group_size;
  uint64_t group_limit;  // The radix to the power of the group's size.
  int width;
  tn_dtype word_type;  // Pack.
} packing_params;

static tn_status decode_packing(const tn_decoder *decoder, void *params) {
  packing_params *p = params;
  bool has_bits = tn_node_attribute(decoder->node, "bits");
  bool has_radix = tn_node_attribute(decoder->node, "radix");
  bool has_group = tn_node_attribute(decoder->node, "group_size");
  if (has_bits == has_radix || has_radix != has_group)
    return TN_INVALID("it needs either the attribute 'bits', or 'radix' and 'group_size'");
  int64_t bits = tn_decode_int(decoder, "bits", 1);
  if (bits < 1 || bits > 8)
    return TN_INVALID("its attribute 'bits' is %" PRId64 "; expected 1 to 8", bits);
  *p = (packing_params){tn_decode_int(decoder, "axis", -1),
                        tn_decode_int(decoder, "radix", 1 << bits),
                        tn_decode_int(decoder, "group_size", 1)};
  int64_t limit = 1;
  bool fits = p->radix >= 2 && p->radix <= 256 && p->group_size >= 1;
  for (int64_t i = 0; fits && i < p->group_size; i++)
    fits = !__builtin_mul_overflow(limit, p->radix, &limit);
  if (!fits)
    return TN_INVALID("it has groups of %" PRId64 " in radix %" PRId64
                      "; expected a radix from 2 to 256, and groups of 1 to 63 bits",
                      p->group_size, p->radix);
  p->group_limit = (uint64_t)limit;
  p->width = 64 - __builtin_clzll(p->group_limit - 1);
  TN_TRY(tn_decode_output_type(decoder, "output_type", &p->word_type));
  if (!p->word_type) p->word_type = TN_UINT8;
  return NULL;
}

static tn_dim count_words(const tn_call *call, tn_dim codes, tn_dtype word_type) {
  const packing_params *params = call->params;
  tn_dim groups = tn_dim_div_up(call->symbols, codes, params->group_size);
  return tn_dim_div_up(call->symbols, tn_dim_mul(call->symbols, groups, params->width),
                       tn_dtype_bits(word_type));
}

static tn_status infer_pack(const tn_call *call) {
  const packing_params *params = call->params;
  tn_operand *output = call->outputs[0];
  output->type = params->word_type;
  tn_copy_shape(output, call->inputs[0]);
  if (output->rank < 0) return NULL;
  int axis;
  TN_TRY(tn_normalize_axis(params->axis, output->rank, &axis));
  output->dims[axis] = count_words(call, output->dims[axis], output->type);
  return NULL;
}

static tn_status infer_unpack(const tn_call *call) {
  tn_operand expected = *call->inputs[0];
  tn_operand *output = call->outputs[0];
  int axis;
  TN_TRY(tn_normalize_axis(((const packing_params *)call->params)->axis, expected.rank, &axis));
  tn_copy_shape(output, &expected);
  TN_TRY(tn_input_size(call, 1, 0, &output->dims[axis]));
  expected.dims[axis] = count_words(call, output->dims[axis], expected.type);
  return tn_require_shape(call, 0, &expected);
}

// One line along the axis. Its codes and its words are both `step` apart.
typedef struct row {
  const packing_params *params;
  uint8_t *codes;
  void *words;
  size_t code_count, step;
  int word_bits;
} row;

static void store_word(const row *r, size_t index, uint32_t word) {
  if (r->word_bits == 8)
    ((uint8_t *)r->words)[index * r->step] = (uint8_t)word;
  else
    ((uint32_t *)r->words)[index * r->step] = word;
}

static uint32_t load_word(const row *r, size_t index) {
  return r->word_bits == 8 ? ((const uint8_t *)r->words)[index * r->step]
                           : ((const uint32_t *)r->words)[index * r->step];
}

static tn_status pack_row(const row *r) {
  const packing_params *params = r->params;
  unsigned __int128 pending = 0;
  int pending_bits = 0;
  size_t words = 0;
  for (size_t first = 0; first < r->code_count; first += (size_t)params->group_size) {
    uint64_t group = 0;
    for (size_t i = TN_MIN(first + (size_t)params->group_size, r->code_count); i-- > first;) {
      uint8_t code = r->codes[i * r->step];
      if (code >= params->radix)
        return tn_fail(TN_BAD_INPUT, "the code %d is out of range for radix %" PRId64, code,
                       params->radix);
      group = group * (uint64_t)params->radix + code;
    }
    pending |= (unsigned __int128)group << pending_bits;
    for (pending_bits += params->width; pending_bits >= r->word_bits;
         pending_bits -= r->word_bits) {
      store_word(r, words++, (uint32_t)pending);
      pending >>= r->word_bits;
    }
  }
  if (pending_bits) store_word(r, words, (uint32_t)pending);
  return NULL;
}

static tn_status unpack_row(const row *r) {
  const packing_params *params = r->params;
  unsigned __int128 pending = 0;
  int pending_bits = 0;
  for (size_t i = 0, words = 0; i < r->code_count;) {
    for (; pending_bits < params->width; pending_bits += r->word_bits)
      pending |= (unsigned __int128)load_word(r, words++) << pending_bits;
    uint64_t group = (uint64_t)pending & ((UINT64_C(1) << params->width) - 1);
    pending >>= params->width;
    pending_bits -= params->width;
    if (group >= params->group_limit)
      return tn_fail(TN_BAD_INPUT, "a group is %" PRIu64 "; expected less than %" PRIu64, group,
                     params->group_limit);
    for (size_t end = TN_MIN(i + (size_t)params->group_size, r->code_count); i < end; i++) {
      r->codes[i * r->step] = (uint8_t)(group % (uint64_t)params->radix);
      group /= (uint64_t)params->radix;
    }
  }
  return NULL;
}

static tn_status visit_rows(const tn_call *call, const tn_operand *codes, const tn_operand *words,
                            tn_status (*visit)(const row *)) {
  row r = {call->params, .word_bits = tn_dtype_bits(words->type)};
  int axis = tn_axis_of(r.params->axis, codes->rank);
  r.code_count = (size_t)codes->dims[axis];
  r.step = tn_operand_span(codes, axis + 1, codes->rank);
  for (size_t outer = tn_operand_span(codes, 0, axis); outer--;)
    for (size_t i = 0; i < r.step; i++) {
      r.codes = (uint8_t *)codes->data + outer * r.code_count * r.step + i;
      r.words = (char *)words->data +
                (outer * (size_t)words->dims[axis] * r.step + i) * tn_dtype_size(words->type);
      TN_TRY(visit(&r));
    }
  return NULL;
}

static tn_status run_pack(const tn_call *call) {
  return visit_rows(call, call->inputs[0], call->outputs[0], pack_row);
}

static tn_status run_unpack(const tn_call *call) {
  return visit_rows(call, call->outputs[0], call->inputs[0], unpack_row);
}

typedef struct block_params {
  const tn_gguf_format *format;
  tn_int_source shape;
  tn_dtype type;
} block_params;

static tn_status decode_blocks(const tn_decoder *decoder, void *params) {
  block_params *blocks = params;
  const char *name = tn_or_empty(tn_node_attribute(decoder->node, "format")->string.data);
  blocks->format = tn_find_gguf_format(name);
  if (!blocks->format) return TN_INVALID("its format '%s' is not one that ONNX defines", name);
  blocks->shape = tn_decode_ints(decoder, "shape", -1);
  TN_TRY(tn_decode_output_type(decoder, "output_dtype", &blocks->type));
  if (!blocks->type) blocks->type = TN_FLOAT32;
  return NULL;
}

static tn_status infer_blocks(const tn_call *call) {
  const block_params *params = call->params;
  const tn_gguf_format *format = params->format;
  tn_operand *output = call->outputs[0];
  tn_ints shape;
  output->type = params->type;
  TN_TRY(tn_source_ints(call, &params->shape, &shape));
  TN_TRY(tn_set_dims(call, output, &shape));
  TN_TRY(tn_check_operand_size(output));
  if (!output->rank || output->dims[output->rank - 1] % format->elements)
    return TN_INVALID("its shape %s does not end in whole blocks of %u", TN_SHAPE(call, output),
                      format->elements);
  tn_dim bytes = (tn_dim)(tn_operand_count(output) / format->elements * format->bytes);
  return tn_require_dims(call, 0, 1, &bytes);
}

static void decode_range(const void *job, size_t begin, size_t end) {
  const tn_call *call = job;
  const tn_gguf_format *format = ((const block_params *)call->params)->format;
  const tn_operand *output = call->outputs[0];
  float values[TN_GGUF_MAX_ELEMENTS];
  for (size_t i = begin; i < end; i++) {
    tn_gguf_decode(format, (const uint8_t *)call->inputs[0]->data + i * format->bytes, values);
    tn_convert(TN_FLOAT32, values, output->type,
               (char *)output->data + i * format->elements * tn_dtype_size(output->type),
               format->elements);
  }
}

static tn_status run_blocks(const tn_call *call) {
  size_t elements = ((const block_params *)call->params)->format->elements;
  tn_parallel_ranges(call->team, tn_operand_count(call->outputs[0]) / elements,
                     10.0 * (double)elements, decode_range, call);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("DequantizePacked", 29), TN_DECODER(decode_blocks, block_params),
     .infer = infer_blocks, .run = run_blocks, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("Pack", 29), TN_DECODER(decode_packing, packing_params), .infer = infer_pack,
     .run = run_pack, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("Unpack", 29), TN_DECODER(decode_packing, packing_params), .infer = infer_unpack,
     .shape_inputs = TN_INPUT(1), .run = run_unpack},
};
TN_FAMILY(tn_packed_family, operators);
