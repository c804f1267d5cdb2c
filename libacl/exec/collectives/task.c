#include "exec/collectives/task.h"

#include "base/alloc.h"
#include "exec/collectives/overlap.h"
#include "exec/collectives/rings.h"
#include "runtime/context.h"
#include "runtime/prepared.h"
#include "runtime/resolve.h"
#include "runtime/submit.h"
#include "tools/trace.h"

#include <stdlib.h>
#include <string.h>

typedef struct CollectiveTask {
    JointTask joint;
    Arena arena;
    MemoryUse *uses; /* of the received parts, and then of the sent ones */
    Staging *stagings;
    Chain *chains;
    Comm **comms; /* one for each chain, as are the sequences */
    int64_t sent_bytes, received_bytes;
    _Alignas(ARENA_ALIGNMENT) char first_block[2048];
} CollectiveTask;

/* Running */

static Status run_task(Task *base) {
    CollectiveTask *task = (CollectiveTask *)base;
    for (const Staging *staging = task->stagings; staging != NULL; staging = staging->next) {
        memcpy(staging->to, staging->from, staging->bytes);
    }
    return rings_run_batch(task->chains, task->comms, task->joint.sequence_count);
}

static void abandon_task(JointTask *base, const char *reason) {
    CollectiveTask *task = (CollectiveTask *)base;
    batch_abandon(task->chains, task->joint.sequence_count, reason);
}

static void dispose_task(Task *base) {
    CollectiveTask *task = (CollectiveTask *)base;
    memory_release(task->uses, base->use_count);
    for (size_t i = 0; i < task->joint.sequence_count; i++) {
        object_release(&task->comms[i]->object);
    }
    arena_free(&task->arena);
    alloc_free(task);
}

static void describe_slice(const void *subject) {
    const CollectiveTask *task = subject;
    const Exchange *first = task->chains->first;
    trace_detail_number("rank", first->communicator->rank);
    trace_detail_number("ranks", first->communicator->size);
    trace_detail_number("bytes sent", task->sent_bytes);
    trace_detail_number("bytes received", task->received_bytes);
}

static const SliceKind collective_slice = {"collective", describe_slice};

/* Buffers */

typedef enum Side { RECEIVED, SENT, SIDES } Side;

static const Buffer *buffer_on(const Call *call, Side side) {
    return side == SENT ? &call->sent : &call->received;
}

static int count_parts(const Call *call, Side side) {
    const OperationInfo *info = &operation_infos[call->operation.kind];
    Cut cut = side == SENT ? info->sent : info->received;
    return buffer_on(call, side)->argument == NULL ? 0
           : cut == CUT_BY_RANK                    ? call->comm->communicator->size
                                                   : 1;
}

static MemoryUse use_of(const Call *call, Side side, int part) {
    const Buffer *buffer = buffer_on(call, side);
    int64_t size = dtype_size(call->operation.dtype);
    int64_t count = buffer->counts != NULL ? (int64_t)buffer->counts[part] : buffer->count;
    int64_t first = count == 0               ? 0
                    : buffer->counts != NULL ? (int64_t)buffer->displacements[part]
                                             : part * count;
    return (MemoryUse){buffer->argument, buffer->address, first * size, (first + count) * size,
                       .effect = side == SENT ? EFFECT_READS : EFFECT_WRITES};
}

Status call_require_queueable(const Call *call, aclrtStream stream) {
    for (Side side = 0; side < SIDES; side++) {
        for (int part = 0; part < count_parts(call, side); part++) {
            MemoryUse use = use_of(call, side, part);
            TRY(memory_resolve(&use, 1, HCCL_E_PARA));
            Status status = comm_require_reachable(call->comm, &use, HCCL_E_PARA);
            memory_release(&use, 1);
            TRY(status);
        }
    }
    return comm_require_stream(call->comm, stream, HCCL_E_PARA);
}

/* Building */

typedef struct Draft {
    CollectiveTask *task;
    const Call **calls; /* in the order of their sequences, and then of the program */
    Operation *operations;
    size_t count;
    PartUse *parts[SIDES];
    size_t part_counts[SIDES];
    Caller *callers; /* one for each use, if checking */
} Draft;

