/* Each allocation of a communicator and its calls. One rank's call may fail and be made again while
 * the other's work waits. */
#include "../../runtime/c/harness.h"
#include "famine.h"
#include "hccl/hccl.h"

enum { RANKS = 2, ITEMS = 6 };

static HcclComm comms[RANKS];
static aclrtStream streams[RANKS][2];
static char *memory[RANKS];

/* An end that fails has closed the group, so all of it is made again. */
static void swap_in_a_group(uint32_t rank) {
    HcclSendRecvItem items[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        items[i] =
            (HcclSendRecvItem){HCCL_RECV, memory[rank] + i, 1, HCCL_DATA_TYPE_INT8, 1 - rank};
    }
    HcclResult result;
    long refusals;
    do {
        OK(HcclGroupStart());
        for (int i = 0; i < ITEMS; i++) {
            OK(HcclSend(memory[rank], 1, HCCL_DATA_TYPE_INT8, 1 - rank, comms[rank],
                        streams[rank][1]));
        }
        OK(HcclBatchSendRecv(items, ITEMS, comms[rank], streams[rank][1]));
        refusals = famine_ledger->refusals;
        result = HcclGroupEnd();
    } while (sweep_should_retry("HcclGroupEnd", result == HCCL_E_MEMORY, refusals));
    OK(result);
}

static void join_alone(void) {
    HcclRootInfo info;
    HcclCommConfig config;
    HcclComm whole = NULL, part = NULL;
    HcclCommConfigInit(&config);
    OK(HcclGetRootInfo(&info));
    OK(HcclCommInitRootInfo(1, &info, 0, &whole));
    OK(HcclCreateSubCommConfig(&whole, 1, &(uint32_t){0}, 1, 0, &config, &part));
    OK(HcclCommDestroy(whole));
    OK(HcclCommDestroy(part));
}

CASE(everything) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    OK(aclInit(NULL));
    OK(HcclCommInitAll(RANKS, (int32_t[]){0, 1}, comms));
    for (int rank = 0; rank < RANKS; rank++) {
        OK(aclrtSetDevice(rank));
        streams[rank][0] = new_stream();
        streams[rank][1] = new_stream();
        memory[rank] = device_zeros(2 * (size_t)ITEMS);
        OK(aclrtMemset(memory[rank], 2 * (size_t)ITEMS, rank + 1, 2 * (size_t)ITEMS));
    }
    for (int rank = 0; rank < RANKS; rank++) {
        char *sum = memory[rank] + ITEMS;
        OK(aclrtSetDevice(rank));
        OK(HcclBarrier(comms[rank], streams[rank][0]));
        OK(HcclAllReduce(sum + 1, sum, 2, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM, comms[rank],
                         streams[rank][1]));
        swap_in_a_group((uint32_t)rank);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        OK(aclrtSetDevice(rank));
        OK(aclrtSynchronizeDevice());
        IS(2 - rank, peek(memory[rank] + ITEMS - 1));
        IS(3, peek(memory[rank] + ITEMS));
        OK(HcclCommDestroy(comms[rank]));
        OK(aclrtFree(memory[rank]));
        OK(aclrtDestroyStream(streams[rank][0]));
        OK(aclrtDestroyStream(streams[rank][1]));
    }
    join_alone();
    OK(aclFinalize());
}
