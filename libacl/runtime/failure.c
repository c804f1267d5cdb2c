#include "runtime/failure.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

static atomic_long live_failures;
static atomic_bool has_told_joint;

static void free_failure(Object *object) {
    live_failures--;
    alloc_free(object);
}

static void keep_spare(Object *object) {
    (void)object;
    live_failures--;
}

static Failure *spare_failure(void) {
    static Failure spare = {
        .object.destroy = keep_spare,
        .fault = {ACL_ERROR_BAD_ALLOC, "out of host memory, with none left to keep the cause"},
    };
    spare.told = 0;
    live_failures += atomic_fetch_add(&spare.object.references, 1) == 0;
    return &spare;
}

Failure *failure_create(FailureKind kind, Status status, const char *message) {
    Failure *failure = alloc_zeroed(1, sizeof *failure);
    if (failure == NULL) {
        return spare_failure();
    }
    object_init(&failure->object, free_failure);
    failure->kind = kind;
    failure->fault.status = status;
    snprintf(failure->fault.message, sizeof failure->fault.message, "%s", message);
    live_failures++;
    return failure;
}

void failure_tell_joint(void) {
    has_told_joint = true;
}

void failure_tell(Failure *failure, int device) {
    failure->told |= (uint64_t)1 << device;
    if (failure->is_joint) {
        failure_tell_joint();
    }
}

bool failures_exist(void) {
    return live_failures != 0;
}

static void remove_at(Failures *set, int index) {
    object_release(&set->items[index]->object);
    for (set->count--; index < set->count; index++) {
        set->items[index] = set->items[index + 1];
    }
}

void failures_add(Failures *set, Failure *failure) {
    for (int i = 0; i < set->count; i++) {
        if (set->items[i] == failure) {
            return;
        }
    }
    for (int i = set->count - 1; i >= 0; i--) {
        if (set->items[i]->kind == FAILURE_CONSEQUENCE &&
            (failure->kind == FAILURE_CONSEQUENCE || set->count == MAX_FAILURES)) {
            remove_at(set, i);
        }
    }
    if (set->count == MAX_FAILURES) {
        remove_at(set, MAX_FAILURES - 1);
        set->omits_some = true;
    }
    object_retain(&failure->object);
    set->items[set->count++] = failure;
}

void failures_merge(Failures *set, const Failures *other, uint64_t devices) {
    for (int i = 0; i < other->count; i++) {
        if ((other->items[i]->told & devices) == 0) {
            failures_add(set, other->items[i]);
            set->omits_some |= other->omits_some;
        }
    }
}

void failures_forget_told(Failures *set) {
    for (int i = set->count - 1; i >= 0; i--) {
        if (set->items[i]->told != 0) {
            remove_at(set, i);
        }
    }
    set->omits_some &= set->count > 0;
}

void failures_forget_known(Failures *set, int device) {
    for (int i = 0; i < set->count && has_told_joint; i++) {
        if (set->items[i]->is_joint || set->items[i]->kind == FAILURE_CONSEQUENCE) {
            failure_tell(set->items[i], device);
        }
    }
    failures_forget_told(set);
}

void failures_clear(Failures *set) {
    while (set->count > 0) {
        remove_at(set, set->count - 1);
    }
    set->omits_some = false;
}

Status failures_describe(const Failures *set) {
    if (set->count == 0) {
        return ACL_SUCCESS;
    }
    const Fault *first = &set->items[0]->fault;
    char text[MESSAGE_CAPACITY];
    snprintf(text, sizeof text, "%s", first->message);
    for (int i = 1; i < set->count; i++) {
        size_t length = strlen(text);
        if (set->items[i]->kind != FAILURE_CONSEQUENCE) { /* which would only repeat its cause */
            snprintf(text + length, sizeof text - length, ". So did: %.900s",
                     set->items[i]->fault.message);
        }
    }
    return FAIL(first->status, "queued work failed: %s%s", text,
                set->omits_some ? ". So did more" : "");
}

Status failures_report(const Failures *set, int device) {
    for (int i = 0; i < set->count; i++) {
        failure_tell(set->items[i], device);
    }
    return failures_describe(set);
}

Status failures_peek(const Failures *set) {
    Failures untold = {0};
    failures_merge(&untold, set, ANY_DEVICE);
    Status status = failures_describe(&untold);
    failures_clear(&untold);
    return status;
}

Status failures_report_and_clear(Failures *set, int device) {
    Status status = failures_report(set, device);
    failures_clear(set);
    return status;
}
