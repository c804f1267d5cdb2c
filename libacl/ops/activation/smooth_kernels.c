/* Less common activations, made of exponentials. In a gradient's kernel, `a` is the gradient of the
 * output and the forward inputs follow. */
#include "cpu/simd/math/hyperbolic.h"
#include "engines/map/formula.h"

/* The inputs are x, alpha, scale and inputScale. */
DEFINE_FORMULA(elu, 4, 16, vector, WHERE(a < 0, CALL(expm1, (a * d)) * b, a) * c);
DEFINE_FORMULA(elu_backward, 5, 14, vector,
               WHERE(b <= 0, CALL(exp, (b * e)) * c * e, NUMBER(1)) * d * a);
DEFINE_FORMULA(elu_backward_from_result, 5, 0, vector, WHERE(b <= 0, (b + c * d) * e, d) * a);

/* The inputs are x, beta and threshold. */
DEFINE_FORMULA(softplus, 3, 36, vector, Element z = a * b; WHERE(z > c, a, SOFTPLUS(z) / b));
DEFINE_FORMULA(softplus_backward, 4, 18, vector, Element z = b * c;
               WHERE(z > d, a, CALL(sigmoid, z) * a));

DEFINE_FORMULA(fast_gelu, 1, 16, vector, CALL(sigmoid, NUMBER(1.702) * a) * a);
DEFINE_FORMULA(fast_gelu_backward, 2, 18, vector, Element s = CALL(sigmoid, NUMBER(1.702) * b);
               (s + (1 - s) * s * b * NUMBER(1.702)) * a);

DEFINE_FORMULA(mish, 1, 50, vector, CALL(tanh, SOFTPLUS(a)) * a);
DEFINE_FORMULA(mish_backward, 2, 66, vector, Element t = CALL(tanh, SOFTPLUS(b));
               (t + CALL(sigmoid, b) * b * (1 - t * t)) * a);

DEFINE_FORMULA(log_sigmoid, 1, 34, vector, LOG_SIGMOID(a));
DEFINE_FORMULA(log_sigmoid_backward, 2, 16, vector, CALL(sigmoid, -b) * a);

/* The inputs are the gate, the other half, alpha, the limit and the bias. */
DEFINE_FORMULA(clipped_swiglu, 5, 18, vector, Element gate = WHERE(a > d, d, a);
               Element low = WHERE(b < -d, -d, b);
               CALL(sigmoid, (gate * c)) * gate * (WHERE(low > d, d, low) + e));
