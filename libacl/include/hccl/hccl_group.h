/* Sends and receives that go on together. PyTorch looks for these in libhcomm.so. */
#ifndef PYACL_HCCL_GROUP_H
#define PYACL_HCCL_GROUP_H

#include "hccl/hccl_types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Until the matching HcclGroupEnd, this thread's sends and receives are kept back. Collectives are
 * queued at once, as always. Groups may nest. */
HcclResult HcclGroupStart(void);

/* The outermost one queues what was kept back, as one task for each stream. If an event was
 * recorded on such a stream meanwhile, it also waits for that task, which the event could not. */
HcclResult HcclGroupEnd(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
