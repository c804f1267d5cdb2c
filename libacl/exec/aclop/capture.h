/* Matches a call's operands and attributes to its type's parameters. */
#pragma once

#include "exec/aclop/objects.h"
#include "exec/executor.h"

typedef struct Operands {
    int count;
    Description *descriptions;
    DataBuffer *buffers;
} Operands;

/* The runtime's own copy of what the caller passed. */
typedef struct SingleCall {
    const SingleType *type;
    Operands inputs, outputs;
    const Attribute *attributes;
    bool has_buffers; /* without them, only counts, element types and attributes are checked */
    aclrtStream stream;
} SingleCall;

static inline Source single_source(const SingleType *type, int parameter) {
    return type->origins != NULL ? type->origins[parameter].source : FROM_OPERAND;
}

/* Whether the type takes this many inputs and outputs. It needs no more of `call` than that. */
Status single_check_counts(const SingleCall *call);

/* Fills `arguments`, one a parameter, and binds the device tensors to `executor`. */
Status single_capture(const SingleCall *given, Executor *executor, Argument *arguments);
