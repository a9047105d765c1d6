// The `tenon` program: picks the command, parses its options and turns its status into an exit
// code.
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "operator_options.h"
#include "terminal.h"

enum { EXIT_USAGE = 2 };

static const cli_command *const commands[] = {
    &run_command,
    &bench_command,
    &check_command,
    &store_command,
    &compare_command,
    &ops_command,
    &display_command,
    &print_command,
    &stat_command,
    &plot_command,
    &select_command,
    &external_command,
    &merge_command,
    &optimize_command,
    &convert_command,
    &view_command,
    NULL,
};

static void print_overview(FILE *stream) {
  fputs("Usage: tenon COMMAND MODEL [OPTION...]\n\nCommands:\n", stream);
  for (const cli_command *const *command = commands; *command; command++)
    fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
  fputs(
      "\nExample:\n  tenon run model.onnx -i picture.jpg --top 5\n\n"
      "'tenon COMMAND --help' lists a command's options, and 'tenon --version' gives the "
      "version.\n",
      stream);
}

static tn_status print_help(const cli_command *command, poptContext parser) {
  char *usage;
  if (asprintf(&usage, "%s %s [OPTION...]\n%s.\n", command->name,
               command->operands ? command->operands : "MODEL", command->summary) < 0)
    return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  poptSetOtherOptionHelp(parser, usage);
  free(usage);
  poptPrintHelp(parser, stdout, 0);
  printf("\nExamples:\n%s", command->examples);
  return NULL;
}

static tn_status run_in_context(const cli_command *command, const char *model) {
  tn_context *context;
  TRY(tn_context_create(&(tn_context_options){.progress = show_progress}, &context));
  catch_interruptions();
  tn_status status = register_operators(context);
  if (!status) status = command->run(context, model);
  tn_context_free(context);
  return status;
}

static tn_status parse_and_run(const cli_command *command, poptContext parser, const int *help) {
  int outcome = poptGetNextOpt(parser);
  if (outcome < -1)
    return tn_fail(TN_BAD_ARGUMENT, "%s: %s; see 'tenon %s --help'", poptBadOption(parser, 0),
                   poptStrerror(outcome), command->name);
  if (*help) return print_help(command, parser);
  poptGetArg(parser);  // The command's own name.
  const char *model = command->model_option ? last_value(*command->model_option) : NULL;
  if (!model) model = poptGetArg(parser);
  static char *second[2];
  if (command->second_model && !*command->second_model) {
    second[0] = (char *)poptGetArg(parser);
    if (second[0]) *command->second_model = second;
  }
  if (!model && !command->model_is_optional)
    return tn_fail(TN_BAD_ARGUMENT, "no model is given; see 'tenon %s --help'", command->name);
  if (command->second_model && !*command->second_model)
    return tn_fail(TN_BAD_ARGUMENT, "no second model is given; see 'tenon %s --help'",
                   command->name);
  if (poptPeekArg(parser))
    return tn_fail(TN_BAD_ARGUMENT,
                   "'%s' follows the model '%s'; each input or name needs its own option",
                   poptPeekArg(parser), model);
  return run_in_context(command, model);
}

static tn_status start_command(const cli_command *command, int count, const char **arguments) {
  int help = 0;
  const struct poptOption options[] = {
      {"help", 'h', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &help, 0, NULL, NULL},
      {NULL, 0, POPT_ARG_INCLUDE_TABLE, command->options, 0, NULL, NULL},
      {NULL, 0, POPT_ARG_INCLUDE_TABLE, operator_options, 0, "Your own operators:", NULL},
      POPT_TABLEEND,
  };
  poptContext parser = poptGetContext("tenon", count, arguments, options, POPT_CONTEXT_NO_EXEC);
  if (!parser) return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  tn_status status = parse_and_run(command, parser, &help);
  poptFreeContext(parser);
  return status;
}

static tn_status dispatch(int count, const char **arguments) {
  const char *word = arguments[1];
  for (const cli_command *const *command = commands; *command; command++)
    if (!strcmp(word, (*command)->name)) return start_command(*command, count, arguments);
  if (!strcmp(word, "--version"))
    printf("tenon %s\n", tn_version());
  else if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
    print_overview(stdout);
  else
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a command; see 'tenon --help'", word);
  return NULL;
}

int main(int count, char **arguments) {
  // Unbuffered, each character of a message would be a write of its own.
  setvbuf(stderr, NULL, _IOLBF, 0);
  if (count < 2) {
    print_overview(stderr);
    return EXIT_USAGE;
  }
  tn_status status = dispatch(count, (const char **)arguments);
  hide_progress();
  if (!status) status = flush_results();
  resume_interruption();
  if (!status) return EXIT_SUCCESS;
  print_message(tn_status_message(status));
  int code = tn_status_code(status) == TN_BAD_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
  tn_status_free(status);
  return code;
}
