/* Collectives, sends and receives among devices. Link with -lhccl.
 *
 * A call that takes a stream queues its work there and returns. Counts and displacements are in
 * elements. Every rank must make the same collectives on a communicator, in the same order. If the
 * ranks disagree, or one is lost, the work fails on all of them, and so does any later work of that
 * communicator. A synchronise reports it. */
#ifndef PYACL_HCCL_H
#define PYACL_HCCL_H

#include "acl/acl.h"
#include "hccl/hccl_group.h"
#include "hccl/hccl_hints.h"
#include "hccl/hccl_types.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Communicators */

/* One rank calls this, and the program carries the result to the others. */
HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo);

/* Joins as `rank`, with this thread's device, which no other rank may have. Waits until all have
 * joined, for up to HCCL_CONNECT_TIMEOUT seconds. */
HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                HcclComm *comm);

/* The same, with a configuration. */
HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                      const HcclCommConfig *config, HcclComm *comm);

/* Makes every rank of a communicator in this process: rank i is on `devices[i]`. */
HcclResult HcclCommInitAll(uint32_t ndev, const int32_t *devices, HcclComm *comms);

/* Makes a communicator of some ranks of `*comm`, in the order of `rankIds`. Only those ranks call
 * it, with the same list and `subCommId`. `subCommRankId` is the caller's place in the list. */
HcclResult HcclCreateSubCommConfig(const HcclComm *comm, uint32_t rankNum, const uint32_t *rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   const HcclCommConfig *config, HcclComm *subComm);

/* Does not wait. Queued work still runs, but fails if it waits 10 seconds for another rank. After
 * that work, the other ranks see that this one has left. */
HcclResult HcclCommDestroy(HcclComm comm);

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize);
HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank);

/* The configured name, or one that all ranks share. It needs COMM_NAME_MAX_LENGTH bytes. */
HcclResult HcclGetCommName(HcclComm comm, char *commName);

/* HCCL_SUCCESS, or why the communicator no longer works; aclGetRecentErrMsg then says more. */
HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError);

/* Goes on after a pause, which needs nothing here. One that no longer works cannot be revived: the
 * call then fails with its reason, and the ranks must make a new one. */
HcclResult HcclCommResume(HcclComm comm);

const char *HcclGetErrorString(HcclResult code);

/* The features whose HcclCommConfigCapability is below the answer are present. */
uint32_t HcclGetCommConfigCapability(void);

/* A hint: results are always deterministic. */
HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue);

static inline void HcclCommConfigInit(HcclCommConfig *config) {
    memset(config, 0, sizeof *config);
    config->size = sizeof *config;
}

/* Collectives. The two buffers may overlap in any way. */

/* Each rank gets the reduction of all the ranks' buffers, with the same bits. */
HcclResult HcclAllReduce(const void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream);

/* Only `root` gets it. The other ranks' `recvBuf` is not used. */
HcclResult HcclReduce(const void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream);

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream);

/* Each rank gets all the ranks' `sendCount` elements, in the order of the ranks. */
HcclResult HcclAllGather(const void *sendBuf, void *recvBuf, uint64_t sendCount,
                         HcclDataType dataType, HcclComm comm, aclrtStream stream);

/* The same, where rank i gives `recvCounts[i]` elements, which go to `recvDispls[i]`. Here and
 * below, counts and displacements are arrays of uint64_t with an entry for each rank. */
HcclResult HcclAllGatherV(const void *sendBuf, uint64_t sendCount, void *recvBuf,
                          const void *recvCounts, const void *recvDispls, HcclDataType dataType,
                          HcclComm comm, aclrtStream stream);

/* `sendBuf` has `recvCount` elements for each rank, and rank i gets the reduction of those for i.
 */
HcclResult HcclReduceScatter(const void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream);

/* The same, where the elements for rank i are `sendCounts[i]` from `sendDispls[i]`. */
HcclResult HcclReduceScatterV(const void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream);

/* The root's `sendBuf` has `recvCount` elements for each rank. The others' is not used. */
HcclResult HcclScatter(const void *sendBuf, void *recvBuf, uint64_t recvCount,
                       HcclDataType dataType, uint32_t root, HcclComm comm, aclrtStream stream);

/* Each rank has `sendCount` elements for each rank. The two counts are equal, as are the types. */
HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream);

/* The same, with a count and a displacement for each rank on both sides. */
HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sendDispls,
                         HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                         const void *recvDispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream);

/* The stream's later work waits until every rank's stream has come to this call. */
HcclResult HcclBarrier(HcclComm comm, aclrtStream stream);

/* Sends and receives. Between two ranks they pair up in the order of the calls, and each holds its
 * stream until the other has begun. */

HcclResult HcclSend(const void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream);

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream);

/* The items go on together, so two ranks may each list a send before a receive. What is sent is
 * what the buffer held before the batch. */
HcclResult HcclBatchSendRecv(const HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
