/* Calls that prepare a chip's memory and network cards for a communicator. Collectives here take
 * any device memory as it is, so these check their arguments, wait for no rank, and keep nothing.
 */
#ifndef PYACL_HCCL_HINTS_H
#define PYACL_HCCL_HINTS_H

#include "acl/acl.h"
#include "hccl/hccl_types.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A hint: collectives will use this reserved range. */
HcclResult HcclCommSetMemoryRange(HcclComm comm, void *virPtr, size_t size, size_t alignment,
                                  uint64_t flags);
HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void *virPtr);

/* A hint: this part of such a range has been mapped. */
HcclResult HcclCommActivateCommMemory(HcclComm comm, void *virPtr, size_t size, size_t offset,
                                      aclrtDrvMemHandle handle, uint64_t flags);
HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void *virPtr);

/* A hint: other ranks' device kernels may write to this memory. No such kernel runs here. */
HcclResult HcclCommRegister(HcclComm comm, void *addr, uint64_t size, void **window, uint32_t flag);
HcclResult HcclCommDeregister(HcclComm comm, void *window);

/* A hint: those ranks' kernels are the ones that will. */
HcclResult HcclCommExchangeMem(HcclComm comm, void *window, const uint32_t *peerRanks,
                               uint32_t peerRankNum);

/* A hint: whether each of these ranks should use its device's spare network card. */
HcclResult HcclCommWorkingDevNicSet(HcclComm comm, const uint32_t *ranks, const bool *useBackup,
                                    uint32_t nRanks);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
