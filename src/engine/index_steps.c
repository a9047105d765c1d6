#include "engine/fast.h"

const tn_fast_operator tn_index_steps[] = {{0}};
