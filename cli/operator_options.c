#include "operator_options.h"

#include "arguments.h"

static option_values functions, plugins;

struct poptOption operator_options[] = {
    {"functions", 0, POPT_ARG_ARGV, &functions, 0, "define operators in ONNX's text syntax",
     "FILE"},
    {"plugin", 0, POPT_ARG_ARGV, &plugins, 0, "load operators from a shared library", "FILE"},
    POPT_TABLEEND,
};

tn_status register_operators(tn_context *context) {
  for (size_t i = 0; i < value_count(functions); i++)
    TRY(tn_register_functions(context, functions[i]));
  for (size_t i = 0; i < value_count(plugins); i++) TRY(tn_register_plugin(context, plugins[i]));
  return NULL;
}
