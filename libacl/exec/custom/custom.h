/* Operators that users register. */
#pragma once

#include "exec/executor.h"
#include "plan/single_type.h"
#include "pyacl/custom_op.h"

enum { CUSTOM_MAX_ARGUMENTS = SINGLE_MAX_PARAMETERS - 1, CUSTOM_NAME_CAPACITY = 128 };

typedef struct Signature {
    int count;
    /* With room for one more, hidden, which tells what was left out: in two phases a bit for
     * each such argument, and by name all the attributes that were set. */
    Parameter parameters[CUSTOM_MAX_ARGUMENTS + 1];
    bool is_strided[CUSTOM_MAX_ARGUMENTS];
} Signature;

/* Never freed, so executors and messages may point into it. */
typedef struct CustomOperator {
    Object object;
    Operator op;
    SingleType by_name;
    Origin origins[CUSTOM_MAX_ARGUMENTS + 1];
    Signature signature;
    pyaclOperatorFunction check, kernel;
    void *user_data;
    bool may_block;

    atomic_bool is_unregistered;
    atomic_uint running; /* checks and kernels */

    const struct CustomOperator *older;
    const void *library; /* dlopen's handle for the one that holds the kernel, if any */
    char type[CUSTOM_NAME_CAPACITY];
    char name[CUSTOM_NAME_CAPACITY + sizeof "aclnn"];
    char planning_call[CUSTOM_NAME_CAPACITY + sizeof "aclnnGetWorkspaceSize"];
    char text[]; /* the signature, cut into words */
} CustomOperator;

bool is_identifier(const char *text);

/* Cuts `text` up, and keeps pointers into it. */
Status signature_parse(char *text, Signature *signature);

/* The index of an argument, or -1. */
int signature_find(const Signature *signature, const char *name);
