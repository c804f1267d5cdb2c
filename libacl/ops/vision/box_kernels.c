#include "ops/vision/box_kernels.h"

#include "base/util.h"
#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"
#include "cpu/simd/math/trig.h"
#include "plan/unaligned.h"

#define TINY 1e-9F /* keeps a divisor from 0 */
#define ASPECT_WEIGHT (float)(4 / (M_PI * M_PI))

/* Along x and along y. */
typedef struct Box {
    vf32 low[2], high[2];
} Box;

/* The columns that one vector holds. */
typedef struct Lanes {
    int64_t at, count;
} Lanes;

static ALWAYS_INLINE Lanes lanes_from(int64_t at, int64_t total) {
    return (Lanes){at, min_i64(total - at, LANES)};
}

/* Declares `lanes`. */
#define EACH_VECTOR(total)                                    \
    for (Lanes lanes = lanes_from(0, total); lanes.count > 0; \
         lanes = lanes_from(lanes.at + LANES, total))

static ALWAYS_INLINE vf32 load(const void *rows, int64_t start, Lanes lanes) {
    const char *from = (const char *)rows + 4 * (start + lanes.at);
    return lanes.count == LANES ? v_load(from) : v_load_partial(from, lanes.count);
}

static ALWAYS_INLINE void store(void *rows, int64_t start, Lanes lanes, vf32 x) {
    char *to = (char *)rows + 4 * (start + lanes.at);
    if (lanes.count == LANES) {
        v_store(to, x);
    } else {
        v_store_partial(to, x, lanes.count);
    }
}

static ALWAYS_INLINE Box load_box(const void *rows, int64_t pitch, Lanes lanes) {
    return (Box){{load(rows, 0, lanes), load(rows, pitch, lanes)},
                 {load(rows, 2 * pitch, lanes), load(rows, 3 * pitch, lanes)}};
}

static ALWAYS_INLINE Box repeat_box(const LooseF32 *rows, int64_t pitch) {
    return (Box){{v_splat(rows[0]), v_splat(rows[pitch])},
                 {v_splat(rows[2 * pitch]), v_splat(rows[3 * pitch])}};
}

static ALWAYS_INLINE Box as_corners(Box box, bool is_centred) {
    for (int i = 0; is_centred && i < 2; i++) {
        vf32 centre = box.low[i], half = box.high[i] * 0.5F;
        box.low[i] = centre - half;
        box.high[i] = centre + half;
    }
    return box;
}

static ALWAYS_INLINE vf32 clamp(vf32 x, float low, float high) {
    return v_minimum(v_maximum(x, v_splat(low)), v_splat(high));
}

/* The lengths of two boxes along each axis, and their areas. */
typedef struct Meeting {
    vf32 side_a[2], side_b[2], shared[2], hull[2], apart[2];
    vf32 shared_area, area_b, united;
} Meeting;

/* A NaN reaches the areas through the sides. */
static ALWAYS_INLINE Meeting meet(Box a, Box b, float side_extra) {
    Meeting m;
    for (int i = 0; i < 2; i++) {
        m.side_a[i] = a.high[i] - a.low[i] + side_extra;
        m.side_b[i] = b.high[i] - b.low[i] + side_extra;
        m.shared[i] = v_max(v_min(a.high[i], b.high[i]) - v_max(a.low[i], b.low[i]), v_splat(0));
        m.hull[i] = v_max(a.high[i], b.high[i]) - v_min(a.low[i], b.low[i]);
        m.apart[i] = ((a.low[i] - b.low[i]) + (a.high[i] - b.high[i])) * 0.5F;
    }
    m.shared_area = m.shared[0] * m.shared[1];
    m.area_b = m.side_b[0] * m.side_b[1];
    m.united = m.side_a[0] * m.side_a[1] + m.area_b - m.shared_area;
    return m;
}

static ALWAYS_INLINE vf32 squared(const vf32 x[2]) {
    return x[0] * x[0] + x[1] * x[1];
}

static vf32 aspect(vf32 width, vf32 height) {
    return v_atan(width / (height + TINY));
}

