/* Operators of your own. This file
 *
 *     static aclError twice(pyaclCall *call) {
 *         const pyaclArgument *x = pyaclGetArgument(call, "x"), *y = pyaclGetArgument(call, "y");
 *         for (int64_t i = 0; i < x->count; i++)
 *             ((float *)y->data)[i] = 2 * ((const float *)x->data)[i];
 *         return ACL_SUCCESS;
 *     }
 *     PYACL_OPERATOR(Twice, NULL, twice, PYACL_INPUT(x, "float32"), PYACL_OUTPUT(y, "float32"))
 *
 * built with `cc -shared -fPIC twice.c -lascendcl`, exports aclnnTwiceGetWorkspaceSize and
 * aclnnTwice, and gives aclopExecuteV2 the type "Twice". */
#ifndef PYACL_CUSTOM_OP_H
#define PYACL_CUSTOM_OP_H

#include "aclnn/acl_meta.h"

#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct pyaclOperator pyaclOperator;
typedef struct pyaclCall pyaclCall; /* lasts until the check or kernel that got it returns */
typedef struct pyaclHold pyaclHold;
typedef struct pyaclArgument pyaclArgument;

/* A tensor or an attribute. Only the runtime makes one, and later versions may add members at the
 * end. An array is a tensor of rank 1 (int64, float32 or bool); a string is `data` and `count`. */
struct pyaclArgument {
    size_t size; /* of this struct, in the runtime that is loaded */
    void *data;  /* the first element; null if there is none, and for any tensor in a check */
    int64_t count;
    int64_t rank; /* -1 for an output that is waiting for pyaclSetOutput */
    const int64_t *dims;
    const int64_t *strides; /* in elements; row-major unless the tensor is declared strided */
    int64_t integer;        /* of an int or a bool */
    double real;            /* of a float */
    aclDataType dataType;
    bool isPresent; /* false for an optional argument that was left out */
};

/* A check or a kernel. It gives ACL_SUCCESS or pyaclFail's result, and must not throw. */
typedef aclError (*pyaclOperatorFunction)(pyaclCall *call);

/* Does the items [begin, end). Calls that run at once differ in `worker`, which is below
 * pyaclGetThreadCount. Of the runtime it may call only pyaclGet... and pyaclFail. */
typedef void (*pyaclLoopBody)(void *context, int64_t begin, int64_t end, int worker);

/* Inside a check or a kernel */

/* An unknown name fails the call, and gives an argument that is absent and empty. */
const pyaclArgument *pyaclGetArgument(pyaclCall *call, const char *name);

/* Fails the call with this text, from any thread; the first failure counts. A check's is the
 * refusal of GetWorkspaceSize, and a kernel's is the stream's fault. */
aclError pyaclSetFailure(pyaclCall *call, const char *text);

/* What was given to pyaclRegisterOperator. */
void *pyaclGetUserData(pyaclCall *call);

/* For a check: the output `name` must have this type and shape. A pending tensor takes them. */
aclError pyaclSetOutput(pyaclCall *call, const char *name, aclDataType dataType,
                        const int64_t *dims, uint64_t dimsNum);

/* For a check: the kernel needs this much scratch memory. */
aclError pyaclSetWorkspaceSize(pyaclCall *call, uint64_t bytes);

/* For a kernel: that memory, not initialised; null if none was asked for. */
void *pyaclGetWorkspace(pyaclCall *call);

/* Runs `body` over [0, count) on the runtime's threads, in pieces of about `grain` items or more,
 * and returns when all are done. How the range is cut depends on timing. */
aclError pyaclParallelFor(int64_t count, int64_t grain, pyaclLoopBody body, void *context);

/* For a kernel in a language whose views may outlive it: the tensors' `data` stays mapped, whoever
 * frees it, until pyaclReleaseMemory. */
aclError pyaclHoldMemory(pyaclCall *call, pyaclHold **hold);
aclError pyaclReleaseMemory(pyaclHold *hold);

/* What PYACL_OPERATOR and language bindings are made of */

/* The kernel may wait for the program, so only the stream's own thread runs it. */
#define PYACL_OPERATOR_MAY_BLOCK 1

/* Adds an operator, at any time, which hides any earlier one of that name from aclopExecuteV2.
 * `signature` is like "x: input float32 float16, alpha: float, y: output", with up to 31 arguments
 * and the outputs after the other tensors. Each is a name, a kind (input, inout, output, int,
 * float, bool, string, ints, floats, bools), and any of: optional, strided, and element types.
 * With a null `check`, all tensors must have one shape. The functions' libraries stay loaded. */
aclError pyaclRegisterOperator(const char *name, const char *signature, pyaclOperatorFunction check,
                               pyaclOperatorFunction kernel, void *userData, uint64_t flags,
                               pyaclOperator **op);

/* No check or kernel of `op` starts after this; its queued launches become faults. Waits `timeout`
 * milliseconds (-1 for ever) for those that are running, and fails if they still are. */
aclError pyaclUnregisterOperator(pyaclOperator *op, int32_t timeout);

/* Phase one. Each of `arguments` is the address of a handle, an int64_t, a double, a bool or a
 * string pointer, as the signature says; or null, to leave out an optional one. */
aclnnStatus pyaclPlanOperator(const pyaclOperator *op, const void *const *arguments,
                              uint64_t argumentsNum, uint64_t *workspaceSize,
                              aclOpExecutor **executor);

/* Phase two. */
aclnnStatus pyaclLaunchOperator(const pyaclOperator *op, void *workspace, uint64_t workspaceSize,
                                aclOpExecutor *executor, aclrtStream stream);

