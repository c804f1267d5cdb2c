#include "exec/atb/judge.h"

Status atb_judge(const Operator *op, const Argument *given, const Argument *captured) {
    GivenCall call = {.op = op};
    GivenTensor tensors[GIVEN_MAX_PARAMETERS];
    for (int i = 0; i < op->parameter_count; i++) {
        const Parameter *parameter = &op->parameters[i];
        if (parameter->kind == PARAMETER_TENSOR) {
            const AtbTensor *tensor = given[i].handle;
            tensors[i] = (GivenTensor){
                .is_present = tensor->dtype != ACL_DT_UNDEFINED,
                .dtype = dtype_of_descriptor((aclDataType)tensor->dtype),
                .format = (aclFormat)tensor->format,
                .rank = tensor->rank <= MAX_RANK ? (int64_t)tensor->rank : -1,
                .dims = tensor->dims,
            };
            call.arguments[i] = (Given){true, tensors[i].is_present, .tensors = &tensors[i]};
        } else if (parameter->kind != PARAMETER_INT_ARRAY) {
            call.arguments[i] = given_from(parameter, &given[i]);
        } else if (captured != NULL) {
            call.arguments[i] = given_from(parameter, &captured[i]);
        }
    }
    Verdict verdict;
    limits_judge(&call, &verdict);
    return limits_apply(&verdict, ACLNN_ERR_PARAM_INVALID);
}