static ALWAYS_INLINE vf32 aspect_difference(const Meeting *m) {
    return aspect(m->side_b[0], m->side_b[1]) - aspect(m->side_a[0], m->side_a[1]);
}

/* The aspect term is this times the difference squared. */
static ALWAYS_INLINE vf32 aspect_factor(vf32 difference, vf32 iou) {
    vf32 term = ASPECT_WEIGHT * difference * difference;
    return ASPECT_WEIGHT * term / (1 - iou + term + TINY);
}

static ALWAYS_INLINE void fit_as(Fit kind, BoxFormula formula, BoxColumns c) {
    const Box repeated = repeat_box(c.b, c.b_pitch);
    EACH_VECTOR(c.count) {
        Box a = load_box(c.a, c.pitch, lanes);
        Box b = c.repeats_b ? repeated : load_box(c.b, c.b_pitch, lanes);
        Meeting m = meet(as_corners(a, formula.is_centred), as_corners(b, formula.is_centred),
                         formula.side_extra);
        vf32 result = m.shared_area / ((kind == FIT_IOF ? m.area_b : m.united) + TINY);
        if (kind == FIT_ASPECT) {
            vf32 difference = aspect_difference(&m);
            result -= aspect_factor(difference, result) * difference * difference;
            if (c.second != NULL) {
                store(c.second, 0, lanes, difference);
            }
        }
        if (kind == FIT_HULL) {
            vf32 hull = m.hull[0] * m.hull[1];
            result -= (hull - m.united) / (hull + TINY);
        } else if (kind >= FIT_DISTANCE) {
            result -= squared(m.apart) / (squared(m.hull) + TINY);
        }
        store(c.first, 0, lanes, result);
    }
}

static void fit(const BoxFormula *formula, const BoxColumns *columns) {
    if (formula->fit == FIT_IOU) {
        fit_as(FIT_IOU, *formula, *columns);
    } else {
        fit_as(formula->fit, *formula, *columns);
    }
}

/* The derivative of max(x, y) by x. A tie is shared. */
static ALWAYS_INLINE vf32 leads(vf32 x, vf32 y) {
    return v_select(x > y, v_splat(1), v_select(x == y, v_splat(0.5F), v_splat(0)));
}

/* The derivatives of a fit by the lengths of a Meeting. */
static ALWAYS_INLINE Meeting slopes_of(Fit kind, const Meeting *m) {
    vf32 united = m->united + TINY, iou = m->shared_area / united, by_union = -iou / united;
    vf32 hull_area = m->hull[0] * m->hull[1] + TINY, diagonal = squared(m->hull) + TINY;
    vf32 by_aspect = v_splat(0);
    if (kind == FIT_HULL) {
        by_union += 1 / hull_area;
    } else if (kind == FIT_ASPECT) {
        vf32 difference = aspect_difference(m);
        by_aspect = -2 * aspect_factor(difference, iou) * difference;
    }
    Meeting by = {0};
    for (int i = 0; i < 2; i++) {
        vf32 turn = i == 0 ? by_aspect : -by_aspect;
        by.side_a[i] = (by_union - turn / (squared(m->side_a) + TINY)) * m->side_a[1 - i];
        by.side_b[i] = (by_union + turn / (squared(m->side_b) + TINY)) * m->side_b[1 - i];
        by.shared[i] = (1 / united - by_union) * m->shared[1 - i];
        if (kind == FIT_HULL) {
            by.hull[i] = -united / hull_area / hull_area * m->hull[1 - i];
        } else {
            by.hull[i] = 2 * squared(m->apart) / diagonal / diagonal * m->hull[i];
            by.apart[i] = -2 * m->apart[i] / diagonal;
        }
    }
    return by;
}

