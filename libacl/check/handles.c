#include "check/handles.h"

#include "base/handles.h"
#include "check/findings.h"
#include "check/state.h"

#include <string.h>

enum { REMEMBERED_HANDLES = 1 << 15 };

typedef struct Record {
    Subject subject; /* its address is the handle, or 0 for none */
    bool must_be_destroyed;
} Record;

static Record *live; /* by slot */
static size_t capacity;
static Subject destroyed[REMEMBERED_HANDLES]; /* a ring */
static size_t destroyed_count;

static bool call_starts_with(const char *prefix) {
    return strncmp(current_call(), prefix, strlen(prefix)) == 0;
}

static Record *record_of(const void *handle) {
    size_t slot = handle_slot(handle);
    return slot < capacity && live[slot].subject.address == (uintptr_t)handle ? &live[slot] : NULL;
}

static bool is_the_programs_to_destroy(HandleKind kind) {
    switch (kind) {
    case HANDLE_CONTEXT:
        return call_starts_with("aclrtCreateContext");
    case HANDLE_STREAM:
        return call_starts_with("aclrtCreateStream");
    case HANDLE_OPERATOR:
    case HANDLE_CALL:
    case HANDLE_HOLD:
    case HANDLE_TASK_GROUP:
        return false;
    default:
        return true;
    }
}

static Caller handle_caller(void) {
    return (Caller){current_call(), site_capture_for_handle()};
}

static void on_published(const void *handle, HandleKind kind) {
    Subject subject = {handle_kind_name(kind), (uintptr_t)handle, .made = handle_caller()};
    LOCK_CHECKER();
    if (check_grow(&live, &capacity, handle_slot(handle) + 1, sizeof *live)) {
        live[handle_slot(handle)] = (Record){subject, is_the_programs_to_destroy(kind)};
        totals->handles++;
    }
}

static void report_leak(const Record *record) {
    if (record->must_be_destroyed) {
        bool is_executor = record->subject.what == handle_kind_name(HANDLE_EXECUTOR);
        finding_report_leak(&record->subject,
                            is_executor ? "launch it, or call aclDestroyAclOpExecutor"
                                        : "pass it to its destroy call after its last use");
    }
}

static void on_withdrawn(const void *handle, HandleKind kind) {
    Caller caller = handle_caller();
    LOCK_CHECKER();
    Record *record = record_of(handle);
    if (record == NULL) {
        return;
    }
    bool is_swept_away = call_starts_with("aclFinalize") || call_starts_with("aclrtResetDevice") ||
                         (call_starts_with("aclrtDestroyContext") && kind != HANDLE_CONTEXT);
    if (is_swept_away) {
        report_leak(record);
    }
    record->subject.ended = caller;
    destroyed[destroyed_count++ % REMEMBERED_HANDLES] = record->subject;
    *record = (Record){0};
}

static const Subject *history_of(const void *handle) {
    const Record *record = record_of(handle);
    for (size_t back = 1; record == NULL && back <= destroyed_count && back <= REMEMBERED_HANDLES;
         back++) {
        const Subject *subject = &destroyed[(destroyed_count - back) % REMEMBERED_HANDLES];
        if (subject->address == (uintptr_t)handle) {
            return subject;
        }
    }
    return record != NULL ? &record->subject : NULL;
}

static void on_refused(const void *handle, const char *argument) {
    Finding finding = {STALE_HANDLE,
                       {"use", caller_now(), argument, ON_HOST},
                       .fix = "pass a live handle of the kind that the call takes"};
    LOCK_CHECKER();
    finding.subject = history_of(handle);
    if (finding.subject != NULL && finding.subject->ended.call != NULL) {
        finding.earlier = (Touch){"free", finding.subject->ended, NULL, ON_HOST};
        finding.fix = strstr(finding.earlier.caller.call, "List") != NULL &&
                              strstr(finding.subject->what, "List") == NULL
                          ? "a list destroys its members: do not use or destroy them after it"
                          : "destroy it once, after its last use";
    }
    findings_next_occasion();
    finding_report(&finding, "%s", recent_message());
}

void handles_start(void) {
    static const HandleObserver observer = {on_published, on_withdrawn, on_refused};
    handles_observe(&observer);
}

void check_handle_excused(const void *handle) {
    LOCK_CHECKER();
    Record *record = record_of(handle);
    if (record != NULL) {
        record->must_be_destroyed = false;
    }
}

void handles_report_leaks(void) {
    for (size_t slot = 0; slot < capacity; slot++) {
        report_leak(&live[slot]);
    }
}

void handles_forget_leaks(void) {
    for (size_t slot = 0; slot < capacity; slot++) {
        live[slot].must_be_destroyed = false;
    }
}
