#include "ops/sorting/rank.h"

#include "engines/map/stage.h"
#include "ops/sorting/key_kernels.h"
#include "settings/settings.h"
#include "tensor/view.h"

#include <string.h>

enum { KEYS_AT_ONCE = 256, INSERTION_LIMIT = 48, DIGITS = 256, SELECTION_LIMIT = 16 };

/* Up to this many results, candidates are cut down while an insertion sort is still quick. */
enum { FEW_RESULTS = 8 };

typedef struct Entry {
    uint64_t key;
    int64_t index;
} Entry;

/* Rows are contiguous on both sides. An item is a row. */
typedef struct RankLoop {
    KeysFunction *make_keys;
    Ranking ranking;
    Place from, values, indices, scratch;
    int64_t length, results, capacity;
    int size;
    bool has_values, has_indices, may_be_nan;
    bool scratch_by_row; /* there are fewer rows than threads */
} RankLoop;

static void insertion_sort(Entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        Entry entry = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].key > entry.key; at--) {
            entries[at] = entries[at - 1];
        }
        entries[at] = entry;
    }
}

static uint64_t varying_bits(const Entry *entries, int64_t count) {
    uint64_t varying = 0;
    for (int64_t i = 1; i < count; i++) {
        varying |= entries[i].key ^ entries[0].key;
    }
    return varying;
}

/* A stable radix sort, which skips the bytes that all keys share. It may swap the two buffers. */
static void sort_entries(Entry **entries, Entry **spare, int64_t count) {
    Entry *from = *entries, *to = *spare;
    if (count <= INSERTION_LIMIT) {
        insertion_sort(from, count);
        return;
    }
    uint64_t varying = varying_bits(from, count);
    for (int shift = 0; shift < 64; shift += 8) {
        if ((varying >> shift) % DIGITS == 0) {
            continue;
        }
        int64_t starts[DIGITS] = {0};
        for (int64_t i = 0; i < count; i++) {
            starts[(from[i].key >> shift) % DIGITS]++;
        }
        for (int64_t digit = 0, total = 0; digit < DIGITS; digit++) {
            int64_t members = starts[digit];
            starts[digit] = total;
            total += members;
        }
        for (int64_t i = 0; i < count; i++) {
            to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
        }
        Entry *sorted = to;
        to = from;
        from = sorted;
    }
    *entries = from;
    *spare = to;
}

/* The entry that a stable sort would put at `place`. Each round keeps only those whose first 8
 * differing bits are the same as its own. */
static const Entry *select_entry(Entry *entries, int64_t count, int64_t place) {
    uint64_t varying;
    while (count > SELECTION_LIMIT && (varying = varying_bits(entries, count)) != 0) {
        int shift = (int)max_i64(56 - __builtin_clzll(varying), 0);
        int64_t members[DIGITS] = {0}, kept = 0;
        for (int64_t i = 0; i < count; i++) {
            members[(entries[i].key >> shift) % DIGITS]++;
        }
        uint64_t digit = 0;
        for (; place >= members[digit]; digit++) {
            place -= members[digit];
        }
        for (int64_t i = 0; i < count; i++) {
            Entry entry = entries[i];
            entries[kept] = entry;
            kept += (entry.key >> shift) % DIGITS == digit;
        }
        count = kept;
    }
    insertion_sort(entries, count);
    return entries + place;
}

/* Where a selection's result comes among the `held` entries. */
static int64_t picked_place(const RankLoop *loop, const Entry *entries, int64_t held) {
    Pick pick = loop->ranking.pick;
    if (pick == PICK_LAST) {
        return loop->ranking.count - 1;
    }
    uint64_t nan_key = UINT64_MAX >> (64 - 8 * loop->size);
    int64_t numbers = held;
    for (int64_t i = 0; loop->may_be_nan && i < held; i++) {
        numbers -= entries[i].key == nan_key;
    }
    if (pick == PICK_MEDIAN && numbers < held) {
        return numbers;
    }
    return ((numbers > 0 ? numbers : held) - 1) / 2;
}

/* The row's results, in order. Candidates are collected until the buffer is full and then cut down
 * to the best, the worst of which bars most of the rest of the row. */
static const Entry *rank_row(const RankLoop *loop, const char *row, Entry *entries) {
    Entry *spare = entries + loop->capacity;
    uint64_t keys[KEYS_AT_ONCE], bar = 0;
    bool is_barred = false;
    int64_t held = 0, wanted = loop->ranking.count;
    int64_t limit = wanted <= FEW_RESULTS ? 2 * wanted + 4 : loop->capacity;
    for (int64_t first = 0; first < loop->length; first += KEYS_AT_ONCE) {
        int64_t count = min_i64(loop->length - first, KEYS_AT_ONCE);
        loop->make_keys(count, keys, row + first * loop->size,
                        loop->ranking.descending ? UINT64_MAX : 0);
        for (int64_t i = 0; i < count; i++) {
            if (keys[i] >= bar && is_barred) {
                continue;
            }
            if (held == limit) {
                sort_entries(&entries, &spare, held);
                held = wanted;
                bar = entries[held - 1].key;
                is_barred = true;
            }
            entries[held++] = (Entry){keys[i], first + i};
        }
    }
    if (loop->ranking.pick != PICK_ALL) {
        return select_entry(entries, held, picked_place(loop, entries, held));
    }
    sort_entries(&entries, &spare, held);
    return entries;
}

