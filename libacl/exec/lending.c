#include "exec/lending.h"

#include "base/alloc.h"
#include "check/check.h"
#include "plan/steps.h"
#include "settings/settings.h"

enum { LENT_BYTES = 1 << 20 };

static atomic_bool is_on;

/* For one stream at a time. Being the same for every operator, it stays in the caches. */
static _Alignas(WORKSPACE_ALIGNMENT) char kept[LENT_BYTES];
static atomic_bool is_lent;

void lending_start(void) {
    is_on = true;
}

bool lending_suits(const Executor *executor) {
    int64_t size = executor->plan.workspace_size;
    return size > 0 && size <= LENT_BYTES && is_on && !checking && !settings()->has_chosen_soc &&
           executor->unused_workspace == 0 && !executor->runs_user_code && !executor->is_joint;
}

Status lending_run(const Plan *plan, char **bases) {
    bool has_kept = !atomic_exchange(&is_lent, true);
    char *workspace =
        has_kept ? kept : alloc_aligned(WORKSPACE_ALIGNMENT, (size_t)plan->workspace_size);
    if (workspace == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    bases[SLOT_WORKSPACE] = workspace;
    Status status = plan_run(plan, bases);
    if (has_kept) {
        atomic_store_explicit(&is_lent, false, memory_order_release);
    } else {
        alloc_free(workspace);
    }
    return status;
}
