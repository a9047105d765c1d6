// Every conversion goes through the widest type of each class, a block at a time.
#include "tensor/convert.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "tensor/half.h"
#include "tensor/minifloat.h"

enum { BLOCK = 256 };

typedef union wide_block {
  double reals[BLOCK];
  int64_t integers[BLOCK];  // Also holds uint64_t values, bit for bit.
} wide_block;

#define EACH(statement) \
  for (size_t i = 0; i < count; i++) statement
#define WIDEN(type, member, expression)       \
  EACH({                                      \
    type element = ((const type *)source)[i]; \
    wide->member[i] = expression;             \
  });                                         \
  break
#define NARROW(type, expression)                  \
  EACH(((type *)target)[i] = (type)(expression)); \
  break

static int64_t extend_sign(uint8_t code, int bits) {
  int top = 1 << (bits - 1);
  return ((code & (2 * top - 1)) ^ top) - top;
}

static void widen(tn_dtype type, const void *source, wide_block *wide, size_t count) {
  int bits = tn_dtype_bits(type);
  switch (type) {
    case TN_FLOAT64:
    case TN_INT64:
    case TN_UINT64: memcpy(wide, source, count * sizeof(double)); break;
    case TN_FLOAT32: WIDEN(float, reals, element);
    case TN_INT32: WIDEN(int32_t, integers, element);
    case TN_UINT32: WIDEN(uint32_t, integers, element);
    case TN_INT16: WIDEN(int16_t, integers, element);
    case TN_UINT16: WIDEN(uint16_t, integers, element);
    case TN_INT8:
    case TN_INT4:
    case TN_INT2: WIDEN(uint8_t, integers, extend_sign(element, bits));
    case TN_UINT8:
    case TN_UINT4:
    case TN_UINT2: WIDEN(uint8_t, integers, element & ((1 << bits) - 1));
    case TN_BOOL: WIDEN(uint8_t, integers, element != 0);
    case TN_FLOAT16: WIDEN(uint16_t, reals, widen_half(element));
    case TN_BFLOAT16: WIDEN(uint16_t, reals, widen_brain(element));
    default: WIDEN(uint8_t, reals, tn_minifloat_decode(type, element));
  }
}

// C leaves values out of range undefined; here they stop at the ends of int64_t or uint64_t.
static int64_t truncate_real(double value, tn_dtype to) {
  if (fabs(value) < 0x1p63) return (int64_t)value;
  if (isnan(value)) return 0;
  if (value < 0) return INT64_MIN;
  if (to != TN_UINT64) return INT64_MAX;
  return (int64_t)(value < 0x1p64 ? (uint64_t)value : UINT64_MAX);
}

// An integer too long for a double would be rounded twice on its way to a narrower float. This
// shortens it so that only the second rounding counts: dropped bits leave the last kept one set.
static int64_t round_to_odd(int64_t integer, bool is_signed) {
  const int64_t dropped = (1 << 11) - 1;
  uint64_t magnitude = is_signed && integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
  if (!(magnitude >> 53)) return integer;
  return (integer | ((integer & dropped) + dropped)) & ~dropped;
}

static void change_class(tn_dtype from, tn_dtype to, wide_block *wide, size_t count) {
  bool from_real = tn_dtype_classify(from) == TN_CLASS_FLOAT;
  if (from_real == (tn_dtype_classify(to) == TN_CLASS_FLOAT)) return;
  if (!from_real && tn_dtype_bits(from) == 64 && to != TN_FLOAT64)
    EACH(wide->integers[i] = round_to_odd(wide->integers[i], from == TN_INT64));
  if (from_real && to == TN_BOOL) {
    EACH(wide->integers[i] = wide->reals[i] != 0);
  } else if (from_real && tn_dtype_bits(to) < 8) {
    // ONNX leaves what is out of range undefined; ml_dtypes, and so ONNX's tests, make it 0.
    double high = ldexp(1, tn_dtype_bits(to) - (tn_dtype_classify(to) == TN_CLASS_SIGNED)) - 1;
    double low = tn_dtype_classify(to) == TN_CLASS_SIGNED ? -high - 1 : 0;
    EACH(wide->integers[i] =
             wide->reals[i] >= low && wide->reals[i] <= high ? (int64_t)wide->reals[i] : 0);
  } else if (from_real) {
    EACH(wide->integers[i] = truncate_real(wide->reals[i], to));
  } else if (from == TN_UINT64) {
    EACH(wide->reals[i] = (double)(uint64_t)wide->integers[i]);
  } else {
    EACH(wide->reals[i] = (double)wide->integers[i]);
  }
}

