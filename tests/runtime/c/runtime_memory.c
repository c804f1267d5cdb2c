/* Allocations, copies and fills. */
#include "harness.h"

#include <sys/mman.h>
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

CASE(registered_memory_is_read_when_the_copy_runs) {
    static char host[64];
    aclrtStream stream = start();
    char *device = device_zeros(8);
    OK(aclrtHostRegisterV2(host + 8, 8, ACL_HOST_REG_PINNED));
    IS(107000, aclrtHostRegisterV2(host, 9, ACL_HOST_REG_PINNED));
    IS(107000, aclrtMemcpy(device, 8, host + 8, 8, D2D));
    OK(aclrtMemcpy(host + 32, 16, host + 8, 16, ACL_MEMCPY_HOST_TO_HOST));
    hold(stream);
    OK(aclrtMemcpyAsync(device, 1, host + 8, 1, H2D, stream));
    host[8] = 7;
    OK(aclrtProcessReport(-1));
    OK(aclrtHostUnregister(host + 8));
    IS(7, peek(device));
    IS(107000, aclrtHostUnregister(host + 8));
}

CASE(mapped_memory_serves_as_device_memory_until_its_end) {
    static char ordinary[64];
    start();
    void *pinned, *seen;
    OK(aclrtMallocHost(&pinned, 64));
    for (int i = 0; i < 2; i++) {
        char *host = i == 0 ? ordinary : pinned;
        OK(aclrtHostRegister(host + 8, 8, ACL_HOST_REGISTER_MAPPED, &seen));
        OK(aclrtMemset(seen, 8, 5, 8));
        IS(5, peek(seen));
        IS(5, host[15]);
        OK(aclrtMemFlush(seen, 8));
        IS(107000, aclrtMemFlush(seen, 9));
        IS(107000, aclrtMemFlush(host, 1));
        OK(i == 0 ? aclrtHostUnregister(seen) : aclrtFreeHost(pinned));
        IS(107000, aclrtMemFlush(seen, 8));
    }
}

CASE(a_large_fill_with_zero_clears_exactly_its_bytes) {
    enum { SIZE = 24 << 20, STEP = (5 << 20) + 1, EDGE = 3 };
    start();
    int flags[] = {MAP_PRIVATE, MAP_SHARED};
    for (int i = 0; i < 2; i++) {
        char *host = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags[i] | MAP_ANONYMOUS, -1, 0);
        void *seen;
        OK(aclrtHostRegister(host, SIZE, ACL_HOST_REGISTER_MAPPED, &seen));
        for (int at = EDGE; at < SIZE; at += STEP) {
            host[at] = 1;
        }
        host[EDGE - 1] = host[SIZE - EDGE - 1] = host[SIZE - EDGE] = 1;
        OK(aclrtMemset(host + EDGE, SIZE - EDGE, 0, SIZE - 2 * EDGE));
        for (int at = EDGE; at < SIZE; at += STEP) {
            IS(0, host[at]);
        }
        IS(0, host[SIZE - EDGE - 1]);
        IS(2, host[EDGE - 1] + host[SIZE - EDGE]);
    }
}
