/* Running a single operator. Refusals have the statuses of acl_op.h. */
#pragma once

#include "exec/aclop/call.h"

/* A call without its buffers, as the program gave it. */
typedef struct SingleSignature {
    const char *opType;
    int numInputs;
    const aclTensorDesc *const *inputDesc;
    int numOutputs;
    const aclTensorDesc *const *outputDesc;
    const aclopAttr *attr;
    const char *attr_name;
    aclTensorDesc *const *results; /* outputDesc, if the call may change it */
} SingleSignature;

/* Finds the type, and copies the descriptors and attributes to `arena`. */
Status single_describe(Arena *arena, const SingleSignature *given, SingleCall *call);

/* Checks the call, and queues it if it has buffers. */
Status single_perform(const SingleCall *call);

/* Performs a described call with these buffers. */
Status single_run(Arena *arena, SingleCall call, const aclDataBuffer *const *inputs,
                  aclDataBuffer *const *outputs, aclrtStream stream);
