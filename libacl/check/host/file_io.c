#undef _FILE_OFFSET_BITS /* pread and pread64 differ where a sanitizer stands in for them */

#include "check/host/file_io.h"

#include "check/host/host_access.h"
#include "check/host/imports.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum { EMPTIES = false, FILLS = true };

/* `more` are the parameters after the buffer's size, and the rest are their names. */
#define DESCRIPTOR_CALL(name, fills, more, ...)                                        \
    static ssize_t checked_##name(int file, void *buffer, size_t size UNPACK more) {   \
        ssize_t done = name(file, host_access_bypass(buffer, size), size __VA_ARGS__); \
        host_access_judge_bytes(buffer, done > 0 ? (size_t)done : 0, fills);           \
        return done;                                                                   \
    }
#define UNPACK(...) __VA_ARGS__

DESCRIPTOR_CALL(read, FILLS, (), )
DESCRIPTOR_CALL(write, EMPTIES, (), )
DESCRIPTOR_CALL(pread, FILLS, (, off_t at), , at)
DESCRIPTOR_CALL(pwrite, EMPTIES, (, off_t at), , at)
DESCRIPTOR_CALL(recv, FILLS, (, int flags), , flags)
DESCRIPTOR_CALL(recvfrom, FILLS, (, int flags, struct sockaddr *from, socklen_t *length), , flags,
                from, length)
DESCRIPTOR_CALL(send, EMPTIES, (, int flags), , flags)

#define STREAM_CALL(name, fills)                                                           \
    static size_t checked_##name(void *buffer, size_t size, size_t count, FILE *file) {    \
        size_t done = (name)(host_access_bypass(buffer, size * count), size, count, file); \
        host_access_judge_bytes(buffer, size * done, fills);                               \
        return done;                                                                       \
    }

STREAM_CALL(fread, FILLS)
STREAM_CALL(fwrite, EMPTIES)
STREAM_CALL(fread_unlocked, FILLS)
STREAM_CALL(fwrite_unlocked, EMPTIES)

static bool can_bypass(const struct iovec *parts, int64_t count) {
    return parts != NULL && count > 0 && count <= IOV_MAX;
}

static struct iovec *bypass_parts(const struct iovec *parts, int64_t count,
                                  struct iovec *bypassed) {
    for (int64_t i = 0; i < count; i++) {
        bypassed[i] = parts[i];
        bypassed[i].iov_base = host_access_bypass(parts[i].iov_base, parts[i].iov_len);
    }
    return bypassed;
}

static ssize_t judge_parts(const struct iovec *parts, int64_t count, ssize_t done, bool fills) {
    ssize_t left = done;
    for (int64_t i = 0; i < count && left > 0; left -= (ssize_t)parts[i++].iov_len) {
        host_access_judge_bytes(parts[i].iov_base, (size_t)min_i64(left, (int64_t)parts[i].iov_len),
                                fills);
    }
    return done;
}

#define PARTS_CALL(name, fills, more, ...)                                                      \
    static ssize_t checked_##name(int file, const struct iovec *parts, int count UNPACK more) { \
        if (!can_bypass(parts, count)) {                                                        \
            return name(file, parts, count __VA_ARGS__);                                        \
        }                                                                                       \
        struct iovec bypassed[count];                                                           \
        ssize_t done = name(file, bypass_parts(parts, count, bypassed), count __VA_ARGS__);     \
        return judge_parts(parts, count, done, fills);                                          \
    }

PARTS_CALL(readv, FILLS, (), )
PARTS_CALL(writev, EMPTIES, (), )
PARTS_CALL(preadv, FILLS, (, off_t at), , at)
PARTS_CALL(pwritev, EMPTIES, (, off_t at), , at)
PARTS_CALL(preadv2, FILLS, (, off_t at, int flags), , at, flags)
PARTS_CALL(pwritev2, EMPTIES, (, off_t at, int flags), , at, flags)

static ssize_t checked_recvmsg(int file, struct msghdr *message, int flags) {
    if (message == NULL || !can_bypass(message->msg_iov, (int64_t)message->msg_iovlen)) {
        return recvmsg(file, message, flags);
    }
    int64_t count = (int64_t)message->msg_iovlen;
    struct iovec *parts = message->msg_iov, bypassed[count];
    message->msg_iov = bypass_parts(parts, count, bypassed);
    ssize_t done = recvmsg(file, message, flags);
    message->msg_iov = parts;
    return judge_parts(parts, count, done, FILLS);
}

void file_io_redirect(void) {
    static const Redirection redirections[] = {
        REDIRECT(read, checked_read),
        REDIRECT(write, checked_write),
        REDIRECT(pread, checked_pread),
        REDIRECT(pwrite, checked_pwrite),
        REDIRECT(pread64, checked_pread),
        REDIRECT(pwrite64, checked_pwrite),
        REDIRECT(recv, checked_recv),
        REDIRECT(send, checked_send),
        REDIRECT(fread, checked_fread),
        REDIRECT(fwrite, checked_fwrite),
        REDIRECT(fread_unlocked, checked_fread_unlocked),
        REDIRECT(fwrite_unlocked, checked_fwrite_unlocked),
        REDIRECT(readv, checked_readv),
        REDIRECT(writev, checked_writev),
        REDIRECT(preadv, checked_preadv),
        REDIRECT(pwritev, checked_pwritev),
        REDIRECT(preadv64, checked_preadv),
        REDIRECT(pwritev64, checked_pwritev),
        REDIRECT(preadv2, checked_preadv2),
        REDIRECT(pwritev2, checked_pwritev2),
        REDIRECT(preadv64v2, checked_preadv2),
        REDIRECT(pwritev64v2, checked_pwritev2),
        REDIRECT(recvfrom, checked_recvfrom),
        REDIRECT(recvmsg, checked_recvmsg),
    };
    imports_redirect(redirections, COUNT_OF(redirections));
}
