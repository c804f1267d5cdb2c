#include "exec/aclop/capture.h"

#include "base/host_range.h"
#include "check/check.h"
#include "exec/aclop/attributes.h"
#include "exec/aclop/layout.h"
#include "runtime/invalid_bytes.h"
#include "runtime/resolve.h"
#include "runtime/synchronize.h"
#include "tensor/layout.h"

#include <string.h>

typedef struct Capture {
    const SingleCall *call;
    Executor *executor;
    Arena *arena;
    int next_input, next_output;
    int listed_inputs, listed_outputs; /* how many a list takes */
} Capture;

typedef struct Operand {
    const char *name;
    bool is_output;
    const Description *description; /* null if it is left out */
    DataBuffer buffer;
} Operand;

#define MISMATCH(is_output) \
    ((is_output) ? ACL_ERROR_OP_OUTPUT_NOT_MATCH : ACL_ERROR_OP_INPUT_NOT_MATCH)

/* Optional operands at the end may be left off, unless there is a list. */
static Status check_count(const SingleType *type, bool of_outputs, int given, int *listed) {
    int least = 0, most = 0;
    const Parameter *list = NULL;
    for (int i = 0; i < type->op.parameter_count; i++) {
        const Parameter *parameter = &type->op.parameters[i];
        if (single_source(type, i) > FROM_STORAGE ||
            (of_outputs && single_source(type, i) == FROM_INPUT) ||
            parameter->role == (of_outputs ? ROLE_IN : ROLE_OUT)) {
            continue;
        }
        if (parameter->kind == PARAMETER_TENSOR_LIST) {
            list = parameter;
        } else {
            most++;
            least = parameter->optional ? least : most;
        }
    }
    *listed = given - most;
    least = list != NULL ? most + !list->optional : least;
    if (given >= least && (given <= most || list != NULL)) {
        return ACL_SUCCESS;
    }
    const char *bound = given > least ? "at most " : "at least ";
    return FAIL(MISMATCH(of_outputs), "%s is %d; pass %s%d",
                of_outputs ? "numOutputs" : "numInputs", given,
                least == most && list == NULL ? "" : bound, given > least ? most : least);
}

Status single_check_counts(const SingleCall *call) {
    int listed = 0;
    TRY(check_count(call->type, false, call->inputs.count, &listed));
    return check_count(call->type, true, call->outputs.count, &listed);
}

#define LEFT_OUT(operand)                                                                  \
    FAIL(MISMATCH((operand).is_output),                                                    \
         "%s is described as ACL_DT_UNDEFINED, but it cannot be left out; give it a type", \
         (operand).name)

static Operand take(Capture *capture, const char *name, bool is_output) {
    const Operands *operands = is_output ? &capture->call->outputs : &capture->call->inputs;
    int index = is_output ? capture->next_output++ : capture->next_input++;
    Operand operand = {.name = name, .is_output = is_output};
    if (index < operands->count && operands->descriptions[index].type != ACL_DT_UNDEFINED) {
        const Description *description = operand.description = &operands->descriptions[index];
        if (description->constant != NULL && !is_output) {
            operand.buffer = (DataBuffer){description->constant, description->constant_size};
        } else if (capture->call->has_buffers) {
            operand.buffer = operands->buffers[index];
        }
    }
    return operand;
}

static bool is_on_host(const Operand *operand) {
    return operand->description->is_on_host ||
           (operand->description->constant != NULL && !operand->is_output);
}

static Status check_dtype(const Operand *operand, DTypeSet allowed, DType *dtype) {
    *dtype = dtype_from_acl(operand->description->type);
    if (*dtype == DT_NONE) {
        return FAIL(ACL_ERROR_UNSUPPORTED_DATA_TYPE,
                    "%s has dtype %d; use an aclDataType such as ACL_FLOAT", operand->name,
                    operand->description->type);
    }
    return dtype_require(*dtype, allowed, operand->name) == ACL_SUCCESS
               ? ACL_SUCCESS
               : ACL_ERROR_UNSUPPORTED_DATA_TYPE;
}

