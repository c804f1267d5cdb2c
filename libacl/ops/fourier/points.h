/* Stockham's transform, with one pass for each factor of the length, and a sequence in each lane.
 * A length with a large prime factor goes through Bluestein's convolution with a chirp. */
#pragma once

#include "cpu/simd/simd.h"
#include "ops/fourier/kernels.h"

#include <math.h>

enum { WIDTH = LANES / 2 };

typedef double __attribute__((aligned(1), may_alias)) Real;

typedef struct __attribute__((may_alias)) Point {
    vf64 real, imaginary;
} Point;

static ALWAYS_INLINE Point plus(Point a, Point b) {
    return (Point){a.real + b.real, a.imaginary + b.imaginary};
}

static ALWAYS_INLINE Point minus(Point a, Point b) {
    return (Point){a.real - b.real, a.imaginary - b.imaginary};
}

static ALWAYS_INLINE Point add_turned(Point sum, Point x, const Real *root) {
    vf64 cosine = v_splat_f64(root[0]), sine = v_splat_f64(root[1]);
    return (Point){v_fma_f64(x.real, cosine, v_fma_f64(-x.imaginary, sine, sum.real)),
                   v_fma_f64(x.real, sine, v_fma_f64(x.imaginary, cosine, sum.imaginary))};
}

static ALWAYS_INLINE Point turned(Point x, const Real *root) {
    vf64 cosine = v_splat_f64(root[0]), sine = v_splat_f64(root[1]);
    return (Point){v_fma_f64(x.real, cosine, -(x.imaginary * sine)),
                   v_fma_f64(x.real, sine, x.imaginary * cosine)};
}

/* `from` has the transforms, of length `done`, of `radix * left` interleaved sequences, as [done,
 * radix, left]. `to` gets those of `left` sequences. There are `spacing` roots for each point. */
static void combine(const Point *from, Point *to, int64_t done, int64_t radix, int64_t left,
                    const Real *roots, int64_t spacing) {
    int64_t root_count = done * radix * left * spacing;
    for (int64_t round = 0; round < radix; round++) {
        for (int64_t bin = 0; bin < done; bin++) {
            int64_t step = (round * done + bin) * left * spacing;
            for (const Point *x = from + bin * radix * left, *end = x + left; x < end; x++) {
                Point sum = x[0];
                for (int64_t term = 1, root = step; term < radix; term++) {
                    sum = add_turned(sum, x[term * left], roots + 2 * root);
                    root += root + step < root_count ? step : step - root_count;
                }
                *to++ = sum;
            }
        }
    }
}

static ALWAYS_INLINE Point times_minus_i(Point x) {
    return (Point){x.imaginary, -x.real};
}

static ALWAYS_INLINE void transform_four(Point a, Point b, Point c, Point d, Point *out) {
    Point even = plus(a, c), odd = plus(b, d), gap = minus(a, c);
    Point turned_gap = {b.imaginary - d.imaginary, d.real - b.real};
    out[0] = plus(even, odd);
    out[1] = plus(gap, turned_gap);
    out[2] = minus(even, odd);
    out[3] = minus(gap, turned_gap);
}

/* One set of results of a radix of 2, 4 or 8, which share their products. Its roots are `step`
 * apart if it `turns`, and are otherwise all 1. */
static ALWAYS_INLINE void butterfly(int radix, const Point *from, int64_t left, Point *to,
                                    int64_t apart, const Real *roots, int64_t step, bool turns) {
#define TERM(i) (turns ? turned(from[(i) * left], roots + (i) * step) : from[(i) * left])
    if (radix == 2) {
        Point a = from[0], b = TERM(1);
        to[0] = plus(a, b);
        to[apart] = minus(a, b);
        return;
    }
    Point even[4], odd[4];
    if (radix == 4) {
        transform_four(from[0], TERM(1), TERM(2), TERM(3), even);
        UNROLLED for (int64_t i = 0; i < 4; i++) {
            to[i * apart] = even[i];
        }
        return;
    }
    transform_four(TERM(1), TERM(3), TERM(5), TERM(7), odd);
    odd[1] = plus(odd[1], times_minus_i(odd[1]));
    odd[2] = times_minus_i(odd[2]);
    odd[3] = minus(times_minus_i(odd[3]), odd[3]);
    transform_four(from[0], TERM(2), TERM(4), TERM(6), even);
    UNROLLED for (int64_t i = 0; i < 4; i++) {
        Point x = i % 2 ? (Point){odd[i].real * M_SQRT1_2, odd[i].imaginary * M_SQRT1_2} : odd[i];
        to[i * apart] = plus(even[i], x);
        to[(i + 4) * apart] = minus(even[i], x);
    }
#undef TERM
}

