#include "runtime/profiling.h"
#include "runtime/entry.h"

aclError pyacl_private_record(const char *path, int clock) {
    ENTER();
    REQUIRE(path);
    return profiling_start(path, clock);
}

void pyacl_private_end_recording(void) {
    profiling_stop();
}

uint64_t pyacl_private_recorded_devices(void) {
    return profiling_devices();
}

aclError pyacl_private_record_mark(aclrtStream stream, uint64_t number) {
    ENTER_RUNTIME();
    return profiling_mark(stream, number);
}

void pyacl_private_record_handover(const void *work, bool is_taken) {
    profiling_handover(work, is_taken);
}
