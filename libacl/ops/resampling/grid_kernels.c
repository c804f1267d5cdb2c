/* The commonest grid sampling, with a point in each lane. */
#include "cpu/simd/simd.h"
#include "ops/resampling/kernels.h"

#include <math.h>

#define LANE_EVERY_OTHER(i, first) (2 * (i) + (first))
#define LANE_GATHERED(i, plane) element_at(plane, tap->offsets[i])

enum { CORNERS = 4, BLOCK_VECTORS = GRID_BLOCK_POINTS / LANES };

/* Where a tap is outside the input, its weight is 0 and its offset is still valid. */
typedef struct LaneTap {
    vi32 offsets, inside;
    vf32 weights;
} LaneTap;

static ALWAYS_INLINE float element_at(const char *plane, int64_t offset) {
    float x;
    memcpy(&x, plane + offset * sizeof x, sizeof x);
    return x;
}

static ALWAYS_INLINE vf32 weighted(const LaneTap *tap, const char *plane) {
    return tap->weights * (vf32)((vi32)(vf32){EACH_LANE(LANE_GATHERED, plane)} & tap->inside);
}

static ALWAYS_INLINE LaneTap tap_at(vf32 at, vf32 weights, float size) {
    vi32 inside = (at >= 0) & (at < size);
    return (LaneTap){v_to_i32(at) & inside, inside, (vf32)((vi32)weights & inside)};
}

/* The mirrors are `margin` beyond the first and the last element. */
static ALWAYS_INLINE vf32 reflected(vf32 at, float size, float margin) {
    float span = size - 1 + 2 * margin;
    vf32 phase = v_abs(at + margin);
    if (v_any(phase >= 2 * span)) {
        ROLLED for (int i = 0; i < LANES; i++) {
            phase[i] = fmodf(phase[i], 2 * span);
        }
    }
    vf32 image = v_select(phase > span, 2 * span - phase, phase) - margin;
    return v_select((at < 0) | (at > size - 1), image, at);
}

static ALWAYS_INLINE void find_axis_taps(const GridSampling *sampling, int axis, vf32 coordinates,
                                         LaneTap taps[2]) {
    float size = (float)sampling->sizes[axis], aligned = sampling->aligns_corners;
    vf32 at = (coordinates + 1) * ((size - aligned) / 2) - (1 - aligned) / 2;
    if (sampling->padding == GRID_REFLECTION && size > aligned) {
        at = reflected(at, size, (1 - aligned) / 2);
    }
    if (sampling->padding != GRID_ZEROS) {
        at = v_min((vf32)((vi32)at & (at > 0)), v_splat(size - 1));
    }
    at = sampling->mode == GRID_NEAREST ? v_round(at) : at;
    vf32 below = v_floor(at), fraction = at - below;
    taps[0] = tap_at(below, 1 - fraction, size);
    taps[1] = tap_at(below + 1, fraction, size);
}

static ALWAYS_INLINE void find_corners(const GridSampling *sampling, const char *grid,
                                       int64_t count, int corners, LaneTap *taps) {
    int64_t early = min_i64(2 * count, LANES);
    vf32 low = v_load_partial(grid, early);
    vf32 high = v_load_partial(grid + early * sizeof(float), 2 * count - early);
    LaneTap x[2], y[2];
    find_axis_taps(sampling, 0, __builtin_shufflevector(low, high, EACH_LANE(LANE_EVERY_OTHER, 0)),
                   x);
    find_axis_taps(sampling, 1, __builtin_shufflevector(low, high, EACH_LANE(LANE_EVERY_OTHER, 1)),
                   y);
    UNROLLED for (int i = 0; i < corners; i++) {
        LaneTap across = x[i % 2], down = y[i / 2];
        taps[i] = (LaneTap){across.offsets + down.offsets * (int32_t)sampling->sizes[0],
                            across.inside & down.inside, across.weights * down.weights};
    }
}

