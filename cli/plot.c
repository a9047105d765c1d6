#include "arguments.h"

static option_values input, kind, table, picture, title;
static int with_shape, verbose, json;

static struct poptOption options[] = {
    {"input", 'i', POPT_ARG_ARGV, &input, 0, "a profile of ONNX Runtime's or Tenon's", "PROFILE"},
    {"kind", 'k', POPT_ARG_ARGV, &kind, 0, "profile_op (the default) or profile_node", "KIND"},
    {"opng", 'o', POPT_ARG_ARGV, &picture, 0, "save the chart as .png, .svg or .pdf", "FILE"},
    {"ocsv", 'c', POPT_ARG_ARGV, &table, 0, "save the table as CSV", "FILE"},
    {"title", 't', POPT_ARG_ARGV, &title, 0, "the chart's title", "TEXT"},
    {"with-shape", 'w', POPT_ARG_NONE, &with_shape, 0, "keep different input shapes apart", NULL},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "print the table and the files' names", NULL},
    {"json", 0, POPT_ARG_NONE, &json, 0, "print the table as JSON", NULL},
    POPT_TABLEEND,
};

// As in onnx-extended, an empty name asks for no file.
static const char *file_name(option_values values) {
  const char *name = last_value(values);
  return name && *name ? name : NULL;
}

static void print_action(const char *action, const char *path) {
  if (!path) return;
  printf("[plot_profile] %s '", action);
  tn_write_printable(stdout, path);
  puts("'");
}

static tn_status print_result(const tn_plot_result *result, const char *profile,
                              const tn_plot_options *chosen) {
  if (json) return tn_plot_result_write(result, TN_REPORT_JSON, stdout);
  if (verbose) {
    print_action("load", profile);
    TRY(tn_plot_result_write_csv(result, stdout));
    putchar('\n');
    print_action("save", chosen->table);
    print_action("save", chosen->picture);
  }
  if (chosen->table || chosen->picture) return NULL;
  return tn_plot_result_write(result, TN_REPORT_TEXT, stdout);
}

static tn_status plot(tn_context *context, const char *profile) {
  if (!profile) return tn_fail(TN_BAD_ARGUMENT, "no profile is given; see 'tenon plot --help'");
  tn_plot_options chosen = {.with_shape = with_shape,
                            .title = last_value(title),
                            .table = file_name(table),
                            .picture = file_name(picture)};
  if (kind) TRY(tn_plot_kind_from_name(last_value(kind), &chosen.kind));
  tn_plot_result *result;
  TRY(tn_plot(context, profile, &chosen, &result));
  tn_status status = print_result(result, profile, &chosen);
  tn_plot_result_free(result);
  return status;
}

const cli_command plot_command = {
    .name = "plot",
    .summary = "Chart where a profile says that the time went",
    .examples =
        "  tenon plot profile.json\n"
        "  tenon plot -k profile_node -i profile.json -o nodes.png -c nodes.csv\n",
    .options = options,
    .run = plot,
    .model_is_optional = true,
    .model_option = &input,
    .operands = "PROFILE",
};
