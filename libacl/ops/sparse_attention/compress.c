/* The compression of native sparse attention: weighted sums over sliding windows of tokens. */
#include "engines/attention/row_kernels.h"
#include "engines/map/stage.h"
#include "ops/attention/layout.h"
#include "ops/sparse_attention/call.h"
#include "ops/sparse_attention/kernels.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

enum { LARGEST_WINDOW = 4096 };

/* Rows of `input` and `compressed` are contiguous. */
typedef struct Compression {
    Side tokens, windows;
    int64_t window, stride, heads, size;
    Heads input, compressed;
    Place weights; /* float32 [window, heads] */
    Heads input_grad;
    Place weight_grad;
    Heads slots;
} Compression;

#define READS_COMPRESSION(c) \
    READS_SIDE(&(c)->tokens), READS_SIDE(&(c)->windows), READS((c)->weights)

/* The terms of one weighted sum, in a thread's scratch. */
typedef struct Terms {
    const void **rows;
    float *weights;
    int64_t count;
} Terms;

static int64_t terms_bytes(const Compression *job) {
    return job->window * (int64_t)(sizeof(void *) + sizeof(float));
}

static Terms no_terms(const Compression *job, const Work *work) {
    const void **rows = (const void **)work->scratch;
    return (Terms){rows, (float *)(rows + job->window), 0};
}

static void *row_of(const Work *work, const Heads *heads, int64_t head, RowPlace at) {
    return work_data(work, heads_at(*heads, at.member, head, at.row, 0).place);
}

static void add_term(const Compression *job, const Work *work, const void *row, int64_t within,
                     int64_t head, Terms *terms) {
    const LooseF32 *weights = work_data(work, job->weights);
    terms->rows[terms->count] = row;
    terms->weights[terms->count++] = weights[within * job->heads + head];
}

/* Of the window from the sequence's `position` on. */
static Status compress_window(const Compression *job, const Work *work, int64_t sequence,
                              int64_t position, int64_t head, int64_t to) {
    Terms terms = no_terms(job, work);
    int64_t first = sequence_span(&job->tokens, work, sequence).first + position;
    for (int64_t within = 0; within < job->window; within++) {
        RowPlace at;
        TRY(place_row(&job->tokens, work, sequence, first + within, &at));
        add_term(job, work, row_of(work, &job->input, head, at), within, head, &terms);
    }
    ROW_KERNELS()->blend(terms.count, terms.rows, terms.weights, job->input.dtype, job->size,
                         row_of(work, &job->compressed, head, (RowPlace){0, to}),
                         job->compressed.dtype);
    return ACL_SUCCESS;
}

static Status run_compressing(const void *parameters, const Work *work) {
    const Compression *job = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t sequence, window, row = item / job->heads;
        find_token(&job->windows, work, row, &sequence, &window);
        TRY(compress_window(job, work, sequence, window * job->stride, item % job->heads, row));
    }
    return ACL_SUCCESS;
}

/* A token's gradient is a weighted sum of those of its windows, and padding has none. */
static Status run_spreading(const void *parameters, const Work *work) {
    const Compression *job = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t sequence, position, row = item / job->heads, head = item % job->heads;
        Terms terms = no_terms(job, work);
        if (find_token(&job->tokens, work, row, &sequence, &position)) {
            RowSpan span = sequence_span(&job->windows, work, sequence);
            for (int64_t window = min_i64(position / job->stride, span.count - 1);
                 window >= 0 && position - window * job->stride < job->window; window--) {
                add_term(job, work,
                         row_of(work, &job->compressed, head, (RowPlace){0, span.first + window}),
                         position - window * job->stride, head, &terms);
            }
        }
        ROW_KERNELS()->blend(terms.count, terms.rows, terms.weights, job->compressed.dtype,
                             job->size, row_of(work, &job->input_grad, head, (RowPlace){0, row}),
                             job->input_grad.dtype);
    }
    return ACL_SUCCESS;
}

static Status run_correlating(const void *parameters, const Work *work) {
    const Compression *job = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t within = item / job->heads, head = item % job->heads;
        double sum = 0;
        for (int64_t sequence = 0; sequence < job->tokens.sequences; sequence++) {
            RowSpan windows = sequence_span(&job->windows, work, sequence);
            int64_t first = sequence_span(&job->tokens, work, sequence).first + within;
            for (int64_t i = 0; i < windows.count; i++) {
                sum += (double)SPARSE_KERNELS()->dot(
                    job->size, job->input.dtype,
                    row_of(work, &job->input, head, (RowPlace){0, first + i * job->stride}),
                    row_of(work, &job->compressed, head, (RowPlace){0, windows.first + i}));
            }
        }
        ((LooseF32 *)work_data(work, job->weight_grad))[item] = (float)sum;
    }
    return ACL_SUCCESS;
}

