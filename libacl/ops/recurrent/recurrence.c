#include "ops/recurrent/recurrence.h"

#include "engines/gemm/gemm.h"
#include "engines/gemm/product.h"
#include "settings/settings.h"

typedef struct Loop {
    const CellKernels *kernels;
    Place tape, from_input, from_hidden, weight, carried;
    int64_t steps, batch, size, record, width, members;
    Product product;
    bool is_backward;
} Loop;

static CellStep step_of(const Loop *loop, const Work *work, int64_t time, int64_t member) {
    int64_t row = time * loop->batch + member;
    CellValue *previous = (CellValue *)work_data(work, loop->tape) + row * loop->record;
    return (CellStep){
        .size = loop->size,
        .previous = previous,
        .current = previous + loop->batch * loop->record,
        .from_input = (CellValue *)work_data(work, loop->from_input) + row * loop->width,
        .from_hidden = (CellValue *)work_data(work, loop->from_hidden) + row * loop->width,
        .carried = loop->is_backward
                       ? (CellValue *)work_data(work, loop->carried) + member * 2 * loop->size
                       : NULL};
}

static void multiply(const Loop *loop, const Work *work, int64_t time, Rectangle part) {
    CellStep first = step_of(loop, work, time, 0);
    Product product = loop->product;
    product.a.data = loop->is_backward ? first.from_hidden : first.previous + CELL_H * loop->size;
    product.b.data = work_data(work, loop->weight);
    product.c.data = product.addend.data = loop->is_backward ? first.carried : first.from_hidden;
    gemm_rectangle(&product, part, work->scratch);
}

static Status run_recurrence(const void *parameters, const Work *work) {
    const Loop *loop = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = item * loop->members, end = min_i64(first + loop->members, loop->batch);
        Rectangle part = {first, 0, end - first, loop->product.columns};
        for (int64_t done = 0; done < loop->steps; done++) {
            int64_t time = loop->is_backward ? loop->steps - 1 - done : done;
            if (!loop->is_backward) {
                multiply(loop, work, time, part);
            }
            for (int64_t member = first; member < end; member++) {
                CellStep step = step_of(loop, work, time, member);
                (loop->is_backward ? loop->kernels->backward : loop->kernels->forward)(&step);
            }
            if (loop->is_backward) {
                multiply(loop, work, time, part);
            }
        }
    }
    return ACL_SUCCESS;
}

static Matrix rows_of(int64_t stride) {
    return (Matrix){NULL, DT_F32, stride, 1, NULL};
}

Status plan_recurrence(Plan *plan, const Recurrence *recurrence, bool is_backward) {
    const Tensor *tape = &recurrence->tape, *weight = &recurrence->weight;
    const Tensor *from_input = &recurrence->from_input, *from_hidden = &recurrence->from_hidden;
    if (tensor_count(from_input) == 0) {
        return ACL_SUCCESS;
    }
    int64_t batch = tape->dims[1], size = tape->dims[3], width = weight->dims[1];
    Loop loop = {.kernels = recurrence->kernels,
                 .tape = tape->place,
                 .from_input = from_input->place,
                 .from_hidden = from_hidden->place,
                 .weight = weight->place,
                 .carried = recurrence->carried.place,
                 .steps = tape->dims[0] - 1,
                 .batch = batch,
                 .size = size,
                 .record = tape->strides[1],
                 .width = width,
                 .members = ceil_div(batch, settings()->threads),
                 .is_backward = is_backward};
    Matrix matrix = {NULL, DT_F32, weight->strides[0], weight->strides[1], NULL};
    Matrix result = rows_of(is_backward ? 2 * size : width);
    loop.product = (Product){.rows = batch,
                             .columns = is_backward ? size : width,
                             .depth = is_backward ? width : size,
                             .a = rows_of(is_backward ? width : loop.record),
                             .b = is_backward ? matrix_transposed(matrix) : matrix,
                             .addend = result,
                             .c = result,
                             .alpha = 1,
                             .beta = 1};
    TRY(choose_microkernel(DT_F32, DT_F32, DT_F32, &loop.product.kernel));
    int64_t scratch_bytes = gemm_scratch_bytes(loop.product.kernel, loop.members,
                                               loop.product.columns, loop.product.depth);
    return STEP(plan, run_recurrence, loop, ceil_div(batch, loop.members),
                saturating_mul(loop.steps, product_cost(loop.members, width, size + 64)),
                READS(weight), is_backward ? READS(tape) : UPDATES(tape),
                is_backward ? WRITES(from_input) : READS(from_input),
                is_backward ? WRITES(from_hidden) : UPDATES(from_hidden),
                UPDATES(is_backward ? &recurrence->carried : NULL), PER_THREAD(scratch_bytes));
}