static Sequence *sequence_of(const Call *call) {
    return comm_sequence(call->comm, &call->operation);
}

static int by_sequence(const void *a, const void *b) {
    const Call *first = *(const Call *const *)a, *second = *(const Call *const *)b;
    uintptr_t one = (uintptr_t)sequence_of(first), other = (uintptr_t)sequence_of(second);
    return one != other ? (one > other) - (one < other) : (first > second) - (first < second);
}

/* Gives the part its memory, which the task holds from now on. */
static Status resolve_part(Draft *draft, size_t index, Side side, int number) {
    CollectiveTask *task = draft->task;
    const Call *call = draft->calls[index];
    Operation *operation = &draft->operations[index];
    Part *part = &(side == SENT ? operation->sent : operation->received)[number];
    MemoryUse *use = &task->uses[task->joint.task.use_count];
    *use = use_of(call, side, number);
    *part = (Part){NULL, (use->end - use->first) / dtype_size(operation->dtype)};
    if (part->count == 0) {
        return ACL_SUCCESS;
    }
    TRY(memory_resolve(use, 1, HCCL_E_PARA));
    if (draft->callers != NULL) {
        draft->callers[task->joint.task.use_count] = call->caller;
    }
    task->joint.task.use_count++;
    part->data = use->data + use->first;
    int own = call->comm->communicator->rank;
    bool has_twin =
        side == SENT && operation->received != NULL && part == operation_sent(operation, own);
    draft->parts[side][draft->part_counts[side]++] =
        (PartUse){part, use, has_twin ? operation_received(operation, own) : NULL};
    *(side == SENT ? &task->sent_bytes : &task->received_bytes) += use->end - use->first;
    if (prepared_exist()) {
        (side == SENT ? prepared_note_read : prepared_note_write)(range_of(use));
    }
    return comm_require_reachable(call->comm, use, HCCL_E_PARA);
}

/* What is received comes first, so that a failure invalidates it even if it is also what is sent.
 */
static Status resolve_parts(Draft *draft) {
    Arena *arena = &draft->task->arena;
    size_t totals[SIDES] = {0};
    for (size_t i = 0; i < draft->count; i++) {
        totals[RECEIVED] += count_parts(draft->calls[i], RECEIVED);
        totals[SENT] += count_parts(draft->calls[i], SENT);
    }
    size_t total = totals[RECEIVED] + totals[SENT];
    Part *parts = arena_alloc(arena, total, sizeof *parts);
    draft->parts[RECEIVED] = arena_alloc(arena, total, sizeof(PartUse));
    draft->task->joint.task.uses = draft->task->uses = arena_alloc(arena, total, sizeof(MemoryUse));
    draft->callers = checking ? arena_alloc(arena, total, sizeof(Caller)) : NULL;
    if (parts == NULL || draft->parts[RECEIVED] == NULL || draft->task->uses == NULL ||
        (checking && draft->callers == NULL)) {
        return OUT_OF_HOST_MEMORY();
    }
    draft->parts[SENT] = draft->parts[RECEIVED] + totals[RECEIVED];
    for (Side side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < draft->count; i++) {
            Operation *operation = &draft->operations[i];
            int count = count_parts(draft->calls[i], side);
            *(side == SENT ? &operation->sent : &operation->received) = count > 0 ? parts : NULL;
            parts += count;
            for (int number = 0; number < count; number++) {
                TRY(resolve_part(draft, i, side, number));
            }
        }
    }
    return ACL_SUCCESS;
}

