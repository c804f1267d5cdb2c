#include "plan/collective.h"

Status plan_group(Plan *plan, const char *name, const char *argument, Group *group) {
    return plan->find_group(plan, name, argument, group);
}

static Collective describe(const Group *group, CollectiveKind kind, const Tensor *sent,
                           const Tensor *received) {
    if (kind == COLLECTIVE_BARRIER) {
        return (Collective){.group = group->handle, .kind = kind};
    }
    return (Collective){group->handle,
                        kind,
                        sent->dtype,
                        sent->rank > 0 ? sent->dims[sent->rank - 1] : 1,
                        {sent->place, tensor_count(sent), NULL},
                        {received->place, tensor_count(received), NULL}};
}

/* One item, so that it runs on the stream's thread. */
static Status append(Plan *plan, const Group *group, Collective job, const Tensor *sent,
                     const Tensor *received) {
    int64_t cost = (job.sent.count + job.received.count) * dtype_size(job.dtype);
    return STEP(plan, group->run, job, 1, cost, CHECKS(sent), WRITES(received));
}

Status plan_collective(Plan *plan, const Group *group, CollectiveKind kind, const Tensor *sent,
                       const Tensor *received) {
    return append(plan, group, describe(group, kind, sent, received), sent, received);
}

Status plan_uneven_all_to_all(Plan *plan, const Group *group, const Tensor *sent,
                              const int64_t *sent_rows, const Tensor *received,
                              const int64_t *received_rows) {
    Collective job = describe(group, COLLECTIVE_ALL_TO_ALL, sent, received);
    int64_t *counts = arena_alloc(&plan->arena, 2 * (size_t)group->size, sizeof *counts);
    if (counts == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int rank = 0; rank < group->size; rank++) {
        counts[rank] = sent_rows[rank] * job.width;
        counts[group->size + rank] = received_rows[rank] * job.width;
    }
    job.sent.counts = counts;
    job.received.counts = counts + group->size;
    return append(plan, group, job, sent, received);
}
