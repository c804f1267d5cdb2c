/* The sends and receives that a thread keeps back between HcclGroupStart and HcclGroupEnd. */
#pragma once

#include "exec/collectives/call.h"

void group_start(void);
Status group_end(void);

/* As calls_queue for sends and receives, except that this thread's open group keeps them back. */
Status group_keep_or_queue(const Call *calls, size_t count, aclrtStream stream);
