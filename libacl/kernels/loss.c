/* Each element's loss, from the prediction `a` and the target `b`. A gradient's kernel takes two
 * more inputs after those of its loss: the gradient of the output, and the reduction's scale. */
#include "kernels/formula.h"

DEFINE_FORMULA(mse_loss, 2, 0, vector, (a - b) * (a - b));
DEFINE_FORMULA(mse_loss_backward, 4, 0, vector, 2 * d * (a - b) * c);

/* -weight * b / c. */
DEFINE_MAP(nll_term, 3, 4, (f64, -(b / c) * a));
