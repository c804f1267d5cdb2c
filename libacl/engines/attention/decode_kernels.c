#include "engines/attention/decode_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

/* Up to MOST_ROWS x GROUP sums stay in registers. */
enum { MOST_ROWS = SIMD_REGISTERS == 32 ? 4 : 3, GROUP = 4 };

static ALWAYS_INLINE vf32 load_up_to(DType type, const char *from, int64_t count) {
    return count >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count);
}

/* Stores the first `count` lanes of `sums` as the result from (row, column) on. */
static ALWAYS_INLINE void finish(const GemmResult *result, int64_t row, int64_t column, vf32 sums,
                                 int64_t count) {
    sums *= result->alpha;
    if (result->addend != NULL) {
        const char *from = (const char *)(result->addend + row * result->addend_row + column);
        vf32 addend =
            count == GROUP ? (vf32)v_load_quads(from, 0) : load_up_to(DT_F32, from, count);
        sums = v_fma(addend, v_splat(result->beta), sums);
    }
    float *to = result->to + row * result->to_row + column;
    if (count >= LANES) {
        v_store(to, sums);
    } else if (count == GROUP) {
        memcpy(to, &sums, QUAD_BYTES);
    } else {
        v_store_partial(to, sums, count);
    }
}

static ALWAYS_INLINE vf32 zip_and_add(int size, vf32 a, vf32 b) {
    vu32 zipped[2];
    v_zip_quads(size, (vu32)a, (vu32)b, zipped);
    return (vf32)zipped[0] + (vf32)zipped[1];
}

/* Lane j is the sum of x[j]'s lanes. */
static ALWAYS_INLINE vf32 sum_each(const vf32 x[GROUP]) {
    vf32 sums = zip_and_add(8, zip_and_add(4, x[0], x[1]), zip_and_add(4, x[2], x[3]));
#if LANES > 8
    sums += __builtin_shufflevector(sums, sums, EACH_LANE(LANE_XOR, 8));
#endif
#if LANES > 4
    sums += __builtin_shufflevector(sums, sums, EACH_LANE(LANE_XOR, 4));
#endif
    return sums;
}

static ALWAYS_INLINE void add_dots(DType type, int rows, const DecodeProduct *p,
                                   const char *const *b, int64_t at, int64_t count,
                                   vf32 sums[MOST_ROWS][GROUP]) {
    const int64_t size = float_size(type);
    vf32 across[MOST_ROWS];
    UNROLLED for (int64_t i = 0; i < rows; i++) {
        across[i] = load_up_to(DT_F32, (const char *)(p->a + i * p->a_row + at), count);
    }
    UNROLLED for (int64_t j = 0; j < GROUP; j++) {
        vf32 down = load_up_to(type, b[j] + at * size, count);
        UNROLLED for (int64_t i = 0; i < rows; i++) {
            sums[i][j] = v_fma(across[i], down, sums[i][j]);
        }
    }
}

/* Past the last column, the last one is repeated. */
static ALWAYS_INLINE void by_columns(DType type, int rows, const DecodeProduct *p) {
    const int64_t size = float_size(type), step = p->b_stride * size;
    for (int64_t column = 0; column < p->columns; column += GROUP) {
        const char *b[GROUP];
        vf32 sums[MOST_ROWS][GROUP] = {0};
        UNROLLED for (int64_t j = 0; j < GROUP; j++) {
            b[j] = (const char *)p->b + min_i64(column + j, p->columns - 1) * step;
        }
        for (int64_t line = 0; line < p->depth * size; line += CACHE_LINE_BYTES) {
            UNROLLED for (int64_t j = 0; j < GROUP; j++) {
                v_prefetch(b[j], p->ahead + line);
            }
        }
        int64_t at = 0;
        for (; at + LANES <= p->depth; at += LANES) {
            add_dots(type, rows, p, b, at, LANES, sums);
        }
        if (at < p->depth) {
            add_dots(type, rows, p, b, at, p->depth - at, sums);
        }
        UNROLLED for (int64_t i = 0; i < rows; i++) {
            finish(&p->result, i, column, sum_each(sums[i]), GROUP);
        }
    }
}

/* `vectors` vectors of each row of the result, of `count` columns each. */
static ALWAYS_INLINE void add_rows(DType type, int rows, int vectors, const DecodeProduct *p,
                                   int64_t column, int64_t count) {
    const int64_t size = float_size(type), step = p->b_stride * size;
    vf32 sums[MOST_ROWS][GROUP] = {0};
    for (int64_t at = 0; at < p->depth; at++) {
        const char *b = (const char *)p->b + at * step + column * size;
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            if (j * LANES * size % CACHE_LINE_BYTES == 0) {
                v_prefetch(b, p->ahead + j * LANES * size);
            }
            vf32 across = load_up_to(type, b + j * LANES * size, count);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                sums[i][j] = v_fma(v_splat(p->a[i * p->a_row + at]), across, sums[i][j]);
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < rows; i++) {
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            finish(&p->result, i, column + j * LANES, sums[i][j], count);
        }
    }
}

static ALWAYS_INLINE void by_rows(DType type, int rows, const DecodeProduct *p) {
    int64_t column = 0;
    for (; column + (int64_t)GROUP * LANES <= p->columns; column += (int64_t)GROUP * LANES) {
        add_rows(type, rows, GROUP, p, column, LANES);
    }
    for (; column < p->columns; column += LANES) {
        add_rows(type, rows, 1, p, column, p->columns - column);
    }
}

static ALWAYS_INLINE void skip_rows(DecodeProduct *p, int64_t rows) {
    p->rows -= rows;
    p->a += rows * p->a_row;
    p->result.to += rows * p->result.to_row;
    if (p->result.addend != NULL) {
        p->result.addend += rows * p->result.addend_row;
    }
}

#define DEFINE_PRODUCT(form, type)                                      \
    static void form##_##type(const DecodeProduct *product) {           \
        for (DecodeProduct p = *product; p.rows > 0;) {                 \
            int64_t rows = min_i64(p.rows, MOST_ROWS);                  \
            UNROLLED for (int count = 1; count <= MOST_ROWS; count++) { \
                if (rows == count) {                                    \
                    form(type, count, &p);                              \
                }                                                       \
            }                                                           \
            skip_rows(&p, rows);                                        \
        }                                                               \
    }
#define DEFINE_FOR_TYPE(type) DEFINE_PRODUCT(by_rows, type) DEFINE_PRODUCT(by_columns, type)
#define ENTRY(type) [type] = {by_rows_##type, by_columns_##type}

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const DecodeKernelTable PER_ISA(attention_decode_kernels) = {
    {ENTRY(DT_F32), ENTRY(DT_F16), ENTRY(DT_BF16)}};
