/* Users' operators in the two phases, and executors that are launched again. */
#include "harness.h"

#include "acl/acl_op_compiler.h"
#include "aclnnop/aclnn_foreach_mul_list.h"
#include "pyacl/custom_op.h"
#include "pyacl/pyacl.h"

#include <stdatomic.h>

#define ARGUMENT(name) pyaclGetArgument(call, name)

enum { FAULT = ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, REFUSED = ACLNN_ERR_PARAM_INVALID };

static uint64_t size;
static aclOpExecutor *executor;

static aclTensor *bytes(char *data, int64_t count, int64_t stride) {
    return aclCreateTensor(&count, 1, ACL_INT8, &stride, 0, ACL_FORMAT_ND, NULL, 0, data);
}

static char *device_text(const char *text) {
    char *device = device_zeros(strlen(text) + 1);
    OK(aclrtMemcpy(device, strlen(text), text, strlen(text), H2D));
    return device;
}

static bool holds(const char *device, const char *text) {
    char host[64] = "";
    OK(aclrtMemcpy(host, sizeof host, device, strlen(text), D2H));
    return strcmp(host, text) == 0;
}

static void *workspace(void) {
    return size > 0 ? device_zeros(size) : NULL;
}

static aclError reverse(pyaclCall *call) {
    const pyaclArgument *x = ARGUMENT("x"), *y = ARGUMENT("y");
    for (int64_t i = 0; i < x->count; i++) {
        ((char *)y->data)[i] = ((const char *)x->data)[x->count - 1 - i];
    }
    return ACL_SUCCESS;
}
PYACL_OPERATOR(Reverse, NULL, reverse, PYACL_INPUT(x, "int8"), PYACL_OUTPUT(y, "int8"))

