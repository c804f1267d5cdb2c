#include "ops/sparse_attention/scoring.h"

#include "engines/attention/row_kernels.h"
#include "engines/gemm/product.h"
#include "engines/map/copy.h"
#include "engines/reduce/reduce.h"
#include "ops/sparse_attention/kernels.h"

enum { WANTED_SHARE_ITEMS = 8, LEAST_SHARE_GROUPS = 16, ROWS_AHEAD = 3, LINE_BYTES = 64 };

/* Conversions write whole vectors, from any column. */
static int64_t gathered_stride(int64_t size) {
    return padded(size) + GEMM_ALIGNMENT;
}

Scorer take_scorer(BumpAllocator *allocator, const Scoring *scoring, const Work *work) {
    Scorer scorer = {.scoring = scoring, .work = work};
    int64_t rows = scoring->selection.group_rows, widest = scoring->values.size;
    scorer.scores = take_rows(allocator, rows, KEY_TILE);
    for (int part = 0; part < SCORE_PARTS; part++) {
        int64_t size = scoring->keys[part].size;
        scorer.gathered[part] = take_rows(allocator, KEY_TILE, gathered_stride(size));
        widest = max_i64(widest, size);
    }
    scorer.spare = take_rows(allocator, KEY_TILE, gathered_stride(widest));
    rows = max_i64(rows, KEY_TILE);
    int64_t bytes =
        gemm_scratch_bytes(scoring->kernel, rows, max_i64(widest, KEY_TILE), max_i64(widest, rows));
    scorer.gemm = take_rows(allocator, 1, bytes / (int64_t)sizeof(float));
    return scorer;
}

int64_t group_cost(const Scoring *s) {
    return product_cost(s->selection.group_rows, max_i64(most_keys_met(&s->selection), 1),
                        s->keys[PLAIN_PART].size + s->keys[ROTARY_PART].size + s->values.size);
}

static void dequantize_row(const Work *work, const Source *source, Matrix from, Heads scales,
                           float *to) {
    float zero = 0;
    for (int64_t at = 0; at < source->size; at += source->run) {
        const void *stored = work_data(work, heads_at(scales, 0, 0, 0, at / source->run).place);
        float scale = (float)scalar_read(stored, scales.dtype).value.real;
        Matrix run = {(char *)from.data + at, DT_I8, from.row_stride, 1, NULL};
        ROW_KERNELS()->dequantize(1, &run, &(Matrix){&scale, DT_F32, 0, 0, NULL},
                                  &(Matrix){&zero, DT_F32, 0, 0, NULL},
                                  &(FloatRows){to + at, 0, source->run});
    }
}

static Heads key_row(const Heads *heads, int64_t head, RowPlace at) {
    return heads_at(*heads, at.member, head, at.row, 0);
}

static void prefetch_row(const Work *work, const Source *source, int64_t head, RowPlace at) {
    const char *row = work_data(work, key_row(&source->data, head, at).place);
    int64_t bytes = source->data.column == 1 ? source->size * dtype_size(source->data.dtype) : 0;
    for (int64_t line = 0; line < bytes; line += LINE_BYTES) {
        __builtin_prefetch(row + line);
    }
}

/* In place, or else as float32 in `buffer`. */
static Matrix fetch_rows(const Work *work, const Source *source, int64_t head, const KeyTile *tile,
                         float *buffer) {
    if (tile->is_run && source->run == 0) {
        return matrix_from(work, key_row(&source->data, head, tile->places[0]));
    }
    int64_t stride = gathered_stride(source->size);
    for (int64_t i = 0; i < tile->count; i++) {
        if (i + ROWS_AHEAD < tile->count) {
            prefetch_row(work, source, head, tile->places[i + ROWS_AHEAD]);
        }
        Matrix row = matrix_from(work, key_row(&source->data, head, tile->places[i]));
        if (source->run > 0) {
            dequantize_row(work, source, row, key_row(&source->scales, head, tile->places[i]),
                           buffer + i * stride);
        } else {
            FLOAT_BLOCK_KERNELS()->convert(&row, 0, 0,
                                           &PANELS(buffer + i * stride, 1, source->size, stride));
        }
    }
    return float_matrix(buffer, stride);
}

static void read_rows(Heads first, int64_t rows, int64_t size) {
    if (size > 0) {
        trail_read_view(&(Tensor){.dtype = first.dtype,
                                  .shape = *SHAPE(rows, size),
                                  .strides = {first.row, first.column},
                                  .place = first.place});
    }
}

