/* The microkernels for int8 or int4 weights. They become float32 in registers,
 * on the way either to a packed block or straight into dot products. */
#include "base/util.h"
#include "cpu/simd/small_integers.h"
#include "engines/gemm/dots.h"
#include "engines/gemm/kernels.h"

enum {
    RUN = QUANTIZED_RUN,
    RUN_VECTORS = RUN / LANES,
    DOT_ROWS = SIMD_REGISTERS >= 8 * RUN_VECTORS ? 4 : 2, /* a run of each stays in registers */
    DOT_RUNS = 128, /* whose scales are held as float32 at once */
};

static ALWAYS_INLINE int64_t bytes_of(DType type, int64_t values) {
    return type == DT_I4 ? values >> 1 : values;
}

/* Up to LANES numbers, `stride` apart, from that of (group, column). */
static ALWAYS_INLINE vf32 gather(const GroupValues *from, int64_t group, int64_t column,
                                 int64_t stride, int64_t count) {
    const int64_t size = float_size(from->dtype);
    const char *first = (const char *)from->data +
                        (group * from->group_stride + column * from->column_stride) * size;
    if (stride == 1 && count == LANES) {
        return v_load_as(from->dtype, first);
    }
    char gathered[VECTOR_BYTES] = {0};
    ROLLED for (int64_t i = 0; i < count; i++) {
        if (size == 2) {
            memcpy(gathered + i * 2, first + i * stride * 2, 2);
        } else {
            memcpy(gathered + i * 4, first + i * stride * 4, 4);
        }
    }
    return v_load_as(from->dtype, gathered);
}

/* Up to LANES values of a row, from the one at `first`. */
static ALWAYS_INLINE vi32 load_across(DType type, const Quantized *from, int64_t first,
                                      int64_t count) {
    if (type == DT_I8 && from->column_stride == 1 && count == LANES) {
        return v_load_i8(from->values + first);
    }
    if (type == DT_I4 && from->column_stride == 1 && count == LANES && first % 2 == 0) {
        return (vi32)v_load_i4_tops(from->values + bytes_of(type, first)) >> 28;
    }
    int8_t gathered[LANES] = {0};
    ROLLED for (int64_t i = 0; i < count; i++) {
        int64_t at = first + i * from->column_stride;
        uint8_t byte = (uint8_t)from->values[bytes_of(type, at)];
        gathered[i] = (int8_t)(type == DT_I4 && at % 2 == 0 ? byte << 4 : byte);
    }
    return v_load_i8(gathered) >> (type == DT_I4 ? 4 : 0);
}

/* `shift` is the offset if it rounds, and otherwise the offset times the scale. */
static ALWAYS_INLINE vf32 weights_of(bool rounds, vi32 values, vf32 scale, vf32 shift) {
    if (rounds) {
        return v_from_f16(v_to_f16(v_from_f16(v_to_f16(v_from_i32(values) + shift)) * scale));
    }
    return v_fma(v_from_i32(values), scale, shift);
}

/* A run of LANES contiguous columns, `step` bytes apart. They are transposed as whole words, so one
 * shuffle moves four or eight rows. */
static ALWAYS_INLINE void pack_run(DType type, bool rounds, const char *from, int64_t step,
                                   vf32 scale, vf32 shift, float *to, int64_t to_row) {
    const int bits = type == DT_I4 ? 4 : 8;
    ROLLED for (int64_t at = 0; at < bytes_of(type, RUN); at += QUAD_BYTES) {
        vu32 words[4];
        UNROLLED for (int i = 0; i < 4; i++) {
            words[i] = v_load_quads(from + i * step + at, 4 * step);
        }
        v_transpose_quads(sizeof(uint32_t), words);
        UNROLLED for (int i = 0; i < 4; i++) {
            UNROLLED for (int above = 32 - bits; above >= 0; above -= bits, to += to_row) {
                vi32 values = (vi32)(words[i] << above) >> (32 - bits);
                v_store(to, weights_of(rounds, values, scale, shift));
            }
        }
    }
}

