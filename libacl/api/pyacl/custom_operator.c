/* Registering users' operators, loading their libraries, and their two phases. */
#include "exec/aclnn/two_phase.h"
#include "exec/custom/registry.h"
#include "runtime/entry.h"

#include <string.h>

static Status operator_of(const pyaclOperator *op, CustomOperator **custom) {
    Object *object = NULL;
    TRY(runtime_find(op, HANDLE_OPERATOR, "op", &object));
    *custom = (CustomOperator *)object;
    return ACL_SUCCESS;
}

aclError pyaclRegisterOperator(const char *name, const char *signature, pyaclOperatorFunction check,
                               pyaclOperatorFunction kernel, void *userData, uint64_t flags,
                               pyaclOperator **op) {
    /* Not ENTER: this runs before main, which may yet set the variables that it would read. */
    set_current_call(__func__);
    return custom_register(name, signature, check, kernel, userData, flags, op);
}

aclError pyaclUnregisterOperator(pyaclOperator *op, int32_t timeout) {
    ENTER();
    CustomOperator *custom = NULL;
    Deadline deadline = 0;
    TRY(operator_of(op, &custom));
    TRY(deadline_after(timeout, &deadline));
    return custom_unregister(custom, deadline);
}

static bool is_number(const Parameter *parameter) {
    return parameter->kind == PARAMETER_INT || parameter->kind == PARAMETER_REAL;
}

static Argument read_given(const Parameter *parameter, const void *address) {
    Argument argument = {0};
    if (parameter->kind == PARAMETER_INT && parameter->dtypes == DTYPE_BIT(DT_BOOL)) {
        argument.integer = *(const bool *)address;
    } else {
        memcpy(&argument, address, is_number(parameter) ? sizeof(int64_t) : sizeof(void *));
    }
    return argument;
}

aclnnStatus pyaclPlanOperator(const pyaclOperator *op, const void *const *arguments,
                              uint64_t argumentsNum, uint64_t *workspaceSize,
                              aclOpExecutor **executor) {
    ENTER();
    CustomOperator *custom = NULL;
    TRY(operator_of(op, &custom));
    set_current_call(custom->planning_call);
    const Signature *signature = &custom->signature;
    if (argumentsNum != (uint64_t)signature->count) {
        return INVALID("argumentsNum is %" PRIu64 "; pass %d addresses", argumentsNum,
                       signature->count);
    }
    if (argumentsNum > 0 && arguments == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "arguments is null; pass %d addresses",
                    signature->count);
    }
    Argument given[CUSTOM_MAX_ARGUMENTS + 1] = {{0}};
    for (int i = 0; i < signature->count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        if (arguments[i] != NULL) {
            given[i] = read_given(parameter, arguments[i]);
        }
        if (is_number(parameter) ? arguments[i] == NULL : given[i].handle == NULL) {
            if (!parameter->optional) {
                return FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is null; it is not optional, so pass one",
                            parameter->name);
            }
            given[signature->count].integer |= (int64_t)1 << i;
        }
    }
    return aclnn_plan(custom->op.planning_call, &custom->op, given, workspaceSize, executor);
}

aclnnStatus pyaclLaunchOperator(const pyaclOperator *op, void *workspace, uint64_t workspaceSize,
                                aclOpExecutor *executor, aclrtStream stream) {
    ENTER();
    CustomOperator *custom = NULL;
    TRY(operator_of(op, &custom));
    return aclnn_launch(&custom->op, workspace, workspaceSize, executor, stream);
}

aclError pyaclLoadOperatorLibrary(const char *path) {
    ENTER();
    REQUIRE(path);
    return custom_load_library(path, "path");
}
