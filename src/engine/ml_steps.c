#include "engine/fast.h"

const tn_fast_operator tn_ml_steps[] = {{0}};
