/* What a framework's adapter tells the library. */
#include "check/check.h"
#include "chips/limits.h"
#include "chips/widened.h"
#include "exec/guards.h"
#include "exec/lending.h"
#include "exec/start_up.h"
#include "exec/watchdog.h"
#include "pyacl/pyacl.h"
#include "runtime/capture.h"
#include "runtime/entry.h"
#include "runtime/resolve.h"
#include "runtime/synchronize.h"
#include "runtime/waiter.h"

void pyaclGuardMixedDevices(const char *notice) {
    guard_set(&mixed_devices_guard, notice);
}

void pyaclGuardPeerOrder(const char *notice) {
    guard_set(&peer_order_guard, notice);
}

void pyaclGuardLaunchThreads(const char *threadName, const char *notice) {
    guards_watch_threads(threadName, notice);
}

void pyaclGuardWatchdog(const char *libraryName, const char *notice) {
    watchdog_guard_set(libraryName, notice);
}

void pyaclSkipKnownFaults(bool skips) {
    stream_skip_known_faults(skips);
}

void pyaclSetLaunchFailureHandler(pyaclFailureHandler handler) {
    guards_set_failure_handler(handler);
}

void pyaclMarkQueueThread(const void *queue) {
    check_serves_queue(queue);
}

void pyaclMarkQueueEmptied(const void *queue) {
    if (checking) {
        check_queue_emptied(queue);
    }
}

void pyaclSetLimitFilter(pyaclLimitFilter filter, const char *queueThreadName) {
    limits_set_filter(filter, queueThreadName);
}

void pyaclExemptQueue(bool exempts) {
    limits_exempt_queue(exempts);
}

void pyaclMarkWidened(const void *address) {
    widened_mark((uintptr_t)address);
}

aclError pyaclMarkPoolBlock(void *devPtr, size_t size, bool isInUse) {
    ENTER_RUNTIME();
    REQUIRE(devPtr);
    TRY(memory_require_range(devPtr, size, "devPtr"));
    if (checking && size > 0) {
        check_pool_block((uintptr_t)devPtr, size, isInUse);
    }
    return ACL_SUCCESS;
}

void pyacl_private_pool_change(const char *call, PoolChange change) {
    if (checking) {
        change.tells_all = true;
        change.capture = capture_latest_open();
        check_pool_change(&change, (Caller){call, site_capture_python()});
    }
}

void pyacl_private_find_waiters(WaiterFinder finder) {
    waiter_set_finder(finder);
}

void pyacl_private_allow_early_calls(void) {
    start_up_allow_early();
}

uint64_t pyacl_private_count_waits(void) {
    return stream_synchronize_count();
}

void pyacl_private_lend_workspaces(void) {
    lending_start();
}
