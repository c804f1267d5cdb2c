/* Failures of queued work, on their way to the program.
 *
 * One failure is shared by the stream that met it, the records and streams that come after it, and
 * the memory that it left invalid. Nothing here takes a lock: whoever owns a set guards it. */
#pragma once

#include "base/handles.h"

typedef enum FailureKind {
    FAILURE_FAULT,       /* the work itself failed */
    FAILURE_CONSEQUENCE, /* it needed a result that other work never gave */
    FAILURE_DROP,        /* it was cancelled */
} FailureKind;

typedef struct Failure {
    Object object;
    FailureKind kind;
    bool is_joint;         /* of work that it shared with other ranks */
    _Atomic uint64_t told; /* a bit for each device on which a call has reported it */
    Fault fault;
} Failure;

/* Never null: with no memory left, it is a failure that says so. */
Failure *failure_create(FailureKind kind, Status status, const char *message);

void failure_tell(Failure *failure, int device);

/* The program has learned in another way that joint work has failed. */
void failure_tell_joint(void);

/* Whether there is any, anywhere. */
bool failures_exist(void);

enum { MAX_FAILURES = 4 };

/* In order. It keeps the first few and the last, and of consequences only the last. Zeroed, it is
 * empty. */
typedef struct Failures {
    int count;
    bool omits_some;
    Failure *items[MAX_FAILURES];
} Failures;

#define ANY_DEVICE UINT64_MAX

void failures_add(Failures *set, Failure *failure);

/* Adds those of `other` that were told on none of `devices`, which has a bit for each. */
void failures_merge(Failures *set, const Failures *other, uint64_t devices);

void failures_forget_told(Failures *set);
void failures_clear(Failures *set);

/* Forgets those that were told. Once a joint one has been, so go other joint ones and consequences,
 * which then count as told. */
void failures_forget_known(Failures *set, int device);

/* Fails with the first one's status and every one's message, unless the set is empty. */
Status failures_describe(const Failures *set);

/* The same, for a call whose status the program gets. */
Status failures_report(const Failures *set, int device);
Status failures_report_and_clear(Failures *set, int device);

/* Describes only those that nobody has been told of. */
Status failures_peek(const Failures *set);
