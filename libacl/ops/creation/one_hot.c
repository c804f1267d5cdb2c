#include "engines/indices/indices.h"
#include "engines/map/map.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/view.h"

Status plan_one_hot(Plan *plan, const OneHotArguments *args) {
    const Tensor *self = args->self;
    int64_t classes = args->num_classes;
    int64_t axis = args->axis;
    TRY(require_rank(self, 0, MAX_RANK - 1));
    if (classes < 0) {
        return INVALID("numClasses is %" PRId64 "; use 0 or more", classes);
    }
    if (axis < -self->rank - 1 || axis > self->rank) {
        return INVALID("axis is %" PRId64 ", but self has the shape %s; use one from %d to %d",
                       axis, SHAPE_TEXT(&self->shape), -self->rank - 1, self->rank);
    }
    int new_axis = (int)(axis < 0 ? axis + self->rank + 1 : axis);
    Tensor on, off, labels, numbers = TEMPORARY, is_hot = TEMPORARY;
    TRY(read_one_element(args->on_value, &on));
    TRY(read_one_element(args->off_value, &off));
    TRY(plan_checked_indices(plan, self, classes, NEGATIVES_FAULT, &labels));
    labels = view_unsqueeze(&labels, new_axis);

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