/* As combine, for those radices. */
static ALWAYS_INLINE void combine_evenly(const Point *from, Point *to, int64_t done, int radix,
                                         int64_t left, const Real *roots, int64_t spacing) {
    const int64_t apart = done * left;
    ROLLED for (int64_t i = 0; i < left; i++) {
        butterfly(radix, from + i, left, to++, apart, roots, 0, false);
    }
    for (int64_t bin = 1; bin < done; bin++) {
        ROLLED for (const Point *x = from + bin * radix * left, *end = x + left; x < end; x++) {
            butterfly(radix, x, left, to++, apart, roots, 2 * bin * left * spacing, true);
        }
    }
}

/* Gives whichever buffer has the result. */
static Point *transform_points(Point *from, Point *to, int64_t count, const Real *roots,
                               int64_t spacing) {
    for (int64_t done = 1, radix; done < count; done *= radix) {
        int64_t rest = count / done;
        int twos = __builtin_ctzll((uint64_t)rest);
        radix = twos >= 3 && twos != 4 ? 8 : twos >= 2 ? 4 : 2;
        while (rest % radix != 0) {
            radix++;
        }
        /* Such a first pass writes where it reads, which keeps one buffer out of the cache. */
        Point *filled = done == 1 && twos > 0 ? from : to;
        if (radix == 8) {
            combine_evenly(from, filled, done, 8, rest / 8, roots, spacing);
        } else if (radix == 4) {
            combine_evenly(from, filled, done, 4, rest / 4, roots, spacing);
        } else if (radix == 2) {
            combine_evenly(from, filled, done, 2, rest / 2, roots, spacing);
        } else {
            combine(from, filled, done, radix, rest / radix, roots, spacing);
        }
        to = filled == to ? from : to;
        from = filled;
    }
    return from;
}

/* Of complex numbers. All but the first are for a padded transform. */
typedef struct Tables {
    Real *roots, *chirp, *padded_roots, *filter;
} Tables;

static Tables tables_of(const Frames *frames, const FrameData *data) {
    Real *roots = data->tables, *chirp = roots + 2 * frames->length;
    Real *padded_roots = chirp + 2 * frames->points;
    return (Tables){roots, chirp, padded_roots, padded_roots + 2 * frames->padded};
}

static Point *points_of(const FrameData *data) {
    return (Point *)((char *)data->scratch + -(uintptr_t)data->scratch % CACHE_LINE_BYTES);
}

/* exp(-2 pi i k / n), turned from the first quadrant so that those on the axes are exact. */
static void store_root(Real *root, int64_t k, int64_t n) {
    double angle = M_PI_2 * (double)(4 * k % n) / (double)n;
    double real = cos(angle), imaginary = -sin(angle);
    for (int64_t turn = 0; turn < 4 * k / n; turn++) {
        double kept = real;
        real = imaginary;
        imaginary = -kept;
    }
    root[0] = real;
    root[1] = imaginary;
}

/* The inverse transform is the forward one, read backwards. */
static Point *transform_padded(Point *points, int64_t count, int64_t padded, Tables tables) {
    for (int64_t k = 0; k < count; k++) {
        points[k] = turned(points[k], tables.chirp + 2 * k);
    }
    memset(points + count, 0, (size_t)(padded - count) * sizeof *points);
    const Point *result = transform_points(points, points + padded, padded, tables.padded_roots, 1);
    for (int64_t k = 0; k < padded; k++) {
        points[k] = turned(result[k], tables.filter + 2 * k);
    }
    result = transform_points(points, points + padded, padded, tables.padded_roots, 1);
    for (int64_t k = 0; k < count; k++) {
        points[k] = turned(result[k == 0 ? 0 : padded - k], tables.chirp + 2 * k);
    }
    return points;
}

/* Transforms the points at the start of the scratch memory, and gives where the result is. */
static const Point *transform_loaded(const Frames *frames, const FrameData *data) {
    int64_t count = frames->points;
    Tables tables = tables_of(frames, data);
    Point *points = points_of(data);
    return frames->padded > 0 ? transform_padded(points, count, frames->padded, tables)
                              : transform_points(points, points + count, count, tables.roots,
                                                 frames->length / count);
}

static ALWAYS_INLINE vf64 gather(const Real *const *sequences, int64_t at) {
    vf64 x = {0};
    UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
        x[lane] = sequences[lane][at];
    }
    return x;
}

/* A bin of a real frame, from the transform of its `count` pairs. */
static ALWAYS_INLINE Point unpair(const Point *pairs, int64_t count, int64_t bin,
                                  const Real *roots) {
    int64_t own = bin < count ? bin : bin - count;
    Point a = pairs[own], b = pairs[own == 0 ? 0 : count - own];
    Point even = {(a.real + b.real) / 2, (a.imaginary - b.imaginary) / 2};
    Point odd = {(a.imaginary + b.imaginary) / 2, (b.real - a.real) / 2};
    return add_turned(even, odd, roots + 2 * bin);
}

#define LANE_OF_PART(i, unused) ((i) / 2 + (i) % 2 * WIDTH)

/* Each lane as a complex64. */
static ALWAYS_INLINE vf32 narrowed(Point x) {
    vf32 parts = v_from_f64(x.real, x.imaginary);
    return __builtin_shufflevector(parts, parts, EACH_LANE(LANE_OF_PART, 0));
}
