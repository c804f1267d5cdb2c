#include "exec/atb/capture.h"

#include "base/float_mode.h"
#include "base/host_range.h"
#include "check/check.h"
#include "exec/aclnn/descriptors.h"
#include "exec/atb/judge.h"
#include "exec/guards.h"
#include "exec/planning.h"
#include "runtime/resolve.h"
#include "tensor/layout.h"

#include <string.h>

enum { BLOCK_ROWS = 16, BLOCK_ROW_BYTES = 32 };

Status atb_tensor_bytes(const AtbTensor *tensor, const char *name, uint64_t *bytes) {
    DType dtype = dtype_from_acl((aclDataType)tensor->dtype);
    if (dtype == DT_NONE || dtype_is_packed(dtype)) {
        return INVALID("%s has the type %d; use an aclDataType such as ACL_FLOAT16", name,
                       tensor->dtype);
    }
    if (tensor->rank > MAX_RANK) {
        return INVALID("%s has %" PRIu64 " dimensions; reshape it to at most %d", name,
                       tensor->rank, MAX_RANK);
    }
    TRY(dims_validate(tensor->dims, tensor->rank, dtype_size(dtype), name));
    *bytes = (uint64_t)dtype_size(dtype);
    for (uint64_t axis = 0; axis < tensor->rank; axis++) {
        *bytes *= (uint64_t)tensor->dims[axis];
    }
    return ACL_SUCCESS;
}

static Status describe(const aclTensor *handle, const Parameter *parameter, AtbTensor *tensor) {
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_TENSOR, parameter->name, &object));
    const TensorObject *given = (TensorObject *)object;
    Tensor view = {.rank = (int)min_i64((int64_t)given->rank, MAX_RANK)};
    memcpy(view.dims, given->dims, sizeof view.dims);
    memcpy(view.strides, given->strides, sizeof view.strides);
    if (given->is_pending || given->dtype == DT_NONE || !tensor_is_contiguous(&view)) {
        return INVALID("%s is pending or has gaps; give ATB contiguous tensors", parameter->name);
    }
    uintptr_t offset = given->data != 0 ? (uintptr_t)(given->offset * dtype_size(given->dtype)) : 0;
    void *data = (void *)(given->data + offset);
    bool is_on_host = parameter->kind == PARAMETER_INT_ARRAY;
    *tensor = (AtbTensor){.dtype = dtype_infos[given->dtype].acl,
                          .format = given->format,
                          .rank = given->rank,
                          .device = is_on_host ? NULL : data,
                          .host = is_on_host ? data : NULL,
                          .bytes = UINT64_MAX};
    memcpy(tensor->dims, view.dims, sizeof view.dims);
    return ACL_SUCCESS;
}

Status atb_tensor_of(const aclTensor *handle, const Parameter *parameter, AtbTensor *tensor) {
    *tensor = (AtbTensor){.dtype = ACL_DT_UNDEFINED};
    handles_lock();
    Status status = handle != NULL ? describe(handle, parameter, tensor) : ACL_SUCCESS;
    handles_unlock();
    return status;
}

bool atb_has_two_rows(const aclTensor *handle) {
    handles_lock();
    Object *object = NULL;
    bool has_two = handle_find(handle) != NULL &&
                   handle_peek(handle, HANDLE_TENSOR, "tensor", &object) == ACL_SUCCESS &&
                   ((TensorObject *)object)->rank == 2 && ((TensorObject *)object)->dims[0] == 2;
    handles_unlock();
    return has_two;
}

static Status read_view(const AtbTensor *given, const char *name, DTypeSet dtypes, Tensor *view) {
    uint64_t bytes = 0;
    TRY(atb_tensor_bytes(given, name, &bytes));
    Shape shape = {.rank = (int)given->rank};
    memcpy(shape.dims, given->dims, given->rank * sizeof *shape.dims);
    if (given->bytes < bytes) {
        return INVALID("%s has %" PRIu64 " bytes; its shape, %s, needs %" PRIu64, name,
                       given->bytes, SHAPE_TEXT(&shape), bytes);
    }
    *view = (Tensor){
        .name = name, .dtype = dtype_from_acl((aclDataType)given->dtype), .format = ACL_FORMAT_ND};
    tensor_set_shape(view, &shape);
    return dtype_require(view->dtype, dtypes, name);
}

/* ATB is not told a storage's shape. The caches that clients call FRACTAL_NZ are one block wide, so
 * they lie in memory just as they would in rows. */
