#include <stdlib.h>

#include "analysis/cost.h"
#include "report/page_writer.h"

// page_start and page_end, which the build makes from page/.
#include "page_files.inc"

enum { MAX_PROPERTY_BYTES = 4096 };

// Without a '<', nothing in the data can end its element or start a comment.
tn_status tn_page_add_record(tn_page_writer *writer, tn_json_value *record) {
  static const char escape[] = "\\u003c";
  char *text = writer->json->dump(record);
  if (!text) return tn_out_of_memory();
  tn_output_write(writer->file, writer->record_count++ ? ",\n" : "[\n", 2);
  for (const char *rest = text; *rest;) {
    size_t plain = strcspn(rest, "<");
    tn_output_write(writer->file, rest, plain);
    rest += plain;
    if (!*rest) break;
    tn_output_write(writer->file, escape, strlen(escape));
    rest++;
  }
  free(text);
  return writer->file->error ? tn_output_sync(writer->file) : NULL;
}

tn_json_value *tn_page_take_draft(tn_page_writer *writer) {
  if (fflush(writer->draft) || ferror(writer->draft)) return NULL;
  tn_bytes text = {writer->draft_chars, writer->draft_size};
  tn_json_value *taken = text.size ? tn_json_bytes(writer->json, text) : writer->json->pack("n");
  // Unlike rewind, this keeps an error for the next call to find.
  (void)fseek(writer->draft, 0, SEEK_SET);
  return taken;
}

static tn_json_value *shortened(tn_page_writer *writer, tn_bytes text) {
  if (text.size) fwrite(text.data, 1, TN_MIN(text.size, MAX_PROPERTY_BYTES), writer->draft);
  if (text.size > MAX_PROPERTY_BYTES) fputs("…", writer->draft);
  return tn_page_take_draft(writer);
}

static tn_status add_model(tn_page_writer *writer, const char *title, const tn_timings *timings) {
  const tn_json_module *json = writer->json;
  const tn_model *model = writer->calls.model;
  tn_json_value *opsets = json->pack("[]");
  for (size_t i = 0; i < model->opsets.count; i++) {
    const tn_opset *opset = model->opsets.items[i];
    opsets = json->append(opsets,
                          json->pack("[oI]", tn_json_text(json, tn_canonical_domain(opset->domain)),
                                     (long long)opset->version));
  }
  tn_json_value *metadata = json->pack("[]");
  for (size_t i = 0; i < model->metadata.count; i++) {
    const tn_property *property = model->metadata.items[i];
    metadata =
        json->append(metadata, json->pack("[oo]", tn_json_text(json, tn_or_empty(property->key)),
                                          shortened(writer, property->value)));
  }
  tn_weight_size weights = tn_size_of_model(model);
  tn_json_value *fields = json->pack("{so so}", "opsets", opsets, "metadata", metadata);
  fields = json->set(fields, "title", tn_json_text(json, title));
  fields = json->set(fields, "irVersion", tn_json_integer(json, model->ir_version));
  fields = json->set(fields, "producer", tn_json_text(json, tn_or_empty(model->producer_name)));
  fields = json->set(fields, "producerVersion",
                     tn_json_text(json, tn_or_empty(model->producer_version)));
  fields = json->set(fields, "description", shortened(writer, model->description));
  fields = json->set(fields, "parameters", tn_json_count(json, weights.parameters));
  fields = json->set(fields, "bytes", tn_json_count(json, weights.bytes));
  fields = json->set(fields, "runs", tn_json_count(json, timings ? timings->run_count : 0));
  return tn_page_add_record(writer, json->pack("[so]", "model", fields));
}

// ["step", name, operator, kernel, microseconds, calls, nodes], per run and without subgraphs.
static tn_status add_steps(tn_page_writer *writer, const tn_timings *timings,
                           tn_view_summary *summary) {
  const tn_json_module *json = writer->json;
  tn_phase phase = tn_usual_phase(timings);
  tn_node_numbers numbers = {0};
  for (size_t i = 0; i < timings->steps.count; i++) {
    const tn_timed_step *step = timings->steps.items[i];
    tn_phase_time time = step->phases[phase];
    if (!time.calls) continue;
    TN_TRY(tn_placement_find(writer->placement, step, &numbers));
    summary->step_count++;
    summary->unplaced_step_count += !numbers.count;
    tn_json_value *nodes = json->pack("[]");
    for (size_t j = 0; j < numbers.count; j++)
      nodes = json->append(nodes, tn_json_count(json, numbers.items[j]));
    TN_TRY(tn_page_add_record(writer,
                              json->pack("[ssssffo]", "step", step->name, step->op_type,
                                         *step->kernel ? step->kernel : step->provider,
                                         tn_per_run(timings, phase, time.own_us),
                                         tn_per_run(timings, phase, (double)time.calls), nodes)));
  }
  return NULL;
}

static tn_status write_page(tn_page_writer *writer, tn_model *model, const char *title,
                            const tn_timings *timings, tn_view_summary *summary) {
  TN_TRY(tn_json_load(&writer->json));
  writer->draft = open_memstream(&writer->draft_chars, &writer->draft_size);
  if (!writer->draft) return tn_out_of_memory();
  TN_TRY(tn_call_survey_start(&writer->calls, model));
  tn_output_write(writer->file, page_start, sizeof page_start);
  TN_TRY(add_model(writer, title, timings));
  TN_TRY(tn_page_add_graphs(writer));
  if (timings) TN_TRY(add_steps(writer, timings, summary));
  tn_output_write(writer->file, "\n]", 2);
  tn_output_write(writer->file, page_end, sizeof page_end);
  summary->node_count = writer->node_count;
  return NULL;
}

tn_status tn_page_write(tn_model *model, const char *title, const tn_timings *timings,
                        tn_output_file *file, tn_view_summary *summary) {
  *summary = (tn_view_summary){0};
  tn_page_writer writer = {.file = file, .arena = {model->arena.context}};
  tn_placement placement = {&writer.arena};
  if (timings) writer.placement = &placement;
  tn_status status = write_page(&writer, model, title, timings, summary);
  if (writer.draft) (void)fclose(writer.draft);
  free(writer.draft_chars);
  tn_call_survey_free(&writer.calls);
  tn_arena_free(&writer.arena);
  return status;
}
