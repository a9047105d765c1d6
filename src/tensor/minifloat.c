#include "tensor/minifloat.h"

#include <math.h>

#include "base/checked.h"

typedef enum specials {
  IEEE,               // The top exponent holds infinities and NaNs.
  NAN_ALL_ONES,       // "fn": no infinity; the top code is NaN.
  NAN_NEGATIVE_ZERO,  // "fnuz": no infinity; the code of -0 is NaN.
  ALL_FINITE,
} specials;

typedef struct format {
  int exponent_bits, mantissa_bits, bias;
  specials specials;
} format;

static const format formats[TN_DTYPE_COUNT] = {
    [TN_FLOAT16] = {5, 10, 15, IEEE},
    [TN_BFLOAT16] = {8, 7, 127, IEEE},
    [TN_FLOAT8_E4M3FN] = {4, 3, 7, NAN_ALL_ONES},
    [TN_FLOAT8_E4M3FNUZ] = {4, 3, 8, NAN_NEGATIVE_ZERO},
    [TN_FLOAT8_E5M2] = {5, 2, 15, IEEE},
    [TN_FLOAT8_E5M2FNUZ] = {5, 2, 16, NAN_NEGATIVE_ZERO},
    [TN_FLOAT6_E2M3] = {2, 3, 1, ALL_FINITE},
    [TN_FLOAT6_E3M2] = {3, 2, 3, ALL_FINITE},
    [TN_FLOAT4_E2M1] = {2, 1, 1, ALL_FINITE},
};

// E8M0 is a bare exponent: no sign, no zero.
enum { E8M0_BIAS = 127, E8M0_NAN = 255 };

static unsigned sign_bit(const format *f) { return 1U << (f->exponent_bits + f->mantissa_bits); }

static unsigned largest_finite(const format *f) {
  unsigned top = sign_bit(f) - 1;
  if (f->specials == IEEE) return top - (1U << f->mantissa_bits);
  return f->specials == NAN_ALL_ONES ? top - 1 : top;
}

double tn_minifloat_decode(tn_dtype type, unsigned code) {
  if (type == TN_FLOAT8_E8M0) return code == E8M0_NAN ? NAN : ldexp(1, (int)code - E8M0_BIAS);
  const format *f = &formats[type];
  if (f->specials == NAN_NEGATIVE_ZERO && code == sign_bit(f)) return NAN;
  unsigned magnitude = code & (sign_bit(f) - 1);
  unsigned one = 1U << f->mantissa_bits;
  int exponent = (int)(magnitude / one);
  double value = ldexp(magnitude % one + (exponent ? one : 0),
                       TN_MAX(exponent, 1) - f->bias - f->mantissa_bits);
  if (magnitude > largest_finite(f))
    value = f->specials == IEEE && magnitude % one == 0 ? INFINITY : NAN;
  return code & sign_bit(f) ? -value : value;
}

static unsigned encode_exponent(double value, bool saturate) {
  if (isnan(value)) return E8M0_NAN;
  int exponent = 0;
  double fraction = frexp(fabs(value), &exponent);
  int code = exponent - (fraction < 0.75) + E8M0_BIAS;
  if (value == 0 || code < 0) return saturate ? 0 : E8M0_NAN;
  if (isinf(value) || code >= E8M0_NAN) return saturate ? E8M0_NAN - 1 : E8M0_NAN;
  return (unsigned)code;
}

static unsigned encode_nan(const format *f, unsigned sign) {
  if (f->specials == IEEE) return sign | (largest_finite(f) + 1) | 1U << (f->mantissa_bits - 1);
  if (f->specials == NAN_ALL_ONES) return sign | (sign_bit(f) - 1);
  return f->specials == ALL_FINITE ? sign ^ sign_bit(f) : sign_bit(f);
}

unsigned tn_minifloat_encode(tn_dtype type, double value, bool saturate) {
  if (type == TN_FLOAT8_E8M0) return encode_exponent(value, saturate);
  const format *f = &formats[type];
  unsigned sign = signbit(value) ? sign_bit(f) : 0;
  if (isnan(value)) return encode_nan(f, sign);
  // Codes count up with the magnitude, so a mantissa that rounds up carries into the exponent.
  double code = INFINITY;
  if (!isinf(value)) {
    int exponent = value == 0 ? 1 - f->bias : TN_MAX(ilogb(value), 1 - f->bias);
    code = nearbyint(ldexp(fabs(value), f->mantissa_bits - exponent)) +
           ldexp(exponent + f->bias - 1, f->mantissa_bits);
  }
  if (code == 0 && f->specials == NAN_NEGATIVE_ZERO) return 0;
  if (code <= largest_finite(f)) return sign | (unsigned)code;
  bool is_float8 = sign_bit(f) == 0x80;
  if (f->specials == ALL_FINITE || (saturate && is_float8)) return sign | largest_finite(f);
  return f->specials == IEEE ? sign | (largest_finite(f) + 1) : encode_nan(f, sign);
}
