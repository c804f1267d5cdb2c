/* Signs as bits. Eight truth values and their byte are one multiplication apart. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_logic.h"
#include "tensor/view.h"

/* An item is a byte. */
typedef struct Bits {
    Place truths, bytes;
} Bits;

typedef uint64_t __attribute__((aligned(1), may_alias)) EightTruths;

static Status run_packing_opposites(const void *parameters, const Work *work) {
    const Bits *job = parameters;
    const EightTruths *truths = work_data(work, job->truths);
    uint8_t *bytes = work_data(work, job->bytes);
    for (int64_t i = work->begin, end = work->end; i < end; i++) {
        bytes[i] = (uint8_t)~(truths[i] * 0x0102040810204080 >> 56);
    }
    return ACL_SUCCESS;
}

static Status run_unpacking(const void *parameters, const Work *work) {
    const Bits *job = parameters;
    const uint64_t ones = 0x0101010101010101;
    EightTruths *truths = work_data(work, job->truths);
    const uint8_t *bytes = work_data(work, job->bytes);
    for (int64_t i = work->begin, end = work->end; i < end; i++) {
        truths[i] = ((bytes[i] * ones & 0x8040201008040201) + 0x7F * ones) >> 7 & ones;
    }
    return ACL_SUCCESS;
}

static Status plan_rows(Plan *plan, int64_t count, int64_t size, DType dtype, Tensor *y) {
    if (size < 1 || count % size != 0) {
        return INVALID_ARGUMENT(
            "size", "is %" PRId64 "; give a divisor of y's %" PRId64 " elements", size, count);
    }
    return plan_output(plan, y, dtype, SHAPE(size, count / size));
}

Status plan_single_sign_bits_pack(Plan *plan, const SingleSignBitsPackArguments *args) {
    TRY(require_rank(args->x, 1, 1));
    int64_t count = args->x->dims[0], bytes = ceil_div(count, 8);
    TRY(plan_rows(plan, bytes, args->size, DT_U8, args->y));
    Tensor is_negative, y;
    TRY(plan_temporary(plan, &is_negative, DT_BOOL, SHAPE(8 * bytes)));
    Tensor given = view_slice(&is_negative, 0, 0, count, 1);
    Tensor spare = view_slice(&is_negative, 0, count, 8 * bytes - count, 1);
    TRY(MAP(plan, lt, &given, args->x, REAL(0)));
    TRY(plan_copy(plan, INTEGER(1), &spare));
    TRY(stage_output(plan, args->y, DT_U8, &y));
    Bits job = {is_negative.place, y.place};
    TRY(STEP(plan, run_packing_opposites, job, bytes, 16, READS(&is_negative), WRITES(&y)));
    return plan_copy(plan, &y, args->y);
}

Status plan_single_sign_bits_unpack(Plan *plan, const SingleSignBitsUnpackArguments *args) {
    Tensor *y = args->y;
    if (args->dtype != y->dtype) {
        return INVALID_ARGUMENT("dtype", "is %s, but y is %s; make them the same",
                                dtype_name(args->dtype), dtype_name(y->dtype));
    }
    TRY(require_rank(args->x, 1, 1));
    int64_t bytes = args->x->dims[0];
    TRY(plan_rows(plan, 8 * bytes, args->size, y->dtype, y));
    Tensor x, is_set;
    TRY(stage_input(plan, args->x, DT_U8, &x));
    TRY(plan_temporary(plan, &is_set, DT_BOOL, &y->shape));
    Bits job = {is_set.place, x.place};
    TRY(STEP(plan, run_unpacking, job, bytes, 16, READS(&x), WRITES(&is_set)));
    return plan_where(plan, y->dtype, &is_set, REAL(1), REAL(-1), y);
}
