/* Making, asking about and destroying communicators. */
#include "comm/join.h"
#include "comm/registrar.h"
#include "exec/collectives/comm.h"
#include "exec/collectives/result.h"
#include "exec/watchdog.h"
#include "hccl/hccl.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/failure.h"
#include "runtime/interrupt.h"

#include <inttypes.h>

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo) {
    HCCL_TRY(enter_call(__func__));
    HCCL_REQUIRE(rootInfo);
    RootInfo info;
    HCCL_TRY(root_info_create(&info));
    registrar_start(&info);
    root_info_pack(&info, rootInfo);
    return HCCL_SUCCESS;
}

static Status require_size(uint32_t size, const char *argument, uint32_t most) {
    if (size == 0 || size > most) {
        return FAIL(HCCL_E_PARA, "%s is %" PRIu32 "; pass from 1 to %" PRIu32, argument, size,
                    most);
    }
    return ACL_SUCCESS;
}

/* What the program says of a communicator that it wants to join. */
typedef struct Application {
    Applicant applicant;
    int device;
    char name[COMM_NAME_MAX_LENGTH];
} Application;

static Status read_config(const HcclCommConfig *config, Application *application) {
    if (config->size < offsetof(HcclCommConfig, hcclCommName)) {
        return FAIL(HCCL_E_PARA,
                    "config says that its size is %zu; set it up with HcclCommConfigInit",
                    config->size);
    }
    if (config->size >= offsetof(HcclCommConfig, hcclCommName) + COMM_NAME_MAX_LENGTH) {
        if (strnlen(config->hcclCommName, COMM_NAME_MAX_LENGTH) == COMM_NAME_MAX_LENGTH) {
            return FAIL(HCCL_E_PARA, "config's hcclCommName has no end; give at most %d characters",
                        COMM_NAME_MAX_LENGTH - 1);
        }
        memcpy(application->name, config->hcclCommName, COMM_NAME_MAX_LENGTH);
    }
    if (config->size >= sizeof *config) {
        application->applicant.execute_seconds = config->hcclExecTimeOut;
    }
    return ACL_SUCCESS;
}

static bool is_interrupted(void) {
    LOCK_RUNTIME();
    return interrupter_poll();
}

/* `config` may be null. */
static Status apply(uint32_t size, uint32_t rank, const char *rank_argument,
                    const HcclCommConfig *config, Application *application) {
    if (rank >= size) {
        return FAIL(HCCL_E_PARA, "%s is %" PRIu32 "; pass from 0 to %" PRIu32, rank_argument, rank,
                    size - 1);
    }
    application->applicant =
        (Applicant){(int)rank, (int)size, settings()->installed_ids[application->device],
                    .is_cancelled = is_interrupted};
    return config != NULL ? read_config(config, application) : ACL_SUCCESS;
}

static Status join_root(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                        const HcclCommConfig *config, HcclComm *comm) {
    HCCL_REQUIRE(rootInfo);
    HCCL_REQUIRE(comm);
    Application application = {0};
    RootInfo info;
    Communicator *communicator = NULL;
    TRY(require_size(nRanks, "nRanks", MAX_RANKS));
    TRY(device_current(&application.device));
    TRY(apply(nRanks, rank, "rank", config, &application));
    TRY(root_info_unpack(rootInfo, &info));
    TRY(join_by_root_info(&info, &application.applicant, &communicator));
    return comm_publish(communicator, application.device, application.name, comm);
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                HcclComm *comm) {
    HCCL_TRY(enter_runtime_call(__func__));
    return hccl_result(join_root(nRanks, rootInfo, rank, NULL, comm));
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                      const HcclCommConfig *config, HcclComm *comm) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(config);
    return hccl_result(join_root(nRanks, rootInfo, rank, config, comm));
}

static Status require_distinct_devices(uint32_t count, const int32_t *devices) {
    uint64_t taken = 0;
    for (uint32_t i = 0; i < count; i++) {
        char argument[32];
        snprintf(argument, sizeof argument, "devices[%" PRIu32 "]", i);
        TRY(device_require(devices[i], argument));
        if (taken >> devices[i] & 1) {
            return FAIL(HCCL_E_PARA,
                        "%s is %d again; give each rank its own device, and make enough with "
                        "pyacl run --devices %" PRIu32,
                        argument, devices[i], count);
        }
        taken |= UINT64_C(1) << devices[i];
    }
    return ACL_SUCCESS;
}

HcclResult HcclCommInitAll(uint32_t ndev, const int32_t *devices, HcclComm *comms) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_TRY(require_size(ndev, "ndev", MAX_DEVICES));
    HCCL_REQUIRE(devices);
    HCCL_REQUIRE(comms);
    HCCL_TRY(require_distinct_devices(ndev, devices));
    Communicator *communicators[MAX_DEVICES];
    HcclComm handles[MAX_DEVICES];
    HCCL_TRY(join_all((int)ndev, communicators));
    Status status = ACL_SUCCESS;
    uint32_t published = 0;
    for (uint32_t rank = 0; rank < ndev; rank++) {
        if (status == ACL_SUCCESS) {
            status = comm_publish(communicators[rank], devices[rank], "", &handles[rank]);
            published += status == ACL_SUCCESS;
        } else {
            communicator_destroy(communicators[rank]);
        }
    }
    for (uint32_t rank = 0; rank < published; rank++) {
        if (status == ACL_SUCCESS) {
            comms[rank] = handles[rank];
        } else {
            comm_destroy(handles[rank]);
        }
    }
    return hccl_result(status);
}

