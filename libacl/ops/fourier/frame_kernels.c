/* The transforms of a signal's windowed frames. */
#include "ops/fourier/points.h"

static void fill_tables(const Frames *frames, const FrameData *data) {
    Tables tables = tables_of(frames, data);
    int64_t count = frames->points, padded = frames->padded;
    for (int64_t k = 0; k < frames->length; k++) {
        store_root(tables.roots + 2 * k, k, frames->length);
    }
    if (padded == 0) {
        return;
    }
    Point *points = points_of(data);
    memset(points, 0, (size_t)padded * sizeof *points);
    for (int64_t k = 0, square = 0; k < count; square = (square + 2 * k + 1) % (2 * count), k++) {
        Real *chirp = tables.chirp + 2 * k;
        store_root(chirp, square, 2 * count);
        points[k] = points[k == 0 ? 0 : padded - k] =
            (Point){v_splat_f64(chirp[0]), v_splat_f64(-chirp[1])};
    }
    for (int64_t k = 0; k < padded; k++) {
        store_root(tables.padded_roots + 2 * k, k, padded);
    }
    points = transform_points(points, points + padded, padded, tables.padded_roots, 1);
    for (int64_t k = 0; k < padded; k++) {
        tables.filter[2 * k] = points[k].real[0] / (double)padded;
        tables.filter[2 * k + 1] = points[k].imaginary[0] / (double)padded;
    }
}

static void load_points(const Frames *frames, const FrameData *data, int64_t first, bool in_pairs,
                        Point *points) {
    const Real *window = data->window, *starts[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) {
        int64_t start = min_i64(first + lane, frames->count - 1) * frames->hop;
        starts[lane] = (const Real *)data->signal + start * (frames->is_complex ? 2 : 1);
    }
    for (int64_t at = 0; at < frames->length; at += in_pairs ? 2 : 1) {
        if (in_pairs) {
            *points++ =
                (Point){gather(starts, at) * window[at], gather(starts, at + 1) * window[at + 1]};
        } else if (frames->is_complex) {
            Point x = {gather(starts, 2 * at), gather(starts, 2 * at + 1)};
            *points++ = turned(x, window + 2 * at);
        } else {
            *points++ = (Point){gather(starts, at) * window[at], {0}};
        }
    }
}

static ALWAYS_INLINE void store_bin(const Frames *frames, char *out, int64_t at, Point x,
                                    int64_t count) {
    x = (Point){x.real * frames->scale, x.imaginary * frames->scale};
    if (frames->is_narrow) {
        v_store_partial(out + at * 2 * sizeof(float), narrowed(x), 2 * count);
        return;
    }
    for (int64_t lane = 0; lane < count; lane++) {
        ((Real *)out)[2 * (at + lane)] = x.real[lane];
        ((Real *)out)[2 * (at + lane) + 1] = x.imaginary[lane];
    }
}

static void transform(const Frames *frames, const FrameData *data, int64_t first) {
    int64_t count = frames->points, spacing = frames->length / count;
    bool in_pairs = spacing == 2;
    Tables tables = tables_of(frames, data);
    Point *points = points_of(data);
    for (int64_t end = min_i64(first + FRAME_BLOCK, frames->count); first < end; first += WIDTH) {
        load_points(frames, data, first, in_pairs, points);
        const Point *result = transform_loaded(frames, data);
        for (int64_t bin = 0; bin < frames->bins; bin++) {
            store_bin(frames, data->out, bin * frames->count + first,
                      in_pairs ? unpair(result, count, bin, tables.roots) : result[bin],
                      min_i64(WIDTH, end - first));
        }
    }
}

const FourierKernels PER_ISA(fourier) = {fill_tables, transform};
