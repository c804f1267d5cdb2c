#include "exec/guards.h"

#include "base/output.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum { THREAD_NAME_CAPACITY = 16 };

Guard mixed_devices_guard, peer_order_guard;

static Guard launch_guard;
static char launcher_name[THREAD_NAME_CAPACITY], launch_failure[MESSAGE_CAPACITY];
static atomic_bool is_stopping, has_stopped;

void guard_set(Guard *guard, const char *notice) {
    guard->is_on = false;
    if (notice != NULL) {
        snprintf(guard->notice, sizeof guard->notice, "%s", notice);
        guard->is_said = false;
        guard->is_on = true;
    }
}

void guard_say(Guard *guard) {
    if (!atomic_exchange(&guard->is_said, true) && guard->notice[0] != '\0') {
        output_tell("%s\n", guard->notice);
    }
}

void guards_watch_threads(const char *thread_name, const char *notice) {
    snprintf(launcher_name, sizeof launcher_name, "%s", thread_name != NULL ? thread_name : "");
    guard_set(&launch_guard, thread_name != NULL ? notice : NULL);
}

static _Atomic(pyaclFailureHandler) failure_handler;

void guards_set_failure_handler(pyaclFailureHandler handler) {
    failure_handler = handler;
}

Status guards_offer_failure(Status status) {
    pyaclFailureHandler handler = failure_handler;
    return handler != NULL && handler(recent_message()) ? ACL_SUCCESS : status;
}

void guards_note_failure(void) {
    char name[THREAD_NAME_CAPACITY] = "";
    if (launch_guard.is_on && prctl(PR_GET_NAME, name) == 0 && strcmp(name, launcher_name) == 0 &&
        !atomic_exchange(&is_stopping, true)) {
        snprintf(launch_failure, sizeof launch_failure, "%s", recent_message());
        has_stopped = true;
    }
}

Status guards_require_launching(void) {
    if (!has_stopped) {
        return ACL_SUCCESS;
    }
    guard_say(&launch_guard);
    return FAIL(ACL_ERROR_FAILURE,
                "the framework's task queue (%s) stopped at an earlier error, and drops all work "
                "since; start the program again, without that queue if it must go on after errors. "
                "%s",
                launcher_name, launch_failure);
}
