// What a user's operator may ask of a decoder or a call. Nothing that it passes is trusted.
#include "ops/helpers.h"
#include "ops/user_operator.h"
#include "tenon/plugin.h"

static tn_status describe_default(const tn_decoder *decoder, const tn_attribute_rule *rule,
                                  tn_attribute_info *info) {
  *info = (tn_attribute_info){rule->name, rule->kind, 1};
  if (rule->kind == TN_ATTRIBUTE_INT) info->items = &rule->integer;
  if (rule->kind == TN_ATTRIBUTE_FLOAT) info->items = &rule->real;
  if (rule->kind != TN_ATTRIBUTE_STRING) return NULL;
  return tn_arena_copy(decoder->arena, &(tn_bytes){rule->string, strlen(rule->string)},
                       sizeof(tn_bytes), &info->items);
}

static tn_status describe_given(const tn_decoder *decoder, const tn_attribute *given,
                                tn_attribute_info *info) {
  *info = tn_attribute_describe(given);
  if (info->kind != TN_ATTRIBUTE_TENSOR) return NULL;
  tn_tensor *tensor;
  TN_TRY(tn_decode_tensor(decoder, info->name, &tensor));
  info->count = 1;
  return tn_arena_copy(decoder->arena, &tensor, sizeof(void *), &info->items);
}

tn_status tn_decode_attribute(const tn_decoder *decoder, const char *name,
                              tn_attribute_info *attribute) {
  *attribute = (tn_attribute_info){name};
  const tn_attribute *given = tn_node_attribute(decoder->node, name);
  if (given) return describe_given(decoder, given, attribute);
  const tn_attribute_rule *rule = tn_schema_attribute(decoder->schema, name);
  return rule && rule->has_default ? describe_default(decoder, rule, attribute) : NULL;
}

tn_status tn_decode_attributes(const tn_decoder *decoder, const tn_attribute_info **attributes,
                               size_t *count) {
  const tn_node *node = decoder->node;
  const tn_schema *schema = decoder->schema;
  tn_attribute_info *list;
  TN_TRY(TN_NEW(decoder->arena, list, node->attributes.count + schema->attribute_count));
  *attributes = list;
  for (*count = 0; *count < node->attributes.count; ++*count)
    TN_TRY(describe_given(decoder, node->attributes.items[*count], &list[*count]));
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const tn_attribute_rule *rule = &schema->attributes[i];
    if (rule->has_default && !tn_node_attribute(node, rule->name))
      TN_TRY(describe_default(decoder, rule, &list[(*count)++]));
  }
  return NULL;
}

const void *tn_call_params(const tn_call *call) { return call->params; }
const void *tn_call_detail(const tn_call *call) { return call->op->detail; }
tn_context *tn_call_context(const tn_call *call) { return (tn_context *)call->scratch->context; }
size_t tn_call_input_count(const tn_call *call) { return call->input_count; }
size_t tn_call_output_count(const tn_call *call) { return call->output_count; }

tn_status tn_call_scratch(const tn_call *call, size_t size, void **memory) {
  return tn_arena_allocate(call->scratch, 1, size, memory);
}

tn_input_info tn_call_input(const tn_call *call, size_t index) {
  const tn_operand *input = tn_input(call, index);
  if (!input) return (tn_input_info){.rank = -1};
  return (tn_input_info){input->type, input->rank, input->dims, input->data,
                         input->data ? tn_operand_count(input) : 0};
}

static bool is_size(const tn_call *call, tn_dim dim) {
  return tn_dim_is_constant(dim) || (size_t)(dim - TN_FIRST_HANDLE) < call->symbols->sums.count;
}

static tn_status describe_output(const tn_call *call, size_t index, tn_dtype type, int rank,
                                 const tn_dim *dims, tn_operand *stated) {
  if (index >= call->output_count)
    return TN_INVALID("it gave an output %zu, but the node has only %zu", index,
                      call->output_count);
  if ((unsigned)type >= TN_DTYPE_COUNT)
    return TN_INVALID("it gave output %zu the type %d, which is no element type", index, (int)type);
  if (rank < 0 || rank > TN_MAX_RANK || (rank && !dims))
    return TN_INVALID("it gave output %zu the rank %d; expected 0 to %d, with as many sizes", index,
                      rank, TN_MAX_RANK);
  *stated = (tn_operand){type ? type : call->outputs[index]->type, rank};
  for (int i = 0; i < rank; i++) {
    if (tn_dim_is_constant(dims[i]) ? dims[i] < 0 : !is_size(call, dims[i]))
      return TN_INVALID("it gave output %zu the size %" PRId64 " on axis %d", index, dims[i], i);
    stated->dims[i] = dims[i];
  }
  return NULL;
}

