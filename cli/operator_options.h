// The options that define operators, which every command takes.
#ifndef CLI_OPERATOR_OPTIONS_H
#define CLI_OPERATOR_OPTIONS_H

#include "command.h"

extern struct poptOption operator_options[];

tn_status register_operators(tn_context *context);

#endif
