#include "arguments.h"

static option_values input, format, external, message;
static int json;

static struct poptOption options[] = {
    {"input", 'i', POPT_ARG_ARGV, &input, 0, "the file, as an option", "FILE"},
    {"format", 'f', POPT_ARG_ARGV, &format, 0, "raw (the default), nodes, opsets or text",
     "FORMAT"},
    {"external", 'e', POPT_ARG_ARGV, &external, 0, "0 shows only where external weights are",
     "0|1"},
    {"type", 0, POPT_ARG_ARGV, &message, 0, "what the file holds, such as optional or graph",
     "KIND"},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print JSON", NULL},
    POPT_TABLEEND,
};

static tn_status print(tn_context *context, const char *path) {
  tn_print_options chosen = {.report = json ? TN_REPORT_JSON : TN_REPORT_TEXT,
                             .message = last_value(message)};
  bool loads_external = true;
  TRY(parse_switch("--external", external, &loads_external));
  chosen.skip_external = !loads_external;
  if (format) TRY(tn_print_format_from_name(last_value(format), &chosen.format));
  return tn_print_file(context, path, &chosen, stdout);
}

const cli_command print_command = {
    .name = "print",
    .summary = "Print a model, or a tensor or other message in a .pb file",
    .examples =
        "  tenon print model.onnx -f nodes\n"
        "  tenon print model.onnx -f text -e 0\n"
        "  tenon print -i test_data_set_0/input_0.pb\n",
    .options = options,
    .run = print,
    .model_option = &input,
    .operands = "FILE",
};
