/* Named cases, each run in its own process as `program CASE`; `program --list` names them.
 * Include it first. tests/conformance builds it for chips too, as C or C++, so it uses only what
 * open-source clients use. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "acl/acl.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*body)(void);
} cases[64];
static int case_count;

#define CASE(id)                                                \
    static void id(void);                                       \
    __attribute__((constructor)) static void enrol_##id(void) { \
        cases[case_count].name = #id;                           \
        cases[case_count++].body = id;                          \
    }                                                           \
    static void id(void)

/* Reading clears the runtime's message, so a copy is kept for the next look. */
static inline const char *last_message(void) {
    static __thread char kept[1024];
    const char *message = aclGetRecentErrMsg();
    if (message != NULL) {
        snprintf(kept, sizeof kept, "%s", message);
    }
    return kept;
}

static inline void expect(long long got, long long wanted, const char *text, const char *file,
                          int line) {
    if (got != wanted) {
        fprintf(stderr, "%s:%d: %s is %lld, not %lld\nlast message: %s\n", file, line, text, got,
                wanted, last_message());
        _exit(1);
    }
}

#define IS(wanted, got) expect((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define OK(call) IS(0, call)
#define CHECK(condition) IS(1, !!(condition))
#define SAYS(text) CHECK(strstr(last_message(), text))

#define H2D ACL_MEMCPY_HOST_TO_DEVICE
#define D2H ACL_MEMCPY_DEVICE_TO_HOST
#define D2D ACL_MEMCPY_DEVICE_TO_DEVICE

static inline aclrtStream new_stream(void) {
    aclrtStream stream = NULL;
    OK(aclrtCreateStream(&stream));
    return stream;
}

/* Initialises, sets device 0, and gives a stream. */
static inline aclrtStream start(void) {
    OK(aclInit(NULL));
    OK(aclrtSetDevice(0));
    return new_stream();
}

static inline char *device_zeros(size_t size) {
    void *memory = NULL;
    OK(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    OK(aclrtMemset(memory, size, 0, size));
    return (char *)memory;
}

static inline char peek(const char *device) {
    char byte = 0;
    OK(aclrtMemcpy(&byte, 1, device, 1, D2H));
    return byte;
}

static inline void do_nothing(void *unused) {
    (void)unused;
}

/* Holds `stream` with a blocking callback until this thread calls aclrtProcessReport. */
static inline void hold(aclrtStream stream) {
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, stream));
}

int main(int argc, char **argv) {
    const char *wanted = argc == 2 ? argv[1] : "";
    bool listing = strcmp(wanted, "--list") == 0;
    for (int i = 0; i < case_count; i++) {
        if (listing) {
            puts(cases[i].name);
        } else if (strcmp(wanted, cases[i].name) == 0) {
            cases[i].body();
            return 0;
        }
    }
    if (!listing) {
        fprintf(stderr, "usage: %s CASE | --list\n", argv[0]);
    }
    return listing ? 0 : 2;
}