static Status check_format(const Parameter *parameter, const Tensor *view, aclFormat format) {
    TRY(format_require_known(format, view->name));
    bool is_one_block_wide =
        format == ACL_FORMAT_FRACTAL_NZ && view->rank >= 2 &&
        view->dims[view->rank - 2] % BLOCK_ROWS == 0 && dtype_size(view->dtype) <= 2 &&
        view->dims[view->rank - 1] * dtype_size(view->dtype) == BLOCK_ROW_BYTES;
    if (format_is_blocked(format) && !(parameter->takes_blocks && is_one_block_wide)) {
        return INVALID("%s has the blocked format %d and the shape %s; cast it to ACL_FORMAT_ND",
                       view->name, format, SHAPE_TEXT(&view->shape));
    }
    return ACL_SUCCESS;
}

static Status capture_tensor(Executor *executor, const Parameter *parameter, const AtbTensor *given,
                             Argument *argument) {
    Tensor *view = arena_alloc(&executor->plan.arena, 1, sizeof *view);
    if (view == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    TRY(read_view(given, parameter->name, parameter->dtypes, view));
    TRY(check_format(parameter, view, (aclFormat)given->format));
    if (given->device == NULL && tensor_count(view) > 0) {
        return INVALID("%s has no device memory; move it to the device", view->name);
    }
    executor_bind(executor, view, parameter, (uintptr_t)given->device);
    argument->tensor = view;
    return ACL_SUCCESS;
}

static Status capture_lengths(Executor *executor, const char *name, const AtbTensor *given,
                              Argument *argument) {
    Tensor view;
    TRY(read_view(given, name, DTYPE_BIT(DT_I32), &view));
    size_t count = (size_t)tensor_count(&view);
    if (count > 0 && (given->host == NULL || memory_is_live((uintptr_t)given->host))) {
        return INVALID("%s is not on the host; ATB reads it there, so keep it on the CPU", name);
    }
    TRY(count > 0 ? host_range_require(name, given->host, count * sizeof(int32_t)) : ACL_SUCCESS);
    int64_t *values = arena_alloc(&executor->plan.arena, count, sizeof *values);
    if (values == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (size_t i = 0; i < count; i++) {
        int32_t value;
        memcpy(&value, (const char *)given->host + i * sizeof value, sizeof value);
        values[i] = value;
    }
    argument->ints = (IntArray){values, (int64_t)count};
    return ACL_SUCCESS;
}

static Status capture(Executor *executor, const Parameter *parameter, Argument *argument) {
    const AtbTensor *given = argument->handle;
    bool is_on_device = parameter->kind == PARAMETER_TENSOR;
    if (given->dtype != ACL_DT_UNDEFINED) {
        return is_on_device ? capture_tensor(executor, parameter, given, argument)
                            : capture_lengths(executor, parameter->name, given, argument);
    }
    if (!parameter->optional) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is null; pass a tensor", parameter->name);
    }
    argument->ints = (IntArray){0};
    if (is_on_device) {
        executor_bind(executor, NULL, parameter, 0);
    }
    return ACL_SUCCESS;
}

static Status capture_all(Executor *executor, Argument *arguments) {
    for (int i = 0; i < executor->op->parameter_count; i++) {
        const Parameter *parameter = &executor->op->parameters[i];
        TRY(atb_is_tensor(parameter) ? capture(executor, parameter, &arguments[i]) : ACL_SUCCESS);
    }
    return ACL_SUCCESS;
}

static Status capture_and_plan(Executor *executor, Argument *arguments, bool is_first_phase) {
    IN_DEFAULT_FLOAT_MODE();
    Argument given[ATB_MAX_PARAMETERS];
    memcpy(given, arguments, (size_t)executor->op->parameter_count * sizeof *given);
    Status status = capture_all(executor, arguments);
    if (judging && is_first_phase) {
        TRY(atb_judge(executor->op, given, status == ACL_SUCCESS ? arguments : NULL));
    }
    TRY(status);
    if (checking) {
        executor->planned_at = site_capture();
    }
    return executor_plan(executor, arguments);
}

Status atb_plan(const Operator *op, Argument *arguments, bool is_first_phase, Executor **executor) {
    TRY(guards_require_launching());
    TRY(executor_create(op, op->parameter_count, executor));
    Status status = capture_and_plan(*executor, arguments, is_first_phase);
    if (status != ACL_SUCCESS) {
        object_release(&(*executor)->object);
        *executor = NULL;
    }
    return status;
}
