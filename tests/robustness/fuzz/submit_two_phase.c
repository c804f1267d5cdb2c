#include "acl/acl.h"
#include "pyacl/pyacl.h"
#include "submit.h"

#include <inttypes.h>
#include <stdlib.h>

/* Tensors that are small enough to run need no more than this. */
enum { LARGEST_WORKSPACE = 256 << 20 };

typedef struct Arguments {
    Given given[MAX_VALUES];
    void *handles[MAX_VALUES]; /* by value */
} Arguments;

static void *make_tensor(const Value *value, const View *view, bool infers) {
    if (infers && value->inference != STATED && value->parameter->role == OUT) {
        return CALL(pyaclCreatePendingTensor(value->inference == INFER_ALL ? ACL_DT_UNDEFINED
                                                                           : value->type->acl));
    }
    return CALL(aclCreateTensor(view->dims, (uint64_t)view->rank, view->type->acl, view->strides,
                                view->offset, (aclFormat)value->format, view->dims,
                                (uint64_t)view->rank, view->data));
}

static void *make_scalar(const Value *value) {
    char element[16];
    fill(element, 1, value);
    return CALL(aclCreateScalar(element, value->type->acl));
}

static void *make_array(const Value *value) {
    int64_t ints[MAX_NUMBERS];
    float floats[MAX_NUMBERS];
    bool bools[MAX_NUMBERS];
    uint64_t count = (uint64_t)value->numbers.count;
    for (uint64_t i = 0; i < count; i++) {
        ints[i] = integer_of(value->numbers.at[i]);
        floats[i] = (float)value->numbers.at[i];
        bools[i] = ints[i] != 0;
    }
    Kind kind = value->parameter->kind;
    return CALL(kind == INT_ARRAY     ? (void *)aclCreateIntArray(ints, count)
                : kind == FLOAT_ARRAY ? (void *)aclCreateFloatArray(floats, count)
                                      : (void *)aclCreateBoolArray(bools, count));
}

static void *make_list(Kind kind, void **members, uint64_t count) {
    void *list = CALL(kind == TENSOR_LIST ? (void *)aclCreateTensorList((void *)members, count)
                                          : (void *)aclCreateScalarList((void *)members, count));
    for (uint64_t i = 0; list == NULL && i < count; i++) {
        MUST(kind == TENSOR_LIST ? aclDestroyTensor(members[i]) : aclDestroyScalar(members[i]));
    }
    return list;
}

/* From the last to the first, so that members are made before their list. */
static void make_arguments(Arguments *made, const Storage *storage, bool infers) {
    const Call *call = storage->call;
    uint64_t members = 0;
    for (int i = call->count - 1; i >= 0; i--) {
        const Value *value = &call->values[i];
        Kind kind = value->parameter->kind;
        Given given = {0};
        if (value->form == FORM_TENSOR) {
            given.handle = is_tensor(value) ? make_tensor(value, &storage->views[i], infers)
                                            : make_scalar(value);
        } else if (value->form == FORM_ARRAY) {
            given.handle = make_array(value);
        } else if (value->form == FORM_LIST) {
            given.handle = make_list(kind, &made->handles[i + 1], members);
        } else if (value->form == FORM_TEXT) {
            given.string = value->text;
        } else if (value->form == FORM_NUMBER && kind == REAL) {
            given.real = (double)value->numbers.at[0];
        } else if (value->form == FORM_NUMBER) {
            given.integer = integer_of(value->numbers.at[0]);
        }
        members = value->is_member ? members + 1 : 0;
        made->handles[i] = given.handle;
        made->given[value->parameter - call->op->parameters] = given;
    }
}

static void destroy_arguments(const Arguments *made, const Operator *op) {
    for (int i = 0; i < op->parameter_count; i++) {
        void *handle = made->given[i].handle;
        Kind kind = op->parameters[i].kind;
        if (kind <= BOOL_ARRAY && handle != NULL) {
            MUST(kind == TENSOR        ? aclDestroyTensor(handle)
                 : kind == TENSOR_LIST ? aclDestroyTensorList(handle)
                 : kind == SCALAR      ? aclDestroyScalar(handle)
                 : kind == SCALAR_LIST ? aclDestroyScalarList(handle)
                 : kind == INT_ARRAY   ? aclDestroyIntArray(handle)
                 : kind == FLOAT_ARRAY ? aclDestroyFloatArray(handle)
                                       : aclDestroyBoolArray(handle));
        }
    }
}

static void adopt(Value *value, const aclTensor *tensor) {
    int64_t *dims = NULL;
    uint64_t rank = 0;
    aclDataType acl = ACL_DT_UNDEFINED;
    MUST(aclGetViewShape(tensor, &dims, &rank));
    MUST(aclGetDataType(tensor, &acl));
    value->numbers.count = (int)rank;
    for (uint64_t axis = 0; axis < rank; axis++) {
        value->numbers.at[axis] = dims[axis];
    }
    free(dims);
    for (const Type *type = types; type < types + TYPE_COUNT; type++) {
        value->type = type->acl == acl ? type : value->type;
    }
}

void infer_outputs(Call *call) {
    bool has_pending = false;
    for (int i = 0; i < call->count; i++) {
        has_pending |= is_tensor(&call->values[i]) && call->values[i].inference != STATED;
    }
    if (!has_pending) {
        return;
    }
    static Storage storage;
    storage_lay_out(&storage, call);
    Arguments made;
    make_arguments(&made, &storage, true);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    if (CALL(call->op->plan(made.given, &size, &executor)) == ACL_SUCCESS) {
        MUST(aclDestroyAclOpExecutor(executor));
        for (int i = 0; i < call->count; i++) {
            if (is_tensor(&call->values[i]) && made.handles[i] != NULL) {
                adopt(&call->values[i], made.handles[i]);
            }
        }
    }
    destroy_arguments(&made, call->op);
}

/* Whether such a tensor is a prepared weight depends on the address that it has at the launch. */
static bool may_claim_a_prepared_weight(const Call *call) {
    for (int i = 0; i < call->count; i++) {
        if (is_tensor(&call->values[i]) && call->values[i].format == ACL_FORMAT_FRACTAL_NZ) {
            return true;
        }
    }
    return false;
}

static Outcome launch(const Call *call, uint64_t size, aclOpExecutor *executor) {
    const Operator *op = call->op;
    void *workspace = NULL;
    if (size > LARGEST_WORKSPACE) {
        finding("small tensors need a workspace of %" PRIu64 " bytes", size);
    }
    if (size > 0) {
        MUST(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    aclError status = CALL(op->launch(workspace, size, executor, NULL));
    /* An operator that waits for its work may fail here, and then it has used its executor. */
    if (CALL(pyaclIsLiveHandle(executor))) {
        if (status != ACLNN_ERR_PARAM_INVALID || !may_claim_a_prepared_weight(call)) {
            finding("the launch of a plan gave %d: %s", status, aclGetRecentErrMsg());
        }
        MUST(aclDestroyAclOpExecutor(executor));
    }
    Outcome outcome = conclude(status);
    if (workspace != NULL) {
        MUST(aclrtFree(workspace));
    }
    return outcome;
}

Outcome submit_two_phase(const Storage *storage) {
    const Operator *op = storage->call->op;
    Arguments made;
    make_arguments(&made, storage, false);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclError status = CALL(op->plan(made.given, &size, &executor));
    destroy_arguments(&made, op);
    if (status != ACL_SUCCESS) {
        return conclude(status);
    }
    if (admit(storage)) {
        return launch(storage->call, size, executor);
    }
    MUST(aclDestroyAclOpExecutor(executor));
    return PLANNED;
}
