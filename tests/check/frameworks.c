/* What a framework waits for by itself, and its pool of pinned memory. */
#include "cases.h"

#include "../../libacl/check/pool_changes.h"

#include <sys/socket.h>

static Waiter asker = WAITER_PROGRAM;

static Waiter find_waiter(void) {
    return asker;
}

static aclrtEvent recorded(aclrtStream stream) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    return event;
}

static bool is_complete(Waiter waiter, aclrtEvent event) {
    aclrtEventRecordedStatus status;
    pyacl_private_find_waiters(find_waiter);
    asker = waiter;
    OK(aclrtQueryEventStatus(event, &status));
    asker = WAITER_PROGRAM;
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

static void poll_until_over(Waiter waiter, aclrtStream stream) {
    aclrtEvent event = recorded(stream);
    while (!is_complete(waiter, event)) {
        usleep(100);
    }
    OK(aclrtDestroyEvent(event));
}

CASE(only_the_programs_query_is_a_wait) {
    FINDS("stream-race 1");
    Scene s = begin();
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, s.a));
    poll_until_over(WAITER_POOL, s.a);
    poll_until_over(BUG ? WAITER_WATCHDOG : WAITER_PROGRAM, s.a);
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, s.b));
    end(s);
}

CASE(a_block_is_reused_after_its_pools_query) {
    FINDS("stream-race 1");
    Scene s = begin();
    OK(pyaclMarkPoolBlock(s.x, BYTES, true));
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, s.a));
    OK(pyaclMarkPoolBlock(s.x, BYTES, false));
    poll_until_over(WAITER_POOL, BUG ? s.b : s.a);
    OK(pyaclMarkPoolBlock(s.x, BYTES, true));
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, s.b));
    end(s);
}

CASE(a_watchdog_releases_only_what_its_own_stream_used) {
    FINDS("stream-race 1");
    Scene s = begin();
    OK(pyaclMarkPoolBlock(s.x, BYTES, true));
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, s.a));
    order(s.a, s.b);
    OK(aclrtMemsetAsync(BUG ? s.y : s.x, BYTES, 0, BYTES, s.b));
    poll_until_over(WAITER_WATCHDOG, s.b);
    OK(pyaclMarkPoolBlock(s.x, BYTES, false));
    OK(pyaclMarkPoolBlock(s.x, BYTES, true));
    OK(aclrtMemsetAsync(s.x, BYTES, 0, BYTES, NULL));
    end(s);
}

CASE(a_pool_waits_for_long_work_and_may_then_free) {
    FINDS("use-after-free 1");
    enum { LARGE = 32 << 20 };
    Scene s = begin();
    void *large = device_memory(LARGE);
    OK(aclrtMemsetAsync(large, LARGE, 1, LARGE, s.a));
    aclrtEvent event = recorded(BUG ? s.b : s.a);
    IS(true, is_complete(WAITER_POOL, event));
    OK(aclrtFree(large));
    OK(aclrtDestroyEvent(event));
    end(s);
}

CASE(a_pool_gives_up_on_work_that_waits_for_the_program) {
    FINDS("missing-sync 1");
    Scene s = begin();
    aclrtEvent later = NULL;
    OK(aclrtCreateEventWithFlag(&later, ACL_EVENT_EXTERNAL));
    OK(aclrtStreamWaitEvent(s.a, later));
    OK(aclrtMemcpyAsync(s.host, BYTES, s.x, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, s.a));
    aclrtEvent event = recorded(s.a);
    if (!BUG) {
        IS(false, is_complete(WAITER_POOL, event));
    }
    OK(aclrtRecordEvent(later, s.b));
    poll_until_over(BUG ? WAITER_POOL : WAITER_PROGRAM, s.a);
    load(s.host);
    OK(aclrtDestroyEvent(event));
    OK(aclrtDestroyEvent(later));
    end(s);
}

/* Pinned blocks */

static void mark_pinned(const char *block, bool is_in_use) {
    PoolChangeKind kind = is_in_use ? POOL_GIVES_BLANK : POOL_TAKES_BACK;
    pyacl_private_pool_change("a pool", (PoolChange){kind, (uintptr_t)block, .size = BYTES});
}

static void upload_and_compute(Scene s, const char *block) {
    OK(aclrtMemcpy(s.x, BYTES, block, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    OK(negate(vector(s.x), vector(s.y), NULL, s.a));
    OK(aclrtSynchronizeStream(s.a));
}

CASE(the_host_uses_a_pinned_block_before_and_after_its_time) {
    FINDS("uninitialized-read 1, use-after-free 1");
    Scene s = begin();
    mark_pinned(s.host, true);
    if (!BUG) {
        memset(s.host, 0, BYTES);
    }
    load(s.host);
    mark_pinned(s.host, !BUG);
    memset(s.host, 0, BYTES);
    end(s);
}

CASE(one_of_several_pinned_blocks_is_partly_filled) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    mark_pinned(s.host, true);
    mark_pinned(s.host + BYTES, true);
    memset(s.host + BYTES, 0, BYTES - (BUG ? 8 : 0));
    upload_and_compute(s, s.host + BYTES);
    end(s);
}

CASE(a_socket_fills_a_new_pinned_block) {
    FINDS("uninitialized-read 2");
    Scene s = begin();
    int ends[2];
    static const char zeros[2 * BYTES];
    IS(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    IS(sizeof zeros, write(ends[0], zeros, sizeof zeros));
    struct iovec part = {s.host, BUG ? BYTES / 2 : BYTES};
    mark_pinned(s.host, true);
    IS(part.iov_len, recvfrom(ends[1], s.host, part.iov_len, 0, NULL, NULL));
    upload_and_compute(s, s.host);
    mark_pinned(s.host, true);
    IS(part.iov_len, recvmsg(ends[1], &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0));
    upload_and_compute(s, s.host);
    end(s);
}
