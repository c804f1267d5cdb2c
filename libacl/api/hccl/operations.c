/* Collectives, sends, receives and their groups. */
#include "base/alloc.h"
#include "comm/exchange.h"
#include "exec/collectives/group.h"
#include "exec/collectives/result.h"
#include "exec/collectives/task.h"
#include "exec/guards.h"
#include "hccl/hccl.h"
#include "runtime/entry.h"

#include <inttypes.h>

enum { MAX_BATCH = 1 << 16 };

/* No allocation is as large, and sums of such numbers do not overflow in bytes. */
#define MAX_COUNT (UINT64_C(1) << 48)

/* An argument, with its name in hccl.h. A null name means that the call has no such argument. */
typedef struct Address {
    const char *name;
    const void *value;
} Address;

typedef struct Integer {
    const char *name;
    uint64_t value;
} Integer;

#define NAMED(argument) {#argument, (argument)}

/* One side of a call. It has `count` elements in each part, or else the two arrays. */
typedef struct Side {
    Address buffer;
    Integer type, count;
    Address counts, displacements;
    enum { ON_EVERY_RANK, ON_ROOT, OFF_ROOT } where;
} Side;

typedef struct Arguments {
    OperationKind kind;
    Side sent, received;
    HcclReduceOp op;
    Integer root; /* or the other rank */
} Arguments;

static Status read_type(Integer type, DType *dtype) {
    static const DType dtypes[] = {DT_I8,  DT_I16, DT_I32, DT_F16, DT_F32, DT_I64,
                                   DT_U64, DT_U8,  DT_U16, DT_U32, DT_F64, DT_BF16};
    *dtype = type.value < COUNT_OF(dtypes)          ? dtypes[type.value]
             : type.value == HCCL_DATA_TYPE_FP8E4M3 ? DT_F8_E4M3
             : type.value == HCCL_DATA_TYPE_FP8E5M2 ? DT_F8_E5M2
                                                    : DT_NONE;
    if (*dtype == DT_NONE) {
        return FAIL(HCCL_E_PARA, "%s is %d; pass an HcclDataType", type.name, (int)type.value);
    }
    return ACL_SUCCESS;
}

static Status refuse_count(const char *name, uint64_t count) {
    return FAIL(HCCL_E_PARA, "%s %" PRIu64 ", which is more than any buffer holds; count elements",
                name, count);
}

static Status read_array(Address array, int size, const uint64_t **entries, bool *has_any) {
    if (array.value == NULL) {
        return FAIL(HCCL_E_PTR, "%s is null; pass a uint64_t for each rank", array.name);
    }
    *entries = array.value;
    for (int rank = 0; rank < size; rank++) {
        if ((*entries)[rank] > MAX_COUNT) {
            char name[48];
            snprintf(name, sizeof name, "%s[%d] is", array.name, rank);
            return refuse_count(name, (*entries)[rank]);
        }
        *has_any |= (*entries)[rank] > 0;
    }
    return ACL_SUCCESS;
}

static Status read_side(const Side *side, const Call *call, Buffer *buffer) {
    const Communicator *communicator = call->comm->communicator;
    bool is_root = communicator->rank == call->operation.root;
    if (side->count.value > MAX_COUNT) {
        char name[48];
        snprintf(name, sizeof name, "%s is", side->count.name);
        return refuse_count(name, side->count.value);
    }
    if (side->buffer.name == NULL || side->where == (is_root ? OFF_ROOT : ON_ROOT)) {
        return ACL_SUCCESS;
    }
    *buffer = (Buffer){side->buffer.name, (uintptr_t)side->buffer.value,
                       .count = (int64_t)side->count.value};
    bool has_any = buffer->count > 0;
    if (side->counts.name != NULL) {
        TRY(read_array(side->counts, communicator->size, &buffer->counts, &has_any));
        TRY(read_array(side->displacements, communicator->size, &buffer->displacements,
                       &(bool){false}));
    }
    if (has_any && side->buffer.value == NULL) {
        return FAIL(HCCL_E_PTR, "%s is null; pass device memory", side->buffer.name);
    }
    return ACL_SUCCESS;
}

static Status require_same(Integer sent, Integer received) {
    if (sent.name != NULL && received.name != NULL && sent.value != received.value) {
        return FAIL(HCCL_E_PARA, "%s is %" PRIu64 ", but %s is %" PRIu64 "; pass the same",
                    sent.name, sent.value, received.name, received.value);
    }
    return ACL_SUCCESS;
}

