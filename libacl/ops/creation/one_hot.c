#include "engines/map/map.h"
#include "ops/indexing/lookup.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/view.h"

/* `labels` has one element along `axis`. */
static Status plan_checked_marks(Plan *plan, const Tensor *labels, int axis, int64_t classes,
                                 const Tensor *on, const Tensor *off, Tensor *out) {
    Shape shape = labels->shape;
    shape.dims[axis] = classes;
    TRY(dims_validate(shape.dims, (uint64_t)shape.rank, sizeof(int64_t), "the result"));
    TRY(plan_output(plan, out, result_dtype(TENSORS(on, off)), &shape));
    Lookup lookup;
    TRY(lookup_along(plan, out, axis, labels, &labels->shape, NEGATIVES_FAULT, &lookup));
    TRY(plan_copy(plan, off, out));
    return plan_put(plan, &lookup, on, NULL);
}

static Status plan_marks(Plan *plan, const OneHotArguments *args, bool checks_labels) {
    const Tensor *self = args->self;
    int64_t classes = args->num_classes;
    int64_t axis = args->axis;
    TRY(require_rank(self, 0, MAX_RANK - 1));
    if (classes < 0) {
        return INVALID("numClasses is %" PRId64 "; use 0 or more", classes);
    }
    if (axis < -self->rank - 1 || axis > self->rank) {
        return INVALID_ARGUMENT(
            "axis", "is %" PRId64 ", but %s has the shape %s; use one from %d to %d", axis,
            self->name, SHAPE_TEXT(&self->shape), -self->rank - 1, self->rank);
    }
    int new_axis = (int)(axis < 0 ? axis + self->rank + 1 : axis);
    Tensor on, off, labels = view_unsqueeze(self, new_axis), numbers = TEMPORARY,
                    is_hot = TEMPORARY;
    TRY(read_one_element(args->on_value, &on));
    TRY(read_one_element(args->off_value, &off));
    if (checks_labels) {
        return plan_checked_marks(plan, &labels, new_axis, classes, &on, &off, args->out);
    }

    /* With no labels, the number of classes says nothing about the size of the job. */
    int64_t count = tensor_count(self) > 0 ? classes : 0;
    TRY(plan_arange(plan, &(ArangeArguments){.start = INTEGER(0),
                                             .end = INTEGER(count),
                                             .step = INTEGER(1),
                                             .out = &numbers}));
    numbers.dims[0] = classes;
    while (numbers.rank < labels.rank - new_axis) {
        numbers = view_unsqueeze(&numbers, numbers.rank);
    }
    TRY(MAP(plan, eq, &is_hot, &labels, &numbers));
    return plan_where(plan, result_dtype(TENSORS(&on, &off)), &is_hot, &on, &off, args->out);
}

Status plan_one_hot(Plan *plan, const OneHotArguments *args) {
    return plan_marks(plan, args, true);
}

Status plan_single_one_hot_d(Plan *plan, const SingleOneHotDArguments *args) {
    if (args->depth < 0) {
        return INVALID_ARGUMENT("depth", "is %" PRId64 "; use 0 or more", args->depth);
    }
    OneHotArguments marks = {.self = args->x,
                             .num_classes = args->depth,
                             .on_value = args->on_value,
                             .off_value = args->off_value,
                             .axis = args->axis,
                             .out = args->y};
    return plan_marks(plan, &marks, false);
}
