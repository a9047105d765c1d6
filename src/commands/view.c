#include "tenon/view.h"

#include "onnx/external.h"
#include "report/page.h"
#include "tenon/edit.h"

static tn_status write_page(tn_arena *arena, tn_model *model, const tn_view_options *options,
                            const char *page, tn_output_file *file, tn_view_summary *summary) {
  TN_TRY(tn_edit_finish(model));
  TN_TRY(tn_spare_model_files(page, model));
  TN_TRY(tn_output_spare(page, options->profile));
  tn_timings timings;
  if (options->profile) TN_TRY(tn_timings_read(arena, options->profile, false, &timings));
  const char *title = options->title;
  if (!title) title = model->path ? basename(model->path) : tn_or_empty(model->graph->name);
  TN_TRY(tn_output_open(file, page));
  TN_TRY(tn_page_write(model, title, options->profile ? &timings : NULL, file, summary));
  return tn_output_commit(file);
}

tn_status tn_view_model(tn_model *model, const char *page, const tn_view_options *options,
                        tn_view_summary *summary) {
  tn_arena arena = {model->arena.context};
  tn_output_file file = {0};
  tn_status status = write_page(&arena, model, options ? options : &(tn_view_options){0}, page,
                                &file, summary ? summary : &(tn_view_summary){0});
  tn_output_close(&file);
  tn_arena_free(&arena);
  return status;
}
