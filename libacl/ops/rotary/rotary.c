/* Rotary position embedding and its gradient. Rows are used where they lie. */
#include "ops/rotary/rotary.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_rotary.h"
#include "tensor/iterator.h"
#include "tensor/view.h"

typedef struct Rotation {
    void (*kernel)(const RotaryRows *rows);
    RotaryRows rows;
    Iterator iterator; /* one position a row */
    Place places[ROTARY_OPERANDS];
} Rotation;

static Status run_rotation(const void *parameters, const Work *work) {
    const Rotation *step = parameters;
    RotaryRows rows = step->rows;
    rows.strides = step->iterator.strides[0];
    Cursor cursor;
    cursor_seek(&cursor, &step->iterator, work->begin);
    for (int64_t at = work->begin; at < work->end; at += rows.count) {
        rows.count = min_i64(cursor_run(&cursor, &step->iterator), work->end - at);
        for (int i = 0; i < ROTARY_OPERANDS; i++) {
            rows.data[i] = (char *)work_data(work, step->places[i]) + cursor.offsets[i];
        }
        step->kernel(&rows);
        cursor_advance(&cursor, &step->iterator, rows.count);
    }
    return ACL_SUCCESS;
}

static Status require_table(const Tensor *table, const Tensor *x) {
    Shape shape = x->shape;
    if (table->rank == 0 || table->dims[table->rank - 1] != x->dims[x->rank - 1] ||
        !shape_broadcast(&shape, &table->shape) || !shape_equal(&shape, &x->shape)) {
        return INVALID("%s has the shape %s; give it one that broadcasts to %s's, %s, and has the "
                       "same last dimension",
                       table->name, SHAPE_TEXT(&table->shape), x->name, SHAPE_TEXT(&x->shape));
    }
    return ACL_SUCCESS;
}

static Status require_mode(int64_t mode) {
    if (mode != PAIR_HALVES && mode != PAIR_NEIGHBOURS) {
        return INVALID("mode is %" PRId64 ", which is not supported; use 0 for half or 1 for "
                       "interleave",
                       mode);
    }
    return ACL_SUCCESS;
}

static Status check_rotation(const Tensor *x, const Tensor *cos, const Tensor *sin) {
    TRY(require_rank(x, 1, MAX_RANK));
    if (x->dims[x->rank - 1] % 2 != 0) {
        return INVALID("%s has the shape %s; make its last dimension even", x->name,
                       SHAPE_TEXT(&x->shape));
    }
    TRY(require_table(cos, x));
    return require_table(sin, x);
}

static Status plan_rotation(Plan *plan, const Tensor *x, const Tensor *cos, const Tensor *sin,
                            Pairing pairing, bool is_transposed, Tensor *out) {
    TRY(check_rotation(x, cos, sin));
    TRY(plan_output(plan, out, x->dtype, &x->shape));
    if (tensor_count(x) == 0) {
        return ACL_SUCCESS;
    }
    DType dtype = dtype_promote(x->dtype, dtype_promote(cos->dtype, sin->dtype));
    dtype = out->dtype == DT_F32 ? DT_F32 : dtype;
    int64_t width = x->dims[x->rank - 1];
    Rotation step = {.kernel = ROTARY_KERNELS()->by_dtype[dtype],
                     .rows = {.width = width, .pairing = pairing, .is_transposed = is_transposed}};
    Tensor staged[ROTARY_OPERANDS] = {*out, *x, *cos, *sin}, starts[ROTARY_OPERANDS];
    for (int i = 0; i < ROTARY_OPERANDS; i++) {
        Tensor *own = &staged[i];
        if (own->dtype != dtype || own->strides[own->rank - 1] != 1) {
            TRY((i == ROTARY_OUT ? stage_output : stage_input)(plan, own, dtype, own));
        }
        starts[i] = view_select(own, own->rank - 1, 0);
        step.places[i] = own->place;
    }
    iterator_init(&step.iterator, &starts[ROTARY_OUT].shape,
                  TENSORS(&starts[0], &starts[1], &starts[2], &starts[3]), ORDER_MEMORY);
    TRY(STEP(plan, run_rotation, step, step.iterator.count, 3 * width * dtype_size(dtype),
             WRITES(&staged[ROTARY_OUT]), READS(&staged[1]), READS(&staged[2]), READS(&staged[3])));
    return plan_copy(plan, &staged[ROTARY_OUT], out);
}

Status plan_rope(Plan *plan, const Tensor *x, const Tensor *cos, const Tensor *sin, Pairing pairing,
                 Tensor *out) {
    TRY(require_rank(x, 1, MAX_RANK));
    TRY(require_rank(cos, 1, x->rank));
    TRY(plan_output(plan, out, x->dtype, &x->shape));
    int last = x->rank - 1;
    int64_t width = min_i64(cos->dims[cos->rank - 1], x->dims[last]), rest = x->dims[last] - width;
    Tensor from = view_slice(x, last, 0, width, 1), to = view_slice(out, last, 0, width, 1);
    TRY(plan_rotation(plan, &from, cos, sin, pairing, false, &to));
    from = view_slice(x, last, width, rest, 1);
    to = view_slice(out, last, width, rest, 1);
    return rest > 0 ? plan_copy(plan, &from, &to) : ACL_SUCCESS;
}

/* Large operands are halved, so that the products stay in the cache and the workspace small. */
enum { PIECE_ELEMENTS = 1 << 19, MOST_HALVINGS = 9 };