static Status describe(const Capture *capture, const Operand *operand, DTypeSet allowed,
                       Source source, Tensor *tensor) {
    *tensor = (Tensor){.name = operand->name};
    TRY(check_dtype(operand, allowed, &tensor->dtype));
    if (operand->is_output && is_on_host(operand)) {
        return FAIL(ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                    "%s is placed on the host; put outputs in device memory", operand->name);
    }
    if (!capture->call->has_buffers) {
        return ACL_SUCCESS;
    }
    TRY(single_read_layout(operand->description, source == FROM_STORAGE,
                           MISMATCH(operand->is_output), tensor));
    Tensor stored = tensor->layout.kind == LAYOUT_BLOCKED ? layout_storage(tensor) : *tensor;
    size_t needed = (size_t)(tensor_count(&stored) * dtype_size(tensor->dtype));
    size_t held = operand->buffer.data != NULL ? operand->buffer.size : 0;
    if (held < needed) {
        Status status =
            FAIL(MISMATCH(operand->is_output),
                 "%s has a %sbuffer of %zu bytes, but its descriptor (%s %s) needs %zu; give it "
                 "that many",
                 operand->name, operand->buffer.data != NULL ? "" : "null ", held,
                 dtype_name(tensor->dtype), SHAPE_TEXT(&tensor->shape), needed);
        if (checking && held > 0) {
            check_bad_view();
        }
        return status;
    }
    return ACL_SUCCESS;
}

/* Gives the plan its own copy of the values. Queued work may yet write those in device memory. */
static Status read_now(const Capture *capture, const Operand *operand, Tensor *tensor) {
    if (tensor->layout.kind == LAYOUT_BLOCKED || !tensor_is_contiguous(tensor)) {
        return FAIL(ACL_ERROR_FORMAT_NOT_MATCH,
                    "%s is on the host, but not in its origin format; put it in device memory",
                    operand->name);
    }
    MemoryUse use = {operand->name, (uintptr_t)operand->buffer.data,
                     .end = tensor_count(tensor) * dtype_size(tensor->dtype),
                     .effect = EFFECT_READS};
    MemoryKind kind = MEMORY_ORDINARY;
    if (use.end > 0 && is_on_host(operand)) {
        TRY(memory_resolve_any(&use, &kind));
        if (kind == MEMORY_ORDINARY && operand->description->constant == NULL) {
            TRY(host_range_require(operand->name, use.data, (size_t)use.end));
        }
    } else if (use.end > 0) {
        TRY(memory_resolve(&use, 1, ACL_ERROR_OP_INPUT_NOT_MATCH));
        kind = MEMORY_DEVICE;
    }
    Status status =
        kind == MEMORY_DEVICE ? stream_synchronize(capture->call->stream, NEVER) : ACL_SUCCESS;
    if (status == ACL_SUCCESS && kind == MEMORY_DEVICE) {
        status = invalid_bytes_admit_now(&use, 1);
    }
    aclFormat format = tensor->format;
    if (status == ACL_SUCCESS) {
        status = plan_constant(&capture->executor->plan, tensor, tensor->dtype, &tensor->shape,
                               use.data);
    }
    memory_release(&use, 1);
    tensor->name = operand->name;
    tensor->format = format;
    return status;
}

/* The output that stands for an input which is written in place. */
static Status check_same_memory(Capture *capture, const Operand *input, const Tensor *tensor) {
    Operand output = take(capture, input->name, true);
    if (output.description == NULL || output.description->type != input->description->type ||
        is_on_host(input) ||
        (capture->call->has_buffers && output.buffer.data != input->buffer.data)) {
        return FAIL(ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                    "%s is written in place; give the output its device memory and its type, %s",
                    input->name, dtype_name(tensor->dtype));
    }
    return ACL_SUCCESS;
}

static Status capture_tensor(Capture *capture, const Parameter *parameter, Source source,
                             const char *name, Tensor *tensor) {
    Operand operand = take(capture, name, parameter->role == ROLE_OUT);
    if (operand.description == NULL) {
        *tensor = (Tensor){.name = name, .state = TENSOR_ABSENT, .dtype = DT_NONE};
        return parameter->optional ? ACL_SUCCESS : LEFT_OUT(operand);
    }
    TRY(describe(capture, &operand, parameter->dtypes, source, tensor));
    if (parameter->role == ROLE_INOUT && source != FROM_INPUT) {
        TRY(check_same_memory(capture, &operand, tensor));
    }
    if (!capture->call->has_buffers) {
        return ACL_SUCCESS;
    }
    if (is_on_host(&operand)) {
        return read_now(capture, &operand, tensor);
    }
    executor_bind(capture->executor, tensor, parameter, (uintptr_t)operand.buffer.data);
    return ACL_SUCCESS;
}

