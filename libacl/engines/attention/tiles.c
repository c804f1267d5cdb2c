#include "engines/attention/tiles.h"

#include "engines/attention/decode_kernels.h"

enum { KEYS_AHEAD = 24 };

float *take_rows(BumpAllocator *allocator, int64_t rows, int64_t width) {
    float *taken = (float *)allocator->next;
    allocator->next += (uintptr_t)(rows * padded(width)) * sizeof(float);
    return taken;
}

void *take_gemm_scratch(BumpAllocator *allocator, const Problem *problem) {
    int64_t size = max_i64(max_i64(problem->key_size, problem->value_size), TILE_KEYS);
    return take_rows(allocator, 1,
                     gemm_scratch_bytes(problem->kernel, TILE_KEYS, size, size) /
                         (int64_t)sizeof(float));
}

float *take_kv_block(BumpAllocator *allocator, const Problem *problem, int64_t rows,
                     int64_t columns) {
    return take_rows(allocator, rows, round_up(columns, problem->kernel->tile_columns));
}

static Matrix moved(Matrix matrix, int64_t row, int64_t column) {
    int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
    matrix.data = (void *)((uintptr_t)matrix.data + (uintptr_t)(offset * dtype_size(matrix.dtype)));
    return matrix;
}

static Matrix head_matrix(const HeadContext *context, const Heads *heads, int64_t head,
                          int64_t row) {
    Place place = heads->place;
    place.offset += (context->batch * heads->batch + head * heads->head + row * heads->row) *
                    dtype_size(heads->dtype);
    return (Matrix){work_data(context->work, place), heads->dtype, heads->row, heads->column, NULL};
}

Matrix query_matrix(const HeadContext *context, const Heads *heads, int64_t row) {
    return head_matrix(context, heads, context->head, row);
}

Matrix key_matrix(const HeadContext *context, const Heads *heads, int64_t row) {
    int64_t group = context->problem->heads / context->problem->key_heads;
    return head_matrix(context, heads, context->head / group, row);
}

FloatRows copy_rows(Matrix from, int64_t rows, int64_t width, float *buffer) {
    FLOAT_BLOCK_KERNELS()->convert(&from, 0, 0, &PANELS(buffer, rows, width, padded(width)));
    return (FloatRows){buffer, padded(width), width};
}

FloatRows query_rows(const HeadContext *context, const Heads *heads, int64_t first, int64_t rows,
                     int64_t width, float *buffer) {
    Matrix from = query_matrix(context, heads, first);
    return context->problem->queries > DECODE_QUERIES && matrix_has_rows_of(&from, DT_F32)
               ? (FloatRows){from.data, from.row_stride, width}
               : copy_rows(from, rows, width, buffer);
}

/* A product of no depth is its addend, in the result's type and strides. */
void write_rows(const HeadContext *context, Matrix to, Matrix from, int64_t rows, int64_t width) {
    gemm(&(Product){context->problem->kernel, rows, width, 0, from, from, from, to, 0, 1, false},
         context->gemm_scratch);
}

KvBlock kv_block_of(const Problem *problem, Matrix matrix, int64_t rows, int64_t columns,
                    float *buffer) {
    return (KvBlock){matrix, PANELS(buffer, rows, columns, problem->kernel->tile_columns), false,
                     NULL};
}

/* Narrows the tile to its columns [first, end), or a few before, so as to begin with a panel. */
static bool narrow(const Problem *problem, Tile *tile, int64_t first, int64_t end) {
    ScoreTile *scores = &tile->scores;
    first = max_i64(first, 0);
    end = min_i64(end, scores->columns);
    if (first >= end) {
        return false;
    }
    first -= first % problem->kernel->tile_columns;
    tile->key += first;
    scores->columns = end - first;
    scores->first -= first;
    scores->end -= first;
    scores->least_end -= first;
    scores->bit += first;
    scores->mask = scores->mask != NULL ? scores->mask + first : NULL;
    return true;
}

static Matrix tile_shift(const HeadContext *context, const Tile *tile) {
    return moved(query_matrix(context, &context->problem->shift, tile->query), 0,
                 tile->block + tile->key);
}

static bool narrow_by_bias(const HeadContext *context, Tile *tile) {
    const Problem *p = context->problem;
    if (!p->shift_is_bias || p->shift.dtype == DT_NONE || p->shift.column != 1) {
        return true;
    }
    Matrix bias = tile_shift(context, tile);
    int64_t first, end;
    ATTENTION_KERNELS()->unhidden_span(&tile->scores, bias.dtype, bias.data, bias.row_stride,
                                       &first, &end);
    return narrow(p, tile, first, end);
}

