/* Reserved addresses with mapped physical memory. */
#include "harness.h"

#define PIECE ((size_t)2 << 20)

static const aclrtPhysicalMemProp on_device = {.memAttr = ACL_HBM_MEM_HUGE,
                                               .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};

static size_t free_bytes(void) {
    size_t available = 0, total = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    return available;
}

static char *reserve(size_t size) {
    void *address = NULL;
    OK(aclrtReserveMemAddress(&address, size, 0, NULL, 1));
    return address;
}

static aclrtDrvMemHandle physical(size_t size) {
    aclrtDrvMemHandle handle = NULL;
    OK(aclrtMallocPhysical(&handle, size, &on_device, 0));
    return handle;
}

CASE(only_physical_memory_counts_against_the_device) {
    start();
    size_t before = free_bytes();
    char *range = reserve(4 * before);
    IS(before, free_bytes());
    aclrtDrvMemHandle handle = physical(PIECE + 1);
    IS(before - 2 * PIECE, free_bytes());
    IS(207001, aclrtMallocPhysical(&(void *){0}, before, &on_device, 0));
    IS(207001, aclrtMallocPhysical(&(void *){0}, SIZE_MAX, &on_device, 0));
    IS(207001, aclrtReserveMemAddress(&(void *){0}, SIZE_MAX, 0, NULL, 0));
    OK(aclrtFreePhysical(handle));
    IS(before, free_bytes());
    OK(aclrtReleaseMemAddress(range));
}

CASE(a_reservation_is_rounded_up) {
    start();
    OK(aclrtReleaseMemAddress(reserve(512)));
}

CASE(a_copy_spans_mappings_and_stops_at_a_hole) {
    start();
    char *range = reserve(8 * PIECE);
    OK(aclrtMapMem(range, 2 * PIECE, 0, physical(2 * PIECE), 0));
    OK(aclrtMapMem(range + 2 * PIECE, PIECE, 0, physical(PIECE), 0));
    OK(aclrtMemset(range + 5, 3 * PIECE, 7, 3 * PIECE - 5));
    IS(7, peek(range + 3 * PIECE - 1));
    IS(107000, aclrtMemset(range + 5, 3 * PIECE, 9, 3 * PIECE - 4));
    SAYS("nothing is mapped");
    IS(7, peek(range + 5));
    OK(aclrtUnmapMem(range));
    IS(107000, aclrtMemset(range + PIECE, 1, 0, 1));
    IS(7, peek(range + 2 * PIECE));
}

CASE(part_of_a_handle_is_mapped_and_outlives_it) {
    start();
    char *range = reserve(4 * PIECE);
    aclrtDrvMemHandle handle = physical(2 * PIECE);
    OK(aclrtMapMem(range, 2 * PIECE, 0, handle, 0));
    OK(aclrtMemset(range + PIECE, 1, 3, 1));
    OK(aclrtUnmapMem(range));
    OK(aclrtMapMem(range + 3 * PIECE, PIECE, PIECE, handle, 0));
    OK(aclrtFreePhysical(handle));
    IS(3, peek(range + 3 * PIECE));
}

CASE(queued_work_keeps_unmapped_memory) {
    aclrtStream stream = start();
    char *range = reserve(PIECE), *result = device_zeros(1);
    aclrtDrvMemHandle handle = physical(PIECE);
    OK(aclrtMapMem(range, PIECE, 0, handle, 0));
    OK(aclrtMemset(range, 1, 5, 1));
    hold(stream);
    OK(aclrtMemcpyAsync(result, 1, range, 1, D2D, stream));
    OK(aclrtUnmapMem(range));
    OK(aclrtFreePhysical(handle));
    OK(aclrtReleaseMemAddress(range));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    IS(5, peek(result));
}

CASE(bad_mappings_are_refused) {
    start();
    char *range = reserve(3 * PIECE);
    aclrtDrvMemHandle handle = physical(2 * PIECE);
    IS(107000, aclrtMapMem(range + 4096, PIECE, 0, handle, 0));
    IS(107000, aclrtMapMem(range, 3 * PIECE, 0, handle, 0));
    IS(107000, aclrtMapMem(range + 2 * PIECE, 2 * PIECE, 0, handle, 0));
    SAYS("leave their reservation");
    IS(107017, aclrtMapMem(range, PIECE, 0, device_zeros(PIECE), 0));
    OK(aclrtMapMem(range, 2 * PIECE, 0, handle, 0));
    IS(107000, aclrtMapMem(range + PIECE, PIECE, 0, handle, 0));
    SAYS("mapped already");
    IS(107000, aclrtUnmapMem(range + PIECE));
    IS(107000, aclrtFree(range));
    SAYS("aclrtReleaseMemAddress");
    IS(107000, aclrtMemset(handle, 1, 0, 1));
    SAYS("handle of physical memory");
}