static void fit_grad(const BoxFormula *formula, const BoxColumns *c) {
    const bool is_centred = formula->is_centred;
    EACH_VECTOR(c->count) {
        const Box boxes[] = {as_corners(load_box(c->a, c->pitch, lanes), is_centred),
                             as_corners(load_box(c->b, c->b_pitch, lanes), is_centred)};
        Meeting m = meet(boxes[0], boxes[1], 0), by = slopes_of(formula->fit, &m);
        vf32 dy = load(c->each, 0, lanes);
        for (int which = 0; which < 2; which++) {
            const Box *own = &boxes[which], *other = &boxes[1 - which];
            void *out = which == 0 ? c->first : c->second;
            for (int i = 0; i < 2; i++) {
                vi32 touch =
                    v_min(own->high[i], other->high[i]) >= v_max(own->low[i], other->low[i]);
                vf32 shared = v_select(touch, by.shared[i], v_splat(0));
                vf32 side = which == 0 ? by.side_a[i] : by.side_b[i];
                vf32 move = by.apart[i] * (which == 0 ? 0.5F : -0.5F);
                vf32 outer_low = leads(other->low[i], own->low[i]);
                vf32 outer_high = leads(own->high[i], other->high[i]);
                vf32 low = dy * (move - side - outer_low * by.hull[i] - (1 - outer_low) * shared);
                vf32 high =
                    dy * (move + side + outer_high * by.hull[i] + (1 - outer_high) * shared);
                store(out, i * c->pitch, lanes, is_centred ? low + high : low);
                store(out, (i + 2) * c->pitch, lanes, is_centred ? (high - low) * 0.5F : high);
            }
        }
    }
}

static void encode(const BoxFormula *f, const BoxColumns *c) {
    EACH_VECTOR(c->count) {
        Meeting m = meet(load_box(c->a, c->pitch, lanes), load_box(c->b, c->b_pitch, lanes), 1);
        for (int i = 0; i < 2; i++) {
            vf32 move = -m.apart[i] / m.side_a[i], growth = v_log(m.side_b[i] / m.side_a[i]);
            store(c->first, i * c->pitch, lanes, (move - f->means[i]) / f->stds[i]);
            store(c->first, (i + 2) * c->pitch, lanes, (growth - f->means[i + 2]) / f->stds[i + 2]);
        }
    }
}

static void decode(const BoxFormula *f, const BoxColumns *c) {
    EACH_VECTOR(c->count) {
        Box box = load_box(c->a, c->pitch, lanes), deltas = load_box(c->b, c->b_pitch, lanes);
        for (int i = 0; i < 2; i++) {
            vf32 move = deltas.low[i] * f->stds[i] + f->means[i];
            vf32 growth = deltas.high[i] * f->stds[i + 2] + f->means[i + 2];
            vf32 side = box.high[i] - box.low[i] + 1;
            vf32 centre = (box.low[i] + box.high[i]) * 0.5F + side * move;
            vf32 half = (side * v_exp(clamp(growth, -f->largest_log, f->largest_log)) - 1) * 0.5F;
            store(c->first, i * c->pitch, lanes, clamp(centre - half, 0, f->far_edges[i]));
            store(c->first, (i + 2) * c->pitch, lanes, clamp(centre + half, 0, f->far_edges[i]));
        }
    }
}

static void encode_yolo(const BoxFormula *formula, const BoxColumns *c) {
    (void)formula;
    const float least = 1e-6F;
    EACH_VECTOR(c->count) {
        Meeting m = meet(load_box(c->a, c->pitch, lanes), load_box(c->b, c->b_pitch, lanes), 0);
        for (int i = 0; i < 2; i++) {
            vf32 place = 0.5F - m.apart[i] / load(c->each, 0, lanes);
            vf32 ratio = v_maximum(m.side_b[i] / m.side_a[i], v_splat(least));
            store(c->first, i * c->pitch, lanes, clamp(place, least, 1 - least));
            store(c->first, (i + 2) * c->pitch, lanes, v_log(ratio));
        }
    }
}

static bool any_overlaps(const float *columns, int64_t pitch, int64_t count, const float box[4],
                         float threshold) {
    const Box repeated = repeat_box(box, 1);
    EACH_VECTOR(count) {
        Meeting m = meet(load_box(columns, pitch, lanes), repeated, 0);
        if (v_any((m.shared_area / m.united > threshold) &
                  (v_lane_numbers() < (int32_t)lanes.count))) {
            return true;
        }
    }
    return false;
}

const BoxKernels PER_ISA(box_kernels) = {fit, fit_grad, encode, decode, encode_yolo, any_overlaps};
