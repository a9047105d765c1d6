// A command of the `tenon` program. Each has a file, and a line in main.c's table.
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <popt.h>

#include "tenon/tenon.h"

#define TRY(expression)                    \
  do {                                     \
    tn_status tried_status = (expression); \
    if (tried_status) return tried_status; \
  } while (0)

// Options store their text in static variables of the command's file. An option with a value is
// POPT_ARG_ARGV, which keeps every use of it: see arguments.h.
typedef struct cli_command {
  const char *name;
  const char *summary;
  const char *examples;
  struct poptOption *options;
  tn_status (*run)(tn_context *context, const char *model);
  bool model_is_optional;
  // The option that may give the model in place of the plain argument, such as -m.
  char ***model_option;
  // A second plain argument, and the option that stands for it, go here.
  char ***second_model;
  // What the usage line calls the plain arguments, if not MODEL.
  const char *operands;
} cli_command;

extern const cli_command bench_command;
extern const cli_command check_command;
extern const cli_command compare_command;
extern const cli_command display_command;
extern const cli_command external_command;
extern const cli_command merge_command;
extern const cli_command ops_command;
extern const cli_command convert_command;
extern const cli_command optimize_command;
extern const cli_command plot_command;
extern const cli_command print_command;
extern const cli_command run_command;
extern const cli_command store_command;
extern const cli_command select_command;
extern const cli_command view_command;
extern const cli_command stat_command;

#endif
