/* Along one axis, a and b are an anchor's low and high edges. Angles are in degrees. */
#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"
#include "cpu/simd/math/trig.h"
#include "engines/map/define.h"

#define DEGREE ((float)(M_PI / 180))

/* c and d are the other box's edges. */
DEFINE_MAP(box_move, 4, 2, (vector, ((c - a) + (d - b)) * 0.5F / (b - a)));
DEFINE_MAP(box_growth, 4, 20, (vector, v_log((d - c) / (b - a))));

/* c is the move and d the growth. e is -0.5 for the low edge, and 0.5 for the high one. */
DEFINE_MAP(box_edge, 5, 16, (vector, (a + b) * 0.5F + (c + e * v_exp(d)) * (b - a)));

/* From the angle a to the angle b, and from a by the turn b. */
DEFINE_MAP(box_turn, 2, 40, (vector, v_tan(DEGREE *b) - v_tan(DEGREE * a)));
DEFINE_MAP(box_angle, 2, 40, (vector, v_atan(v_tan(DEGREE *a) + b) / DEGREE));
