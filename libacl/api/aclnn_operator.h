/* What the generated entry points of two-phase operators call. */
#pragma once

#include "base/status.h"

extern const char *const aclnn_operator_names[];
extern const size_t aclnn_operator_count;
