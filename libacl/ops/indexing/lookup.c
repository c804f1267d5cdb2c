#include "ops/indexing/lookup.h"

#include "base/half.h"
#include "engines/indices/kernels.h"
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/follow.h"
#include "tensor/iterator.h"
#include "tensor/view.h"

#include <stdlib.h>
#include <string.h>

enum { DENSE, TABLE, POSITIONS, OPERANDS };

/* Shorter runs are not worth a kernel's call, and threads share out no less of a table. */
enum { KERNEL_RUN = 8, SHARE_BYTES = 1024 };

/* Runs below this length are visited many at a time. */
enum { SHORT_RUN = 32 };

/* `rows` runs of `count` elements, which follow each other along the iterator's second axis. */
typedef struct Runs {
    char *at[OPERANDS];
    int64_t rows, count;
} Runs;

typedef enum Action {
    PICK,
    PUT,
    ADD_BF16,
    ADD_F32,
    ADD_F64,
    ADD_I64,
    COMBINE,
    COMBINE_WIDENED
} Action;

typedef struct Walk {
    Iterator iterator;
    Place places[OPERANDS];
    int64_t scale; /* in bytes */
    int64_t length;
    int size;
    bool is_bool, is_signed;
    Action action;
    CopyTile *copy;
    MapFunction *combine;
    int shared_axis; /* when writing, an item is `share` positions of this axis; -1 if none */
    int64_t share;
} Walk;

#define ADD_AS(Type, to, from)           \
    do {                                 \
        Type sum, term;                  \
        memcpy(&sum, to, sizeof sum);    \
        memcpy(&term, from, sizeof sum); \
        sum += term;                     \
        memcpy(to, &sum, sizeof sum);    \
    } while (0)

static inline void add_bf16(char *to, const char *from) {
    uint16_t sum, term;
    memcpy(&sum, to, sizeof sum);
    memcpy(&term, from, sizeof term);
    sum = float_to_bf16(bf16_to_float(sum) + bf16_to_float(term));
    memcpy(to, &sum, sizeof sum);
}

/* For integers that have no kernel of their own: the low bytes of the int64 result are theirs. */
static void combine_widened(const Walk *walk, char *element, const char *value) {
    int64_t left = 0, right = 0;
    memcpy(&left, element, (size_t)walk->size);
    memcpy(&right, value, (size_t)walk->size);
    if (walk->is_signed) {
        int64_t sign = (int64_t)1 << (8 * walk->size - 1);
        left = (left ^ sign) - sign;
        right = (right ^ sign) - sign;
    }
    walk->combine(1, &left, (const void *const[]){&left, &right});
    left = walk->is_bool ? left != 0 : left;
    memcpy(element, &left, (size_t)walk->size);
}

/* Constants for `action` and `size` leave a loop of plain moves. */
static inline __attribute__((always_inline)) void
each_of_run(const Walk *walk, char *const *at, int64_t count, Action action, size_t size) {
    const int64_t *strides = walk->iterator.strides[0];
    int64_t dense_stride = strides[DENSE], table_stride = strides[TABLE];
    int64_t position_stride = strides[POSITIONS], scale = walk->scale, length = walk->length;
    char *dense = at[DENSE], *table = at[TABLE];
    const char *positions = at[POSITIONS];
    for (int64_t i = 0; i < count; i++) {
        int64_t position;
        memcpy(&position, positions + i * position_stride, sizeof position);
        char *element = table + i * table_stride + index_within(position, length) * scale;
        char *value = dense + i * dense_stride;
        if (action == PICK) {
            memcpy(value, element, size);
        } else if (action == PUT) {
            memcpy(element, value, size);
        } else if (action == ADD_BF16) {
            add_bf16(element, value);
        } else if (action == ADD_F32) {
            ADD_AS(float, element, value);
        } else if (action == ADD_F64) {
            ADD_AS(double, element, value);
        } else if (action == ADD_I64) {
            ADD_AS(uint64_t, element, value);
        } else if (action == COMBINE_WIDENED) {
            combine_widened(walk, element, value);
        } else {
            walk->combine(1, element, (const void *const[]){element, value});
        }
    }
}

static inline __attribute__((always_inline)) void each_element(const Walk *walk, Runs runs,
                                                               Action action, size_t size) {
    const int64_t *strides = walk->iterator.strides[1];
    for (int64_t row = 0; row < runs.rows; row++) {
        char *at[] = {runs.at[DENSE] + row * strides[DENSE], runs.at[TABLE] + row * strides[TABLE],
                      runs.at[POSITIONS] + row * strides[POSITIONS]};
        each_of_run(walk, at, runs.count, action, size);
    }
}