static ALWAYS_INLINE void pack_as(DType type, bool rounds, Quantized from, int64_t first_row,
                                  int64_t first_column, Panels to) {
    const int64_t step = bytes_of(type, from.column_stride);
    for (int64_t done = 0; done < to.columns; done += LANES) {
        int64_t column = first_column + done, width = min_i64(to.columns - done, LANES);
        float *target = panels_at(&to, 0, done);
        int64_t group = first_row / from.group_rows;
        for (int64_t row = 0; row < to.rows; row += RUN, target += RUN * to.width) {
            group += first_row + row == (group + 1) * from.group_rows;
            vf32 scale = gather(&from.scales, group, column, from.scales.column_stride, width);
            vf32 shift = {0};
            if (from.has_offsets) {
                shift = gather(&from.offsets, group, column, from.offsets.column_stride, width);
                shift = rounds ? shift : scale * shift;
            }
            int64_t first = (first_row + row) * from.row_stride + column * from.column_stride;
            if (from.row_stride == 1 && width == LANES && row + RUN <= to.rows) {
                const char *run = (const char *)from.values + bytes_of(type, first);
                for (int i = 0; bytes_of(type, row) % CACHE_LINE_BYTES == 0 && i < LANES; i++) {
                    v_prefetch(run, (LANES + i) * step);
                }
                pack_run(type, rounds, run, step, scale, shift, target, to.width);
                continue;
            }
            ROLLED for (int64_t i = 0; i < min_i64(to.rows - row, RUN); i++) {
                vi32 values = load_across(type, &from, first + i * from.row_stride, width);
                v_store(target + i * to.width, weights_of(rounds, values, scale, shift));
            }
        }
    }
}

static ALWAYS_INLINE void pack_either(DType type, const Quantized *from, int64_t row,
                                      int64_t column, const Panels *to) {
    if (from->rounds) {
        pack_as(type, true, *from, row, column, *to);
    } else {
        pack_as(type, false, *from, row, column, *to);
    }
}

#define LANE_ALTERNATE(i, first) (2 * (i) + (first))

/* A run of a row of a, in the order in which load_run gives the values that it meets. */
static ALWAYS_INLINE void load_activations(DType type, const float *from, vf32 to[RUN_VECTORS]) {
    UNROLLED for (int64_t i = 0; i < RUN_VECTORS; i += 2) {
        vf32 low = v_load(from + i * LANES), high = v_load(from + (i + 1) * LANES);
        bool splits = type == DT_I4;
        to[i] = splits ? __builtin_shufflevector(low, high, EACH_LANE(LANE_ALTERNATE, 0)) : low;
        to[i + 1] =
            splits ? __builtin_shufflevector(low, high, EACH_LANE(LANE_ALTERNATE, 1)) : high;
    }
}

/* The low four bits of each lane, as a signed number. */
static ALWAYS_INLINE vf32 from_low_bits(vi32 x) {
#if defined(SIMD_AVX512)
    return _mm512_permutexvar_ps((__m512i)x, v_from_i32((v_lane_numbers() ^ 8) - 8));
#else
    return v_from_i32((vi32)((vu32)x << 28) >> 28);
#endif
}

static ALWAYS_INLINE void load_run(DType type, const int8_t *from, vf32 to[RUN_VECTORS]) {
    UNROLLED for (int64_t i = 0; i < RUN_VECTORS; i += 2) {
        vi32 bytes = v_load_i8(from + bytes_of(type, i * LANES));
        if (type == DT_I4) {
            to[i] = from_low_bits(bytes);
            to[i + 1] = v_from_i32(bytes >> 4);
        } else {
            to[i] = v_from_i32(bytes);
            to[i + 1] = v_from_i32(v_load_i8(from + (i + 1) * LANES));
        }
    }
}

/* Up to DOT_RUNS runs of DOT_COLUMNS columns. */
typedef struct Columns {
    const int8_t *values[DOT_COLUMNS];
    int64_t runs, ahead, quarter;
    float scales[DOT_COLUMNS][DOT_RUNS]; /* of each run */
} Columns;

static ALWAYS_INLINE void read_scales(const Quantized *b, int64_t row, int64_t column, int64_t runs,
                                      float *to) {
    const GroupValues *scales = &b->scales;
    if (b->group_rows == RUN && scales->dtype == DT_F16 && scales->group_stride == 1 &&
        runs >= LANES) {
        const char *from =
            (const char *)scales->data + (column * scales->column_stride + row / RUN) * 2;
        ROLLED for (int64_t at = 0; at < runs - LANES; at += LANES) {
            v_prefetch(from, DOT_AHEAD_BYTES / 4 + at * 2);
            v_store(to + at, v_load_as(DT_F16, from + at * 2));
        }
        v_store(to + runs - LANES, v_load_as(DT_F16, from + (runs - LANES) * 2));
        return;
    }
    if (b->group_rows == RUN) {
        ROLLED for (int64_t at = 0; at < runs; at += LANES) {
            int64_t count = min_i64(runs - at, LANES);
            v_store(to + at, gather(scales, row / RUN + at, column, scales->group_stride, count));
        }
        return;
    }
    for (int64_t run = 0, group = row / b->group_rows; run < runs; group++) {
        float scale = gather(scales, group, column, 0, 1)[0];
        for (int64_t end = min_i64(runs, ((group + 1) * b->group_rows - row) / RUN); run < end;) {
            to[run++] = scale;
        }
    }
}

