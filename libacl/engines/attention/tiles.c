#include "engines/attention/tiles.h"

#include "engines/attention/few_kernels.h"

enum { WIDEST_PANEL = 64 };

float *take_rows(Room *room, int64_t rows, int64_t width) {
    float *taken = (float *)room->next;
    room->next += (uintptr_t)(rows * padded(width)) * sizeof(float);
    return taken;
}

void *take_gemm_scratch(Room *room, const Problem *problem) {
    int64_t size = max_i64(max_i64(problem->key_size, problem->value_size), TILE_KEYS);
    return take_rows(room, 1, gemm_scratch_bytes(TILE_KEYS, size, size) / (int64_t)sizeof(float));
}

float *take_factor(Room *room, int64_t head_size) {
    return take_rows(room, TILE_KEYS, round_up(head_size, WIDEST_PANEL));
}

static Matrix moved(Matrix matrix, int64_t row, int64_t column) {
    int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
    matrix.data = (void *)((uintptr_t)matrix.data + (uintptr_t)(offset * dtype_size(matrix.dtype)));
    return matrix;
}

static Matrix head_matrix(const Site *site, const Heads *heads, int64_t head, int64_t row) {
    Place place = heads->place;
    place.offset += (site->batch * heads->batch + head * heads->head + row * heads->row) *
                    dtype_size(heads->dtype);
    return (Matrix){work_data(site->work, place), heads->dtype, heads->row, heads->column, NULL};
}

Matrix query_matrix(const Site *site, const Heads *heads, int64_t row) {
    return head_matrix(site, heads, site->head, row);
}

Matrix key_matrix(const Site *site, const Heads *heads, int64_t row) {
    int64_t group = site->problem->heads / site->problem->key_heads;
    return head_matrix(site, heads, site->head / group, row);
}

static void pack(Matrix from, const Panels *to) {
    GEMM_KERNELS()->by_dtype[from.dtype].pack(to, from.data, from.row_stride, from.column_stride);
}

FloatRows copy_rows(Matrix from, int64_t rows, int64_t width, float *room) {
    pack(from, &(Panels){room, rows, width, padded(width)});
    return (FloatRows){room, padded(width), width};
}

/* A product of no depth is its addend, in the result's type and strides. */
void write_rows(const Site *site, Matrix to, Matrix from, int64_t rows, int64_t width) {
    gemm(&(Product){rows, width, 0, from, from, from, to, 0, 1}, site->gemm_scratch);
}

Factor factor_of(Matrix matrix, int64_t rows, int64_t columns, float *room) {
    return (Factor){matrix, {room, rows, columns, GEMM_KERNELS()->panel_width}, false};
}

/* Narrows the tile to its columns [first, end), or a few before, so as to begin with a panel. */
static bool narrow(Tile *tile, int64_t first, int64_t end) {
    ScoreTile *scores = &tile->scores;
    first = max_i64(first, 0);
    end = min_i64(end, scores->columns);
    if (first >= end) {
        return false;
    }
    first -= first % GEMM_KERNELS()->panel_width;
    tile->key += first;
    scores->columns = end - first;
    scores->first -= first;
    scores->end -= first;
    scores->bit += first;
    scores->mask = scores->mask != NULL ? scores->mask + first : NULL;
    return true;
}

static Matrix tile_shift(const Site *site, const Tile *tile) {
    return moved(query_matrix(site, &site->problem->shift, tile->query), 0,
                 tile->block + tile->key);
}

static bool narrow_by_bias(const Site *site, Tile *tile) {
    const Problem *p = site->problem;
    if (!p->shift_is_bias || p->shift.dtype == DT_NONE || p->shift.column != 1) {
        return true;
    }
    Matrix bias = tile_shift(site, tile);
    int64_t first, end;
    ATTENTION_KERNELS()->unhidden_span(&tile->scores, bias.dtype, bias.data, bias.row_stride,
                                       &first, &end);
    return narrow(tile, first, end);
}