static void follow_tile(const Source *source, int64_t head, const KeyTile *tile) {
    int64_t rows = tile->is_run ? tile->count : 1;
    for (int64_t i = 0; i < tile->count && source->size > 0; i += rows) {
        read_rows(key_row(&source->data, head, tile->places[i]), rows, source->size);
        if (source->run > 0) {
            read_rows(key_row(&source->scales, head, tile->places[i]), rows,
                      ceil_div(source->size, source->run));
        }
    }
}

static void follow_table(const Side *keys, const QueryGroup *group, const KeyTile *tile) {
    for (int64_t i = 0, last = -1; i < tile->count && keys->packing == PACKING_PAGED; i++) {
        int64_t column = tile->keys[i] / keys->rows;
        if (column != last) {
            read_rows(heads_at(keys->table, 0, 0, group->sequence, column), 1, 1);
        }
        last = column;
    }
}

static Status follow_group(const Scoring *s, const Work *work, QueryGroup *group) {
    for (int part = 0; part < SCORE_PARTS && s->keys[part].size > 0; part++) {
        Heads first = key_row(&s->queries[part], group->head, group->at);
        first.row = group->spans_tokens ? first.row : first.head;
        read_rows(first, group->rows, s->keys[part].size);
    }
    for (KeyTile tile;;) {
        TRY(next_tile(&s->selection, work, group, &tile));
        if (tile.count == 0) {
            return ACL_SUCCESS;
        }
        follow_table(&s->selection.keys, group, &tile);
        follow_tile(&s->keys[PLAIN_PART], group->key_head, &tile);
        follow_tile(&s->keys[ROTARY_PART], group->key_head, &tile);
        follow_tile(&s->values, group->key_head, &tile);
    }
}

Status follow_scoring(const void *parameters, const Work *work) {
    const Scoring *s = parameters;
    for (int64_t item = 0, count = count_groups(&s->selection); item < count; item++) {
        QueryGroup group;
        TRY(find_item_group(&s->selection, work, item, &group) ? follow_group(s, work, &group)
                                                               : ACL_SUCCESS);
    }
    return ACL_SUCCESS;
}

void multiply_rows(const Scorer *scorer, const int64_t shape[3], float alpha, Matrix a, Matrix b,
                   float beta, Matrix c) {
    gemm(&(Product){scorer->scoring->kernel, shape[0], shape[1], shape[2], a, b, c, c, alpha, beta,
                    false},
         scorer->gemm);
}

void score_tile(Scorer *scorer, const QueryGroup *group, const KeyTile *tile) {
    const Scoring *s = scorer->scoring;
    for (int part = 0; part < SCORE_PARTS && s->keys[part].size > 0; part++) {
        scorer->keys[part] =
            fetch_rows(scorer->work, &s->keys[part], group->key_head, tile, scorer->gathered[part]);
        Matrix keys = scorer->keys[part], scores = float_matrix(scorer->scores, KEY_TILE);
        Matrix queries = group_matrix(scorer->work, &s->queries[part], group);
        int64_t size = s->keys[part].size;
        float beta = part == PLAIN_PART ? 0 : 1;
        /* The right side is packed, so it should be the smaller, if it fills a panel. */
        if (group->rows >= s->kernel->tile_columns && 2 * group->rows <= tile->count &&
            matrix_has_rows_of(&keys, DT_F32)) {
            multiply_rows(scorer, (int64_t[]){tile->count, group->rows, size}, s->scale, keys,
                          matrix_transposed(queries), beta, matrix_transposed(scores));
        } else {
            multiply_rows(scorer, (int64_t[]){group->rows, tile->count, size}, s->scale, queries,
                          matrix_transposed(keys), beta, scores);
        }
    }
}

Matrix fetch_values_alone(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile) {
    return fetch_rows(scorer->work, &scorer->scoring->values, group->key_head, tile, scorer->spare);
}

Matrix fetch_values(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile) {
    const Source *keys = &scorer->scoring->keys[PLAIN_PART], *values = &scorer->scoring->values;
    const Heads *k = &keys->data, *v = &values->data;
    /* In latent attention the values are the keys. */
    if (work_data(scorer->work, k->place) == work_data(scorer->work, v->place) &&
        values->size <= keys->size && k->dtype == v->dtype && k->batch == v->batch &&
        k->head == v->head && k->row == v->row && k->column == v->column) {
        return scorer->keys[PLAIN_PART];
    }
    return fetch_values_alone(scorer, group, tile);
}

