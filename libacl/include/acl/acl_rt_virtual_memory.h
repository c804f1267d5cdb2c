/* Reserved device addresses, and physical memory that is mapped into them. acl/acl_rt.h includes
 * this. Addresses and offsets are multiples of 2 MiB, and sizes are rounded up to that. Every
 * `flags` is a hint, as are all properties but the location. */
#ifndef PYACL_ACL_RT_VIRTUAL_MEMORY_H
#define PYACL_ACL_RT_VIRTUAL_MEMORY_H

#include "acl/acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef void *aclrtDrvMemHandle;

typedef enum aclrtMemHandleType {
    ACL_MEM_HANDLE_TYPE_NONE = 0,
} aclrtMemHandleType;

typedef enum aclrtMemAllocationType {
    ACL_MEM_ALLOCATION_TYPE_PINNED = 0,
} aclrtMemAllocationType;

typedef enum aclrtMemLocationType {
    ACL_MEM_LOCATION_TYPE_DEVICE = 1,
} aclrtMemLocationType;

/* pyacl's own numbers. */
typedef enum aclrtMemGranularityOptions {
    ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
    ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1,
} aclrtMemGranularityOptions;

typedef struct aclrtMemLocation {
    uint32_t id;
    aclrtMemLocationType type;
} aclrtMemLocation;

typedef struct aclrtPhysicalMemProp {
    aclrtMemHandleType handleType;
    aclrtMemAllocationType allocationType;
    aclrtMemAttr memAttr;
    aclrtMemLocation location;
    uint64_t reserve;
} aclrtPhysicalMemProp;

/* 2 MiB, whatever the option. */
aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
                                          aclrtMemGranularityOptions option, size_t *granularity);

/* Reserves addresses, which take none of the device's memory. `alignment` is 0 or a power of two up
 * to 2 MiB; `expectPtr` is a hint, so use the address that is given. */
aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
                                uint64_t flags);

/* Also unmaps whatever is still mapped there. */
aclError aclrtReleaseMemAddress(void *virPtr);

/* Takes memory of the device that `prop` names. It keeps its contents while it is not mapped. */
aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
                             const aclrtPhysicalMemProp *prop, uint64_t flags);

/* Where the memory is mapped, it stays until it is unmapped. */
aclError aclrtFreePhysical(aclrtDrvMemHandle handle);

/* Maps `size` bytes of `handle`, from `offset`, at reserved addresses that have nothing mapped. A
 * tensor or a copy may span neighbouring mappings. */
aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags);

/* Undoes the one aclrtMapMem that was given `virPtr`. Does not wait: work already queued keeps the
 * bytes, unless something else is mapped there first. */
aclError aclrtUnmapMem(void *virPtr);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include "acl/acl_rt_sharing.h"

#endif
