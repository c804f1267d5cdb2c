/* Reserving, mapping and physical memory. */
#include "runtime/virtual_memory.h"
#include "acl/acl_rt.h"
#include "exec/start_up.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/memory.h"
#include "settings/settings.h"

static Status require_bytes(size_t size) {
    return size > 0 ? ACL_SUCCESS
                    : FAIL(ACL_ERROR_INVALID_PARAM, "size is 0; ask for at least 1 byte");
}

static Status check_properties(const aclrtPhysicalMemProp *prop) {
    REQUIRE(prop);
    if (prop->location.type != ACL_MEM_LOCATION_TYPE_DEVICE) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "prop->location.type is %d; pass ACL_MEM_LOCATION_TYPE_DEVICE",
                    (int)prop->location.type);
    }
    TRY(devices_refresh());
    if (prop->location.id >= (uint32_t)settings()->device_count) {
        return FAIL(ACL_ERROR_RT_INVALID_DEVICEID, "prop->location.id is %u; pass one below %d",
                    prop->location.id, settings()->device_count);
    }
    return ACL_SUCCESS;
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
                                          aclrtMemGranularityOptions option, size_t *granularity) {
    ENTER();
    (void)option;
    TRY(check_properties(prop));
    REQUIRE(granularity);
    *granularity = GRANULE;
    return ACL_SUCCESS;
}

aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
                                uint64_t flags) {
    TRY(enter_early_call(__func__));
    (void)expectPtr, (void)flags;
    REQUIRE(virPtr);
    TRY(require_bytes(size));
    if (alignment != 0 && GRANULE % alignment != 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "alignment is %zu; pass 0, or a power of two up to 2 MiB", alignment);
    }
    /* PyTorch tries a reservation before it sets a device. That one ends with device 0's memory. */
    int device = 0;
    if (context_chosen() != NULL || default_device_is_named()) {
        TRY(device_current(&device));
    }
    return virtual_create(MADE_BY_RESERVE, size, device, context_chosen(), virPtr);
}

aclError aclrtReleaseMemAddress(void *virPtr) {
    ENTER_RUNTIME();
    REQUIRE(virPtr);
    return memory_free_made_by(MADE_BY_RESERVE, virPtr, "virPtr");
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
                             const aclrtPhysicalMemProp *prop, uint64_t flags) {
    ENTER_RUNTIME();
    (void)flags;
    REQUIRE(handle);
    TRY(require_bytes(size));
    TRY(check_properties(prop));
    int current = 0, device = (int)prop->location.id;
    TRY(device_current(&current));
    /* Another device's memory must not go when this thread's context does. */
    return virtual_create(MADE_BY_PHYSICAL, size, device,
                          device == current ? context_chosen() : NULL, handle);
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
    ENTER_RUNTIME();
    REQUIRE(handle);
    return memory_free_made_by(MADE_BY_PHYSICAL, handle, "handle");
}

aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags) {
    ENTER_RUNTIME();
    (void)flags;
    REQUIRE(virPtr);
    REQUIRE(handle);
    TRY(require_bytes(size));
    return virtual_map(virPtr, size, offset, handle);
}

aclError aclrtUnmapMem(void *virPtr) {
    ENTER_RUNTIME();
    REQUIRE(virPtr);
    return virtual_unmap(virPtr);
}
