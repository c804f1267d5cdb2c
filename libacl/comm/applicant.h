/* A rank that is joining, and why it may stop trying. */
#pragma once

#include "comm/communicator.h"

typedef struct Applicant {
    int rank, size;
    int device;          /* as the host numbers them */
    int execute_seconds; /* above 0, it replaces the environment's */
    IsCancelled *is_cancelled;
} Applicant;

/* For the checker. */
Party applicant_party(const Applicant *applicant);

typedef struct Attempt {
    const Applicant *applicant;
    int seconds;
    int64_t deadline;

    /* For a sub-communicator: its parent, and the number there of each of its ranks. */
    const Communicator *parent;
    const uint32_t *parent_ranks;
} Attempt;

Status attempt_begin(Attempt *attempt, const Applicant *applicant);

/* Whether it is interrupted, or has waited too long for the ranks that are marked. */
bool attempt_is_over(const Attempt *attempt, const bool *is_missing, Verdict *verdict);
