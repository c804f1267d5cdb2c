/* Runs of equal slices, in the given order or after sorting. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/indexing/lookup.h"
#include "ops/sorting/key_kernels.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plan/dynamic.h"
#include "plan/unaligned.h"
#include "plans_grouping.h"
#include "tensor/view.h"

#include <string.h>

/* What torch_npu passes for dim=None. */
enum { NO_DIM = 1000 };

typedef struct RowSort {
    KeysFunction *make_keys;
    Place rows, keys, order, spare;
    int64_t count, width;
} RowSort;

static bool row_precedes(const uint64_t *a, const uint64_t *b, int64_t width) {
    for (int64_t i = 0; i < width; i++) {
        if (a[i] != b[i]) {
            return a[i] < b[i];
        }
    }
    return false;
}

/* A stable merge sort. */
static Status run_row_sort(const void *parameters, const Work *work) {
    const RowSort *sort = parameters;
    int64_t count = sort->count, width = sort->width;
    char *start = work_data(work, sort->keys);
    uint64_t *keys = (uint64_t *)(start + -(uintptr_t)start % sizeof(uint64_t));
    sort->make_keys(count * width, keys, work_data(work, sort->rows), 0);
    LooseI64 *from = work_data(work, sort->order), *to = work_data(work, sort->spare);
    for (int64_t i = 0; i < count; i++) {
        from[i] = i;
    }
    for (int64_t span = 1; span < count; span *= 2) {
        for (int64_t first = 0; first < count; first += 2 * span) {
            int64_t middle = min_i64(first + span, count), end = min_i64(middle + span, count);
            for (int64_t at = first, left = first, right = middle; at < end; at++) {
                bool takes_right = left == middle ||
                                   (right < end && row_precedes(keys + from[right] * width,
                                                                keys + from[left] * width, width));
                to[at] = from[takes_right ? right++ : left++];
            }
        }
        LooseI64 *merged = to;
        to = from;
        from = merged;
    }
    memmove(work_data(work, sort->order), from, (size_t)count * sizeof *from);
    return ACL_SUCCESS;
}

/* Replaces `rows`, a contiguous matrix, with its rows in order. `order` is where each came from. */
static Status sort_rows(Plan *plan, Tensor *rows, Place *order) {
    int64_t count = rows->dims[0], width = rows->dims[1];
    Tensor sorted = TEMPORARY, sources = TEMPORARY;
    if (width == 1) {
        TRY(plan_ranking(plan, rows, (Ranking){.count = count}, &sorted, &sources));
    } else {
        TRY(plan_temporary(plan, &sources, DT_I64, SHAPE(count)));
        RowSort sort = {.make_keys = KERNELS(KeysKernel, sort_keys)->by_dtype[rows->dtype],
                        .rows = rows->place,
                        .order = sources.place,
                        .count = count,
                        .width = width};
        TRY(plan_scratch(plan, &sort.keys, saturating_mul(count * width + 1, sizeof(uint64_t))));
        TRY(plan_scratch(plan, &sort.spare, saturating_mul(count, sizeof(int64_t))));
        TRY(STEP(plan, run_row_sort, sort, 1, saturating_mul(count * width, 256), READS(rows),
                 WRITES(&sources), SCRATCH(sort.keys), SCRATCH(sort.spare)));
        Lookup lookup;
        TRY(lookup_slices(plan, rows, 0, &sources, NEGATIVES_FAULT, &lookup));
        TRY(plan_pick(plan, &lookup, &sorted));
    }
    *order = sources.place;
    return stage_input(plan, &sorted, rows->dtype, rows);
}

/* Each of `count` rows is one slice, of `outer` pieces of `piece` bytes. */
typedef struct Runs {
    Place rows, order;
    Place differs; /* for each element after the first row: whether it is unlike the one above */
    Place starts;  /* each run's first row, and then `count`; unused if is_plain */
    Place total, inverse, values, counts;
    int64_t count, width, outer, piece;
    bool is_sorted, has_inverse, has_counts;
} Runs;

/* Such runs are written straight from the flags. */
static bool is_plain(const Runs *runs) {
    return runs->width == 1 && !runs->has_inverse && runs->count > 0;
}

/* The flags of the eight rows from `row` on, which is not the first. */
static inline uint64_t flags_from(const uint8_t *differs, int64_t row, int64_t count) {
    uint64_t flags = 0;
    if (row + 8 <= count) {
        memcpy(&flags, differs + row - 1, 8);
    } else {
        memcpy(&flags, differs + row - 1, (size_t)(count - row));
    }
    return flags;
}

