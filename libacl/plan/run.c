#include "plan/steps.h"
#include "pool/pool.h"
#include "settings/settings.h"

#include <pthread.h>
#include <string.h>

/* A loop below the first cost is over before a second thread could help. */
enum { PARALLEL_COST = 384 << 10, PIECE_COST = 64 << 10 };

/* Steps that share one loop, their items laid end to end. */
typedef struct Loop {
    const Plan *plan;
    const Step *first;
    char *const *bases;
    const char *call;

    /* The earliest piece's fault is the one kept, so that timing does not choose the message. */
    pthread_mutex_t lock;
    int64_t fault_position;
    Fault fault;
} Loop;

static void *thread_scratch(const Plan *plan, const Step *step, const Work *work) {
    int slot = step->scratch_slot;
    return slot == 0 ? NULL
                     : work->bases[slot] +
                           temporary_in(plan, slot)->bytes / settings()->threads * work->worker;
}

static Status run_items(const Plan *plan, const Step *step, Work work) {
    for (; work.end > 0; step = step->next) {
        Work own = {max_i64(work.begin, 0), min_i64(work.end, step->items), work.worker, work.bases,
                    thread_scratch(plan, step, &work)};
        if (own.begin < own.end) {
            TRY(step->run(step_parameters(step), &own));
        }
        work.begin -= step->items;
        work.end -= step->items;
    }
    return ACL_SUCCESS;
}

static void run_piece(void *context, int64_t begin, int64_t end, int worker) {
    Loop *loop = context;
    set_current_call(loop->call);
    Status status =
        run_items(loop->plan, loop->first, (Work){begin, end, worker, loop->bases, NULL});
    if (status != ACL_SUCCESS) {
        pthread_mutex_lock(&loop->lock);
        if (begin < loop->fault_position) {
            loop->fault_position = begin;
            fault_capture(&loop->fault, status);
        }
        pthread_mutex_unlock(&loop->lock);
    }
}

static Status run_in_parallel(const Plan *plan, const Step *first, char *const *bases,
                              int64_t items, int64_t cost) {
    Loop loop = {plan, first, bases, current_call(), PTHREAD_MUTEX_INITIALIZER, INT64_MAX, {0}};
    parallel_for(items, PIECE_COST / ceil_div(cost, items), run_piece, &loop);
    return loop.fault.status != ACL_SUCCESS ? fault_raise(&loop.fault) : ACL_SUCCESS;
}

static Status run_loop(const Plan *plan, const Step *first, const Step *end, char *const *bases) {
    int64_t items = 0, cost = 0;
    for (const Step *step = first; step != end; step = step->next) {
        items += step->items;
        cost = saturating_add(cost, step->cost);
    }
    return items > 1 && cost >= PARALLEL_COST
               ? run_in_parallel(plan, first, bases, items, cost)
               : run_items(plan, first, (Work){0, items, 0, bases, NULL});
}

static char *address_of(const Temporary *temporary, char *const *bases) {
    return bases[SLOT_WORKSPACE] + temporary->range.offset;
}

char *plan_address(const Plan *plan, char *const *bases, Place place) {
    char *base =
        place.slot < 0 ? address_of(temporary_in(plan, place.slot), bases) : bases[place.slot];
    return (char *)((uintptr_t)base + (uintptr_t)place.offset);
}

/* Puts the addresses that a loop declared in `shown`. */
static void show_addresses(const Plan *plan, const Step *first, const Step *end, char *const *bases,
                           char **shown) {
    for (const Step *step = first; step != end; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            int slot = step->declarations[i].slot;
            const Temporary *temporary = slot < 0 ? temporary_in(plan, slot) : NULL;
            shown[slot] = slot < 0 ? address_of(temporary, bases) : bases[slot];
            if (slot < 0 && temporary->first_loop == first) {
                UNPOISON(shown[slot], temporary->bytes);
            }
        }
    }
}

static void withhold_addresses(const Plan *plan, const Step *first, const Step *end,
                               char *const *bases, char **shown) {
    for (const Step *step = first; step != end; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            int slot = step->declarations[i].slot;
            shown[slot] = WITHHELD_ADDRESS;
            if (slot < 0 && temporary_in(plan, slot)->last_loop == first) {
                POISON(address_of(temporary_in(plan, slot), bases),
                       temporary_in(plan, slot)->bytes);
            }
        }
    }
}

/* For the address sanitizer, all of the workspace is poisoned but the temporaries that live. */
static Status run_withholding(const Plan *plan, char **bases) {
    int slots = SLOT_ARGUMENTS + plan->argument_count;
    char **shown = bases + slots + plan->temporary_count;
    for (int slot = -plan->temporary_count; slot < slots; slot++) {
        shown[slot] = slot == SLOT_CONSTANT ? NULL : WITHHELD_ADDRESS;
    }
    void *shared = (void *)((uintptr_t)bases[SLOT_WORKSPACE] + (uintptr_t)plan->reserved_bytes);
    POISON(shared, plan->workspace_size - plan->reserved_bytes);
    Status status = ACL_SUCCESS;
    for (const Step *first = plan->first, *end; first != NULL && status == ACL_SUCCESS;
         first = end) {
        end = loop_end(first);
        show_addresses(plan, first, end, bases, shown);
        status = run_loop(plan, first, end, shown);
        withhold_addresses(plan, first, end, bases, shown);
    }
    UNPOISON(shared, plan->workspace_size - plan->reserved_bytes);
    return status;
}

Status plan_run(const Plan *plan, char **bases) {
    if (plan_withholds(plan)) {
        return run_withholding(plan, bases);
    }
    for (const Step *first = plan->first, *end; first != NULL; first = end) {
        end = loop_end(first);
        TRY(run_loop(plan, first, end, bases));
    }
    return ACL_SUCCESS;
}
