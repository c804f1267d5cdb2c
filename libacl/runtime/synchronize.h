/* The program's waits for streams. These take the runtime's lock, and report the failures of what
 * they waited for. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/state.h"

Status stream_synchronize(aclrtStream handle, Deadline deadline);
Status stream_synchronize_device(Deadline deadline);

/* How many of those the process has begun. Work that leaves the number as it was can be captured.
 * Only torch_npu's adapter calls the second. */
uint64_t stream_synchronize_count(void);
__attribute__((visibility("default"))) uint64_t pyacl_private_count_waits(void);

/* Unless it `reports`, it only peeks at failures, which stay untold. */
Status stream_query_status(aclrtStream stream, bool reports, aclrtStreamStatus *status);

/* As pyaclSkipKnownFaults. */
void stream_skip_known_faults(bool skips);