static Status run_count_runs(const void *parameters, const Work *work) {
    const Runs runs = *(const Runs *)parameters;
    const uint8_t *differs = work_data(work, runs.differs);
    uint64_t total = 1;
    for (int64_t row = 1; row < runs.count; row += 8) {
        total += flags_from(differs, row, runs.count) * 0x0101010101010101U >> 56;
    }
    memcpy(work_data(work, runs.total), &total, sizeof total);
    return ACL_SUCCESS;
}

static Status run_find_runs(const void *parameters, const Work *work) {
    const Runs runs = *(const Runs *)parameters;
    const uint8_t *differs = work_data(work, runs.differs);
    const LooseI64 *order = work_data(work, runs.order);
    LooseI64 *starts = work_data(work, runs.starts), *inverse = work_data(work, runs.inverse);
    int64_t total = 0;
    for (int64_t row = 0; row < runs.count; row++) {
        bool is_new = row == 0;
        if (row > 0) {
            const uint8_t *flags = differs + (row - 1) * runs.width;
            is_new = runs.width == 1 ? *flags : memchr(flags, true, (size_t)runs.width) != NULL;
        }
        starts[total] = row;
        total += is_new;
        if (runs.has_inverse) {
            inverse[runs.is_sorted ? order[row] : row] = total - 1;
        }
    }
    starts[total] = runs.count;
    memcpy(work_data(work, runs.total), &total, sizeof total);
    return ACL_SUCCESS;
}

/* The usual sizes need no call. */
static inline void move_piece(char *to, const char *from, int64_t size) {
    if (size == 8) {
        memcpy(to, from, 8);
    } else if (size == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, (size_t)size);
    }
}

/* An item is a run, if there are that many. */
static Status run_write_runs(const void *parameters, const Work *work) {
    const Runs runs = *(const Runs *)parameters;
    const LooseI64 *starts = work_data(work, runs.starts);
    const char *rows = work_data(work, runs.rows);
    char *values = work_data(work, runs.values);
    LooseI64 *counts = work_data(work, runs.counts);
    int64_t total = *(const LooseI64 *)work_data(work, runs.total);
    for (int64_t run = work->begin; run < min_i64(work->end, total); run++) {
        for (int64_t i = 0; i < runs.outer; i++) {
            move_piece(values + (i * total + run) * runs.piece,
                       rows + (starts[run] * runs.outer + i) * runs.piece, runs.piece);
        }
        if (runs.has_counts) {
            counts[run] = starts[run + 1] - starts[run];
        }
    }
    return ACL_SUCCESS;
}

/* With no branch on a flag, each row rewrites its run's value, and the count so far. */
static inline __attribute__((always_inline)) void write_plain_runs(Runs runs, const Work *work,
                                                                   int64_t size) {
    const uint8_t *differs = work_data(work, runs.differs);
    const char *rows = work_data(work, runs.rows);
    char *values = work_data(work, runs.values);
    LooseI64 *counts = work_data(work, runs.counts);
    int64_t start = 0, run = 0;
    move_piece(values, rows, size);
    for (int64_t row = 1; row < runs.count;) {
        int64_t end = min_i64(row + 8, runs.count);
        for (row = flags_from(differs, row, runs.count) != 0 ? row : end; row < end; row++) {
            int64_t is_new = differs[row - 1];
            if (runs.has_counts) {
                counts[run] = row - start;
            }
            run += is_new;
            start += (row - start) & -is_new;
            move_piece(values + run * size, rows + start * size, size);
        }
    }
    if (runs.has_counts) {
        counts[run] = runs.count - start;
    }
}

static Status run_write_plain_runs(const void *parameters, const Work *work) {
    const Runs *runs = parameters;
    if (runs->piece == 8) {
        write_plain_runs(*runs, work, 8);
    } else if (runs->piece == 4) {
        write_plain_runs(*runs, work, 4);
    } else {
        write_plain_runs(*runs, work, runs->piece);
    }
    return ACL_SUCCESS;
}

typedef struct Grouping {
    bool sorts, by_slices;
    int64_t dim;
    bool wants_inverse, wants_counts;
} Grouping;

/* An output that is not wanted is left alone, or made empty if it has no shape yet. */
static Status skip_output(Plan *plan, Tensor *out) {
    bool is_pending = out != NULL && out->state == TENSOR_PENDING;
    return is_pending ? plan_output(plan, out, DT_I64, SHAPE(0)) : ACL_SUCCESS;
}

