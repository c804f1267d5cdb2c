#include "ops/convolution/patches.h"

#include "ops/convolution/kernels.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/quads.h"

enum { MAX_AXES = SPATIAL_AXES + 1, BUFFER_ROWS = 64, BUFFER_COLUMNS = 128, SMALL_CHANNEL = 32 };

static PatchAxis plain_axis(int64_t size, int64_t stride) {
    return (PatchAxis){size, stride, size, 1, 1, 1, 0};
}

static bool is_plain(const PatchAxis *axis) {
    return axis->taps == 1 && axis->before == 0 && axis->step == 1 && axis->positions == axis->size;
}

static void add_outer_axis(Patches *patches, PatchAxis axis) {
    axis.stride = axis.size == 1 ? 0 : axis.stride;
    if (axis.taps == 1 && axis.before == 0 && (axis.positions - 1) * axis.step < axis.size) {
        if (axis.positions == 1) {
            return;
        }
        axis = plain_axis(axis.positions, axis.stride * axis.step);
        PatchAxis *inner = &patches->axes[max_i64(patches->rank - 1, 0)];
        if (patches->rank > 0 && is_plain(inner) && axis.stride == inner->stride * inner->size) {
            *inner = plain_axis(inner->size * axis.size, inner->stride);
            return;
        }
    }
    patches->taps *= axis.taps;
    patches->axes[patches->rank++] = axis;
}

Patches patches_of(const Tensor *images, const Window *window, const Tensor *filter,
                   const Tensor *y) {
    Patches patches = {.dtype = images->dtype,
                       .channels = images->dims[CHANNEL_AXIS],
                       .channel_stride = images->strides[CHANNEL_AXIS],
                       .taps = 1,
                       .axes = {plain_axis(1, 1)}};
    for (int i = SPATIAL_AXES - 1; i >= 0; i--) {
        int axis = FIRST_SPATIAL_AXIS + i;
        add_outer_axis(&patches, (PatchAxis){images->dims[axis], images->strides[axis],
                                             y->dims[axis], window->step[i], filter->dims[axis],
                                             window->dilation[i], window->before[i]});
    }
    add_outer_axis(&patches, plain_axis(images->dims[IMAGE_AXIS], images->strides[IMAGE_AXIS]));
    patches.rank = (int)max_i64(patches.rank, 1);
    patches.has_quads = suits_quads(&patches);
    return patches;
}

