/* libasdsip.so: the signal library's one-axis transforms, as the wheel calls them. Without that
 * library, the wheel multiplies by the transform's matrix.
 *
 * The wheel shares a plan among its threads and streams. It sets the stream before each transform,
 * but behind TASK_QUEUE_ENABLE the transform follows later, on the device's launch thread: by then
 * the plan may have been given other streams, or been destroyed. */
#include "api/pyacl/fourier.h"

#include <acl/acl_rt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED(name, ...)                                          \
    __attribute__((visibility("default"))) Status name(__VA_ARGS__); \
    Status name(__VA_ARGS__)

enum { FORWARD = 0x10, BACKWARD = 0x11, HORIZONTAL = 0x10, FIRST_TYPE = 0x10, LAST_TYPE = 0x12 };

/* A stream that was set, and whose transform has not come yet. */
typedef struct Turn {
    struct Turn *next;
    aclrtStream stream;
    pthread_t thread;
    int32_t device;
} Turn;

/* A handle is a number that is never given again, so a stale or foreign one is recognised. */
typedef uintptr_t Handle;

typedef struct FftPlan {
    struct FftPlan *next;
    Handle handle;
    Turn *turns;   /* the oldest first */
    int direction; /* 0 until the plan is made */
    bool is_destroyed;
} FftPlan;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FftPlan *plans; /* the wheel keeps at most 99 */
static Handle last_handle = 0xFF70000;

#define REFUSE(...) refuse(ACL_ERROR_INVALID_PARAM, __func__, __VA_ARGS__)

static PRINTF_LIKE(3) Status refuse(Status status, const char *function, const char *format, ...) {
    char reason[200];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    return pyacl_private_fft_refuse(status, function, reason);
}

static int32_t current_device(void) {
    int32_t device = 0;
    return aclrtGetDevice(&device) == ACL_SUCCESS ? device : -1;
}

/* Holds the lock if it succeeds. A destroyed plan is kept only for the turns that it owes. */
static Status lock_plan(const char *function, Handle handle, bool takes_turn, FftPlan **found) {
    pthread_mutex_lock(&lock);
    for (FftPlan *plan = plans; plan != NULL; plan = plan->next) {
        if (plan->handle == handle && (takes_turn || !plan->is_destroyed)) {
            *found = plan;
            return ACL_SUCCESS;
        }
    }
    pthread_mutex_unlock(&lock);
    refuse(ACL_ERROR_INVALID_PARAM, function,
           "handle is %#" PRIxPTR ", which is no live plan; pass one from asdFftCreate", handle);
    return ACL_ERROR_INVALID_PARAM;
}

static void unlock(FftPlan *plan) {
    if (plan->is_destroyed && plan->turns == NULL) {
        FftPlan **link = &plans;
        while (*link != plan) {
            link = &(*link)->next;
        }
        *link = plan->next;
        free(plan);
    }
    pthread_mutex_unlock(&lock);
}

static Status check_handle(const char *function, Handle handle) {
    FftPlan *plan = NULL;
    TRY(lock_plan(function, handle, false, &plan));
    unlock(plan);
    return ACL_SUCCESS;
}

EXPORTED(asdFftCreate, Handle *handle) {
    if (handle == NULL) {
        return REFUSE("handle is null; pass where to put it");
    }
    FftPlan *plan = malloc(sizeof *plan);
    if (plan == NULL) {
        return refuse(ACL_ERROR_BAD_ALLOC, __func__, "out of host memory");
    }
    pthread_mutex_lock(&lock);
    *plan = (FftPlan){.next = plans, .handle = ++last_handle};
    plans = plan;
    *handle = plan->handle;
    pthread_mutex_unlock(&lock);
    return ACL_SUCCESS;
}

