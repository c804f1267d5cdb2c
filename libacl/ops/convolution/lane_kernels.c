#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/gemm/lines.h"
#include "ops/convolution/lanes.h"

/* Positions that are evenly spaced in an image, and neighbours in a sheet. Strides are in bytes. */
typedef struct Run {
    char *image;
    float *sheet;
    int64_t channels, count, channel_stride, step;
} Run;

static ALWAYS_INLINE void load_square(DType type, const Run *run, int64_t at, int64_t count) {
    vf32 square[LANES];
    const char *from = run->image + at * float_size(type);
    UNROLLED for (int64_t i = 0; i < LANES; i++) {
        v_prefetch(from, 4 * CACHE_LINE_BYTES);
        square[i] = count == LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count);
        from += i + 1 < run->channels ? run->channel_stride : 0;
    }
    v_transpose(square);
    UNROLLED for (int64_t i = 0; i < LANES; i++) {
        if (i < count) {
            v_store(run->sheet + (at + i) * LANES, square[i]);
        }
    }
}

static ALWAYS_INLINE void store_square(DType type, const Run *run, int64_t at) {
    vf32 square[LANES];
    UNROLLED for (int64_t i = 0; i < LANES; i++) {
        square[i] = v_load(run->sheet + (at + i) * LANES);
    }
    v_transpose(square);
    UNROLLED for (int64_t i = 0; i < LANES; i++) {
        if (i < run->channels) {
            char *to = run->image + i * run->channel_stride + at * float_size(type);
            prefetch_to_write(to, 4 * CACHE_LINE_BYTES);
            v_store_as(type, to, square[i]);
        }
    }
}

static ALWAYS_INLINE void load_run(DType type, Run run) {
    const int64_t size = float_size(type);
    if (run.channel_stride == size && run.channels == LANES) {
        ROLLED for (int64_t at = 0; at < run.count; at++) {
            v_prefetch(run.image, (at + 16) * run.step);
            v_store(run.sheet + at * LANES, v_load_as(type, run.image + at * run.step));
        }
    } else if (run.step == size && run.count >= LANES) {
        ROLLED for (int64_t at = 0; at < run.count; at += LANES) {
            load_square(type, &run, min_i64(at, run.count - LANES), LANES);
        }
    } else if (run.step == size) {
        load_square(type, &run, 0, run.count);
    } else {
        ROLLED for (int64_t at = 0; at < run.count; at++) {
            char lanes[VECTOR_BYTES] = {0};
            ROLLED for (int64_t i = 0; i < run.channels; i++) {
                memcpy(lanes + i * size, run.image + i * run.channel_stride + at * run.step, size);
            }
            v_store(run.sheet + at * LANES, v_load_as(type, lanes));
        }
    }
}

static ALWAYS_INLINE void store_run(DType type, Run run) {
    const int64_t size = float_size(type);
    if (run.channel_stride == size && run.channels == LANES) {
        ROLLED for (int64_t at = 0; at < run.count; at++) {
            prefetch_to_write(run.image, (at + 16) * run.step);
            v_store_as(type, run.image + at * run.step, v_load(run.sheet + at * LANES));
        }
    } else if (run.step == size && run.count >= LANES) {
        ROLLED for (int64_t at = 0; at < run.count; at += LANES) {
            store_square(type, &run, min_i64(at, run.count - LANES));
        }
    } else {
        ROLLED for (int64_t at = 0; at < run.count; at++) {
            char lanes[VECTOR_BYTES];
            v_store_as(type, lanes, v_load(run.sheet + at * LANES));
            ROLLED for (int64_t i = 0; i < run.channels; i++) {
                memcpy(run.image + i * run.channel_stride + at * run.step, lanes + i * size, size);
            }
        }
    }
}

/* `inside` is a part of the image, whose rows are `pitch` positions apart in the sheet. */
static ALWAYS_INLINE void move_rows(DType type, bool loads, const Planes *planes, int64_t channel,
                                    Rectangle inside, float *sheet, int64_t pitch) {
    const int64_t size = float_size(type), row_bytes = planes->row_stride * size;
    Run run = {.channels = min_i64(planes->channels - channel, LANES),
               .count = inside.columns,
               .channel_stride = planes->channel_stride * size,
               .step = planes->column_stride * size};
    char *first = planes->data + channel * run.channel_stride + inside.row * row_bytes +
                  inside.column * run.step;
    if (pitch == inside.columns && row_bytes == pitch * run.step) {
        run.count *= inside.rows;
        inside.rows = 1;
    }
    ROLLED for (int64_t row = 0; row < inside.rows; row++) {
        run.image = first + row * row_bytes;
        run.sheet = sheet + row * pitch * LANES;
        if (loads) {
            load_run(type, run);
        } else {
            store_run(type, run);
        }
    }
}

static void zero_positions(float *sheet, int64_t begin, int64_t end) {
    ROLLED for (int64_t at = begin; at < end; at++) {
        v_store(sheet + at * LANES, (vf32){0});
        __asm__(""); /* or it becomes a call of memset, for one or two vectors */
    }
}

static ALWAYS_INLINE void load(DType type, const Planes *planes, int64_t channel, Rectangle area,
                               float *sheet) {
    Rectangle inside = {.row = max_i64(area.row, 0), .column = max_i64(area.column, 0)};
    inside.rows = min_i64(area.row + area.rows, planes->rows) - inside.row;
    inside.columns = min_i64(area.column + area.columns, planes->columns) - inside.column;
    int64_t done = 0;
    if (inside.rows > 0 && inside.columns > 0) {
        int64_t first = (inside.row - area.row) * area.columns + inside.column - area.column;
        move_rows(type, true, planes, channel, inside, sheet + first * LANES, area.columns);
        for (int64_t row = 0; row < inside.rows; row++, first += area.columns) {
            zero_positions(sheet, done, first);
            done = first + inside.columns;
        }
    }
    zero_positions(sheet, done, area.rows * area.columns);
}

#define DEFINE_FOR_TYPE(type)                                                                      \
    static void load_##type(const Planes *planes, int64_t channel, Rectangle area, float *to) {    \
        load(type, planes, channel, area, to);                                                     \
    }                                                                                              \
    static void store_##type(const Planes *planes, int64_t channel, Rectangle area, float *from) { \
        move_rows(type, false, planes, channel, area, from, area.columns);                         \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const LaneKernels PER_ISA(lane_kernels) = {
    .lanes = LANES,
    .load = {[DT_F32] = load_DT_F32, [DT_F16] = load_DT_F16, [DT_BF16] = load_DT_BF16},
    .store = {[DT_F32] = store_DT_F32, [DT_F16] = store_DT_F16, [DT_BF16] = store_DT_BF16},
};
