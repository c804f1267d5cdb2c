/* What ATB's callers put in memory, as seen in the calls of the torch_npu wheel. */
#pragma once

#include "tensor/shape.h"

#include <stddef.h>

/* Contiguous. One that was left out has the type ACL_DT_UNDEFINED. */
typedef struct AtbTensor {
    int32_t dtype, format;
    int64_t dims[MAX_RANK];
    uint64_t rank;
    void *device, *host;
    uint64_t bytes;
} AtbTensor;

enum { ATB_MAX_TENSORS = 64 };

typedef struct AtbTensors {
    uint64_t unread_before, count;
    AtbTensor items[ATB_MAX_TENSORS];
    char unread_after[112];
} AtbTensors;

/* The "variant pack" that Setup and Execute take. */
typedef struct AtbPack {
    AtbTensors inputs, outputs;
} AtbPack;

_Static_assert(sizeof(AtbTensor) == 104 && offsetof(AtbTensor, device) == 80, "as it was seen");
_Static_assert(offsetof(AtbPack, outputs.count) == 6792, "as it was seen");

/* libstdc++'s std::string, with its text on the heap. */
typedef struct CxxString {
    char *text;
    size_t length, capacity, unused;
} CxxString;
