/* Allocating and freeing. */
#include "runtime/memory.h"
#include "acl/acl_rt.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/resolve.h"
#include "settings/settings.h"

/* Prebuilt clients pass policies and attributes that acl_rt.h has no name for. */
enum { LAST_HINT = 15 };

static Status require_hint(int value, const char *argument, const char *example) {
    if (value < 0 || value > LAST_HINT) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is %d; pass a value such as %s", argument, value,
                    example);
    }
    return ACL_SUCCESS;
}

static Status allocate(MemoryKind kind, size_t size, void **address) {
    if (size == 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "size is 0; ask for at least 1 byte");
    }
    int device = 0;
    TRY(device_current(&device));
    return memory_allocate(kind, size, device, context_chosen(), address);
}

static Status allocate_on_device(const char *call, void **devPtr, size_t size,
                                 aclrtMemMallocPolicy policy) {
    TRY(enter_runtime_call(call));
    REQUIRE(devPtr);
    TRY(require_hint((int)policy, "policy", "ACL_MEM_MALLOC_HUGE_FIRST"));
    return allocate(MEMORY_DEVICE, size, devPtr);
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_on_device(__func__, devPtr, size, policy);
}

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_on_device(__func__, devPtr, size, policy);
}

aclError aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
    return allocate_on_device(__func__, devPtr, size, policy);
}

aclError aclrtFree(void *devPtr) {
    ENTER_RUNTIME();
    REQUIRE(devPtr);
    return memory_free(MEMORY_DEVICE, devPtr, "devPtr");
}

aclError aclrtMallocHost(void **hostPtr, size_t size) {
    ENTER_RUNTIME();
    REQUIRE(hostPtr);
    return allocate(MEMORY_PINNED, size, hostPtr);
}

aclError aclrtFreeHost(void *hostPtr) {
    ENTER_RUNTIME();
    REQUIRE(hostPtr);
    return memory_free(MEMORY_PINNED, hostPtr, "hostPtr");
}

aclError aclrtMemFlush(void *devPtr, size_t size) {
    ENTER_RUNTIME();
    REQUIRE(devPtr);
    return memory_require_range(devPtr, size, "devPtr");
}

aclError aclrtMemInvalidate(void *devPtr, size_t size) {
    ENTER_RUNTIME();
    REQUIRE(devPtr);
    return memory_require_range(devPtr, size, "devPtr");
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total) {
    ENTER_RUNTIME();
    REQUIRE(free);
    REQUIRE(total);
    TRY(require_hint((int)attr, "attr", "ACL_HBM_MEM"));
    int device = 0;
    TRY(device_current(&device));
    *free = allocations_room(device);
    *total = settings()->device_memory;
    return ACL_SUCCESS;
}
