#include "exec/collectives/fused.h"

#include "base/alloc.h"
#include "check/check.h"
#include "exec/collectives/rings.h"
#include "plan/steps.h"
#include "runtime/context.h"
#include "tools/trace.h"

#include <string.h>

struct Fused {
    Arena arena;
    Comm **comms; /* each once */
    size_t comm_count;
    Exchange *exchanges, *end; /* in the order of the steps */
    Exchange *next;            /* of a run: the first that has not begun */
    PackedSite site;           /* only while checking */
    _Alignas(ARENA_ALIGNMENT) char first_block[2048];
};

/* Running */

static _Thread_local Fused *running;

static Status run_collective(const void *parameters, const Work *work) {
    (void)parameters, (void)work;
    Exchange *exchange = running->next++;
    Comm **comm = running->comms;
    while ((*comm)->communicator != exchange->communicator) {
        comm++;
    }
    return rings_run_batch(&(Chain){exchange, exchange + 1, NULL}, comm, 1);
}

/* A communicator of one rank has nobody to tell, and goes on working. */
static void abandon_from(Exchange *first, const Exchange *end, const char *reason) {
    for (Exchange *exchange = first; exchange < end; exchange++) {
        if (exchange->communicator->size > 1) {
            batch_abandon(&(Chain){exchange, exchange + 1, NULL}, 1, reason);
        }
    }
}

Status fused_run(Fused *fused, const Plan *plan, char **bases) {
    running = fused;
    fused->next = fused->exchanges;
    Status status = plan_run(plan, bases);
    if (status != ACL_SUCCESS) {
        abandon_from(fused->next, fused->end, recent_text());
    }
    return status;
}

void fused_abandon(Fused *fused, const char *reason) {
    abandon_from(fused->exchanges, fused->end, reason);
}

void fused_describe(const Fused *fused) {
    if (fused->comm_count > 0) {
        trace_detail_number("rank", fused->comms[0]->communicator->rank);
        trace_detail_number("ranks", fused->comms[0]->communicator->size);
    }
}

/* Planning */

Status fused_find_group(Plan *plan, const char *name, const char *argument, Group *group) {
    int device = 0;
    HELD Comm *comm = NULL;
    TRY(device_current(&device));
    TRY(comm_acquire_named(name, argument, device, &comm));
    *group =
        (Group){comm->communicator->rank, comm->communicator->size, comm->handle, run_collective};
    CONTAINER_OF(plan, Executor, plan)->is_joint = true;
    return ACL_SUCCESS;
}

/* Launching */

static Status hold_comm(Fused *fused, HcclComm handle, Comm **comm) {
    for (size_t i = 0; i < fused->comm_count; i++) {
        *comm = fused->comms[i];
        if ((*comm)->handle == handle) {
            return ACL_SUCCESS;
        }
    }
    if (comm_acquire(handle, comm) != ACL_SUCCESS) {
        return INVALID("executor is for a communicator that has been destroyed; plan it again");
    }
    fused->comms[fused->comm_count++] = *comm;
    return ACL_SUCCESS;
}

static OperationKind kind_of(const Collective *collective) {
    static const OperationKind kinds[] = {
        [COLLECTIVE_SUM] = ALL_REDUCE,    [COLLECTIVE_SUM_SCATTER] = REDUCE_SCATTER,
        [COLLECTIVE_GATHER] = ALL_GATHER, [COLLECTIVE_ALL_TO_ALL] = ALL_TO_ALL,
        [COLLECTIVE_BARRIER] = BARRIER,
    };
    return collective->sent.counts != NULL ? ALL_TO_ALL_V : kinds[collective->kind];
}

typedef struct Addresses {
    const Plan *plan;
    char *const *bases;
} Addresses;

