/* For cases that also run on a chip. They are valid C and C++, use only what open-source clients
 * use, give statuses as numbers, and never touch freed memory or a destroyed handle. A case ends at
 * its first difference, so each asks one question. */
#pragma once

#include "../runtime/c/harness.h"

enum { BYTES = 512 };

/* A case that is given a stream on device 0, and must leave the runtime able to shut down. */
#define STREAM_CASE(id)                      \
    static void id##_on(aclrtStream stream); \
    CASE(id) {                               \
        aclrtStream stream = start();        \
        id##_on(stream);                     \
        OK(aclrtSynchronizeStream(stream));  \
        OK(aclrtDestroyStream(stream));      \
        OK(aclrtResetDevice(0));             \
        OK(aclFinalize());                   \
    }                                        \
    static void id##_on(aclrtStream stream __attribute__((unused)))

/* Ends the case at once, where a shutdown would only add differences of its own. */
static inline void end_here(int status) {
    fflush(stdout);
    _exit(status);
}

static inline void skip(const char *reason) {
    puts(reason);
    end_here(77);
}

static inline uint32_t device_count(void) {
    uint32_t count = 0;
    OK(aclrtGetDeviceCount(&count));
    return count;
}

static inline char *pinned_bytes(char value) {
    void *memory = NULL;
    OK(aclrtMallocHost(&memory, BYTES));
    memset(memory, value, BYTES);
    return (char *)memory;
}

static inline aclrtEvent recorded(aclrtStream stream) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    return event;
}

/* Undoes `hold`, and waits for the stream. */
static inline void release(aclrtStream stream) {
    OK(aclrtProcessReport(30000));
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtUnSubscribeReport((uint64_t)pthread_self(), stream));
}

static inline void on_new_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    OK(pthread_join(thread, NULL));
}
