/* Closing streams and contexts, which waits for their work and reports its failures. */
#pragma once

#include "base/status.h"

/* These take the runtime's lock. */

Status stream_destroy(aclrtStream handle, bool force);
Status device_reset(int32_t device);
Status context_destroy(aclrtContext handle);

/* These need it. */

/* A null context means every context. */
Status streams_require_outside_callback(aclrtContext context);

/* Fails with what nobody has been told of, once they are closed. */
Status contexts_close_all(void);
