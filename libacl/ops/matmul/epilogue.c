/* A product with an elementwise step after it. Half types are rounded once. */
#include "engines/map/map.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_matmul.h"

#include <string.h>

typedef enum Epilogue { NOTHING, WIDEN, ADD, MULTIPLY, GELU_ERF, GELU_TANH, EPILOGUES } Epilogue;

static Status read_epilogue(const FusedMatmulArguments *args, Epilogue *epilogue) {
    const char *const names[] = {"", "16cast32", "add", "mul", "gelu_erf", "gelu_tanh"};
    const char *name = args->fused_op_type;
    for (*epilogue = NOTHING; strcmp(name, names[*epilogue]) != 0;) {
        if (++*epilogue == EPILOGUES) {
            return INVALID("fusedOpType is \"%.40s\"; use \"\", \"16cast32\", \"add\", \"mul\", "
                           "\"gelu_erf\" or \"gelu_tanh\"",
                           name);
        }
    }
    bool takes_x3 = *epilogue == ADD || *epilogue == MULTIPLY;
    if (takes_x3 && args->x3 == NULL) {
        return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, "x3", "is null; pass it with \"%s\"", name);
    }
    if (!takes_x3 && args->x3 != NULL) {
        return INVALID("x3 is given and fusedOpType is \"%s\"; pass null", name);
    }
    if (*epilogue > ADD && args->bias != NULL) {
        return INVALID("bias is given and fusedOpType is \"%s\"; pass null", name);
    }
    return ACL_SUCCESS;
}

Status plan_fused_matmul(Plan *plan, const FusedMatmulArguments *args) {
    Epilogue epilogue = NOTHING;
    TRY(read_epilogue(args, &epilogue));
    TRY(require_rank(args->x1, 2, MAX_RANK));
    TRY(require_rank(args->x2, 2, MAX_RANK));
    TRY(require_same_dtype(args->x2, args->x1));
    Addend bias = {args->bias, REAL(1), REAL(1)};
    if (epilogue == NOTHING) {
        return plan_matmul_adding(plan, args->x1, args->x2, bias, args->out);
    }
    Tensor product = TEMPORARY_OF(DT_F32);
    TRY(plan_matmul_adding(plan, args->x1, args->x2, bias, &product));
    TRY(plan_output(plan, args->out, epilogue == WIDEN ? DT_F32 : args->x1->dtype, &product.shape));
    switch (epilogue) {
    case ADD:
        return MAP(plan, add, args->out, &product, args->x3);
    case MULTIPLY:
        return MAP(plan, mul, args->out, &product, args->x3);
    case GELU_ERF:
        return MAP(plan, gelu, args->out, &product);
    case GELU_TANH:
        return MAP(plan, gelu_tanh, args->out, &product);
    default:
        return plan_copy(plan, &product, args->out);
    }
}
