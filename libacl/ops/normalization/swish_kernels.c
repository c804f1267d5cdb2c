#include "engines/map/formula.h"

DEFINE_FORMULA(swish, 2, 16, vector_halves, CALL(sigmoid, (a * b)) * a);

/* The inputs are the output's gradient, x and the scale. */
DEFINE_FORMULA(swish_backward, 3, 18, vector, Element s = CALL(sigmoid, (b * c));
               (s + (1 - s) * s * b * c) * a);