static Status plan_piece(Plan *plan, const Tensor *matrix, Tensor operands[ROTARY_OPERANDS],
                         int halvings) {
    const Tensor *x = &operands[ROTARY_X];
    int axis = 0;
    for (int i = 1; i < x->rank - 1; i++) {
        axis = x->dims[i] > x->dims[axis] ? i : axis;
    }
    int64_t length = x->rank > 1 ? x->dims[axis] : 1;
    if (tensor_count(x) > PIECE_ELEMENTS && length > 1 && halvings < MOST_HALVINGS) {
        for (int64_t first = 0, count = length / 2; first < length;
             first += count, count = length - first) {
            Tensor half[ROTARY_OPERANDS];
            for (int i = 0; i < ROTARY_OPERANDS; i++) {
                half[i] = view_slice(&operands[i], axis, first, count, 1);
            }
            TRY(plan_piece(plan, matrix, half, halvings + 1));
        }
        return ACL_SUCCESS;
    }
    Tensor turned = TEMPORARY, straight = TEMPORARY;
    TRY(plan_matmul_adding(plan, x, matrix, (Addend){NULL, REAL(1), REAL(0)}, &turned));
    TRY(MAP_AS(plan, mul, x->dtype, &turned, &turned, &operands[ROTARY_SIN]));
    TRY(MAP_AS(plan, mul, x->dtype, &straight, x, &operands[ROTARY_COS]));
    return MAP(plan, add, &operands[ROTARY_OUT], &straight, &turned);
}

static Status plan_by_matrix(Plan *plan, const RotaryPositionEmbeddingArguments *args) {
    const Tensor *x = args->x;
    TRY(check_rotation(x, args->cos, args->sin));
    TRY(require_shape(args->rotate, SHAPE(x->dims[x->rank - 1], x->dims[x->rank - 1])));
    TRY(plan_output(plan, args->out, x->dtype, &x->shape));
    Tensor matrix;
    TRY(stage_input(plan, args->rotate, x->dtype, &matrix));
    Tensor operands[] = {*args->out, *x, view_expand(args->cos, &x->shape),
                         view_expand(args->sin, &x->shape)};
    return plan_piece(plan, &matrix, operands, 0);
}

Status plan_rotary_position_embedding(Plan *plan, const RotaryPositionEmbeddingArguments *args) {
    TRY(require_mode(args->mode));
    return args->rotate != NULL ? plan_by_matrix(plan, args)
                                : plan_rotation(plan, args->x, args->cos, args->sin,
                                                (Pairing)args->mode, false, args->out);
}

Status plan_interleave_rope(Plan *plan, const InterleaveRopeArguments *args) {
    return plan_rotation(plan, args->x, args->cos, args->sin, PAIR_NEIGHBOURS_TO_HALVES, false,
                         args->out);
}

/* The first (0) or the second (1) of each pair. */
static Tensor view_of_pairs(const Tensor *x, int64_t mode, int member) {
    int64_t pairs = x->dims[x->rank - 1] / 2;
    return mode == PAIR_NEIGHBOURS ? view_slice(x, x->rank - 1, member, pairs, 2)
                                   : view_slice(x, x->rank - 1, member * pairs, pairs, 1);
}

static Status plan_turned(Plan *plan, const Tensor *x, int64_t mode, Tensor *turned) {
    TRY(plan_temporary(plan, turned, x->dtype, &x->shape));
    Tensor a = view_of_pairs(x, mode, 0), b = view_of_pairs(x, mode, 1);
    Tensor to_a = view_of_pairs(turned, mode, 0), to_b = view_of_pairs(turned, mode, 1);
    TRY(MAP(plan, neg, &to_a, &b));
    return plan_copy(plan, &a, &to_b);
}

/* dy * factor, summed over the axes along which the table is broadcast. */
static Status plan_table_gradient(Plan *plan, const Tensor *dy, const Tensor *factor,
                                  const Tensor *table, Tensor *gradient) {
    if (gradient == NULL) {
        return ACL_SUCCESS;
    }
    TRY(plan_output(plan, gradient, table->dtype, &table->shape));
    if (factor == NULL) {
        return plan_copy(plan, REAL(0), gradient);
    }
    Tensor sums = *gradient, products = TEMPORARY;
    while (sums.rank < dy->rank) {
        sums = view_unsqueeze(&sums, 0);
    }
    unsigned axes = 0;
    for (int axis = 0; axis < dy->rank; axis++) {
        axes |= sums.dims[axis] != dy->dims[axis] ? AXIS(axis) : 0;
    }
    TRY(MAP_AS(plan, mul, DT_F32, &products, dy, factor));
    return plan_sum_axes(plan, &products, axes, true, &sums);
}

Status plan_rotary_position_embedding_grad(Plan *plan,
                                           const RotaryPositionEmbeddingGradArguments *args) {
    const Tensor *dy = args->dy;
    const Tensor *x = args->x;
    TRY(require_mode(args->mode));
    TRY(plan_rotation(plan, dy, args->cos, args->sin, (Pairing)args->mode, true, args->dx_out));
    Tensor turned;
    if (x != NULL) {
        TRY(require_shape(x, &dy->shape));
        TRY(plan_turned(plan, x, args->mode, &turned));
    }
    TRY(plan_table_gradient(plan, dy, x, args->cos, args->dcos_out));
    return plan_table_gradient(plan, dy, x != NULL ? &turned : NULL, args->sin, args->dsin_out);
}