/* Where the window begins that the sequence has just filled, or else -1. */
static int64_t due_window(const Compression *job, const Work *work, int64_t sequence) {
    int64_t position = sequence_span(&job->tokens, work, sequence).count - job->window;
    return position >= 0 && position % job->stride == 0 ? position : -1;
}

static int64_t slot_of(const Compression *job, const Work *work, int64_t sequence) {
    return *(const LooseI32 *)row_of(work, &job->slots, 0, (RowPlace){0, sequence});
}

/* Of the heads from `first` to `end`. With none, it only looks for faults. */
static Status append(const Compression *job, const Work *work, int64_t first, int64_t end) {
    for (int64_t sequence = 0; sequence < job->tokens.sequences; sequence++) {
        int64_t position = due_window(job, work, sequence);
        if (position < 0) {
            continue;
        }
        int64_t slot = slot_of(job, work, sequence);
        if (slot < 0 || slot >= job->windows.rows) {
            return KERNEL_FAULT("slotMapping[%" PRId64 "] is %" PRId64
                                "; name one of the cache's %" PRId64 " rows",
                                sequence, slot, job->windows.rows);
        }
        for (int64_t within = 0; within < job->window && first == end; within++) {
            TRY(place_row(&job->tokens, work, sequence, position + within, &(RowPlace){0}));
        }
        for (int64_t head = first; head < end; head++) {
            TRY(compress_window(job, work, sequence, position, head, slot));
        }
    }
    return ACL_SUCCESS;
}

static Status run_checking(const void *parameters, const Work *work) {
    return append(parameters, work, 0, 0);
}

/* An item is a head, so that of two sequences with one slot the later wins. */
static Status run_appending(const void *parameters, const Work *work) {
    return append(parameters, work, work->begin, work->end);
}

static Status follow_appending(const void *parameters, const Work *work) {
    const Compression *job = parameters;
    for (int64_t sequence = 0; sequence < job->tokens.sequences; sequence++) {
        int64_t position = due_window(job, work, sequence);
        for (int64_t within = 0; position >= 0 && within < job->window; within++) {
            RowPlace at;
            TRY(place_row(&job->tokens, work, sequence, position + within, &at));
            int64_t column = (position + within) / job->tokens.rows;
            trail_read(heads_at(job->tokens.table, 0, 0, sequence, column).place, sizeof(int32_t));
            for (int64_t head = 0; head < job->heads; head++) {
                trail_read(heads_at(job->input, at.member, head, at.row, 0).place,
                           job->size * dtype_size(job->input.dtype));
            }
        }
        for (int64_t head = 0; position >= 0 && head < job->heads; head++) {
            trail_write(heads_at(job->compressed, 0, head, slot_of(job, work, sequence), 0).place,
                        job->size * dtype_size(job->compressed.dtype));
        }
    }
    return ACL_SUCCESS;
}

/* Of a tensor [T, N, D]. */
static Heads token_heads(const Tensor *tensor) {
    const int64_t *strides = tensor->strides;
    return (Heads){tensor->place, tensor->dtype, 0, strides[1], strides[0], 1};
}

/* A paged input has lengths of type 1, each sequence's own, and any other running totals. */
static Status read_compression(Plan *plan, const CompressionArguments *args, bool is_paged,
                               Compression *job) {
    int rank = is_paged ? 4 : 3;
    TRY(read_sparse_layout(args->layout, "layout", "TND", &(Operand){0}));
    TRY(require_supported(args->actual_seq_len_type, is_paged, "actualSeqLenType"));
    TRY(require_within(args->compress_block_size, 1, LARGEST_WINDOW, "compressBlockSize"));
    TRY(require_within(args->compress_stride, 1, LARGEST_WINDOW, "compressStride"));
    TRY(require_rank(args->input, rank, rank));
    *job = (Compression){.window = args->compress_block_size,
                         .stride = args->compress_stride,
                         .heads = args->input->dims[rank - 2],
                         .size = args->input->dims[rank - 1]};
    TRY(require_within(job->heads, 1, MAX_HEAD_SIZE, "the number of heads"));
    TRY(require_within(job->size, 1, MAX_HEAD_SIZE, "the size of a head"));
    TRY(require_shape(args->weight, SHAPE(job->window, job->heads)));
    Tensor rows, view, weights;
    TRY(stage_contiguous_rows(plan, args->input, &rows));
    rows.name = args->input->name;
    TRY(view_by_letters(&rows, is_paged ? "BSND" : "TND", job->heads, "", &view));
    TRY(stage_input(plan, args->weight, DT_F32, &weights));
    job->input = heads_of(&view);
    job->weights = weights.place;
    return read_side(plan, &view, is_paged ? PACKING_PAGED : PACKING_TOTALS,
                     &(Lengths){.name = "actualSeqLen", .list = args->actual_seq_len},
                     args->block_table, -1, &job->tokens);
}

