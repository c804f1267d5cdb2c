/* The program's waits for streams. These take the runtime's lock, and report the failures of what
 * they waited for. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/state.h"

Status stream_synchronize(aclrtStream handle, Deadline deadline);
Status stream_synchronize_device(Deadline deadline);

/* Unless it `reports`, it only peeks at failures, which stay untold. */
Status stream_query_status(aclrtStream stream, bool reports, aclrtStreamStatus *status);

/* As pyaclSkipKnownFaults. */
void stream_skip_known_faults(bool skips);
