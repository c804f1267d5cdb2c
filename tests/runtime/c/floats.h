/* Vectors of floats on the device, and threads, for the cases that use them. */
#pragma once

#include "harness.h"

#include "aclnn_add_custom.h"

#include <stdatomic.h>

/* An addition of this many is shared out among the pool's threads. */
enum { POOLED = 1 << 16 };

typedef struct Floats {
    float *data;
    int64_t count;
    aclTensor *tensor;
} Floats;

static inline aclTensor *describe(void *data, int64_t rank, const int64_t *dims) {
    aclTensor *tensor =
        aclCreateTensor(dims, (uint64_t)rank, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, data);
    CHECK(tensor != NULL);
    return tensor;
}

static inline Floats new_floats(int64_t count, float value) {
    size_t bytes = (size_t)count * sizeof(float);
    float *host = malloc(bytes);
    for (int64_t i = 0; i < count; i++) {
        host[i] = value;
    }
    void *data = NULL;
    OK(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    OK(aclrtMemcpy(data, bytes, host, bytes, H2D));
    free(host);
    return (Floats){data, count, describe(data, 1, &count)};
}

static inline void free_floats(Floats floats) {
    OK(aclDestroyTensor(floats.tensor));
    OK(aclrtFree(floats.data));
}

/* Compares bits, whatever this thread's floating-point mode. */
static inline bool all_are(Floats floats, float value) {
    size_t bytes = (size_t)floats.count * sizeof(float);
    char *host = malloc(bytes);
    OK(aclrtMemcpy(host, bytes, floats.data, bytes, D2H));
    bool are = memcmp(host, &value, sizeof value) == 0 &&
               memcmp(host, host + sizeof value, bytes - sizeof value) == 0;
    free(host);
    return are;
}

/* Queues out = x + y. */
static inline aclError add(Floats x, Floats y, Floats out, aclrtStream stream) {
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclError status =
        aclnnAddCustomGetWorkspaceSize(x.tensor, y.tensor, out.tensor, &size, &executor);
    if (status == ACL_SUCCESS && (status = aclnnAddCustom(NULL, size, executor, stream)) != 0) {
        aclDestroyAclOpExecutor(executor);
    }
    return status;
}

/* So that the pool has threads on any machine. */
static inline aclrtStream start_with_pool(void) {
    setenv("PYACL_NUM_THREADS", "3", 1);
    return start();
}

typedef struct Crowd {
    int count;
    pthread_t threads[64];
} Crowd;

/* Each thread's argument is its number. */
static inline Crowd start_threads(int count, void *(*body)(void *)) {
    Crowd crowd = {.count = count};
    for (intptr_t i = 0; i < count; i++) {
        OK(pthread_create(&crowd.threads[i], NULL, body, (void *)i));
    }
    return crowd;
}

static inline void join_threads(Crowd crowd) {
    for (int i = 0; i < crowd.count; i++) {
        OK(pthread_join(crowd.threads[i], NULL));
    }
}

static inline void await_count(atomic_int *counter, int least) {
    while (*counter < least) {
        usleep(100);
    }
}

/* STRESS makes a case that many times as long. */
static inline int rounds(int usual) {
    const char *factor = getenv("STRESS");
    return usual * (factor != NULL ? (int)strtol(factor, NULL, 10) : 1);
}

/* A thread id that no thread has, so its callbacks hold their stream for good. */
static inline void hold_for_ever(aclrtStream stream) {
    OK(aclrtSubscribeReport(UINT64_MAX, stream));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, stream));
}
