/* a is the value and b the scale. The zero point is c if it is added before rounding, and d if
 * after. e and f are the lowest and highest integers. */
#include "engines/map/define.h"

static ALWAYS_INLINE vf32 clamped(vf32 level, vf32 low, vf32 high) {
    return v_min(high, v_select(level > low, level, low));
}

static ALWAYS_INLINE bool is_within(float level, float low, float high) {
    return (level >= low) & (level <= high);
}

DEFINE_MAP(fake_quantize, 6, 4,
           (vector, (clamped(v_round((1 / b) * a + c) + d, e, f) - (c + d)) * b));
DEFINE_PREDICATE(fake_quantize_fits, 6, 4,
                 (f32, is_within(__builtin_rintf((1 / b) * a + c) + d, e, f)));
