#include "engines/gemm/product.h"

#include "engines/gemm/gemm.h"
#include "engines/gemm/product_wide.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "settings/consistency.h"
#include "settings/settings.h"
#include "tensor/iterator.h"
#include "tensor/layout.h"
#include "tensor/view.h"

enum { C, A, B, ADDEND, OPERANDS };

/* The rectangles that a result may be cut into. */
typedef struct Cutting {
    int64_t batch, rows, columns;
    int64_t row_unit, column_unit; /* which they are multiples of */
    int64_t block_columns;         /* that share a pass over a */
} Cutting;

/* The quickest way to at most `pieces` rectangles. Of two alike, the one with longer rows wins:
 * threads that share rows of c take each other's lines. */
static Partition quickest_cut(const Cutting *whole, int64_t pieces, int64_t *least) {
    Partition best = {0};
    *least = INT64_MAX;
    for (int64_t across = pieces; across >= 1; across--) {
        Partition cut = {.rows = round_up(ceil_div(whole->rows, pieces / across), whole->row_unit),
                         .columns = round_up(ceil_div(whole->columns, across), whole->column_unit)};
        cut.down = ceil_div(whole->rows, cut.rows);
        cut.across = ceil_div(whole->columns, cut.columns);
        /* Packing b costs about as much as 28 rows do, and a pass over a as much as 8 columns. The
         * first pass costs three. */
        int64_t passes = ceil_div(cut.columns, whole->block_columns) + 2;
        int64_t time =
            saturating_mul(min_i64(cut.rows, whole->rows) + 28, cut.columns + 8 * passes);
        time = saturating_mul(time,
                              ceil_div(cut.down * cut.across * whole->batch, settings()->threads));
        if (time <= *least) {
            *least = time;
            best = cut;
        }
    }
    return best;
}

/* Two pieces for each thread, so that one that is held up is helped out; but fewer if that saves
 * more than a `tolerance`th of the time. */
static Partition partition_of(const Cutting *whole, int64_t tolerance) {
    int64_t threads = settings()->threads, fine_time, coarse_time;
    if (threads == 1 || whole->batch >= 4 * threads) {
        return quickest_cut(whole, 1, &fine_time);
    }
    Partition fine = quickest_cut(whole, 2 * threads, &fine_time);
    Partition coarse = quickest_cut(whole, whole->batch % threads == 0 ? 1 : threads, &coarse_time);
    return fine_time - coarse_time > coarse_time / tolerance ? coarse : fine;
}

Partition partition_product(const Microkernel *kernel, int64_t batch, int64_t rows,
                            int64_t columns) {
    Cutting whole = {
        batch, rows, columns, kernel->tile_rows, kernel->tile_columns, gemm_block_columns()};
    return partition_of(&whole, 250);
}

static Partition partition_skinny(int64_t batch, int64_t rows, int64_t columns) {
    return partition_of(&(Cutting){batch, rows, columns, rows, GEMM_ALIGNMENT, columns}, 1);
}

/* The slices of a rectangle are the items of the loop. A thread multiplies those that it is given
 * as one, and is given fewer as its work runs out. So a thread that is ahead can take the last of
 * another's. */
typedef struct Slicing {
    int64_t count, length;
    bool cuts_rows;
} Slicing;

/* Each doubling of the slices makes one more piece, and those may take a hundredth of the time. A
 * piece reads a again, which costs about as much as 2 columns, or 4 if it is converted; or else
 * packs b again, which costs 10 rows. With few rows, starting one costs more than that. */
static Slicing slicing_of(const Product *product, const Partition *partition, int64_t batch) {
    enum { MOST_DOUBLINGS = 4, LEAST_TILES = 3 };
    int64_t by_rows = partition->rows / 10;
    int64_t by_columns = partition->columns / (matrix_has_rows_of(&product->a, DT_F32) ? 2 : 4);
    bool cuts_rows = by_rows > by_columns;
    int64_t length = cuts_rows ? partition->rows : partition->columns;
    int64_t unit = cuts_rows ? product->kernel->tile_rows : product->kernel->tile_columns;
    int64_t doublings = min_i64(max_i64(by_rows, by_columns) / 100, MOST_DOUBLINGS);
    int64_t threads = settings()->threads;
    if (threads == 1 || batch >= 4 * threads || doublings < 2 || product->rows <= MAX_TURNED_ROWS) {
        return (Slicing){1, length, cuts_rows};
    }
    int64_t slice = max_i64(round_up(length >> doublings, unit), LEAST_TILES * unit);
    return (Slicing){ceil_div(length, slice), slice, cuts_rows};
}

