/* The transform of each row of a matrix. An inverse one is the forward one between conjugates. */
#include "engines/map/stage.h"
#include "ops/fourier/line_kernels.h"
#include "plan/arguments.h"
#include "plans_sip.h"
#include "settings/settings.h"

/* Longer signals would not stay in the cache, or be too few to fill the lanes. */
enum { LONGEST_AMONG_MANY = 16384, LONGEST_AMONG_FEW = 2048, FEW = 4, LEAST_FOLD = 8 };

/* An item is a block of lines. */
typedef struct PassJob {
    LinePass pass;
    Place from, to, tables, scratch;
    bool scratch_by_item;
} PassJob;

static Status run_tables(const void *parameters, const Work *work) {
    const PassJob *job = parameters;
    FrameData data = {.tables = work_data(work, job->tables),
                      .scratch = work_data(work, job->scratch)};
    KERNELS(FourierKernels, fourier)->fill_tables(&job->pass.frames, &data);
    return ACL_SUCCESS;
}

static Status run_lines(const void *parameters, const Work *work) {
    const PassJob *job = parameters;
    int64_t turn = job->scratch_by_item ? work->begin : work->worker;
    FrameData data = {.signal = work_data(work, job->from),
                      .tables = work_data(work, job->tables),
                      .out = work_data(work, job->to),
                      .scratch = (char *)work_data(work, job->scratch) +
                                 turn * frames_scratch_bytes(&job->pass.frames)};
    for (int64_t item = work->begin; item < work->end; item++) {
        KERNELS(FourierLineKernels, fourier_lines)
            ->transform(&job->pass, &data, item * FRAME_BLOCK);
    }
    return ACL_SUCCESS;
}

/* `pass` lacks its frames. */
static Status plan_pass(Plan *plan, LinePass pass, const Tensor *from, const Tensor *to) {
    bool has_reals = dtype_category(from->dtype) != dtype_category(to->dtype);
    pass.frames = (Frames){.length = pass.whole / pass.lines_each,
                           .count = from->dims[0] * pass.lines_each,
                           .is_complex = !has_reals || pass.lines_each > 1};
    choose_transform(&pass.frames);
    int64_t items = ceil_div(pass.frames.count, FRAME_BLOCK), threads = settings()->threads;
    Tensor tables;
    TRY(plan_temporary(plan, &tables, DT_C128, SHAPE(frames_table_size(&pass.frames))));
    PassJob job = {pass, from->place, to->place, tables.place, .scratch_by_item = items < threads};
    TRY(plan_scratch(plan, &job.scratch,
                     saturating_mul(min_i64(items, threads), frames_scratch_bytes(&pass.frames))));
    int64_t cost = saturating_mul(pass.frames.length, (int64_t)32 * FRAME_BLOCK);
    TRY(STEP(plan, run_tables, job, 1, cost, WRITES(&tables), SCRATCH(job.scratch)));
    return STEP(plan, run_lines, job, items, cost, READS(from), READS(&tables), WRITES(to),
                SCRATCH(job.scratch));
}

/* The rows of the matrix that a signal is folded into: as near a square as its length allows. */
static int64_t folded_rows(int64_t signals, int64_t length) {
    int64_t rows = 1;
    if (length > (signals < FEW ? LONGEST_AMONG_FEW : LONGEST_AMONG_MANY)) {
        for (int64_t factor = LEAST_FOLD; factor <= length / factor; factor++) {
            rows = length % factor == 0 ? factor : rows;
        }
    }
    return rows;
}

static Status plan_signals(Plan *plan, const Tensor *from, const Tensor *to, int64_t length,
                           bool is_inverse) {
    bool reads_reals = dtype_category(from->dtype) == CATEGORY_FLOAT;
    bool writes_reals = dtype_category(to->dtype) == CATEGORY_FLOAT;
    LinePass first = {.from = {from->dtype, from->dims[1], 1, 1, is_inverse && !reads_reals},
                      .to = {to->dtype, to->dims[1], 1, 1, is_inverse && !writes_reals},
                      .lines_each = 1,
                      .whole = length,
                      .is_mirrored = writes_reals};
    int64_t rows = folded_rows(from->dims[0], length), columns = length / rows;
    if (rows == 1) {
        return plan_pass(plan, first, from, to);
    }
    /* The matrix's columns and then its rows, which give the result's transpose. */
    Tensor between;
    TRY(plan_temporary(plan, &between, DT_C128, SHAPE(from->dims[0], length)));
    LinePass second = {.from = {DT_C128, length, columns, 1, false},
                       .to = first.to,
                       .lines_each = rows,
                       .whole = length};
    second.to.step = rows;
    first.from.step = first.lines_each = columns;
    first.to = (LineLayout){DT_C128, length, 1, columns, false};
    first.is_turned = true;
    TRY(plan_pass(plan, first, from, &between));
    return plan_pass(plan, second, &between, to);
}

Status plan_fft_exec(Plan *plan, const FftExecArguments *args) {
    const Tensor *in = args->in_data;
    Tensor *out = args->out_data;
    TRY(require_rank(in, 2, 2));
    TRY(require_rank(out, 2, 2));
    bool reads_reals = dtype_category(in->dtype) == CATEGORY_FLOAT;
    bool writes_reals = dtype_category(out->dtype) == CATEGORY_FLOAT;
    if (reads_reals && writes_reals) {
        return INVALID("inData and outData are both real; make one of them complex");
    }
    int64_t length = writes_reals ? out->dims[1] : in->dims[1], bins = length / 2 + 1;
    if (length == 0 || (writes_reals && in->dims[1] < bins)) {
        return INVALID("inData has the shape %s and outData has %s; give rows that are not empty, "
                       "and half of the spectrum or more",
                       SHAPE_TEXT(&in->shape), SHAPE_TEXT(&out->shape));
    }
    TRY(plan_output(plan, out, out->dtype, SHAPE(in->dims[0], reads_reals ? bins : length)));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    Tensor from, to;
    TRY(stage_input(plan, in, in->dtype, &from));
    TRY(stage_output(plan, out, out->dtype, &to));
    TRY(plan_signals(plan, &from, &to, length, args->is_inverse));
    return plan_copy(plan, &to, out);
}
