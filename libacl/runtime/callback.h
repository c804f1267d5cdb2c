/* Host callbacks, which a stream hands to a thread of the program's own. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/stream.h"

/* These take the runtime's lock. */

Status callback_subscribe(uint64_t thread, aclrtStream handle);
Status callback_unsubscribe(uint64_t thread, aclrtStream handle);
Status callback_launch(aclrtCallback function, void *data, bool blocks, aclrtStream handle);

/* Runs one callback that is due on this thread. */
Status callback_process(Deadline deadline);

/* These need it. */

/* Ends the stream's subscription. If its work is being dropped, its callbacks are too. */
void callbacks_begin_closing(Stream *stream);

/* Once the stream is drained: waits until its callbacks are all taken or cancelled. */
void callbacks_finish_closing(Stream *stream);