/* Slices `first` to `end` of a rectangle. At the edge of c it may be empty. */
static Rectangle slices_of(const Slicing *slicing, Rectangle whole, int64_t first, int64_t end) {
    int64_t *start = slicing->cuts_rows ? &whole.row : &whole.column;
    int64_t *length = slicing->cuts_rows ? &whole.rows : &whole.columns;
    *start += first * slicing->length;
    *length = min_i64(*length, end * slicing->length) - first * slicing->length;
    return whole;
}

typedef struct ProductLoop {
    Product product;
    Place places[OPERANDS];
    Partition partition;
    Slicing slicing;
    Iterator batches;
    Quantized quantized; /* if b is */
    Place scales, offsets;
    bool is_quantized;
} ProductLoop;

static Status run_product(const void *parameters, const Work *work) {
    const ProductLoop *loop = parameters;
    const Partition *partition = &loop->partition;
    Product product = loop->product;
    Matrix *matrices[OPERANDS] = {&product.c, &product.a, &product.b, &product.addend};
    const int64_t slices = loop->slicing.count;
    for (int64_t item = work->begin / slices; item * slices < work->end; item++) {
        Cursor cursor;
        cursor_seek(&cursor, &loop->batches, item / (partition->down * partition->across));
        for (int i = 0; i < loop->batches.operands; i++) {
            matrices[i]->data = (char *)work_data(work, loop->places[i]) + cursor.offsets[i];
        }
        Quantized quantized;
        if (loop->is_quantized) {
            quantized = loop->quantized;
            quantized.values = product.b.data;
            quantized.scales.data = work_data(work, loop->scales);
            quantized.offsets.data = work_data(work, loop->offsets);
            product.b.data = &quantized;
        }
        Rectangle part = {.row = item / partition->across % partition->down * partition->rows,
                          .column = item % partition->across * partition->columns};
        part.rows = min_i64(partition->rows, product.rows - part.row);
        part.columns = min_i64(partition->columns, product.columns - part.column);
        part = slices_of(&loop->slicing, part, max_i64(work->begin - item * slices, 0),
                         min_i64(work->end - item * slices, slices));
        if (part.rows > 0 && part.columns > 0) {
            gemm_rectangle(&product, part, work->scratch);
        }
    }
    return ACL_SUCCESS;
}

/* An axis of one element counts as contiguous, unless the other axis is. */
static Matrix matrix_of(const Tensor *tensor) {
    int row = tensor->rank - 2, column = row + 1;
    Matrix matrix = {NULL, tensor->dtype, tensor->strides[row], tensor->strides[column], NULL};
    if (tensor->dims[column] == 1) {
        matrix.column_stride = 1;
    } else if (tensor->dims[row] == 1 && matrix.column_stride != 1) {
        matrix.row_stride = 1;
    }
    return matrix;
}

/* Where every matrix of the batch meets the same b, their rows are those of one taller matrix. */
static void merge_batch_into_rows(Tensor *operands, int count) {
    int rank = operands[C].rank;
    int64_t rows = shape_product(&operands[C].shape, 0, rank - 1);
    Tensor merged[OPERANDS];
    for (int i = 0; i < count; i++) {
        const Tensor *operand = &operands[i];
        Tensor distinct = *operand;
        for (int axis = 0; i == B && axis < rank - 2; axis++) {
            distinct.dims[axis] = distinct.strides[axis] == 0 ? 1 : distinct.dims[axis];
        }
        Shape shape = {2, {i == B ? operand->dims[rank - 2] : rows, operand->dims[rank - 1]}};
        if (shape_count(&shape) != tensor_count(&distinct) ||
            !view_reshape(&distinct, &shape, &merged[i])) {
            return;
        }
    }
    for (int i = 0; i < count; i++) {
        operands[i] = merged[i];
    }
}

static bool is_better_transposed(const Product *product) {
    Product other = product_transposed(product);
    if (product->columns <= 4 && product->rows > product->columns && product_is_skinny(&other)) {
        return true;
    }
    return !product_is_skinny(product) && product->c.column_stride != 1 &&
           product->c.row_stride == 1;
}

static Product product_of(const Tensor *operands, int count, float alpha, float beta) {
    int rank = operands[C].rank;
    return (Product){.rows = operands[C].dims[rank - 2],
                     .columns = operands[C].dims[rank - 1],
                     .depth = operands[A].dims[rank - 1],
                     .a = matrix_of(&operands[A]),
                     .b = matrix_of(&operands[B]),
                     .addend = count > ADDEND ? matrix_of(&operands[ADDEND]) : (Matrix){0},
                     .c = matrix_of(&operands[C]),
                     .alpha = alpha,
                     .beta = beta};
}

