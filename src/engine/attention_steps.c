#include "engine/fast.h"

const tn_fast_operator tn_attention_steps[] = {{0}};
