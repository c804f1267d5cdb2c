#include "engines/map/map.h"
#include "plans_rounding.h"

#include <math.h>

Status plan_round_decimals(Plan *plan, const RoundDecimalsArguments *args) {
    const Tensor *self = args->self;
    int64_t decimals = args->decimals;
    if (decimals == 0) {
        return MAP(plan, round, args->out, self);
    }
    if (dtype_category(self->dtype) != CATEGORY_FLOAT) {
        return INVALID_ARGUMENT("decimals",
                                "is %" PRId64 " and self has dtype %s; give 0, or a floating self",
                                decimals, dtype_name(self->dtype));
    }
    const Scalar *power = REAL(pow(10, fabs((double)decimals)));
    return decimals > 0 ? MAP(plan, round_to_fraction, args->out, self, power)
                        : MAP(plan, round_to_multiple, args->out, self, power);
}

enum { MODE_ROUND = 1, MODE_FLOOR = 2, MODE_CEIL = 3, MODE_TRUNC = 5, MODE_FRAC = 7 };

Status plan_foreach_round_off_number_v2(Plan *plan, const ForeachRoundOffNumberV2Arguments *args) {
    const Tensor *self = args->self;
    const Scalar *mode = args->mode;
    Tensor *out = args->out;
    switch (scalar_equals(mode, (double)mode->value.integer) ? mode->value.integer : 0) {
    case MODE_ROUND:
        return MAP(plan, round, out, self);
    case MODE_FLOOR:
        return MAP(plan, floor, out, self);
    case MODE_CEIL:
        return MAP(plan, ceil, out, self);
    case MODE_TRUNC:
        return MAP(plan, trunc, out, self);
    case MODE_FRAC:
        return MAP(plan, frac, out, self);
    default:
        return INVALID("mode is %g; give 1 (round), 2 (floor), 3 (ceil), 5 (trunc) or 7 (frac)",
                       mode->value.real);
    }
}
