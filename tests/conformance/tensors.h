/* Float32 tensors, and the two calls of an operator. */
#pragma once

#include "conformance.h"

#include "aclnnop/aclnn_add.h"

enum { COUNT = BYTES / sizeof(float), WORKSPACE = 64 << 20 };

static uint64_t size;
static aclOpExecutor *executor;

/* One for all launches, which must therefore be ordered. */
static inline void *workspace(void) {
    static void *memory;
    if (memory == NULL) {
        OK(aclrtMalloc(&memory, WORKSPACE, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    return memory;
}

/* Launches what the latest GetWorkspaceSize planned. */
#define LAUNCH(name, stream) \
    (CHECK(size <= WORKSPACE), OK(name(size ? workspace() : NULL, size, executor, stream)))

/* COUNT floats on the device: start, start + step, ... */
static inline char *device_floats(float start, float step) {
    float host[COUNT];
    for (int i = 0; i < COUNT; i++) {
        host[i] = start + step * (float)i;
    }
    char *memory = device_zeros(BYTES);
    OK(aclrtMemcpy(memory, BYTES, host, BYTES, H2D));
    return memory;
}

static inline float float_at(const char *device, int index) {
    float host[COUNT];
    OK(aclrtMemcpy(host, BYTES, device, BYTES, D2H));
    return host[index];
}

static inline aclTensor *vector(int64_t length, aclDataType dtype, void *data) {
    int64_t stride = 1;
    return aclCreateTensor(&length, 1, dtype, &stride, 0, ACL_FORMAT_ND, &length, 1, data);
}

static inline aclScalar *scalar(float value) {
    return aclCreateScalar(&value, ACL_FLOAT);
}

/* Queues x += amount for COUNT floats, and leaves no descriptor. */
static inline void add(char *x, float amount, aclrtStream stream) {
    aclTensor *tensor = vector(COUNT, ACL_FLOAT, x);
    aclScalar *other = scalar(amount), *alpha = scalar(1);
    OK(aclnnInplaceAddsGetWorkspaceSize(tensor, other, alpha, &size, &executor));
    LAUNCH(aclnnInplaceAdds, stream);
    OK(aclDestroyTensor(tensor));
    OK(aclDestroyScalar(other));
    OK(aclDestroyScalar(alpha));
}
