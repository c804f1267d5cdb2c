/* What the handles of single operators name. All are read and changed under handles_lock. */
#pragma once

#include "acl/acl_op.h"
#include "base/handles.h"
#include "plan/single_type.h"

enum { MAX_DESCRIBED_RANK = 32 };

typedef struct Dimensions {
    aclFormat format;
    int rank;
    int64_t count; /* of elements; -1 if a dimension is unknown */
    int64_t dims[MAX_DESCRIBED_RANK];
} Dimensions;

typedef struct Description {
    aclDataType type;
    bool is_on_host;
    void *constant; /* from aclSetTensorConst, or null */
    size_t constant_size;
    Dimensions origin, storage;
} Description;

typedef struct DataBuffer {
    void *data;
    size_t size;
} DataBuffer;

typedef struct DescObject {
    Object object;
    char *name;
    Description description;
} DescObject;

typedef struct BufferObject {
    Object object;
    DataBuffer buffer;
} BufferObject;

/* These take handles_lock, and give copies that live in `arena`. `argument` is for messages. */

Status descriptions_copy(Arena *arena, const aclTensorDesc *const *handles, int count,
                         const char *argument, Description **copies);

/* Gives an output's descriptor the shape that its result has. */
Status description_settle(const aclTensorDesc *handle, const Shape *shape);

/* A null handle is an empty buffer. */
Status data_buffers_copy(Arena *arena, const aclDataBuffer *const *handles, int count,
                         const char *argument, DataBuffer **copies);

#define ARENA_NEW(arena, pointer, count)                                      \
    do {                                                                      \
        (pointer) = arena_alloc((arena), (size_t)(count), sizeof *(pointer)); \
        if ((pointer) == NULL) {                                              \
            return OUT_OF_HOST_MEMORY();                                      \
        }                                                                     \
    } while (0)

static inline void unlock_handles_on_exit(const int *unused) {
    (void)unused;
    handles_unlock();
}

/* Holds handles_lock until the end of the enclosing block. */
#define LOCK_HANDLES() \
    __attribute__((cleanup(unlock_handles_on_exit), unused)) const int locked_ = (handles_lock(), 0)
