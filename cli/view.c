#include "arguments.h"
#include "terminal.h"

static option_values model_path, page, profile, title;

static struct poptOption options[] = {
    {"output", 'o', POPT_ARG_ARGV, &page, 0, "the page to write", "PAGE.html"},
    {"profile", 0, POPT_ARG_ARGV, &profile, 0,
     "show each node's time in a profile of ONNX Runtime's or Tenon's", "FILE"},
    {"title", 't', POPT_ARG_ARGV, &title, 0, "the page's title", "TEXT"},
    {"model", 'm', POPT_ARG_ARGV | POPT_ARGFLAG_DOC_HIDDEN, &model_path, 0, NULL, NULL},
    POPT_TABLEEND,
};

static void note_unplaced_steps(tn_view_summary summary) {
  char note[160];
  (void)snprintf(note, sizeof note, "%zu of the profile's %zu steps name no node of this model; %s",
                 summary.unplaced_step_count, summary.step_count,
                 summary.unplaced_step_count < summary.step_count ? "the page lists them"
                                                                  : "is it another model's?");
  print_message(note);
}

static tn_status view(tn_context *context, const char *path) {
  if (!page) return tn_fail(TN_BAD_ARGUMENT, "no page is given; name it with -o PAGE.html");
  tn_model *model;
  TRY(tn_model_load(context, path, &model));
  tn_view_summary summary;
  tn_status status =
      tn_view_model(model, last_value(page),
                    &(tn_view_options){last_value(profile), last_value(title)}, &summary);
  tn_model_free(model);
  if (!status && summary.unplaced_step_count) note_unplaced_steps(summary);
  return status;
}

const cli_command view_command = {
    .name = "view",
    .summary = "Write an HTML page that shows a model's graph",
    .examples =
        "  tenon view model.onnx -o model.html\n"
        "  tenon view model.onnx -o model.html --profile profile.json\n",
    .options = options,
    .run = view,
    .model_option = &model_path,
};
