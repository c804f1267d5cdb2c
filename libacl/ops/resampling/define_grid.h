/* Grid sampling in the type RESAMPLE_REAL. A point's taps are found once for many channels. */
#pragma once

#include "cpu/simd/simd.h"
#include "ops/resampling/kernels.h"

#include <tgmath.h>

typedef RESAMPLE_REAL Real;
typedef RESAMPLE_REAL Element __attribute__((aligned(1), may_alias)); /* a Real in a tensor */

enum { AXIS_TAPS = 4, POINT_TAPS = 16 };

/* A position in elements, and its derivative by the grid's coordinate. */
typedef struct Position {
    Real at, slope;
} Position;

/* Only those inside the input. `slopes` are the weights' derivatives by each coordinate. */
typedef struct Taps {
    int count;
    int64_t offsets[POINT_TAPS];
    Real weights[POINT_TAPS], slopes[GRID_AXES][POINT_TAPS];
} Taps;

static ALWAYS_INLINE Position padded(const GridSampling *sampling, int64_t size, Position p) {
    if (sampling->padding == GRID_ZEROS) {
        return p;
    }
    Real last = (Real)(size - 1);
    Real margin = sampling->aligns_corners ? 0 : (Real)0.5, span = last + 2 * margin;
    if (sampling->padding == GRID_REFLECTION && span > 0 && (p.at < 0 || p.at > last)) {
        Real distance = fabs(p.at + margin);
        Real phase = distance < 2 * span ? distance : fmod(distance, 2 * span);
        p.slope = (p.at + margin < 0) != (phase > span) ? -p.slope : p.slope;
        p.at = (phase > span ? 2 * span - phase : phase) - margin;
    }
    return p.at >= last ? (Position){last, 0} : p.at > 0 ? p : (Position){0, 0};
}

static ALWAYS_INLINE void add_tap(Taps *taps, int64_t size, Real at, Real weight, Real slope) {
    if (at >= 0 && at < (Real)size) {
        taps->offsets[taps->count] = min_i64((int64_t)at, size - 1);
        taps->weights[taps->count] = weight;
        taps->slopes[0][taps->count++] = slope;
    }
}

static ALWAYS_INLINE void find_axis_taps(const GridSampling *sampling, int64_t size,
                                         Real coordinate, Taps *taps) {
    Real half = (Real)(size - sampling->aligns_corners) / 2;
    Position p = {(coordinate + 1) * half - (sampling->aligns_corners ? 0 : (Real)0.5), half};
    taps->count = 0;
    if (sampling->mode == GRID_CUBIC) {
        Real below = floor(p.at);
        for (int tap = -1; tap < AXIS_TAPS - 1; tap++) {
            double distance = fabs(p.at - below - (Real)tap);
            add_tap(taps, size, padded(sampling, size, (Position){below + (Real)tap, 0}).at,
                    (Real)cubic_weight(CUBIC_SHARP, distance),
                    (Real)cubic_derivative(CUBIC_SHARP, distance) * (tap > 0 ? -half : half));
        }
        return;
    }
    p = padded(sampling, size, p);
    if (sampling->mode == GRID_NEAREST) {
        add_tap(taps, size, nearbyint(p.at), 1, 0);
        return;
    }
    Real below = floor(p.at), fraction = p.at - below;
    add_tap(taps, size, below, 1 - fraction, -p.slope);
    add_tap(taps, size, below + 1, fraction, p.slope);
}

/* Each axis multiplies the taps of those before it, in place and so from the end. */
static ALWAYS_INLINE void find_taps(const GridSampling *sampling, const GridData *data,
                                    int64_t point, bool wants_slopes, Taps *taps) {
    const Element *coordinates = (const Element *)data->grid + point * sampling->axes;
    find_axis_taps(sampling, sampling->sizes[0], coordinates[0], taps);
    int64_t stride = 1;
    for (int axis = 1; axis < sampling->axes; axis++) {
        Taps along;
        find_axis_taps(sampling, sampling->sizes[axis], coordinates[axis], &along);
        stride *= sampling->sizes[axis - 1];
        int count = taps->count;
        ROLLED for (int j = along.count - 1; j >= 0; j--) {
            ROLLED for (int i = 0; i < count; i++) {
                int to = j * count + i;
                if (wants_slopes) {
                    for (int earlier = 0; earlier < axis; earlier++) {
                        taps->slopes[earlier][to] = taps->slopes[earlier][i] * along.weights[j];
                    }
                    taps->slopes[axis][to] = taps->weights[i] * along.slopes[0][j];
                }
                taps->offsets[to] = taps->offsets[i] + along.offsets[j] * stride;
                taps->weights[to] = taps->weights[i] * along.weights[j];
            }
        }
        taps->count *= along.count;
    }
}

