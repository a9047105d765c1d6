// The parts of `check`. Each takes what it finds faulty out of the model, so that the later ones
// see an unknown value there and not a second fault.
#ifndef TN_ANALYSIS_CHECKER_H
#define TN_ANALYSIS_CHECKER_H

#include "analysis/calls.h"
#include "analysis/faults.h"
#include "analysis/inference.h"

enum { TN_FIRST_IR_WITH_OPSETS = 3 };

typedef struct tn_function_call {
  const tn_function *caller;
  tn_node *node;
  const tn_function *callee;
} tn_function_call;

typedef struct tn_checker {
  tn_inference inference;  // First, so that its callback finds the rest. Its arena holds all this.
  tn_faults faults;
  tn_function_index functions;
  TN_LIST(tn_function_call) calls;  // Those inside functions, in the functions' order.
  struct tn_node_outcome *outcomes;
} tn_checker;

// A fault of a node, which the message then names. `cause` may be NULL.
tn_status tn_blame_node(tn_checker *checker, const tn_node *node, const char *cause,
                        tn_status error);

// check_structure.c: the model's header, and every graph and function. It leaves them tidy.
tn_status tn_check_structure(tn_checker *checker);

// check_nodes.c: the operator, the schema and the attributes. `is_usable` says if it can be
// inferred.
tn_status tn_check_node(tn_checker *checker, tn_node *node, bool *is_usable);
// Whether the model's IR version has the element type.
tn_status tn_check_type_age(tn_checker *checker, const tn_value *value, int64_t type);
// The weights, without loading them.
tn_status tn_check_weights(tn_checker *checker, tn_graph *graph);

// check_shapes.c: inference, and what the file declares. Functions must have been inlined.
tn_status tn_check_shapes(tn_checker *checker);

#endif
