// The short formats of `print`: a graph's nodes, and a model's opsets.
#ifndef TN_REPORT_LISTING_H
#define TN_REPORT_LISTING_H

#include "graph/graph.h"
#include "tenon/report.h"

// As JSON, these write an object's members without its braces.
tn_status tn_write_nodes(const tn_graph *graph, tn_report_format format, FILE *stream);
// With a function, only its own.
tn_status tn_write_opsets(const tn_model *model, const tn_function *function,
                          tn_report_format format, FILE *stream);

#endif
