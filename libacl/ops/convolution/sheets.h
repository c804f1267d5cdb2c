/* A convolution's operands as planes, from which steps fill sheets (lanes.h). */
#pragma once

#include "ops/convolution/lanes.h"
#include "ops/convolution/window.h"
#include "plan/plan.h"

enum { ROW_AXIS = FIRST_SPATIAL_AXIS + 1, COLUMN_AXIS };

typedef struct Images {
    Planes planes; /* without their address */
    Place place;
    int64_t group_bytes, image_bytes;
} Images;

/* The lanes run along `lane_axis`. A null tensor gives images of no channels. */
static inline Images images_of(const Tensor *tensor, int lane_axis) {
    if (tensor == NULL) {
        return (Images){0};
    }
    const int64_t *dims = tensor->dims, *strides = tensor->strides;
    int64_t size = dtype_size(tensor->dtype);
    return (Images){{NULL, tensor->dtype, dims[lane_axis], dims[ROW_AXIS], dims[COLUMN_AXIS],
                     dims[lane_axis] > 1 ? strides[lane_axis] : 0,
                     dims[ROW_AXIS] > 1 ? strides[ROW_AXIS] : 0,
                     dims[COLUMN_AXIS] > 1 ? strides[COLUMN_AXIS] : 1},
                    tensor->place,
                    dims[GROUP_AXIS] > 1 ? strides[GROUP_AXIS] * size : 0,
                    dims[IMAGE_AXIS] > 1 ? strides[IMAGE_AXIS] * size : 0};
}

static inline Planes image_at(const Images *images, const Work *work, int64_t group,
                              int64_t image) {
    Planes planes = images->planes;
    if (planes.channels > 0) {
        planes.data = (char *)work_data(work, images->place) + group * images->group_bytes +
                      image * images->image_bytes;
    }
    return planes;
}

/* Planes of no channels give zeros. */
static inline void load_sheet(const Planes *planes, int64_t channel, Rectangle area, float *sheet) {
    LANE_KERNELS()->load[planes->channels > 0 ? planes->dtype : DT_F32](planes, channel, area,
                                                                        sheet);
}

static inline void store_sheet(const Planes *planes, int64_t channel, Rectangle area,
                               float *sheet) {
    LANE_KERNELS()->store[planes->dtype](planes, channel, area, sheet);
}

/* Whether only the last two spatial axes matter, and every type is one that sheets take. */
static inline bool fits_sheets(const Window *window, const Tensor *x, const Tensor *filter,
                               const Tensor *y) {
    const Tensor *tensors[] = {x, filter, y};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        DType dtype = tensors[i]->dtype;
        if (tensors[i]->dims[FIRST_SPATIAL_AXIS] != 1 ||
            (dtype != DT_F32 && !dtype_is_half(dtype))) {
            return false;
        }
    }
    return window->before[0] == 0;
}

/* The workspace itself may lie anywhere, so a step declares this much more scratch than it uses. */
enum { SHEET_ALIGNMENT = 64 };

static inline float *aligned_scratch(const Work *work) {
    return (float *)(((uintptr_t)work->scratch + SHEET_ALIGNMENT - 1) &
                     -(uintptr_t)SHEET_ALIGNMENT);
}

/* The length of as few pieces of at most `limit` as will do, all about equal. */
static inline int64_t piece_length(int64_t length, int64_t limit) {
    return ceil_div(length, ceil_div(length, max_i64(limit, 1)));
}