static ALWAYS_INLINE void find_block_taps(const GridSampling *sampling, const GridData *data,
                                          PointBlock block, bool wants_slopes, Taps *taps) {
    for (int64_t i = 0; i < block.count; i++) {
        find_taps(sampling, data, block.image * sampling->points + block.first + i, wants_slopes,
                  &taps[i]);
    }
}

static ALWAYS_INLINE Real sum_taps(const Taps *taps, const Real *weights, const Element *plane) {
    const int64_t *at = taps->offsets;
    if (taps->count == 4) {
        return (weights[0] * plane[at[0]] + weights[1] * plane[at[1]]) +
               (weights[2] * plane[at[2]] + weights[3] * plane[at[3]]);
    }
    Real sum = 0;
    ROLLED for (int tap = 0; tap < taps->count; tap++) {
        sum += weights[tap] * plane[at[tap]];
    }
    return sum;
}

static void grid_sample(const GridSampling *sampling, const GridData *data, int64_t item) {
    PointBlock block = point_block(sampling, item);
    Taps taps[GRID_BLOCK_POINTS];
    find_block_taps(sampling, data, block, false, taps);
    for (int64_t channel = 0; channel < sampling->channels; channel++) {
        int64_t plane = block.image * sampling->channels + channel;
        const Element *from = (const Element *)data->input + plane * sampling->area;
        Element *to = (Element *)data->to + plane * sampling->points + block.first;
        for (int64_t i = 0; i < block.count; i++) {
            to[i] = sum_taps(&taps[i], taps[i].weights, from);
        }
    }
}

static void grid_input_gradient(const GridSampling *sampling, const GridData *data, int64_t item) {
    PlaneBlock planes = plane_block(sampling, item);
    int64_t image = planes.image, first = planes.first, end = planes.end;
    int64_t blocks = ceil_div(sampling->points, GRID_BLOCK_POINTS), area = sampling->area;
    memset((Element *)data->to + first * area, 0, (size_t)((end - first) * area) * sizeof(Real));
    for (int64_t turn = 0; turn < blocks; turn++) {
        PointBlock block = point_block(sampling, image * blocks + turn);
        Taps taps[GRID_BLOCK_POINTS];
        find_block_taps(sampling, data, block, false, taps);
        for (int64_t plane = first; plane < end; plane++) {
            const Element *grad = (const Element *)data->grad + plane * sampling->points;
            Element *to = (Element *)data->to + plane * area;
            for (int64_t i = 0; i < block.count; i++) {
                Real share = grad[block.first + i];
                ROLLED for (int tap = 0, count = taps[i].count; tap < count; tap++) {
                    to[taps[i].offsets[tap]] += taps[i].weights[tap] * share;
                }
            }
        }
    }
}

static void grid_grid_gradient(const GridSampling *sampling, const GridData *data, int64_t item) {
    PointBlock block = point_block(sampling, item);
    Taps taps[GRID_BLOCK_POINTS];
    Real sums[GRID_BLOCK_POINTS * GRID_AXES] = {0};
    int axes = sampling->axes;
    find_block_taps(sampling, data, block, true, taps);
    int64_t channels = sampling->channels;
    for (int64_t plane = block.image * channels; plane < (block.image + 1) * channels; plane++) {
        const Element *from = (const Element *)data->input + plane * sampling->area;
        const Element *grad = (const Element *)data->grad + plane * sampling->points + block.first;
        for (int64_t i = 0; i < block.count; i++) {
            ROLLED for (int axis = 0; axis < axes; axis++) {
                sums[i * axes + axis] += grad[i] * sum_taps(&taps[i], taps[i].slopes[axis], from);
            }
        }
    }
    memcpy((Element *)data->to + (block.image * sampling->points + block.first) * axes, sums,
           (size_t)(block.count * axes) * sizeof(Real));
}
