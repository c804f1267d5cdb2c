/* A call as its caller made it, before anything is checked, and what a limit may ask about it. */
#pragma once

#include "plan/operator.h"

typedef struct GivenTensor {
    bool is_present;
    bool is_widened; /* see chips/widened.h */
    DType dtype;     /* DT_NONE if it is not known */
    aclFormat format;
    int64_t rank;                  /* -1 if the shape is not known */
    const int64_t *dims, *strides; /* with no strides it is contiguous */
    uintptr_t address;
} GivenTensor;

/* Zeroed, nothing is known of it. */
typedef struct Given {
    bool is_known;
    int64_t count; /* of a list or an array; otherwise 1, or 0 if it was left out */
    union {
        GivenTensor *tensors;
        const void *items;
        const char *text;
        double value;
    };
} Given;

enum { GIVEN_MAX_PARAMETERS = 64 };

typedef struct GivenCall {
    const Operator *op;
    Given arguments[GIVEN_MAX_PARAMETERS];
    int any_parameter;          /* with the next, the tensor that ANY_TENSOR stands for */
    int64_t any_member, member; /* `member` is what EACH_MEMBER stands for */
} GivenCall;

enum { ANY_TENSOR = -1, EACH_MEMBER = INT32_MAX };

static inline bool takes_tensors(const Parameter *parameter) {
    return parameter->kind == PARAMETER_TENSOR || parameter->kind == PARAMETER_TENSOR_LIST;
}

/* For an argument that a plan could get as it is, and that holds no tensor. */
Given given_from(const Parameter *parameter, const Argument *argument);

/* Null if there is none. A negative member counts from the end, as axes and items do below. */
const GivenTensor *given_tensor(const GivenCall *call, int parameter, int member);

/* Each gives NaN if the call does not say. */

double given_present(const GivenCall *call, int parameter);
double given_value(const GivenCall *call, int parameter);
double given_length(const GivenCall *call, int parameter);
double given_item(const GivenCall *call, int parameter, int64_t index);
double given_min(const GivenCall *call, int parameter);
double given_max(const GivenCall *call, int parameter);
double given_sum(const GivenCall *call, int parameter);
double given_text_is(const GivenCall *call, int parameter, const char *text);

double given_dtype(const GivenTensor *tensor);
double given_itemsize(const GivenTensor *tensor);
double given_format(const GivenTensor *tensor);
double given_rank(const GivenTensor *tensor);
double given_size(const GivenTensor *tensor);
double given_contiguous(const GivenTensor *tensor);
double given_shape(const GivenTensor *tensor, int64_t axis);
double given_strides(const GivenTensor *tensor, int64_t axis);
