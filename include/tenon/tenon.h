// The whole public interface.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include "tenon/check.h"
#include "tenon/compare.h"
#include "tenon/context.h"
#include "tenon/convert.h"
#include "tenon/display.h"
#include "tenon/edit.h"
#include "tenon/external.h"
#include "tenon/graph.h"
#include "tenon/merge.h"
#include "tenon/model.h"
#include "tenon/operator.h"
#include "tenon/ops.h"
#include "tenon/optimize.h"
#include "tenon/plot.h"
#include "tenon/plugin.h"
#include "tenon/print.h"
#include "tenon/report.h"
#include "tenon/run.h"
#include "tenon/samples.h"
#include "tenon/select.h"
#include "tenon/self_check.h"
#include "tenon/session.h"
#include "tenon/shapes.h"
#include "tenon/stat.h"
#include "tenon/status.h"
#include "tenon/store.h"
#include "tenon/tensor.h"
#include "tenon/view.h"

#endif
