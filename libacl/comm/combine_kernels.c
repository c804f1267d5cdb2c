#include "comm/combine.h"
#include "cpu/dispatch.h"
#include "cpu/simd/simd.h"

enum { UNROLL = 4 };

/* Each kernel is a loop over blocks of UNROLL vectors. The last few elements are copied into a
 * block of their own, so that they are computed as the others are. */

typedef void Block(char *to, const char *const *sources, int source_count, int64_t at);

static ALWAYS_INLINE void combine_blocks(char *to, const char *const *sources, int source_count,
                                         int64_t bytes, int64_t block_bytes, Block *block) {
    char rest[MAX_RANKS][UNROLL * VECTOR_BYTES];
    const char *rests[MAX_RANKS];
    int64_t whole = bytes - bytes % block_bytes;
    for (int64_t at = 0; at < whole; at += block_bytes) {
        block(to, sources, source_count, at);
    }
    if (whole < bytes && source_count > 0) {
        for (int i = 0; i < source_count; i++) {
            memset(rest[i], 0, block_bytes);
            rests[i] = memcpy(rest[i], sources[i] + whole, bytes - whole);
        }
        block(rest[0], rests, source_count, 0);
        memcpy(to + whole, rest[0], bytes - whole);
    }
}

/* `load` and `store` move one Vector of `vector_bytes` in memory. `expression` combines a and b. */
#define DEFINE_KERNEL(name, Vector, vector_bytes, load, store, expression)                         \
    static ALWAYS_INLINE void name##_block(char *to, const char *const *sources, int source_count, \
                                           int64_t at) {                                           \
        Vector sums[UNROLL];                                                                       \
        UNROLLED for (int64_t v = 0; v < UNROLL; v++) {                                            \
            sums[v] = load(sources[0] + at + v * (vector_bytes));                                  \
        }                                                                                          \
        ROLLED for (int i = 1; i < source_count; i++) {                                            \
            UNROLLED for (int64_t v = 0; v < UNROLL; v++) {                                        \
                Vector a = sums[v], b = load(sources[i] + at + v * (vector_bytes));                \
                sums[v] = expression;                                                              \
            }                                                                                      \
        }                                                                                          \
        UNROLLED for (int64_t v = 0; v < UNROLL; v++) {                                            \
            store(to + at + v * (vector_bytes), sums[v]);                                          \
        }                                                                                          \
    }                                                                                              \
    static void name(char *to, const char *const *sources, int source_count, int64_t bytes) {      \
        combine_blocks(to, sources, source_count, bytes, (int64_t)UNROLL * (vector_bytes),         \
                       name##_block);                                                              \
    }

#define DEFINE_KERNELS(type, Vector, vector_bytes, load, store, larger, smaller) \
    DEFINE_KERNEL(sum_##type, Vector, vector_bytes, load, store, a + b)          \
    DEFINE_KERNEL(product_##type, Vector, vector_bytes, load, store, (a * b))    \
    DEFINE_KERNEL(max_##type, Vector, vector_bytes, load, store, larger)         \
    DEFINE_KERNEL(min_##type, Vector, vector_bytes, load, store, smaller)

#define DEFINE_FLOATS(type, dtype)                                                   \
    static ALWAYS_INLINE vf32 load_##type(const char *from) {                        \
        return v_load_as(dtype, from);                                               \
    }                                                                                \
    static ALWAYS_INLINE void store_##type(char *to, vf32 x) {                       \
        v_store_as(dtype, to, x);                                                    \
    }                                                                                \
    DEFINE_KERNELS(type, vf32, float_size(dtype) * LANES, load_##type, store_##type, \
                   v_maximum(a, b), v_minimum(a, b))

#define SELECT(Vector, mask, yes, no) (((Vector)(mask) & (yes)) | (~(Vector)(mask) & (no)))

#define DEFINE_INTEGERS(type, Element)                                           \
    typedef Element Vector_##type __attribute__((vector_size(VECTOR_BYTES)));    \
    DEFINE_LOAD_AND_STORE(Vector_##type, load_##type, store_##type)              \
    DEFINE_KERNELS(type, Vector_##type, VECTOR_BYTES, load_##type, store_##type, \
                   SELECT(Vector_##type, a > b, a, b), SELECT(Vector_##type, a < b, a, b))

DEFINE_FLOATS(f16, DT_F16)
DEFINE_FLOATS(bf16, DT_BF16)
DEFINE_FLOATS(f32, DT_F32)
/* NOLINTNEXTLINE(misc-redundant-expression): a NaN differs from itself */
DEFINE_KERNELS(f64, vf64, VECTOR_BYTES, v_load_f64, v_store_f64,
               v_select_f64((a > b) | (a != a), a, b), v_select_f64((a < b) | (a != a), a, b))
DEFINE_INTEGERS(u8, uint8_t)
DEFINE_INTEGERS(i8, int8_t)
DEFINE_INTEGERS(u16, uint16_t)
DEFINE_INTEGERS(i16, int16_t)
DEFINE_INTEGERS(u32, uint32_t)
DEFINE_INTEGERS(i32, int32_t)
DEFINE_INTEGERS(u64, uint64_t)
DEFINE_INTEGERS(i64, int64_t)

static void copy_past_caches(char *to, const char *from, int64_t bytes) {
    int64_t whole = bytes - bytes % CACHE_LINE_BYTES;
    for (int64_t line = 0; line < whole; line += CACHE_LINE_BYTES) {
        v_prefetch(from, line + PREFETCH_BYTES);
        UNROLLED for (int64_t at = 0; at < CACHE_LINE_BYTES; at += VECTOR_BYTES) {
            v_stream(to + line + at, v_load(from + line + at));
        }
    }
    memcpy(to + whole, from + whole, bytes - whole);
    v_stream_fence();
}

#define ROW(type) {sum_##type, product_##type, max_##type, min_##type}

const CombineKernels PER_ISA(combine_kernels) = {{
                                                     [DT_U8] = ROW(u8),
                                                     [DT_I8] = ROW(i8),
                                                     [DT_U16] = ROW(u16),
                                                     [DT_I16] = ROW(i16),
                                                     [DT_U32] = ROW(u32),
                                                     [DT_I32] = ROW(i32),
                                                     [DT_U64] = ROW(u64),
                                                     [DT_I64] = ROW(i64),
                                                     [DT_F16] = ROW(f16),
                                                     [DT_BF16] = ROW(bf16),
                                                     [DT_F32] = ROW(f32),
                                                     [DT_F64] = ROW(f64),
                                                 },
                                                 copy_past_caches};
