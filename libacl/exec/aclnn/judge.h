/* Holds the handles given to GetWorkspaceSize against the chip's limits. */
#pragma once

#include "chips/limits.h"

/* Only while `judging`. Handles that are not valid are left for capture_arguments to refuse. */
Status aclnn_judge(const Operator *op, const Argument *arguments);
