#include "engine/fast.h"

const tn_fast_operator tn_typed_steps[] = {{0}};
