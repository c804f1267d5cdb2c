/* Allocations, copies and fills. */
#include "conformance.h"

STREAM_CASE(bytes_survive_every_kind_of_copy) {
    char from[BYTES], to[BYTES] = {0}, *pinned = pinned_bytes(0);
    char *x = device_zeros(BYTES), *y = device_zeros(BYTES);
    for (int i = 0; i < BYTES; i++) {
        from[i] = (char)(i % 127);
    }
    OK(aclrtMemcpy(x, BYTES, from, BYTES, H2D));
    OK(aclrtMemcpy(y, BYTES, x, BYTES, D2D));
    OK(aclrtMemcpy(pinned, BYTES, y, BYTES, D2H));
    OK(aclrtMemcpy(to, BYTES, pinned, BYTES, ACL_MEMCPY_HOST_TO_HOST));
    IS(0, memcmp(from, to, BYTES));
}

STREAM_CASE(allocations_are_aligned_to_512) {
    IS(0, (uintptr_t)device_zeros(1) % 512);
    IS(0, (uintptr_t)device_zeros(1) % 512);
}

STREAM_CASE(an_empty_allocation_is_refused) {
    void *memory = NULL;
    IS(100000, aclrtMalloc(&memory, 0, ACL_MEM_MALLOC_HUGE_FIRST));
}

STREAM_CASE(running_out_of_memory_is_undone_by_a_free) {
    enum { PARTS = 8 };
    size_t available = 0, total = 0;
    void *parts[2 * PARTS];
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    if (available < total / 2 || total == 0) {
        skip("needs an idle device with memory of its own");
    }
    int count = 0;
    aclError status = 0;
    while (status == 0 && count < 2 * PARTS) {
        status = aclrtMalloc(&parts[count], total / PARTS, ACL_MEM_MALLOC_HUGE_FIRST);
        count += status == 0;
    }
    IS(207001, status);
    CHECK(count > 0);
    OK(aclrtFree(parts[0]));
    OK(aclrtMalloc(&parts[0], total / PARTS, ACL_MEM_MALLOC_HUGE_FIRST));
    while (count > 0) {
        OK(aclrtFree(parts[--count]));
    }
}

STREAM_CASE(pinned_memory_is_not_a_device_source) {
    IS(107000, aclrtMemcpy(device_zeros(BYTES), BYTES, pinned_bytes(1), BYTES, D2D));
}

STREAM_CASE(a_count_past_the_stated_room_is_refused) {
    IS(107000, aclrtMemcpy(device_zeros(BYTES), BYTES / 2, pinned_bytes(1), BYTES, H2D));
}

STREAM_CASE(the_stated_room_may_exceed_the_allocation) {
    char *x = device_zeros(BYTES);
    OK(aclrtMemcpy(x, (size_t)1 << 30, pinned_bytes(1), BYTES, H2D));
    IS(1, peek(x));
}

STREAM_CASE(a_blocking_copy_does_not_wait_for_streams) {
    char *x = device_zeros(BYTES);
    hold(stream);
    OK(aclrtMemsetAsync(x, BYTES, 5, BYTES, stream));
    IS(0, peek(x));
    release(stream);
    IS(5, peek(x));
}

/* What a queued upload delivers, if `source` turns from 1 to 2 before it runs. */
static char uploaded(char *source, aclrtStream stream) {
    char *x = device_zeros(BYTES);
    memset(source, 1, BYTES);
    hold(stream);
    OK(aclrtMemcpyAsync(x, BYTES, source, BYTES, H2D, stream));
    memset(source, 2, BYTES);
    release(stream);
    return peek(x);
}

STREAM_CASE(a_pinned_source_is_read_when_the_copy_runs) {
    IS(2, uploaded(pinned_bytes(0), stream));
}

STREAM_CASE(an_ordinary_source_is_read_during_the_call) {
    static char source[BYTES];
    IS(1, uploaded(source, stream));
}

CASE(element_types) {
    IS(2, aclDataTypeSize(ACL_BF16));
    IS(16, aclDataTypeSize(ACL_COMPLEX128));
    IS(0, aclDataTypeSize(ACL_DT_UNDEFINED));
    IS(0x3E00, aclFloatToFloat16(1.5F));
    CHECK(aclFloat16ToFloat(0xC000) == -2.0F);
}
