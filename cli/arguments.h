// Turning the text of options into values. popt's own numbers would read 010 as eight, and its
// messages do not name the option.
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "command.h"

// Every value that an option was given, ending with NULL; itself NULL if the option was not used.
typedef char **option_values;

size_t value_count(option_values values);
// The last value counts, so that a later option overrides one from a script or an alias.
const char *last_value(option_values values);

// These leave the result as it is if the option was not used.
tn_status parse_count(const char *option, option_values values, size_t least, size_t most,
                      size_t *count);
// An integer: 0 is off, and any other is on.
tn_status parse_switch(const char *option, option_values values, bool *is_on);
// Numbers separated by commas. Each may be a fraction, such as 1/255.
tn_status parse_reals(const char *option, option_values values, size_t most, double *reals,
                      size_t *count);
tn_status parse_real(const char *option, option_values values, double *real);

// Cuts the values at their commas, in place. Free the array of pieces with free().
tn_status split_values(option_values values, const char ***pieces, size_t *count);
// Cuts the blanks off both ends, in place.
char *trim_blanks(char *text);

#endif
