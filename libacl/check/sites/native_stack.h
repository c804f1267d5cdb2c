/* The calling thread's machine stack. Under the sites' lock. */
#pragma once

#include "check/sites/intern.h"

enum { MAX_NATIVE_FRAMES = 6 };

typedef struct NativeStack {
    uint64_t offsets[MAX_NATIVE_FRAMES];
    Interned modules[MAX_NATIVE_FRAMES]; /* paths */
    uint64_t count;
} NativeStack;

/* Fills a zeroed `stack` with the program's frames, as far as Python's interpreter or a
 * framework's first. In a signal handler it starts at the interrupted instruction. */
void native_stack_capture(NativeStack *stack);

/* Whether a framework called the runtime itself. */
bool native_stack_is_frameworks(const NativeStack *stack);
