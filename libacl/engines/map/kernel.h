/* Elementwise kernels: functions of contiguous runs. Strides, broadcasting and mixed types are the
 * business of engines/map/map.c, and engines/map/define.h makes a kernel from an expression. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

enum { MAP_MAX_INPUTS = 6, MAP_FLOAT_TYPES = DT_F32 + 1 };

/* out[i] = f(in[0][i], in[1][i], ...) for i < count. Pointers need no alignment, not even their
 * element's. `out` may equal an input of the same element size; otherwise it overlaps none. */
typedef void MapFunction(int64_t count, void *out, const void *const *in);

typedef struct MapKernel {
    int inputs;
    bool is_predicate; /* the output is bool, and otherwise has the inputs' type */
    int cost;          /* time an element, where moving one byte is 1; 0 if memory is the limit */
    MapFunction *by_dtype[DT_COUNT]; /* null where there is no form for that type */

    /* For float32 and the half types, or null: the last input is one float32, not a run. */
    MapFunction *by_number[MAP_FLOAT_TYPES];
} MapKernel;

#define MAP_KERNEL(name) KERNELS(MapKernel, map_##name)
