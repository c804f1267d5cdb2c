#include "engines/map/define.h"

static inline vf32 rounded_to_int8(vf32 x) {
    x = v_select(v_is_nan(x), v_splat(0), x);
    return v_round(v_min(v_max(x, v_splat(-128)), v_splat(127)));
}

DEFINE_MAP(int8_of_product, 3, 2, (vector, rounded_to_int8(a *b + c)));
DEFINE_MAP(int8_of_quotient, 3, 4, (vector, rounded_to_int8(a / b + c)));
