/* What the generated entry points of two-phase operators call. */
#pragma once

#include "plan/operator.h"

/* `call` is the public one, for messages. */
Status aclnn_plan(const char *call, const Operator *op, Argument *arguments,
                  uint64_t *workspaceSize, aclOpExecutor **executor);

Status aclnn_launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                    aclOpExecutor *executor, aclrtStream stream);

/* Generated, in alphabetical order. */
extern const char *const aclnn_operator_names[];
extern const size_t aclnn_operator_count;
