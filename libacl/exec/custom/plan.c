#include "exec/custom/plan.h"

#include "engines/map/stage.h"
#include "exec/custom/call.h"
#include "exec/launch.h"
#include "plan/arguments.h"
#include "runtime/list.h"

#include <string.h>

static Status run_kernel(const void *parameters, const Work *work) {
    const Binder *binder = *(const Binder *const *)parameters;
    Call call = {.binder = binder, .launch = executor_running_launch()};
    for (int i = 0; i < binder->custom->signature.count; i++) {
        const Tensor *tensor = binder->arguments[i].tensor;
        call.arguments[i] = binder->arguments[i].shown;
        if (tensor != NULL && call.arguments[i].count > 0) {
            call.arguments[i].data = work_data(work, tensor->place);
        }
    }
    call.workspace = binder->workspace_size > 0 ? work_data(work, binder->workspace) : NULL;
    return call_invoke(&call, binder->custom->kernel);
}

static Status show_array(Plan *plan, const void *values, int64_t count, DType dtype,
                         pyaclArgument *shown) {
    Tensor *array = arena_alloc(&plan->arena, 1, sizeof *array);
    if (array == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    TRY(plan_constant(plan, array, dtype, SHAPE(count), values));
    *shown = show_tensor(array);
    shown->data = count > 0 ? (void *)(uintptr_t)array->place.offset : NULL;
    return ACL_SUCCESS;
}

static Status show_attribute(Plan *plan, ParameterKind kind, const Argument *given,
                             pyaclArgument *shown) {
    shown->isPresent = true;
    switch (kind) {
    case PARAMETER_INT:
        shown->integer = given->integer;
        return ACL_SUCCESS;
    case PARAMETER_REAL:
        shown->real = given->real;
        return ACL_SUCCESS;
    case PARAMETER_STRING:
        TRY(show_array(plan, given->string, (int64_t)strlen(given->string) + 1, DT_U8, shown));
        *shown = (pyaclArgument){sizeof *shown, shown->data, shown->count - 1,
                                 .dataType = ACL_DT_UNDEFINED, .isPresent = true};
        return ACL_SUCCESS;
    case PARAMETER_INT_ARRAY:
        return show_array(plan, given->ints.values, given->ints.count, DT_I64, shown);
    case PARAMETER_FLOAT_ARRAY:
        return show_array(plan, given->floats.values, given->floats.count, DT_F32, shown);
    default:
        return show_array(plan, given->bools.values, given->bools.count, DT_BOOL, shown);
    }
}

/* Gives the kernel its own view of a tensor whose shape is known: the caller's, or a stand-in. */
static Status stage(Plan *plan, Binder *binder, int index, const Tensor *given) {
    const Signature *signature = &binder->custom->signature;
    Tensor *staged = binder->arguments[index].tensor;
    *staged = *given;
    if (given->state == TENSOR_STORED && !signature->is_strided[index]) {
        TRY(signature->parameters[index].role == ROLE_OUT
                ? stage_output(plan, given, given->dtype, staged)
                : stage_input(plan, given, given->dtype, staged));
    }
    binder->arguments[index].shown = show_tensor(staged);
    return ACL_SUCCESS;
}

static Status bind_arguments(Plan *plan, Binder *binder, const Argument *arguments,
                             int64_t left_out) {
    const Signature *signature = &binder->custom->signature;
    for (int i = 0; i < signature->count; i++) {
        ParameterKind kind = signature->parameters[i].kind;
        binder->arguments[i].shown = absent_argument;
        binder->arguments[i].tensor = NULL;
        if ((left_out >> i & 1) != 0) {
            continue;
        }
        if (kind != PARAMETER_TENSOR) {
            TRY(show_attribute(plan, kind, &arguments[i], &binder->arguments[i].shown));
        } else if ((binder->arguments[i].tensor = arena_alloc(&plan->arena, 1, sizeof(Tensor)))) {
            TRY(stage(plan, binder, i, arguments[i].tensor));
        } else {
            return OUT_OF_HOST_MEMORY();
        }
    }
    return ACL_SUCCESS;
}

/* A kernel with no check has no way to refuse, so it gets only tensors of one shape. */
static Status require_one_shape(Plan *plan, const Binder *binder) {
    const Signature *signature = &binder->custom->signature;
    const Tensor *model = NULL;
    for (int i = 0; i < signature->count; i++) {
        Tensor *tensor = binder->arguments[i].tensor;
        if (tensor == NULL) {
            continue;
        }
        if (tensor->state == TENSOR_STORED) {
            model = model != NULL ? model : tensor;
            TRY(require_shape(tensor, &model->shape));
        } else if (model != NULL) {
            DTypeSet allowed = signature->parameters[i].dtypes;
            DType dtype =
                allowed & DTYPE_BIT(model->dtype) ? model->dtype : (DType)__builtin_ctz(allowed);
            TRY(plan_output(plan, tensor, tensor->dtype != DT_NONE ? tensor->dtype : dtype,
                            &model->shape));
        }
    }
    return ACL_SUCCESS;
}

static Status run_check(Plan *plan, Binder *binder) {
    if (binder->custom->check == NULL) {
        return binder->custom->is_unregistered ? INVALID("the operator was unregistered")
                                               : require_one_shape(plan, binder);
    }
    Call call = {.binder = binder, .plan = plan};
    for (int i = 0; i < binder->custom->signature.count; i++) {
        call.arguments[i] = binder->arguments[i].shown;
    }
    TRY(call_invoke(&call, binder->custom->check));
    binder->workspace_size = call.workspace_size;
    return plan_scratch(plan, &binder->workspace, call.workspace_size);
}

static Status finish_outputs(Plan *plan, Binder *binder, const Argument *arguments) {
    const Signature *signature = &binder->custom->signature;
    for (int i = 0; i < signature->count; i++) {
        const Tensor *written = binder->arguments[i].tensor;
        if (written == NULL || signature->parameters[i].role == ROLE_IN) {
            continue;
        }
        if (written->state == TENSOR_PENDING) {
            return INVALID_ARGUMENT(
                written->name,
                "is a pending tensor, but the operator does not give its shape; pass "
                "an allocated one");
        }
        if (arguments[i].tensor->state == TENSOR_PENDING) {
            *arguments[i].tensor = *written;
            binder->arguments[i].shown = show_tensor(written);
        }
        TRY(plan_copy(plan, written, arguments[i].tensor));
    }
    return ACL_SUCCESS;
}

/* It may do more than write its outputs, so it always runs. Its time is not known, so it is never
 * run inside the launch. */
static Status plan_kernel(Plan *plan, const Binder *binder) {
    const Signature *signature = &binder->custom->signature;
    StepAccess accesses[1 + COUNT_OF(signature->parameters)] = {
        STEP_ACCESS(binder->workspace, STEP_SCRATCH | STEP_MUST_RUN)};
    for (int i = 0; i < signature->count; i++) {
        const Tensor *tensor = binder->arguments[i].tensor;
        Role role = signature->parameters[i].role;
        accesses[1 + i] = role == ROLE_IN    ? READS(tensor)
                          : role == ROLE_OUT ? WRITES(tensor)
                                             : UPDATES(tensor);
    }
    return plan_step(plan, run_kernel, (const void *)&binder, sizeof(Binder *), 1, INT64_MAX,
                     accesses, 1 + signature->count);
}

static Status plan_call(Executor *executor, CustomOperator *custom, const Argument *arguments,
                        int64_t left_out) {
    Plan *plan = &executor->plan;
    size_t count = (size_t)custom->signature.count;
    Binder *binder =
        arena_alloc(&plan->arena, 1, sizeof *binder + count * sizeof *binder->arguments);
    if (binder == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *binder = (Binder){.custom = custom};
    executor->runs_user_code = true;
    executor->may_block = custom->may_block;
    TRY(bind_arguments(plan, binder, arguments, left_out));
    TRY(run_check(plan, binder));
    TRY(plan_kernel(plan, binder));
    return finish_outputs(plan, binder, arguments);
}

Status plan_custom(Plan *plan, const Argument *arguments) {
    Executor *executor = CONTAINER_OF(plan, Executor, plan);
    CustomOperator *custom = CONTAINER_OF(executor->op, CustomOperator, op);
    return plan_call(executor, custom, arguments, arguments[custom->signature.count].integer);
}

static bool is_among(const Attribute *attribute, const char *name) {
    while (attribute != NULL && strcmp(attribute_name(attribute), name) != 0) {
        attribute = attribute->next;
    }
    return attribute != NULL;
}

Status plan_custom_by_name(Plan *plan, const Argument *arguments) {
    Executor *executor = CONTAINER_OF(plan, Executor, plan);
    CustomOperator *custom = CONTAINER_OF(executor->op, CustomOperator, by_name.op);
    const Signature *signature = &custom->signature;
    int64_t left_out = 0;
    for (int i = 0; i < signature->count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        bool is_given = parameter->kind == PARAMETER_TENSOR
                            ? arguments[i].tensor != NULL
                            : is_among(arguments[signature->count].handle, parameter->name);
        left_out |= (int64_t)!is_given << i;
    }
    return plan_call(executor, custom, arguments, left_out);
}
