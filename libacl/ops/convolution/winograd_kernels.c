/* Along one axis, the results y0 = d0 g0 + d1 g1 + d2 g2 and y1 = d1 g0 + d2 g1 + d3 g2 take four
 * products in place of six:
 *
 *     m0 = (d0 - d2) g0                     m3 = (d3 - d1) g2
 *     m1 = (d1 + d2) (g0 + g2 + g1) / 2     m2 = (d2 - d1) (g0 + g2 - g1) / 2
 *     y0 = m0 + m1 + m2                     y1 = m1 - m2 + m3
 *
 * Neither result has a term from outside its own window, and the only factor is a power of two.
 * Each transform does this along both axes. */
#include "ops/convolution/winograd_kernels.h"

#include "cpu/simd/simd.h"

static ALWAYS_INLINE void spread_input(vf32 d0, vf32 d1, vf32 d2, vf32 d3, vf32 to[4]) {
    to[0] = d0 - d2;
    to[1] = d1 + d2;
    to[2] = d2 - d1;
    to[3] = d3 - d1;
}

static ALWAYS_INLINE void spread_filter(vf32 g0, vf32 g1, vf32 g2, vf32 to[4]) {
    vf32 ends = (g0 + g2) * 0.5F;
    to[0] = g0;
    to[1] = v_fma(g1, v_splat(0.5F), ends);
    to[2] = v_fma(g1, v_splat(-0.5F), ends);
    to[3] = g2;
}

/* Returns the place of the next point. */
static ALWAYS_INLINE float *store_points(float *to, int64_t point, const vf32 values[4]) {
    UNROLLED for (int i = 0; i < 4; i++, to += point) {
        v_store(to, values[i]);
    }
    return to;
}

static void input(const float *sheet, int64_t down, int64_t across, Points to) {
    const int64_t pitch = (2 * across + 2) * LANES;
    for (int64_t row = 0; row < down; row++) {
        ROLLED for (int64_t column = 0; column < across; column++) {
            const float *d = sheet + 2 * (row * pitch + column * LANES);
            vf32 half[4][4], whole[4];
            UNROLLED for (int64_t j = 0; j < 4; j++, d += LANES) {
                spread_input(v_load(d), v_load(d + pitch), v_load(d + 2 * pitch),
                             v_load(d + 3 * pitch), half[j]);
            }
            float *next = to.data + (row * across + column) * to.row;
            UNROLLED for (int i = 0; i < 4; i++) {
                spread_input(half[0][i], half[1][i], half[2][i], half[3][i], whole);
                next = store_points(next, to.point, whole);
            }
        }
    }
}

static void filters(const float *from, int64_t count, int64_t next, int64_t tap, Points to) {
    ROLLED for (int64_t at = 0; at < count; at++) {
        const float *g = from + at * next;
        vf32 half[3][4], whole[4];
        UNROLLED for (int64_t j = 0; j < 3; j++) {
            spread_filter(v_load(g + j * tap), v_load(g + (j + 3) * tap), v_load(g + (j + 6) * tap),
                          half[j]);
        }
        float *place = to.data + at * to.row;
        UNROLLED for (int i = 0; i < 4; i++) {
            spread_filter(half[0][i], half[1][i], half[2][i], whole);
            place = store_points(place, to.point, whole);
        }
    }
}

static bool output(Points from, const float *bias, int64_t rows, int64_t columns, float *sheet) {
    const vf32 offset = v_load(bias);
    vf32 poison = {0};
    int64_t tile = 0;
    for (int64_t row = 0; row < rows; row += 2) {
        ROLLED for (int64_t column = 0; column < columns; column += 2, tile++) {
            const float *m = from.data + tile * from.row;
            vf32 half[2][4];
            UNROLLED for (int i = 0; i < 4; i++) {
                const float *own = m + 4 * from.point * i;
                vf32 m1 = v_load(own + from.point), m2 = v_load(own + 2 * from.point);
                half[0][i] = v_load(own) + (m1 + m2);
                half[1][i] = (m1 - m2) + v_load(own + 3 * from.point);
            }
            UNROLLED for (int j = 0; j < 2; j++) {
                vf32 upper = half[j][0] + (half[j][1] + half[j][2]) + offset;
                vf32 lower = (half[j][1] - half[j][2]) + half[j][3] + offset;
                poison = v_fma(upper + lower, (vf32){0}, poison);
                if (column + j < columns) {
                    float *to = sheet + (row * columns + column + j) * LANES;
                    v_store(to, upper);
                    if (row + 1 < rows) {
                        v_store(to + columns * LANES, lower);
                    }
                }
            }
        }
    }
    return !v_any(v_is_nan(poison));
}

const WinogradKernels PER_ISA(winograd_kernels) = {input, filters, output};