static inline __attribute__((always_inline)) void move_elements(const Walk *walk, Runs runs,
                                                                Action action) {
    if (walk->size == 1) {
        each_element(walk, runs, action, 1);
    } else if (walk->size == 2) {
        each_element(walk, runs, action, 2);
    } else if (walk->size == 4) {
        each_element(walk, runs, action, 4);
    } else if (walk->size == 8) {
        each_element(walk, runs, action, 8);
    } else {
        each_element(walk, runs, action, 16);
    }
}

/* A run that has one position is a slice of the table, which a vector kernel can take. */
static bool visit_slice(const Walk *walk, char *const *at, int64_t count) {
    const int64_t *strides = walk->iterator.strides[0];
    if (count < KERNEL_RUN || strides[POSITIONS] != 0 || strides[TABLE] == 0) {
        return false;
    }
    int64_t position;
    memcpy(&position, at[POSITIONS], sizeof position);
    char *slice = at[TABLE] + index_within(position, walk->length) * walk->scale;
    if (walk->action == PICK) {
        walk->copy(1, count, at[DENSE], 0, strides[DENSE], slice, 0, strides[TABLE]);
    } else if (walk->action == PUT) {
        walk->copy(1, count, slice, 0, strides[TABLE], at[DENSE], 0, strides[DENSE]);
    } else if (walk->action != COMBINE_WIDENED && strides[TABLE] == walk->size &&
               strides[DENSE] == walk->size) {
        walk->combine(count, slice, (const void *const[]){slice, at[DENSE]});
    } else {
        return false;
    }
    return true;
}

static void visit_elements(const Walk *walk, Runs runs) {
    char *const *at = runs.at;
    int64_t count = runs.count;
    const int64_t *strides = walk->iterator.strides[0];
    switch (walk->action) {
    case PICK:
        if (walk->size == 4 && walk->scale == 4 && strides[DENSE] == 4 && strides[TABLE] == 0 &&
            strides[POSITIONS] == 8 && runs.rows == 1) {
            int64_t done = INDEX_KERNELS()->pick_words(at[DENSE], at[TABLE], at[POSITIONS], count,
                                                       walk->length);
            char *rest[] = {at[DENSE] + 4 * done, at[TABLE], at[POSITIONS] + 8 * done};
            each_of_run(walk, rest, count - done, PICK, 4);
        } else {
            move_elements(walk, runs, PICK);
        }
        break;
    case PUT:
        move_elements(walk, runs, PUT);
        break;
    case ADD_BF16:
        each_element(walk, runs, ADD_BF16, 0);
        break;
    case ADD_F32:
        each_element(walk, runs, ADD_F32, 0);
        break;
    case ADD_F64:
        each_element(walk, runs, ADD_F64, 0);
        break;
    case ADD_I64:
        each_element(walk, runs, ADD_I64, 0);
        break;
    default:
        each_element(walk, runs, walk->action, (size_t)walk->size);
        break;
    }
}

/* An item is an element. */
static Status run_elements(const void *parameters, const Work *work) {
    const Walk *walk = parameters;
    const Iterator *iterator = &walk->iterator;
    Cursor cursor;
    cursor_seek(&cursor, iterator, work->begin);
    for (int64_t left = work->end - work->begin; left > 0;) {
        Runs runs = {.rows = 1, .count = min_i64(left, cursor_run(&cursor, iterator))};
        for (int i = 0; i < OPERANDS; i++) {
            runs.at[i] = (char *)work_data(work, walk->places[i]) + cursor.offsets[i];
        }
        if (!visit_slice(walk, runs.at, runs.count)) {
            if (runs.count == iterator->dims[0] && runs.count < SHORT_RUN) {
                runs.rows = min_i64(left / runs.count, iterator->dims[1] - cursor.index[1]);
            }
            visit_elements(walk, runs);
        }
        cursor.index[1] += runs.rows - 1;
        for (int i = 0; i < OPERANDS; i++) {
            cursor.offsets[i] += (runs.rows - 1) * iterator->strides[1][i];
        }
        cursor_advance(&cursor, iterator, runs.count);
        left -= runs.rows * runs.count;
    }
    return ACL_SUCCESS;
}

/* Shares of an axis that is not looked up have no element in common, so each element's values
 * come from one thread, in order. */
