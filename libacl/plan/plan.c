#include "plan/plan.h"

#include <string.h>

enum { CACHE_LINE = 64 };

void *plan_new_step(Plan *plan, StepFunction *run, size_t parameters_size, int64_t items,
                    int64_t item_cost) {
    Step *step = arena_alloc(&plan->arena, 1, sizeof *step + parameters_size);
    if (step == NULL) {
        return NULL;
    }
    *step = (Step){.run = run, .items = items, .cost = saturating_mul(items, item_cost)};
    *(plan->last != NULL ? &plan->last->next : &plan->first) = step;
    plan->last = step;
    plan->cost = saturating_add(plan->cost, step->cost);
    return step->parameters;
}

Status plan_step(Plan *plan, StepFunction *run, const void *parameters, size_t parameters_size,
                 int64_t items, int64_t item_cost) {
    void *copy = plan_new_step(plan, run, parameters_size, items, item_cost);
    if (copy == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memcpy(copy, parameters, parameters_size);
    return ACL_SUCCESS;
}

void siblings_join(Plan *plan, Siblings *siblings) {
    if (plan->last != siblings->last) {
        bool is_single =
            plan->last == (siblings->last != NULL ? siblings->last->next : plan->first);
        plan->last->joins_previous |= is_single && siblings->last_is_single;
        *siblings = (Siblings){plan->last, is_single};
    }
}

/* Adds bytes that no step may touch to the workspace's end. */
static Status add_gap(Plan *plan, int64_t size) {
    if (RED_ZONE > 0 && size > 0) {
        Gap *gap = arena_alloc(&plan->arena, 1, sizeof *gap);
        if (gap == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        *gap = (Gap){plan->gaps, plan->workspace_size, size};
        plan->gaps = gap;
    }
    plan->workspace_size += size;
    return ACL_SUCCESS;
}

Status plan_scratch(Plan *plan, Place *place, int64_t bytes) {
    if (bytes < 0 || bytes > MAX_TENSOR_BYTES - plan->workspace_size) {
        return INVALID("the workspace's size overflows; use smaller tensors");
    }
    TRY(add_gap(plan, plan->workspace_size > 0 ? RED_ZONE : 0));
    *place = (Place){SLOT_WORKSPACE, plan->workspace_size};
    plan->workspace_size += bytes;
    return add_gap(plan, round_up(bytes, CACHE_LINE) - bytes);
}

static Status settle_pending(Plan *plan, Tensor *out, DType dtype, const Shape *shape) {
    out->dtype = out->dtype != DT_NONE ? out->dtype : dtype;
    TRY(dims_validate(shape->dims, (uint64_t)shape->rank, dtype_size(out->dtype), out->name));
    tensor_set_shape(out, shape);
    out->state = TENSOR_STORED;
    out->format = ACL_FORMAT_ND;
    if (out->place.slot == SLOT_WORKSPACE) {
        return plan_scratch(plan, &out->place, tensor_count(out) * dtype_size(out->dtype));
    }
    return ACL_SUCCESS;
}

Status plan_output(Plan *plan, Tensor *out, DType dtype, const Shape *shape) {
    if (out->state == TENSOR_PENDING) {
        TRY(settle_pending(plan, out, dtype, shape));
    }
    if (!shape_equal(&out->shape, shape)) {
        return INVALID("%s has the shape %s; give it the result's shape, %s", out->name,
                       SHAPE_TEXT(&out->shape), SHAPE_TEXT(shape));
    }
    if (!dtype_can_cast(dtype, out->dtype)) {
        return INVALID("%s has dtype %s, which cannot hold a %s result; use %s", out->name,
                       dtype_name(out->dtype), dtype_name(dtype), dtype_name(dtype));
    }
    return ACL_SUCCESS;
}

Status plan_temporary(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape) {
    Tensor temporary = TEMPORARY;
    TRY(settle_pending(plan, &temporary, dtype, shape));
    *tensor = temporary;
    return ACL_SUCCESS;
}

Status plan_constant(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape,
                     const void *data) {
    size_t bytes = (size_t)(shape_count(shape) * dtype_size(dtype));
    void *copy = arena_alloc(&plan->arena, 1, bytes);
    if (copy == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    if (bytes > 0) {
        memcpy(copy, data, bytes);
    }
    Tensor constant = {.name = "a constant",
                       .dtype = dtype,
                       .format = ACL_FORMAT_ND,
                       .place = {SLOT_CONSTANT, (int64_t)(uintptr_t)copy}};
    tensor_set_shape(&constant, shape);
    *tensor = constant;
    return ACL_SUCCESS;
}
