/* What the generated entry points of two-phase operators call. */
#pragma once

#include "plan/operator.h"

/* `call` is the public one, for messages. */
Status aclnn_plan(const char *call, const Operator *op, Argument *arguments,
                  uint64_t *workspaceSize, aclOpExecutor **executor);

/* How many more bytes of workspace these arguments could need with other lengths. */
typedef Status WorkspaceMargin(const Argument *arguments, int64_t *bytes);

/* The same, but the size includes the margin. */
Status aclnn_plan_with_margin(const char *call, const Operator *op, Argument *arguments,
                              WorkspaceMargin *margin, uint64_t *workspaceSize,
                              aclOpExecutor **executor);

Status aclnn_launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                    aclOpExecutor *executor, aclrtStream stream);

/* Generated, in alphabetical order. */
extern const char *const aclnn_operator_names[];
extern const size_t aclnn_operator_count;
