// What the two halves of the page's writer share. The data is a list of records, each an array that
// starts with its kind. Values, operators and nodes are numbered in the order of their records.
#ifndef TN_REPORT_PAGE_WRITER_H
#define TN_REPORT_PAGE_WRITER_H

#include "analysis/calls.h"
#include "passes/call_survey.h"
#include "report/json.h"
#include "report/page.h"
#include "report/placement.h"

typedef struct tn_page_writer {
  const tn_json_module *json;
  tn_output_file *file;
  tn_arena arena;
  tn_call_survey calls;
  tn_placement *placement;  // NULL without a profile.
  size_t record_count, node_count;
  FILE *draft;  // Text is written here, and then taken.
  char *draft_chars;
  size_t draft_size;
} tn_page_writer;

// Takes over the record.
tn_status tn_page_add_record(tn_page_writer *writer, tn_json_value *record);
// What was written to the draft since the last call, or null if nothing was.
tn_json_value *tn_page_take_draft(tn_page_writer *writer);

// The records of every graph, with their values, operators and nodes.
tn_status tn_page_add_graphs(tn_page_writer *writer);

#endif
