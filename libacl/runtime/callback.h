/* Host callbacks, which a stream hands to a thread of the program's own. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/stream.h"

/* These take the runtime's lock. */

Status callback_launch(aclrtCallback function, void *data, bool blocks, aclrtStream handle);

/* Runs one callback that is due on this thread. */
Status callback_process(Deadline deadline);
