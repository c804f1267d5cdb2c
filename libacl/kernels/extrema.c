/* The larger and the smaller. A NaN in any operand gives NaN. */
#include "kernels/map_define.h"

DEFINE_MAP(relu, 1, 0, (vector_halves, v_select(a < 0, v_splat(0), a)), (f64, a < 0 ? 0 : a),
           (ints, a < 0 ? 0 : a));

DEFINE_MAP(leaky_relu, 2, 0, (vector_halves, v_select(a > 0, a, (a * b))),
           (f64, a > 0 ? a : (a * b)));
