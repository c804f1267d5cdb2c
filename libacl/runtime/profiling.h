/* What a framework's profiler asks of the runtime. Only torch_npu's adapter calls the exported
 * functions, and pyacl/clients/torch_npu/profiling/recording.py reads what they write. */
#pragma once

#include "base/status.h"

#pragma GCC visibility push(default)

/* Records the timeline in a new file, with the times of `clock`. One recording at a time. */
aclError pyacl_private_record(const char *path, int clock);
void pyacl_private_end_recording(void);

/* A bit for each device that has been given work since the recording began. */
uint64_t pyacl_private_recorded_devices(void);

/* Records when the stream reaches this point, under `number`. A capturing stream is left alone. */
aclError pyacl_private_record_mark(aclrtStream stream, uint64_t number);

/* This thread hands `work` to another, or takes it over to launch it. */
void pyacl_private_record_handover(const void *work, bool is_taken);

#pragma GCC visibility pop

Status profiling_start(const char *path, int clock);
void profiling_stop(void);
uint64_t profiling_devices(void);
Status profiling_mark(aclrtStream handle, uint64_t number);
void profiling_handover(const void *work, bool is_taken);
