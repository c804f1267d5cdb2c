/* Everything here runs under handles_lock. */
#include "exec/aclnn/capture.h"

#include "exec/aclnn/descriptors.h"
#include "exec/layouts.h"
#include "tensor/layout.h"

#include <string.h>

#define NEW(executor, pointer, count)                                                 \
    do {                                                                              \
        (pointer) = arena_alloc(&(executor)->plan.arena, (count), sizeof *(pointer)); \
        if ((pointer) == NULL) {                                                      \
            return OUT_OF_HOST_MEMORY();                                              \
        }                                                                             \
    } while (0)

/* Clients view a FRACTAL_NZ weight in the shape of its blocks, perhaps with wider elements. */
static bool views_its_blocks(const TensorObject *given) {
    return given->format == ACL_FORMAT_FRACTAL_NZ && given->rank >= 4 &&
           given->rank == given->storage_rank &&
           format_could_store(given->format, given->dims, (int)given->rank) &&
           memcmp(given->dims, given->storage_dims, (given->rank - 1) * sizeof *given->dims) == 0;
}

/* FRACTAL_NZ without the dimensions of its blocks can only be a prepared weight, which the launch
 * makes sure of. */
static Status capture_format(const TensorObject *given, Tensor *view, bool *is_prepared) {
    TRY(format_require_known(given->format, view->name));
    if (format_is_blocked(given->format) && tensor_count(view) > 0 &&
        !layout_make_blocked(view, given->format, given->storage_dims, (int)given->storage_rank)) {
        if (given->format != ACL_FORMAT_FRACTAL_NZ) {
            return layout_refuse_storage(ACLNN_ERR_PARAM_INVALID, view, given->format,
                                         given->storage_dims, (int)given->storage_rank);
        }
        *is_prepared = true;
    }
    return ACL_SUCCESS;
}

/* `member` is the tensor's index in a list, or -1. */
static Status capture_tensor(Executor *executor, const Parameter *parameter, const void *handle,
                             const char *name, int member, Tensor *view) {
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_TENSOR, name, &object));
    const TensorObject *given = (TensorObject *)object;
    if (given->rank > MAX_RANK) {
        return INVALID("%s has %" PRIu64 " dimensions; reshape it to at most %d", name, given->rank,
                       MAX_RANK);
    }
    if (given->is_pending && parameter->role != ROLE_OUT) {
        return INVALID("%s is a pending tensor, which only an output may be", name);
    }
    if (given->dtype != DT_NONE) {
        TRY(dtype_require(given->dtype, parameter->dtypes, name));
    }
    view->name = name;
    view->state = given->is_pending ? TENSOR_PENDING : TENSOR_STORED;
    view->dtype = given->dtype;
    view->format = given->format;
    view->rank = (int)given->rank;
    memcpy(view->dims, given->dims, sizeof view->dims);
    memcpy(view->strides, given->strides, sizeof view->strides);
    view->place.offset = given->is_pending ? 0 : given->offset * dtype_size(given->dtype);
    bool is_prepared = false;
    view->layout = (TensorLayout){0};
    if (given->format != ACL_FORMAT_ND && !(parameter->takes_blocks && views_its_blocks(given))) {
        TRY(capture_format(given, view, &is_prepared));
        TRY(layouts_check_label(executor->op, view));
    }
    TRY(dtype_is_packed(view->dtype) ? layout_make_paired(view) : ACL_SUCCESS);
    Binding *binding = executor_bind(executor, view, parameter, given->data);
    binding->is_prepared = is_prepared;
    executor->has_blocks |= is_prepared;
    binding->member = member;
    binding->descriptor = handle;
    binding->is_pending = given->is_pending;
    return ACL_SUCCESS;
}

static Status capture_scalar(const void *handle, const char *name, Scalar *scalar) {
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_SCALAR, name, &object));
    *scalar = ((ScalarObject *)object)->scalar;
    scalar->name = name;
    return ACL_SUCCESS;
}

static Status capture_single(Executor *executor, const Parameter *parameter, Argument *argument) {
    const void *handle = argument->handle;
    bool is_tensor = parameter->kind == PARAMETER_TENSOR;
    if (handle == NULL && parameter->optional) {
        if (is_tensor) {
            executor_bind(executor, NULL, parameter, 0);
        }
        return ACL_SUCCESS;
    }
    NEW(executor, argument->tensor, 1);
    return is_tensor
               ? capture_tensor(executor, parameter, handle, parameter->name, -1, argument->tensor)
               : capture_scalar(handle, parameter->name, argument->tensor);
}

/* Clients pass null for an empty list or array. */
static Status peek_array(const Parameter *parameter, const void *handle, HandleKind kind,
                         const ArrayObject **array) {
    static const ArrayObject empty;
    Object *object = NULL;
    if (handle != NULL || !parameter->optional) {
        TRY(handle_peek(handle, kind, parameter->name, &object));
    }
    *array = object != NULL ? (ArrayObject *)object : &empty;
    return ACL_SUCCESS;
}

