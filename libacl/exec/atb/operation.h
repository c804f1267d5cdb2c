/* atb::Operation. One is made from a parameter struct and run through its virtual table, or else is
 * made and run by a pair of C functions. */
#pragma once

#include "exec/atb/context.h"
#include "exec/atb/forms.h"

typedef struct AtbOperation AtbOperation;

extern const AtbClass atb_operation_class;

/* A setting that is not implemented is refused by Setup, whose message torch_npu shows. */
Status atb_operation_create(const AtbKind *kind, const void *param, AtbOperation **operation);

/* The two phases of the C functions, which also write a failure's message to standard error, since
 * torch_npu drops it. Tensors and lengths are aclTensors. An `*operation` that is not null is used
 * again. */
Status atb_function_plan(const Operator *op, const Argument *arguments, uint64_t *workspaceSize,
                         AtbOperation **operation, AtbContext *context);
Status atb_function_launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                           AtbOperation *operation, AtbContext *context);
