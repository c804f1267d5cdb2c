/* libasdsip.so: the signal library's one-axis transforms, as the wheel calls them. Without that
 * library, the wheel multiplies by the transform's matrix.
 *
 * The wheel shares a plan among its threads and streams. It sets the stream before each transform,
 * but behind TASK_QUEUE_ENABLE the transform follows later, on the device's launch thread: by then
 * the plan may have been given other streams, or been destroyed. */
#include "api/pyacl/fourier.h"

#include <acl/acl_rt.h>
#include <pthread.h>
#include <stdlib.h>

#define EXPORTED(name, ...)                                          \
    __attribute__((visibility("default"))) Status name(__VA_ARGS__); \
    Status name(__VA_ARGS__)

enum { BACKWARD = 0x11, HORIZONTAL = 0x10 };

/* A stream that was set, and whose transform has not come yet. */
typedef struct Turn {
    struct Turn *next;
    aclrtStream stream;
    pthread_t thread;
    int32_t device;
} Turn;

typedef struct FftPlan {
    pthread_mutex_t lock;
    Turn *turns; /* the oldest first */
    bool is_inverse, is_destroyed;
} FftPlan;

static int32_t current_device(void) {
    int32_t device = 0;
    return aclrtGetDevice(&device) == ACL_SUCCESS ? device : -1;
}

static void unlock(FftPlan *plan) {
    bool is_over = plan->is_destroyed && plan->turns == NULL;
    pthread_mutex_unlock(&plan->lock);
    if (is_over) {
        pthread_mutex_destroy(&plan->lock);
        free(plan);
    }
}

EXPORTED(asdFftCreate, FftPlan **plan) {
    *plan = calloc(1, sizeof **plan);
    return *plan != NULL && pthread_mutex_init(&(*plan)->lock, NULL) == 0 ? ACL_SUCCESS
                                                                          : ACL_ERROR_BAD_ALLOC;
}

/* The tensors give the sizes and the types again. */
EXPORTED(asdFftMakePlan1D, FftPlan *plan, int64_t size, int type, int direction, int64_t batch,
         int axis) {
    (void)size, (void)type, (void)batch;
    plan->is_inverse = direction == BACKWARD;
    return axis == HORIZONTAL ? ACL_SUCCESS : ACL_ERROR_API_NOT_SUPPORT;
}

EXPORTED(asdFftDestroy, FftPlan *plan) {
    pthread_mutex_lock(&plan->lock);
    plan->is_destroyed = true;
    unlock(plan);
    return ACL_SUCCESS;
}

/* The wheel asks only so that it can destroy the plan, of which queued work uses nothing. */
EXPORTED(asdFftSynchronize, FftPlan *plan) {
    (void)plan;
    return ACL_SUCCESS;
}

/* Each transform has a workspace of its own, so the wheel gives none. */
EXPORTED(asdFftGetWorkspaceSize, FftPlan *plan, size_t *size) {
    (void)plan;
    *size = 0;
    return ACL_SUCCESS;
}

EXPORTED(asdFftSetWorkspace, FftPlan *plan, void *workspace) {
    (void)plan, (void)workspace;
    return ACL_SUCCESS;
}

EXPORTED(asdFftSetStream, FftPlan *plan, aclrtStream stream) {
    Turn *turn = malloc(sizeof *turn);
    if (turn == NULL) {
        return ACL_ERROR_BAD_ALLOC;
    }
    *turn = (Turn){NULL, stream, pthread_self(), current_device()};
    pthread_mutex_lock(&plan->lock);
    Turn **link = &plan->turns;
    while (*link != NULL) {
        link = &(*link)->next;
    }
    *link = turn;
    unlock(plan);
    return ACL_SUCCESS;
}

/* This thread's latest, or else this device's oldest. */
static Turn *take_turn(FftPlan *plan) {
    int32_t device = current_device();
    Turn **found = NULL;
    pthread_mutex_lock(&plan->lock);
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
    unlock(plan);
    return turn;
}

/* The wheel makes both descriptors for this call, and never destroys them. */
static Status transform(FftPlan *plan, const aclTensor *in, const aclTensor *out) {
    bool is_inverse = plan->is_inverse;
    Turn *turn = take_turn(plan);
    Status status = turn != NULL ? pyacl_private_fft(in, out, is_inverse, turn->stream)
                                 : ACL_ERROR_INVALID_PARAM;
    free(turn);
    aclDestroyTensor(in);
    aclDestroyTensor(out);
    return status;
}

#define TRANSFORM(kind)                                                                    \
    EXPORTED(asdFftExec##kind, FftPlan *plan, const aclTensor *in, const aclTensor *out) { \
        return transform(plan, in, out);                                                   \
    }

TRANSFORM(C2C)
TRANSFORM(R2C)
TRANSFORM(C2R)