/* Values come from the row, since keys have lost the signs of zeros. */
static void gather_values(char *to, const char *row, const Entry *picked, int64_t count, int size) {
    for (int64_t i = 0; i < count; i++, to += size) {
        const char *from = row + picked[i].index * size;
        if (size == sizeof(float)) {
            memcpy(to, from, sizeof(float)); /* without a call */
        } else {
            memcpy(to, from, size);
        }
    }
}

static Status run_ranking(const void *parameters, const Work *work) {
    const RankLoop *loop = parameters;
    /* The caller's workspace may be at any address. */
    char *start = work_data(work, loop->scratch);
    Entry *scratch = (Entry *)(start + -(uintptr_t)start % sizeof(Entry));
    scratch += (loop->scratch_by_row ? work->begin : work->worker) * 2 * loop->capacity;
    for (int64_t item = work->begin; item < work->end; item++) {
        const char *row = (char *)work_data(work, loop->from) + item * loop->length * loop->size;
        const Entry *picked = rank_row(loop, row, scratch);
        int64_t first = item * loop->results;
        if (loop->has_values) {
            gather_values((char *)work_data(work, loop->values) + first * loop->size, row, picked,
                          loop->results, loop->size);
        }
        if (loop->has_indices) {
            char *indices = work_data(work, loop->indices);
            for (int64_t i = 0; i < loop->results; i++) {
                memcpy(indices + (first + i) * sizeof(int64_t), &picked[i].index, sizeof(int64_t));
            }
        }
    }
    return ACL_SUCCESS;
}

static Tensor with_axis_last(const Tensor *tensor, int axis) {
    return tensor->rank == 0 ? *tensor : view_move_axis(tensor, axis, tensor->rank - 1);
}

/* An output as rows, and the contiguous place where they are first written. */
typedef struct Output {
    Tensor rows, staged;
} Output;

static Status prepare_output(Plan *plan, const Tensor *self, Ranking ranking, int64_t results,
                             DType dtype, Tensor *out, Output *output) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    Shape shape = self->shape;
    if (self->rank > 0 && ranking.drops_axis) {
        shape = view_select(self, ranking.axis, 0).shape;
    } else if (self->rank > 0) {
        shape.dims[ranking.axis] = results;
    }
    TRY(plan_output(plan, out, dtype, &shape));
    output->rows = ranking.drops_axis ? *out : with_axis_last(out, ranking.axis);
    return stage_output(plan, &output->rows, dtype, &output->staged);
}

Status plan_ranking(Plan *plan, const Tensor *self, Ranking ranking, Tensor *values,
                    Tensor *indices) {
    int64_t length = row_length(self, ranking.axis);
    int64_t results = ranking.pick == PICK_ALL ? ranking.count : 1;
    Output value_output = {0}, index_output = {0};
    TRY(prepare_output(plan, self, ranking, results, self->dtype, values, &value_output));
    TRY(prepare_output(plan, self, ranking, results, DT_I64, indices, &index_output));
    if (indices != NULL && indices->dtype == DT_I32 && length - 1 > INT32_MAX) {
        return INVALID("%s is int32, too narrow for rows of %" PRId64 "; use int64", indices->name,
                       length);
    }
    if (tensor_count(self) == 0 || results == 0) {
        return ACL_SUCCESS;
    }
    Tensor from = with_axis_last(self, ranking.axis);
    TRY(stage_input(plan, &from, self->dtype, &from));
    int64_t rows = tensor_count(self) / length, threads = settings()->threads;
    RankLoop loop = {.make_keys = KERNELS(KeysKernel, sort_keys)->by_dtype[self->dtype],
                     .ranking = ranking,
                     .from = from.place,
                     .values = value_output.staged.place,
                     .indices = index_output.staged.place,
                     .length = length,
                     .results = results,
                     .capacity = min_i64(length, 2 * ranking.count + KEYS_AT_ONCE),
                     .size = dtype_size(self->dtype),
                     .has_values = values != NULL,
                     .has_indices = indices != NULL,
                     .may_be_nan = dtype_category(self->dtype) == CATEGORY_FLOAT,
                     .scratch_by_row = rows < threads};
    int64_t entries = 2 * loop.capacity * min_i64(rows, threads) + 1;
    TRY(plan_scratch(plan, &loop.scratch, saturating_mul(entries, sizeof(Entry))));
    TRY(STEP(plan, run_ranking, loop, rows, saturating_mul(length / 16 + loop.capacity, 256),
             READS(&from), WRITES(&value_output.staged), WRITES(&index_output.staged),
             SCRATCH(loop.scratch)));
    if (values != NULL) {
        TRY(plan_copy(plan, &value_output.staged, &value_output.rows));
    }
    return indices == NULL ? ACL_SUCCESS
                           : plan_copy(plan, &index_output.staged, &index_output.rows);
}