static Status choose_for_floats(Product *product) {
    return choose_microkernel(product->a.dtype, product->b.dtype, DT_F32, &product->kernel);
}

/* Completes a loop that has its product, and appends it. */
static Status plan_loop(Plan *plan, ProductLoop *loop, Tensor *operands, int count) {
    const Product *product = &loop->product;
    Tensor batches[OPERANDS];
    const Tensor *pointers[OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        batches[i] = operands[i];
        batches[i].rank -= 2;
        pointers[i] = &batches[i];
        loop->places[i] = operands[i].place;
    }
    iterator_init(&loop->batches, &batches[C].shape, pointers, count, ORDER_ROW_MAJOR);
    Product planned = *product;
    planned.b.data = loop->is_quantized ? &loop->quantized : NULL;
    /* With no panels to fill, even a narrow result is shared evenly. */
    bool is_skinny = product_is_skinny(&planned);
    int64_t batch = loop->batches.count;
    Partition partition = loop->partition =
        is_skinny ? partition_skinny(batch, product->rows, product->columns)
                  : partition_product(product->kernel, batch, product->rows, product->columns);
    int64_t rows = min_i64(partition.rows, product->rows);
    int64_t columns = min_i64(partition.columns, product->columns);
    int64_t scratch_bytes = (is_skinny ? gemm_skinny_scratch_bytes : gemm_scratch_bytes)(
        product->kernel, rows, columns, product->depth);
    loop->slicing = slicing_of(&planned, &partition, batch);
    int64_t slices = loop->slicing.count;
    return STEP(plan, run_product, *loop, batch * partition.down * partition.across * slices,
                product_cost(rows, columns, product->depth) / slices, WRITES(&operands[C]),
                READS(&operands[A]), READS(&operands[B]),
                READS(count > ADDEND ? &operands[ADDEND] : NULL), READS(loop->scales),
                READS(loop->offsets), PER_THREAD(scratch_bytes));
}

static Status plan_float_product(Plan *plan, Tensor *operands, int count, float alpha, float beta) {
    merge_batch_into_rows(operands, count);
    ProductLoop loop = {.product = product_of(operands, count, alpha, beta)};
    loop.product.is_always_packed = strong_consistency;
    TRY(choose_for_floats(&loop.product));
    if (is_better_transposed(&loop.product)) {
        loop.product = product_transposed(&loop.product);
        Tensor a = operands[A];
        operands[A] = operands[B];
        operands[B] = a;
    }
    return plan_loop(plan, &loop, operands, count);
}

static GroupValues group_values_of(const Tensor *tensor) {
    return (GroupValues){NULL, tensor->dtype, tensor->strides[0], tensor->strides[1]};
}

Status plan_quantized_product(Plan *plan, const Tensor *a, const Weights *b, const Tensor *addend,
                              const Tensor *out) {
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    const Tensor *values = b->values;
    Tensor operands[OPERANDS] = {*out, *a, *values};
    if (addend != NULL) {
        operands[ADDEND] = view_expand(addend, &out->shape);
    }
    int count = addend != NULL ? OPERANDS : ADDEND;
    ProductLoop loop = {.product = product_of(operands, count, 1, 1),
                        .quantized = {.dtype = values->dtype,
                                      .row_stride = layout_value_stride(values, 0),
                                      .column_stride = layout_value_stride(values, 1),
                                      .group_rows = b->group_rows,
                                      .scales = group_values_of(b->scales),
                                      .has_offsets = b->offsets != NULL},
                        .scales = b->scales->place,
                        .is_quantized = true};
    TRY(choose_for_floats(&loop.product));
    if (b->offsets != NULL) {
        loop.quantized.offsets = group_values_of(b->offsets);
        loop.offsets = b->offsets->place;
    }
    return plan_loop(plan, &loop, operands, count);
}

/* With the batch axes of `out`, and its own last two. */
static Tensor expand_batch(const Tensor *tensor, const Tensor *out) {
    Shape shape = out->shape;
    shape.dims[shape.rank - 2] = tensor->dims[tensor->rank - 2];
    shape.dims[shape.rank - 1] = tensor->dims[tensor->rank - 1];
    return view_expand(tensor, &shape);
}

static Status stage_wide(Plan *plan, const Tensor *tensor, const Tensor *out, DType dtype,
                         Tensor *staged) {
    bool is_shared = shape_product(&tensor->shape, 0, tensor->rank - 2) == 1;
    Tensor whole = is_shared ? *tensor : expand_batch(tensor, out);
    TRY(stage_input(plan, &whole, dtype, staged));
    tensor_set_shape(staged, SHAPE(shape_product(&whole.shape, 0, whole.rank - 2),
                                   whole.dims[whole.rank - 2], whole.dims[whole.rank - 1]));
    return ACL_SUCCESS;
}

