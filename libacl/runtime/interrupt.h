/* Waits on the program's behalf, which a check that the thread has set can cut short. */
#pragma once

#include "pyacl/pyacl.h"
#include "runtime/state.h"

/* One thread's. A zeroed one never interrupts. */
typedef struct Interrupter {
    pyaclInterruptCheck check;
    void *data;
    Deadline ask_at; /* 0 until the first wait */
    bool has_fired;
} Interrupter;

void interrupter_set(pyaclInterruptCheck check, void *data);

/* The check that stands while no other is set. It is asked only after a SIGINT. */
void interrupter_set_for_sigint(pyaclInterruptCheck check, void *data);

/* Around the user's code, whose own calls are not the ones that the check was set for. */
Interrupter interrupter_suspend(void);
void interrupter_resume(const Interrupter *suspended);

bool interrupter_has_fired(void);

/* Whether this thread can do work of this cost, and still ask its check in time. */
bool interrupter_has_time_for(int64_t cost);

/* As signal_wait, but also false once the check has fired. */
bool signal_wait_interruptibly(Signal *signal, Deadline deadline, Patience patience);

/* For a wait that sleeps in short stretches of its own. Asks the check if that is due, which gives
 * up the runtime's lock, and says whether it has fired. */
bool interrupter_poll(void);

/* Gives up the runtime's lock for a millisecond. Fails once the check has fired. */
Status interruptible_nap(void);

#define INTERRUPTED(status) FAIL(status, "the wait was interrupted; call again to go on waiting")
