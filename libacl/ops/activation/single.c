/* The plans of single.toml. */
#include "engines/map/map.h"
#include "plans_activation.h"

Status plan_single_relu_grad(Plan *plan, const SingleReluGradArguments *args) {
    return MAP(plan, threshold_backward, args->y, args->gradients, args->features, INTEGER(0));
}
