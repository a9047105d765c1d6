// Profiles in ONNX Runtime's format: a JSON array of Chrome's trace events, one to a line.
#ifndef TN_REPORT_PROFILE_H
#define TN_REPORT_PROFILE_H

#include "base/output_file.h"
#include "report/json.h"
#include "report/step_log.h"

typedef struct tn_time_span {
  uint64_t start_ns, duration_ns;
} tn_time_span;

typedef struct tn_profile {
  const tn_json_module *json;
  tn_output_file file;
  uint64_t origin_ns;
} tn_profile;

// Times in the file count from the start of `loading`.
tn_status tn_profile_open(tn_profile *profile, const char *path, tn_time_span loading);
tn_status tn_profile_add_run(tn_profile *profile, tn_time_span run, const tn_step_log *log);
// Only now does the file appear.
tn_status tn_profile_commit(tn_profile *profile);
// Call it after every open, failed or not; a zeroed profile is fine.
void tn_profile_close(tn_profile *profile);

#endif
