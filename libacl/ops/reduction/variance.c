/* Variances and standard deviations, from the mean and then the deviations from it. Both are
 * computed in 64 bits, so that a large mean costs no accuracy and squares do not overflow. */
#include "engines/map/copy.h"
#include "engines/reduce/reduce.h"
#include "plans_reduction.h"

#include <math.h>

enum { VARIANCE = 1, STANDARD_DEVIATION = 2 }; /* the root to take */

static Status plan_spread(Plan *plan, int root, const Tensor *self, IntArray dims,
                          int64_t correction, bool keep_dims, Tensor *out, Tensor *mean_out) {
    unsigned axes = 0;
    TRY(read_reduced_axes(self, dims, "dims", &axes));
    DType wide = dtype_promote(self->dtype, DT_F64);
    double count = (double)reduced_count(self, axes);

    Tensor mean = TEMPORARY;
    Reduction average = REDUCTION(sum, wide, axes, true);
    average.divisor = count;
    TRY(plan_reduce(plan, &average, self, &mean));

    Reduction spread = REDUCTION(squared_deviations, wide, axes, keep_dims);
    spread.result = self->dtype == DT_C64 ? DT_F32 : self->dtype == DT_C128 ? DT_F64 : self->dtype;
    spread.parameter = &mean;
    spread.divisor = fmax(count - (double)correction, 0);
    spread.root = root;
    TRY(plan_reduce(plan, &spread, self, out));
    if (mean_out == NULL) {
        return ACL_SUCCESS;
    }
    tensor_set_shape(&mean, &out->shape);
    TRY(plan_output(plan, mean_out, self->dtype, &mean.shape));
    return plan_copy(plan, &mean, mean_out);
}

Status plan_var_mean(Plan *plan, const VarMeanArguments *args) {
    return plan_spread(plan, VARIANCE, args->self, args->dims, args->correction, args->keep_dims,
                       args->var_out, args->mean_out);
}

Status plan_std_mean_correction(Plan *plan, const StdMeanCorrectionArguments *args) {
    return plan_spread(plan, STANDARD_DEVIATION, args->self, args->dims, args->correction,
                       args->keep_dims, args->std_out, args->mean_out);
}
