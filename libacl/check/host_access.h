/* What a fault at a protected page means. These take the checker's lock. */
#pragma once

#include "check/state.h"

typedef enum Verdict {
    NOT_OURS,
    GO_ON,     /* the page is open, and anything wrong is reported */
    STEP_ONCE, /* the same, but other bytes of the page are in use: call host_access_done soon */
} Verdict;

Verdict host_access_judge(uintptr_t address, bool writes);

void host_access_done(void);