/* Of contiguous complex64 matrices, the float32 ones whose rows have both parts of `count`
 * numbers. */
static Tensor parts_in_rows(const Tensor *tensor, int64_t rows, int64_t count) {
    Tensor parts = *tensor;
    parts.dtype = DT_F32;
    tensor_set_shape(&parts, SHAPE(tensor->dims[0], rows, 2 * count));
    return parts;
}

/* As plan_wide_product, by a real product in which each row of b is followed by i times itself. */
static Status plan_complex64_product(Plan *plan, const Tensor *a, const Tensor *b,
                                     const Tensor *out) {
    int64_t rows = a->dims[1], depth = a->dims[2], columns = b->dims[2];
    Tensor doubled;
    TRY(plan_temporary(plan, &doubled, DT_C64, SHAPE(b->dims[0], depth, 2, columns)));
    Tensor same = view_select(&doubled, 2, 0), turned = view_select(&doubled, 2, 1);
    Tensor from[] = {view_complex_part(b, 0), view_complex_part(b, 1)};
    Tensor to[] = {view_complex_part(&turned, 0), view_complex_part(&turned, 1)};
    TRY(plan_copy(plan, b, &same));
    TRY(MAP(plan, mul, &to[0], &from[1], REAL(-1)));
    TRY(plan_copy(plan, &from[0], &to[1]));
    Tensor left = parts_in_rows(a, rows, depth),
           right = parts_in_rows(&doubled, 2 * depth, columns);
    Tensor sums = parts_in_rows(out, rows, columns);
    Tensor operands[OPERANDS] = {sums, expand_batch(&left, &sums), expand_batch(&right, &sums)};
    return plan_float_product(plan, operands, ADDEND, 1, 0);
}

static Tensor transposed(const Tensor *matrices) {
    return view_transpose(matrices, matrices->rank - 2, matrices->rank - 1);
}

static Status plan_other_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *addend,
                                 const Scalar *alpha, const Scalar *beta, Tensor *out) {
    static const DType widest[] = {DT_I64, DT_I64, DT_F64, DT_C128};
    bool is_narrow =
        a->dtype == DT_C64 && b->dtype == DT_C64 && out->dtype == DT_C64 && tensor_count(a) > 0;
    DType dtype = is_narrow ? DT_C64 : widest[dtype_category(a->dtype)];
    Tensor left, right, sums, flat;
    TRY(plan_temporary(plan, &sums, dtype, &out->shape));
    /* A row times contiguous columns is taken as its transpose, which needs no copy of b. */
    bool turns = dtype == DT_F64 && a->dims[a->rank - 2] == 1 && b->strides[b->rank - 2] == 1 &&
                 b->strides[b->rank - 1] > 1 && !strong_consistency;
    Tensor first = turns ? transposed(b) : *a;
    Tensor second = turns ? transposed(a) : *b;
    Tensor result = turns ? transposed(&sums) : sums;
    TRY(stage_wide(plan, &first, out, dtype, &left));
    TRY(stage_wide(plan, &second, out, dtype, &right));
    TRY(stage_wide(plan, &result, out, dtype, &flat));
    TRY((is_narrow ? plan_complex64_product : plan_wide_product)(plan, &left, &right, &flat));
    if (!scalar_equals(alpha, 1)) {
        TRY(MAP_AS(plan, mul, dtype, &sums, &sums, alpha));
    }
    return addend != NULL ? MAP_AS(plan, add_scaled, dtype, out, &sums, addend, beta)
                          : plan_copy(plan, &sums, out);
}

static bool is_simd_type(DType dtype) {
    return dtype == DT_F32 || dtype_is_half(dtype);
}

Status plan_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *addend,
                    const Scalar *alpha, const Scalar *beta, Tensor *out) {
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    if (addend != NULL && scalar_equals(beta, 0)) {
        addend = NULL;
    }
    if (!is_simd_type(a->dtype) || !is_simd_type(b->dtype) || !is_simd_type(out->dtype) ||
        (addend != NULL && !is_simd_type(addend->dtype))) {
        return plan_other_product(plan, a, b, addend, alpha, beta, out);
    }
    Tensor operands[OPERANDS] = {*out, expand_batch(a, out), expand_batch(b, out)};
    if (addend != NULL) {
        operands[ADDEND] = view_expand(addend, &out->shape);
    }
    return plan_float_product(plan, operands, addend != NULL ? OPERANDS : ADDEND,
                              (float)alpha->value.real, (float)beta->value.real);
}
