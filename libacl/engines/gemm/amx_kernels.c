/* The microkernels for Intel's AMX. In plain C the same code runs on a model of the instructions.
 *
 * Four tiles hold 32 x 32 sums. A step adds 16 words of depth and takes the unit 64 cycles, in
 * which the core finishes a little of the tile before, and fetches a little of what is packed next.
 * Tiles move only to and from scratch, so none can touch a page that the checker protects. */
#include "engines/gemm/kernels.h"

#if defined(SIMD_AVX512) || defined(SIMD_GENERIC)
#include "cpu/simd/amx.h"
#include "engines/gemm/lookahead.h"
#include "engines/gemm/unit_kernels.h"

enum {
    SIDE = 2 * AMX_ROWS,
    PANEL_ROW_BYTES = 2 * AMX_ROW_BYTES,
    LOWER_SUMS = AMX_ROWS * SIDE,
    MOST_FETCHES = 6, /* of each operand in a step. More would hold up the tiles' own loads */
};

/* The tiles. */
enum { UPPER_LEFT, UPPER_RIGHT, LOWER_LEFT, LOWER_RIGHT, UPPER_A, LOWER_A, LEFT_B, RIGHT_B };

/* The tiles have just the rows that there are, so no row past them is read. */
static void configure(AmxState *amx, int64_t rows) {
    uint8_t upper = (uint8_t)min_i64(rows, AMX_ROWS), lower = (uint8_t)(rows - upper);
    AmxConfig config = {.palette = 1,
                        .rows = {[UPPER_LEFT] = upper,
                                 [UPPER_RIGHT] = upper,
                                 [UPPER_A] = upper,
                                 [LOWER_LEFT] = lower,
                                 [LOWER_RIGHT] = lower,
                                 [LOWER_A] = lower,
                                 [LEFT_B] = AMX_ROWS,
                                 [RIGHT_B] = AMX_ROWS}};
    for (int i = 0; i < AMX_TILES; i++) {
        config.row_bytes[i] = config.rows[i] != 0 ? AMX_ROW_BYTES : 0;
    }
    amx_configure(amx, &config);
}

#define DOT(c, a, b)                    \
    do {                                \
        if (type == DT_BF16) {          \
            amx_dot_bf16(amx, c, a, b); \
        } else {                        \
            amx_dot_i8(amx, c, a, b);   \
        }                               \
    } while (0)

/* Tiles are not renamed, so each is loaded as late as it can be, long after its last use. */
static ALWAYS_INLINE void add_step(AmxState *amx, DType type, bool is_tall, bool is_wide,
                                   const float *a, int64_t a_row, const float *b) {
    const int64_t a_bytes = a_row * (int64_t)sizeof(float);
    amx_load(amx, UPPER_A, a, a_bytes);
    amx_stream(amx, LEFT_B, b, PANEL_ROW_BYTES);
    DOT(UPPER_LEFT, UPPER_A, LEFT_B);
    if (is_wide) {
        amx_stream(amx, RIGHT_B, b + AMX_WORDS, PANEL_ROW_BYTES);
        DOT(UPPER_RIGHT, UPPER_A, RIGHT_B);
    }
    if (is_tall) {
        amx_load(amx, LOWER_A, a + AMX_ROWS * a_row, a_bytes);
        DOT(LOWER_LEFT, LOWER_A, LEFT_B);
    }
    if (is_tall && is_wide) {
        DOT(LOWER_RIGHT, LOWER_A, RIGHT_B);
    }
}

static ALWAYS_INLINE void zero_sums(AmxState *amx, bool is_tall) {
    amx_zero(amx, UPPER_LEFT);
    amx_zero(amx, UPPER_RIGHT);
    if (is_tall) {
        amx_zero(amx, LOWER_LEFT);
        amx_zero(amx, LOWER_RIGHT);
    }
}

static ALWAYS_INLINE void store_sums(AmxState *amx, bool is_tall, float *sums) {
    amx_store(amx, UPPER_LEFT, sums, PANEL_ROW_BYTES);
    amx_store(amx, UPPER_RIGHT, sums + AMX_WORDS, PANEL_ROW_BYTES);
    if (is_tall) {
        amx_store(amx, LOWER_LEFT, sums + LOWER_SUMS, PANEL_ROW_BYTES);
        amx_store(amx, LOWER_RIGHT, sums + LOWER_SUMS + AMX_WORDS, PANEL_ROW_BYTES);
    }
}

static ALWAYS_INLINE vf32 load_b(const UnitTile *tile, int64_t word, int64_t column) {
    return v_load(tile->panel + word * SIDE + column);
}

