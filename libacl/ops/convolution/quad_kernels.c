#include "ops/convolution/quad_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

#define LANE_EVERY_OTHER(i, first) (2 * (i) + (first))

enum { ANY_STEP = 0, QUADS = LANES / 4, AHEAD_BYTES = 512 };

typedef float Floats __attribute__((vector_size(QUAD_BYTES)));
typedef uint64_t HalfQuads __attribute__((vector_size(VECTOR_BYTES / 2)));

/* One vector of positions. */
typedef struct Spots {
    vi32 offsets, is_live;
    int step;       /* between the offsets: 1, 2 or ANY_STEP */
    bool is_masked; /* some tap meets the padding */
    vi32 masks[MOST_MASKED_TAPS];
} Spots;

static ALWAYS_INLINE Floats load_floats(const char *from) {
    Floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* Quad i comes from offsets[4 * i]. */
static ALWAYS_INLINE vf32 load_spread(DType type, const char *from, const int64_t *offsets) {
    if (type != DT_F32) {
        HalfQuads halves = {0};
        UNROLLED for (int64_t i = 0; i < QUADS; i++) {
            uint64_t bits;
            memcpy(&bits, from + offsets[4 * i], sizeof bits);
            halves[i] = bits;
        }
        return v_from_half(type, (vhalf)halves);
    }
#define QUAD(i) load_floats(from + offsets[4 * (int64_t)(i)])
#define PAIR(i) __builtin_shufflevector(QUAD(i), QUAD((i) + 1), 0, 1, 2, 3, 4, 5, 6, 7)
#if LANES == 4
    return (vf32)QUAD(0);
#elif LANES == 8
    return (vf32)PAIR(0);
#else
    return (vf32)__builtin_shufflevector(PAIR(0), PAIR(2), EACH_LANE(LANE_XOR, 0));
#endif
}

/* An element at a time, and only those that are wanted. */
static void pack_slowly(const QuadJob *job, const Quad *quad, const Spots *spots, float *to,
                        int64_t width) {
    const DType type = job->patches->dtype;
    for (int64_t i = 0; i < quad->count; i++) {
        vi32 mask = spots->is_masked ? spots->masks[quad->tap + i * job->tap_step] : spots->is_live;
        char elements[VECTOR_BYTES] = {0};
        for (int64_t lane = 0; lane < LANES; lane++) {
            int64_t size = float_size(type), at = (quad->offset + i + spots->offsets[lane]) * size;
            if (mask[lane] != 0) {
                copy_short(elements + lane * size, job->patches->data + at, size);
            }
        }
        v_store(to + (quad->row + i * job->row_step) * width, v_load_as(type, elements));
    }
}

static ALWAYS_INLINE void load_rows(DType type, int step, const char *from, const int64_t *offsets,
                                    vu32 rows[4]) {
    const int64_t size = float_size(type);
    UNROLLED for (int i = 0; i < 4; i++) {
        if (step == ANY_STEP) {
            rows[i] = (vu32)load_spread(type, from, offsets + i);
        } else if (step == 1) {
            rows[i] = (vu32)v_load_as(type, from + offsets[0] + i * size);
        } else if (i % 2 == 0) {
            vf32 low = v_load_as(type, from + offsets[0] + i * size);
            vf32 high = v_load_as(type, from + offsets[0] + (i + LANES) * size);
            rows[i] = (vu32)__builtin_shufflevector(low, high, EACH_LANE(LANE_EVERY_OTHER, 0));
            rows[i + 1] = (vu32)__builtin_shufflevector(low, high, EACH_LANE(LANE_EVERY_OTHER, 1));
        }
    }
    if (step == ANY_STEP) {
        v_transpose_quads(sizeof(float), rows);
    }
}

static ALWAYS_INLINE void pack_quads(DType type, int step, bool is_masked, const QuadJob *job,
                                     const Quad *quad, const Quad *end, const Spots *spots,
                                     float *to, int64_t width) {
    const int64_t row_step = job->row_step * width, tap_step = job->tap_step;
    const char *data = job->patches->data;
    const vi32 is_live = spots->is_live;
    int64_t offsets[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        offsets[i] = spots->offsets[i] * float_size(type);
    }
    ROLLED for (; quad < end; quad++) {
        const Quad own = *quad;
        const char *from = data + own.offset * float_size(type);
        v_prefetch(from, offsets[0] + AHEAD_BYTES);
        vu32 rows[4];
        load_rows(type, step, from, offsets, rows);
        UNROLLED for (int i = 0; i < 4; i++) {
            if (i == 0 || i < own.count) {
                vi32 mask = is_masked          ? spots->masks[own.tap + i * tap_step]
                            : step == ANY_STEP ? is_live
                                               : ~(vi32){0};
                v_store_i32(to + own.row * width + i * row_step, (vi32)rows[i] & mask);
            }
        }
    }
}

typedef void PackQuads(const QuadJob *job, const Quad *quad, const Quad *end, const Spots *spots,
                       float *to, int64_t width);

#define DEFINE_PACK(type, step)                                                             \
    static void pack_##type##_##step(const QuadJob *job, const Quad *quad, const Quad *end, \
                                     const Spots *spots, float *to, int64_t width) {        \
        if (spots->is_masked) {                                                             \
            pack_quads(type, step, true, job, quad, end, spots, to, width);                 \
        } else {                                                                            \
            pack_quads(type, step, false, job, quad, end, spots, to, width);                \
        }                                                                                   \
    }