bool find_tile(const Site *site, int64_t query, int64_t block, float *scores, Tile *tile) {
    const Problem *p = site->problem;
    int64_t row = (site->batch * p->heads + site->head) * p->queries + query;
    *tile = (Tile){.query = query, .block = block};
    ScoreTile *own = &tile->scores;
    *own = (ScoreTile){.rows = min_i64(TILE_QUERIES, p->queries - query),
                       .columns = min_i64(TILE_KEYS, p->keys - block),
                       .scores = scores,
                       .first = p->first + query * p->slope - block,
                       .end = p->end + query * p->slope - block,
                       .slope = p->slope,
                       .keep = p->keep_bytes > 0 ? work_data(site->work, p->keep) : NULL,
                       .keep_bytes = p->keep_bytes,
                       .bit = p->first_bit + row * p->keys + block,
                       .bit_row = p->keys,
                       .keep_scale = p->keep_scale};
    if (p->mask.dtype != DT_NONE) {
        own->mask = moved(query_matrix(site, &p->mask, query), 0, block).data;
        own->mask_row = p->mask.row;
    }
    int64_t first = own->first, end = own->end + (own->rows - 1) * own->slope;
    if (!narrow(tile, first, end) || !narrow_by_bias(site, tile)) {
        return false;
    }
    if (own->mask == NULL) {
        return true;
    }
    ATTENTION_KERNELS()->unmasked_span(own, &first, &end);
    return narrow(tile, first, end);
}

/* result = a @ a part of the factor, which begins with a panel. The addend is `to` or null. */
static void multiply(const Site *site, int64_t rows, Matrix a, Factor *factor, Rectangle part,
                     GemmResult result) {
    const Matrix *whole = &factor->matrix;
    bool by_rows = whole->column_stride == 1;
    if (site->problem->queries <= FEW_QUERIES && (by_rows || whole->row_stride == 1)) {
        const FewKernels *kernels = FEW_KERNELS(whole->dtype);
        FewProduct product = {.rows = rows,
                              .columns = part.columns,
                              .depth = part.rows,
                              .a = a.data,
                              .b = moved(*whole, part.row, part.column).data,
                              .a_row = a.row_stride,
                              .b_stride = by_rows ? whole->row_stride : whole->column_stride,
                              .result = result};
        (by_rows ? kernels->by_rows : kernels->by_columns)(&product);
        return;
    }
    const Panels *panels = &factor->panels;
    if (!factor->is_packed) {
        pack(factor->matrix, panels);
        factor->is_packed = true;
    }
    /* Some rows of several panels are not themselves panels. */
    int64_t step = part.rows == panels->rows ? part.columns : panels->width;
    for (int64_t at = 0; at < part.columns; at += step) {
        Panels b = {panels_at(panels, part.row, part.column + at), part.rows,
                    min_i64(step, part.columns - at), panels->width};
        GemmResult own = result;
        own.to += at;
        own.addend = result.addend != NULL ? own.to : NULL;
        GEMM_KERNELS()->multiply(rows, (Floats){a.data, a.row_stride, 1}, &b, &own);
    }
}

void multiply_across(const Site *site, const Tile *tile, const FloatRows *a, Factor *transposed,
                     GemmResult result) {
    multiply(site, tile->scores.rows, float_matrix(a->data, a->stride), transposed,
             (Rectangle){0, tile->key, a->width, tile->scores.columns}, result);
}

void compute_scores(const Site *site, const Tile *tile, const FloatRows *queries, Factor *keys) {
    const Problem *problem = site->problem;
    const ScoreTile *own = &tile->scores;
    float shift_scale = problem->shift_is_bias ? 1 : problem->scale;
    GemmResult result = {own->scores, NULL, TILE_KEYS, TILE_KEYS, problem->scale, shift_scale};
    if (problem->shift.dtype != DT_NONE) {
        pack(tile_shift(site, tile), &(Panels){own->scores, own->rows, own->columns, TILE_KEYS});
        result.addend = own->scores;
    }
    multiply_across(site, tile, queries, keys, result);
}

void accumulate(const Site *site, const Tile *tile, float alpha, float *weights, Factor *factor,
                const FloatRows *to) {
    multiply(site, tile->scores.rows, float_matrix(weights, TILE_KEYS), factor,
             (Rectangle){tile->key, 0, tile->scores.columns, to->width},
             (GemmResult){to->data, to->data, to->stride, to->stride, alpha, 1});
}
