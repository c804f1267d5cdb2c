/* The elementwise halves of a batch normalisation whose statistics are given. */
#include "engines/map/define.h"

/* (input - mean) * scale + bias. The mean goes first, so that a large one costs no accuracy. */
DEFINE_MAP(standardize, 4, 0, (vector, v_fma(a - b, c, d)), (f64, fma_f64(a - b, c, d)));

/* (grad - offset - (input - mean) * slope) * scale. */
DEFINE_MAP(standardize_backward, 6, 0, (vector, (a - b - ((c - d) * e)) * f),
           (f64, (a - b - ((c - d) * e)) * f));
