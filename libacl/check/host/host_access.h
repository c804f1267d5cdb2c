/* What a fault at a protected page means. These take the checker's lock. */
#pragma once

#include "check/state.h"

typedef enum Verdict {
    NOT_OURS,
    GO_ON,     /* the page is open, and anything wrong is reported */
    STEP_ONCE, /* the same, but other bytes of the page are in use: call host_access_done soon */
} Verdict;

bool host_access_is_ours(uintptr_t address);
Verdict host_access_judge(uintptr_t address, bool writes);

void host_access_done(void);

/* Where the system can reach these bytes, whatever their protection. */
void *host_access_bypass(void *buffer, size_t size);

/* The system has read or written them for the program. */
void host_access_judge_bytes(const void *buffer, size_t size, bool writes);
