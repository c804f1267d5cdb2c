#include "comm/operation.h"

const OperationInfo operation_infos[OPERATION_KINDS] = {
    [ALL_REDUCE] = {"HcclAllReduce", CUT_WHOLE, CUT_WHOLE, .reduces = true},
    [REDUCE] = {"HcclReduce", CUT_WHOLE, CUT_WHOLE, .reduces = true, .has_root = true},
    [BROADCAST] = {"HcclBroadcast", CUT_WHOLE, CUT_WHOLE, .has_root = true},
    [ALL_GATHER] = {"HcclAllGather", CUT_WHOLE, .received = CUT_BY_RANK},
    [ALL_GATHER_V] = {"HcclAllGatherV", CUT_WHOLE, CUT_BY_RANK, .counts_vary = true},
    [REDUCE_SCATTER] = {"HcclReduceScatter", CUT_BY_RANK, CUT_WHOLE, .reduces = true},
    [REDUCE_SCATTER_V] = {"HcclReduceScatterV", CUT_BY_RANK, CUT_WHOLE, .reduces = true,
                          .counts_vary = true},
    [SCATTER] = {"HcclScatter", CUT_BY_RANK, CUT_WHOLE, .has_root = true},
    [ALL_TO_ALL] = {"HcclAlltoAll", CUT_BY_RANK, .received = CUT_BY_RANK},
    [ALL_TO_ALL_V] = {"HcclAlltoAllV", CUT_BY_RANK, CUT_BY_RANK, .counts_vary = true},
    [BARRIER] = {.name = "HcclBarrier"},
    [SEND] = {"HcclSend", .sent = CUT_WHOLE},
    [RECEIVE] = {"HcclRecv", .received = CUT_WHOLE},
};

const char *const combiner_names[COMBINERS] = {"sum", "product", "max", "min"};

const Part *operation_sent(const Operation *operation, int rank) {
    return &operation->sent[operation_infos[operation->kind].sent == CUT_BY_RANK ? rank : 0];
}

const Part *operation_received(const Operation *operation, int rank) {
    Cut cut = operation_infos[operation->kind].received;
    return &operation->received[cut == CUT_BY_RANK ? rank : 0];
}
