/* What this build and this process have. */
#include "base/handles.h"
#include "engines/gemm/registry.h"
#include "exec/aclnn/two_phase.h"
#include "exec/aclop/types.h"
#include "pyacl/pyacl.h"
#include "runtime/entry.h"
#include "runtime/resolve.h"
#include "settings/settings.h"

const char *pyaclGetVersion(void) {
    return PYACL_VERSION;
}

aclError pyaclGetIsa(const char **name) {
    ENTER();
    REQUIRE(name);
    *name = isa_name(selected_isa);
    return ACL_SUCCESS;
}

const char *pyaclGetUsableIsa(size_t index) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (isa_usable(isa) && index-- == 0) {
            return isa_name(isa);
        }
    }
    return NULL;
}

const char *pyaclGetUsableMicrokernel(size_t index) {
    const Microkernel *kernel = usable_microkernel(index);
    return kernel != NULL ? kernel->name : NULL;
}

aclError pyaclGetMicrokernelCalls(const char *name, uint64_t *count) {
    ENTER();
    REQUIRE(name);
    REQUIRE(count);
    const Microkernel *kernel;
    TRY(find_microkernel(name, "name", &kernel));
    *count = microkernel_calls(kernel);
    return ACL_SUCCESS;
}

aclError pyaclGetThreadCount(uint32_t *count) {
    ENTER();
    REQUIRE(count);
    *count = (uint32_t)settings()->threads;
    return ACL_SUCCESS;
}

aclError pyaclGetChipProfile(const char **json, bool *isChosen) {
    ENTER();
    REQUIRE(json);
    REQUIRE(isChosen);
    *json = settings()->soc->json;
    *isChosen = settings()->has_chosen_soc;
    return ACL_SUCCESS;
}

const char *pyaclGetOperatorName(size_t index) {
    return index < aclnn_operator_count ? aclnn_operator_names[index] : NULL;
}

const char *pyaclGetSingleOperatorType(size_t index) {
    return index < single_type_count ? single_types[index]->op.name : NULL;
}

bool pyaclIsLiveHandle(const void *handle) {
    handles_lock();
    bool is_live = handle_find(handle) != NULL;
    handles_unlock();
    return is_live;
}

bool pyaclIsLiveAddress(const void *address) {
    return memory_is_live((uintptr_t)address);
}
