#include "ops/recurrent/kernels.h"

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/hyperbolic.h"

/* The same lanes of any vector of a step. */
typedef struct Lanes {
    int64_t size, first, count;
} Lanes;

static ALWAYS_INLINE vf32 get(const CellValue *vectors, int index, Lanes at) {
    const void *from = vectors + index * at.size + at.first;
    return at.count >= LANES ? v_load(from) : v_load_partial(from, at.count);
}

static ALWAYS_INLINE void put(CellValue *vectors, int index, Lanes at, vf32 x) {
    void *to = vectors + index * at.size + at.first;
    if (at.count >= LANES) {
        v_store(to, x);
    } else {
        v_store_partial(to, x, at.count);
    }
}

#define EACH_LANES(at, step)                                         \
    for (Lanes at = {(step)->size, 0, (step)->size}; (at).count > 0; \
         (at).first += LANES, (at).count -= LANES)

static ALWAYS_INLINE vf32 gate_sum(const CellStep *step, int gate, Lanes at) {
    return get(step->from_input, gate, at) + get(step->from_hidden, gate, at);
}

static ALWAYS_INLINE void put_both(const CellStep *step, int gate, Lanes at, vf32 gradient) {
    put(step->from_input, gate, at, gradient);
    put(step->from_hidden, gate, at, gradient);
}

static void lstm_forward(const CellStep *step) {
    CellValue *now = step->current;
    EACH_LANES(at, step) {
        vf32 i = v_sigmoid(gate_sum(step, 0, at)), f = v_sigmoid(gate_sum(step, 1, at));
        vf32 j = v_tanh(gate_sum(step, 2, at)), o = v_sigmoid(gate_sum(step, 3, at));
        vf32 old_c = get(step->previous, LSTM_C, at), c = v_fma(f, old_c, i * j);
        vf32 tanh_c = v_tanh(c), h = o * tanh_c;
        vi32 is_live = get(now, LSTM_MASK, at) != 0;
        put(now, CELL_Y, at, v_select(is_live, h, v_splat(0)));
        put(now, CELL_H, at, v_select(is_live, h, get(step->previous, CELL_H, at)));
        put(now, LSTM_C, at, v_select(is_live, c, old_c));
        put(now, LSTM_I, at, i);
        put(now, LSTM_J, at, j);
        put(now, LSTM_F, at, f);
        put(now, LSTM_O, at, o);
        put(now, LSTM_TANH_C, at, tanh_c);
    }
}

static void lstm_backward(const CellStep *step) {
    const CellValue *now = step->current;
    const vf32 zero = v_splat(0);
    EACH_LANES(at, step) {
        vf32 i = get(now, LSTM_I, at), j = get(now, LSTM_J, at), f = get(now, LSTM_F, at);
        vf32 o = get(now, LSTM_O, at), tanh_c = get(now, LSTM_TANH_C, at);
        vf32 later_h = get(step->carried, 0, at), later_c = get(step->carried, 1, at);
        vf32 by_h = later_h + get(now, CELL_Y, at);
        vf32 by_c = v_fma(by_h * o, 1 - tanh_c * tanh_c, later_c);
        vf32 old_c = get(step->previous, LSTM_C, at);
        vi32 is_live = get(now, LSTM_MASK, at) != 0;
        put_both(step, 0, at, v_select(is_live, by_c * j * i * (1 - i), zero));
        put_both(step, 1, at, v_select(is_live, by_c * old_c * f * (1 - f), zero));
        put_both(step, 2, at, v_select(is_live, by_c * i * (1 - j * j), zero));
        put_both(step, 3, at, v_select(is_live, by_h * tanh_c * o * (1 - o), zero));
        put(step->carried, 0, at, v_select(is_live, zero, later_h));
        put(step->carried, 1, at, v_select(is_live, by_c * f, later_c));
    }
}

static void gru_forward(const CellStep *step) {
    CellValue *now = step->current;
    EACH_LANES(at, step) {
        vf32 reset = v_sigmoid(gate_sum(step, 0, at)), update = v_sigmoid(gate_sum(step, 1, at));
        vf32 hidden_new = get(step->from_hidden, 2, at);
        vf32 fresh = v_tanh(v_fma(reset, hidden_new, get(step->from_input, 2, at)));
        vf32 h = v_fma(update, get(step->previous, CELL_H, at) - fresh, fresh);
        put(now, CELL_Y, at, h);
        put(now, CELL_H, at, h);
        put(now, GRU_UPDATE, at, update);
        put(now, GRU_RESET, at, reset);
        put(now, GRU_NEW, at, fresh);
        put(now, GRU_HIDDEN_NEW, at, hidden_new);
    }
}

static void gru_backward(const CellStep *step) {
    const CellValue *now = step->current;
    EACH_LANES(at, step) {
        vf32 update = get(now, GRU_UPDATE, at), reset = get(now, GRU_RESET, at);
        vf32 fresh = get(now, GRU_NEW, at), old_h = get(step->previous, CELL_H, at);
        vf32 by_h = get(step->carried, 0, at) + get(now, CELL_Y, at);
        vf32 by_new = by_h * (1 - update) * (1 - fresh * fresh);
        put_both(step, 0, at, by_new * get(now, GRU_HIDDEN_NEW, at) * reset * (1 - reset));
        put_both(step, 1, at, by_h * (old_h - fresh) * update * (1 - update));
        put(step->from_input, 2, at, by_new);
        put(step->from_hidden, 2, at, by_new * reset);
        put(step->carried, 0, at, by_h * update);
    }
}

const CellKernels PER_ISA(lstm_kernels) = {lstm_forward, lstm_backward};
const CellKernels PER_ISA(gru_kernels) = {gru_forward, gru_backward};
