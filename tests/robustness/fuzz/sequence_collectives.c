/* Steps on communicators. Each has one rank, so no call waits for one that may never be made. */
#include "hccl/hccl.h"
#include "sequence.h"

static void exchange_with_itself(void *from, void *to, uint64_t count, HcclDataType type) {
    HcclComm comm = pick(COMMS);
    HcclSendRecvItem items[] = {{HCCL_SEND, from, count, type, 0},
                                {HCCL_RECV, to, take(8) < 7 ? count : 1, type, 0}};
    bool is_grouped = take(2) && NOTE(HcclGroupStart()) == HCCL_SUCCESS;
    for (int batches = 1 + take(2); batches > 0; batches--) {
        NOTE(HcclBatchSendRecv(items, 2, comm, pick(STREAMS)));
    }
    if (is_grouped) {
        if (take(4) == 0) {
            NOTE(HcclCommDestroy(comm));
        }
        NOTE(HcclGroupEnd());
    }
}

void collective_step(void) {
    HcclComm comm = pick(COMMS);
    aclrtStream stream = pick(STREAMS);
    void *x = pick(MEMORY), *y = (void *)((uintptr_t)pick(MEMORY) + (size_t)take(3));
    uint64_t count = take_size() / 8, other = take(4) < 3 ? count : take_size();
    uint64_t at = take(4) < 3 ? 0 : take_size();
    HcclDataType type = take(17);
    HcclReduceOp op = take(5);
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    HcclResult result;
    // clang-format off
    switch (take(16)) {
    case 0: NOTE(HcclCommDestroy(comm)); break;
    case 1: NOTE(HcclGetCommAsyncError(comm, &result)); break;
    case 2: MAKE(COMMS, HcclCreateSubCommConfig(&comm, 1, &(uint32_t){0}, at, 0, &config, &made)); break;
    case 3: case 4: NOTE(HcclAllReduce(x, y, count, type, op, comm, stream)); break;
    case 5: NOTE(HcclBroadcast(x, count, type, (uint32_t)take(2), comm, stream)); break;
    case 6: NOTE(HcclAllGatherV(x, count, y, &other, &at, type, comm, stream)); break;
    case 7: NOTE(HcclReduceScatterV(x, &count, &at, y, other, type, op, comm, stream)); break;
    case 8: NOTE(HcclAlltoAllV(x, &count, &at, type, y, &other, &at, type, comm, stream)); break;
    case 9: case 10: NOTE(HcclBarrier(comm, stream)); break;
    case 11: case 12: exchange_with_itself(x, y, count, type); break;
    default: MAKE(COMMS, HcclCommInitAll(1, &(int32_t){take(8) / 7}, &made));
    }
    // clang-format on
}