static __attribute__((noinline)) void mend(const UnitTile *tile) {
    mend_subnormals(tile, load_b);
}

static int64_t fetches(const Lookahead *ahead, int64_t steps) {
    return min_i64(ceil_div(lookahead_lines(ahead), steps), MOST_FETCHES);
}

/* Up to SIDE rows from `row`, with all the panels. */
static ALWAYS_INLINE void multiply_strip(AmxState *amx, DType type, int64_t row, int64_t rows,
                                         Strip a, const Panels *b, const GemmResult *result,
                                         Upcoming upcoming) {
    _Alignas(64) float sums[SIDE * SIDE] = {0}, last_words[AMX_WORDS * SIDE];
    const int64_t whole = b->rows / AMX_WORDS, steps = ceil_div(b->rows, AMX_WORDS);
    const size_t last_bytes = (size_t)(b->rows % AMX_WORDS) * PANEL_ROW_BYTES;
    if (whole < steps) {
        memset(last_words, 0, sizeof last_words);
    }
    const int64_t all_steps = steps * ceil_div(b->columns, SIDE), share = ceil_div(rows, steps);
    const int64_t of_a = fetches(&upcoming.a, all_steps), of_b = fetches(&upcoming.b, all_steps);
    const int64_t of_c = fetches(&upcoming.c, all_steps);
    const bool is_tall = rows > AMX_ROWS;
    const bool mends = type == DT_BF16 && may_flush(a, row, row + rows, b);
    configure(amx, rows);
    /* The tile whose sums are not yet in the result. At first it is empty. */
    UnitTile before = unit_tile((Rectangle){.row = row}, a, b, sums, result);
    for (int64_t column = 0; column < b->columns; column += SIDE) {
        Rectangle part = {row, column, rows, min_i64(b->columns - column, SIDE)};
        const UnitTile tile = unit_tile(part, a, b, sums, result);
        if (whole < steps) {
            memcpy(last_words, tile.panel + whole * AMX_WORDS * SIDE, last_bytes);
        }
        zero_sums(amx, is_tall);
        for (int64_t step = 0, finished = 0; step < steps; step++, finished += share) {
            add_step(amx, type, is_tall, part.columns > AMX_WORDS, tile.a.data + step * AMX_WORDS,
                     a.row, step < whole ? tile.panel + step * AMX_WORDS * SIDE : last_words);
            fetch_lines(&upcoming.a, of_a);
            fetch_lines(&upcoming.b, of_b);
            fetch_lines(&upcoming.c, of_c);
            if (finished < before.rows) {
                finish_rows(type, &before, finished, min_i64(share, rows - finished));
            }
        }
        store_sums(amx, is_tall, sums);
        before = tile;
        if (mends) {
            mend(&before);
        }
    }
    finish_rows(type, &before, 0, before.rows);
}

/* Other libraries on this thread configure the tiles in their own ways, so nothing is kept. */
static ALWAYS_INLINE void multiply(DType type, int64_t rows, Strip a, const Panels *b,
                                   const GemmResult *result) {
    AMX_STATE(amx);
    for (int64_t row = 0; row < rows; row += SIDE) {
        Upcoming upcoming = row == 0 && b->upcoming != NULL ? *b->upcoming : (Upcoming){0};
        multiply_strip(amx, type, row, min_i64(rows - row, SIDE), a, b, result, upcoming);
    }
    amx_release(amx);
}

static void multiply_pairs(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    multiply(DT_BF16, rows, a, b, result);
}

static void multiply_quads(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    multiply(DT_I8, rows, a, b, result);
}

static void pack_quads(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    _Static_assert(QUAD_BIAS == 128, "amx_dot_i8 takes b as unsigned");
    QUADS.pack_b(b, row, column, to);
}

#define AMX_TILE .tile_rows = SIDE, .tile_columns = SIDE
#define AMX_PAIRS UNIT_PAIRS, AMX_TILE, .pack_b = pack_pairs, .multiply = multiply_pairs
#define AMX_QUADS UNIT_QUADS, AMX_TILE, .pack_b = pack_quads, .multiply = multiply_quads

#if defined(SIMD_AVX512)
MICROKERNEL(bf16_amx, AMX_PAIRS, .needs = CPU_AMX_BF16);
MICROKERNEL(int8_amx, AMX_QUADS, .needs = CPU_AMX_INT8 | QUAD_FEATURES);
#else
MICROKERNEL(bf16_amx_model, AMX_PAIRS, .prefers = CPU_NONE_SUCH);
MICROKERNEL(int8_amx_model, AMX_QUADS, .prefers = CPU_NONE_SUCH);
#endif
#endif