static Status require_subset(const Communicator *parent, uint32_t count, const uint32_t *ranks,
                             uint32_t own) {
    bool is_listed[MAX_RANKS] = {false};
    for (uint32_t i = 0; i < count; i++) {
        if (ranks[i] >= (uint32_t)parent->size || is_listed[ranks[i]]) {
            return FAIL(HCCL_E_PARA,
                        "rankIds[%" PRIu32 "] is %" PRIu32 "; list ranks from 0 to %d, each once",
                        i, ranks[i], parent->size - 1);
        }
        is_listed[ranks[i]] = true;
    }
    if (ranks[own] != (uint32_t)parent->rank) {
        return FAIL(HCCL_E_PARA,
                    "subCommRankId is %" PRIu32 ", where rankIds has %" PRIu32
                    ", but this is rank %d; pass its place in rankIds",
                    own, ranks[own], parent->rank);
    }
    return ACL_SUCCESS;
}

static Status join_subset(HcclComm comm, uint32_t rankNum, const uint32_t *rankIds,
                          uint64_t subCommId, uint32_t subCommRankId, const HcclCommConfig *config,
                          HcclComm *subComm) {
    HELD Comm *parent = NULL;
    TRY(comm_acquire(comm, &parent));
    Application application = {.device = parent->device};
    Communicator *communicator = NULL;
    TRY(require_size(rankNum, "rankNum", parent->communicator->size));
    HCCL_REQUIRE(rankIds);
    TRY(apply(rankNum, subCommRankId, "subCommRankId", config, &application));
    TRY(require_subset(parent->communicator, rankNum, rankIds, subCommRankId));
    TRY(join_within(parent->communicator, subCommId, rankIds, &application.applicant,
                    &communicator));
    return comm_publish(communicator, application.device, application.name, subComm);
}

HcclResult HcclCreateSubCommConfig(const HcclComm *comm, uint32_t rankNum, const uint32_t *rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   const HcclCommConfig *config, HcclComm *subComm) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(comm);
    HCCL_REQUIRE(config);
    HCCL_REQUIRE(subComm);
    return hccl_result(
        join_subset(*comm, rankNum, rankIds, subCommId, subCommRankId, config, subComm));
}

HcclResult HcclCommDestroy(HcclComm comm) {
    HCCL_TRY(enter_call(__func__));
    return hccl_result(comm_destroy(comm));
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(rankSize);
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    *rankSize = held->communicator->size;
    return HCCL_SUCCESS;
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(rank);
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    *rank = held->communicator->rank;
    return HCCL_SUCCESS;
}

HcclResult HcclGetCommName(HcclComm comm, char *commName) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(commName);
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    memcpy(commName, held->name, strlen(held->name) + 1);
    return HCCL_SUCCESS;
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError) {
    HCCL_TRY(enter_runtime_call(__func__));
    HCCL_REQUIRE(asyncError);
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    const Verdict *verdict = communicator_verdict(held->communicator);
    bool is_hidden = watchdog_asks(__builtin_return_address(0), verdict != NULL);
    *asyncError = verdict != NULL && !is_hidden ? verdict_raise(verdict) : HCCL_SUCCESS;
    if (*asyncError != HCCL_SUCCESS) {
        failure_tell_joint();
    }
    return HCCL_SUCCESS;
}

HcclResult HcclCommResume(HcclComm comm) {
    HCCL_TRY(enter_runtime_call(__func__));
    HELD Comm *held = NULL;
    HCCL_TRY(comm_acquire(comm, &held));
    const Verdict *verdict = communicator_verdict(held->communicator);
    if (verdict != NULL) {
        return FAIL(HCCL_E_NOT_SUPPORT, "comm has failed, so destroy it and make a new one: %s",
                    verdict->text);
    }
    return HCCL_SUCCESS;
}

const char *HcclGetErrorString(HcclResult code) {
    static const char *const meanings[] = {
        [HCCL_SUCCESS] = "success",
        [HCCL_E_PARA] = "a wrong argument, or ranks that disagree",
        [HCCL_E_PTR] = "a null pointer",
        [HCCL_E_MEMORY] = "out of memory",
        [HCCL_E_INTERNAL] = "an internal error",
        [HCCL_E_NOT_SUPPORT] = "not supported",
        [HCCL_E_NOT_FOUND] = "a rank did not join in time",
        [HCCL_E_UNAVAIL] = "not available to this process",
        [HCCL_E_SYSCALL] = "a system call failed",
        [HCCL_E_TIMEOUT] = "a rank did not reach an operation in time",
        [HCCL_E_RUNTIME] = "the runtime refused",
        [HCCL_E_NETWORK] = "the network failed",
        [HCCL_E_REMOTE] = "another rank died, left or failed",
    };
    const char *meaning = (unsigned)code < COUNT_OF(meanings) ? meanings[code] : NULL;
    return meaning != NULL ? meaning : "not an HcclResult";
}

uint32_t HcclGetCommConfigCapability(void) {
    return HCCL_COMM_CONFIG_RESERVED;
}

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue) {
    (void)configValue;
    HCCL_TRY(enter_call(__func__));
    if (config != HCCL_DETERMINISTIC) {
        return FAIL(HCCL_E_PARA, "config is %d; pass HCCL_DETERMINISTIC", (int)config);
    }
    return HCCL_SUCCESS;
}
