#include "runtime/virtual_memory.h"

#include "base/alloc.h"
#include "base/pages.h"
#include "base/shared_file.h"
#include "base/util.h"
#include "runtime/memory.h"
#include "runtime/prepared.h"

#include <string.h>
#include <sys/mman.h>

static size_t granules_in(size_t size) {
    return size / GRANULE + (size % GRANULE != 0);
}

static void free_virtual(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    }
    pages_release(allocation->data, allocation->size);
    memory_discard(allocation);
}

/* Takes over the pages at `described->data`, even if it fails. */
static Status publish(const Allocation *described, void **address) {
    static _Atomic uint64_t next_frame = 1;
    bool reserves = described->maker == MADE_BY_RESERVE;
    size_t size = described->size, count = reserves ? size / GRANULE : 0;
    size_t frames_at = (size_t)round_up((int64_t)(sizeof(Allocation) + count), sizeof(uint64_t));
    Allocation *made = alloc_zeroed(1, frames_at + count * sizeof(uint64_t));
    void *seen = described->data;
    Region *region = NULL;
    if (made != NULL && checking) {
        region =
            check_adopt(reserves ? REGION_RESERVED : REGION_PHYSICAL, size, described->data, &seen);
    }
    if (made == NULL || (checking && region == NULL)) {
        alloc_free(made);
        pages_release(described->data, size);
        return allocation_refuse_for_host(size);
    }
    *made = *described;
    object_init(&made->object, free_virtual);
    made->address = (uintptr_t)seen;
    made->region = region;
    if (reserves) {
        made->frames = (uint64_t *)((char *)made + frames_at);
    } else {
        made->first_frame = atomic_fetch_add(&next_frame, size / GRANULE);
    }
    if (checking && made->is_imported) {
        check_imported(region);
    }
    TRY(allocation_publish(made));
    *address = seen;
    return ACL_SUCCESS;
}

Status virtual_create(Maker maker, size_t size, int device, aclrtContext owner, void **address) {
    size = size <= PTRDIFF_MAX ? granules_in(size) * GRANULE : size;
    TRY(allocation_require_room(maker, size, device));
    char *data = maker == MADE_BY_RESERVE ? pages_reserve(size) : pages_shared(size);
    if (data == NULL) {
        return allocation_refuse_for_host(size);
    }
    return publish(
        &(Allocation){.size = size, .data = data, .maker = maker, .device = device, .owner = owner},
        address);
}

Status virtual_import(int descriptor, size_t size, int device, aclrtContext owner, void **handle) {
    size = size / GRANULE * GRANULE;
    char *data = size > 0 ? pages_reserve(size) : NULL;
    if (data == NULL) {
        return allocation_refuse_for_host(size);
    }
    if (shared_file_map(descriptor, 0, size, data) == NULL) {
        pages_release(data, size);
        return allocation_refuse_for_host(size);
    }
    return publish(&(Allocation){.size = size,
                                 .data = data,
                                 .maker = MADE_BY_PHYSICAL,
                                 .device = device,
                                 .owner = owner,
                                 .is_imported = true},
                   handle);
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
    for (size_t i = 0; i < count; i++) {
        reservation->frames[first + i] = physical->first_frame + offset / GRANULE + i;
    }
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
        memset(&reservation->frames[first], 0, count * sizeof *reservation->frames);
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

/* Sharing */

Status virtual_acquire_physical(void *handle, Allocation **physical) {
    allocations_lock();
    *physical = allocation_find((uintptr_t)handle);
    Status status = check_physical(*physical, handle, 0, 0);
    if (status == ACL_SUCCESS) {
        object_retain(&(*physical)->object);
    }
    allocations_unlock();
    return status;
}

/* Wherever `physical` is behind the reservation, shows the same part of `pages` instead. */
static bool show_instead(const Allocation *reservation, const Allocation *physical, char *pages) {
    bool is_done = true;
    for (size_t granule = 0; granule < reservation->size / GRANULE; granule++) {
        uint64_t frame = reservation->frames[granule] - physical->first_frame;
        if (frame < physical->size / GRANULE) {
            is_done &= pages_alias(reservation->data + granule * GRANULE, pages + frame * GRANULE,
                                   GRANULE);
            if (checking) {
                check_shared(reservation->region, granule * GRANULE);
            }
        }
    }
    return is_done;
}

static bool show_everywhere(const Allocation *physical, char *pages) {
    bool is_done = true;
    for (Link *link = allocations_first(); link != NULL; link = link->next) {
        const Allocation *allocation = CONTAINER_OF(link, Allocation, link);
        if (allocation->maker == MADE_BY_RESERVE) {
            is_done &= show_instead(allocation, physical, pages);
        }
    }
    return is_done;
}

bool virtual_back_with_file(const Allocation *physical, int descriptor) {
    char *pages = shared_file_map(descriptor, 0, physical->size, NULL);
    if (pages == NULL) {
        return false;
    }
    allocations_lock();
    bool is_done =
        show_everywhere(physical, pages) && pages_alias(physical->data, pages, physical->size);
    if (!is_done) {
        show_everywhere(physical, physical->data);
    } else if (checking) {
        check_shared(physical->region, 0);
    }
    allocations_unlock();
    munmap(pages, physical->size);
    return is_done;
}