CASE(views_are_staged_and_an_input_may_be_the_output) {
    aclrtStream stream = start();
    char *x = device_text("a1b2c3"), *y = device_text("-------");
    OK(aclnnReverseGetWorkspaceSize(bytes(x, 3, 2), bytes(y, 3, 3), &size, &executor));
    OK(aclnnReverse(workspace(), size, executor, stream));
    OK(aclnnReverseGetWorkspaceSize(bytes(x, 6, 1), bytes(x, 6, 1), &size, &executor));
    OK(aclnnReverse(workspace(), size, executor, stream));
    OK(aclnnReverseGetWorkspaceSize(bytes(NULL, 0, 1), bytes(NULL, 0, 1), &size, &executor));
    OK(aclnnReverse(NULL, 0, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    CHECK(holds(y, "c--b--a") && holds(x, "3c2b1a"));
}

CASE(with_no_check_shapes_must_agree_and_pending_outputs_follow) {
    aclrtStream stream = start();
    char *x = device_text("abc"), *y = device_zeros(8);
    IS(REFUSED, aclnnReverseGetWorkspaceSize(bytes(x, 3, 1), bytes(y, 2, 1), &size, &executor));
    SAYS("aclnnReverseGetWorkspaceSize: y has the shape [2]");
    IS(REFUSED, aclnnReverseGetWorkspaceSize(bytes(x, 3, 1), pyaclCreatePendingTensor(ACL_FLOAT),
                                             &size, &executor));
    SAYS("y has dtype float32");
    IS(ACLNN_ERR_PARAM_NULLPTR, aclnnReverseGetWorkspaceSize(NULL, NULL, &size, &executor));
    SAYS("x is null");
    aclTensor *pending = pyaclCreatePendingTensor(ACL_DT_UNDEFINED);
    OK(aclnnReverseGetWorkspaceSize(bytes(x, 3, 1), pending, &size, &executor));
    OK(aclSetTensorAddr(executor, 1, pending, y));
    OK(aclnnReverse(NULL, 0, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    CHECK(holds(y, "cba"));
}

static aclError ask_for_room(pyaclCall *call) {
    CHECK(ARGUMENT("sum")->data == NULL && ARGUMENT("sum")->size == sizeof(pyaclArgument));
    return pyaclSetWorkspaceSize(call, 100);
}

static aclError print(pyaclCall *call) {
    const pyaclArgument *out = ARGUMENT("out"), *sum = ARGUMENT("sum");
    char *text = pyaclGetWorkspace(call);
    snprintf(text, 100, "%d %g %d %s %d %g %d %d", (int)ARGUMENT("i")->integer, ARGUMENT("f")->real,
             (int)ARGUMENT("b")->integer, (char *)ARGUMENT("s")->data,
             (int)((int64_t *)ARGUMENT("is")->data)[1], *(float *)ARGUMENT("fs")->data,
             (int)ARGUMENT("bs")->count, ARGUMENT("bias")->isPresent);
    for (int64_t i = 0; i < out->count; i++) {
        ((char *)out->data)[i * out->strides[0]] = text[i];
    }
    ((char *)sum->data)[1]++;
    return ACL_SUCCESS;
}
PYACL_OPERATOR(Print, ask_for_room, print, PYACL_INPUT(bias, "optional"), PYACL_INOUT(sum, ""),
               PYACL_INT(i), PYACL_FLOAT(f), PYACL_BOOL(b), PYACL_STRING(s), PYACL_INTS(is),
               PYACL_FLOATS(fs), PYACL_BOOLS(bs), PYACL_OUTPUT(out, "Strided INT8"))

CASE(attributes_are_copied_when_planning) {
    aclrtStream stream = start();
    char *out = device_zeros(32), *sum = device_text("a-b"), word[] = "hi";
    aclIntArray *ints = aclCreateIntArray((int64_t[]){4, 5}, 2);
    aclTensor *sums = bytes(sum, 2, 2);
    OK(aclnnPrintGetWorkspaceSize(NULL, sums, -3, 0.5, true, word, ints,
                                  aclCreateFloatArray((float[]){2}, 1), aclCreateBoolArray(NULL, 0),
                                  bytes(out + 18, 19, -1), &size, &executor));
    word[0] = 'X';
    OK(aclDestroyIntArray(ints));
    IS(REFUSED, aclSetTensorAddr(executor, 0, sums, sum));
    SAYS("a null tensor");
    OK(aclnnPrint(workspace(), size, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    CHECK(holds(out, "0 0 2 5 ih 1 5.0 3-") && holds(sum, "a-c"));
}

CASE(an_operator_is_called_by_name) {
    aclrtStream stream = start();
    char *out = device_zeros(32), *sum = device_text("ab");
    aclTensorDesc *two = aclCreateTensorDesc(ACL_INT8, 1, (int64_t[]){2}, ACL_FORMAT_ND);
    aclTensorDesc *none = aclCreateTensorDesc(ACL_DT_UNDEFINED, 0, NULL, ACL_FORMAT_UNDEFINED);
    aclTensorDesc *line = aclCreateTensorDesc(ACL_INT8, 1, (int64_t[]){19}, ACL_FORMAT_ND);
    aclTensorDesc *input_types[] = {none, two}, *output_types[] = {two, line};
    aclDataBuffer *inputs[] = {aclCreateDataBuffer(NULL, 0), aclCreateDataBuffer(sum, 2)};
    aclDataBuffer *outputs[] = {inputs[1], aclCreateDataBuffer(out, 32)};
    aclopAttr *attr = aclopCreateAttr();
    OK(aclopSetAttrInt(attr, "i", -3));
    OK(aclopSetAttrFloat(attr, "f", 0.5F));
    OK(aclopSetAttrBool(attr, "b", true));
    OK(aclopSetAttrString(attr, "s", "hi"));
    OK(aclopSetAttrListInt(attr, "is", 2, (int64_t[]){4, 5}));
    OK(aclopSetAttrListFloat(attr, "fs", 1, (float[]){2}));
    IS(ACL_ERROR_OP_ATTR_NOT_MATCH,
       aclopExecuteV2("Print", 2, input_types, inputs, 2, output_types, outputs, attr, stream));
    SAYS("bs is missing");
    OK(aclopSetAttrListBool(attr, "bs", 1, (uint8_t[]){1}));
    hold(stream);
    OK(aclopCompileAndExecute("Print", 2, (const aclTensorDesc *const *)input_types,
                              (const aclDataBuffer *const *)inputs, 2,
                              (const aclTensorDesc *const *)output_types, outputs, attr,
                              ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream));
    aclopDestroyAttr(attr);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    CHECK(holds(out, "-3 0.5 1 hi 5 2 1 0") && holds(sum, "ac"));
}

enum { REFUSE, MISNAME, HUGE, FAIL_IN_LOOP, BARE_STATUS, LATE_SIZE, WAIT, COVER };
static aclrtStream own_stream;
static atomic_long covered;

static aclError check_mode(pyaclCall *call) {
    switch (ARGUMENT("mode")->integer) {
    case REFUSE:
        return pyaclFail(call, "%d%%s is too many", 7);
    case MISNAME:
        return ARGUMENT("typo")->isPresent;
    case HUGE:
        return pyaclSetWorkspaceSize(call, UINT64_MAX);
    default:
        return ACL_SUCCESS;
    }
}

static void cover(void *call, int64_t begin, int64_t end, int worker) {
    uint32_t threads = 0;
    OK(pyaclGetThreadCount(&threads));
    CHECK((uint32_t)worker < threads);
    covered += end - begin;
    if (ARGUMENT("mode")->integer == FAIL_IN_LOOP && end == 1000) {
        pyaclFail(call, "the last item is bad");
    }
}

static aclError run_mode(pyaclCall *call) {
    switch (ARGUMENT("mode")->integer) {
    case BARE_STATUS:
        return 42;
    case LATE_SIZE:
        return pyaclSetWorkspaceSize(call, 1);
    case WAIT:
        CHECK(aclrtSynchronizeStream(own_stream) != ACL_SUCCESS);
        CHECK(aclFinalize() != ACL_SUCCESS);
        return pyaclSetFailure(call, aclGetRecentErrMsg());
    default:
        return pyaclParallelFor(1000, 1, cover, call);
    }
}
PYACL_OPERATOR(Mode, check_mode, run_mode, PYACL_INT(mode))

static aclError try_mode(int mode) {
    aclError status = aclnnModeGetWorkspaceSize(mode, &size, &executor);
    if (status == ACL_SUCCESS) {
        OK(aclnnMode(NULL, 0, executor, own_stream));
    }
    return status != ACL_SUCCESS ? status : aclrtSynchronizeStream(own_stream);
}

CASE(a_check_refuses_and_a_kernel_faults_with_its_text) {
    own_stream = start();
    IS(REFUSED, try_mode(REFUSE));
    SAYS("aclnnModeGetWorkspaceSize: 7%s is too many");
    IS(REFUSED, try_mode(MISNAME));
    SAYS("aclnnModeGetWorkspaceSize: no argument is named \"typo\"");
    IS(REFUSED, try_mode(HUGE));
    IS(FAULT, try_mode(FAIL_IN_LOOP));
    SAYS("aclnnMode: the last item is bad");
    IS(FAULT, try_mode(BARE_STATUS));
    SAYS("returned 42");
    IS(FAULT, try_mode(LATE_SIZE));
    SAYS("pyaclSetWorkspaceSize is for a check");
    IS(FAULT, try_mode(WAIT));
    SAYS("kernel cannot wait");
    covered = 0;
    OK(try_mode(COVER));
    IS(1000, covered);
}

CASE(bad_registrations_are_named) {
    static const char *const wrong[][2] = {
        {"x: tensor", "the kind \"tensor\""},    {"x", "x has the kind \"\""},
        {"x: input float33", "\"float33\""},     {"x: int float32", "only be optional"},
        {"x: int, x: int", "named \"x\""},       {"2x: int", "named \"2x\""},
        {"y: output, x: input", "outputs last"},
    };
    pyaclOperator *op = NULL;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        IS(100000, pyaclRegisterOperator("Bad", wrong[i][0], NULL, reverse, NULL, 0, &op));
        SAYS(wrong[i][1]);
    }
    IS(100000, pyaclRegisterOperator("two words", "", NULL, reverse, NULL, 0, &op));
    IS(100000, pyaclRegisterOperator("Bad", "", NULL, NULL, NULL, 0, &op));
    IS(100000, pyaclRegisterOperator("Bad", "", NULL, reverse, NULL, 2, &op));
    CHECK(op == NULL);
    CHECK(pyaclPlanOperator(op, NULL, 0, &size, &executor) != ACL_SUCCESS);
    CHECK(!pyaclGetArgument(NULL, "x")->isPresent);
}

static pyaclCall *kept_call;

static aclError count_run(pyaclCall *call) {
    kept_call = call;
    ++*(int *)pyaclGetUserData(call);
    return ACL_SUCCESS;
}

CASE(queued_launches_of_an_unregistered_operator_fault) {
    aclrtStream stream = start();
    pyaclOperator *op = NULL;
    int runs = 0;
    OK(pyaclRegisterOperator("Count", " \r\n", NULL, count_run, &runs, 0, &op));
    OK(pyaclPlanOperator(op, NULL, 0, &size, &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    OK(pyaclLaunchOperator(op, NULL, 0, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(ACL_ERROR_RT_INVALID_HANDLE, pyaclSetFailure(kept_call, "too late"));
    hold(stream);
    OK(pyaclLaunchOperator(op, NULL, 0, executor, stream));
    OK(pyaclUnregisterOperator(op, -1));
    OK(aclrtProcessReport(-1));
    IS(FAULT, aclrtSynchronizeStream(stream));
    IS(1, runs);
    IS(REFUSED, pyaclPlanOperator(op, NULL, 0, &size, &executor));
}

CASE(a_staged_operator_is_rebound_while_its_launches_wait) {
    aclrtStream stream = start();
    char *x = device_text("adbecf"), *y = device_zeros(8);
    aclTensor *in = bytes(NULL, 3, 2), *out = bytes(NULL, 3, 1);
    OK(aclnnReverseGetWorkspaceSize(in, out, &size, &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    hold(stream);
    for (size_t i = 0; i < 2; i++) {
        OK(AclSetTensorAddr(executor, 0, in, x + i));
        OK(AclSetTensorAddr(executor, 1, out, y + 3 * i));
        OK(aclnnReverse(workspace(), size, executor, stream));
    }
    OK(AclSetTensorAddr(executor, 1, out, x));
    IS(REFUSED, aclnnReverse(workspace(), size, executor, stream));
    OK(aclDestroyAclOpExecutor(executor));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    CHECK(holds(y, "cbafed"));
}

CASE(members_of_lists_are_rebound_one_by_one) {
    aclrtStream stream = start();
    enum { MEMBERS = 6 };
    float values[2][MEMBERS] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    char *device = device_zeros(sizeof values);
    OK(aclrtMemcpy(device, sizeof values, values, sizeof values, H2D));
    aclTensor *members[MEMBERS];
    aclTensorList *lists[3];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = aclCreateTensor(NULL, 0, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
    }
    for (size_t i = 0; i < 3; i++) {
        lists[i] = aclCreateTensorList((const aclTensor *const *)&members[2 * i], 2);
    }
    OK(aclnnForeachMulListGetWorkspaceSize(lists[0], lists[1], lists[2], &size, &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    for (size_t launch = 0; launch < 2; launch++) {
        for (size_t i = 0; i < MEMBERS; i++) {
            char *address = device + sizeof(float) * (launch * MEMBERS + i);
            OK(aclSetTensorAddr(executor, i, members[i], address));
        }
        OK(aclnnForeachMulList(workspace(), size, executor, stream));
    }
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtMemcpy(values, sizeof values, device, sizeof values, D2H));
    CHECK(values[0][4] == 3 && values[0][5] == 8 && values[1][4] == 35 && values[1][5] == 48);
}
