/* Sums, means and maxima of runs of an embedding table's rows. */
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/embedding/kernels.h"
#include "ops/indexing/lookup.h"
#include "plan/arguments.h"
#include "plan/follow.h"
#include "plan/unaligned.h"
#include "plans_embedding.h"

typedef enum BagMode { BAG_SUM, BAG_MEAN, BAG_MAX } BagMode;

/* Everything is contiguous. An item is a bag. */
typedef struct Bags {
    Place table, indices, offsets, scales, out, owners, sizes, winners;
    MapFunction *widen; /* for a table of a half type, or null */
    int64_t row_bytes;  /* in the table */
    int64_t bags, count, offset_count, width, padding;
    BagMode mode;
    MapFunction *add;
    bool has_scales, has_owners;
    bool is_picked; /* the table has one row for each index */
} Bags;

static Status run_offset_check(const void *parameters, const Work *work) {
    const Bags *job = parameters;
    const LooseI64 *offsets = work_data(work, job->offsets);
    for (int64_t i = work->begin; i < work->end; i++) {
        if (i == 0 ? offsets[i] != 0 : offsets[i] < offsets[i - 1] || offsets[i] > job->count) {
            return KERNEL_FAULT("offsets holds %" PRId64 " at position %" PRId64 "; start at 0, "
                                "never decrease, and stay within the %" PRId64 " indices",
                                offsets[i], i, job->count);
        }
    }
    return ACL_SUCCESS;
}

/* Rows lie anywhere, so the start of each is asked for this many indices early. */
enum { AHEAD = 8, PREFETCH_BYTES = 512, LINE_BYTES = 64 };

static inline void prefetch(const void *row, size_t size) {
    for (size_t at = 0; at < size && at < PREFETCH_BYTES; at += LINE_BYTES) {
        __builtin_prefetch((const char *)row + at);
    }
}

/* The row for index `i`, in the type of the sums. */
static inline const void *row_at(const Bags *job, const Work *work, int64_t i) {
    const char *table = work_data(work, job->table);
    const LooseI64 *indices = work_data(work, job->indices);
    if (job->is_picked) {
        return table + i * job->row_bytes;
    }
    if (i + AHEAD < job->count) {
        prefetch(table + indices[i + AHEAD] * job->row_bytes, (size_t)job->row_bytes);
    }
    const void *row = table + indices[i] * job->row_bytes;
    if (job->widen == NULL) {
        return row;
    }
    job->widen(job->width, work->scratch, &row);
    return work->scratch;
}

/* Sums a bag in one kernel, if it is plain rows of float32. Its other work is left to do. */
static bool add_whole_bag(const Bags *job, const Work *work, void *out, int64_t first,
                          int64_t end) {
    enum { ROWS_IN_CACHE = 64 };
    const LooseI64 *indices = work_data(work, job->indices);
    bool is_plain = job->row_bytes == job->width * (int64_t)sizeof(float) && job->mode != BAG_MAX &&
                    !job->has_scales && !job->is_picked && job->padding < 0;
    for (; is_plain && first < end; first += ROWS_IN_CACHE) {
        KERNELS(BagKernels, bag_kernels)
            ->add_rows(out, work_data(work, job->table), job->width, indices + first,
                       min_i64(ROWS_IN_CACHE, end - first));
    }
    return is_plain;
}

