// A session: a plan, its runner, and the inputs and outputs as users see them.
#ifndef TN_ENGINE_SESSION_H
#define TN_ENGINE_SESSION_H

#include "graph/graph.h"

// Takes over the model, also when it fails.
tn_status tn_session_create(tn_model *model, const tn_session_options *options,
                            tn_session **session);

#endif
