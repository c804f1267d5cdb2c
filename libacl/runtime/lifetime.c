#include "runtime/lifetime.h"

#include "pool/pool.h"
#include "runtime/context.h"
#include "runtime/event.h"
#include "runtime/gate.h"
#include "runtime/graph.h"
#include "runtime/memory.h"
#include "runtime/offers.h"
#include "runtime/teardown.h"
#include "runtime/usage.h"

static atomic_bool awaits_init;

bool runtime_awaits_init(void) {
    return awaits_init;
}

Status runtime_start(int default_device, bool is_early) {
    LOCK_RUNTIME();
    if (is_early && runtime_phase != PHASE_NEW) { /* another thread came first */
        return ACL_SUCCESS;
    }
    if (runtime_phase == PHASE_RUNNING && !awaits_init) {
        return FAIL(ACL_ERROR_REPEAT_INITIALIZE,
                    "the runtime is already initialised, and remains usable");
    }
    if (runtime_phase == PHASE_STOPPING) {
        return FAIL(ACL_ERROR_FAILURE, "aclFinalize is still running; call aclInit after it");
    }
    device_set_default(default_device);
    if (runtime_phase != PHASE_RUNNING) {
        allocations_lock();
        usage_publish();
        allocations_unlock();
    }
    awaits_init = is_early;
    runtime_phase = PHASE_RUNNING;
    return ACL_SUCCESS;
}

Status runtime_stop(void) {
    LOCK_RUNTIME();
    if (runtime_phase == PHASE_STOPPING || runtime_phase == PHASE_FINALIZED) {
        return FAIL(ACL_ERROR_REPEAT_FINALIZE,
                    "aclFinalize was already called; call it once for each aclInit that succeeded");
    }
    TRY(runtime_require_running());
    TRY(streams_require_outside_callback(NULL));
    if (task_scope_is_open()) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "a loop's body cannot wait for the threads that run it; make this call outside "
                    "pyaclParallelFor");
    }
    runtime_phase = PHASE_STOPPING;
    Status status = contexts_close_all();
    events_destroy_all();
    graphs_discard_all();
    gates_forget_words();
    memory_free_all();
    allocations_lock();
    usage_withdraw();
    allocations_unlock();
    offers_stop();
    runtime_unlock(); /* the pool may be in another thread's loop */
    pool_stop();
    runtime_lock();
    runtime_phase = PHASE_FINALIZED;
    return status;
}