/* `out` and `winners` start as zeros. */
#define DEFINE_BAGS(name, Real)                                                                \
    static Status name(const void *parameters, const Work *work) {                             \
        const Bags job = *(const Bags *)parameters;                                            \
        const Real *scales = work_data(work, job.scales);                                      \
        const LooseI64 *indices = work_data(work, job.indices);                                \
        const LooseI64 *offsets = work_data(work, job.offsets);                                \
        LooseI64 *owners = work_data(work, job.owners), *sizes = work_data(work, job.sizes);   \
        LooseI64 *winners = work_data(work, job.winners);                                      \
        for (int64_t bag = work->begin; bag < work->end; bag++) {                              \
            __typeof__(Real) *out = (Real *)work_data(work, job.out) + bag * job.width;        \
            int64_t end = bag + 1 < job.offset_count ? offsets[bag + 1] : job.count, size = 0; \
            bool is_summed = add_whole_bag(&job, work, out, offsets[bag], end);                \
            for (int64_t i = offsets[bag]; i < end; i++) {                                     \
                if (job.has_owners) {                                                          \
                    owners[i] = bag;                                                           \
                }                                                                              \
                if (is_summed || indices[i] == job.padding) {                                  \
                    size += is_summed;                                                         \
                    continue;                                                                  \
                }                                                                              \
                const Real *row = row_at(&job, work, i);                                       \
                if (job.has_scales) {                                                          \
                    Real scale = scales[i];                                                    \
                    for (int64_t j = 0; j < job.width; j++) {                                  \
                        out[j] += scale * row[j];                                              \
                    }                                                                          \
                } else if (job.mode != BAG_MAX) {                                              \
                    job.add(job.width, out, (const void *const[]){out, row});                  \
                }                                                                              \
                for (int64_t j = 0; job.mode == BAG_MAX && j < job.width; j++) {               \
                    if (size == 0 || row[j] > out[j]) {                                        \
                        out[j] = row[j];                                                       \
                        winners[bag * job.width + j] = indices[i];                             \
                    }                                                                          \
                }                                                                              \
                size++;                                                                        \
            }                                                                                  \
            for (int64_t j = 0; job.mode == BAG_MEAN && size > 1 && j < job.width; j++) {      \
                out[j] /= (Real)size;                                                          \
            }                                                                                  \
            sizes[bag] = size;                                                                 \
        }                                                                                      \
        return ACL_SUCCESS;                                                                    \
    }

DEFINE_BAGS(run_bags_f32, LooseF32)
DEFINE_BAGS(run_bags_f64, LooseF64)

static Status follow_bags(const void *parameters, const Work *work) {
    const Bags *job = parameters;
    const LooseI64 *indices = work_data(work, job->indices);
    const LooseI64 *offsets = work_data(work, job->offsets);
    int64_t end = job->bags < job->offset_count ? offsets[job->bags] : job->count;
    for (int64_t i = 0; i < end && !job->is_picked; i++) {
        if (indices[i] != job->padding) {
            trail_read(place_after(job->table, indices[i] * job->row_bytes), job->row_bytes);
        }
    }
    return ACL_SUCCESS;
}

/* Only the named rows are copied or converted. */
static Status stage_table(Plan *plan, const Tensor *weight, const Tensor *positions, DType real,
                          Bags *job) {
    Tensor table = *weight;
    job->is_picked = !tensor_is_contiguous(weight);
    if (job->is_picked) {
        Lookup lookup;
        table = TEMPORARY;
        TRY(lookup_slices(plan, weight, 0, positions, NEGATIVES_FAULT, &lookup));
        TRY(plan_pick(plan, &lookup, &table));
        TRY(stage_input(plan, &table, real, &table));
    } else if (weight->dtype != real) {
        job->widen = CONVERT_KERNELS()->convert[weight->dtype][real];
    }
    job->row_bytes = job->width * dtype_size(table.dtype);
    job->table = table.place;
    return ACL_SUCCESS;
}

static Status stage_bag_inputs(Plan *plan, const Tensor *weight, const Tensor *indices,
                               const Tensor *offsets, const Tensor *scales, DType real, Bags *job) {
    Tensor positions, factors, starts = TEMPORARY_OF(DT_I64);
    TRY(plan_checked_indices(plan, indices, weight->dims[0], NEGATIVES_FAULT, &positions));
    TRY(plan_copy(plan, offsets, &starts));
    job->indices = positions.place;
    job->offsets = starts.place;
    TRY(STEP(plan, run_offset_check, *job, job->offset_count, 16, CHECKS(&starts)));
    if (scales != NULL) {
        if (job->mode != BAG_SUM) {
            return INVALID("perSampleWeights is given with mode %d; use mode 0, or null",
                           job->mode);
        }
        TRY(require_shape(scales, &indices->shape));
        TRY(stage_input(plan, scales, real, &factors));
        job->scales = factors.place;
    }
    return stage_table(plan, weight, &positions, real, job);
}

