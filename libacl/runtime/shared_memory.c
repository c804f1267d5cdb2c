#include "runtime/shared_memory.h"

#include "base/alloc.h"
#include "base/pages.h"
#include "base/util.h"
#include "runtime/interrupt.h"
#include "runtime/memory.h"
#include "runtime/pause.h"
#include "runtime/resolve.h"
#include "runtime/stream.h"
#include "runtime/virtual_memory.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    /* So much is held twice while an allocation moves. */
    MOVE_STEP = 32 << 20,
    ROUNDS_FOR_HEAP_BLOCK = 100,
};

static size_t whole_pages(size_t size) {
    return (size_t)round_up((int64_t)size, getpagesize());
}

/* Moving the bytes. Each needs the runtime's lock, and leaves them intact if it fails. */

static Status replace_own_pages(Allocation *allocation, const SharedFile *file) {
    for (size_t at = 0; at < allocation->size; at += MOVE_STEP) {
        size_t size = (size_t)min_i64(MOVE_STEP, (int64_t)(allocation->size - at));
        TRY(shared_file_fill(file, at, allocation->data + at, size));
        if (shared_file_map(file->descriptor, at, size, allocation->data + at) == NULL) {
            return allocation_refuse_for_host(allocation->size);
        }
    }
    return ACL_SUCCESS;
}

/* The addresses stay, so queued work and graphs need not know. */
static Status replace_pages(Allocation *allocation, const SharedFile *file) {
    if (allocation->maker == MADE_BY_MALLOC && allocation->region == NULL) {
        return replace_own_pages(allocation, file);
    }
    TRY(shared_file_fill(file, 0, allocation->data, allocation->size));
    bool is_done = allocation->maker == MADE_BY_PHYSICAL
                       ? virtual_back_with_file(allocation, file->descriptor)
                       : check_back_with_file(allocation->region, file->descriptor, 0);
    return is_done ? ACL_SUCCESS : allocation_refuse_for_host(allocation->size);
}

static Status move_in_place(Allocation *allocation, SharedFile *file) {
    TRY(pause_begin(allocation));
    Status status = ACL_SUCCESS;
    if (allocation->exported == NULL) { /* or another thread came first */
        status = replace_pages(allocation, file);
        allocations_lock();
        allocation->exported = status == ACL_SUCCESS ? file : NULL;
        allocations_unlock();
    }
    pause_end();
    return status;
}

static void free_relocated(Object *object) {
    Allocation *allocation = (Allocation *)object;
    munmap(allocation->data, allocation->size);
    pages_release((void *)allocation->address, allocation->size);
    memory_discard(allocation);
}

/* Under the allocations' lock. Does nothing while any work has the old place. */
static Status relocate_if_unused(Allocation *allocation, SharedFile *file) {
    /* The table has a reference, and so has each export. */
    if (allocation->exported != NULL ||
        atomic_load(&allocation->object.references) > 1 + allocation->exports_under_way) {
        return ACL_SUCCESS;
    }
    TRY(allocation_require_live(allocation));
    TRY(shared_file_fill(file, 0, allocation->data, allocation->size));
    char *data = shared_file_map(file->descriptor, 0, allocation->size, NULL);
    if (data == NULL) {
        return allocation_refuse_for_host(allocation->size);
    }
    allocation->data = data;
    allocation->object.destroy = free_relocated;
    allocation->exported = file;
    return ACL_SUCCESS;
}

/* A block of the heap shares its pages with the host's own data, so its bytes go elsewhere. */
static Status relocate(Allocation *allocation, SharedFile *file) {
    for (int round = 0; round < ROUNDS_FOR_HEAP_BLOCK; round++) {
        allocations_lock();
        Status status = relocate_if_unused(allocation, file);
        allocations_unlock();
        if (status != ACL_SUCCESS || allocation->exported != NULL) {
            return status;
        }
        TRY(streams_let_finish());
        TRY(interruptible_nap());
    }
    return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                "devPtr is in an allocation of %zu bytes at %p, which a graph or another thread "
                "keeps using; export it before that use, or allocate at least 2 MiB",
                allocation->size, (void *)allocation->address);
}

static Status move_to_file(Allocation *allocation) {
    SharedFile *file = NULL;
    TRY(shared_file_create(whole_pages(allocation->size), &file));
    bool is_on_heap = allocation->region == NULL && pages_are_on_heap(allocation->size);
    allocation->exports_under_way++;
    Status status = is_on_heap ? relocate(allocation, file) : move_in_place(allocation, file);
    allocation->exports_under_way--;
    if (allocation->exported != file) {
        object_release(&file->object);
    }
    return status;
}

/* Exporting */

/* The caller holds a reference to the allocation. */
static Status export(Allocation *allocation, Offer offer, Token *token) {
    LOCK_RUNTIME();
    TRY(allocation->exported == NULL ? move_to_file(allocation) : ACL_SUCCESS);
    TRY(offers_start());
    offer.file = allocation->exported;
    offer.subject = allocation;
    allocations_lock();
    Status status = allocation_require_live(allocation);
    if (status == ACL_SUCCESS) {
        status = offer_make(&offer, token);
    }
    allocations_unlock();
    return status;
}

