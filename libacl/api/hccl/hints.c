/* The calls of hccl_hints.h. */
#include "exec/collectives/comm.h"
#include "exec/collectives/result.h"
#include "hccl/hccl_hints.h"
#include "runtime/entry.h"

#include <inttypes.h>

/* What the address leads to is never used, so it is not looked at. */
static Status accept_address(const char *call, HcclComm comm, const void *address,
                             const char *argument) {
    TRY(enter_runtime_call(call));
    HELD Comm *held = NULL;
    TRY(comm_acquire(comm, &held));
    if (address == NULL) {
        return FAIL(HCCL_E_PTR, "%s is null; pass a valid address", argument);
    }
    return ACL_SUCCESS;
}

static Status require_ranks(HcclComm comm, const uint32_t *ranks, const char *argument,
                            uint32_t count, const char *count_argument) {
    HELD Comm *held = NULL;
    TRY(comm_acquire(comm, &held));
    uint32_t size = held->communicator->size;
    if (count > MAX_RANKS) {
        return FAIL(HCCL_E_PARA, "%s is %" PRIu32 "; pass at most %d", count_argument, count,
                    MAX_RANKS);
    }
    if (count > 0 && ranks == NULL) {
        return FAIL(HCCL_E_PTR, "%s is null; pass a valid address", argument);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (ranks[i] >= size) {
            return FAIL(HCCL_E_PARA,
                        "%s[%" PRIu32 "] is %" PRIu32 "; list ranks from 0 to %" PRIu32, argument,
                        i, ranks[i], size - 1);
        }
    }
    return ACL_SUCCESS;
}

HcclResult HcclCommSetMemoryRange(HcclComm comm, void *virPtr, size_t size, size_t alignment,
                                  uint64_t flags) {
    (void)size, (void)alignment, (void)flags;
    return hccl_result(accept_address(__func__, comm, virPtr, "virPtr"));
}

HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void *virPtr) {
    return hccl_result(accept_address(__func__, comm, virPtr, "virPtr"));
}

HcclResult HcclCommActivateCommMemory(HcclComm comm, void *virPtr, size_t size, size_t offset,
                                      aclrtDrvMemHandle handle, uint64_t flags) {
    (void)size, (void)offset, (void)handle, (void)flags;
    return hccl_result(accept_address(__func__, comm, virPtr, "virPtr"));
}

HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void *virPtr) {
    return hccl_result(accept_address(__func__, comm, virPtr, "virPtr"));
}

HcclResult HcclCommRegister(HcclComm comm, void *addr, uint64_t size, void **window,
                            uint32_t flag) {
    (void)size, (void)flag;
    HCCL_TRY(accept_address(__func__, comm, addr, "addr"));
    HCCL_REQUIRE(window);
    *window = addr;
    return HCCL_SUCCESS;
}

HcclResult HcclCommDeregister(HcclComm comm, void *window) {
    return hccl_result(accept_address(__func__, comm, window, "window"));
}

HcclResult HcclCommExchangeMem(HcclComm comm, void *window, const uint32_t *peerRanks,
                               uint32_t peerRankNum) {
    HCCL_TRY(accept_address(__func__, comm, window, "window"));
    return hccl_result(require_ranks(comm, peerRanks, "peerRanks", peerRankNum, "peerRankNum"));
}

HcclResult HcclCommWorkingDevNicSet(HcclComm comm, const uint32_t *ranks, const bool *useBackup,
                                    uint32_t nRanks) {
    HCCL_TRY(accept_address(__func__, comm, useBackup, "useBackup"));
    return hccl_result(require_ranks(comm, ranks, "ranks", nRanks, "nRanks"));
}
