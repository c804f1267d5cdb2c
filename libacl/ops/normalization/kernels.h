/* The operands and options of the line kernels that normalise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Those from NORM_WEIGHT on are float32, or float64 beside float64. */
enum {
    NORM_INPUT,
    NORM_GRAD,
    NORM_OUT, /* the result, or the input's gradient */
    NORM_WEIGHT,
    NORM_BIAS,
    NORM_MEAN,
    NORM_RSTD,
    NORM_RUNNING_MEAN,
    NORM_RUNNING_VARIANCE,
    NORM_WEIGHT_SUMS, /* of the gradients: a row of `weights` for each chunk or sample */
    NORM_BIAS_SUMS,
    NORM_PARTS, /* [PART_FIGURES, parts, channels]; see parts.h */
    NORM_OPERANDS,
};

enum { PART_ORIGIN, PART_MISS, PART_SQUARES, PART_SIZE, PART_FIGURES };
enum { PART_SUM, PART_DOT }; /* for the gradients */

/* What has a weight and a bias of its own. */
typedef enum Weighting { WEIGHT_EACH_ELEMENT, WEIGHT_EACH_RUN, WEIGHT_EACH_LINE } Weighting;

enum { MOST_ROWS_TOGETHER = 8 }; /* in an item of normalize_rows */

typedef struct NormOptions {
    Weighting weighting;
    int64_t weights;
    int64_t chunk;               /* the rows in an item, with WEIGHT_EACH_ELEMENT */
    int64_t parts, channel_size; /* of a channel that is taken in parts, and its elements */
    double epsilon, momentum;
    bool keeps_mean;     /* the mean is taken as zero */
    bool frozen;         /* the running statistics are used, and not updated */
    bool saves_variance; /* in place of rstd */
} NormOptions;
