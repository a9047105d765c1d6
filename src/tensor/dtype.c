#include "tensor/dtype.h"

#include <string.h>

typedef struct dtype_facts {
  const char *name, *onnx_name;
  int bits;
  tn_dtype_class kind;
} dtype_facts;

static const dtype_facts dtypes[TN_DTYPE_COUNT] = {
    [TN_UNDEFINED] = {"undefined", "undefined", 0, TN_CLASS_OTHER},
    [TN_FLOAT32] = {"float32", "float", 32, TN_CLASS_FLOAT},
    [TN_UINT8] = {"uint8", "uint8", 8, TN_CLASS_UNSIGNED},
    [TN_INT8] = {"int8", "int8", 8, TN_CLASS_SIGNED},
    [TN_UINT16] = {"uint16", "uint16", 16, TN_CLASS_UNSIGNED},
    [TN_INT16] = {"int16", "int16", 16, TN_CLASS_SIGNED},
    [TN_INT32] = {"int32", "int32", 32, TN_CLASS_SIGNED},
    [TN_INT64] = {"int64", "int64", 64, TN_CLASS_SIGNED},
    [TN_STRING] = {"string", "string", 8 * sizeof(tn_bytes), TN_CLASS_OTHER},
    [TN_BOOL] = {"bool", "bool", 8, TN_CLASS_UNSIGNED},
    [TN_FLOAT16] = {"float16", "float16", 16, TN_CLASS_FLOAT},
    [TN_FLOAT64] = {"float64", "double", 64, TN_CLASS_FLOAT},
    [TN_UINT32] = {"uint32", "uint32", 32, TN_CLASS_UNSIGNED},
    [TN_UINT64] = {"uint64", "uint64", 64, TN_CLASS_UNSIGNED},
    [TN_COMPLEX64] = {"complex64", "complex64", 64, TN_CLASS_OTHER},
    [TN_COMPLEX128] = {"complex128", "complex128", 128, TN_CLASS_OTHER},
    [TN_BFLOAT16] = {"bfloat16", "bfloat16", 16, TN_CLASS_FLOAT},
    [TN_FLOAT8_E4M3FN] = {"float8_e4m3fn", "float8e4m3fn", 8, TN_CLASS_FLOAT},
    [TN_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", "float8e4m3fnuz", 8, TN_CLASS_FLOAT},
    [TN_FLOAT8_E5M2] = {"float8_e5m2", "float8e5m2", 8, TN_CLASS_FLOAT},
    [TN_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", "float8e5m2fnuz", 8, TN_CLASS_FLOAT},
    [TN_UINT4] = {"uint4", "uint4", 4, TN_CLASS_UNSIGNED},
    [TN_INT4] = {"int4", "int4", 4, TN_CLASS_SIGNED},
    [TN_FLOAT4_E2M1] = {"float4_e2m1fn", "float4e2m1", 4, TN_CLASS_FLOAT},
    [TN_FLOAT8_E8M0] = {"float8_e8m0fnu", "float8e8m0", 8, TN_CLASS_FLOAT},
    [TN_UINT2] = {"uint2", "uint2", 2, TN_CLASS_UNSIGNED},
    [TN_INT2] = {"int2", "int2", 2, TN_CLASS_SIGNED},
    [TN_FLOAT6_E2M3] = {"float6_e2m3fn", "float6e2m3", 6, TN_CLASS_FLOAT},
    [TN_FLOAT6_E3M2] = {"float6_e3m2fn", "float6e3m2", 6, TN_CLASS_FLOAT},
};

static const dtype_facts containers[] = {
    {"sequence", "seq", 8 * sizeof(tn_tensor *), TN_CLASS_OTHER},
    {"optional", "optional", 8 * sizeof(tn_tensor *), TN_CLASS_OTHER},
    {"map", "map", 8 * sizeof(tn_tensor *), TN_CLASS_OTHER},
};

static const dtype_facts *facts(tn_dtype type) {
  if (tn_dtype_is_container(type)) return &containers[type - TN_SEQUENCE];
  return &dtypes[(unsigned)type < TN_DTYPE_COUNT ? type : TN_UNDEFINED];
}

const char *tn_dtype_name(tn_dtype type) { return facts(type)->name; }
const char *tn_dtype_onnx_name(tn_dtype type) { return facts(type)->onnx_name; }
size_t tn_dtype_size(tn_dtype type) { return (size_t)(facts(type)->bits + 7) / 8; }
int tn_dtype_bits(tn_dtype type) { return facts(type)->bits; }
tn_dtype_class tn_dtype_classify(tn_dtype type) { return facts(type)->kind; }

tn_dtype tn_dtype_from_name(const char *name) {
  for (int type = 0; type < TN_DTYPE_COUNT; type++)
    if (!strcmp(dtypes[type].name, name)) return (tn_dtype)type;
  return TN_UNDEFINED;
}

tn_dtype tn_dtype_widest(tn_dtype type) {
  const tn_dtype widest[] = {type, TN_FLOAT64, TN_INT64, TN_UINT64};
  return widest[facts(type)->kind];
}