Patches patches_of_elements(const Tensor *images) {
    static const Window unit = {{1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    static const Tensor one_tap = {.shape = {6, {1, 1, 1, 1, 1, 1}}};
    return patches_of(images, &unit, &one_tap, images);
}

bool patches_are_plain(const Patches *patches) {
    return patches->rank == 1 && is_plain(&patches->axes[0]);
}

/* An index as one digit for each axis. */
typedef struct Digits {
    int64_t at[MAX_AXES];
} Digits;

static Digits digits_of(int64_t index, const Digits *limits, int rank) {
    Digits digits = {0};
    for (int i = 0; i < rank; index /= limits->at[i++]) {
        digits.at[i] = index % limits->at[i];
    }
    return digits;
}

/* By no more than reaches the first digit's limit. True if the whole number wrapped around. */
static inline bool advance(Digits *digits, int64_t by, const Digits *limits, int rank) {
    for (int i = 0; i < rank; i++, by = 1) {
        digits->at[i] += by;
        if (digits->at[i] < limits->at[i]) {
            return false;
        }
        digits->at[i] = 0;
    }
    return true;
}

/* What one tap reads at `count` positions along the innermost axis, which fill the columns from
 * `column`. Its count is 0 if that is only padding. */
static inline PatchRun locate(const Patches *patches, const Digits *position, const Digits *tap,
                              int64_t column, int64_t count) {
    PatchRun run = {0};
    for (int i = patches->rank - 1; i >= 0; i--) {
        const PatchAxis *axis = &patches->axes[i];
        int64_t index = position->at[i] * axis->step + tap->at[i] * axis->dilation - axis->before;
        if (i == 0) {
            Inside inside = indices_inside(index, axis->step, count, axis->size);
            run.column = column + inside.first;
            run.count = inside.end - inside.first;
            index += inside.first * axis->step;
        }
        if (index < 0 || index >= axis->size) {
            return (PatchRun){0};
        }
        run.offset += index * axis->stride;
    }
    return run;
}

/* For `columns` positions from `position`. Gives the number of runs. */
static int64_t locate_all(const Patches *patches, Digits position, const Digits *positions,
                          const Digits *tap, int64_t columns, PatchRun *runs) {
    int64_t found = 0;
    for (int64_t at = 0, count; at < columns; at += count) {
        count = min_i64(positions->at[0] - position.at[0], columns - at);
        runs[found] = locate(patches, &position, tap, at, count);
        found += runs[found].count > 0;
        advance(&position, count, positions, patches->rank);
    }
    return found;
}

/* Where a channel is only a few elements, as in a filter, a block reads a short piece of each
 * image, and the next piece is too far away for the hardware to foresee. */
static int64_t prefetch_distance(const Patches *patches) {
    return patches->channel_stride < SMALL_CHANNEL ? 2 * patches->axes[patches->rank - 1].stride
                                                   : 16 * patches->channel_stride;
}

/* Padding is worked out once for a run of positions and a tap, and then serves every channel. */
static void pack_patches(const void *source, int64_t row, int64_t column, const Panels *to) {
    const Patches *patches = source;
    if (patches->has_quads && pack_by_quads(patches, row, column, to)) {
        return;
    }
    void (*gather)(const Gathering *) = CONVOLUTION_KERNELS()->gather[patches->dtype];
    const int rank = patches->rank;
    const int64_t taps = patches->taps, rounds = to->rows / taps, extra = to->rows % taps;
    Digits positions = {0}, kernel = {0};
    for (int i = 0; i < rank; i++) {
        positions.at[i] = patches->axes[i].positions;
        kernel.at[i] = patches->axes[i].taps;
    }
    const Digits first_tap = digits_of(row % taps, &kernel, rank);
    const int64_t first_channel = row / taps;
    const int64_t size = dtype_size(patches->dtype);
    PatchRun runs[GATHERED_COLUMNS];
    Gathering job = {.from_row = patches->channel_stride,
                     .step = patches->axes[0].step * patches->axes[0].stride,
                     .ahead = prefetch_distance(patches),
                     .runs = runs,
                     .to_row = taps * to->width,
                     .panel_width = to->width,
                     .panel_floats = to->width * to->rows};
    /* Whole panels, or else a part of one. */
    const int64_t most =
        GATHERED_COLUMNS - (to->width < GATHERED_COLUMNS) * (GATHERED_COLUMNS % to->width);
    for (int64_t at = 0, count; at < to->columns; at += count) {
        int64_t room = to->width > most ? to->width - at % to->width : most;
        count = min_i64(min_i64(most, room), to->columns - at);
        job.columns = min_i64(round_up(count, GEMM_ALIGNMENT), round_up(count, to->width));
        const Digits position = digits_of(patches->first_column + column + at, &positions, rank);
        float *first = panels_at(to, 0, at);
        Digits tap = first_tap;
        int64_t channel = first_channel;
        for (int64_t i = 0; i < min_i64(taps, to->rows); i++) {
            job.from = patches->data + channel * patches->channel_stride * size;
            job.to = first + i * to->width;
            job.rows = rounds + (i < extra);
            job.run_count = locate_all(patches, position, &positions, &tap, count, runs);
            gather(&job);
            channel += advance(&tap, 1, &kernel, rank);
        }
    }
}

/* Through a buffer that stays in the first-level cache. */
static void pack_transposed(const void *source, int64_t row, int64_t column, const Panels *to) {
    _Alignas(64) float buffer[BUFFER_ROWS * BUFFER_COLUMNS];
    const Matrix transposed = {buffer, DT_F32, 1, BUFFER_COLUMNS, NULL};
    const Patches *patches = source;
    for (int64_t across = 0; across < to->columns; across += BUFFER_ROWS) {
        int64_t width = min_i64(BUFFER_ROWS, to->columns - across);
        for (int64_t down = 0; down < to->rows; down += BUFFER_COLUMNS) {
            int64_t height = min_i64(BUFFER_COLUMNS, to->rows - down);
            pack_patches(source, column + across, row + down,
                         &PANELS(buffer, width, height, BUFFER_COLUMNS));
            for (int64_t at = 0, count; at < width; at += count) {
                count = min_i64(width - at, to->width - (across + at) % to->width);
                Panels part = PANELS(panels_at(to, down, across + at), height, count, to->width);
                patches->kernel->convert(&transposed, 0, at, &part);
            }
        }
    }
}

Matrix patches_matrix(Patches *patches, const Microkernel *kernel, bool transposed) {
    if (!patches_are_plain(patches)) {
        patches->kernel = kernel;
        return (Matrix){patches, patches->dtype, 0, 0, transposed ? pack_transposed : pack_patches};
    }
    int64_t stride = patches->axes[0].stride;
    Matrix matrix = {patches->data + patches->first_column * stride * dtype_size(patches->dtype),
                     patches->dtype, patches->channel_stride, stride, NULL};
    return transposed ? matrix_transposed(matrix) : matrix;
}
