#include "ops/quantization/calibration_kernels.h"

#include "cpu/simd/math/common.h"

enum { RUN = 1024 }; /* elements that are added in float32 */

static double squared_error(const LooseF32 *x, int64_t count, float scale, float offset) {
    double total = 0;
    for (int64_t first = 0; first < count; first += RUN) {
        vf32 sums = v_splat(0);
        for (int64_t at = first; at < count && at < first + RUN; at += LANES) {
            int64_t rest = count - at;
            vf32 value = rest >= LANES ? v_load(x + at) : v_load_partial(x + at, rest);
            vf32 code = v_at_most(v_at_least(v_round(value / scale) + offset, -128), 127);
            vf32 error = (code - offset) * scale - value;
            vi32 is_live = v_lane_numbers() < (int32_t)(rest >= LANES ? LANES : rest);
            sums += v_select(is_live, error * error, v_splat(0));
        }
        for (int lane = 0; lane < LANES; lane++) {
            total += sums[lane];
        }
    }
    return total;
}

const CalibrationKernels PER_ISA(calibration_kernels) = {squared_error};
