// Numbers to and from text, whatever the program's locale.
#ifndef TN_TENSOR_NUMERALS_H
#define TN_TENSOR_NUMERALS_H

#include "base/text.h"
#include "tensor/dtype.h"

// One element of a real type, without an exponent: "-3", "0.001", "NaN", "INF" or "-INF". A float
// gets the fewest digits that read back as the same float32 or, for float64, the same float64.
tn_text tn_numeral_of(tn_dtype type, const void *element);

// As Python's repr, for a float64 or a float32: "1.0", "1e-05", "nan" or "-inf".
tn_text tn_real_text(double value, bool is_double);

// Reads the whole of a text, apart from spaces around it, as a number that is to become `target`.
// Stores it in `wide`, which has 8 bytes, as the returned type: an integer keeps all its digits.
// Returns TN_UNDEFINED if the text is not a number.
tn_dtype tn_parse_numeral(const char *text, tn_dtype target, void *wide);

#endif
