/* An operator of your own: norms[i] = scale * the length of row i of x.
 *
 *     pyacl run cc -O2 -shared -fPIC row_norm.c -lascendcl -lm -o librow_norm.so
 */
#include <math.h>

#include "pyacl/custom_op.h"

static aclError check(pyaclCall *call) {
    const pyaclArgument *x = pyaclGetArgument(call, "x");
    if (x->rank != 2)
        return pyaclFail(call, "x has %d dimensions; pass a matrix", (int)x->rank);
    return pyaclSetOutput(call, "norms", ACL_FLOAT, x->dims, 1);
}

typedef struct Job {
    const float *x;
    float *norms;
    int64_t columns;
    double scale;
} Job;

static void do_rows(void *context, int64_t begin, int64_t end, int worker) {
    const Job *job = (const Job *)context;
    (void)worker;
    for (int64_t row = begin; row < end; row++) {
        double sum = 0;
        for (int64_t i = row * job->columns; i < (row + 1) * job->columns; i++)
            sum += (double)job->x[i] * job->x[i];
        job->norms[row] = (float)(job->scale * sqrt(sum));
    }
}

static aclError kernel(pyaclCall *call) {
    const pyaclArgument *x = pyaclGetArgument(call, "x");
    Job job = {(const float *)x->data, (float *)pyaclGetArgument(call, "norms")->data, x->dims[1],
               pyaclGetArgument(call, "scale")->real};
    return pyaclParallelFor(x->dims[0], 64, do_rows, &job);
}

PYACL_OPERATOR(RowNorm, check, kernel, PYACL_INPUT(x, "float32"), PYACL_FLOAT(scale),
               PYACL_OUTPUT(norms, "float32"))
