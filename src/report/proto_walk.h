// Every field of a model or of an encoded message, in the order of their numbers.
#ifndef TN_REPORT_PROTO_WALK_H
#define TN_REPORT_PROTO_WALK_H

#include "graph/graph.h"
#include "report/proto_output.h"

// With `loads_external`, a weight in a data file is shown as if the model held it.
tn_status tn_write_model_fields(tn_proto_output *out, tn_model *model, bool loads_external);
tn_status tn_write_encoded_fields(tn_proto_output *out, const tn_proto_message *schema,
                                  tn_buffer *file);

#endif
