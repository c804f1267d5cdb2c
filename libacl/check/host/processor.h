/* What the handlers of faults and traps need from the processor. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

/* qemu-user before version 9 gives a handler a stack that is not aligned. */
#if defined(__x86_64__)
#define SIGNAL_HANDLER __attribute__((force_align_arg_pointer))
#else
#define SIGNAL_HANDLER
#endif

bool fault_is_write(const ucontext_t *context);

/* Asks for a SIGTRAP once the faulting instruction has run. On arm64 a few cannot have one. */
void step_begin(ucontext_t *context);

/* At a trap: whether it is such a one. If so, the program will go on from the next instruction. */
bool step_end(ucontext_t *context);

/* At a fault, before anything else reads `context`: a stepped instruction may have faulted again.
 */
void step_interrupt(ucontext_t *context);
