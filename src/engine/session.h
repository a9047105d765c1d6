// A session: a plan, its runner, and the inputs and outputs as users see them.
#ifndef TN_ENGINE_SESSION_H
#define TN_ENGINE_SESSION_H

#include "graph/graph.h"

// Takes over the model, also when it fails.
tn_status tn_session_create(tn_model *model, const tn_session_options *options,
                            tn_session **session);
// The same without the rewrites that the engine shares with the optimizer, apart from folding, so
// that a fault in one of those cannot hide itself.
tn_status tn_session_create_as_written(tn_model *model, const tn_session_options *options,
                                       tn_session **session);

// Makes the options' outputs those of an expanded graph, and drops what they do not need.
tn_status tn_choose_outputs(tn_graph *graph, const tn_session_options *options);

#endif
