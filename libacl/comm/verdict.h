/* Why a communicator no longer works. The first rank to find a reason tells all the others. */
#pragma once

#include "base/status.h"
#include "check/mismatch.h"
#include "hccl/hccl_types.h"

typedef enum VerdictKind {
    VERDICT_NONE,
    VERDICT_MISMATCH,      /* the ranks asked for different things */
    VERDICT_LOST,          /* a rank died, left, or did not do its part */
    VERDICT_TIMED_OUT,     /* in an operation */
    VERDICT_NOT_CONNECTED, /* timed out while joining */
    VERDICT_KINDS,
} VerdictKind;

/* Its text fits in a message, behind the name of a call. */
typedef struct Verdict {
    uint32_t kind;
    char text[MESSAGE_CAPACITY - 128];
    Mistake mistake; /* of a mismatch, for the checker */
} Verdict;

void verdict_begin(Verdict *verdict, VerdictKind kind);

/* What does not fit is replaced by "...". */
void verdict_add(Verdict *verdict, const char *format, ...) PRINTF_LIKE(2);

/* Adds "rank 3" or "ranks 0, 2-5": those of the first `count` that are marked. Gives how many. */
int verdict_add_ranks(Verdict *verdict, const bool *is_marked, int count);

/* Adds ranks to those that asked for the same from the same line, or else as a new party if there
 * is room. */
void verdict_add_party(Verdict *verdict, const Party *party);

/* Copies one that another process wrote, and makes a known kind and one line of text of it. */
void verdict_receive(Verdict *verdict, const Verdict *foreign);

/* Each makes the text this thread's message: for a call of hccl.h, and for queued work. Each
 * tells the checker of a mismatch. */
HcclResult verdict_raise(const Verdict *verdict);
Status verdict_raise_as_fault(const Verdict *verdict);
