#include "ops/fourier/line_kernels.h"

#include "ops/fourier/points.h"

typedef float __attribute__((aligned(1), may_alias)) Narrow;
typedef int64_t __attribute__((aligned(1), may_alias)) NarrowPair;

/* One side of a pass. Spare lanes repeat the last line. */
typedef struct Lanes {
    char *signals[WIDTH];
    int64_t lines[WIDTH];
    bool is_narrow, is_real;
    double sign; /* of the imaginary parts */
} Lanes;

static Lanes lanes_of(const LinePass *pass, const LineLayout *layout, const void *base,
                      int64_t first) {
    Lanes lanes = {.is_narrow = layout->dtype == DT_F32 || layout->dtype == DT_C64,
                   .is_real = layout->dtype == DT_F32 || layout->dtype == DT_F64,
                   .sign = layout->is_conjugated ? -1 : 1};
    int64_t bytes = layout->length * (lanes.is_narrow ? 4 : 8) * (lanes.is_real ? 1 : 2);
    for (int lane = 0; lane < WIDTH; lane++) {
        int64_t line = min_i64(first + lane, pass->frames.count - 1);
        lanes.signals[lane] = (char *)base + line / pass->lines_each * bytes;
        lanes.lines[lane] = line % pass->lines_each;
    }
    return lanes;
}

#define LANE_OF_PAIR(i, unused) ((i) % WIDTH * 2 + (i) / WIDTH)

/* A pair is a complex element of the signals, or two real ones. */
static ALWAYS_INLINE Point load_pair(const Lanes *lanes, int64_t at) {
    if (lanes->is_narrow) {
        vi64 pairs = {0};
        UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
            pairs[lane] = ((const NarrowPair *)lanes->signals[lane])[at];
        }
        vf32 parts = __builtin_shufflevector((vf32)pairs, (vf32)pairs, EACH_LANE(LANE_OF_PAIR, 0));
        return (Point){v_low_to_f64(parts), v_high_to_f64(parts) * lanes->sign};
    }
    const Real *signals[WIDTH];
    UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
        signals[lane] = (const Real *)lanes->signals[lane];
    }
    return (Point){gather(signals, 2 * at), gather(signals, 2 * at + 1) * lanes->sign};
}

static ALWAYS_INLINE void store_pair(const Lanes *lanes, int64_t at, Point x) {
    x.imaginary *= lanes->sign;
    vi64 pairs = (vi64)narrowed(x);
    UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
        if (lanes->is_narrow) {
            ((NarrowPair *)lanes->signals[lane])[at] = pairs[lane];
        } else {
            ((Real *)lanes->signals[lane])[2 * at] = x.real[lane];
            ((Real *)lanes->signals[lane])[2 * at + 1] = x.imaginary[lane];
        }
    }
}

/* The opposite of unpair. A real signal's first and middle bins have no imaginary part. */
static ALWAYS_INLINE Point paired_bin(const Lanes *lanes, int64_t count, int64_t bin,
                                      const Real *roots) {
    Point a = load_pair(lanes, bin), b = load_pair(lanes, count - bin);
    if (bin == 0) {
        a.imaginary = b.imaginary = (vf64){0};
    }
    Point even = {a.real + b.real, a.imaginary - b.imaginary};
    return add_turned(even, (Point){-a.imaginary - b.imaginary, a.real - b.real}, roots + 2 * bin);
}

/* For whole signals, if they are complex or of an even length. */
static void transform_pairs(const LinePass *pass, const FrameData *data, Lanes from, Lanes to) {
    int64_t count = pass->frames.points, stored = to.is_real ? count : pass->to.length;
    const Real *roots = data->tables;
    Point *points = points_of(data);
    for (int64_t at = 0; at < count; at++) {
        points[at] = to.is_real ? paired_bin(&from, count, at, roots) : load_pair(&from, at);
    }
    const Point *result = transform_loaded(&pass->frames, data);
    for (int64_t at = 0; at < stored; at++) {
        store_pair(&to, at, from.is_real ? unpair(result, count, at, roots) : result[at]);
    }
}

