/* Copies and fills. */
#include "runtime/transfer.h"
#include "check/check.h"
#include "chips/widened.h"
#include "exec/guards.h"
#include "runtime/entry.h"

#define REQUIRE_AT_MOST(size, limit)                                                             \
    do {                                                                                         \
        if ((size) > (limit)) {                                                                  \
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,                                              \
                        #size " is %zu, but " #limit " is %zu; it must be at most that", (size), \
                        (limit));                                                                \
        }                                                                                        \
    } while (0)

/* The size that the program declares is often the allocation's, which the count then leaves. */
static Status require_room(const char *argument, const void *address, size_t count,
                           const char *limit_name, size_t limit) {
    if (count <= limit) {
        return ACL_SUCCESS;
    }
    Status status =
        FAIL(ACL_ERROR_RT_PARAM_INVALID, "count is %zu, but %s is %zu; it must be at most that",
             count, limit_name, limit);
    if (checking && !check_stray(argument, (uintptr_t)address, 0,
                                 count < MAX_TENSOR_BYTES ? (int64_t)count : MAX_TENSOR_BYTES)) {
        check_bad_view();
    }
    return status;
}

#define REQUIRE_ROOM(address, count, limit) \
    TRY(require_room(#address, address, count, #limit, limit))

static Transfer copy(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                     size_t height, aclrtMemcpyKind kind) {
    return (Transfer){.to = dst,
                      .to_pitch = dpitch,
                      .from = src,
                      .from_pitch = spitch,
                      .width = width,
                      .height = height,
                      .kind = kind};
}

static Transfer fill(void *dst, int32_t value, size_t count) {
    return (Transfer){.to = dst,
                      .to_pitch = count,
                      .width = count,
                      .height = 1,
                      .is_fill = true,
                      .byte = (unsigned char)value};
}

static Status copy_now(const Transfer *transfer) {
    TRY(guards_require_launching());
    return transfer_now(transfer);
}

static Status copy_later(const Transfer *transfer, aclrtStream stream) {
    Status status = transfer_queue(transfer, stream);
    if (status != ACL_SUCCESS) {
        guards_note_failure();
    }
    return status;
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind) {
    ENTER_RUNTIME();
    REQUIRE_ROOM(dst, count, destMax);
    Transfer transfer = copy(dst, count, src, count, count, 1, kind);
    widened_note_copy((uintptr_t)dst, (uintptr_t)src);
    return copy_now(&transfer);
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE_ROOM(dst, count, destMax);
    Transfer transfer = copy(dst, count, src, count, count, 1, kind);
    widened_note_copy((uintptr_t)dst, (uintptr_t)src);
    return copy_later(&transfer, stream);
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
    ENTER_RUNTIME();
    REQUIRE_AT_MOST(width, dpitch);
    REQUIRE_AT_MOST(width, spitch);
    Transfer transfer = copy(dst, dpitch, src, spitch, width, height, kind);
    return copy_now(&transfer);
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE_AT_MOST(width, dpitch);
    REQUIRE_AT_MOST(width, spitch);
    Transfer transfer = copy(dst, dpitch, src, spitch, width, height, kind);
    return copy_later(&transfer, stream);
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count) {
    ENTER_RUNTIME();
    REQUIRE_ROOM(devPtr, count, maxCount);
    Transfer transfer = fill(devPtr, value, count);
    return transfer_now(&transfer);
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE_ROOM(devPtr, count, maxCount);
    Transfer transfer = fill(devPtr, value, count);
    return transfer_queue(&transfer, stream);
}
