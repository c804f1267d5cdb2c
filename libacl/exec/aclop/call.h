/* A call of a single operator. */
#pragma once

#include "exec/aclop/objects.h"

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
    aclTensorDesc *const *results; /* the outputs' descriptors, if the call may change them */
} SingleCall;

static inline Source single_source(const SingleType *type, int parameter) {
    return type->origins != NULL ? type->origins[parameter].source : FROM_OPERAND;
}