/* To the end of a page, whose rest an importer's checker would take for unused and overwrite. */
static FileRange file_range_of(const MemoryUse *use) {
    size_t offset = use->address - use->allocation->address;
    size_t end = whole_pages(offset + (size_t)use->end);
    return (FileRange){offset,
                       (end < use->allocation->size ? end : use->allocation->size) - offset};
}

Status memory_export(void *address, size_t size, bool checks_pid, Token *token) {
    MemoryUse use = {"devPtr", (uintptr_t)address,
                     .end = size < INT64_MAX ? (int64_t)size : INT64_MAX};
    TRY(memory_resolve(&use, 1, ACL_ERROR_RT_PARAM_INVALID));
    Status status = ACL_SUCCESS;
    if (use.allocation->maker == MADE_BY_MALLOC) {
        Offer offer = {OFFER_MEMORY, .range = file_range_of(&use), .checks_pid = checks_pid};
        status = export(use.allocation, offer, token);
    } else {
        status = FAIL(ACL_ERROR_RT_PARAM_INVALID, "devPtr (%p) is %s", address,
                      use.allocation->maker == MADE_BY_IMPORT
                          ? "imported memory; pass on the key that it came from"
                          : "a reserved address; call aclrtMemExportToShareableHandle");
    }
    memory_release(&use, 1);
    return status;
}

Status physical_export(void *handle, bool checks_pid, Token *token) {
    Allocation *physical = NULL;
    TRY(virtual_acquire_physical(handle, &physical));
    Offer offer = {OFFER_PHYSICAL, .range = {0, physical->size}, .checks_pid = checks_pid};
    Status status = physical->is_imported
                        ? FAIL(ACL_ERROR_RT_PARAM_INVALID,
                               "handle (%p) was imported; pass on the shareable handle that it "
                               "came from",
                               handle)
                        : export(physical, offer, token);
    object_release(&physical->object);
    return status;
}

/* Importing */

static void free_import(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    } else if (allocation->data != NULL) {
        munmap(allocation->data, allocation->size);
    }
    memory_discard(allocation);
}

static bool map_import(Allocation *made, int descriptor, size_t offset) {
    void *seen = NULL;
    if (checking) {
        made->region = check_allocate(REGION_DEVICE, made->size, &seen, &made->data);
        if (made->region == NULL || !check_back_with_file(made->region, descriptor, offset)) {
            return false;
        }
        check_imported(made->region);
    } else {
        seen = made->data = shared_file_map(descriptor, offset, made->size, NULL);
    }
    made->address = (uintptr_t)seen;
    return seen != NULL;
}

/* Adds to the count of the key's import, and gives where that starts; or null if there is none. */
static char *count_import(Token token, int change, int64_t *count) {
    char *start = NULL;
    allocations_lock();
    for (Link *link = allocations_first(); link != NULL && start == NULL; link = link->next) {
        Allocation *allocation = CONTAINER_OF(link, Allocation, link);
        if (allocation->maker == MADE_BY_IMPORT && allocation->import.token == token) {
            *count = allocation->import.count += change;
            start = (char *)allocation->address;
        }
    }
    allocations_unlock();
    return start;
}

/* The lock keeps two threads from mapping one key twice. */
static Status import_pages(Token token, const SharedFile *file, FileRange pages, int device,
                           aclrtContext owner, char **start) {
    LOCK_RUNTIME();
    int64_t count = 0;
    if ((*start = count_import(token, 1, &count)) != NULL) {
        return ACL_SUCCESS;
    }
    Allocation *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *made = (Allocation){.size = pages.size,
                         .maker = MADE_BY_IMPORT,
                         .device = device,
                         .owner = owner,
                         .is_imported = true,
                         .import = {token, 1}};
    object_init(&made->object, free_import);
    if (!map_import(made, file->descriptor, pages.offset)) {
        object_release(&made->object);
        return allocation_refuse_for_host(pages.size);
    }
    *start = (char *)made->address;
    return allocation_publish(made);
}

Status memory_import(Token token, const char *named, int device, aclrtContext owner,
                     void **address) {
    SharedFile *file = NULL;
    FileRange range;
    TRY(offer_claim(token, OFFER_MEMORY, named, &file, &range));
    size_t lead = range.offset % (size_t)getpagesize();
    char *start = NULL;
    Status status = import_pages(token, file, (FileRange){range.offset - lead, range.size + lead},
                                 device, owner, &start);
    object_release(&file->object);
    if (status == ACL_SUCCESS) {
        *address = start + lead;
    }
    return status;
}

Status memory_close(Token token, const char *named) {
    LOCK_RUNTIME();
    int64_t count = 0;
    char *start = count_import(token, -1, &count);
    if (start == NULL) {
        return offer_withdraw(token, OFFER_MEMORY, named);
    }
    return count == 0 ? memory_free_made_by(MADE_BY_IMPORT, start, "key") : ACL_SUCCESS;
}

Status physical_import(Token token, const char *named, int device, aclrtContext owner,
                       void **handle) {
    SharedFile *file = NULL;
    FileRange range;
    TRY(offer_claim(token, OFFER_PHYSICAL, named, &file, &range));
    Status status = virtual_import(file->descriptor, range.size, device, owner, handle);
    object_release(&file->object);
    return status;
}
