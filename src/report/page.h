// The page of `view`: the files of page/, around the model as JSON. page/model.js reads that.
#ifndef TN_REPORT_PAGE_H
#define TN_REPORT_PAGE_H

#include "base/output_file.h"
#include "graph/graph.h"
#include "report/timings.h"
#include "tenon/view.h"

// `timings` may be NULL.
tn_status tn_page_write(tn_model *model, const char *title, const tn_timings *timings,
                        tn_output_file *file, tn_view_summary *summary);

#endif
