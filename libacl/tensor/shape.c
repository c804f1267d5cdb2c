#include "tensor/shape.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_broadcast(Shape *shape, const Shape *other) {
    Shape wide = shape->rank >= other->rank ? *shape : *other;
    const Shape *narrow = shape->rank >= other->rank ? other : shape;
    for (int axis = 0; axis < narrow->rank; axis++) {
        int64_t *dim = &wide.dims[wide.rank - narrow->rank + axis];
        if (*dim == 1) {
            *dim = narrow->dims[axis];
        } else if (narrow->dims[axis] != 1 && narrow->dims[axis] != *dim) {
            return false;
        }
    }
    *shape = wide;
    return true;
}

Status dims_validate(const int64_t *dims, uint64_t rank, int element_size, const char *argument) {
    int64_t bytes = element_size;
    for (uint64_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0) {
            return INVALID_ARGUMENT(argument, "has the shape %s; no dimension may be negative",
                                    DIMS_TEXT(dims, rank));
        }
        bytes = saturating_mul(bytes, max_i64(dims[axis], 1));
    }
    if (bytes > MAX_TENSOR_BYTES) {
        return INVALID_ARGUMENT(argument,
                                "has the shape %s, whose size overflows; stay below 2^59 bytes",
                                DIMS_TEXT(dims, rank));
    }
    return ACL_SUCCESS;
}

DimsText dims_text(const int64_t *dims, uint64_t count) {
    enum { ROOM_FOR_ONE_MORE = sizeof ", -9223372036854775808, ...]" };
    DimsText out = {"["};
    size_t length = 1;
    uint64_t shown = 0;
    for (; shown < count && length + ROOM_FOR_ONE_MORE <= sizeof out.text; shown++) {
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                                   shown > 0 ? ", " : "", dims[shown]);
    }
    snprintf(out.text + length, sizeof out.text - length, shown < count ? ", ...]" : "]");
    return out;
}
