/* Descriptors and executors: what they own, and what they refuse. */
#include "harness.h"

#include "aclnn_add_custom.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_copy.h"

enum { N = 512, BYTES = N * sizeof(float), BAD_HANDLE = 107017 };

static aclTensor *vector_at(void *data, int64_t length, aclDataType dtype) {
    aclTensor *tensor =
        aclCreateTensor(&length, 1, dtype, NULL, 0, ACL_FORMAT_ND, &length, 1, data);
    CHECK(tensor);
    return tensor;
}

static float *device_floats(float value) {
    float host[N];
    for (int i = 0; i < N; i++) {
        host[i] = value;
    }
    char *memory = device_zeros(BYTES);
    OK(aclrtMemcpy(memory, BYTES, host, BYTES, H2D));
    return (float *)memory;
}

static void expect_floats(const float *device, int count, float value) {
    float host[N];
    OK(aclrtMemcpy(host, BYTES, device, (size_t)count * sizeof(float), D2H));
    for (int i = 0; i < count; i++) {
        CHECK(host[i] == value);
    }
}

static aclTensor *floats(float *data) {
    return vector_at(data, N, ACL_FLOAT);
}

static uint64_t size;
static aclOpExecutor *executor;

static aclnnStatus plan(const void *x, const void *y, void *z) {
    return aclnnAddCustomGetWorkspaceSize(x, y, z, &size, &executor);
}

