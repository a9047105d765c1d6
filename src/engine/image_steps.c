#include "engine/fast.h"

const tn_fast_operator tn_image_steps[] = {{0}};
