/* Dynamic loss scaling, for training in half precision. */
#include "engines/map/stage.h"
#include "ops/optimizer/unscale.h"
#include "plans_optimizer.h"
#include "tensor/iterator.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 1024 };

static Status require_one_element(const Tensor *tensor) {
    if (tensor_count(tensor) != 1) {
        return INVALID("%s has the shape %s; give it one element", tensor->name,
                       SHAPE_TEXT(&tensor->shape));
    }
    return ACL_SUCCESS;
}

static float read_float(const Work *work, Place place) {
    float value;
    memcpy(&value, work_data(work, place), sizeof value);
    return value;
}

typedef struct UnscaleLoop {
    Unscale *function;
    int64_t elements, size;
    Place data, found, factor;
} UnscaleLoop;

/* Several threads may write this one value at once, at an address of any alignment. */
static void raise_flag(void *flag) {
    unsigned char bytes[sizeof(float)];
    memcpy(bytes, &(float){1}, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++) {
        __atomic_store_n((unsigned char *)flag + i, bytes[i], __ATOMIC_RELAXED);
    }
}

static Status run_unscale(const void *parameters, const Work *work) {
    const UnscaleLoop *loop = parameters;
    int64_t begin = work->begin * BLOCK, end = min_i64(work->end * BLOCK, loop->elements);
    char *data = (char *)work_data(work, loop->data) + begin * loop->size;
    if (!loop->function(end - begin, data, read_float(work, loop->factor))) {
        raise_flag(work_data(work, loop->found));
    }
    return ACL_SUCCESS;
}

/* Contiguous in some order of its axes, as a gradient with its channels last is. */
static bool has_no_gaps(const Tensor *tensor) {
    Iterator iterator;
    iterator_init(&iterator, &tensor->shape, &tensor, 1, ORDER_MEMORY);
    return iterator.dims[0] == iterator.count &&
           iterator.strides[0][0] == dtype_size(tensor->dtype);
}

static Status plan_unscale(Plan *plan, Tensor *gradient, Place found, Place factor) {
    int64_t elements = tensor_count(gradient), size = dtype_size(gradient->dtype);
    bool in_place = tensor_is_contiguous(gradient) || has_no_gaps(gradient);
    Tensor staged = *gradient;
    TRY(in_place ? ACL_SUCCESS : stage_input(plan, gradient, gradient->dtype, &staged));
    UnscaleLoop loop = {
        UNSCALE_KERNELS()->by_dtype[gradient->dtype], elements, size, staged.place, found, factor};
    TRY(STEP(plan, run_unscale, loop, ceil_div(elements, BLOCK),
             min_i64(elements, BLOCK) * 2 * size, UPDATES(&staged), READS(factor), WRITES(found)));
    return in_place ? ACL_SUCCESS : plan_copy(plan, &staged, gradient);
}

Status
plan_foreach_non_finite_check_and_unscale(Plan *plan,
                                          const ForeachNonFiniteCheckAndUnscaleArguments *args) {
    TensorList scaled_grads = args->scaled_grads;
    TRY(require_one_element(args->found_inf));
    TRY(require_one_element(args->inv_scale));
    Siblings siblings = siblings_begin(plan);
    for (int64_t i = 0; i < scaled_grads.count; i++) {
        TRY(plan_unscale(plan, &scaled_grads.items[i], args->found_inf->place,
                         args->inv_scale->place));
        siblings_join(plan, &siblings);
    }
    return ACL_SUCCESS;
}

typedef struct ScaleUpdate {
    Place scale, tracker, found, new_scale, new_tracker;
    double growth, backoff;
    int64_t interval;
} ScaleUpdate;

static Status run_scale_update(const void *parameters, const Work *work) {
    const ScaleUpdate *update = parameters;
    float scale = read_float(work, update->scale);
    int32_t good_steps;
    memcpy(&good_steps, work_data(work, update->tracker), sizeof good_steps);
    if (read_float(work, update->found) != 0) {
        scale = (float)(scale * update->backoff);
        good_steps = 0;
    } else if (++good_steps == update->interval) {
        float grown = (float)(scale * update->growth);
        scale = isfinite(grown) ? grown : scale;
        good_steps = 0;
    }
    memcpy(work_data(work, update->new_scale), &scale, sizeof scale);
    memcpy(work_data(work, update->new_tracker), &good_steps, sizeof good_steps);
    return ACL_SUCCESS;
}

Status plan_amp_update_scale(Plan *plan, const AmpUpdateScaleArguments *args) {
    const Tensor *current_scale = args->current_scale;
    const Tensor *growth_tracker = args->growth_tracker;
    TRY(require_one_element(current_scale));
    TRY(require_one_element(growth_tracker));
    TRY(require_one_element(args->found_inf));
    TRY(plan_output(plan, args->updated_scale, DT_F32, &current_scale->shape));
    TRY(plan_output(plan, args->updated_growth_tracker, DT_I32, &growth_tracker->shape));
    ScaleUpdate update = {.scale = current_scale->place,
                          .tracker = growth_tracker->place,
                          .found = args->found_inf->place,
                          .new_scale = args->updated_scale->place,
                          .new_tracker = args->updated_growth_tracker->place,
                          .growth = args->growth_factor,
                          .backoff = args->backoff_factor,
                          .interval = args->growth_interval};
    return STEP(plan, run_scale_update, update, 1, 1, READS(current_scale), READS(growth_tracker),
                READS(args->found_inf), WRITES(args->updated_scale),
                WRITES(args->updated_growth_tracker));
}
