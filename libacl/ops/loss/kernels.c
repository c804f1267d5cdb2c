/* Each element's loss, from the prediction `a` and the target `b`. A gradient's kernel takes two
 * more inputs after those of its loss: the gradient of the output, and the reduction's scale. */
#include "engines/map/formula.h"

DEFINE_FORMULA(mse_loss, 2, 0, vector, (a - b) * (a - b));
DEFINE_FORMULA(mse_loss_backward, 4, 0, vector, 2 * d * (a - b) * c);

#define SIGN(x) WHERE((x) > 0, NUMBER(1), WHERE((x) < 0, NUMBER(-1), NUMBER(0)))

DEFINE_FORMULA(l1_loss, 2, 0, vector, ABS(a - b));
DEFINE_FORMULA(l1_loss_backward, 4, 0, vector, SIGN(a - b) * c * d);

/* c is beta. */
DEFINE_FORMULA(smooth_l1_loss, 3, 2, vector, Element z = ABS(a - b);
               WHERE(z < c, 0.5F * z * z / c, z - 0.5F * c));
DEFINE_FORMULA(smooth_l1_loss_backward, 5, 2, vector, Element z = a - b;
               WHERE(z <= -c, NUMBER(-1), WHERE(z >= c, NUMBER(1), z / c)) * d * e);

DEFINE_FORMULA(soft_margin_loss, 2, 36, vector, SOFTPLUS(-a *b));
DEFINE_FORMULA(soft_margin_loss_backward, 4, 18, vector, -CALL(sigmoid, -a *b) * b * c * d);

/* c is the weight. The limits are PyTorch's. */
DEFINE_FORMULA(
    cross_entropy, 3, 40, vector,
    ((b - 1) * CALL(at_least, CALL(log1p, -a), -100) - b * CALL(at_least, CALL(log, a), -100)) * c);
DEFINE_FORMULA(cross_entropy_backward, 5, 2, vector,
               (a - b) * d / CALL(at_least, (1 - a) * a, 1e-12F) * c * e);

/* c is the weight, and d that of positive targets. */
DEFINE_FORMULA(logit_cross_entropy, 4, 36, vector,
               ((1 - b) * a - (1 + (d - 1) * b) * LOG_SIGMOID(a)) * c);
DEFINE_FORMULA(logit_cross_entropy_backward, 6, 18, vector,
               ((b * d + 1 - b) * CALL(sigmoid, a) - b * d) * c * e * f);

/* In the log forms, b is the target's logarithm. */
DEFINE_FORMULA(kl_div, 2, 18, vector, WHERE(b == 0, b, CALL(log, b) * b) - a * b);
DEFINE_FORMULA(kl_div_log, 2, 14, vector, CALL(exp, b) * (b - a));
DEFINE_FORMULA(kl_div_backward, 4, 0, vector, -b * c * d);
DEFINE_FORMULA(kl_div_log_backward, 4, 14, vector, -CALL(exp, b) * c * d);
DEFINE_FORMULA(kl_div_target_backward, 4, 18, vector,
               (WHERE(b == 0, NUMBER(NAN), CALL(log, b)) + 1 - a) * c * d);
DEFINE_FORMULA(kl_div_log_target_backward, 4, 14, vector, CALL(exp, b) * (b - a + 1) * c * d);

/* a is the weight, b the score or gradient, and c a divisor. */
DEFINE_MAP(nll_term, 3, 4, (f64, -(b / c) * a));