static Status make_chains(const Draft *draft) {
    CollectiveTask *task = draft->task;
    JointTask *joint = &task->joint;
    Exchange *exchanges = arena_alloc(&task->arena, draft->count, sizeof *exchanges);
    task->chains = arena_alloc(&task->arena, draft->count, sizeof *task->chains);
    task->comms = arena_alloc(&task->arena, draft->count, sizeof(Comm *));
    joint->sequences = arena_alloc(&task->arena, draft->count, sizeof(Sequence *));
    if (exchanges == NULL || task->chains == NULL || task->comms == NULL ||
        joint->sequences == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (size_t i = 0; i < draft->count; i++) {
        const Call *call = draft->calls[i];
        if (i == 0 || sequence_of(call) != sequence_of(draft->calls[i - 1])) {
            object_retain(&call->comm->object);
            task->comms[joint->sequence_count] = call->comm;
            task->chains[joint->sequence_count].first = &exchanges[i];
            joint->sequences[joint->sequence_count++] = sequence_of(call);
        }
        task->chains[joint->sequence_count - 1].end = &exchanges[i + 1];
        TRY(exchange_prepare(&exchanges[i], call->comm->communicator, &draft->operations[i],
                             &task->arena));
    }
    return ACL_SUCCESS;
}

static Status tell_checker(const Draft *draft) {
    Task *task = &draft->task->joint.task;
    Arena *arena = &draft->task->arena;
    const Operation *first = &draft->operations[0];
    DType dtype = operation_infos[first->kind].reduces ? first->dtype : DT_U8;
    Access *items = arena_alloc(arena, task->use_count, sizeof *items);
    Tensor *views = arena_alloc(arena, task->use_count, sizeof *views);
    task->accesses = arena_alloc(arena, 1, sizeof *task->accesses);
    PackedSite *sites = arena_alloc(arena, draft->count, sizeof *sites);
    if (items == NULL || views == NULL || task->accesses == NULL || sites == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (size_t i = 0; i < draft->count; i++) {
        site_pack(draft->calls[i]->caller.site, &sites[i]);
        draft->task->chains->first[i].site = &sites[i];
    }
    for (uint32_t i = 0; i < task->use_count; i++) {
        const MemoryUse *use = &task->uses[i];
        views[i] = (Tensor){.dtype = dtype,
                            .shape = *SHAPE((use->end - use->first) / dtype_size(dtype)),
                            .strides = {1}};
        unsigned reads = operation_infos[first->kind].reduces ? USE_COMPUTE | USE_PADDED : USE_MOVE;
        items[i] = (Access){use->argument, use->address + (uintptr_t)use->first, &views[i],
                            .uses = use->effect == EFFECT_WRITES ? USE_WRITE : reads};
    }
    *task->accesses = (Accesses){draft->calls[0]->caller, items, task->use_count, draft->callers,
                                 .is_operator = true};
    return ACL_SUCCESS;
}

static Status build(CollectiveTask *task, const Call *calls, size_t count) {
    Draft draft = {task, arena_alloc(&task->arena, count, sizeof(Call *)),
                   arena_alloc(&task->arena, count, sizeof(Operation)), .count = count};
    if (draft.calls == NULL || draft.operations == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (size_t i = 0; i < count; i++) {
        draft.calls[i] = &calls[i];
    }
    qsort((void *)draft.calls, count, sizeof(Call *), by_sequence);
    for (size_t i = 0; i < count; i++) {
        draft.operations[i] = draft.calls[i]->operation;
    }
    TRY(resolve_parts(&draft));
    TRY(parts_separate(draft.parts[RECEIVED], draft.part_counts[RECEIVED], draft.parts[SENT],
                       draft.part_counts[SENT], &task->arena, &task->stagings));
    TRY(make_chains(&draft));
    task->joint.task.cost = task->sent_bytes + task->received_bytes;
    return checking ? tell_checker(&draft) : ACL_SUCCESS;
}

Status calls_queue(const Call *calls, size_t count, const char *name, aclrtStream stream) {
    TRY(comm_require_stream(calls->comm, stream, HCCL_E_PARA));
    CollectiveTask *task = alloc_bytes(sizeof *task);
    if (task == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memset(task, 0, offsetof(CollectiveTask, first_block));
    task->joint = (JointTask){{.run = run_task,
                               .dispose = dispose_task,
                               .call = name,
                               .slice_kind = &collective_slice,
                               .may_block = true,
                               .is_joint = true},
                              .abandon = abandon_task};
    arena_init(&task->arena, task->first_block, sizeof task->first_block);
    Status status = build(task, calls, count);
    if (status == ACL_SUCCESS) {
        status = stream_submit(stream, &task->joint.task);
    }
    if (status != ACL_SUCCESS) {
        dispose_task(&task->joint.task);
    }
    return status;
}
