/* Checks of an operator's modes and optional tensors. Each message names the argument. */
#pragma once

#include "plan/plan.h"

Status require_between(int64_t given, int64_t lowest, int64_t highest, const char *name);

/* For an argument whose feature is not implemented. */
Status require_absent(const Tensor *tensor);

/* For an optional tensor that `user`, another argument, needs. */
#define REQUIRE_GIVEN(tensor, name, user) \
    ((tensor) != NULL                     \
         ? ACL_SUCCESS                    \
         : FAIL(ACLNN_ERR_PARAM_NULLPTR, name " is null, but " user " needs it; pass a tensor"))