static Status run_shares(const void *parameters, const Work *work) {
    Walk part = *(const Walk *)parameters;
    Iterator *iterator = &part.iterator;
    if (part.shared_axis >= 0) {
        int64_t *length = &iterator->dims[part.shared_axis], first = work->begin * part.share;
        int64_t own = min_i64(*length, work->end * part.share) - first;
        iterator->count = iterator->count / *length * own;
        *length = own;
        for (int i = 0; i < OPERANDS; i++) {
            part.places[i].offset += first * iterator->strides[part.shared_axis][i];
        }
    }
    return run_elements(&part, &(Work){0, iterator->count, work->worker, work->bases, NULL});
}

typedef enum Trace { TRACE_PICK, TRACE_PUT, TRACE_TERMS, TRACE_ELEMENTS, TRACE_RESULTS } Trace;

static void trace_walk(const Walk *walk, const Work *work, Trace trace) {
    const Iterator *iterator = &walk->iterator;
    const int64_t *strides = iterator->strides[0];
    bool is_slice = strides[POSITIONS] == 0 && strides[TABLE] == walk->size &&
                    (strides[DENSE] == walk->size || (strides[DENSE] == 0 && trace != TRACE_TERMS &&
                                                      walk->places[DENSE].slot == SLOT_CONSTANT));
    int64_t run = is_slice ? iterator->dims[0] : 1, bytes = run * walk->size;
    const char *positions = work_data(work, walk->places[POSITIONS]);
    Cursor cursor = {0};
    for (int64_t left = iterator->count; left > 0; left -= run) {
        int64_t position;
        memcpy(&position, positions + cursor.offsets[POSITIONS], sizeof position);
        Place dense = place_after(walk->places[DENSE], cursor.offsets[DENSE]);
        Place table =
            place_after(walk->places[TABLE],
                        cursor.offsets[TABLE] + index_within(position, walk->length) * walk->scale);
        if (trace == TRACE_PICK || trace == TRACE_PUT) {
            trail_move(trace == TRACE_PICK ? dense : table, trace == TRACE_PICK ? table : dense,
                       bytes);
        } else if (trace == TRACE_RESULTS) {
            trail_write(table, bytes);
        } else {
            trail_read(trace == TRACE_TERMS ? dense : table, bytes);
        }
        cursor_advance(&cursor, iterator, run);
    }
}

static Status follow_walk(const void *parameters, const Work *work) {
    const Walk *walk = parameters;
    if (walk->action == PICK || walk->action == PUT) {
        trace_walk(walk, work, walk->action == PICK ? TRACE_PICK : TRACE_PUT);
    } else {
        trace_walk(walk, work, TRACE_TERMS);
        trace_walk(walk, work, TRACE_ELEMENTS);
        trace_walk(walk, work, TRACE_RESULTS);
    }
    return ACL_SUCCESS;
}

static Walk walk_of(const Lookup *lookup, const Tensor *dense, Action action) {
    int size = dtype_size(lookup->base.dtype);
    Walk walk = {.places = {dense->place, lookup->base.place, lookup->positions.place},
                 .scale = lookup->scale * size,
                 .length = lookup->length > 0 ? lookup->length : INT64_MAX,
                 .size = size,
                 .is_bool = lookup->base.dtype == DT_BOOL,
                 .is_signed = DTYPE_BIT(lookup->base.dtype) &
                              (DTYPE_BIT(DT_I8) | DTYPE_BIT(DT_I16) | DTYPE_BIT(DT_I32)),
                 .action = action,
                 .copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)size)],
                 .shared_axis = -1};
    iterator_init(&walk.iterator, &lookup->base.shape,
                  (const Tensor *const[]){dense, &lookup->base, &lookup->positions}, OPERANDS,
                  action == PICK ? ORDER_MEMORY : ORDER_ROW_MAJOR);
    return walk;
}

static int64_t element_cost(const Walk *walk) {
    return 2 * walk->size + (walk->iterator.strides[0][POSITIONS] != 0 ? 16 : 0);
}

Status plan_pick(Plan *plan, const Lookup *lookup, Tensor *out) {
    TRY(require_same_dtype(out, &lookup->base));
    TRY(plan_output(plan, out, lookup->base.dtype, &lookup->base.shape));
    Walk walk = walk_of(lookup, out, PICK);
    return FOLLOWED_STEP(plan, run_elements, follow_walk, walk, walk.iterator.count,
                         element_cost(&walk), NAMED(READS(lookup->base.place)),
                         READS(&lookup->positions), NAMED(WRITES(out)));
}

