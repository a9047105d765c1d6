// Short descriptions of types, small tensors and attributes, for the page. Long ones are cut.
#ifndef TN_REPORT_PAGE_TEXT_H
#define TN_REPORT_PAGE_TEXT_H

#include <stdio.h>

#include "analysis/inference.h"

// "float32", or for a container "sequence<float32[n, 3]>".
void tn_write_type_name(FILE *stream, const tn_symbols *symbols, const tn_operand *facts);
// "[batch, 12, 64]", if inference knows the elements and they are few. Otherwise nothing.
void tn_write_known_elements(FILE *stream, const tn_symbols *symbols, const tn_operand *facts);
// Reads the elements of a tensor only if they are few.
tn_status tn_write_attribute_value(FILE *stream, tn_model *model, const tn_attribute *attribute);

#endif
