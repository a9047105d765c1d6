// Between what a file declares about its values and what inference finds.
#ifndef TN_ANALYSIS_DECLARATIONS_H
#define TN_ANALYSIS_DECLARATIONS_H

#include "analysis/inference.h"

// The facts as a declared type, in `arena`; NULL if they lack even the element type. A size keeps
// its name if it is exactly an input's.
tn_status tn_declare_type(const tn_inference *inference, const tn_operand *facts, tn_arena *arena,
                          tn_type **type);

// The facts as users see them, in `arena`. A size that is not fixed is named by its expression.
tn_status tn_describe_facts(const tn_inference *inference, tn_arena *arena, const char *name,
                            const tn_operand *facts, const tn_port_info **result);

// Turns each Constant node that holds a large tensor into a weight, and marks it removed. Decoding
// the node would copy the tensor, which as a weight is left in the file.
tn_status tn_lift_large_constants(tn_graph *graph);

// Like tn_infer_graph, but it goes on past unknown operators and faulty nodes. Their results are as
// the file declares them, or else unknown, and tn_known_operation gives NULL for those nodes.
tn_status tn_infer_leniently(tn_inference *inference, tn_graph *graph);
// Only sets `after_node` to go on in that way. Nothing is taken from the file's declarations.
void tn_inference_excuse_faults(tn_inference *inference);

#endif
