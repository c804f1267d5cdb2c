#include "engines/attention/cache.h"

#include "engines/attention/row_kernels.h"
#include "engines/map/named.h"
#include "plan/arguments.h"
#include "tensor/view.h"

static int64_t values_an_element(DType dtype) {
    return dtype == DT_I32 ? 8 : 1;
}

static bool is_quantized(DType dtype) {
    return dtype == DT_I8 || dtype == DT_I32;
}

int64_t cache_rows(const Tensor *data) {
    return data->dims[data->rank - 2];
}

int64_t cache_row_size(const Tensor *data) {
    int64_t chunks = data->rank == 5 ? data->dims[2] : 1;
    return saturating_mul(saturating_mul(chunks, data->dims[data->rank - 1]),
                          values_an_element(data->dtype));
}

/* The rows of scales that are not paged are checked with the lengths. */
static Status read_factor(Plan *plan, const Tensor *given, const Shape *full, bool is_paged,
                          Heads *heads) {
    *heads = NO_HEADS;
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(given, 4, 4));
    for (int axis = 0; axis < 4; axis++) {
        if (given->dims[axis] != 1 && given->dims[axis] != full->dims[axis] &&
            (is_paged || axis != 2)) {
            return INVALID("%s stands for the shape %s; give it one that broadcasts to %s",
                           given->name, SHAPE_TEXT(&given->shape), SHAPE_TEXT(full));
        }
    }
    Tensor staged;
    TRY(stage_named(plan, given, DT_F32, &staged));
    *heads = broadcast_heads(&staged);
    return ACL_SUCCESS;
}

static Status read_rows(Plan *plan, const Tensor *given, Tensor *rows) {
    *rows = *given;
    int last = given->rank - 1;
    return is_quantized(given->dtype) && given->dims[last] > 1 && given->strides[last] != 1
               ? stage_named(plan, given, given->dtype, rows)
               : ACL_SUCCESS;
}

static Status read_prefix(Plan *plan, const CacheOperand *operand, const CacheOperand *key,
                          Heads *heads) {
    *heads = NO_HEADS;
    if (operand->prefix == NULL && key->prefix == NULL) {
        return ACL_SUCCESS;
    }
    const Tensor *data = operand->data;
    if (operand->prefix == NULL || key->prefix == NULL || data->rank != 4) {
        return INVALID("%s is given, but %s cannot follow it; give keys and values a prefix each, "
                       "with no rotary part or chunks",
                       (key->prefix != NULL ? key->prefix : operand->prefix)->name, data->name);
    }
    TRY(require_same_dtype(operand->prefix, data));
    TRY(require_shape(operand->prefix,
                      SHAPE(1, data->dims[1], key->prefix->dims[2], data->dims[3])));
    Tensor rows;
    TRY(read_rows(plan, operand->prefix, &rows));
    *heads = heads_of(&rows);
    return ACL_SUCCESS;
}

Status read_kv_cache(Plan *plan, const CacheOperand *operand, const CacheOperand *key,
                     int64_t sequences, Cache *cache) {
    const Tensor *given = operand->data, *keys = key->data;
    if (given->dims[1] != keys->dims[1] || cache_rows(given) != cache_rows(keys)) {
        return INVALID("%s has %" PRId64 " heads of %" PRId64 " rows; give it those of %s, %" PRId64
                       " of %" PRId64,
                       given->name, given->dims[1], cache_rows(given), keys->name, keys->dims[1],
                       cache_rows(keys));
    }
    if (is_quantized(given->dtype) != (operand->scale != NULL) ||
        (operand->offset != NULL && operand->scale == NULL)) {
        return INVALID("%s is %s and has %s scale; give integers a scale, and floating point no "
                       "scale or offset",
                       given->name, dtype_name(given->dtype), operand->scale != NULL ? "a" : "no");
    }
    Tensor data;
    TRY(read_rows(plan, given, &data));
    int64_t size = cache_row_size(given);
    *cache = (Cache){.scales_are_paged = operand->scales_are_paged, .size = size, .chunk = size};
    if (data.rank == 5) {
        cache->chunk = saturating_mul(data.dims[4], values_an_element(data.dtype));
        cache->chunk_stride = data.strides[2];
        if (cache->chunk % GEMM_ALIGNMENT != 0) {
            return INVALID("%s has the shape %s; give its last axis a multiple of %d values",
                           given->name, SHAPE_TEXT(&given->shape), GEMM_ALIGNMENT);
        }
        data = view_select(&data, 2, 0);
    }
    cache->data = broadcast_heads(&data);
    cache->data.column = heads_of(&data).column;
    bool is_paged = operand->scales_are_paged;
    const Shape *full =
        SHAPE(is_paged ? data.dims[0] : sequences, data.dims[1], data.dims[2], size);
    TRY(read_factor(plan, operand->scale, full, is_paged, &cache->scale));
    TRY(read_factor(plan, operand->offset, full, is_paged, &cache->offset));
    return read_prefix(plan, operand, key, &cache->prefix);
}

