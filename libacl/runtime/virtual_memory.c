#include "runtime/virtual_memory.h"

#include "base/alloc.h"
#include "base/pages.h"
#include "runtime/invalid_bytes.h"
#include "runtime/prepared.h"

#include <string.h>

static size_t granules_in(size_t size) {
    return size / GRANULE + (size % GRANULE != 0);
}

static void free_virtual(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    }
    pages_release(allocation->data, allocation->size);
    invalid_bytes_forget(&allocation->invalid);
    alloc_free(allocation);
}

Status virtual_create(Maker maker, size_t size, int device, aclrtContext owner, void **address) {
    size = size <= PTRDIFF_MAX ? granules_in(size) * GRANULE : size;
    TRY(allocation_require_room(maker, size, device));
    bool reserves = maker == MADE_BY_RESERVE;
    char *data = reserves ? pages_reserve(size) : pages_shared(size);
    if (data == NULL) {
        return allocation_refuse_for_host(size);
    }
    Allocation *made = alloc_zeroed(1, sizeof *made + (reserves ? size / GRANULE : 0));
    void *seen = data;
    if (made != NULL && checking) {
        made->region = check_adopt(reserves ? REGION_RESERVED : REGION_PHYSICAL, size, data, &seen);
    }
    if (made == NULL || (checking && made->region == NULL)) {
        alloc_free(made);
        pages_release(data, size);
        return allocation_refuse_for_host(size);
    }
    object_init(&made->object, free_virtual);
    made->address = (uintptr_t)seen;
    made->size = size;
    made->data = data;
    made->maker = maker;
    made->device = device;
    made->owner = owner;
    TRY(allocation_publish(made));
    *address = seen;
    return ACL_SUCCESS;
}

static Status find_granule(void *address, Allocation **reservation, size_t *granule) {
    *reservation = allocation_find((uintptr_t)address);
    if (*reservation == NULL || (*reservation)->maker != MADE_BY_RESERVE ||
        (uintptr_t)address % GRANULE != 0) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "virPtr is %p; pass a multiple of 2 MiB inside a live range from "
                    "aclrtReserveMemAddress",
                    address);
    }
    *granule = ((uintptr_t)address - (*reservation)->address) / GRANULE;
    return ACL_SUCCESS;
}

static Status check_physical(const Allocation *physical, void *handle, size_t offset, size_t size) {
    if (physical == NULL || physical->maker != MADE_BY_PHYSICAL ||
        physical->address != (uintptr_t)handle) {
        return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                    "handle (%p) was freed, or is not from aclrtMallocPhysical; pass a live one",
                    handle);
    }
    if (offset % GRANULE != 0 || offset > physical->size || size > physical->size - offset) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "offset is %zu and size %zu, but handle has %zu bytes; map a part of it that "
                    "starts at a multiple of 2 MiB",
                    offset, size, physical->size);
    }
    return ACL_SUCCESS;
}

static Status map(void *address, size_t size, size_t offset, void *handle) {
    Allocation *reservation = NULL, *physical = allocation_find((uintptr_t)handle);
    size_t first = 0, count = granules_in(size);
    TRY(find_granule(address, &reservation, &first));
    TRY(check_physical(physical, handle, offset, size));
    for (size_t granule = first; granule < first + count; granule++) {
        bool is_outside = granule == reservation->size / GRANULE;
        if (is_outside || reservation->granules[granule] != GRANULE_UNMAPPED) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID, "the %zu bytes at virPtr (%p) %s", size,
                        address,
                        is_outside ? "leave their reservation; reserve more or map less"
                                   : "are in part mapped already; call aclrtUnmapMem first");
        }
    }
    if (!pages_alias(reservation->data + first * GRANULE, physical->data + offset,
                     count * GRANULE)) {
        return allocation_refuse_for_host(size);
    }
    memset(&reservation->granules[first], GRANULE_LATER, count);
    reservation->granules[first] = GRANULE_FIRST;
    reservation->mapped_devices |= (uint64_t)1 << physical->device;
    if (checking) {
        check_mapped(reservation->region, first * GRANULE, count * GRANULE, physical->region);
    }
    return ACL_SUCCESS;
}

static Status unmap(void *address) {
    Allocation *reservation = NULL;
    size_t first = 0, count = 1;
    TRY(find_granule(address, &reservation, &first));
    if (reservation->granules[first] != GRANULE_FIRST) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "no mapping starts at virPtr (%p); pass what aclrtMapMem was given, once",
                    address);
    }
    while (first + count < reservation->size / GRANULE &&
           reservation->granules[first + count] == GRANULE_LATER) {
        count++;
    }
    memset(&reservation->granules[first], GRANULE_UNMAPPED, count);
    prepared_forget((AddressRange){(uintptr_t)address, (uintptr_t)address + count * GRANULE});
    allocations_note_loss();
    if (checking) {
        check_unmapped(reservation->region, first * GRANULE, count * GRANULE);
    }
    /* Queued work may need the pages. They then go with the next mapping, or the reservation. */
    if (atomic_load(&reservation->object.references) == 1) {
        pages_vacate(reservation->data + first * GRANULE, count * GRANULE);
    }
    return ACL_SUCCESS;
}

Status virtual_map(void *address, size_t size, size_t offset, void *physical) {
    allocations_lock();
    Status status = map(address, size, offset, physical);
    allocations_unlock();
    return status;
}

Status virtual_unmap(void *address) {
    allocations_lock();
    Status status = unmap(address);
    allocations_unlock();
    if (status != ACL_SUCCESS && checking) {
        check_bad_free((uintptr_t)address);
    }
    return status;
}
