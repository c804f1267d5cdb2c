/* The end of the process: work that is still queued, and failures that nobody was told of. Such a
 * failure goes to standard error, and turns an exit status of 0 into 1. */
#pragma once

#include "base/status.h"

/* As pyaclFinishAtExit. It takes the runtime's lock. */
Status exit_finish_work(bool drops);

/* Whether that is waiting for work, in a program that ran to its end. It needs the lock. */
bool exit_is_waiting(void);

/* As pyaclNoteFailedProgram. */
void exit_note_failure(void);
