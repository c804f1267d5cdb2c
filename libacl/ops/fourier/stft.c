#include "engines/map/stage.h"
#include "ops/fourier/kernels.h"
#include "plan/arguments.h"
#include "plans_fourier.h"
#include "settings/settings.h"
#include "tensor/view.h"

#include <math.h>

/* An item is a block of one signal's frames. */
typedef struct Stft {
    Frames frames;
    Place signal, window, tables, out, scratch;
    int64_t samples; /* in a signal */
    bool scratch_by_item;
} Stft;

static Status run_tables(const void *parameters, const Work *work) {
    const Stft *job = parameters;
    FrameData data = {.tables = work_data(work, job->tables),
                      .scratch = work_data(work, job->scratch)};
    KERNELS(FourierKernels, fourier)->fill_tables(&job->frames, &data);
    return ACL_SUCCESS;
}

static Status run_frames(const void *parameters, const Work *work) {
    const Stft *job = parameters;
    const Frames *frames = &job->frames;
    int64_t blocks = ceil_div(frames->count, FRAME_BLOCK);
    int64_t signal_bytes = job->samples * (frames->is_complex ? 16 : 8);
    int64_t out_bytes = frames->bins * frames->count * (frames->is_narrow ? 8 : 16);
    char *scratch = work_data(work, job->scratch);
    scratch += (job->scratch_by_item ? work->begin : work->worker) * frames_scratch_bytes(frames);
    for (int64_t item = work->begin; item < work->end; item++) {
        FrameData data = {(char *)work_data(work, job->signal) + item / blocks * signal_bytes,
                          work_data(work, job->window), work_data(work, job->tables),
                          (char *)work_data(work, job->out) + item / blocks * out_bytes, scratch};
        KERNELS(FourierKernels, fourier)->transform(frames, &data, item % blocks * FRAME_BLOCK);
    }
    return ACL_SUCCESS;
}

static Status check_lengths(const Tensor *self, const Tensor *window, int64_t length, int64_t hop,
                            int64_t window_length) {
    TRY(require_rank(self, 1, 2));
    if (length < 1 || length > self->dims[self->rank - 1]) {
        return INVALID("nFft is %" PRId64 "; use from 1 to the length of a signal, %" PRId64,
                       length, self->dims[self->rank - 1]);
    }
    if (hop < 1) {
        return INVALID("hopLength is %" PRId64 "; use 1 or more", hop);
    }
    if (window_length < 1 || window_length > length) {
        return INVALID("winLength is %" PRId64 "; use from 1 to nFft, %" PRId64, window_length,
                       length);
    }
    return window == NULL ? ACL_SUCCESS : require_shape(window, SHAPE(window_length));
}

static Status stage_operands(Plan *plan, const Tensor *self, const Tensor *window,
                             int64_t window_length, Stft *job) {
    DType wide = job->frames.is_complex ? DT_C128 : DT_F64;
    int64_t length = job->frames.length;
    Tensor signal, padded, tables;
    TRY(stage_input(plan, self, wide, &signal));
    TRY(plan_temporary(plan, &padded, wide, SHAPE(length)));
    TRY(plan_temporary(plan, &tables, DT_C128, SHAPE(frames_table_size(&job->frames))));
    Tensor middle = view_slice(&padded, 0, (length - window_length) / 2, window_length, 1);
    TRY(plan_copy(plan, INTEGER(0), &padded));
    TRY(plan_copy(plan, window != NULL ? window : INTEGER(1), &middle));
    job->signal = signal.place;
    job->window = padded.place;
    job->tables = tables.place;
    return ACL_SUCCESS;
}

Status plan_stft(Plan *plan, const StftArguments *args) {
    const Tensor *self = args->self;
    const Tensor *window = args->window;
    Tensor *out = args->out;
    int64_t n_fft = args->n_fft;
    TRY(check_lengths(self, window, n_fft, args->hop_length, args->win_length));
    DType given = window != NULL ? dtype_promote(self->dtype, window->dtype) : self->dtype;
    bool is_complex = dtype_category(given) == CATEGORY_COMPLEX;
    bool is_narrow = given == DT_F32 || given == DT_C64;
    if (is_complex && args->onesided) {
        return INVALID("onesided is true, but self or window is complex; use false");
    }
    Stft job = {.samples = self->dims[self->rank - 1]};
    job.frames = (Frames){.length = n_fft,
                          .hop = args->hop_length,
                          .count = (job.samples - n_fft) / args->hop_length + 1,
                          .bins = args->onesided ? n_fft / 2 + 1 : n_fft,
                          .scale = args->normalized ? 1 / sqrt((double)n_fft) : 1,
                          .is_complex = is_complex,
                          .is_narrow = is_narrow};
    choose_transform(&job.frames);
    Shape shape = self->shape;
    shape.dims[shape.rank - 1] = job.frames.bins;
    shape.dims[shape.rank++] = job.frames.count;
    DType dtype = is_narrow ? DT_C64 : DT_C128;
    if (!args->return_complex) {
        shape.dims[shape.rank++] = 2;
        dtype = is_narrow ? DT_F32 : DT_F64;
    }
    TRY(plan_output(plan, out, dtype, &shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    Tensor result;
    TRY(stage_operands(plan, self, window, args->win_length, &job));
    TRY(stage_output(plan, out, dtype, &result));
    job.out = result.place;
    int64_t items = tensor_count(self) / job.samples * ceil_div(job.frames.count, FRAME_BLOCK);
    int64_t threads = settings()->threads;
    job.scratch_by_item = items < threads;
    TRY(plan_scratch(plan, &job.scratch,
                     saturating_mul(min_i64(items, threads), frames_scratch_bytes(&job.frames))));
    TRY(STEP(plan, run_tables, job, 1, saturating_mul(n_fft, 256), WRITES(job.tables),
             SCRATCH(job.scratch)));
    TRY(STEP(plan, run_frames, job, items, saturating_mul(n_fft, (int64_t)32 * FRAME_BLOCK),
             READS(job.signal), READS(job.window), READS(job.tables), WRITES(&result),
             SCRATCH(job.scratch)));
    return plan_copy(plan, &result, out);
}
