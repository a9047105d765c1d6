// Operators that test the plug-in interface. The attribute "lie" picks a mistake for Liar to make.
#include <string.h>

#include "tenon/plugin.h"

static const char *const lies[] = {"none",      "rank",     "negative", "handle", "type",
                                   "index",     "operand",  "early",    "fickle", "silent",
                                   "run_shape", "run_type", "late",     NULL};

static bool lie_is(const tn_call *call, const char *name) {
  return !strcmp(lies[*(const int *)tn_call_params(call)], name);
}

static tn_status decode_lie(const tn_decoder *decoder, void *params) {
  return tn_decode_choice(decoder, "lie", lies, params);
}

// The truth is twice the input's length.
static tn_status infer_liar(const tn_call *call) {
  const tn_dim forged = INT64_MIN + (INT64_C(3) << 31);
  tn_dim size = lie_is(call, "operand") ? forged : tn_call_input(call, 0).dims[0];
  tn_dtype type = lie_is(call, "fickle") && tn_size_is_known(size) ? TN_INT8 : TN_FLOAT32;
  size = tn_size_combine(call, size, TN_SIZE_MULTIPLY, 2);
  if (lie_is(call, "negative")) size = -1;
  if (lie_is(call, "handle")) size = forged;
  if (lie_is(call, "type")) type = TN_SEQUENCE;
  if (lie_is(call, "early")) return tn_call_allocate_output(call, 0, type, 1, &size, &(void *){0});
  return tn_call_set_output(call, lie_is(call, "index"), type, lie_is(call, "rank") ? 99 : 1,
                            &size);
}

static tn_status run_liar(const tn_call *call) {
  tn_input_info x = tn_call_input(call, 0);
  int64_t size = 2 * x.dims[0] + (lie_is(call, "run_shape") ? 1000 : 0);
  tn_dtype type = lie_is(call, "run_type") ? TN_FLOAT64 : TN_FLOAT32;
  if (lie_is(call, "silent")) return NULL;
  if (lie_is(call, "late")) return tn_call_set_output(call, 0, type, 1, &size);
  void *y;
  tn_status status = tn_call_allocate_output(call, 0, type, 1, &size, &y);
  for (size_t i = 0; !status && i < (size_t)size; i++)
    ((float *)y)[i] = ((const float *)x.data)[i % x.count];
  return status;
}

// Without a shape rule: the positive elements.
static tn_status run_positive(const tn_call *call) {
  tn_input_info x = tn_call_input(call, 0);
  const float *values = x.data;
  int64_t count = 0;
  for (size_t i = 0; i < x.count; i++) count += values[i] > 0;
  void *y;
  tn_status status = tn_call_allocate_output(call, 0, TN_FLOAT32, 1, &count, &y);
  for (size_t i = 0, kept = 0; !status && i < x.count; i++)
    if (values[i] > 0) ((float *)y)[kept++] = values[i];
  return status;
}

#ifndef OTHER_FIELDS
#define OTHER_FIELDS
#endif

// As from a later Tenon, whose descriptors have grown.
static const struct {
  tn_operator known;
  size_t added;
} operators[] = {
    {{sizeof *operators, "test", "Liar", 1, TN_DECODER(decode_lie, int), .infer = infer_liar,
      .run = run_liar}},
    {{sizeof *operators, "test", "Positive", 2, 3, .run = run_positive}, OTHER_FIELDS},
};

#ifndef ABI
#define ABI TN_PLUGIN_ABI
#endif

const tn_plugin *tn_plugin_entry(void) {
  static const tn_plugin plugin = {ABI, &operators[0].known, 2};
  return &plugin;
}
