/* From ATB's tensors to a planned executor. */
#pragma once

#include "exec/atb/structures.h"
#include "exec/executor.h"

enum { ATB_MAX_PARAMETERS = 24 };

/* Whether the caller gives it as a tensor. An IntArray is one on the host. */
static inline bool atb_is_tensor(const Parameter *parameter) {
    return parameter->kind == PARAMETER_TENSOR || parameter->kind == PARAMETER_INT_ARRAY;
}

/* Checks the type and the shape. */
Status atb_tensor_bytes(const AtbTensor *tensor, const char *name, uint64_t *bytes);

/* Describes an aclTensor, which may be null. */
Status atb_tensor_of(const aclTensor *handle, const Parameter *parameter, AtbTensor *tensor);

/* Whether it is a live descriptor of the shape [2, any]. */
bool atb_has_two_rows(const aclTensor *handle);

/* The `handle` of each argument that is given as a tensor points to an AtbTensor. Only the first
 * phase is held against the chip's limits. */
Status atb_plan(const Operator *op, Argument *arguments, bool is_first_phase, Executor **executor);
