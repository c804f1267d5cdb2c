#include "ops/rotary/kernels.h"

#include "cpu/simd/simd.h"

typedef struct Row {
    char *out;
    const char *x, *cos, *sin;
    bool is_transposed;
} Row;

static ALWAYS_INLINE vf32 load(DType type, const char *row, int64_t at, int64_t count) {
    row += at * float_size(type);
    return count == LANES ? v_load_as(type, row) : v_load_partial_as(type, row, count);
}

static ALWAYS_INLINE void store(DType type, char *row, int64_t at, int64_t count, vf32 x) {
    row += at * float_size(type);
    if (count == LANES) {
        v_store_as(type, row, x);
    } else {
        v_store_partial_as(type, row, x, count);
    }
}

static ALWAYS_INLINE vf32 neighbours(vf32 x) {
    return __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 1));
}

static ALWAYS_INLINE void turn_neighbours(DType type, Row row, int64_t at, int64_t count) {
    vu32 negate_first = (vu32)(~v_lane_numbers()) << 31;
    vf32 x = load(type, row.x, at, count);
    vf32 sine = (vf32)((vu32)load(type, row.sin, at, count) ^ negate_first);
    sine = row.is_transposed ? neighbours(sine) : sine;
    store(type, row.out, at, count, v_fma(x, load(type, row.cos, at, count), neighbours(x) * sine));
}

#define LANE_UNZIP(i, first) (2 * (i) + (first))

static ALWAYS_INLINE void turn_halves(DType type, bool unzips, Row row, int64_t at, int64_t half,
                                      int64_t count) {
    int64_t other = at + half;
    int64_t first = unzips && 2 * count < LANES ? 2 * count : unzips ? LANES : count;
    vf32 a = load(type, row.x, unzips ? 2 * at : at, first);
    vf32 b = load(type, row.x, unzips ? 2 * at + first : other, 2 * count - first);
    if (unzips) {
        vf32 evens = __builtin_shufflevector(a, b, EACH_LANE(LANE_UNZIP, 0));
        b = __builtin_shufflevector(a, b, EACH_LANE(LANE_UNZIP, 1));
        a = evens;
    }
    vf32 to_a = -load(type, row.sin, at, count), to_b = load(type, row.sin, other, count);
    store(type, row.out, at, count,
          v_fma(a, load(type, row.cos, at, count), b * (row.is_transposed ? to_b : to_a)));
    store(type, row.out, other, count,
          v_fma(b, load(type, row.cos, other, count), a * (row.is_transposed ? to_a : to_b)));
}

static ALWAYS_INLINE void turn(DType type, Pairing pairing, RotaryRows rows) {
    const int64_t span = pairing == PAIR_NEIGHBOURS ? rows.width : rows.width / 2;
    for (int64_t i = 0; i < rows.count; i++) {
#define ROW_OF(operand) (rows.data[operand] + i * rows.strides[operand])
        Row row = {ROW_OF(ROTARY_OUT), ROW_OF(ROTARY_X), ROW_OF(ROTARY_COS), ROW_OF(ROTARY_SIN),
                   rows.is_transposed};
        for (int64_t at = 0; at < span; at += LANES) {
            int64_t count = span - at < LANES ? span - at : LANES;
            if (pairing == PAIR_NEIGHBOURS) {
                turn_neighbours(type, row, at, count);
            } else {
                turn_halves(type, pairing != PAIR_HALVES, row, at, span, count);
            }
        }
    }
}

#define DEFINE_FOR_TYPE(type)                             \
    static void turn_##type(const RotaryRows *rows) {     \
        if (rows->pairing == PAIR_NEIGHBOURS) {           \
            turn(type, PAIR_NEIGHBOURS, *rows);           \
        } else if (rows->pairing == PAIR_HALVES) {        \
            turn(type, PAIR_HALVES, *rows);               \
        } else {                                          \
            turn(type, PAIR_NEIGHBOURS_TO_HALVES, *rows); \
        }                                                 \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const RotaryKernels PER_ISA(rotary_kernels) = {
    {[DT_F32] = turn_DT_F32, [DT_F16] = turn_DT_F16, [DT_BF16] = turn_DT_BF16}};
