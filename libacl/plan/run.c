#include "plan/plan.h"
#include "pool/pool.h"

#include <pthread.h>
#include <string.h>

/* A loop below the first cost is over before a second thread could help. */
enum { PARALLEL_COST = 384 << 10, PIECE_COST = 64 << 10 };

/* Steps that share one loop, their items laid end to end. */
typedef struct Group {
    const Step *first;
    char *const *bases;
    const char *call;

    /* The earliest piece's fault is the one kept, so that timing does not choose the message. */
    pthread_mutex_t lock;
    int64_t fault_position;
    Fault fault;
} Group;

static Status run_items(const Step *step, Work work) {
    for (; work.end > 0; step = step->next) {
        Work own = {max_i64(work.begin, 0), min_i64(work.end, step->items), work.worker,
                    work.bases};
        if (own.begin < own.end) {
            TRY(step->run(step->parameters, &own));
        }
        work.begin -= step->items;
        work.end -= step->items;
    }
    return ACL_SUCCESS;
}

static void run_piece(void *context, int64_t begin, int64_t end, int worker) {
    Group *group = context;
    set_current_call(group->call);
    Status status = run_items(group->first, (Work){begin, end, worker, group->bases});
    if (status != ACL_SUCCESS) {
        pthread_mutex_lock(&group->lock);
        if (begin < group->fault_position) {
            group->fault_position = begin;
            fault_capture(&group->fault, status);
        }
        pthread_mutex_unlock(&group->lock);
    }
}

static Status run_in_parallel(const Step *first, char *const *bases, int64_t items, int64_t cost) {
    Group group = {first, bases, current_call(), PTHREAD_MUTEX_INITIALIZER, INT64_MAX, {0}};
    parallel_for(items, PIECE_COST / ceil_div(cost, items), run_piece, &group);
    return group.fault.status != ACL_SUCCESS ? fault_raise(&group.fault) : ACL_SUCCESS;
}

static Status run_steps(const Plan *plan, char *const *bases) {
    for (const Step *step = plan->first; step != NULL;) {
        const Step *first = step;
        int64_t items = 0, cost = 0;
        do {
            items += step->items;
            cost = saturating_add(cost, step->cost);
            step = step->next;
        } while (step != NULL && step->joins_previous);
        TRY(items > 1 && cost >= PARALLEL_COST ? run_in_parallel(first, bases, items, cost)
                                               : run_items(first, (Work){0, items, 0, bases}));
    }
    return ACL_SUCCESS;
}

Status plan_run(const Plan *plan, char *const *bases) {
    for (const Gap *gap = plan->gaps; gap != NULL; gap = gap->next) {
        POISON(bases[SLOT_WORKSPACE] + gap->offset, gap->size);
    }
    Status status = run_steps(plan, bases);
    for (const Gap *gap = plan->gaps; gap != NULL; gap = gap->next) {
        UNPOISON(bases[SLOT_WORKSPACE] + gap->offset, gap->size);
    }
    return status;
}
