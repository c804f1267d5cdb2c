/* Interrupting waits, looking at a stream, and the last wait of a process. */
#include "pyacl/pyacl.h"
#include "runtime/entry.h"
#include "runtime/exit.h"
#include "runtime/interrupt.h"
#include "runtime/synchronize.h"

void pyaclSetInterruptCheck(pyaclInterruptCheck check, void *data) {
    interrupter_set(check, data);
}

void pyaclSetSigintCheck(pyaclInterruptCheck check, void *data) {
    interrupter_set_for_sigint(check, data);
}

aclError pyaclPeekStream(aclrtStream stream, aclrtStreamStatus *status) {
    ENTER_RUNTIME();
    REQUIRE(status);
    return stream_query_status(stream, false, status);
}

void pyaclNoteFailedProgram(void) {
    exit_note_failure();
}

aclError pyaclFinishAtExit(bool drop) {
    set_current_call(__func__); /* a process that never used the library starts no tool now */
    return runtime_phase == PHASE_RUNNING ? exit_finish_work(drop) : ACL_SUCCESS;
}