static Status capture_list(Capture *capture, const Parameter *parameter, TensorList *list) {
    list->count = parameter->role == ROLE_OUT ? capture->listed_outputs : capture->listed_inputs;
    ARENA_NEW(capture->arena, list->items, list->count);
    size_t name_size = strlen(parameter->name) + sizeof "[2147483647]";
    for (int i = 0; i < list->count; i++) {
        char *name;
        ARENA_NEW(capture->arena, name, name_size);
        snprintf(name, name_size, "%s[%d]", parameter->name, i);
        TRY(capture_tensor(capture, parameter, FROM_OPERAND, name, &list->items[i]));
    }
    return ACL_SUCCESS;
}

/* An input of one or several integers, which decide the work. */
static Status capture_integers(Capture *capture, const Parameter *parameter, Argument *argument) {
    Operand operand = take(capture, parameter->name, false);
    if (operand.description == NULL) {
        return parameter->optional ? ACL_SUCCESS : LEFT_OUT(operand);
    }
    Tensor tensor;
    TRY(describe(capture, &operand, DTYPE_BIT(DT_I32) | DTYPE_BIT(DT_I64), FROM_STORAGE, &tensor));
    if (!capture->call->has_buffers) {
        return ACL_SUCCESS;
    }
    int64_t count = tensor_count(&tensor), *values;
    if (parameter->kind == PARAMETER_INT && count != 1) {
        return INVALID_ARGUMENT(parameter->name, "has %" PRId64 " elements; give it one", count);
    }
    TRY(read_now(capture, &operand, &tensor));
    ARENA_NEW(capture->arena, values, count);
    const char *data = (const char *)(uintptr_t)tensor.place.offset;
    for (int64_t i = 0; i < count; i++) {
        values[i] = scalar_read(data + i * dtype_size(tensor.dtype), tensor.dtype).value.integer;
    }
    *argument = parameter->kind == PARAMETER_INT ? (Argument){.integer = values[0]}
                                                 : (Argument){.ints = {values, count}};
    return ACL_SUCCESS;
}

static Status capture_argument(Capture *capture, int index, Argument *argument) {
    const SingleCall *call = capture->call;
    const Parameter *parameter = &call->type->op.parameters[index];
    Source source = single_source(call->type, index);
    *argument = call->type->origins != NULL ? call->type->origins[index].fallback
                                            : (Argument){.ints = {NULL, 0}};
    if (source == FROM_ATTRIBUTE) {
        return attribute_read(capture->arena, call->attributes, parameter, argument);
    }
    if (source == FROM_ALL_ATTRIBUTES) {
        const Attribute *first = NULL;
        TRY(attributes_clone(capture->arena, call->attributes, &first));
        argument->handle = first;
        return ACL_SUCCESS;
    }
    if (parameter->kind == PARAMETER_TENSOR_LIST) {
        return capture_list(capture, parameter, &argument->list);
    }
    if (parameter->kind != PARAMETER_TENSOR) {
        return capture_integers(capture, parameter, argument);
    }
    Tensor *tensor;
    ARENA_NEW(capture->arena, tensor, 1);
    TRY(capture_tensor(capture, parameter, source, parameter->name, tensor));
    argument->tensor = tensor->state != TENSOR_ABSENT ? tensor : NULL;
    return ACL_SUCCESS;
}

Status single_capture(const SingleCall *given, Executor *executor, Argument *arguments) {
    SingleCall reconciled = *given;
    TRY(single_reconcile_layouts(&executor->plan.arena, &reconciled));
    const SingleCall *call = &reconciled;
    const SingleType *type = call->type;
    Capture capture = {.call = call, .executor = executor, .arena = &executor->plan.arena};
    TRY(check_count(type, false, call->inputs.count, &capture.listed_inputs));
    TRY(check_count(type, true, call->outputs.count, &capture.listed_outputs));
    for (int i = 0; i < type->op.parameter_count; i++) {
        TRY(capture_argument(&capture, i, &arguments[i]));
    }
    if (type->narrow != NULL && call->has_buffers) {
        Status status = type->narrow(arguments);
        if (status != ACL_SUCCESS && checking) {
            check_bad_view();
        }
        TRY(status);
        for (int64_t i = 0; i < executor->binding_count; i++) {
            binding_measure(&executor->bindings[i]);
        }
    }
    return ACL_SUCCESS;
}
