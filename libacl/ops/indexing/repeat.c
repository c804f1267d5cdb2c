/* Each slice of an axis, several times in a row: a lookup whose indices come from the counts. */
#include "engines/map/stage.h"
#include "ops/indexing/lookup.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_indexing.h"
#include "tensor/view.h"

typedef struct Runs {
    Place repeats, positions;
    int64_t length, total;
    bool is_shared; /* one count serves every slice */
} Runs;

static int64_t count_at(const Runs *runs, const Work *work, int64_t slice) {
    const LooseI64 *repeats = work_data(work, runs->repeats);
    return repeats[runs->is_shared ? 0 : slice];
}

static Status run_check(const void *parameters, const Work *work) {
    const Runs *runs = parameters;
    int64_t sum = 0, counts = runs->is_shared ? min_i64(runs->length, 1) : runs->length;
    for (int64_t slice = 0; slice < counts; slice++) {
        int64_t count = count_at(runs, work, slice);
        if (count < 0) {
            return KERNEL_FAULT("repeats holds %" PRId64 " at position %" PRId64
                                "; use counts of 0 or more",
                                count, slice);
        }
        sum = runs->is_shared ? saturating_mul(count, runs->length) : saturating_add(sum, count);
    }
    return sum == runs->total
               ? ACL_SUCCESS
               : KERNEL_FAULT("repeats adds up to %" PRId64 ", but the repeated axis was given the "
                              "length %" PRId64 "; make them equal",
                              sum, runs->total);
}

static Status run_runs(const void *parameters, const Work *work) {
    const Runs runs = *(const Runs *)parameters;
    LooseI64 *positions = work_data(work, runs.positions);
    for (int64_t slice = 0, at = 0; slice < runs.length && at < runs.total; slice++) {
        int64_t end = min_i64(saturating_add(at, count_at(&runs, work, slice)), runs.total);
        while (at < end) {
            positions[at++] = slice;
        }
    }
    return ACL_SUCCESS;
}

/* For each of `total` results, which of `length` slices it repeats. `repeats` may be a scalar.
 * Where the slices are empty, any position will do. */
static Status plan_runs(Plan *plan, const Tensor *repeats, int64_t length, int64_t total,
                        bool are_empty, Tensor *positions) {
    TRY(require_rank(repeats, 0, 1));
    bool is_shared = tensor_count(repeats) == 1;
    if (!is_shared) {
        TRY(require_shape(repeats, SHAPE(length)));
    }
    if (total < 0) {
        return INVALID("outputSize is %" PRId64 "; give the sum of the repeats", total);
    }
    Tensor counts;
    TRY(stage_input(plan, repeats, DT_I64, &counts));
    TRY(dims_validate(&total, 1, sizeof(int64_t), "outputSize"));
    Runs runs = {counts.place, {0}, length, total, is_shared};
    TRY(STEP(plan, run_check, runs, 1, tensor_count(repeats), CHECKS(&counts)));
    if (are_empty) {
        TRY(plan_constant(plan, positions, DT_I64, SHAPE(1), &(int64_t){0}));
        positions->dims[0] = total;
        positions->strides[0] = 0;
        return ACL_SUCCESS;
    }
    TRY(plan_temporary(plan, positions, DT_I64, SHAPE(total)));
    runs.positions = positions->place;
    return STEP(plan, run_runs, runs, 1, saturating_mul(length + total, 8), READS(&counts),
                WRITES(positions));
}

Status plan_repeat_interleave_tensor(Plan *plan, const RepeatInterleaveTensorArguments *args) {
    Tensor positions;
    TRY(plan_runs(plan, args->repeats, tensor_count(args->repeats), args->output_size, false,
                  &positions));
    TRY(plan_output(plan, args->out, args->repeats->dtype, &positions.shape));
    return plan_copy(plan, &positions, args->out);
}

/* A count that is known now needs no positions: a few strided copies do, or one broadcast. */
static Status plan_even_repeats(Plan *plan, const Tensor *table, int axis, int64_t count,
                                Tensor *out) {
    enum { FEW = 4 };
    Shape shape = table->shape;
    shape.dims[axis] *= count;
    TRY(require_same_dtype(out, table));
    TRY(plan_output(plan, out, table->dtype, &shape));
    Tensor from = view_unsqueeze(table, axis + 1), to = view_unsqueeze(out, axis + 1);
    to.dims[axis] = table->dims[axis];
    to.dims[axis + 1] = count;
    to.strides[axis + 1] = out->strides[axis];
    to.strides[axis] = out->strides[axis] * count;
    if (count > FEW || axis < table->rank - 1) {
        return plan_copy(plan, &from, &to);
    }
    for (int64_t i = 0; i < count; i++) {
        Tensor part = view_slice(&to, axis + 1, i, 1, 1);
        TRY(plan_copy(plan, &from, &part));
    }
    return ACL_SUCCESS;
}

Status plan_repeat_interleave_with_dim(Plan *plan, const RepeatInterleaveWithDimArguments *args) {
    const Tensor *repeats = args->repeats;
    int64_t output_size = args->output_size;
    int axis = 0;
    TRY(read_axis(args->self, args->dim, "dim", &axis));
    Tensor table = view_at_least_1d(args->self), positions;
    int64_t length = table.dims[axis];
    if (repeats->state == TENSOR_SCALAR && table.rank < MAX_RANK && length > 0 && output_size > 0 &&
        output_size % length == 0 && output_size / length == repeats->value.integer) {
        return plan_even_repeats(plan, &table, axis, repeats->value.integer, args->out);
    }
    Lookup lookup;
    TRY(plan_runs(plan, repeats, table.dims[axis], output_size, tensor_count(args->self) == 0,
                  &positions));
    TRY(lookup_slices(plan, &table, axis, &positions, NEGATIVES_FAULT, &lookup));
    return plan_pick(plan, &lookup, args->out);
}

Status plan_repeat_interleave(Plan *plan, const RepeatInterleaveArguments *args) {
    Tensor flat;
    TRY(stage_reshaped(plan, args->self, SHAPE(tensor_count(args->self)), &flat));
    return plan_repeat_interleave_with_dim(
        plan, &(RepeatInterleaveWithDimArguments){.self = &flat,
                                                  .repeats = args->repeats,
                                                  .dim = 0,
                                                  .output_size = args->output_size,
                                                  .out = args->out});
}

Status plan_repeat_interleave_grad(Plan *plan, const RepeatInterleaveGradArguments *args) {
    const Tensor *grad = args->grad;
    Tensor *out = args->out;
    int axis = 0;
    TRY(require_rank(grad, 1, MAX_RANK));
    TRY(read_axis(grad, args->dim, "dim", &axis));
    Shape shape = grad->shape;
    if (tensor_count(args->repeats) != 1) {
        shape.dims[axis] = tensor_count(args->repeats);
    } else if (out->rank == grad->rank) {
        shape.dims[axis] = out->dims[axis];
    } else {
        return INVALID("out has the shape %s; with one count in repeats, give it the shape of the "
                       "tensor that was repeated",
                       SHAPE_TEXT(&out->shape));
    }
    TRY(require_same_dtype(out, grad));
    TRY(plan_output(plan, out, grad->dtype, &shape));
    Tensor positions;
    Lookup lookup;
    TRY(plan_runs(plan, args->repeats, shape.dims[axis], grad->dims[axis], tensor_count(out) == 0,
                  &positions));
    TRY(lookup_slices(plan, out, axis, &positions, NEGATIVES_FAULT, &lookup));
    TRY(plan_copy(plan, INTEGER(0), out));
    return plan_put(plan, &lookup, grad, MAP_KERNEL(add));
}