static void cut_span(Addresses addresses, const Span *span, DType dtype, Part *parts, int count) {
    Place place = span->place;
    for (int i = 0; i < count; i++) {
        int64_t length = span->counts != NULL ? span->counts[i] : span->count / count;
        parts[i] = (Part){length > 0 ? plan_address(addresses.plan, addresses.bases, place) : NULL,
                          length};
        place.offset += length * dtype_size(dtype);
    }
}

static Status add_exchange(Fused *fused, Addresses addresses, const Collective *collective) {
    Comm *comm = NULL;
    TRY(hold_comm(fused, collective->group, &comm));
    int size = comm->communicator->size;
    Operation operation = {kind_of(collective), collective->dtype, .width = collective->width};
    const OperationInfo *info = &operation_infos[operation.kind];
    if (operation.kind != BARRIER) {
        operation.sent = arena_alloc(&fused->arena, 2 * (size_t)size, sizeof(Part));
        if (operation.sent == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        operation.received = operation.sent + size;
        cut_span(addresses, &collective->sent, operation.dtype, operation.sent,
                 info->sent == CUT_BY_RANK ? size : 1);
        cut_span(addresses, &collective->received, operation.dtype, operation.received,
                 info->received == CUT_BY_RANK ? size : 1);
        operation.count = info->counts_vary ? 0 : operation.sent->count;
    }
    return exchange_prepare(fused->end++, comm->communicator, &operation, &fused->arena);
}

static Status count_collectives(const Plan *plan, size_t *count) {
    for (const Step *step = plan->first; step != NULL; step = step->next) {
        if (step->run == run_collective && (step->joins_previous || loop_end(step) != step->next)) {
            return WRONG_DECLARATION("is %s", "a collective among siblings");
        }
        *count += step->run == run_collective;
    }
    return ACL_SUCCESS;
}

static Status require_at_home(const Comm *comm, const Task *task, aclrtStream stream) {
    TRY(comm_require_stream(comm, stream, ACLNN_ERR_PARAM_INVALID));
    for (uint32_t i = 0; i < task->use_count; i++) {
        TRY(comm_require_reachable(comm, &task->uses[i], ACLNN_ERR_PARAM_INVALID));
    }
    return ACL_SUCCESS;
}

Status fused_create(const Plan *plan, char *const *bases, aclrtStream stream, JointTask *task,
                    Fused **result) {
    Fused *fused = *result = alloc_bytes(sizeof *fused);
    if (fused == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memset(fused, 0, offsetof(Fused, first_block));
    arena_init(&fused->arena, fused->first_block, sizeof fused->first_block);
    size_t count = 0;
    TRY(count_collectives(plan, &count));
    fused->comms = arena_alloc(&fused->arena, count, sizeof(Comm *));
    fused->exchanges = fused->end = arena_alloc(&fused->arena, count, sizeof(Exchange));
    task->sequences = arena_alloc(&fused->arena, count, sizeof(Sequence *));
    if (fused->comms == NULL || fused->exchanges == NULL || task->sequences == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (const Step *step = plan->first; step != NULL; step = step->next) {
        if (step->run == run_collective) {
            TRY(add_exchange(fused, (Addresses){plan, bases}, step_parameters(step)));
        }
    }
    if (task->task.accesses != NULL) {
        site_pack(task->task.accesses->caller.site, &fused->site);
        for (Exchange *exchange = fused->exchanges; exchange < fused->end; exchange++) {
            exchange->site = &fused->site;
        }
    }
    task->sequence_count = fused->comm_count;
    for (size_t i = 0; i < fused->comm_count; i++) {
        TRY(require_at_home(fused->comms[i], &task->task, stream));
        task->sequences[i] = comm_sequence(fused->comms[i], &fused->exchanges->operation);
    }
    return ACL_SUCCESS;
}

void fused_destroy(Fused *fused) {
    if (fused != NULL) {
        for (size_t i = 0; i < fused->comm_count; i++) {
            object_release(&fused->comms[i]->object);
        }
        arena_free(&fused->arena);
        alloc_free(fused);
    }
}
