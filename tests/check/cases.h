/* Each case runs twice: as it is, and with the bug when WITH_BUG is set. FINDS gives what the buggy
 * run must report, as kinds and counts; the other must report nothing. */
#pragma once

#include "../runtime/c/harness.h"

#include "aclnnop/aclnn_neg.h"
#include "pyacl/pyacl.h"

#define FINDS(text)
#define BUG (getenv("WITH_BUG") != NULL)

enum { COUNT = 256, BYTES = COUNT * sizeof(float), PAGE = 4096, PIECE = 2 << 20 };

static inline void *device_memory(size_t size) {
    void *memory = NULL;
    OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    return memory;
}

static inline char *pinned_zeros(size_t size) {
    void *memory = NULL;
    OK(aclrtMallocHost(&memory, size));
    return memset(memory, 0, size);
}

static inline char load(const char *address) {
    return *(const volatile char *)address;
}

static inline aclTensor *strided(void *data, int64_t count, int64_t stride, int64_t offset) {
    int64_t storage = offset + count * stride;
    return aclCreateTensor(&count, 1, ACL_FLOAT, &stride, offset, ACL_FORMAT_ND, &storage, 1, data);
}

static inline aclTensor *vector(void *data) {
    return strided(data, COUNT, 1, 0);
}

/* Destroys both tensors. */
static inline aclError negate(aclTensor *x, aclTensor *y, void *workspace, aclrtStream stream) {
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclError status = aclnnNegGetWorkspaceSize(x, y, &size, &executor);
    if (status == ACL_SUCCESS) {
        IS(workspace != NULL, size > 0);
        status = aclnnNeg(workspace, size, executor, stream);
    }
    OK(aclDestroyTensor(x));
    OK(aclDestroyTensor(y));
    return status;
}

/* The input overlaps the output, so this needs a workspace of about BYTES. */
static inline aclError shift(char *data, void *workspace, aclrtStream stream) {
    return negate(strided(data, COUNT - 1, 1, 0), strided(data, COUNT - 1, 1, 1), workspace,
                  stream);
}

static inline void wait_unless_buggy(aclrtStream stream) {
    if (!BUG) {
        OK(aclrtSynchronizeStream(stream));
    }
}

static inline void order(aclrtStream earlier, aclrtStream later) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, earlier));
    OK(aclrtStreamWaitEvent(later, event));
    OK(aclrtDestroyEvent(event));
}

typedef struct Mapping {
    void *address;
    aclrtDrvMemHandle physical;
} Mapping;

/* The first of two reserved pieces is mapped and cleared. */
static inline Mapping map_piece(void) {
    Mapping made;
    aclrtPhysicalMemProp on_device = {.memAttr = ACL_HBM_MEM_HUGE,
                                      .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    OK(aclrtReserveMemAddress(&made.address, 2 * (size_t)PIECE, 0, NULL, 1));
    OK(aclrtMallocPhysical(&made.physical, PIECE, &on_device, 0));
    OK(aclrtMapMem(made.address, PIECE, 0, made.physical, 0));
    OK(aclrtMemset(made.address, BYTES, 0, BYTES));
    return made;
}

static inline void release_unmapped(Mapping mapping) {
    OK(aclrtFreePhysical(mapping.physical));
    OK(aclrtReleaseMemAddress(mapping.address));
}

/* What most cases start with. The memory is a page of zeros each. */
typedef struct Scene {
    aclrtStream a, b;
    char *x, *y, *host;
} Scene;

static inline Scene begin(void) {
    Scene made = {.a = start()};
    made.b = new_stream();
    made.x = device_zeros(PAGE);
    made.y = device_zeros(PAGE);
    made.host = pinned_zeros(PAGE);
    return made;
}

static inline void end(Scene scene) {
    OK(aclrtSynchronizeDevice());
    OK(aclrtFree(scene.x));
    OK(aclrtFree(scene.y));
    OK(aclrtFreeHost(scene.host));
    OK(aclrtDestroyStream(scene.a));
    OK(aclrtDestroyStream(scene.b));
    OK(aclrtResetDevice(0));
    OK(aclFinalize());
}
