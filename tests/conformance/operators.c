/* Two-phase operators: what they copy, and what they refuse. */
#include "tensors.h"

#include "aclnnop/aclnn_gather_v2.h"
#include "aclnnop/aclnn_geglu.h"
#include "aclnnop/aclnn_gelu.h"
#include "aclnnop/aclnn_mm.h"

static aclTensor *floats(char *data) {
    return vector(COUNT, ACL_FLOAT, data);
}

/* A contiguous matrix of zeros. */
static aclTensor *matrix(int64_t rows, int64_t columns, aclDataType dtype) {
    int64_t dims[] = {rows, columns}, strides[] = {columns, 1};
    return aclCreateTensor(dims, 2, dtype, strides, 0, ACL_FORMAT_ND, dims, 2, device_zeros(BYTES));
}

/* Plans z = x + 2 * y. */
static aclnnStatus plan(aclTensor *x, aclTensor *y, aclTensor *z) {
    return aclnnAddGetWorkspaceSize(x, y, scalar(2), z, &size, &executor);
}

STREAM_CASE(an_operator_runs_on_the_default_stream) {
    char *x = device_floats(0, 1);
    add(x, 2, NULL);
    OK(aclrtSynchronizeStream(NULL));
    IS(COUNT + 1, float_at(x, COUNT - 1));
}

STREAM_CASE(queued_work_outlives_its_descriptors) {
    char *x = device_floats(1, 0);
    add(x, 1, stream); /* a first launch may load the kernel, and wait for it */
    OK(aclrtSynchronizeStream(stream));
    hold(stream);
    add(x, 3, stream);
    IS(2, float_at(x, 0));
    release(stream);
    IS(5, float_at(x, 0));
}

STREAM_CASE(a_descriptor_copies_its_arrays_and_counts_in_elements) {
    int64_t length = 4, stride = 3, storage = COUNT;
    char *out = device_zeros(BYTES);
    aclTensor *x = aclCreateTensor(&length, 1, ACL_FLOAT, &stride, 5, ACL_FORMAT_ND, &storage, 1,
                                   device_floats(0, 1));
    length = stride = 1;
    OK(plan(x, vector(4, ACL_FLOAT, device_floats(100, 0)), vector(4, ACL_FLOAT, out)));
    LAUNCH(aclnnAdd, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(205, float_at(out, 0));
    IS(214, float_at(out, 3));
    IS(0, float_at(out, 4));
}

static void *launch_add(void *stream) {
    OK(aclrtSetDevice(0));
    LAUNCH(aclnnAdd, stream);
    return NULL;
}

STREAM_CASE(the_phases_may_run_on_different_threads) {
    char *out = device_zeros(BYTES);
    OK(plan(floats(device_floats(1, 0)), floats(device_floats(3, 0)), floats(out)));
    on_new_thread(launch_add, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(7, float_at(out, 0));
}

STREAM_CASE(destroy_calls_accept_null) {
    OK(aclDestroyTensor(NULL));
    OK(aclDestroyTensorList(NULL));
    OK(aclDestroyScalar(NULL));
    OK(aclDestroyIntArray(NULL));
}

STREAM_CASE(a_null_tensor_is_refused) {
    IS(161001, plan(floats(device_zeros(BYTES)), NULL, floats(device_zeros(BYTES))));
}

STREAM_CASE(a_rank_of_nine_is_refused) {
    int64_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    aclTensor *x =
        aclCreateTensor(ones, 9, ACL_FLOAT, ones, 0, ACL_FORMAT_ND, ones, 1, device_zeros(BYTES));
    IS(161002, plan(x, x, x));
}

static aclnnStatus plan_product(int64_t inner, aclDataType dtype) {
    return aclnnMmGetWorkspaceSize(matrix(2, 3, dtype), matrix(inner, 5, dtype),
                                   matrix(2, 5, dtype), 1, &size, &executor);
}

STREAM_CASE(a_product_of_mismatched_matrices_is_refused) {
    OK(plan_product(3, ACL_FLOAT16));
    LAUNCH(aclnnMm, stream);
    IS(161002, plan_product(4, ACL_FLOAT16));
}

STREAM_CASE(an_element_type_that_the_operator_lacks_is_refused) {
    IS(161002, plan_product(3, ACL_BOOL));
}

/* Clients disagree on it. In millionths, GELU(-2.75) is -8194, and its tanh form is -7723. */
STREAM_CASE(gelu_is_the_exact_form) {
    char *out = device_zeros(BYTES);
    OK(aclnnGeluGetWorkspaceSize(floats(device_floats(-2.75f, 0)), floats(out), &size, &executor));
    LAUNCH(aclnnGelu, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(82, (int)(0.5f - 1e4f * float_at(out, 0)));
}

/* As llama.cpp has it. The manual of torch_npu has the reverse. */
STREAM_CASE(geglu_takes_zero_for_the_tanh_form) {
    char *gelu = device_zeros(BYTES);
    OK(aclnnGeGluV3GetWorkspaceSize(floats(device_floats(-2.75f, 0)), -1, 0, true,
                                    vector(COUNT / 2, ACL_FLOAT, device_zeros(BYTES)),
                                    vector(COUNT / 2, ACL_FLOAT, gelu), &size, &executor));
    LAUNCH(aclnnGeGluV3, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(77, (int)(0.5f - 1e4f * float_at(gelu, 0)));
}

/* The allocation goes on past the vector, so a kernel that does not check reads nothing foreign. */
STREAM_CASE(an_index_equal_to_the_length_faults_at_synchronise) {
    int64_t length = 5;
    char *index = device_zeros(BYTES);
    OK(aclrtMemcpy(index, BYTES, &length, sizeof length, H2D));
    OK(aclnnGatherV2GetWorkspaceSize(vector(length, ACL_FLOAT, device_floats(0, 1)), 0,
                                     vector(1, ACL_INT64, index),
                                     vector(1, ACL_FLOAT, device_zeros(BYTES)), &size, &executor));
    LAUNCH(aclnnGatherV2, stream);
    IS(507035, aclrtSynchronizeStream(stream));
    end_here(0);
}
