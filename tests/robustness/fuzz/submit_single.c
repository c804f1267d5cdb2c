/* A single operator's tensors are contiguous, so a layout number chooses an input's placement. */
#include "acl/acl_op.h"
#include "submit.h"

#include <stdlib.h>

typedef struct Operands {
    int count;
    aclTensorDesc *descriptors[MAX_VALUES];
    aclDataBuffer *buffers[MAX_VALUES];
    void *host[MAX_VALUES];
} Operands;

static void add_operand(Operands *operands, aclDataType type, int rank, const int64_t *dims,
                        aclFormat format, void *data, size_t size) {
    operands->descriptors[operands->count] = CALL(aclCreateTensorDesc(type, rank, dims, format));
    operands->buffers[operands->count] = CALL(aclCreateDataBuffer(data, size));
    operands->host[operands->count++] = NULL;
}

/* Gives the last operand host memory. */
static void *place_on_host(Operands *operands, size_t size) {
    int last = operands->count - 1;
    operands->host[last] = malloc(size + (size == 0));
    CALL(aclSetTensorPlaceMent(operands->descriptors[last], ACL_MEMTYPE_HOST));
    MUST(aclUpdateDataBuffer(operands->buffers[last], operands->host[last], size));
    return operands->host[last];
}

static void add_tensor(Operands *operands, const Value *value, const View *view) {
    size_t size = view->bytes > 0 ? (size_t)(view->count * view->type->size) : 0;
    add_operand(operands, view->type->acl, view->rank, view->dims, (aclFormat)value->format,
                view->data, size);
    aclTensorDesc *descriptor = operands->descriptors[operands->count - 1];
    if (value->layout % 3 != 0 && view->bytes >= 0) {
        char *host = place_on_host(operands, size);
        fill(host, view->count, value);
        if (value->layout % 3 == 2) {
            CALL(aclSetTensorConst(descriptor, host, size));
        }
    }
    if (value->strides.count > 0) {
        int64_t stored[MAX_NUMBERS];
        for (int i = 0; i < value->strides.count; i++) {
            stored[i] = integer_of(value->strides.at[i]);
        }
        CALL(aclSetTensorShape(descriptor, value->strides.count, stored));
    }
}

static void add_integers(Operands *operands, const Value *value) {
    int64_t count = value->numbers.count;
    add_operand(operands, ACL_INT64, 1, &count, ACL_FORMAT_ND, NULL, 0);
    int64_t *host = place_on_host(operands, (size_t)count * sizeof *host);
    for (int i = 0; i < count; i++) {
        host[i] = integer_of(value->numbers.at[i]);
    }
}

static void set_attribute(aclopAttr *attr, const Value *value) {
    const char *name = value->parameter->name;
    int count = value->numbers.count;
    int64_t ints[MAX_NUMBERS] = {0};
    float floats[MAX_NUMBERS] = {0};
    uint8_t bools[MAX_NUMBERS] = {0};
    for (int i = 0; i < count; i++) {
        ints[i] = integer_of(value->numbers.at[i]);
        floats[i] = (float)value->numbers.at[i];
        bools[i] = (uint8_t)ints[i];
    }
    Kind kind = value->parameter->kind;
    CALL(kind == INT           ? aclopSetAttrInt(attr, name, ints[0])
         : kind == BOOL        ? aclopSetAttrBool(attr, name, bools[0])
         : kind == REAL        ? aclopSetAttrFloat(attr, name, floats[0])
         : kind == STRING      ? aclopSetAttrString(attr, name, value->text)
         : kind == DTYPE       ? aclopSetAttrDataType(attr, name, (aclDataType)ints[0])
         : kind == INT_ARRAY   ? aclopSetAttrListInt(attr, name, count, ints)
         : kind == FLOAT_ARRAY ? aclopSetAttrListFloat(attr, name, count, floats)
                               : aclopSetAttrListBool(attr, name, count, bools));
}

static void destroy_operands(const Operands *operands) {
    for (int i = 0; i < operands->count; i++) {
        CALL(aclDestroyTensorDesc(operands->descriptors[i]));
        MUST(aclDestroyDataBuffer(operands->buffers[i]));
        free(operands->host[i]);
    }
}

static void add_value(Operands *operands, const Value *value, const View *view) {
    if (value->form == FORM_NULL) {
        add_operand(operands, ACL_DT_UNDEFINED, 0, NULL, ACL_FORMAT_UNDEFINED, NULL, 0);
    } else if (value->form == FORM_TENSOR) {
        add_tensor(operands, value, view);
    } else if (value->form != FORM_LIST) {
        add_integers(operands, value);
    }
}

Outcome submit_single(const Storage *storage) {
    const Call *call = storage->call;
    /* One that is incomplete is refused for its null buffer. */
    if (storage->is_complete && !admit(storage)) {
        return PLANNED;
    }
    Operands inputs = {0}, outputs = {0};
    aclopAttr *attr = CALL(aclopCreateAttr());
    for (int i = 0; i < call->count; i++) {
        const Value *value = &call->values[i];
        Role role = value->parameter->role;
        if (role == ATTRIBUTE && value->form != FORM_NULL) {
            set_attribute(attr, value);
        }
        if (role == IN || role == INOUT || role == UPDATED) {
            add_value(&inputs, value, &storage->views[i]);
        }
        if (role == OUT || role == INOUT) {
            add_value(&outputs, value, &storage->views[i]);
        }
    }
    aclError status =
        CALL(aclopExecuteV2(call->op->name, inputs.count, inputs.descriptors, inputs.buffers,
                            outputs.count, outputs.descriptors, outputs.buffers, attr, NULL));
    destroy_operands(&inputs);
    destroy_operands(&outputs);
    CALL(aclopDestroyAttr(attr));
    return conclude(status);
}
