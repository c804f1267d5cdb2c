/* A library to preload, which stands between the runtime and everything that it can run out of:
 * the heap, mappings and threads. It refuses requests on demand, and counts what is held.
 *
 * A request is the runtime's if libascendcl.so makes it, or if anything makes it during a call or
 * on one of the runtime's threads. So libc's own requests, as in fopen or tsearch, count too. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef struct Ledger {
    atomic_long requests, refusals;
    atomic_long blocks, mapped_bytes, threads; /* held now */
} Ledger;

/* Shared with forked children, so that it outlives them. */
extern Ledger *famine_ledger;

/* Above 0 during a call. */
extern _Thread_local int famine_depth __attribute__((tls_model("initial-exec")));

/* Finds libascendcl.so, which must be loaded. */
void famine_watch_library(void);

/* Refuses the `nth` request from now, and if it is `lasting` all later ones. Zero refuses none. */
void famine_begin(long nth, bool lasting);

/* What follows is in sweep.c, for the wrappers that test_programs.py writes. */

/* The latest failure's message. Unlike the runtime's, it can be read twice. */
const char *sweep_message(void);

/* Whether `call` was starved and is to be made again. Ends the process if it failed badly. */
bool sweep_should_retry(const char *call, bool was_starved, long refusals_before);
