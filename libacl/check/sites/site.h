/* Where the program is: its C and Python stacks, kept once and named by a number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Equal stacks give equal numbers. 0 is "not known". */
typedef uint32_t CallSite;

/* Once, before any other call here. */
void sites_start(void);

/* To be held across a fork. No other lock of ours is taken under it. */
void sites_lock(void);
void sites_unlock(void);
bool sites_are_locked_here(void);

/* The calling thread's stacks, less this library's own frames. Never takes Python's lock, so it may
 * be called under any of ours, and in a signal handler for a fault in the program's code. */
CallSite site_capture(void);

/* The same for the making or the end of a handle. A framework does several for each operator, so
 * for its calls Python's code is known by its addresses alone. */
CallSite site_capture_for_handle(void);

/* The same without the machine stack, which is the slow part. */
CallSite site_capture_python(void);

/* Whether a number from outside is a site. */
bool site_exists(CallSite site);

/* This thread now works for `site`, or with 0 for itself: its captures get that site's origins, and
 * its Python stack if the thread has none. Gives the former one. */
CallSite site_adopt(CallSite site);

/* A site to adopt during a step of a backward pass. `step` may be null, and the others 0. */
CallSite site_of_step(const char *step, CallSite forward, CallSite backward);

/* A captured call, as `replay` runs it. */
CallSite site_replayed(CallSite captured, CallSite replay);

/* For the fault handler to call first. If this thread was reading a stack, it does not return: the
 * capture goes on without the rest of that stack. */
void site_escape_fault(void);

bool site_has_python(CallSite site);

/* {"native": [{"module": path, "offset": n}...], "python": [{"file", "line", "function"}...]},
 * innermost first. An offset is inside the calling or faulting instruction, as addr2line takes it.
 * Where they are known, "step" is a name, and "forward", "backward" and "replay" are sites. */
void site_write_json(FILE *file, CallSite site);
