/* Allocating and freeing. */
#include "runtime/memory.h"
#include "acl/acl_rt.h"
#include "check/check.h"
#include "pyacl/pyacl.h"
#include "runtime/context.h"
#include "runtime/entry.h"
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

static Status check_range(const char *call, void *devPtr, size_t size) {
    TRY(enter_runtime_call(call));
    REQUIRE(devPtr);
    MemoryUse use = {.argument = "devPtr",
                     .address = (uintptr_t)devPtr,
                     .end = size < INT64_MAX ? (int64_t)size : INT64_MAX};
    return memory_check(&use, 1, ACL_ERROR_RT_PARAM_INVALID);
}

aclError aclrtMemFlush(void *devPtr, size_t size) {
    return check_range(__func__, devPtr, size);
}

aclError aclrtMemInvalidate(void *devPtr, size_t size) {
    return check_range(__func__, devPtr, size);
}

static atomic_bool is_early_info_allowed;

void pyaclAllowEarlyMemInfo(bool isAllowed) {
    is_early_info_allowed = isAllowed;
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total) {
    ENTER_RUNTIME();
    REQUIRE(free);
    REQUIRE(total);
    TRY(require_hint((int)attr, "attr", "ACL_HBM_MEM"));
    int device = 0;
    bool is_early = is_early_info_allowed && context_chosen() == NULL && !default_device_is_named();
    TRY(is_early ? device_require_any() : device_current(&device));
    *free = memory_available(device);
    *total = settings()->device_memory;
    return ACL_SUCCESS;
}

bool pyaclIsLiveAddress(const void *address) {
    return memory_is_live((uintptr_t)address);
}

aclError pyaclMarkPoolBlock(void *devPtr, size_t size, bool isInUse) {
    TRY(check_range(__func__, devPtr, size));
    if (checking && size > 0) {
        check_pool_block((uintptr_t)devPtr, size, isInUse);
    }
    return ACL_SUCCESS;
}
