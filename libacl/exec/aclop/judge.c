#include "exec/aclop/judge.h"

_Static_assert((int)SINGLE_MAX_PARAMETERS <= GIVEN_MAX_PARAMETERS, "a GivenCall holds them all");

static GivenTensor read_operand(const SingleCall *call, const Operands *operands, int index) {
    if (index >= operands->count || operands->descriptions[index].type == ACL_DT_UNDEFINED) {
        return (GivenTensor){.dtype = DT_NONE};
    }
    const Description *description = &operands->descriptions[index];
    return (GivenTensor){
        .is_present = true,
        .dtype = dtype_of_descriptor(description->type),
        .format = description->storage.format,
        .rank = description->origin.count >= 0 ? description->origin.rank : -1,
        .dims = description->origin.dims,
        .address = call->has_buffers ? (uintptr_t)operands->buffers[index].data : 0,
    };
}

static bool takes_operand(const SingleType *type, int parameter, bool is_output) {
    Source source = single_source(type, parameter);
    return source <= FROM_STORAGE && !(is_output && source == FROM_INPUT) &&
           type->op.parameters[parameter].role != (is_output ? ROLE_IN : ROLE_OUT);
}

static Status read_operands(Arena *arena, const SingleCall *call, bool are_outputs,
                            GivenCall *given) {
    const Operator *op = given->op;
    const Operands *operands = are_outputs ? &call->outputs : &call->inputs;
    int listed = operands->count;
    for (int i = 0; i < op->parameter_count; i++) {
        listed -= takes_operand(call->type, i, are_outputs) &&
                  op->parameters[i].kind != PARAMETER_TENSOR_LIST;
    }
    for (int i = 0, next = 0; i < op->parameter_count; i++) {
        const Parameter *parameter = &op->parameters[i];
        if (!takes_operand(call->type, i, are_outputs)) {
            continue;
        }
        bool is_list = parameter->kind == PARAMETER_TENSOR_LIST;
        int count = is_list ? listed : 1;
        if (takes_tensors(parameter) && are_outputs == (parameter->role == ROLE_OUT)) {
            GivenTensor *tensors;
            ARENA_NEW(arena, tensors, count);
            for (int member = 0; member < count; member++) {
                tensors[member] = read_operand(call, operands, next + member);
            }
            given->arguments[i] =
                (Given){true, is_list ? count : tensors->is_present, .tensors = tensors};
        }
        next += count;
    }
    return ACL_SUCCESS;
}

Status single_judge(Arena *arena, const SingleCall *call, const Argument *captured) {
    GivenCall given = {.op = &call->type->op};
    for (int i = 0; captured != NULL && i < given.op->parameter_count; i++) {
        if (single_source(call->type, i) == FROM_ATTRIBUTE ||
            (call->has_buffers && single_source(call->type, i) != FROM_ALL_ATTRIBUTES)) {
            given.arguments[i] = given_from(&given.op->parameters[i], &captured[i]);
        }
    }
    TRY(read_operands(arena, call, false, &given));
    TRY(read_operands(arena, call, true, &given));
    Verdict verdict;
    limits_judge(&given, &verdict);
    return limits_apply(&verdict, ACL_ERROR_GE_FAILURE);
}
