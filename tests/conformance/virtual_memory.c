/* Reserved addresses with mapped physical memory. */
#include "conformance.h"

enum { PIECE = 2 << 20 };

static aclrtPhysicalMemProp on_device(void) {
    aclrtPhysicalMemProp where;
    memset(&where, 0, sizeof where);
    where.handleType = ACL_MEM_HANDLE_TYPE_NONE;
    where.allocationType = ACL_MEM_ALLOCATION_TYPE_PINNED;
    where.memAttr = ACL_HBM_MEM_HUGE;
    where.location.type = ACL_MEM_LOCATION_TYPE_DEVICE;
    return where;
}

static char *reserve(size_t size) {
    void *address = NULL;
    OK(aclrtReserveMemAddress(&address, size, 0, NULL, 1));
    return (char *)address;
}

static aclrtDrvMemHandle map_piece(char *address) {
    aclrtPhysicalMemProp where = on_device();
    aclrtDrvMemHandle handle = NULL;
    OK(aclrtMallocPhysical(&handle, PIECE, &where, 0));
    OK(aclrtMapMem(address, PIECE, 0, handle, 0));
    return handle;
}

static void unmap_piece(char *address, aclrtDrvMemHandle handle) {
    OK(aclrtUnmapMem(address));
    OK(aclrtFreePhysical(handle));
}

STREAM_CASE(the_granularity_is_two_mebibytes) {
    aclrtPhysicalMemProp where = on_device();
    size_t unit = 0;
    OK(aclrtMemGetAllocationGranularity(&where, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED, &unit));
    IS(PIECE, unit);
}

CASE(reserving_needs_no_context) {
    OK(aclInit(NULL));
    OK(aclrtReleaseMemAddress(reserve(PIECE)));
    OK(aclFinalize());
}

STREAM_CASE(a_reservation_may_exceed_the_memory_of_the_device) {
    size_t available = 0, total = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    OK(aclrtReleaseMemAddress(reserve((total / PIECE + 64) * PIECE)));
}

STREAM_CASE(a_fill_spans_neighbouring_mappings) {
    char *range = reserve(4 * PIECE);
    aclrtDrvMemHandle first = map_piece(range), second = map_piece(range + PIECE);
    OK(aclrtMemset(range, 2 * PIECE, 7, 2 * PIECE));
    IS(7, peek(range));
    unmap_piece(range, first);
    IS(7, peek(range + 2 * PIECE - 1));
    unmap_piece(range + PIECE, second);
    OK(aclrtReleaseMemAddress(range));
}

STREAM_CASE(contents_follow_the_handle) {
    char *range = reserve(4 * PIECE);
    aclrtDrvMemHandle handle = map_piece(range);
    OK(aclrtMemset(range, PIECE, 3, PIECE));
    OK(aclrtUnmapMem(range));
    OK(aclrtMapMem(range + PIECE, PIECE, 0, handle, 0));
    IS(3, peek(range + PIECE));
    unmap_piece(range + PIECE, handle);
    OK(aclrtReleaseMemAddress(range));
}
