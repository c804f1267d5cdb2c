#include "ops/convolution/quads.h"

#include "base/util.h"
#include "ops/convolution/lanes.h"
#include "ops/convolution/quad_kernels.h"

#include <stdlib.h>

enum { MOST_EXTENT = 1 << 30 }; /* the kernel counts in int32 */

static bool has_neighbouring_taps(const Patches *patches) {
    const PatchAxis *inner = &patches->axes[0];
    return llabs(inner->dilation) == 1 && inner->stride == 1 &&
           inner->taps >= (inner->step > 1 ? 2 : 3);
}

bool suits_quads(const Patches *patches) {
    int64_t extent = saturating_mul(patches->channels, llabs(patches->channel_stride));
    bool is_padded = false;
    for (int i = 0; i < patches->rank; i++) {
        const PatchAxis *axis = &patches->axes[i];
        int64_t reach = (axis->taps - 1) * axis->dilation;
        int64_t last = saturating_mul(axis->positions - 1, axis->step);
        if (axis->stride < 0 || last > MOST_EXTENT) {
            return false;
        }
        is_padded |= min_i64(reach, 0) < axis->before ||
                     last + max_i64(reach, 0) - axis->before >= axis->size;
        int64_t length = saturating_add(llabs(reach), last + llabs(axis->before) + axis->size);
        extent = saturating_add(extent, saturating_mul(length, max_i64(axis->stride, 1)));
    }
    return extent <= MOST_EXTENT && patches->taps <= (is_padded ? MOST_MASKED_TAPS : MOST_EXTENT) &&
           patches->channel_stride >= 0 &&
           (has_neighbouring_taps(patches) ||
            (patches->channel_stride == 1 && patches->channels >= 3));
}

/* A row of the matrix. */
typedef struct Tap {
    int64_t digits[SPATIAL_AXES + 1];
    int64_t number, channel, offset;
} Tap;

static Tap tap_at(const Patches *patches, int64_t row) {
    Tap tap = {.number = row % patches->taps, .channel = row / patches->taps};
    tap.offset = tap.channel * patches->channel_stride;
    for (int64_t i = 0, rest = tap.number; i < patches->rank; rest /= patches->axes[i++].taps) {
        tap.digits[i] = rest % patches->axes[i].taps;
        tap.offset += tap.digits[i] * patches->axes[i].dilation * patches->axes[i].stride;
    }
    return tap;
}

/* By no more than reaches the innermost axis's end. */
static inline void advance(const Patches *patches, Tap *tap, int64_t by) {
    tap->number += by;
    for (int i = 0; i < patches->rank; i++, by = 1) {
        const PatchAxis *axis = &patches->axes[i];
        tap->digits[i] += by;
        tap->offset += by * axis->dilation * axis->stride;
        if (tap->digits[i] < axis->taps) {
            return;
        }
        tap->digits[i] = 0;
        tap->offset -= axis->taps * axis->dilation * axis->stride;
    }
    tap->number = 0;
    tap->offset += patches->channel_stride;
}

/* Both list the quads of the rows from `first` to `end`, of which `tap` is the first. */
static void list_by_taps(QuadJob *job, Quad *quads, Tap tap, int64_t first, int64_t end) {
    const PatchAxis *inner = &job->patches->axes[0];
    job->row_step = job->tap_step = inner->dilation;
    for (int64_t row = first, count; row < end; row += count) {
        count = min_i64(min_i64(inner->taps - tap.digits[0], end - row), 4);
        int64_t lowest = inner->dilation < 0 ? count - 1 : 0;
        quads[job->count++] = (Quad){(int32_t)(tap.offset - lowest), (int32_t)(row + lowest),
                                     (int32_t)(tap.number + lowest), (int32_t)count};
        advance(job->patches, &tap, count);
    }
}

static void list_by_channels(QuadJob *job, Quad *quads, Tap tap, int64_t first, int64_t end) {
    const int64_t taps = job->row_step = job->patches->taps;
    for (int64_t row = first; row < min_i64(first + taps, end); row++) {
        const int64_t channels = ceil_div(end - row, taps);
        for (int64_t i = 0; i < channels; i += 4) {
            quads[job->count++] = (Quad){(int32_t)(tap.offset + i), (int32_t)(row + i * taps),
                                         (int32_t)tap.number, (int32_t)min_i64(channels - i, 4)};
        }
        advance(job->patches, &tap, 1);
    }
}

bool pack_by_quads(const Patches *patches, int64_t row, int64_t column, const Panels *to) {
    if (to->width % LANE_KERNELS()->lanes != 0) {
        return false;
    }
    int64_t span = (patches->channels - 1) * patches->channel_stride + 1;
    for (int i = 0; i < patches->rank; i++) {
        span += (patches->axes[i].size - 1) * patches->axes[i].stride;
    }
    Quad quads[MOST_QUAD_ROWS];
    for (int64_t first = 0; first < to->rows; first += MOST_QUAD_ROWS) {
        QuadJob job = {.patches = patches,
                       .quads = quads,
                       .least = INT64_MAX,
                       .most = INT64_MIN,
                       .span = span,
                       .column = patches->first_column + column};
        (has_neighbouring_taps(patches) ? list_by_taps : list_by_channels)(
            &job, quads, tap_at(patches, row + first), first,
            min_i64(first + MOST_QUAD_ROWS, to->rows));
        for (int64_t i = 0; i < job.count; i++) {
            job.least = min_i64(job.least, quads[i].offset);
            job.most = max_i64(job.most, quads[i].offset);
        }
        QUAD_KERNELS()->pack(&job, to);
    }
    return true;
}
