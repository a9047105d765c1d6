#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "terminal.h"

static option_values first_path, second_path, output, iomap;
static int verbose;

static struct poptOption options[] = {
    {"m1", 0, POPT_ARG_ARGV, &first_path, 0, "the first model", "FILE"},
    {"m2", 0, POPT_ARG_ARGV, &second_path, 0, "the second model", "FILE"},
    {"iomap", 'm', POPT_ARG_ARGV, &iomap, 0,
     "outputs of the first, each with the input of the second that it feeds", "OUT,IN;OUT,IN"},
    {"output", 'o', POPT_ARG_ARGV, &output, 0, "where the result goes", "FILE"},
    {"verbose", 'v', POPT_ARG_NONE, &verbose, 0, "say which opsets were raised", NULL},
    POPT_TABLEEND,
};

static tn_status parse_joins(tn_join *joins, size_t *count) {
  for (size_t i = 0; i < value_count(iomap); i++) {
    for (char *rest = iomap[i]; rest;) {
      char *pair = trim_blanks(strsep(&rest, ";"));
      if (!*pair) continue;
      char *comma = strchr(pair, ',');
      if (!comma || strchr(comma + 1, ','))
        return tn_fail(TN_BAD_ARGUMENT, "-m takes pairs such as 'out1,in1;out2,in2', not '%s'",
                       pair);
      *comma = '\0';
      joins[(*count)++] = (tn_join){trim_blanks(pair), trim_blanks(comma + 1)};
    }
  }
  return NULL;
}

static tn_status merge_and_save(tn_context *context, const char *path,
                                const tn_merge_options *merging) {
  tn_model *first;
  tn_model *second;
  tn_model *merged = NULL;
  TRY(tn_model_load(context, path, &first));
  tn_status status = tn_model_load(context, last_value(second_path), &second);
  if (!status) status = tn_merge(first, second, merging, &merged);
  tn_model_free(first);
  tn_model_free(second);
  if (!status) status = tn_model_save(merged, last_value(output));
  tn_model_free(merged);
  return status;
}

static tn_status run_merge(tn_context *context, const char *path) {
  if (!output) return tn_fail(TN_BAD_ARGUMENT, "no file is given to save to; add -o FILE");
  if (!iomap) return tn_fail(TN_BAD_ARGUMENT, "nothing is given to join; add -m OUTPUT,INPUT");
  size_t most = 1;
  for (size_t i = 0; i < value_count(iomap); i++) most += strlen(iomap[i]);
  tn_join *joins = calloc(most, sizeof *joins);
  if (!joins) return tn_fail(TN_OUT_OF_MEMORY, "out of memory");
  tn_merge_options merging = {joins, 0, print_note, verbose ? print_note : NULL};
  tn_status status = parse_joins(joins, &merging.join_count);
  if (!status) status = merge_and_save(context, path, &merging);
  free(joins);
  return status;
}

const cli_command merge_command = {
    .name = "merge",
    .summary = "Feed one model's outputs into another",
    .examples =
        "  tenon merge prepare.onnx classify.onnx -m pixels,image -o whole.onnx\n"
        "  tenon merge --m1 a.onnx --m2 b.onnx -m 'out1,in1;out2,in2' -o both.onnx\n",
    .options = options,
    .run = run_merge,
    .model_option = &first_path,
    .second_model = &second_path,
    .operands = "FIRST SECOND",
};
