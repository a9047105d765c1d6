// Inputs that are written out or made up, not read from files.
#ifndef TN_COMMANDS_SAMPLE_TEXT_H
#define TN_COMMANDS_SAMPLE_TEXT_H

#include "tenon/samples.h"
#include "tensor/tensor.h"

// A literal is a number, true or false, a string in double quotes, or nested lists of those. It
// takes the input's type, and leading sizes of 1 up to the input's rank. A sequence is a list of
// such literals, and a map is {key: value, ...}. A lone string needs no quotes.
bool tn_is_literal(const char *text);
tn_status tn_literal_parse(tn_context *context, const char *text, const tn_port_info *input,
                           tn_tensor **tensor);

// A spec is "rnd" or "[type][(size,...)][:law]". What it leaves out follows the input and the
// options. The text may be empty.
bool tn_is_spec(const char *text);
tn_status tn_spec_generate(tn_context *context, const char *text, const tn_port_info *input,
                           const tn_samples_options *options, tn_tensor **tensor);

#endif
