/* What a user's check or kernel is called with. */
#pragma once

#include "exec/custom/custom.h"

/* The kernel's step. Its pointers lead into the plan's arena. */
typedef struct Binder {
    CustomOperator *custom;
    int64_t workspace_size;
    Place workspace;
    struct {
        pyaclArgument shown; /* all but a tensor's address */
        Tensor *tensor;      /* null for an attribute, and if it is absent */
    } arguments[];
} Binder;

/* One run of a check or a kernel. It lives on that thread's stack. */
typedef struct Call {
    Object object;
    const Binder *binder;
    pyaclArgument arguments[CUSTOM_MAX_ARGUMENTS];

    Plan *plan; /* a check's */
    int64_t workspace_size;

    void *workspace; /* a kernel's */
    Object *launch;

    atomic_bool has_failed;
    char failure[MESSAGE_CAPACITY];
    Cause cause;
} Call;

extern const pyaclArgument absent_argument;

/* With no address. It points into `tensor`. */
pyaclArgument show_tensor(const Tensor *tensor);

/* Runs the user's function, and makes its failure this thread's. */
Status call_invoke(Call *call, pyaclOperatorFunction function);

/* Keeps `text` and `cause` if this is the call's first failure, and gives the status for its phase.
 */
Status call_fail(Call *call, const char *text, Cause cause);

/* Whether this thread is inside a user's check or kernel. */
bool custom_is_running_here(void);