static Status read_windows(Plan *plan, IntArray ends, Compression *job) {
    int64_t *totals = arena_alloc(&plan->arena, (size_t)ends.count, sizeof(int64_t)), total = 0;
    if (totals == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t i = 0, first = 0; i < ends.count; first = ends.values[i++]) {
        int64_t beyond = ends.values[i] - first - job->window;
        totals[i] = total += beyond < 0 ? 0 : beyond / job->stride + 1;
    }
    Tensor view = {.name = "the windows", .shape = *SHAPE(1, job->heads, total, job->size)};
    return read_side(plan, &view, PACKING_TOTALS,
                     &(Lengths){.name = "actualSeqLen", .list = {totals, ends.count}}, NULL, -1,
                     &job->windows);
}

Status plan_compression(Plan *plan, const CompressionArguments *args) {
    Compression job;
    Tensor out;
    TRY(read_compression(plan, args, false, &job));
    TRY(read_windows(plan, args->actual_seq_len, &job));
    TRY(plan_output(plan, args->out, args->input->dtype,
                    SHAPE(job.windows.rows, job.heads, job.size)));
    TRY(stage_output(plan, args->out, args->out->dtype, &out));
    job.compressed = token_heads(&out);
    TRY(STEP(plan, run_compressing, job, job.windows.rows * job.heads, 2 * job.window * job.size,
             READS_COMPRESSION(&job), READS(job.input.place), WRITES(&out),
             PER_THREAD(terms_bytes(&job))));
    return plan_copy(plan, &out, args->out);
}

Status plan_compression_gradients(Plan *plan, const CompressionArguments *args) {
    Compression job;
    Tensor grad, input_grad, weight_grad;
    TRY(read_compression(plan, args, false, &job));
    TRY(read_windows(plan, args->actual_seq_len, &job));
    TRY(require_shape(args->output_grad, SHAPE(job.windows.rows, job.heads, job.size)));
    TRY(stage_input(plan, args->output_grad, args->input->dtype, &grad));
    TRY(plan_output(plan, args->input_grad, args->input->dtype, &args->input->shape));
    TRY(plan_output(plan, args->weight_grad, args->weight->dtype, &args->weight->shape));
    TRY(stage_output(plan, args->input_grad, args->input_grad->dtype, &input_grad));
    TRY(stage_output(plan, args->weight_grad, DT_F32, &weight_grad));
    job.compressed = token_heads(&grad);
    job.input_grad = token_heads(&input_grad);
    job.weight_grad = weight_grad.place;
    TRY(STEP(plan, run_spreading, job, job.tokens.rows * job.heads,
             4 * ceil_div(job.window, job.stride) * job.size, READS_COMPRESSION(&job), READS(&grad),
             WRITES(&input_grad), PER_THREAD(terms_bytes(&job))));
    TRY(STEP(plan, run_correlating, job, job.window * job.heads,
             4 * job.windows.rows * job.size + job.tokens.sequences, READS_COMPRESSION(&job),
             READS(&grad), READS(job.input.place), WRITES(&weight_grad)));
    TRY(plan_copy(plan, &input_grad, args->input_grad));
    return plan_copy(plan, &weight_grad, args->weight_grad);
}

Status plan_cached_compression(Plan *plan, const CompressionArguments *args) {
    const Tensor *slots = args->slot_mapping;
    Compression job;
    Tensor cache;
    TRY(read_compression(plan, args, true, &job));
    TRY(require_supported(args->page_block_size, job.tokens.rows, "pageBlockSize"));
    TRY(require_shape(slots, SHAPE(job.tokens.sequences)));
    TRY(require_rank(args->cache, 3, 3));
    TRY(require_shape(args->cache, SHAPE(args->cache->dims[0], job.heads, job.size)));
    TRY(stage_contiguous_rows(plan, args->cache, &cache));
    job.windows.rows = cache.dims[0];
    job.compressed = token_heads(&cache);
    job.slots = (Heads){.place = slots->place, .dtype = DT_I32, .row = slots->strides[0]};
    TRY(STEP(plan, run_checking, job, 1, job.window, READS(job.tokens.spans),
             NAMED(READS(job.tokens.table.place)), CHECKS(slots)));
    TRY(FOLLOWED_STEP(plan, run_appending, follow_appending, job, job.heads,
                      saturating_mul(job.tokens.sequences, 2 * job.window * job.size),
                      READS(job.tokens.spans), NAMED(READS(job.tokens.table.place)),
                      READS(job.weights), NAMED(READS(job.input.place)), READS(slots),
                      NAMED(WRITES(cache.place)), PER_THREAD(terms_bytes(&job))));
    return plan_copy(plan, &cache, args->cache);
}