static ALWAYS_INLINE void find_block_taps(const GridSampling *sampling, const GridData *data,
                                          PointBlock block, int corners, LaneTap taps[][CORNERS]) {
    const char *grid = (const char *)data->grid +
                       (block.image * sampling->points + block.first) * 2 * sizeof(float);
    for (int64_t i = 0; i < block.count; i += LANES) {
        find_corners(sampling, grid + i * 2 * sizeof(float), min_i64(LANES, block.count - i),
                     corners, taps[i / LANES]);
    }
}

static ALWAYS_INLINE void sample_block(const GridSampling *sampling, const GridData *data,
                                       int64_t item, int corners) {
    PointBlock block = point_block(sampling, item);
    LaneTap taps[BLOCK_VECTORS][CORNERS];
    find_block_taps(sampling, data, block, corners, taps);
    for (int64_t channel = 0; channel < sampling->channels; channel++) {
        int64_t plane = block.image * sampling->channels + channel;
        const char *from = (const char *)data->input + plane * sampling->area * sizeof(float);
        char *to = (char *)data->to + (plane * sampling->points + block.first) * sizeof(float);
        for (int64_t i = 0; i < block.count; i += LANES) {
            vf32 sum = weighted(&taps[i / LANES][0], from);
            ROLLED for (int corner = 1; corner < corners; corner++) {
                sum += weighted(&taps[i / LANES][corner], from);
            }
            v_store_partial(to + i * sizeof(float), sum, min_i64(LANES, block.count - i));
        }
    }
}

static void sample(const GridSampling *sampling, const GridData *data, int64_t item) {
    if (sampling->mode == GRID_NEAREST) {
        sample_block(sampling, data, item, 1);
    } else {
        sample_block(sampling, data, item, CORNERS);
    }
}

/* Points may share an element, so they add to it one by one. */
static ALWAYS_INLINE void spread_block(LaneTap taps[][CORNERS], int corners, int64_t count,
                                       const char *grad, char *plane) {
    for (int64_t i = 0; i < count; i++) {
        float share = element_at(grad, i);
        UNROLLED for (int corner = 0; corner < corners; corner++) {
            const LaneTap *tap = &taps[(uint64_t)i / LANES][corner];
            uint64_t lane = (uint64_t)i % LANES;
            if (tap->inside[lane]) {
                int64_t offset = tap->offsets[lane];
                float sum = element_at(plane, offset) + tap->weights[lane] * share;
                memcpy(plane + offset * sizeof sum, &sum, sizeof sum);
            }
        }
    }
}

static ALWAYS_INLINE void spread(const GridSampling *sampling, const GridData *data, int64_t item,
                                 int corners) {
    PlaneBlock planes = plane_block(sampling, item);
    int64_t blocks = ceil_div(sampling->points, GRID_BLOCK_POINTS);
    size_t plane_bytes = (size_t)sampling->area * sizeof(float);
    memset((char *)data->to + planes.first * plane_bytes, 0,
           (planes.end - planes.first) * plane_bytes);
    for (int64_t turn = 0; turn < blocks; turn++) {
        PointBlock block = point_block(sampling, planes.image * blocks + turn);
        LaneTap taps[BLOCK_VECTORS][CORNERS];
        find_block_taps(sampling, data, block, corners, taps);
        for (int64_t plane = planes.first; plane < planes.end; plane++) {
            int64_t point = plane * sampling->points + block.first;
            spread_block(taps, corners, block.count,
                         (const char *)data->grad + point * sizeof(float),
                         (char *)data->to + plane * plane_bytes);
        }
    }
}

static void input_gradient(const GridSampling *sampling, const GridData *data, int64_t item) {
    if (sampling->mode == GRID_NEAREST) {
        spread(sampling, data, item, 1);
    } else {
        spread(sampling, data, item, CORNERS);
    }
}

const GridLaneKernels PER_ISA(grid_lanes) = {{sample, input_gradient}};
