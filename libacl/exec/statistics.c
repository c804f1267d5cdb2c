#include "exec/statistics.h"

#include "engines/map/copy.h"
#include "runtime/resolve.h"

static Binding *last_pair(const Executor *executor) {
    return &executor->bindings[executor->binding_count - 2];
}

static bool is_sized_in_bytes(const Binding pair[2]) {
    for (int i = 0; i < 2; i++) {
        const Tensor *view = pair[i].view;
        if (pair[i].address == 0 || view->state != TENSOR_STORED || view->dtype != DT_F32 ||
            view->layout.kind != LAYOUT_STRIDED || !tensor_is_contiguous(view) ||
            view->place.offset != 0) {
            return false;
        }
    }
    int64_t count = tensor_count(pair[0].view);
    return count > 0 && tensor_count(pair[1].view) == count &&
           pair[1].address - pair[0].address == (uintptr_t)count &&
           memory_bytes_from(pair[0].address) >= 2 * count;
}

Status statistics_divert(Executor *executor, DivertedStatistics *diverted) {
    Binding *pair = last_pair(executor);
    if (!is_sized_in_bytes(pair)) {
        return ACL_SUCCESS;
    }
    Tensor *views = arena_alloc(&executor->plan.arena, 2, sizeof *views);
    if (views == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    int64_t count = diverted->count = tensor_count(pair[0].view), size = dtype_size(DT_F32);
    for (int i = 0; i < 2; i++) {
        views[i] = *pair[i].view;
        tensor_set_shape(&views[i],
                         SHAPE(min_i64(count, memory_bytes_from(pair[i].address) / size)));
        diverted->results[i] = pair[i].view;
        *diverted->results[i] = TEMPORARY_OF(DT_F32);
        pair[i].view = &views[i];
        binding_measure(&pair[i]);
    }
    executor->unused_workspace = count + count * size;
    return ACL_SUCCESS;
}

Status statistics_write(Executor *executor, const DivertedStatistics *diverted) {
    for (int i = 0; diverted->count > 0 && i < 2; i++) {
        Tensor result = *diverted->results[i], *to = last_pair(executor)[i].view;
        if (tensor_count(&result) != diverted->count) {
            return INVALID("%s has %" PRId64 " elements; give it the result's shape, %s", to->name,
                           diverted->count, SHAPE_TEXT(&result.shape));
        }
        tensor_set_shape(&result, &to->shape);
        TRY(plan_copy(&executor->plan, &result, to));
    }
    return ACL_SUCCESS;
}
