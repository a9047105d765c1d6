// The whole public interface.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include "tenon/context.h"
#include "tenon/model.h"
#include "tenon/session.h"
#include "tenon/status.h"
#include "tenon/tensor.h"

#endif
