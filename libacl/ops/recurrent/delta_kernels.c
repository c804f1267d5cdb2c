#include "ops/recurrent/delta_kernels.h"

#include "engines/lines/define.h"

/* The scratch has the rows' first vectors, then their second ones, and so on. */
#define HELD(at, row) (held + ((at) + (row)) * LANES)

static ALWAYS_INLINE void move_as(DType type, bool saves, void *state, int64_t rows, int64_t width,
                                  LooseF32 *held) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t at = 0; at < width; at += LANES) {
            int64_t count = min_i64(width - at, LANES);
            if (saves) {
                store(type, state, row * width + at, count, v_load(HELD(at, row)));
            } else {
                v_store(HELD(at, row), load(type, state, row * width + at, count));
            }
        }
    }
}

static void move(DType type, bool saves, void *state, int64_t rows, int64_t width, LooseF32 *held) {
    if (type == DT_F32) {
        move_as(DT_F32, saves, state, rows, width, held);
    } else if (type == DT_F16) {
        move_as(DT_F16, saves, state, rows, width, held);
    } else {
        move_as(DT_BF16, saves, state, rows, width, held);
    }
}

/* Lane i is the sum of sums[i]. */
static ALWAYS_INLINE vf32 totals(vf32 sums[LANES]) {
    v_transpose(sums);
    vf32 total = sums[0];
    UNROLLED for (int i = 1; i < LANES; i++) {
        total += sums[i];
    }
    return total;
}

/* Returns the rows' products with the query. */
static ALWAYS_INLINE vf32 take_token(LooseF32 *held, int64_t width, const LooseF32 *query,
                                     const LooseF32 *key, vf32 value, float beta, float decay) {
    vf32 recalled[LANES] = {0}, read[LANES] = {0};
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 k = load(DT_F32, key, at, min_i64(width - at, LANES));
        UNROLLED for (int row = 0; row < LANES; row++) {
            recalled[row] = v_fma(v_load(HELD(at, row)), k, recalled[row]);
        }
    }
    float errors[LANES];
    v_store(errors, (value - totals(recalled) * decay) * beta);
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 k = load(DT_F32, key, at, min_i64(width - at, LANES));
        vf32 q = load(DT_F32, query, at, min_i64(width - at, LANES));
        UNROLLED for (int row = 0; row < LANES; row++) {
            vf32 next = v_fma(v_splat(errors[row]), k, v_load(HELD(at, row)) * decay);
            v_store(HELD(at, row), next);
            read[row] = v_fma(next, q, read[row]);
        }
    }
    return totals(read);
}

static void run(const DeltaSizes *sizes, const DeltaOperands *data, int64_t head, int64_t first,
                void *scratch) {
    const DType type = sizes->state_dtype;
    const int64_t width = sizes->key_size, rows = min_i64(sizes->value_size - first, LANES);
    const int64_t key_head = head / (sizes->value_heads / sizes->key_heads);
    const int64_t stride = sizes->state_stride * float_size(type);
    char *states =
        (char *)data->states + (head * sizes->value_size + first) * width * float_size(type);
    memset(scratch, 0, round_up(width, LANES) * sizeof(vf32));
    for (int64_t token = 0; token < sizes->tokens; token++) {
        const StateMoves moves = data->moves[token];
        const int64_t gate = token * sizes->value_heads + head;
        const int64_t value_at = gate * sizes->value_size + first;
        const int64_t key_at = (token * sizes->key_heads + key_head) * width;
        if (moves.load == PADDING) {
            store(DT_F32, data->out, value_at, rows, splat(0));
            continue;
        }
        if (moves.load != NO_STATE) {
            move(type, false, states + moves.load * stride, rows, width, scratch);
        }
        vf32 read = take_token(scratch, width, data->query + key_at, data->key + key_at,
                               load(DT_F32, data->value, value_at, rows), data->beta[gate],
                               data->decay[gate]);
        store(DT_F32, data->out, value_at, rows, read * sizes->scale);
        if (moves.save != NO_STATE) {
            move(type, true, states + moves.save * stride, rows, width, scratch);
        }
    }
}

const DeltaKernel PER_ISA(delta_rule) = {LANES, run};
