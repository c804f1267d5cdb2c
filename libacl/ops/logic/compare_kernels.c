/* Comparisons, and tests for special values. */
#include "engines/map/define.h"

#define IS_FINITE(x) (__builtin_fabs(x) < __builtin_inf())
#define IS_INFINITE(x) (__builtin_fabs(x) == __builtin_inf())
#define IS_NAN(x) ((x) != (x))
#define ORDERED_FORMS(test) (reals, test), (ints, test), (u8, test), (boolean, test)

DEFINE_PREDICATE(eq, 2, 0, ORDERED_FORMS(a == b), (complexes, a == b));
DEFINE_PREDICATE(ne, 2, 0, ORDERED_FORMS(a != b), (complexes, a != b));
DEFINE_PREDICATE(lt, 2, 0, ORDERED_FORMS(a < b));
DEFINE_PREDICATE(le, 2, 0, ORDERED_FORMS(a <= b));

DEFINE_PREDICATE(eq_or_both_nan, 2, 0, (reals, (a == b) | (IS_NAN(a) & IS_NAN(b))),
                 (c128, a == b || (IS_NAN(a) && IS_NAN(b))));

DEFINE_PREDICATE(finite_and_le, 2, 0, (reals, IS_FINITE(a) & (a <= b)));

DEFINE_PREDICATE(is_finite, 1, 0, (reals, IS_FINITE(a)),
                 (c128, IS_FINITE(__real__ a) && IS_FINITE(__imag__ a)));

DEFINE_PREDICATE(is_inf, 1, 0, (reals, IS_INFINITE(a)),
                 (c128, IS_INFINITE(__real__ a) || IS_INFINITE(__imag__ a)));

DEFINE_PREDICATE(is_pos_inf, 1, 0, (reals, a == (Element)__builtin_inf()));
DEFINE_PREDICATE(is_neg_inf, 1, 0, (reals, a == (Element)-__builtin_inf()));

DEFINE_PREDICATE(sign_bit, 1, 0, (f32, __builtin_copysignf(1, a) < 0),
                 (f64, __builtin_copysign(1, a) < 0));

/* b, c and d replace NaN, infinity and its negative. */
DEFINE_MAP(nan_to_num, 4, 0,
           (vector, v_select(v_is_nan(a), b,
                             v_select(v_abs(a) == __builtin_inff(), v_select(a > 0, c, d), a))),
           (f64, IS_NAN(a)        ? b
                 : IS_INFINITE(a) ? (a > 0 ? c : d)
                                  : a));