bool find_tile(const HeadContext *context, int64_t query, int64_t rows, int64_t block,
               int64_t count, float *scores, Tile *tile) {
    const Problem *p = context->problem;
    int64_t row = (context->batch * p->heads + context->head) * p->queries + query;
    *tile = (Tile){.query = query, .block = block};
    ScoreTile *own = &tile->scores;
    *own = (ScoreTile){.rows = min_i64(rows, p->queries - query),
                       .columns = count,
                       .scores = scores,
                       .first = p->first + query * p->slope - block,
                       .end = p->end + query * p->slope - block,
                       .slope = p->slope,
                       .least_end = prefix_keys(context) - block,
                       .keep = p->keep_bytes > 0 ? work_data(context->work, p->keep) : NULL,
                       .keep_bytes = p->keep_bytes,
                       .bit = p->first_bit + row * p->keys + block,
                       .bit_row = p->keys,
                       .keep_scale = p->keep_scale};
    if (p->mask.dtype != DT_NONE) {
        own->mask = moved(query_matrix(context, &p->mask, query), 0, block).data;
        own->mask_row = p->mask.row;
    }
    int64_t first = own->first,
            end = max_i64(own->end + (own->rows - 1) * own->slope, own->least_end);
    if (!narrow(p, tile, first, end) || !narrow_by_bias(context, tile)) {
        return false;
    }
    if (own->mask == NULL) {
        return true;
    }
    ATTENTION_KERNELS()->unmasked_span(own, &first, &end);
    return narrow(p, tile, first, end);
}

/* result = a @ a part of `kv`, which begins with a panel. The addend is `to` or null. */
static void multiply(const HeadContext *context, int64_t rows, Matrix a, KvBlock *kv,
                     Rectangle part, GemmResult result) {
    const Matrix *whole = &kv->matrix;
    bool by_rows = whole->column_stride == 1;
    if (context->problem->queries <= DECODE_QUERIES && (by_rows || whole->row_stride == 1)) {
        const DecodeKernels *kernels = DECODE_KERNELS(whole->dtype);
        DecodeProduct product = {.rows = rows,
                                 .columns = part.columns,
                                 .depth = part.rows,
                                 .a = a.data,
                                 .b = moved(*whole, part.row, part.column).data,
                                 .a_row = a.row_stride,
                                 .b_stride = by_rows ? whole->row_stride : whole->column_stride,
                                 .result = result};
        product.ahead = kv->upcoming != NULL
                            ? (int64_t)((uintptr_t)kv->upcoming - (uintptr_t)whole->data)
                            : KEYS_AHEAD * product.b_stride * dtype_size(whole->dtype);
        (by_rows ? kernels->by_rows : kernels->by_columns)(&product);
        return;
    }
    const Microkernel *kernel = context->problem->kernel;
    Panels *panels = &kv->panels;
    if (!kv->is_packed) {
        kernel->pack_b(whole, 0, 0, panels);
        kv->is_packed = true;
    }
    /* Some rows of several panels are not themselves panels. */
    int64_t step = part.rows == panels->rows ? part.columns : panels->width;
    for (int64_t at = 0; at < part.columns; at += step) {
        Panels b = *panels;
        b.data = panels_at(panels, part.row, part.column + at);
        b.rows = part.rows;
        b.columns = min_i64(step, part.columns - at);
        GemmResult own = result;
        own.to += at;
        own.addend = result.addend != NULL ? own.to : NULL;
        microkernel_multiply(kernel, rows, (Strip){a.data, a.row_stride, 1}, &b, &own);
    }
}

void multiply_across(const HeadContext *context, const Tile *tile, const FloatRows *a,
                     KvBlock *transposed, GemmResult result) {
    multiply(context, tile->scores.rows, float_matrix(a->data, a->stride), transposed,
             (Rectangle){0, tile->key, a->width, tile->scores.columns}, result);
}

void compute_scores(const HeadContext *context, const Tile *tile, const FloatRows *queries,
                    KvBlock *keys) {
    const Problem *problem = context->problem;
    const ScoreTile *own = &tile->scores;
    float shift_scale = problem->shift_is_bias ? 1 : problem->scale;
    GemmResult result = {.to = own->scores,
                         .to_row = SCORE_ROW,
                         .addend_row = SCORE_ROW,
                         .alpha = problem->scale,
                         .beta = shift_scale};
    if (problem->shift.dtype != DT_NONE) {
        Matrix shift = tile_shift(context, tile);
        FLOAT_BLOCK_KERNELS()->convert(&shift, 0, 0,
                                       &PANELS(own->scores, own->rows, own->columns, SCORE_ROW));
        result.addend = own->scores;
    }
    multiply_across(context, tile, queries, keys, result);
}

void accumulate(const HeadContext *context, const Tile *tile, float alpha, float *weights,
                KvBlock *kv, const FloatRows *to) {
    multiply(context, tile->scores.rows, float_matrix(weights, SCORE_ROW), kv,
             (Rectangle){tile->key, 0, tile->scores.columns, to->width},
             gemm_result_adding(to->data, to->stride, alpha));
}
