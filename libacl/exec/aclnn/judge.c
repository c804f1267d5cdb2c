#include "exec/aclnn/judge.h"

#include "base/alloc.h"
#include "check/check.h"
#include "exec/aclnn/descriptors.h"

enum { FEW_TENSORS = 48 };

static HandleKind kind_of(const Parameter *parameter) {
    static const HandleKind kinds[] = {
        [PARAMETER_TENSOR] = HANDLE_TENSOR,         [PARAMETER_TENSOR_LIST] = HANDLE_TENSOR_LIST,
        [PARAMETER_SCALAR] = HANDLE_SCALAR,         [PARAMETER_SCALAR_LIST] = HANDLE_SCALAR_LIST,
        [PARAMETER_INT_ARRAY] = HANDLE_INT_ARRAY,   [PARAMETER_FLOAT_ARRAY] = HANDLE_FLOAT_ARRAY,
        [PARAMETER_BOOL_ARRAY] = HANDLE_BOOL_ARRAY,
    };
    return kinds[parameter->kind];
}

static bool read_tensor(const void *handle, GivenTensor *tensor) {
    const TensorObject *object = (TensorObject *)handle_find_kind(handle, HANDLE_TENSOR);
    *tensor = (GivenTensor){.dtype = DT_NONE};
    if (object != NULL) {
        *tensor = (GivenTensor){.is_present = true,
                                .dtype = object->dtype,
                                .format = object->format,
                                .rank = object->is_pending ? -1 : (int64_t)object->rank,
                                .dims = object->dims,
                                .strides = object->strides,
                                .address = object->data};
    }
    return object != NULL || handle == NULL;
}

/* False if a handle is not valid. Tensors are taken from `room`. */
static bool read_argument(const Parameter *parameter, Argument argument, GivenTensor **room,
                          Given *given) {
    if (parameter->kind > PARAMETER_BOOL_ARRAY) {
        if (parameter->kind == PARAMETER_DTYPE) {
            argument.dtype = dtype_of_descriptor((aclDataType)argument.integer);
        }
        *given = given_from(parameter, &argument);
        return true;
    }
    const Object *object = handle_find_kind(argument.handle, kind_of(parameter));
    *given = (Given){.is_known = true, .count = object != NULL};
    if (object == NULL) {
        return argument.handle == NULL && parameter->optional;
    }
    if (parameter->kind == PARAMETER_SCALAR) {
        given->value = ((const ScalarObject *)object)->scalar.value.real;
        return true;
    }
    const void *const *handles = &argument.handle;
    if (parameter->kind != PARAMETER_TENSOR) {
        given->count = (int64_t)((const ArrayObject *)object)->count;
        given->items = ((const ArrayObject *)object)->items;
        handles = (const void *const *)given->items;
    }
    if (takes_tensors(parameter)) {
        given->tensors = *room;
        for (int64_t i = 0; i < given->count; i++) {
            if (!read_tensor(handles[i], (*room)++)) {
                return false;
            }
        }
    }
    return true;
}

static size_t count_tensors(const Operator *op, const Argument *arguments) {
    size_t count = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        const Object *list = op->parameters[i].kind == PARAMETER_TENSOR_LIST
                                 ? handle_find_kind(arguments[i].handle, HANDLE_TENSOR_LIST)
                                 : NULL;
        count += list != NULL ? ((const ArrayObject *)list)->count
                              : op->parameters[i].kind == PARAMETER_TENSOR;
    }
    return count;
}

static void judge(const Operator *op, const Argument *arguments, GivenTensor *room,
                  Verdict *verdict) {
    GivenCall call;
    call.op = op;
    for (int i = 0; i < op->parameter_count; i++) {
        if (!read_argument(&op->parameters[i], arguments[i], &room, &call.arguments[i])) {
            return;
        }
    }
    limits_judge(&call, verdict);
}

Status aclnn_judge(const Operator *op, const Argument *arguments) {
    GivenTensor few[FEW_TENSORS];
    Verdict verdict;
    verdict.limit = NULL;
    handles_lock();
    size_t count = count_tensors(op, arguments);
    GivenTensor *many = count > FEW_TENSORS ? alloc_bytes(count * sizeof *many) : NULL;
    bool has_room = count <= FEW_TENSORS || many != NULL;
    if (has_room) {
        judge(op, arguments, many != NULL ? many : few, &verdict);
    }
    handles_unlock();
    alloc_free(many);
    TRY(has_room ? ACL_SUCCESS : OUT_OF_HOST_MEMORY());
    Status status = limits_apply(&verdict, ACLNN_ERR_PARAM_INVALID);
    /* Frameworks raise without destroying these, which is no second mistake. */
    for (int i = 0; status != ACL_SUCCESS && checking && i < op->parameter_count; i++) {
        if (op->parameters[i].kind <= PARAMETER_BOOL_ARRAY && arguments[i].handle != NULL) {
            check_handle_excused(arguments[i].handle);
        }
    }
    return status;
}