static ALWAYS_INLINE double load_part(const Lanes *lanes, int lane, int64_t at) {
    const char *signal = lanes->signals[lane];
    return lanes->is_narrow ? ((const Narrow *)signal)[at] : ((const Real *)signal)[at];
}

static ALWAYS_INLINE void store_part(const Lanes *lanes, int lane, int64_t at, double x) {
    if (lanes->is_narrow) {
        ((Narrow *)lanes->signals[lane])[at] = (float)x;
    } else {
        ((Real *)lanes->signals[lane])[at] = x;
    }
}

static void load_elements(const LinePass *pass, Lanes from, Point *points) {
    const LineLayout layout = pass->from;
    for (int64_t at = 0; at < pass->frames.length; at++) {
        UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
            int64_t index = from.lines[lane] * layout.line_step + at * layout.step;
            bool is_image = pass->is_mirrored && 2 * index > pass->whole;
            bool is_real =
                from.is_real || (pass->is_mirrored && (index == 0 || 2 * index == pass->whole));
            index = (is_image ? pass->whole - index : index) * (from.is_real ? 1 : 2);
            points[at].real[lane] = load_part(&from, lane, index);
            points[at].imaginary[lane] =
                is_real ? 0
                        : load_part(&from, lane, index + 1) * (is_image ? -from.sign : from.sign);
        }
    }
}

static ALWAYS_INLINE Point product(Point a, Point b) {
    return (Point){v_fma_f64(a.real, b.real, -a.imaginary * b.imaginary),
                   v_fma_f64(a.real, b.imaginary, a.imaginary * b.real)};
}

static Point roots_of_lines(const LinePass *pass, const Lanes *lanes, int64_t power) {
    Point roots = {{0}, {0}};
    for (int lane = 0; lane < WIDTH; lane++) {
        Real root[2];
        store_root(root, lanes->lines[lane] * power % pass->whole, pass->whole);
        roots.real[lane] = root[0];
        roots.imaginary[lane] = root[1];
    }
    return roots;
}

/* The roots come in long and short steps, so that few roundings add up in each. */
static void turn_points(const LinePass *pass, const Lanes *lanes, const Point *from, Point *to) {
    enum { LONG_STEP = 32 };
    Point step = roots_of_lines(pass, lanes, 1), long_step = roots_of_lines(pass, lanes, LONG_STEP);
    Point start = {v_splat_f64(1), {0}}, root = start;
    for (int64_t at = 0; at < pass->frames.length; at++) {
        to[at] = product(from[at], root);
        if ((at + 1) % LONG_STEP == 0) {
            root = start = product(start, long_step);
        } else {
            root = product(root, step);
        }
    }
}

static void store_elements(const LinePass *pass, Lanes to, const Point *points) {
    const LineLayout layout = pass->to;
    for (int64_t at = 0; at < pass->frames.length; at++) {
        UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
            int64_t index = to.lines[lane] * layout.line_step + at * layout.step;
            if (to.is_real) {
                store_part(&to, lane, index, points[at].real[lane]);
            } else if (index < layout.length) {
                store_part(&to, lane, 2 * index, points[at].real[lane]);
                store_part(&to, lane, 2 * index + 1, points[at].imaginary[lane] * to.sign);
            }
        }
    }
}

static void transform(const LinePass *pass, const FrameData *data, int64_t first) {
    const Frames *frames = &pass->frames;
    for (int64_t end = min_i64(first + FRAME_BLOCK, frames->count); first < end; first += WIDTH) {
        Lanes from = lanes_of(pass, &pass->from, data->signal, first);
        Lanes to = lanes_of(pass, &pass->to, data->out, first);
        bool has_reals = from.is_real || to.is_real;
        if (pass->lines_each == 1 && (!has_reals || frames->points < frames->length)) {
            transform_pairs(pass, data, from, to);
            continue;
        }
        load_elements(pass, from, points_of(data));
        const Point *result = transform_loaded(frames, data);
        if (pass->is_turned) {
            turn_points(pass, &to, result, points_of(data));
            result = points_of(data);
        }
        store_elements(pass, to, result);
    }
}

const FourierLineKernels PER_ISA(fourier_lines) = {transform};