/* Declares `out` with the shape `usual`, unless it has the shape `other`, and stages it as zeros.
 */
static Status stage_zeros(Plan *plan, Tensor *out, DType dtype, const Shape *usual,
                          const Shape *other, Tensor *staged) {
    bool is_other = out->state != TENSOR_PENDING && shape_equal(&out->shape, other);
    TRY(plan_output(plan, out, dtype, is_other ? other : usual));
    bool is_real = dtype_category(dtype) == CATEGORY_FLOAT;
    TRY(stage_output(plan, out, is_real ? dtype_promote(dtype, DT_F32) : DT_I64, staged));
    return plan_copy(plan, INTEGER(0), staged);
}

Status plan_embedding_bag(Plan *plan, const EmbeddingBagArguments *args) {
    const Tensor *weight = args->weight;
    const Tensor *indices = args->indices;
    const Tensor *offsets = args->offsets;
    int64_t mode = args->mode;
    TRY(require_rank(weight, 2, 2));
    TRY(require_rank(indices, 1, 1));
    TRY(require_rank(offsets, 1, 1));
    if (mode < BAG_SUM || mode > BAG_MAX) {
        return INVALID("mode is %" PRId64 "; use 0 for sums, 1 for means or 2 for maxima", mode);
    }
    int64_t bags = offsets->dims[0] - args->include_last_offset;
    if (bags < 0) {
        return INVALID("offsets is empty; with includeLastOffset, give at least one");
    }
    DType real = dtype_promote(weight->dtype, DT_F32);
    Bags job = {.bags = bags,
                .count = indices->dims[0],
                .offset_count = offsets->dims[0],
                .width = weight->dims[1],
                .padding = args->padding_idx,
                .mode = (BagMode)mode,
                .add = MAP_KERNEL(add)->by_dtype[real],
                .has_scales = args->per_sample_weights != NULL};
    TRY(stage_bag_inputs(plan, weight, indices, offsets, args->per_sample_weights, real, &job));
    const Shape *shape = SHAPE(bags, job.width);
    Tensor out, owners, sizes, winners;
    TRY(stage_zeros(plan, args->output, weight->dtype, shape, shape, &out));
    TRY(stage_zeros(plan, args->offset2bag, DT_I64, &indices->shape, SHAPE(0), &owners));
    TRY(stage_zeros(plan, args->bag_size, DT_I64, SHAPE(bags), &offsets->shape, &sizes));
    TRY(stage_zeros(plan, args->max_indices, DT_I64, mode == BAG_MAX ? shape : SHAPE(bags),
                    mode == BAG_MAX ? shape : SHAPE(0), &winners));
    job.out = out.place;
    job.owners = owners.place;
    job.sizes = sizes.place;
    job.winners = winners.place;
    job.has_owners = tensor_count(&owners) > 0;
    TRY(FOLLOWED_STEP(plan, real == DT_F32 ? run_bags_f32 : run_bags_f64, follow_bags, job, bags,
                      saturating_mul(job.count / max_i64(bags, 1) + 1, 4 * job.width + 16),
                      NAMED(READS(job.table)), READS(job.indices), READS(job.offsets),
                      READS(job.scales), UPDATES(&out), UPDATES(&owners), UPDATES(&sizes),
                      UPDATES(&winners), PER_THREAD(job.widen != NULL ? job.width * 4 : 0)));
    TRY(plan_copy(plan, &out, args->output));
    TRY(plan_copy(plan, &owners, args->offset2bag));
    TRY(plan_copy(plan, &sizes, args->bag_size));
    return plan_copy(plan, &winners, args->max_indices);
}
