/* Allocating and freeing. */
#include "runtime/memory.h"
#include "acl/acl_rt.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/registration.h"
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

static Status register_range(void *ptr, uint64_t size, bool is_mapped) {
    if (size == 0 || size > INT64_MAX) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "size is %llu; pass the number of bytes at ptr",
                    (unsigned long long)size);
    }
    return registration_begin(ptr, size, is_mapped);
}

aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr) {
    ENTER_RUNTIME();
    REQUIRE(ptr);
    REQUIRE(devPtr);
    if (type != ACL_HOST_REGISTER_MAPPED) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "type is %d; pass ACL_HOST_REGISTER_MAPPED",
                    (int)type);
    }
    TRY(register_range(ptr, size, true));
    *devPtr = ptr;
    return ACL_SUCCESS;
}

aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flag) {
    ENTER_RUNTIME();
    REQUIRE(ptr);
    if (flag == 0 || (flag & ~(uint32_t)(ACL_HOST_REG_MAPPED | ACL_HOST_REG_PINNED)) != 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "flag is %#x; pass ACL_HOST_REG_MAPPED, ACL_HOST_REG_PINNED or both", flag);
    }
    return register_range(ptr, size, (flag & ACL_HOST_REG_MAPPED) != 0);
}

aclError aclrtHostUnregister(void *ptr) {
    ENTER_RUNTIME();
    REQUIRE(ptr);
    return registration_end(ptr);
}

aclError aclrtCmoAsync(void *src, size_t size, aclrtCmoType cmoType, aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(src);
    TRY(require_hint((int)cmoType, "cmoType", "ACL_RT_CMO_TYPE_PREFETCH"));
    TRY(memory_require_range(src, size, "src"));
    LOCK_RUNTIME();
    Stream *found = NULL;
    return stream_find_own(stream, &found);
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

aclError aclrtGetMemUsageInfo(int32_t deviceId, aclrtMemUsageInfo *memUsageInfo, size_t inputNum,
                              size_t *outputNum) {
    ENTER_RUNTIME();
    REQUIRE(memUsageInfo);
    REQUIRE(outputNum);
    TRY(device_require(deviceId, "deviceId"));
    if (inputNum == 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "inputNum is 0; pass room for at least one entry");
    }
    *memUsageInfo = (aclrtMemUsageInfo){.name = "APP"};
    allocations_usage(deviceId, &memUsageInfo->curMemSize, &memUsageInfo->memPeakSize);
    *outputNum = 1;
    return ACL_SUCCESS;
}
