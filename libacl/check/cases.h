/* The part of judging one piece of work that takes its turn in the journal: which bytes it finds
 * and leaves written, and the conflicts in which indices decide. */
#pragma once

#include "check/findings.h"
#include "check/order/history.h"

typedef struct Conflict {
    Finding finding;
    bool overtakes;    /* the earlier access is still in a framework's launch queue */
    SharedCause cause; /* of a suspicion, if a wait was already missing */
} Conflict;

/* All of these take a null case, which is what there is when memory is out. */
Case *case_open(const Accesses *accesses, bool is_late);

/* The access `item` has this caller and stream. `histories` are those that get what it reads and
 * writes. */
void case_set_touch(Case *own, int64_t item, Touch touch);
void case_set_history(Case *own, int64_t item, bool writes, History *history);

/* It has a finding already, and gets none about its values. */
void case_excuse(Case *own, int64_t item);

/* The host will use the value that it copies from there. */
void case_take_value(Case *own, int64_t item);

/* The conflict holds if the access and `other` really have a byte in common. Only what `other`
 * stands for after `since` counts. */
void case_suspect(Case *own, int64_t item, const Conflict *conflict, const Pending *other,
                  Time since);

/* Hands it to the journal. With named accesses, it waits there for check_performed. The work is at
 * `time` in its stream, where all up to `over` is known to be over. */
void case_file(Case *own, Accesses *accesses, Time time, Time over);

/* `place` is empty, or says where the two meet. */
void report_conflict(const Conflict *conflict, const char *place);

static inline bool uses_write(unsigned uses) {
    return (uses & (USE_WRITE | USE_SCRATCH)) != 0;
}