// Others have already relied on what is known of the output.
static tn_status check_promise(const tn_call *call, size_t index, const tn_operand *stated) {
  const tn_operand *promised = call->outputs[index];
  if (promised->type && promised->type != stated->type)
    return TN_INVALID("it gave output %zu the type %s; its signature or shape rule says %s", index,
                      tn_dtype_name(stated->type), tn_dtype_name(promised->type));
  bool differs = promised->rank >= 0 && promised->rank != stated->rank;
  for (int i = 0; !differs && i < promised->rank; i++)
    differs = tn_dims_differ(promised->dims[i], stated->dims[i]);
  if (!differs) return NULL;
  return TN_INVALID("it gave output %zu the shape %s; its shape rule says %s", index,
                    TN_SHAPE(call, stated), TN_SHAPE(call, promised));
}

static bool *allocated_outputs(const tn_call *call) {
  return ((const tn_user_call *)call)->is_allocated;
}

tn_status tn_call_set_output(const tn_call *call, size_t index, tn_dtype type, int rank,
                             const tn_dim *dims) {
  if (allocated_outputs(call)) return TN_INVALID("its run function called tn_call_set_output");
  tn_operand stated = {0};
  TN_TRY(describe_output(call, index, type, rank, dims, &stated));
  TN_TRY(check_promise(call, index, &stated));
  *call->outputs[index] = stated;
  return NULL;
}

tn_status tn_call_allocate_output(const tn_call *call, size_t index, tn_dtype type, int rank,
                                  const int64_t *dims, void **data) {
  *data = NULL;
  bool *is_allocated = allocated_outputs(call);
  if (!is_allocated) return TN_INVALID("its shape rule called tn_call_allocate_output");
  tn_operand stated = {0};
  TN_TRY(describe_output(call, index, type, rank, dims, &stated));
  if (!tn_operand_is_concrete(&stated))
    return TN_INVALID("it left the type or a size of output %zu unknown", index);
  TN_TRY(check_promise(call, index, &stated));
  tn_operand *output = call->outputs[index];
  if (!is_allocated[index]) {
    if (call->op->flags & TN_OPERATOR_DYNAMIC) {
      *output = stated;
      TN_TRY(tn_allocate_output(call, index));
    }
    // A string that is left unset must not point anywhere.
    if (output->type == TN_STRING && output->data)
      memset(output->data, 0, tn_operand_count(output) * sizeof(tn_bytes));
  }
  is_allocated[index] = true;
  *data = output->data;
  return NULL;
}

bool tn_size_is_known(tn_dim size) { return tn_dim_is_constant(size); }
tn_dim tn_size_unknown(const tn_call *call) { return tn_dim_fresh(call->symbols, NULL); }

tn_dim tn_size_combine(const tn_call *call, tn_dim a, tn_size_operation operation, tn_dim b) {
  static tn_dim (*const functions[])(tn_symbols *, tn_dim, tn_dim) = {
      [TN_SIZE_ADD] = tn_dim_add,
      [TN_SIZE_SUBTRACT] = tn_dim_sub,
      [TN_SIZE_MULTIPLY] = tn_dim_mul,
      [TN_SIZE_DIVIDE] = tn_dim_div,
      [TN_SIZE_MINIMUM] = tn_dim_min,
      [TN_SIZE_MAXIMUM] = tn_dim_max,
      [TN_SIZE_BROADCAST] = tn_dim_broadcast,
  };
  if ((unsigned)operation < TN_COUNT_OF(functions) && is_size(call, a) && is_size(call, b))
    return functions[operation](call->symbols, a, b);
  if (!call->symbols->error)
    call->symbols->error = TN_INVALID("tn_size_combine was given no size or no operation");
  return 1;
}
