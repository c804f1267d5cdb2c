/* Binary search in sorted rows. */
#include "engines/indices/indices.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_sorting.h"

typedef union __attribute__((packed, may_alias)) Wide {
    int64_t integer;
    double real;
} Wide;

/* Everything is contiguous, in 64 bits. An item is one value to place. */
typedef struct SearchLoop {
    Place sequence, sorter, values, out;
    int64_t length, values_per_row;
    bool is_real, has_sorter, right;
} SearchLoop;

static bool goes_before(const SearchLoop *loop, Wide value, Wide member) {
    if (loop->is_real) {
        return loop->right ? value.real < member.real : value.real <= member.real;
    }
    return loop->right ? value.integer < member.integer : value.integer <= member.integer;
}

static Status run_search(const void *parameters, const Work *work) {
    const SearchLoop *loop = parameters;
    const Wide *sequence = work_data(work, loop->sequence), *sorter = work_data(work, loop->sorter);
    const Wide *values = work_data(work, loop->values);
    Wide *out = work_data(work, loop->out);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t row = item / loop->values_per_row * loop->length, low = 0, high = loop->length;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            int64_t at = loop->has_sorter ? sorter[row + middle].integer : middle;
            bool before = goes_before(loop, values[item], sequence[row + at]);
            high = before ? middle : high;
            low = before ? low : middle + 1;
        }
        out[item].integer = low;
    }
    return ACL_SUCCESS;
}

/* Rounded to `common`, in which PyTorch compares, and then widened. */
static Status stage_wide(Plan *plan, const Tensor *input, DType common, Tensor *wide) {
    TRY(stage_input(plan, input, common, wide));
    return stage_input(plan, wide, dtype_category(common) == CATEGORY_FLOAT ? DT_F64 : DT_I64,
                       wide);
}

Status plan_search_sorted(Plan *plan, const SearchSortedArguments *args) {
    const Tensor *sorted_sequence = args->sorted_sequence;
    const Tensor *self = args->self;
    const Tensor *sorter = args->sorter;
    Tensor *out = args->out;
    TRY(require_rank(sorted_sequence, 1, MAX_RANK));
    int last = sorted_sequence->rank - 1;
    if (last > 0) {
        Shape expected = sorted_sequence->shape;
        expected.dims[last] = self->rank > 0 ? self->dims[self->rank - 1] : 1;
        TRY(require_shape(self, &expected));
    }
    DType common = result_dtype(TENSORS(sorted_sequence, self));
    if (dtype_category(common) == CATEGORY_COMPLEX) {
        return INVALID("self is complex, and so has no order; give a real number");
    }
    TRY(plan_output(plan, out, args->out_int32 ? DT_I32 : DT_I64, &self->shape));
    SearchLoop loop = {.length = sorted_sequence->dims[last],
                       .values_per_row = last > 0 ? self->dims[last] : tensor_count(self),
                       .is_real = dtype_category(common) == CATEGORY_FLOAT,
                       .has_sorter = sorter != NULL,
                       .right = args->right};
    if (out->dtype == DT_I32 && loop.length > INT32_MAX) {
        return INVALID("out is int32, too narrow for rows of %" PRId64 "; use int64", loop.length);
    }
    Tensor sequence, order, values, places;
    if (sorter != NULL) {
        TRY(require_shape(sorter, &sorted_sequence->shape));
        TRY(plan_checked_indices(plan, sorter, loop.length, NEGATIVES_FAULT, &order));
        loop.sorter = order.place;
    }
    TRY(stage_wide(plan, sorted_sequence, common, &sequence));
    TRY(stage_wide(plan, self, common, &values));
    TRY(stage_output(plan, out, DT_I64, &places));
    loop.sequence = sequence.place;
    loop.values = values.place;
    loop.out = places.place;
    TRY(STEP(plan, run_search, loop, tensor_count(self), 512, READS(&sequence), READS(loop.sorter),
             READS(&values), WRITES(&places)));
    return plan_copy(plan, &places, out);
}
