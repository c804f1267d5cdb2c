/* Slices of a table that are named by number. A slot counts the table's first axes in row-major
 * order, and its slice is what the other axes hold. The work is that of the slices moved. */
#pragma once

#include "plan/plan.h"

enum { NO_SLOT = -1 }; /* padding, for which nothing moves */

/* How an index of the shape [sequences, runs] places tokens: an entry says where a run starts. */
typedef struct Runs {
    const Tensor *starts;
    int64_t tokens;       /* of a sequence */
    int64_t run;          /* the tokens of a run; a sequence's last may be shorter */
    int64_t length;       /* the slots that a start counts */
    bool is_per_sequence; /* each sequence has that many of its own */
    bool starts_blocks;   /* a start is rounded down to a multiple of `run` */
    bool may_pad;         /* a start of -1 is padding */
} Runs;

/* `slots` is [sequences, tokens]. A run that does not fit is a fault. */
Status plan_run_slots(Plan *plan, const Runs *runs, Tensor *slots);

/* A vector of the entries of `index`, each of which is -1 or a slot below `length`. */
Status plan_checked_slots(Plan *plan, const Tensor *index, int64_t length, Tensor *slots);

/* `slots` is contiguous, int64 and checked. `values` has its shape followed by a slice's. Of the
 * values for one slot, the last stays. */
Status plan_put_slots(Plan *plan, const Tensor *table, int slot_axes, const Tensor *slots,
                      const Tensor *values);

/* The reverse, for `values` of the table's type. */
Status plan_take_slots(Plan *plan, const Tensor *table, int slot_axes, const Tensor *slots,
                       const Tensor *values);
