/* The last stage of a step that makes rows of real numbers: it writes each as integers, while the
 * row is still in the cache. Set it up, declare QUANTIZER_ACCESSES in the step, and finish it. */
#pragma once

#include "ops/quantization/terms.h"

typedef struct Quantizer {
    DType dtype; /* as an Encoding's */
    int64_t rows, width;
    RowGroups groups;                          /* rows that are in none give zeros */
    Terms factor, divisor, offset, zero_point; /* see Encoding */

    /* If not 0, each row finds its own divisor, which makes this of its largest magnitude. With
     * `offsets` it finds an offset too, and its range becomes that of the integers. */
    float peak;
    bool inverts_scales; /* `scales` gets the reciprocals of the divisors */

    Tensor out, scales, offsets; /* contiguous; the last two may be absent */
} Quantizer;

#define QUANTIZER_ACCESSES(q)                                                        \
    READS(&(q)->groups.ends), READS(&(q)->factor.table), READS(&(q)->divisor.table), \
        READS(&(q)->offset.table), READS(&(q)->zero_point.table), WRITES(&(q)->out), \
        WRITES(&(q)->scales), WRITES(&(q)->offsets)

/* Where clients name the type of a result, int32 stands for eight int4. */
typedef struct Levels {
    DType dtype, stored_as;
} Levels;

static inline Levels levels_stored_as(DType dtype) {
    return (Levels){dtype == DT_I32 ? DT_I4 : dtype, dtype};
}

/* By the type of `y`: int8 if it has none yet. */
static inline Levels levels_of(const Tensor *y) {
    return levels_stored_as(y->dtype == DT_NONE ? DT_I8 : y->dtype);
}

static inline float highest_level(DType dtype) {
    return dtype == DT_I4 ? 7 : INT8_MAX;
}

/* `y` will get values of this shape, whose axes from `first_axis` on make a row. */
Status begin_quantizer(Plan *plan, const Shape *shape, int first_axis, Levels levels, Tensor *y,
                       Quantizer *quantizer);

/* Makes it dynamic. `shape` has an element for each row. `offsets` may be null. */
Status find_row_scales(Plan *plan, const Shape *shape, Tensor *scales, Tensor *offsets,
                       Quantizer *quantizer);

/* The shape without its last axis. */
static inline Shape shape_of_rows(const Shape *shape) {
    Shape rows = *shape;
    rows.rank -= rows.rank > 0;
    return rows;
}

/* `x` is a whole row or, unless the quantizer is dynamic, a part that starts at an even column.
 * Its values are not read if the spot has NO_GROUP. */
void write_quantized(const Quantizer *quantizer, const Work *work, Spot spot, RealRun x);

/* The whole step, for rows that are simply those of `x`. */
Status plan_quantized_copy(Plan *plan, const Tensor *x, const Quantizer *quantizer);

/* After the step, with the outputs that were given above. */
Status finish_quantizer(Plan *plan, const Quantizer *quantizer, Tensor *y, Tensor *scales,
                        Tensor *offsets);

/* Whether `given`, which is the argument `name`, is `yes`. It must be that or `no`. */
Status read_either(const char *given, const char *name, const char *no, const char *yes,
                   bool *is_yes);

/* Refuses all but `nearest`, which is this operator's word for rounding to the nearest. */
Status require_round_mode(const char *given, const char *nearest);

/* Refuses a dstTypeMax other than 0, which is for types that are not integers. */
Status require_no_type_max(double given);

/* The scale that makes `peak` of the range's largest magnitude. */
static inline float symmetric_scale(ValueRange range, float peak) {
    return __builtin_fabsf(-range.low > range.high ? range.low : range.high) / peak;
}