static Status plan_find_runs(Plan *plan, Tensor *rows, Runs *runs) {
    if (runs->is_sorted) {
        TRY(sort_rows(plan, rows, &runs->order));
    }
    if (runs->count > 1) {
        Tensor above = view_slice(rows, 0, 0, runs->count - 1, 1);
        Tensor below = view_slice(rows, 0, 1, runs->count - 1, 1), differs;
        TRY(plan_temporary(plan, &differs, DT_BOOL, &below.shape));
        TRY(MAP(plan, ne, &differs, &above, &below));
        runs->differs = differs.place;
    }
    runs->rows = rows->place;
    TRY(plan_scratch(plan, &runs->total, sizeof(int64_t)));
    if (is_plain(runs)) {
        return STEP(plan, run_count_runs, *runs, 1, runs->count, READS(runs->differs),
                    WRITES(runs->total));
    }
    TRY(plan_scratch(plan, &runs->starts, saturating_mul(runs->count + 1, sizeof(int64_t))));
    return STEP(plan, run_find_runs, *runs, 1, saturating_mul(runs->count, 16),
                READS(runs->differs), READS(runs->order), WRITES(runs->starts), WRITES(runs->total),
                WRITES(runs->inverse));
}

static Status plan_groups(Plan *plan, const Tensor *self, Grouping grouping, Tensor *values,
                          Tensor *inverse, Tensor *counts) {
    int axis = 0;
    Shape largest = *SHAPE(tensor_count(self));
    Tensor rows = *self, groups = TEMPORARY;
    if (grouping.by_slices) {
        TRY(require_rank(self, 1, MAX_RANK));
        TRY(read_axis(self, grouping.dim, "dim", &axis));
        largest = self->shape;
        rows = view_move_axis(self, axis, 0);
    }
    int64_t inner = shape_product(&largest, axis + 1, largest.rank);
    Runs runs = {.count = largest.dims[axis],
                 .outer = shape_product(&largest, 0, axis),
                 .piece = inner * dtype_size(self->dtype),
                 .is_sorted = grouping.sorts && largest.dims[axis] > 1,
                 .has_inverse = grouping.wants_inverse,
                 .has_counts = grouping.wants_counts};
    runs.width = runs.outer * inner;
    if (runs.width == 0) {
        return INVALID("self has the shape %s, so its slices are empty; only dim may have length 0",
                       SHAPE_TEXT(&self->shape));
    }
    if (runs.has_inverse) {
        TRY(plan_output(plan, inverse, DT_I64,
                        grouping.by_slices ? SHAPE(runs.count) : &self->shape));
        TRY(plan_temporary(plan, &groups, DT_I64, &inverse->shape));
        runs.inverse = groups.place;
    }
    TRY(stage_input(plan, &rows, self->dtype, &rows));
    tensor_set_shape(&rows, SHAPE(runs.count, runs.width));
    TRY(plan_find_runs(plan, &rows, &runs));
    TRY(plan_dynamic_output(plan, values, self->dtype, &largest, axis, runs.total));
    runs.values = values->place;
    if (grouping.wants_counts) {
        TRY(plan_dynamic_output(plan, counts, DT_I64, SHAPE(runs.count), 0, runs.total));
        runs.counts = counts->place;
    } else {
        TRY(skip_output(plan, counts));
    }
    if (is_plain(&runs)) {
        TRY(STEP(plan, run_write_plain_runs, runs, 1, saturating_mul(runs.count, 32), READS(&rows),
                 READS(runs.differs), WRITES(runs.values), WRITES(runs.counts)));
        return skip_output(plan, inverse);
    }
    TRY(STEP(plan, run_write_runs, runs, runs.count, runs.outer * runs.piece + 16, READS(&rows),
             READS(runs.starts), READS(runs.total), WRITES(runs.values), WRITES(runs.counts)));
    return runs.has_inverse ? plan_copy(plan, &groups, inverse) : skip_output(plan, inverse);
}

Status plan_unique(Plan *plan, const UniqueArguments *args) {
    Grouping grouping = {.sorts = true,
                         .wants_inverse = args->return_inverse || args->return_counts,
                         .wants_counts = args->return_counts};
    return plan_groups(plan, args->self, grouping, args->value_out, args->inverse_out,
                       args->counts_out);
}

Status plan_unique_dim(Plan *plan, const UniqueDimArguments *args) {
    Grouping grouping = {.sorts = true,
                         .by_slices = true,
                         .dim = args->dim,
                         .wants_inverse = true,
                         .wants_counts = true};
    return plan_groups(plan, args->self, grouping, args->value_out, args->inverse_out,
                       args->counts_out);
}

Status plan_unique_consecutive(Plan *plan, const UniqueConsecutiveArguments *args) {
    Grouping grouping = {.by_slices = args->dim != NO_DIM,
                         .dim = args->dim,
                         .wants_inverse = args->return_inverse,
                         .wants_counts = args->return_counts};
    return plan_groups(plan, args->self, grouping, args->value_out, args->inverse_out,
                       args->counts_out);
}