void to_probabilities(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile,
                      const Heads *maxima, const Heads *sums) {
    Matrix most = group_matrix(scorer->work, maxima, group);
    Matrix sum = group_matrix(scorer->work, sums, group);
    for (int64_t row = 0; row < group->rows; row++) {
        SPARSE_KERNELS()->exponentiate(tile->count, scorer->scores + row * KEY_TILE,
                                       *float_in_row(most, row),
                                       inverse_or_zero(*float_in_row(sum, row)));
    }
}

int64_t count_shares(const Selection *s) {
    int64_t owners = max_i64(saturating_mul(s->queries.sequences, s->key_heads), 1);
    return max_i64(
        min_i64(WANTED_SHARE_ITEMS / owners, groups_in(s, s->queries.longest) / LEAST_SHARE_GROUPS),
        1);
}

int64_t count_share_items(const Selection *s) {
    return count_groups(s) == 0 ? 0
                                : saturating_mul(saturating_mul(s->queries.sequences, s->key_heads),
                                                 count_shares(s));
}

Share find_share(const Selection *s, const Work *work, int64_t item) {
    int64_t owner = item / count_shares(s), sequence = owner / s->key_heads;
    return (Share){item % count_shares(s), sequence, owner % s->key_heads,
                   groups_in(s, sequence_span(&s->queries, work, sequence).count)};
}

int64_t share_cost(const Scoring *scoring) {
    const Selection *s = &scoring->selection;
    int64_t groups = count_groups(s) / max_i64(count_share_items(s), 1) + 1;
    return saturating_mul(saturating_mul(group_cost(scoring), 3), groups);
}

static Status plan_zeros(Plan *plan, const Shape *shape, Tensor *zeros) {
    TRY(plan_temporary(plan, zeros, DT_F32, shape));
    return plan_copy(plan, INTEGER(0), zeros);
}

Status plan_query_sums(Plan *plan, const Selection *s, int64_t size, Tensor *sums) {
    return plan_zeros(
        plan, SHAPE(s->queries.members, s->key_heads * s->sharing, s->queries.rows, size), sums);
}

Status plan_key_sums(Plan *plan, const Selection *s, int64_t size, Tensor *sums) {
    return plan_zeros(
        plan,
        SHAPE(saturating_mul(count_shares(s), s->keys.members), s->key_heads, s->keys.rows, size),
        sums);
}

Status plan_key_total(Plan *plan, const Selection *s, const Tensor *sums, Tensor *view) {
    if (count_shares(s) == 1) {
        return plan_copy(plan, sums, view);
    }
    Tensor shares = *sums, total = TEMPORARY;
    tensor_set_shape(&shares, SHAPE(count_shares(s), s->keys.members, sums->dims[1], sums->dims[2],
                                    sums->dims[3]));
    TRY(plan_sum_axes(plan, &shares, AXIS(0), false, &total));
    return plan_copy(plan, &total, view);
}

void add_to_keys(const Scorer *scorer, const Share *share, const QueryGroup *group,
                 const KeyTile *tile, float *weights, Matrix rows, int64_t size,
                 const Heads *sums) {
    const Work *work = scorer->work;
    Heads own = heads_at(*sums, share->number * scorer->scoring->selection.keys.members, 0, 0, 0);
    Matrix to = tile->is_run ? matrix_from(work, key_row(&own, group->key_head, tile->places[0]))
                             : float_matrix(scorer->spare, padded(size));
    multiply_rows(scorer, (int64_t[]){tile->count, size, group->rows}, 1,
                  matrix_transposed(float_matrix(weights, KEY_TILE)), rows, tile->is_run ? 1 : 0,
                  to);
    for (int64_t i = 0; i < tile->count && !tile->is_run; i++) {
        void *row = work_data(work, key_row(&own, group->key_head, tile->places[i]).place);
        SPARSE_KERNELS()->add_scaled(size, row, matrix_at(&to, i, 0), 1);
    }
}

void add_part_gradients(const Scorer *scorer, const Share *share, const QueryGroup *group,
                        const KeyTile *tile, float *grads, int part, const Heads *query_sums,
                        const Heads *key_sums) {
    const Scoring *s = scorer->scoring;
    int64_t size = s->keys[part].size;
    multiply_rows(scorer, (int64_t[]){group->rows, size, tile->count}, 1,
                  float_matrix(grads, KEY_TILE), scorer->keys[part], 1,
                  group_matrix(scorer->work, query_sums, group));
    add_to_keys(scorer, share, group, tile, grads,
                group_matrix(scorer->work, &s->queries[part], group), size, key_sums);
}
