// The parts of tn_change_opset.
#ifndef TN_PASSES_OPSET_PASSES_H
#define TN_PASSES_OPSET_PASSES_H

#include "passes/opset_rewrite.h"

// Converts a tidy graph and those inside it, and leaves them tidy. Nodes that cannot be converted
// give one TN_UNSUPPORTED, which names them all.
tn_status tn_convert_graph(tn_conversion *conversion, tn_graph *graph);

// Converts the functions that can be converted whatever their callers give, and inlines the others.
// The conversion need only have its targets.
tn_status tn_convert_functions(const tn_conversion *targets, tn_model *model);

// Sets every import of the domain, or adds one.
tn_status tn_import_opset(tn_arena *arena, tn_opset_list *opsets, const char *domain, int version);

#endif