/* Loads a library of operators for good, so that they can be called by name. aclInit does this for
 * each path in PYACL_OPERATOR_LIBRARIES. */
aclError pyaclLoadOperatorLibrary(const char *path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* pyaclSetFailure, with the text formatted as by printf. */
static inline __attribute__((format(printf, 2, 3))) aclError pyaclFail(pyaclCall *call,
                                                                       const char *format, ...) {
    char text[800];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    return pyaclSetFailure(call, text);
}

/* The arguments of PYACL_OPERATOR. `words` is a string, as in pyaclRegisterOperator's signature;
 * "" allows any element type. A kernel only reads an input, and writes all of an output. */
#define PYACL_INPUT(name, words) (const aclTensor *, name, "input " words)
#define PYACL_INOUT(name, words) (aclTensor *, name, "inout " words)
#define PYACL_OUTPUT(name, words) (aclTensor *, name, "output " words)
#define PYACL_INT(name) (int64_t, name, "int")
#define PYACL_FLOAT(name) (double, name, "float")
#define PYACL_BOOL(name) (bool, name, "bool")
#define PYACL_STRING(name) (const char *, name, "string")
#define PYACL_INTS(name) (const aclIntArray *, name, "ints")
#define PYACL_FLOATS(name) (const aclFloatArray *, name, "floats")
#define PYACL_BOOLS(name) (const aclBoolArray *, name, "bools")

/* Defines aclnn<Name>GetWorkspaceSize, which takes these 1 to 16 arguments in order, and
 * aclnn<Name>. The operator is registered when the program or library is loaded; if that fails,
 * GetWorkspaceSize says why. */
#define PYACL_OPERATOR(Name, check, kernel, ...)                                                \
    static pyaclOperator *pyacl_operator_##Name;                                                \
    static aclError pyacl_register_##Name(void) {                                               \
        return pyacl_operator_##Name                                                            \
                   ? ACL_SUCCESS                                                                \
                   : pyaclRegisterOperator(#Name, PYACL_EACH_(PYACL_TEXT_, __VA_ARGS__), check, \
                                           kernel, NULL, 0, &pyacl_operator_##Name);            \
    }                                                                                           \
    __attribute__((constructor)) static void pyacl_load_##Name(void) {                          \
        pyacl_register_##Name();                                                                \
    }                                                                                           \
    PYACL_EXPORT_()                                                                             \
    aclnnStatus aclnn##Name##GetWorkspaceSize(PYACL_EACH_(PYACL_PARAMETER_, __VA_ARGS__)        \
                                                  uint64_t *pyacl_size,                         \
                                              aclOpExecutor **pyacl_executor) {                 \
        const void *pyacl_given[] = {PYACL_EACH_(PYACL_ADDRESS_, __VA_ARGS__)};                 \
        aclError pyacl_status = pyacl_register_##Name();                                        \
        return pyacl_status ? pyacl_status                                                      \
                            : pyaclPlanOperator(pyacl_operator_##Name, pyacl_given,             \
                                                sizeof pyacl_given / sizeof *pyacl_given,       \
                                                pyacl_size, pyacl_executor);                    \
    }                                                                                           \
    PYACL_EXPORT_()                                                                             \
    aclnnStatus aclnn##Name(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,   \
                            aclrtStream stream) {                                               \
        return pyaclLaunchOperator(pyacl_operator_##Name, workspace, workspaceSize, executor,   \
                                   stream);                                                     \
    }

/* Names that end in an underscore are this header's own. */
#ifdef __cplusplus
#define PYACL_EXPORT_() extern "C" __attribute__((visibility("default")))
#else
#define PYACL_EXPORT_() __attribute__((visibility("default")))
#endif
#define PYACL_TEXT_(type, name, words) #name ": " words ","
#define PYACL_PARAMETER_(type, name, words) type name,
#define PYACL_ADDRESS_(type, name, words) &(name),
#define PYACL_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) PYACL_##count##_
#define PYACL_EACH_(f, ...)                                                         \
    PYACL_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, \
                0)(f, __VA_ARGS__)
#define PYACL_1_(f, a) f a
#define PYACL_2_(f, a, ...) f a PYACL_1_(f, __VA_ARGS__)
#define PYACL_3_(f, a, ...) f a PYACL_2_(f, __VA_ARGS__)
#define PYACL_4_(f, a, ...) f a PYACL_3_(f, __VA_ARGS__)
#define PYACL_5_(f, a, ...) f a PYACL_4_(f, __VA_ARGS__)
#define PYACL_6_(f, a, ...) f a PYACL_5_(f, __VA_ARGS__)
#define PYACL_7_(f, a, ...) f a PYACL_6_(f, __VA_ARGS__)
#define PYACL_8_(f, a, ...) f a PYACL_7_(f, __VA_ARGS__)
#define PYACL_9_(f, a, ...) f a PYACL_8_(f, __VA_ARGS__)
#define PYACL_10_(f, a, ...) f a PYACL_9_(f, __VA_ARGS__)
#define PYACL_11_(f, a, ...) f a PYACL_10_(f, __VA_ARGS__)
#define PYACL_12_(f, a, ...) f a PYACL_11_(f, __VA_ARGS__)
#define PYACL_13_(f, a, ...) f a PYACL_12_(f, __VA_ARGS__)
#define PYACL_14_(f, a, ...) f a PYACL_13_(f, __VA_ARGS__)
#define PYACL_15_(f, a, ...) f a PYACL_14_(f, __VA_ARGS__)
#define PYACL_16_(f, a, ...) f a PYACL_15_(f, __VA_ARGS__)

#endif
