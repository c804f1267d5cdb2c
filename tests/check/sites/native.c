/* Each case leaves findings. The test knows a line by the name after its @. */
#include "harness.h"

#include "aclnn/acl_meta.h"
#include "forking.h"

#include <dlfcn.h>
#include <sys/wait.h>

static void *memory;

static void leak(int depth) {
    if (depth > 0) {
        leak(depth - 1); /* @recursion */
    } else {
        OK(aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_HUGE_FIRST)); /* @malloc */
    }
}

CASE(two_callers) {
    OK(aclrtDestroyStream(start()));
    for (int i = 0; i < 3; i++) {
        leak(0); /* @thrice */
    }
    leak(0); /* @once */
}

CASE(deep) {
    OK(aclrtDestroyStream(start()));
    leak(100);
}

CASE(facade) {
    OK(aclrtDestroyStream(start()));
    CHECK(aclCreateIntArray((int64_t[]){1}, 1)); /* @facade */
}

CASE(faults) {
    OK(aclrtDestroyStream(start()));
    char *first = device_zeros(256), *second = device_zeros(256), host[256];
    volatile size_t size = sizeof host;
    *first = 1;                 /* @store */
    memcpy(host, second, size); /* @memcpy */
    OK(aclrtFree(first));
    OK(aclrtFree(second));
}

/* The second is likely to be loaded where the first was. */
CASE(unloaded) {
    OK(aclrtDestroyStream(start()));
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(i == 0 ? "./first.so" : "./second.so", RTLD_NOW);
        CHECK(plugin);
        int (*call)(void) = dlsym(plugin, "leak");
        OK(call());
        OK(dlclose(plugin));
    }
}

static void leak_with_wrecked_stack(void) {
    void *volatile *saved = __builtin_frame_address(0), *callers_frame = *saved;
    *saved = (void *)64;
    leak(0); /* @wrecked */
    *saved = callers_frame;
}

CASE(wrecked) {
    OK(aclrtDestroyStream(start()));
    leak_with_wrecked_stack();
}

static _Atomic int is_over;

static void *capture_until_over(void *unused) {
    while (!is_over) {
        OK(aclDestroyIntArray(aclCreateIntArray((int64_t[]){1}, 1)));
    }
    return unused;
}

/* With no aclInit, after which a child may make no calls. */
CASE(forks) {
    OK(aclDestroyIntArray(aclCreateIntArray((int64_t[]){1}, 1)));
    pthread_t thread;
    OK(pthread_create(&thread, NULL, capture_until_over, NULL));
    for (int i = 0, status; i < 20; i++) {
        if (fork_among_threads() == 0) {
            alarm(30);
            exit(aclCreateIntArray((int64_t[]){1}, 1) == NULL); /* @child */
        }
        CHECK(wait(&status) > 0);
        OK(status);
    }
    is_over = 1;
    OK(pthread_join(thread, NULL));
}