static Status read_operation(const Arguments *arguments, int size, Operation *operation) {
    const OperationInfo *info = &operation_infos[arguments->kind];
    const Side *side = arguments->sent.type.name != NULL ? &arguments->sent : &arguments->received;
    *operation = (Operation){arguments->kind, DT_U8, (Combiner)arguments->op,
                             .root = (int)arguments->root.value};
    if (side->type.name != NULL) {
        TRY(read_type(side->type, &operation->dtype));
    }
    TRY(require_same(arguments->sent.type, arguments->received.type));
    if (!info->counts_vary) {
        TRY(require_same(arguments->sent.count, arguments->received.count));
        operation->count = (int64_t)side->count.value;
    }
    if ((unsigned)arguments->op >= COMBINERS) {
        return FAIL(HCCL_E_PARA, "op is %d; pass an HcclReduceOp, from 0 to %d", (int)arguments->op,
                    COMBINERS - 1);
    }
    if (info->reduces && !exchange_can_reduce(operation->dtype)) {
        return FAIL(HCCL_E_NOT_SUPPORT, "dataType is %s, which cannot be reduced; cast it first",
                    dtype_name(operation->dtype));
    }
    if (arguments->root.value >= (uint64_t)size) {
        return FAIL(HCCL_E_PARA, "%s is %" PRIu64 "; pass a rank of comm, from 0 to %d",
                    arguments->root.name, arguments->root.value, size - 1);
    }
    return ACL_SUCCESS;
}

static Status read_call(const Arguments *arguments, Comm *comm, Call *call) {
    *call = (Call){comm, .caller = checking ? caller_now() : (Caller){0}};
    TRY(read_operation(arguments, comm->communicator->size, &call->operation));
    TRY(read_side(&arguments->sent, call, &call->sent));
    return read_side(&arguments->received, call, &call->received);
}

static HcclResult launch(const Arguments *arguments, HcclComm handle, aclrtStream stream) {
    const char *name = operation_infos[arguments->kind].name;
    HCCL_TRY(enter_runtime_call(name));
    HELD Comm *comm = NULL;
    HCCL_TRY(comm_acquire(handle, &comm));
    Call call;
    HCCL_TRY(read_call(arguments, comm, &call));
    return hccl_result(operation_is_collective(arguments->kind)
                           ? calls_queue(&call, 1, name, stream)
                           : group_keep_or_queue(&call, 1, stream));
}

static HcclResult guarded(HcclResult result) {
    if (result == HCCL_SUCCESS) {
        return result;
    }
    guards_note_failure();
    return (HcclResult)guards_offer_failure(result);
}

#define LAUNCH(...) guarded(launch(&(Arguments){.kind = __VA_ARGS__}, comm, stream))
#define EVEN(address, element_type, elements) \
    .buffer = NAMED(address), .type = NAMED(element_type), .count = NAMED(elements)
#define VARYING(address, element_type, count_array, displacement_array)                  \
    .buffer = NAMED(address), .type = NAMED(element_type), .counts = NAMED(count_array), \
    .displacements = NAMED(displacement_array)

HcclResult HcclAllReduce(const void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream) {
    return LAUNCH(ALL_REDUCE, {EVEN(sendBuf, dataType, count)}, {EVEN(recvBuf, dataType, count)},
                  op);
}

HcclResult HcclReduce(const void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream) {
    return LAUNCH(REDUCE, {EVEN(sendBuf, dataType, count)},
                  {EVEN(recvBuf, dataType, count), .where = ON_ROOT}, op, NAMED(root));
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream) {
    return LAUNCH(BROADCAST, {EVEN(buf, dataType, count), .where = ON_ROOT},
                  {EVEN(buf, dataType, count), .where = OFF_ROOT}, .root = NAMED(root));
}

HcclResult HcclAllGather(const void *sendBuf, void *recvBuf, uint64_t sendCount,
                         HcclDataType dataType, HcclComm comm, aclrtStream stream) {
    return LAUNCH(ALL_GATHER, {EVEN(sendBuf, dataType, sendCount)},
                  {EVEN(recvBuf, dataType, sendCount)});
}

