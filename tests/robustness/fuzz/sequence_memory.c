/* Steps on memory. The runtime must trust an address that it is told is the host's, so those are
 * always good, and device addresses may be anything. */
#include "pyacl/pyacl.h"
#include "sequence.h"

enum { HOST_BYTES = 1 << 16, PINNED_BYTES = 1024, GRANULE = 2 << 20 };

static void *pinned[2];

void forget_pinned(void) {
    pinned[0] = pinned[1] = NULL;
}

static char *take_device_address(void) {
    static const size_t offsets[] = {1, 64, 1023, 1024, GRANULE - 64, GRANULE};
    int choice = take(24);
    return (char *)((uintptr_t)pick(MEMORY) + (choice >= 18 ? offsets[choice - 18] : 0));
}

static char *take_host_address(void) {
    static _Alignas(HOST_BYTES) char ordinary[HOST_BYTES];
    int choice = take(4);
    return (choice < 2 && pinned[choice] != NULL ? (char *)pinned[choice] : ordinary) + take(3);
}

static void copy_step(void) {
    aclrtMemcpyKind kind = take(4);
    bool to_device = kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
    char *to = to_device ? take_device_address() : take_host_address();
    char *from = kind >= ACL_MEMCPY_DEVICE_TO_HOST ? take_device_address() : take_host_address();
    size_t limit = kind == ACL_MEMCPY_DEVICE_TO_DEVICE ? SIZE_MAX : 2048;
    size_t size = take_size() % limit, pitch = take_size() % limit, rows = (size_t)take(5);
    rows = kind == ACL_MEMCPY_DEVICE_TO_DEVICE && rows == 4 ? take_size() : rows;
    // clang-format off
    switch (take(6)) {
    case 0: NOTE(aclrtMemcpy(to, size + (size_t)take(4) - 1, from, size, kind)); break;
    case 1: NOTE(aclrtMemcpy2d(to, pitch, from, size, size / 4, rows, kind)); break;
    case 2: NOTE(aclrtMemcpy2dAsync(to, size, from, pitch, size / 4, rows, kind, pick(STREAMS))); break;
    default: NOTE(aclrtMemcpyAsync(to, size, from, size, kind, pick(STREAMS)));
    }
    // clang-format on
}

static size_t take_granules(void) {
    int choice = take(8);
    return choice == 7 ? take_size() : (size_t)(1 + choice % 2) * GRANULE;
}

static void virtual_step(void) {
    aclrtPhysicalMemProp prop = {.location = {take(8) / 7, ACL_MEM_LOCATION_TYPE_DEVICE}};
    size_t size = take_granules(), offset = take(4) == 3 ? take_granules() : 0;
    int choice = take(10);
    if (choice >= 7) {
        void *reserved = NULL;
        NOTE(aclrtReserveMemAddress(&reserved, take(8) < 7 ? 3 * GRANULE : size, 0, NULL, 0));
        keep(RESERVED, reserved);
        keep(MEMORY, reserved);
    }
    void *at = (void *)((uintptr_t)pick(RESERVED) + (size_t)(take(4) / 3) * take_granules());
    // clang-format off
    switch (choice) {
    case 0: NOTE(aclrtReleaseMemAddress(at)); break;
    case 1: NOTE(aclrtFreePhysical(pick(PHYSICAL))); break;
    case 2: case 3: NOTE(aclrtUnmapMem(at)); break;
    default: MAKE(PHYSICAL, aclrtMallocPhysical(&made, size, &prop, 0)); __attribute__((fallthrough));
    case 4: NOTE(aclrtMapMem(at, size, offset, pick(PHYSICAL), 0));
    }
    // clang-format on
}

static void pinned_step(void) {
    void **memory = &pinned[take(2)];
    if (*memory == NULL) {
        NOTE(aclrtMallocHost(memory, PINNED_BYTES));
    } else if (NOTE(aclrtFreeHost(*memory)) == ACL_SUCCESS) {
        *memory = NULL;
    }
}

void memory_step(void) {
    size_t size = take_size();
    // clang-format off
    switch (take(16)) {
    case 0: case 1: MAKE(MEMORY, aclrtMalloc(&made, size, ACL_MEM_MALLOC_HUGE_FIRST)); break;
    case 2: NOTE(aclrtFree(take_device_address())); break;
    case 3: pinned_step(); break;
    case 4: NOTE(aclrtMemset(take_device_address(), size, take(256), size)); break;
    case 5: case 6: NOTE(aclrtMemsetAsync(take_device_address(), size, take(2), size, pick(STREAMS))); break;
    case 7: NOTE(pyaclMarkPoolBlock(take_device_address(), size, take(2))); break;
    case 8: NOTE(aclrtMemFlush(take_device_address(), size)); break;
    case 9: case 10: case 11: virtual_step(); break;
    default: copy_step();
    }
    // clang-format on
}