/* The tensors give the sizes and the types again. */
EXPORTED(asdFftMakePlan1D, Handle handle, int64_t size, int type, int direction, int64_t batch,
         int axis) {
    if (size < 1 || batch < 0) {
        return REFUSE("size is %" PRId64 " and batch is %" PRId64 "; give a positive size, and a "
                      "batch of 0 or more",
                      size, batch);
    }
    if (type < FIRST_TYPE || type > LAST_TYPE) {
        return REFUSE("type is %#x; use 0x10 for C2C, 0x11 for C2R or 0x12 for R2C", type);
    }
    if (direction != FORWARD && direction != BACKWARD) {
        return REFUSE("direction is %#x; use 0x10 for forward or 0x11 for backward", direction);
    }
    if (axis != HORIZONTAL) {
        return refuse(ACL_ERROR_API_NOT_SUPPORT, __func__, "axis is %#x; use 0x10, for rows", axis);
    }
    FftPlan *plan = NULL;
    TRY(lock_plan(__func__, handle, false, &plan));
    plan->direction = direction;
    unlock(plan);
    return ACL_SUCCESS;
}

EXPORTED(asdFftDestroy, Handle handle) {
    FftPlan *plan = NULL;
    TRY(lock_plan(__func__, handle, false, &plan));
    plan->is_destroyed = true;
    unlock(plan);
    return ACL_SUCCESS;
}

/* The wheel asks only so that it can destroy the plan, of which queued work uses nothing. */
EXPORTED(asdFftSynchronize, Handle handle) {
    return check_handle(__func__, handle);
}

/* Each transform has a workspace of its own, so the wheel gives none. */
EXPORTED(asdFftGetWorkspaceSize, Handle handle, size_t *size) {
    if (size == NULL) {
        return REFUSE("size is null; pass where to put it");
    }
    *size = 0;
    return check_handle(__func__, handle);
}

EXPORTED(asdFftSetWorkspace, Handle handle, void *workspace) {
    (void)workspace;
    return check_handle(__func__, handle);
}

EXPORTED(asdFftSetStream, Handle handle, aclrtStream stream) {
    const Turn own = {NULL, stream, pthread_self(), current_device()};
    FftPlan *plan = NULL;
    TRY(lock_plan(__func__, handle, false, &plan));
    Turn **link = &plan->turns, *turn = malloc(sizeof *turn);
    while (*link != NULL) {
        link = &(*link)->next;
    }
    if (turn != NULL) {
        *turn = own;
        *link = turn;
    }
    unlock(plan);
    return turn != NULL ? ACL_SUCCESS : refuse(ACL_ERROR_BAD_ALLOC, __func__, "out of host memory");
}

/* This thread's latest, or else this device's oldest. */
static Turn *take_turn(FftPlan *plan, int32_t device) {
    Turn **found = NULL;
    for (Turn **link = &plan->turns; *link != NULL; link = &(*link)->next) {
        if (pthread_equal((*link)->thread, pthread_self()) ||
            (found == NULL && (*link)->device == device)) {
            found = link;
        }
    }
    Turn *turn = found != NULL ? *found : NULL;
    if (turn != NULL) {
        *found = turn->next;
    }
    return turn;
}

static Status transform(const char *function, Handle handle, const aclTensor *in,
                        const aclTensor *out) {
    const int32_t device = current_device();
    FftPlan *plan = NULL;
    TRY(lock_plan(function, handle, true, &plan));
    const int direction = plan->direction;
    Turn *turn = take_turn(plan, device);
    unlock(plan);
    if (turn == NULL) {
        return refuse(ACL_ERROR_INVALID_PARAM, function,
                      "handle has no stream; call asdFftSetStream before each transform");
    }
    aclrtStream stream = turn->stream;
    free(turn);
    if (direction == 0) {
        return refuse(ACL_ERROR_INVALID_PARAM, function,
                      "handle has no direction; call asdFftMakePlan1D first");
    }
    return pyacl_private_fft(in, out, direction == BACKWARD, stream);
}

/* The wheel makes both descriptors for this call, and never destroys them. */
static Status finish(Status status, const aclTensor *in, const aclTensor *out) {
    if (in != NULL) {
        aclDestroyTensor(in);
    }
    if (out != NULL && out != in) {
        aclDestroyTensor(out);
    }
    return status;
}

#define TRANSFORM(kind)                                                                    \
    EXPORTED(asdFftExec##kind, Handle handle, const aclTensor *in, const aclTensor *out) { \
        return finish(transform(__func__, handle, in, out), in, out);                      \
    }

TRANSFORM(C2C)
TRANSFORM(R2C)
TRANSFORM(C2R)