bool cache_is_read_in_place(const Cache *cache) {
    return cache->scale.dtype == DT_NONE && cache->chunk == cache->size;
}

float *take_cache_buffer(BumpAllocator *allocator, const Cache *cache) {
    return take_rows(allocator, cache_is_read_in_place(cache) ? 0 : TILE_KEYS, cache->size);
}

static Matrix matrix_of(const Work *work, Heads heads) {
    return (Matrix){work_data(work, heads.place), heads.dtype, heads.row, heads.column, NULL};
}

static Heads factor_from(const Cache *cache, const Heads *factor, const CachePosition *at,
                         int64_t column) {
    return cache->scales_are_paged ? heads_at(*factor, at->outer, at->head, at->row, column)
                                   : heads_at(*factor, at->sequence, at->head, at->token, column);
}

static Matrix factor_at(const Cache *cache, const Heads *factor, const Work *work,
                        const CachePosition *at, int64_t column) {
    static const float zero = 0;
    if (factor->dtype == DT_NONE) {
        return (Matrix){(void *)&zero, DT_F32, 0, 0, NULL};
    }
    return matrix_of(work, factor_from(cache, factor, at, column));
}

Matrix fetch_cache_rows(const Cache *cache, const Work *work, const CachePosition *at,
                        int64_t count, float *buffer) {
    Heads rows =
        heads_at(at->in_prefix ? cache->prefix : cache->data, at->outer, at->head, at->row, 0);
    if (cache_is_read_in_place(cache)) {
        return matrix_of(work, rows);
    }
    int64_t stride = padded(cache->size);
    for (int64_t column = 0; column < cache->size; column += cache->chunk) {
        Matrix from = matrix_of(work, rows);
        if (cache->scale.dtype == DT_NONE) {
            FLOAT_BLOCK_KERNELS()->convert(&from, 0, 0,
                                           &PANELS(buffer + column, count, cache->chunk, stride));
        } else {
            Matrix scale = factor_at(cache, &cache->scale, work, at, column);
            Matrix offset = factor_at(cache, &cache->offset, work, at, column);
            ROW_KERNELS()->dequantize(count, &from, &scale, &offset,
                                      &(FloatRows){buffer + column, stride, cache->chunk});
        }
        rows.place.offset += cache->chunk_stride * dtype_size(rows.dtype);
    }
    return float_matrix(buffer, stride);
}

/* Of [heads, rows, chunks, columns]. */
static void read_part(Heads first, const Shape *shape, int64_t chunk_stride) {
    if (first.dtype != DT_NONE) {
        trail_read_view(&(Tensor){.dtype = first.dtype,
                                  .shape = *shape,
                                  .strides = {first.head, first.row, chunk_stride, first.column},
                                  .place = first.place});
    }
}

void follow_cache_rows(const Cache *cache, const CachePosition *at, int64_t heads, int64_t count) {
    if (cache->size == 0) {
        return;
    }
    Heads rows =
        heads_at(at->in_prefix ? cache->prefix : cache->data, at->outer, at->head, at->row, 0);
    read_part(rows,
              SHAPE(heads, count, cache->size / cache->chunk,
                    cache->chunk / values_an_element(rows.dtype)),
              cache->chunk_stride);
    const Heads *factors[] = {&cache->scale, &cache->offset};
    for (size_t i = 0; i < COUNT_OF(factors) && cache->scale.dtype != DT_NONE; i++) {
        read_part(factor_from(cache, factors[i], at, 0), SHAPE(heads, count, 1, cache->size), 0);
    }
}
