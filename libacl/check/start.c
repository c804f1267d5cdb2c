/* The checker's start, its forks, and its end. */
#include "base/fork_order.h"
#include "base/output.h"
#include "check/findings.h"
#include "check/handles.h"
#include "check/host/file_io.h"
#include "check/host/imports.h"
#include "check/host/signals.h"
#include "check/memory/allocations.h"
#include "check/memory/double_map.h"
#include "check/order/causes.h"
#include "check/state.h"

#include <pthread.h>
#include <stdlib.h>

static void before_fork(void) {
    check_lock();
    sites_lock();
}

static void after_fork(void) {
    sites_unlock();
    check_unlock();
}

/* What the parent made is not the child's to release. */
static void after_fork_in_child(void) {
    if (checking) {
        findings_start_anew();
        causes_forget();
        handles_forget_leaks();
        allocations_forget_leaks();
        double_maps_start_anew();
    }
    after_fork();
}

__attribute__((constructor(FORK_CHECKER))) static void keep_records_whole_across_fork(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

Status check_start(void) {
    const char *folder = getenv("PYACL_CHECK_DIR");
    if (folder == NULL || folder[0] == '\0') {
        return ACL_SUCCESS;
    }
    TRY(findings_start(folder));
    sites_start();
    handles_start();
    signals_start();
    checking = true;
    return ACL_SUCCESS;
}

void check_notice_modules(void) {
    /* A fork must wait for this, or the child would find the loader's list of modules locked. */
    sites_lock();
    if (imports_have_changed()) {
        SHIELD_HOST();
        file_io_redirect();
        signals_redirect();
    }
    sites_unlock();
}

/* This runs after the program's own exit handlers and destructors. It may exit from a signal. */
__attribute__((destructor)) static void report_leaks(void) {
    if (checking && !check_is_interrupted() && !sites_are_locked_here()) {
        LOCK_CHECKER();
        handles_report_leaks();
        allocations_report_leaks();
        causes_forget();
    }
}