static void narrow(tn_dtype type, const wide_block *wide, void *target, size_t count,
                   bool saturate) {
  int bits = tn_dtype_bits(type);
  switch (type) {
    case TN_FLOAT64:
    case TN_INT64:
    case TN_UINT64: memcpy(target, wide, count * sizeof(double)); break;
    case TN_FLOAT32: NARROW(float, wide->reals[i]);
    case TN_INT32:
    case TN_UINT32: NARROW(uint32_t, wide->integers[i]);
    case TN_INT16:
    case TN_UINT16: NARROW(uint16_t, wide->integers[i]);
    case TN_INT8:
    case TN_INT4:
    case TN_INT2:
    case TN_UINT8:
    case TN_UINT4:
    case TN_UINT2: NARROW(uint8_t, wide->integers[i] & ((1 << bits) - 1));
    case TN_BOOL: NARROW(uint8_t, wide->integers[i] != 0);
    case TN_FLOAT16:
    case TN_BFLOAT16: NARROW(uint16_t, tn_minifloat_encode(type, wide->reals[i], saturate));
    default: NARROW(uint8_t, tn_minifloat_encode(type, wide->reals[i], saturate));
  }
}

// Pixels and masks are large and become float32 so often that they skip the wide block.
static bool convert_bytes_to_float(tn_dtype from, const uint8_t *source, float *target,
                                   size_t count) {
  if (from == TN_UINT8) EACH(target[i] = source[i]);
  if (from == TN_BOOL) EACH(target[i] = (float)(source[i] != 0));
  return from == TN_UINT8 || from == TN_BOOL;
}

// So do the usual operands of descriptors, on their way to the type of the arithmetic and back.
static bool convert_directly(tn_dtype from, const void *source, tn_dtype to, void *target,
                             size_t count) {
  if (from == TN_FLOAT32 && to == TN_FLOAT64)
    EACH(((double *)target)[i] = ((const float *)source)[i]);
  else if (from == TN_FLOAT64 && to == TN_FLOAT32)
    EACH(((float *)target)[i] = (float)((const double *)source)[i]);
  else if (from == TN_FLOAT16 && to == TN_FLOAT32)
    EACH(((float *)target)[i] = widen_half(((const uint16_t *)source)[i]));
  else if (from == TN_BFLOAT16 && to == TN_FLOAT32)
    EACH(((float *)target)[i] = widen_brain(((const uint16_t *)source)[i]));
  else if (from == TN_FLOAT32 && to == TN_FLOAT16)
    EACH(((uint16_t *)target)[i] = (uint16_t)narrow_to_half(((const float *)source)[i]));
  else if (from == TN_FLOAT32 && to == TN_BFLOAT16)
    EACH(((uint16_t *)target)[i] = (uint16_t)narrow_to_brain(((const float *)source)[i]));
  else if (from == TN_INT32 && to == TN_INT64)
    EACH(((int64_t *)target)[i] = ((const int32_t *)source)[i]);
  else if (from == TN_INT64 && to == TN_INT32)
    EACH(((uint32_t *)target)[i] = (uint32_t)((const int64_t *)source)[i]);
  else if (from == TN_FLOAT32 && to == TN_BOOL)
    EACH(((uint8_t *)target)[i] = ((const float *)source)[i] != 0);
  else
    return false;
  return true;
}

void tn_convert_elements(tn_dtype from, const void *source, tn_dtype to, void *target, size_t count,
                         bool saturate) {
  size_t source_size = tn_dtype_size(from);
  size_t target_size = tn_dtype_size(to);
  if (from == to) {
    if (count) memcpy(target, source, count * source_size);
    return;
  }
  if (to == TN_FLOAT32 && convert_bytes_to_float(from, source, target, count)) return;
  if (convert_directly(from, source, to, target, count)) return;
  wide_block wide;
  for (size_t done = 0; done < count; done += BLOCK) {
    size_t length = TN_MIN(count - done, BLOCK);
    widen(from, (const char *)source + done * source_size, &wide, length);
    change_class(from, to, &wide, length);
    narrow(to, &wide, (char *)target + done * target_size, length, saturate);
  }
}

void tn_round_to_range(tn_dtype type, double *values, size_t count) {
  bool is_signed = tn_dtype_classify(type) == TN_CLASS_SIGNED;
  double span = ldexp(1, tn_dtype_bits(type) - is_signed);
  double low = is_signed ? -span : 0;
  // Unlike fmin and fmax, comparisons take no call. NaN becomes the lowest value.
  EACH(values[i] = rint(values[i] > low ? TN_MIN(values[i], span - 1) : low));
}

void tn_round_to_precision(tn_dtype type, double *values, size_t count) {
  if (type == TN_FLOAT32)
    EACH(values[i] = (float)values[i]);
  else if (type != TN_FLOAT64)
    EACH(values[i] = tn_minifloat_decode(type, tn_minifloat_encode(type, values[i], false)));
}

double tn_element_real(tn_dtype type, const void *data, size_t index) {
  double value = 0;
  tn_convert(type, (const char *)data + index * tn_dtype_size(type), TN_FLOAT64, &value, 1);
  return value;
}

int64_t tn_element_integer(tn_dtype type, const void *data, size_t index) {
  if (type == TN_INT64) return ((const int64_t *)data)[index];
  if (type == TN_INT32) return ((const int32_t *)data)[index];
  int64_t value = 0;
  tn_convert(type, (const char *)data + index * tn_dtype_size(type), TN_INT64, &value, 1);
  return value;
}