HcclResult HcclAllGatherV(const void *sendBuf, uint64_t sendCount, void *recvBuf,
                          const void *recvCounts, const void *recvDispls, HcclDataType dataType,
                          HcclComm comm, aclrtStream stream) {
    return LAUNCH(ALL_GATHER_V, {EVEN(sendBuf, dataType, sendCount)},
                  {VARYING(recvBuf, dataType, recvCounts, recvDispls)});
}

HcclResult HcclReduceScatter(const void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream) {
    return LAUNCH(REDUCE_SCATTER, {EVEN(sendBuf, dataType, recvCount)},
                  {EVEN(recvBuf, dataType, recvCount)}, op);
}

HcclResult HcclReduceScatterV(const void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream) {
    return LAUNCH(REDUCE_SCATTER_V, {VARYING(sendBuf, dataType, sendCounts, sendDispls)},
                  {EVEN(recvBuf, dataType, recvCount)}, op);
}

HcclResult HcclScatter(const void *sendBuf, void *recvBuf, uint64_t recvCount,
                       HcclDataType dataType, uint32_t root, HcclComm comm, aclrtStream stream) {
    return LAUNCH(SCATTER, {EVEN(sendBuf, dataType, recvCount), .where = ON_ROOT},
                  {EVEN(recvBuf, dataType, recvCount)}, .root = NAMED(root));
}

HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream) {
    return LAUNCH(ALL_TO_ALL, {EVEN(sendBuf, sendType, sendCount)},
                  {EVEN(recvBuf, recvType, recvCount)});
}

HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sendDispls,
                         HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                         const void *recvDispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream) {
    return LAUNCH(ALL_TO_ALL_V, {VARYING(sendBuf, sendType, sendCounts, sendDispls)},
                  {VARYING(recvBuf, recvType, recvCounts, recvDispls)});
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
    return LAUNCH(BARRIER);
}

HcclResult HcclSend(const void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream) {
    return LAUNCH(SEND, {EVEN(sendBuf, dataType, count)}, .root = NAMED(destRank));
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream) {
    return LAUNCH(RECEIVE, .received = {EVEN(recvBuf, dataType, count)}, .root = NAMED(srcRank));
}

static Status read_item(const HcclSendRecvItem *item, Comm *comm, Call *call) {
    if (item->sendRecvType != HCCL_SEND && item->sendRecvType != HCCL_RECV) {
        return FAIL(HCCL_E_PARA, "sendRecvType is %d; pass HCCL_SEND or HCCL_RECV",
                    (int)item->sendRecvType);
    }
    Arguments arguments = {item->sendRecvType == HCCL_SEND ? SEND : RECEIVE,
                           .root = {"remoteRank", item->remoteRank}};
    *(arguments.kind == SEND ? &arguments.sent : &arguments.received) =
        (Side){{"buf", item->buf}, {"dataType", item->dataType}, .count = {"count", item->count}};
    return read_call(&arguments, comm, call);
}

static Status queue_items(const HcclSendRecvItem *items, uint32_t count, Comm *comm, Call *calls,
                          aclrtStream stream) {
    for (uint32_t i = 0; i < count; i++) {
        Status status = read_item(&items[i], comm, &calls[i]);
        if (status != ACL_SUCCESS) {
            return FAIL(status, "in sendRecvInfo[%" PRIu32 "], %s", i, recent_text());
        }
    }
    return group_keep_or_queue(calls, count, stream);
}

HcclResult HcclBatchSendRecv(const HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream) {
    HCCL_TRY(enter_runtime_call(__func__));
    if (itemNum == 0 || itemNum > MAX_BATCH) {
        return FAIL(HCCL_E_PARA, "itemNum is %" PRIu32 "; pass from 1 to %d", itemNum, MAX_BATCH);
    }
    HCCL_REQUIRE(sendRecvInfo);
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    Call *calls = alloc_bytes(itemNum * sizeof *calls);
    Status status = calls != NULL ? queue_items(sendRecvInfo, itemNum, held, calls, stream)
                                  : OUT_OF_HOST_MEMORY();
    alloc_free(calls);
    return guarded(hccl_result(status));
}

HcclResult HcclGroupStart(void) {
    HCCL_TRY(enter_runtime_call(__func__));
    group_start();
    return HCCL_SUCCESS;
}

HcclResult HcclGroupEnd(void) {
    HCCL_TRY(enter_runtime_call(__func__));
    return hccl_result(group_end());
}
