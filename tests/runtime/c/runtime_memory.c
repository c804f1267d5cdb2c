/* Allocations, copies and fills. */
#include "harness.h"

#include <sys/resource.h>

CASE(the_device_holds_exactly_its_size) {
    setenv("PYACL_DEVICE_MEMORY", "8M", 1);
    start();
    char *half = device_zeros(4 << 20);
    void *more = device_zeros(4 << 20);
    IS(207001, aclrtMalloc(&more, 1, ACL_MEM_MALLOC_HUGE_FIRST));
    IS(207001, aclrtMallocHost(&more, SIZE_MAX));
    OK(aclrtFree(half));
    IS(0, (uintptr_t)device_zeros(1) % 512);
}

CASE(bad_addresses_and_sizes) {
    start();
    char host[16] = {1}, *device = device_zeros(8);
    void *pinned;
    OK(aclrtMallocHost(&pinned, 8));
    IS(107000, aclrtMemcpy(device, 16, host, 9, H2D));
    IS(107000, aclrtMemcpy2d(device, SIZE_MAX / 2, host, 1, 1, 4, H2D));
    IS(107000, aclrtMemset(device, 512 * 4096, 1, 512 * 4096));
    IS(0, peek(device));
    IS(107000, aclrtFree(device + 1));
    IS(107000, aclrtFree(pinned));
    OK(aclrtFree(device));
    IS(107000, aclrtFree(device));
    IS(107000, aclrtMemcpy(device, 8, host, 8, H2D));
    IS(107000, aclrtMemset(device, 8, 0, 8));
}

CASE(staged_pitched_copy) {
    enum { WIDTH = 1001, PITCH = 1030, HEIGHT = 3000 };
    static char host[PITCH * HEIGHT], back[WIDTH * HEIGHT];
    for (int i = 0; i < PITCH * HEIGHT; i++) {
        host[i] = (char)(i % 127);
    }
    aclrtStream stream = start();
    char *device = device_zeros(sizeof back);
    hold(stream);
    OK(aclrtMemcpy2dAsync(device, WIDTH, host, PITCH, WIDTH, HEIGHT, H2D, stream));
    memset(host, 0, sizeof host);
    OK(aclrtMemcpyAsync(back, sizeof back, device, sizeof back, D2H, stream));
    OK(aclrtFree(device));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        IS((i / WIDTH * PITCH + i % WIDTH) % 127, back[i]);
    }
}

CASE(a_queued_copy_keeps_its_freed_source) {
    aclrtStream stream = start();
    char *device = device_zeros(1);
    void *pinned;
    OK(aclrtMallocHost(&pinned, 1));
    hold(stream);
    OK(aclrtMemcpyAsync(device, 1, pinned, 1, H2D, stream));
    *(char *)pinned = 7;
    OK(aclrtFreeHost(pinned));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeDevice());
    IS(7, peek(device));
}

CASE(a_million_tasks_in_flat_memory) {
    enum { BIG = 2 << 20 };
    aclrtStream stream = start();
    char *device = device_zeros(BIG);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < 1000000; i++) {
        /* The big ones keep the stream busy, so that the small ones are really queued. */
        OK(aclrtMemsetAsync(device, BIG, i % 100, i % 500 == 0 ? BIG : 1, stream));
    }
    OK(aclrtSynchronizeStream(stream));
    IS(99, peek(device));
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_maxrss - before.ru_maxrss < 16 * 1024);
}