/* "list[index]". snprintf would take as long as all the rest of a member's capture. */
static void write_member_name(char *to, const char *list, int index) {
    to = stpcpy(to, list);
    *to = '[';
    for (int rest = index; rest >= 10; rest /= 10) {
        to++;
    }
    strcpy(&to[2], "]");
    for (char *digit = &to[1]; digit == &to[1] || index > 0; index /= 10) {
        *digit-- = (char)('0' + index % 10);
    }
}

static Status capture_list(Executor *executor, const Parameter *parameter, Argument *argument) {
    bool of_tensors = parameter->kind == PARAMETER_TENSOR_LIST;
    const ArrayObject *list = NULL;
    TRY(peek_array(parameter, argument->handle,
                   of_tensors ? HANDLE_TENSOR_LIST : HANDLE_SCALAR_LIST, &list));
    argument->list.count = (int64_t)list->count;
    NEW(executor, argument->list.items, list->count);
    size_t name_size = strlen(parameter->name) + sizeof "[268435456]";
    for (int i = 0; i < argument->list.count; i++) {
        const void *handle = ((const void *const *)list->items)[i];
        Tensor *item = &argument->list.items[i];
        char *name;
        NEW(executor, name, name_size);
        write_member_name(name, parameter->name, i);
        if (!of_tensors) {
            TRY(capture_scalar(handle, name, item));
        } else if (handle == NULL && parameter->optional) {
            *item = (Tensor){.name = name, .state = TENSOR_ABSENT, .dtype = DT_NONE};
            executor_bind(executor, NULL, parameter, 0);
        } else {
            TRY(capture_tensor(executor, parameter, handle, name, i, item));
        }
    }
    return ACL_SUCCESS;
}

static Status capture_array(Executor *executor, const Parameter *parameter, HandleKind kind,
                            size_t item_size, Argument *argument) {
    const ArrayObject *array = NULL;
    TRY(peek_array(parameter, argument->handle, kind, &array));
    char *values;
    NEW(executor, values, array->count * item_size);
    memcpy(values, array->items, array->count * item_size);
    /* The three kinds of array are laid out alike. */
    argument->ints = (IntArray){(const void *)values, (int64_t)array->count};
    return ACL_SUCCESS;
}

static Status capture_dtype(const Parameter *parameter, Argument *argument) {
    int64_t given = argument->integer;
    argument->dtype = dtype_from_acl((aclDataType)given);
    if (argument->dtype != DT_NONE) {
        return dtype_require(argument->dtype, parameter->dtypes, parameter->name);
    }
    return given == ACL_DT_UNDEFINED && parameter->optional
               ? ACL_SUCCESS
               : INVALID("%s is %" PRId64 "; use an aclDataType such as ACL_FLOAT", parameter->name,
                         given);
}

static Status capture(Executor *executor, const Parameter *parameter, Argument *argument) {
    switch (parameter->kind) {
    case PARAMETER_TENSOR:
    case PARAMETER_SCALAR:
        return capture_single(executor, parameter, argument);
    case PARAMETER_TENSOR_LIST:
    case PARAMETER_SCALAR_LIST:
        return capture_list(executor, parameter, argument);
    case PARAMETER_INT_ARRAY:
        return capture_array(executor, parameter, HANDLE_INT_ARRAY, sizeof(int64_t), argument);
    case PARAMETER_FLOAT_ARRAY:
        return capture_array(executor, parameter, HANDLE_FLOAT_ARRAY, sizeof(float), argument);
    case PARAMETER_BOOL_ARRAY:
        return capture_array(executor, parameter, HANDLE_BOOL_ARRAY, sizeof(bool), argument);
    case PARAMETER_DTYPE:
        return capture_dtype(parameter, argument);
    case PARAMETER_STRING:
        return argument->string != NULL || parameter->optional
                   ? ACL_SUCCESS
                   : FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is null; pass a string", parameter->name);
    default:
        return ACL_SUCCESS;
    }
}

static Status capture_all(const Operator *op, Argument *arguments, Executor **executor) {
    int64_t tensors = 0;
    for (int i = 0; i < op->parameter_count; i++) {
        const Parameter *parameter = &op->parameters[i];
        if (parameter->kind == PARAMETER_TENSOR_LIST) {
            const ArrayObject *list = NULL;
            TRY(peek_array(parameter, arguments[i].handle, HANDLE_TENSOR_LIST, &list));
            tensors += (int64_t)list->count;
        }
        tensors += parameter->kind == PARAMETER_TENSOR;
    }
    TRY(executor_create(op, tensors, executor));
    for (int i = 0; i < op->parameter_count; i++) {
        TRY(capture(*executor, &op->parameters[i], &arguments[i]));
    }
    return ACL_SUCCESS;
}

Status capture_arguments(const Operator *op, Argument *arguments, Executor **executor) {
    handles_lock();
    Status status = capture_all(op, arguments, executor);
    handles_unlock();
    return status;
}