CASE(bad_descriptions_are_refused) {
    int64_t negative[] = {2, -3}, huge[] = {INT64_MAX / 2, 8}, fine[] = {4, 4};
    CHECK(!aclCreateTensor(negative, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("[2, -3]");
    CHECK(!aclCreateTensor(huge, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("overflows");
    CHECK(!aclCreateTensor(fine, 2, ACL_FLOAT, huge, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("stride");
    CHECK(!aclCreateTensor(fine, 2, ACL_FLOAT, NULL, INT64_MIN, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("offset");
    CHECK(!aclCreateTensor(NULL, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("viewDims is null");
    CHECK(!aclCreateTensor(fine, UINT64_MAX, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("viewDimsNum");
    CHECK(!aclCreateTensor(fine, 2, (aclDataType)99, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
    SAYS("dataType is 99");
    CHECK(!aclCreateScalar(NULL, ACL_FLOAT));
    CHECK(!aclCreateScalar(fine, ACL_DT_UNDEFINED));
    CHECK(!aclCreateIntArray(NULL, 2));
    CHECK(!aclCreateIntArray(fine, UINT64_MAX));
}

CASE(a_descriptor_copies_its_arrays) {
    int64_t dims[] = {2, 3}, strides[] = {1, 2}, storage = 9, *got, offset;
    aclTensor *tensor =
        aclCreateTensor(dims, 2, ACL_BF16, strides, 3, ACL_FORMAT_NC, &storage, 1, NULL);
    dims[0] = strides[1] = storage = -1;
    uint64_t rank;
    OK(aclGetViewShape(tensor, &got, &rank));
    CHECK(rank == 2 && got[0] == 2 && got[1] == 3);
    free(got);
    OK(aclGetViewStrides(tensor, &got, &rank));
    CHECK(rank == 2 && got[0] == 1 && got[1] == 2);
    free(got);
    OK(aclGetStorageShape(tensor, &got, &rank));
    CHECK(rank == 1 && got[0] == 9);
    free(got);
    aclDataType dtype;
    aclFormat format;
    OK(aclGetViewOffset(tensor, &offset) | aclGetDataType(tensor, &dtype) |
       aclGetFormat(tensor, &format));
    CHECK(offset == 3 && dtype == ACL_BF16 && format == ACL_FORMAT_NC);
}

CASE(a_list_owns_its_members) {
    const aclTensor *members[] = {floats(NULL), NULL, floats(NULL)};
    aclTensorList *list = aclCreateTensorList(members, 3);
    OK(aclDestroyTensorList(list));
    IS(BAD_HANDLE, aclDestroyTensor(members[0]));
    IS(BAD_HANDLE, aclDestroyTensor(members[2]));
    IS(BAD_HANDLE, aclDestroyTensorList(list));
    CHECK(!aclCreateTensorList(members, 3));
    OK(aclDestroyTensor(NULL) | aclDestroyTensorList(NULL) | aclDestroyScalarList(NULL) |
       aclDestroyScalar(NULL) | aclDestroyIntArray(NULL) | aclDestroyAclOpExecutor(NULL));
}

CASE(bad_handles_are_told_apart) {
    aclrtStream stream = start();
    aclTensor *x = floats(device_floats(1)), *stale = floats(NULL);
    OK(aclDestroyTensor(stale));
    floats(NULL); /* takes the stale one's slot */
    IS(ACLNN_ERR_PARAM_NULLPTR, plan(x, NULL, x));
    SAYS("y is null");
    IS(BAD_HANDLE, plan(x, stale, x));
    SAYS("already destroyed");
    IS(BAD_HANDLE, plan(x, x, &size));
    SAYS("not a handle");
    IS(BAD_HANDLE, plan(stream, x, x));
    SAYS("is an aclrtStream");
    IS(ACLNN_ERR_PARAM_NULLPTR, aclnnAddCustomGetWorkspaceSize(x, x, x, NULL, &executor));
    IS(ACLNN_ERR_PARAM_NULLPTR, aclnnAddCustomGetWorkspaceSize(x, x, x, &size, NULL));
    CHECK(executor == NULL);
}

CASE(mismatches_are_named) {
    start();
    float *data = device_floats(1);
    aclTensor *x = floats(data), *bytes = vector_at(data, N, ACL_INT8);
    IS(ACLNN_ERR_PARAM_INVALID, plan(x, vector_at(data, 1, ACL_FLOAT), x));
    SAYS("EZ1001");
    SAYS("x has the shape [512] and y has [1]");
    IS(ACLNN_ERR_PARAM_INVALID, plan(x, x, vector_at(data, N, ACL_INT32)));
    SAYS("z has int32");
    IS(ACLNN_ERR_PARAM_INVALID, plan(bytes, bytes, bytes));
    SAYS("x has dtype int8; use one of: int32, float16, bfloat16, float32");
}

CASE(a_view_past_its_allocation_is_refused) {
    start();
    float *data = device_floats(7), host[N];
    int64_t dims[] = {512, 4096}, length = N;
    aclTensor *wide = aclCreateTensor(dims, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, dims, 2, data);
    aclTensor *zero = vector_at(device_floats(0), 1, ACL_FLOAT);
    IS(ACLNN_ERR_PARAM_INVALID, aclnnInplaceCopyGetWorkspaceSize(wide, zero, &size, &executor));
    SAYS("self");
    for (int64_t offset = -1; offset <= 1; offset += 2) {
        aclTensor *shifted =
            aclCreateTensor(&length, 1, ACL_FLOAT, NULL, offset, ACL_FORMAT_ND, &length, 1, data);
        IS(ACLNN_ERR_PARAM_INVALID, plan(shifted, shifted, shifted));
    }
    IS(ACLNN_ERR_PARAM_INVALID, plan(floats(host), floats(data), floats(data)));
    expect_floats(data, N, 7);
}

CASE(a_refused_launch_changes_nothing_and_can_be_repeated) {
    aclrtStream stream = start();
    float *data = device_floats(1);
    aclTensor *low = vector_at(data, N - 1, ACL_FLOAT),
              *high = vector_at(data + 1, N - 1, ACL_FLOAT);
    OK(plan(low, low, high));
    CHECK(size > 0);
    char *workspace = device_zeros(size);
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAddCustom(workspace, size - 1, executor, stream));
    SAYS("workspaceSize");
    IS(ACLNN_ERR_PARAM_NULLPTR, aclnnAddCustom(NULL, size, executor, stream));
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAddCustom(device_zeros(16), size, executor, stream));
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAddCustom(data, size, executor, stream));
    SAYS("overlaps");
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAdd(workspace, size, executor, stream));
    SAYS("launch it with aclnnAddCustom");
    IS(BAD_HANDLE, aclnnAddCustom(workspace, size, executor, low));
    expect_floats(data, N, 1);

    OK(aclnnAddCustom(workspace, size, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    expect_floats(data + 1, N - 1, 2);
    IS(BAD_HANDLE, aclnnAddCustom(workspace, size, executor, stream));
}

CASE(memory_freed_between_the_phases_is_refused) {
    aclrtStream stream = start();
    float *data = device_floats(1);
    OK(plan(floats(data), floats(data), floats(data)));
    OK(aclrtFree(data));
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAddCustom(NULL, 0, executor, stream));
    OK(plan(floats(NULL), floats(NULL), floats(NULL)));
    IS(ACLNN_ERR_PARAM_NULLPTR, aclnnAddCustom(NULL, 0, executor, stream));
    SAYS("x has null data");
}

CASE(queued_work_outlives_its_descriptors_and_inputs) {
    aclrtStream stream = start();
    float *in = device_floats(3), *out = device_floats(0), two = 2;
    aclTensor *x = floats(in), *z = floats(out);
    aclScalar *alpha = aclCreateScalar(&two, ACL_FLOAT);
    hold(stream);
    OK(aclnnAddGetWorkspaceSize(x, x, alpha, z, &size, &executor));
    OK(aclDestroyTensor(x) | aclDestroyTensor(z) | aclDestroyScalar(alpha));
    OK(aclnnAdd(NULL, size, executor, stream));
    OK(aclrtFree(in));
    device_floats(100);
    expect_floats(out, N, 0);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    expect_floats(out, N, 9);
}

CASE(each_launch_of_a_repeatable_executor_keeps_its_addresses) {
    aclrtStream stream = start();
    aclTensor *tensors[] = {floats(NULL), floats(NULL), floats(NULL)};
    OK(plan(tensors[0], tensors[1], tensors[2]));
    OK(aclSetAclOpExecutorRepeatable(executor));
    hold(stream);
    float *outputs[3];
    for (int round = 0; round < 3; round++) {
        outputs[round] = device_floats(10);
        OK(AclSetTensorAddr(executor, 0, tensors[0], device_floats((float)round)));
        OK(AclSetTensorAddr(executor, 1, tensors[1], outputs[round]));
        OK(aclSetTensorAddr(executor, 2, tensors[2], outputs[round]));
        OK(aclnnAddCustom(NULL, 0, executor, stream));
    }
    IS(ACLNN_ERR_PARAM_INVALID, AclSetTensorAddr(executor, 3, tensors[2], outputs[0]));
    float *twice = (float *)device_zeros(2 * BYTES);
    OK(AclSetTensorAddr(executor, 0, tensors[0], twice));
    OK(AclSetTensorAddr(executor, 2, tensors[2], twice + 1));
    IS(ACLNN_ERR_PARAM_INVALID, aclnnAddCustom(NULL, 0, executor, stream));
    SAYS("z overlaps x");

    OK(aclDestroyAclOpExecutor(executor));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    for (int round = 0; round < 3; round++) {
        expect_floats(outputs[round], N, 10 + (float)round);
    }
}

CASE(a_launch_after_finalise_is_refused) {
    start();
    aclTensor *x = floats(device_floats(1));
    OK(plan(x, x, x));
    OK(aclFinalize());
    IS(ACL_ERROR_UNINITIALIZE, aclnnAddCustom(NULL, 0, executor, NULL));
    OK(aclDestroyTensor(x) | aclDestroyAclOpExecutor(executor));
}

CASE(planning_the_same_descriptors_again_sees_what_changed) {
    aclrtStream stream = start();
    float *first = device_floats(1), *second = device_floats(10);
    aclTensor *x = floats(first), *y = floats(device_floats(1));
    for (int round = 0; round < 3; round++) {
        OK(plan(x, y, x));
        OK(aclnnAddCustom(NULL, 0, executor, stream));
    }
    aclOpExecutor *unlaunched;
    OK(aclnnAddCustomGetWorkspaceSize(x, y, x, &size, &unlaunched));
    OK(plan(x, y, x));
    OK(aclnnAddCustom(NULL, 0, executor, stream));
    OK(aclSetTensorAddr(unlaunched, 0, x, second));
    OK(plan(x, y, x));
    OK(aclnnAddCustom(NULL, 0, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    expect_floats(first, N, 5);
    expect_floats(second, N, 11);

    OK(aclDestroyTensor(y));
    IS(BAD_HANDLE, plan(x, y, x));
    OK(plan(x, x, x));
    OK(aclnnAddCustom(NULL, 0, executor, stream));
    OK(aclrtFree(second));
    IS(ACLNN_ERR_PARAM_INVALID, plan(x, x, x));
}