static ALWAYS_INLINE void add_dots(DType type, int rows, const Columns *columns, const float *a,
                                   int64_t a_row, float *to, int64_t to_row) {
    vf32 sums[DOT_ROWS][DOT_COLUMNS] = {0};
    const int64_t run_bytes = bytes_of(type, RUN);
    for (int64_t run = 0; run < columns->runs; run++) {
        vf32 activations[DOT_ROWS][RUN_VECTORS];
        UNROLLED for (int64_t i = 0; i < rows; i++) {
            load_activations(type, a + i * a_row + run * RUN, activations[i]);
        }
        UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
            vf32 values[RUN_VECTORS];
            v_prefetch(columns->values[j], columns->ahead + run * run_bytes);
            load_run(type, columns->values[j] + run * run_bytes, values);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                vf32 sum = values[0] * activations[i][0];
                UNROLLED for (int64_t part = 1; part < RUN_VECTORS; part++) {
                    sum = v_fma(values[part], activations[i][part], sum);
                }
                sums[i][j] = v_fma(sum, v_splat(columns->scales[j][run]), sums[i][j]);
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < rows; i++) {
        add_dot_sums(to + i * to_row, columns->quarter, sums[i]);
    }
}

static ALWAYS_INLINE void skinny_as(DType type, Quantized b, int64_t first_row,
                                    int64_t first_column, SkinnyProduct p) {
    Columns columns;
    columns.ahead = dots_ahead(bytes_of(type, b.column_stride), bytes_of(type, p.depth));
    columns.quarter = ceil_div(p.columns, DOT_COLUMNS);
    for (int64_t column = 0; column < columns.quarter; column++) {
        for (int64_t at = 0; at < p.depth; at += (int64_t)DOT_RUNS * RUN) {
            columns.runs = min_i64((p.depth - at) / RUN, DOT_RUNS);
            ROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
                int64_t own = first_column + min_i64(column + j * columns.quarter, p.columns - 1);
                columns.values[j] =
                    b.values + bytes_of(type, own * b.column_stride + first_row + at);
                read_scales(&b, first_row + at, own, columns.runs, columns.scales[j]);
            }
            int64_t row = 0;
            for (; row + DOT_ROWS <= p.rows; row += DOT_ROWS) {
                add_dots(type, DOT_ROWS, &columns, p.a + row * p.a_row + at, p.a_row,
                         p.sums + row * p.sums_row + column, p.sums_row);
            }
            ROLLED for (; row < p.rows; row++) {
                add_dots(type, 1, &columns, p.a + row * p.a_row + at, p.a_row,
                         p.sums + row * p.sums_row + column, p.sums_row);
            }
        }
    }
}

/* Contiguous columns of whole runs, with no offsets and no rounding. */
static bool reads_in_place(const Matrix *b, int64_t depth) {
    const Quantized *weights = b->data;
    return depth % RUN == 0 && weights->row_stride == 1 && !weights->has_offsets &&
           !weights->rounds;
}

#define DEFINE_FOR_TYPE(stem, type)                                                      \
    static void pack_##stem(const Matrix *b, int64_t row, int64_t column, Panels *to) {  \
        pack_either(type, b->data, row, column, to);                                     \
    }                                                                                    \
    static void skinny_##stem(const Matrix *b, int64_t row, int64_t column,              \
                              const SkinnyProduct *product) {                            \
        skinny_as(type, *(const Quantized *)b->data, row, column, *product);             \
    }                                                                                    \
    MICROKERNEL(stem, FLOAT_TILE, .a_dtypes = GEMM_FLOATS, .b_dtypes = DTYPE_BIT(type),  \
                .packed = DT_F32, .depth_multiple = RUN, .pack_a = PER_ISA(gemm_pack_a), \
                .pack_b = pack_##stem, .multiply = PER_ISA(gemm_multiply),               \
                .reads_in_place = reads_in_place, .multiply_skinny = skinny_##stem)

DEFINE_FOR_TYPE(int8_weights, DT_I8);
DEFINE_FOR_TYPE(int4_weights, DT_I4);