static Action action_of(const MapKernel *combine, DType dtype) {
    if (combine != NULL && combine->by_dtype[dtype] == NULL) {
        return COMBINE_WIDENED;
    }
    if (combine != MAP_KERNEL(add)) {
        return combine == NULL ? PUT : COMBINE;
    }
    return dtype == DT_F32    ? ADD_F32
           : dtype == DT_BF16 ? ADD_BF16
           : dtype == DT_F64  ? ADD_F64
           : dtype == DT_I64  ? ADD_I64
                              : COMBINE;
}

/* Picks the axis that gives the most shares, and returns how many. */
static int64_t choose_shares(Walk *walk) {
    const Iterator *iterator = &walk->iterator;
    int64_t most = 1;
    for (int axis = iterator->rank - 1; axis >= 0; axis--) {
        int64_t stride = llabs(iterator->strides[axis][TABLE]);
        int64_t share = stride > 0 ? ceil_div(SHARE_BYTES, stride) : iterator->dims[axis];
        if (ceil_div(iterator->dims[axis], share) > most) {
            most = ceil_div(iterator->dims[axis], share);
            walk->shared_axis = axis;
            walk->share = share;
        }
    }
    return most;
}

Status plan_put(Plan *plan, const Lookup *lookup, const Tensor *values, const MapKernel *combine) {
    const Tensor *table = &lookup->base;
    if (combine != NULL && table->dtype > DT_C128) {
        return INVALID("%s has dtype %s, which can be replaced but not accumulated; cast it first",
                       table->name, dtype_name(table->dtype));
    }
    if (tensor_count(table) == 0) {
        return ACL_SUCCESS;
    }
    Tensor dense = view_unexpand(values);
    if (dense.state == TENSOR_SCALAR || dense.dtype != table->dtype) {
        TRY(stage_input(plan, &dense, table->dtype, &dense));
    }
    Walk walk = walk_of(lookup, &dense, action_of(combine, table->dtype));
    if (combine != NULL) {
        walk.combine = combine->by_dtype[walk.action == COMBINE_WIDENED ? DT_I64 : table->dtype];
    }
    int64_t shares = choose_shares(&walk);
    return FOLLOWED_STEP(plan, run_shares, follow_walk, walk, shares,
                         saturating_mul(walk.iterator.count / shares, element_cost(&walk)),
                         NAMED(READS(&dense)), READS(&lookup->positions),
                         NAMED(combine != NULL ? UPDATES(table->place) : WRITES(table->place)));
}

Status plan_positions(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                      Tensor *positions) {
    Tensor distinct = view_unexpand(index);
    return plan_checked_indices(plan, &distinct, length, negatives, positions);
}

Status lookup_along(Plan *plan, const Tensor *table, int axis, const Tensor *index,
                    const Shape *shape, Negatives negatives, Lookup *lookup) {
    TRY(dims_validate(shape->dims, (uint64_t)shape->rank, dtype_size(table->dtype), "the result"));
    *lookup = (Lookup){.base = *table, .scale = table->strides[axis]};
    lookup->base.shape = *shape;
    lookup->base.strides[axis] = 0;
    lookup->positions = view_unexpand(index);
    if (index->dtype == DT_I64 && tensor_is_contiguous(&lookup->positions)) {
        lookup->length = table->dims[axis];
        return plan_check_indices_in_place(plan, &lookup->positions, lookup->length, negatives);
    }
    return plan_positions(plan, index, table->dims[axis], negatives, &lookup->positions);
}

Status lookup_slices(Plan *plan, const Tensor *tensor, int axis, const Tensor *index,
                     Negatives negatives, Lookup *lookup) {
    Tensor table = view_at_least_1d(tensor), column = view_at_least_1d(index);
    while (column.rank < table.rank - axis) {
        column = view_unsqueeze(&column, column.rank);
    }
    Shape shape = table.shape;
    shape.dims[axis] = tensor_count(index);
    return lookup_along(plan, &table, axis, &column, &shape, negatives, lookup);
}

Status plan_output_like(Plan *plan, const Tensor *self, Tensor *out) {
    TRY(require_same_dtype(out, self));
    return plan_output(plan, out, self->dtype, &self->shape);
}

Tensor view_at_least_1d(const Tensor *tensor) {
    return tensor->rank > 0 ? *tensor : view_unsqueeze(tensor, 0);
}
