#include "exec/aclop/execute.h"

#include "base/float_mode.h"
#include "exec/aclop/attributes.h"
#include "exec/aclop/capture.h"
#include "exec/aclop/judge.h"
#include "exec/aclop/types.h"
#include "exec/launch.h"
#include "exec/planning.h"
#include "plan/dynamic.h"
#include "runtime/entry.h"
#include "runtime/synchronize.h"

#include <string.h>

static Status require_array(const void *array, int count, const char *name, const char *counter) {
    if (count < 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is %d; pass 0 or more", counter, count);
    }
    if (count > 0 && array == NULL) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is null; pass an array of %d", name, count);
    }
    return ACL_SUCCESS;
}

/* `argument` may be a member of a list, such as "x[2]". */
static bool is_named(const Parameter *parameter, const char *argument) {
    size_t length = strcspn(argument, "[");
    return strncmp(parameter->name, argument, length) == 0 && parameter->name[length] == '\0';
}

static Status status_for(const SingleType *type, Cause cause) {
    for (int i = 0; cause.argument != NULL && i < type->op.parameter_count; i++) {
        const Parameter *parameter = &type->op.parameters[i];
        if (!is_named(parameter, cause.argument)) {
            continue;
        }
        if (single_source(type, i) == FROM_ATTRIBUTE) {
            return ACL_ERROR_OP_ATTR_NOT_MATCH;
        }
        if (cause.is_dtype) {
            return ACL_ERROR_UNSUPPORTED_DATA_TYPE;
        }
        if (parameter->role == ROLE_OUT) {
            return ACL_ERROR_OP_OUTPUT_NOT_MATCH;
        }
    }
    return ACL_ERROR_OP_INPUT_NOT_MATCH;
}

/* Names the type in a refusal, and turns the statuses of two-phase operators into this API's. */
static Status translate(const SingleType *type, Status status) {
    if (status == ACLNN_ERR_PARAM_INVALID || status == ACLNN_ERR_PARAM_NULLPTR) {
        status = status_for(type, recent_cause());
    } else if (status < ACL_ERROR_OP_TYPE_NOT_MATCH || status > ACL_ERROR_FORMAT_NOT_MATCH) {
        return status;
    }
    return FAIL(status, "%s: %s", type->op.name, recent_text());
}

Status single_describe(Arena *arena, const SingleSignature *given, SingleCall *call) {
    const char *opType = given->opType;
    REQUIRE(opType);
    *call = (SingleCall){.type = single_type_find(opType),
                         .inputs.count = given->numInputs,
                         .outputs.count = given->numOutputs,
                         .results = given->results};
    if (call->type == NULL) {
        return FAIL(ACL_ERROR_OP_NOT_FOUND,
                    "there is no operator of the type \"%.200s\"; take opType from `pyacl info "
                    "--json`, with its letter case",
                    opType);
    }
    TRY(require_array((const void *)given->inputDesc, given->numInputs, "inputDesc", "numInputs"));
    TRY(require_array((const void *)given->outputDesc, given->numOutputs, "outputDesc",
                      "numOutputs"));
    /* Before a count that is too high leads past the end of an array. */
    TRY(translate(call->type, single_check_counts(call)));
    TRY(descriptions_copy(arena, given->inputDesc, given->numInputs, "inputDesc",
                          &call->inputs.descriptions));
    TRY(descriptions_copy(arena, given->outputDesc, given->numOutputs, "outputDesc",
                          &call->outputs.descriptions));
    return attributes_copy(arena, given->attr, given->attr_name, &call->attributes);
}

/* Waits for the work, and gives the descriptors the shapes that the data decided. */
static Status settle_results(const SingleCall *call, const Executor *executor) {
    TRY(stream_synchronize(call->stream, NEVER));
    const Operator *op = &call->type->op;
    for (int i = 0, position = 0; i < op->parameter_count; i++) {
        for (const DynamicOutput *output = executor->plan.dynamic_outputs; output != NULL;
             output = output->next) {
            if (is_named(&op->parameters[i], output->result.name)) {
                TRY(description_settle(call->results[position], &output->result.shape));
            }
        }
        position += op->parameters[i].role != ROLE_IN;
    }
    return ACL_SUCCESS;
}

/* A call that cannot report shapes must have described just those that the data give. */
static Status launch_with_foreseen_shapes(const SingleCall *call, Executor *executor) {
    Shape foreseen[SINGLE_MAX_PARAMETERS], *next = foreseen;
    const DynamicOutput *first = executor->plan.dynamic_outputs;
    for (const DynamicOutput *output = first; output != NULL; output = output->next) {
        *next++ = output->result.shape;
    }
    TRY(executor_launch_with_own_workspace(executor, call->stream));
    next = foreseen;
    for (const DynamicOutput *output = first; output != NULL; output = output->next) {
        if (!shape_equal(next++, &output->result.shape)) {
            return FAIL(ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                        "the data give %s the shape %s, which this call cannot report; use "
                        "aclopExecuteV2 or aclopCompileAndExecuteV2",
                        output->result.name, SHAPE_TEXT(&output->result.shape));
        }
    }
    return ACL_SUCCESS;
}

static Status plan_and_launch(const SingleCall *call, Executor *executor, Argument *arguments) {
    if (!call->has_buffers) {
        return ACL_SUCCESS;
    }
    bool is_dynamic = call->type->op.is_dynamic;
    TRY(executor_plan(executor, arguments));
    if (is_dynamic && call->results == NULL) {
        return launch_with_foreseen_shapes(call, executor);
    }
    TRY(executor_launch_with_own_workspace(executor, call->stream));
    return is_dynamic ? settle_results(call, executor) : ACL_SUCCESS;
}

Status single_perform(const SingleCall *call) {
    IN_DEFAULT_FLOAT_MODE();
    Executor *executor = NULL;
    TRY(executor_create(&call->type->op, (int64_t)call->inputs.count + call->outputs.count,
                        &executor));
    const char *name = current_call();
    Argument arguments[SINGLE_MAX_PARAMETERS];
    Status status = single_capture(call, executor, arguments);
    const Argument *captured = status == ACL_SUCCESS ? arguments : NULL;
    Status of_chip = judging ? single_judge(&executor->plan.arena, call, captured) : ACL_SUCCESS;
    if (status == ACL_SUCCESS && of_chip == ACL_SUCCESS) {
        status = plan_and_launch(call, executor, arguments);
    }
    set_current_call(name);
    /* While the executor holds the names. */
    status = of_chip != ACL_SUCCESS ? of_chip : translate(call->type, status);
    object_release(&executor->object);
    return status;
}

Status single_run(Arena *arena, SingleCall call, const aclDataBuffer *const *inputs,
                  aclDataBuffer *const *outputs, aclrtStream stream) {
    TRY(require_array((const void *)inputs, call.inputs.count, "inputs", "numInputs"));
    TRY(require_array((const void *)outputs, call.outputs.count, "outputs", "numOutputs"));
    TRY(data_buffers_copy(arena, inputs, call.inputs.count, "inputs", &call.inputs.buffers));
    TRY(data_buffers_copy(arena, (const aclDataBuffer *const *)outputs, call.outputs.count,
                          "outputs", &call.outputs.buffers));
    call.has_buffers = true;
    call.stream = stream;
    return single_perform(&call);
}
