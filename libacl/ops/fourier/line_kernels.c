#include "ops/fourier/line_kernels.h"

#include "ops/fourier/points.h"

typedef float __attribute__((aligned(1), may_alias)) Narrow;
typedef int64_t __attribute__((aligned(1), may_alias)) NarrowPair;

/* One side of a pass. Spare lanes repeat the last line. */
typedef struct Lanes {
    char *signals[WIDTH];
    int64_t lines[WIDTH];
    bool is_narrow, is_real;
    double sign;   /* of the imaginary parts */
    int64_t ahead; /* bytes to the signal that a lane takes next */
} Lanes;

static Lanes lanes_of(const LinePass *pass, const LineLayout *layout, const void *base,
                      int64_t first) {
    Lanes lanes = {.is_narrow = layout->dtype == DT_F32 || layout->dtype == DT_C64,
                   .is_real = layout->dtype == DT_F32 || layout->dtype == DT_F64,
                   .sign = layout->is_conjugated ? -1 : 1};
    int64_t bytes = layout->length * (lanes.is_narrow ? 4 : 8) * (lanes.is_real ? 1 : 2);
    lanes.ahead = WIDTH * bytes;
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

/* A run is the pairs that fill one vector from each signal. */
enum { RUN = WIDTH / 2 };

#define LANE_OF_ZIP(i, first) ((first) + (i) / 4 * 2 + (i) % 2 + (i) / 2 % 2 * LANES)

static ALWAYS_INLINE void transpose(vf64 rows[WIDTH]) {
#if LANES == 8 /* a zip across quads would take two instructions here */
    vu32 zipped[2][2];
    v_zip_quads(sizeof(double), (vu32)rows[0], (vu32)rows[1], zipped[0]);
    v_zip_quads(sizeof(double), (vu32)rows[2], (vu32)rows[3], zipped[1]);
    UNROLLED for (int i = 0; i < 2; i++) {
        rows[i] = __builtin_shufflevector((vf64)zipped[0][i], (vf64)zipped[1][i], 0, 1, 4, 5);
        rows[i + 2] = __builtin_shufflevector((vf64)zipped[0][i], (vf64)zipped[1][i], 2, 3, 6, 7);
    }
#else
    UNROLLED for (int round = 1; round < WIDTH; round *= 2) {
        vf64 zipped[WIDTH];
        UNROLLED for (int i = 0; i < WIDTH; i += 2) {
            vf32 a = (vf32)rows[i / 2], b = (vf32)rows[(i + WIDTH) / 2];
            zipped[i] = (vf64)__builtin_shufflevector(a, b, EACH_LANE(LANE_OF_ZIP, 0));
            zipped[i + 1] = (vf64)__builtin_shufflevector(a, b, EACH_LANE(LANE_OF_ZIP, WIDTH));
        }
        UNROLLED for (int i = 0; i < WIDTH; i++) {
            rows[i] = zipped[i];
        }
    }
#endif
}

/* Two runs of float32, or one of float64, are a vector in memory. */
static ALWAYS_INLINE void load_vectors(const Lanes *lanes, bool is_narrow, int64_t at,
                                       Point *points) {
    vf64 rows[2][WIDTH];
    UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
        const char *from = lanes->signals[lane] + at * (is_narrow ? 8 : 16);
        v_prefetch(from, lanes->ahead);
        rows[0][lane] = is_narrow ? v_low_to_f64(v_load(from)) : v_load_f64(from);
        rows[1][lane] = v_high_to_f64(v_load(from));
    }
    UNROLLED for (int64_t run = 0; run <= is_narrow; run++) {
        transpose(rows[run]);
        UNROLLED for (int64_t i = 0; i < RUN; i++) {
            points[at + run * RUN + i] =
                (Point){rows[run][2 * i], rows[run][2 * i + 1] * lanes->sign};
        }
    }
}

static void load_pairs(Lanes lanes, int64_t count, Point *points) {
    int64_t at = 0;
    for (; lanes.is_narrow && at + WIDTH <= count; at += WIDTH) {
        load_vectors(&lanes, true, at, points);
    }
    for (; !lanes.is_narrow && at + RUN <= count; at += RUN) {
        load_vectors(&lanes, false, at, points);
    }
    for (; at < count; at++) {
        points[at] = load_pair(&lanes, at);
    }
}

static ALWAYS_INLINE Point bin_at(const Point *points, int64_t count, int64_t at,
                                  const Real *roots) {
    return roots != NULL ? unpair(points, count, at, roots) : points[at];
}

/* With `roots`, the `count` points are of pairs, and give one more bin. */
static ALWAYS_INLINE void store_pairs(Lanes lanes, const Point *points, int64_t count,
                                      const Real *roots) {
    int64_t at = 0;
    for (; lanes.is_narrow && at + WIDTH <= count; at += WIDTH) {
        vf64 rows[WIDTH];
        UNROLLED for (int i = 0; i < WIDTH; i++) {
            Point x = bin_at(points, count, at + i, roots);
            rows[i] = (vf64)narrowed((Point){x.real, x.imaginary * lanes.sign});
        }
        transpose(rows);
        UNROLLED for (int lane = 0; lane < WIDTH; lane++) {
            v_prefetch(lanes.signals[lane], at * 8 + lanes.ahead);
            v_store_f64(lanes.signals[lane] + at * 8, rows[lane]);
        }
    }
    for (; at < count + (roots != NULL); at++) {
        store_pair(&lanes, at, bin_at(points, count, at, roots));
    }
}

/* The opposite of unpair, for the bins `a` and `b` that mirror each other. */
static ALWAYS_INLINE Point paired(Point a, Point b, const Real *root) {
    Point even = {a.real + b.real, a.imaginary - b.imaginary};
    return add_turned(even, (Point){-a.imaginary - b.imaginary, a.real - b.real}, root);
}

/* From count + 1 bins. A real signal's first and middle ones have no imaginary part. */
static void pair_bins(Point *points, int64_t count, const Real *roots) {
    points[0].imaginary = points[count].imaginary = (vf64){0};
    points[0] = paired(points[0], points[count], roots);
    for (int64_t low = 1, high = count - 1; low <= high; low++, high--) {
        Point a = points[low], b = points[high];
        points[low] = paired(a, b, roots + 2 * low);
        points[high] = paired(b, a, roots + 2 * high);
    }
}

/* For whole signals, if they are complex or of an even length. */
static void transform_pairs(const LinePass *pass, const FrameData *data, Lanes from, Lanes to) {
    const int64_t count = pass->frames.points;
    const Real *roots = tables_of(&pass->frames, data).roots;
    load_pairs(from, count + to.is_real, points_of(data));
    if (to.is_real) {
        pair_bins(points_of(data), count, roots);
    }
    const Point *result = transform_loaded(&pass->frames, data);
    if (from.is_real) {
        store_pairs(to, result, count, roots);
    } else {
        store_pairs(to, result, count, NULL);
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
