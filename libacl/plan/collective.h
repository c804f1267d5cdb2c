/* Steps that a plan takes together with the other ranks of a communicator.
 *
 * Every rank must append the same collectives in the same order, or all of them fail as they run.
 * None is ever left out, even if it is empty. If an earlier step fails, the other ranks are told.
 * A collective cannot be one of several siblings. */
#pragma once

#include "plan/plan.h"

/* A communicator, as a plan sees it. */
typedef struct Group {
    int rank, size;
    void *handle;      /* the executor's own, as is the next */
    StepFunction *run; /* of its collectives, whose parameters are a Collective */
} Group;

typedef enum CollectiveKind {
    COLLECTIVE_SUM,         /* every rank gets the sum of what all send */
    COLLECTIVE_SUM_SCATTER, /* rank r gets the r-th part of that sum */
    COLLECTIVE_GATHER,      /* every rank gets what all send, in their order */
    COLLECTIVE_ALL_TO_ALL,  /* the r-th part of what is sent goes to rank r */
    COLLECTIVE_BARRIER,
} CollectiveKind;

/* A contiguous tensor's elements. */
typedef struct Span {
    Place place;
    int64_t count;

    /* Null if its parts are equal. Or the elements for each rank, in the plan's arena. */
    const int64_t *counts;
} Span;

typedef struct Collective {
    void *group; /* its handle */
    CollectiveKind kind;
    DType dtype;
    int64_t width; /* of a row, on which the ranks must agree too */
    Span sent, received;
} Collective;

/* The current device's communicator of that name. `argument` is for messages. */
Status plan_group(Plan *plan, const char *name, const char *argument, Group *group);

/* `sent` and `received` are contiguous and of one type, and have the counts that `kind` implies.
 * They share no memory, except that a sum may be made in place. A barrier has neither. */
Status plan_collective(Plan *plan, const Group *group, CollectiveKind kind, const Tensor *sent,
                       const Tensor *received);

/* An all-to-all between such matrices, with the rows for each rank and from each rank. */
Status plan_uneven_all_to_all(Plan *plan, const Group *group, const Tensor *sent,
                              const int64_t *sent_rows, const Tensor *received,
                              const int64_t *received_rows);
