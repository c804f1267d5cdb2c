#include "check/state.h"

#include "base/fork_order.h"
#include "base/lock.h"
#include "base/output.h"
#include "check/findings.h"
#include "check/handles.h"
#include "check/host/file_io.h"
#include "check/host/imports.h"
#include "check/host/signals.h"
#include "check/memory/double_map.h"
#include "check/memory/regions.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

bool checking;

static Lock lock;
static _Thread_local volatile bool is_inside __attribute__((tls_model("initial-exec")));

void check_lock(void) {
    is_inside = true;
    lock_acquire(&lock);
}

void check_unlock(void) {
    lock_release(&lock);
    is_inside = false;
}

bool check_is_interrupted(void) {
    return is_inside;
}

void *check_alloc(size_t size) {
    void *memory = calloc(1, size);
    totals->is_incomplete |= memory == NULL;
    return memory;
}

bool check_grow(void *array_pointer, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity) {
        return true;
    }
    void **array = array_pointer;
    void *grown = check_alloc(2 * count * item_size);
    if (grown != NULL) {
        if (*array != NULL) {
            memcpy(grown, *array, *capacity * item_size);
        }
        free(*array);
        *array = grown;
        *capacity = 2 * count;
    }
    return grown != NULL;
}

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
        handles_forget_leaks();
        regions_forget_leaks();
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
        regions_report_leaks();
    }
}