#define PACK_ENTRY(type, step) [type][step] = pack_##type##_##step,
#define EACH_STEP(f, type) f(type, ANY_STEP) f(type, 1) f(type, 2)
#define EACH_FORM(f) EACH_STEP(f, DT_F32) EACH_STEP(f, DT_F16) EACH_STEP(f, DT_BF16)
EACH_FORM(DEFINE_PACK)
static PackQuads *const packs[DT_COUNT][3] = {EACH_FORM(PACK_ENTRY)};

static ALWAYS_INLINE vi32 is_within(vi32 index, int64_t size) {
    return (vu32)index < (uint32_t)size;
}

/* `origins` is where each axis's first tap reads. */
static void mask_taps(const Patches *patches, const vi32 *origins, Spots *spots) {
    spots->masks[0] = spots->is_live;
    for (int64_t i = 0, done = 1; i < patches->rank; done *= patches->axes[i++].taps) {
        const PatchAxis *axis = &patches->axes[i];
        for (int64_t tap = axis->taps - 1; tap >= 0; tap--) {
            vi32 is_inside = is_within(origins[i] + (int32_t)(tap * axis->dilation), axis->size);
            ROLLED for (int64_t at = 0; at < done; at++) {
                spots->masks[tap * done + at] = spots->masks[at] & is_inside;
            }
        }
    }
}

/* Spare lanes read where the first does. */
static ALWAYS_INLINE void locate(const Patches *patches, const vi32 *digits, Spots *spots) {
    vi32 origins[SPATIAL_AXES + 1], offsets = {0}, is_inside = ~(vi32){0};
    for (int i = 0; i < patches->rank; i++) {
        const PatchAxis *axis = &patches->axes[i];
        vi32 digit = v_select_i32(spots->is_live, digits[i], v_splat_i32(digits[i][0]));
        origins[i] = digit * (int32_t)axis->step - (int32_t)axis->before;
        offsets += origins[i] * (int32_t)axis->stride;
        is_inside &=
            is_within(origins[i], axis->size) &
            is_within(origins[i] + (int32_t)((axis->taps - 1) * axis->dilation), axis->size);
    }
    spots->is_masked = !v_all(is_inside);
    if (spots->is_masked) {
        mask_taps(patches, origins, spots);
    }
    spots->offsets = offsets;
    offsets -= offsets[0];
    spots->step = v_all(offsets == v_lane_numbers())       ? 1
                  : v_all(offsets == 2 * v_lane_numbers()) ? 2
                                                           : ANY_STEP;
}

/* Whether every lane can read whole quads at offsets from `least` to `most`. */
static ALWAYS_INLINE bool is_readable(const QuadJob *job, const Spots *spots, int64_t least,
                                      int64_t most) {
    return !v_any((spots->offsets < (int32_t)-least) |
                  (spots->offsets > (int32_t)(job->span - 4 - most)));
}

/* The last axis has no limit. */
static ALWAYS_INLINE void carry(const Patches *patches, vi32 *digits) {
    for (int i = 0; i + 1 < patches->rank; i++) {
        const int32_t limit = (int32_t)patches->axes[i].positions;
        for (vi32 wraps = digits[i] >= limit; v_any(wraps); wraps = digits[i] >= limit) {
            digits[i] -= wraps & limit;
            digits[i + 1] -= wraps;
        }
    }
}

static void pack(const QuadJob *job, const Panels *to) {
    const Patches *patches = job->patches;
    const Quad *const end = job->quads + job->count;
    vi32 digits[SPATIAL_AXES + 1] = {0};
    for (int64_t i = 0, rest = job->column; i < patches->rank;
         rest /= patches->axes[i++].positions) {
        digits[i] = v_splat_i32((int32_t)(rest % patches->axes[i].positions));
    }
    digits[0] += v_lane_numbers();
    Spots spots;
    float *panel = to->data;
    for (int64_t at = 0, within = 0; at < to->columns || within % GEMM_ALIGNMENT != 0;
         at += LANES) {
        float *target = panel + within;
        within += LANES;
        if (within == to->width) {
            within = 0;
            panel += to->width * to->rows;
        }
        if (at >= to->columns) {
            for (const Quad *quad = job->quads; quad < end; quad++) {
                for (int64_t i = 0; i < quad->count; i++) {
                    v_store(target + (quad->row + i * job->row_step) * to->width, (vf32){0});
                }
            }
            continue;
        }
        carry(patches, digits);
        spots.is_live = v_lane_numbers() < (int32_t)min_i64(to->columns - at, LANES);
        locate(patches, digits, &spots);
        digits[0] += LANES;
        PackQuads *pack_some = packs[patches->dtype][spots.step];
        const bool is_safe = is_readable(job, &spots, job->least, job->most);
        const Quad *first = job->quads;
        for (const Quad *quad = first; !is_safe && quad < end; quad++) {
            if (!is_readable(job, &spots, quad->offset, quad->offset)) {
                pack_some(job, first, quad, &spots, target, to->width);
                pack_slowly(job, quad, &spots, target, to->width);
                first = quad + 1;
            }
        }
        pack_some(job, first, end, &spots, target, to->width);
    }
}

const QuadKernels PER_ISA(quad_kernels) = {pack};
