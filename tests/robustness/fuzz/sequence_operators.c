/* Steps on descriptors and executors, with one operator of each sort: cached, with a workspace,
 * with a list, with a fault, and with a shape that the data decide. */
#include "include/aclnnop/aclnn_cat.h"
#include "include/aclnnop/aclnn_index_select.h"
#include "include/aclnnop/aclnn_masked_select.h"
#include "include/aclnnop/aclnn_mul.h"
#include "include/aclnnop/aclnn_sort.h"
#include "pyacl/pyacl.h"
#include "sequence.h"

#include <stdlib.h>

void destroy_object(Pool pool, void *object) {
    // clang-format off
    switch (pool) {
    case TENSORS: NOTE(aclDestroyTensor(object)); break;
    case LISTS: NOTE(aclDestroyTensorList(object)); break;
    case EXECUTORS: NOTE(aclDestroyAclOpExecutor(object)); break;
    case BUFFERS: NOTE(aclDestroyDataBuffer(object)); break;
    case DESCRIPTORS: NOTE((aclDestroyTensorDesc(object), 0)); break;
    case ATTRIBUTES: NOTE((aclopDestroyAttr(object), 0)); break;
    default: NOTE((aclopDestroyHandle(object), 0));
    }
    // clang-format on
}

static void *kept(Pool pool, void *object) {
    api_calls++;
    keep(pool, object);
    return object;
}

/* An earlier tensor, or a new one that suits the operator. */
static aclTensor *take_tensor(aclDataType type, int64_t count) {
    int choice = take(32);
    if (choice >= 28) {
        return choice == 31 ? kept(TENSORS, pyaclCreatePendingTensor(type)) : pick(TENSORS);
    }
    int64_t offset = choice % 14 * count;
    return kept(TENSORS, aclCreateTensor(&count, 1, type, NULL, offset, ACL_FORMAT_ND, NULL, 0,
                                         pick(MEMORY)));
}

enum { MUL, SORT, CAT, INDEX_SELECT, MASKED_SELECT, SORTS };

static void plan(int sort) {
    aclTensor *x = take_tensor(ACL_FLOAT, 4), *y = take_tensor(ACL_FLOAT, sort == CAT ? 8 : 4);
    aclTensor *other = take_tensor(sort == MASKED_SELECT                  ? ACL_BOOL
                                   : sort == SORT || sort == INDEX_SELECT ? ACL_INT64
                                                                          : ACL_FLOAT,
                                   4);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    if (sort == MUL) {
        NOTE(aclnnMulGetWorkspaceSize(x, other, y, &size, &executor));
    } else if (sort == SORT) {
        NOTE(aclnnSortGetWorkspaceSize(x, true, 0, false, y, other, &size, &executor));
    } else if (sort == CAT) {
        kept(LISTS, aclCreateTensorList((const aclTensor *[]){x, other}, 2));
        NOTE(aclnnCatGetWorkspaceSize(pick(LISTS), 0, y, &size, &executor));
    } else if (sort == INDEX_SELECT) {
        NOTE(aclnnIndexSelectGetWorkspaceSize(x, 0, other, y, &size, &executor));
    } else {
        NOTE(aclnnMaskedSelectGetWorkspaceSize(x, other, y, &size, &executor));
    }
    keep(EXECUTORS, executor);
}

static void launch(int sort) {
    static aclnnStatus (*const launches[])(void *, uint64_t, aclOpExecutor *, aclrtStream) = {
        aclnnMul, aclnnSort, aclnnCat, aclnnIndexSelect, aclnnMaskedSelect};
    NOTE(launches[sort](pick(MEMORY), 1 << 16, pick(EXECUTORS), pick(STREAMS)));
}

static void single_step(void) {
    int64_t dims[] = {4, take(8) == 7 ? take(4) - 1 : 2};
    const aclTensorDesc *descriptors[] = {pick(DESCRIPTORS), pick(DESCRIPTORS), pick(DESCRIPTORS)};
    aclDataBuffer *buffers[] = {pick(BUFFERS), pick(BUFFERS), pick(BUFFERS)};
    const aclDataBuffer *const *inputs = (const aclDataBuffer *const *)buffers;
    for (int i = 0; i < 3 && take(4) > 0; i++) {
        descriptors[i] = kept(DESCRIPTORS, aclCreateTensorDesc(ACL_FLOAT, 2, dims, ACL_FORMAT_ND));
        buffers[i] = kept(BUFFERS, aclCreateDataBuffer(pick(MEMORY), take_size()));
    }
    aclTensorDesc *changed = (aclTensorDesc *)descriptors[0];
    aclopHandle *handle = NULL;
    // clang-format off
    switch (take(12)) {
    case 3: case 4: kept(ATTRIBUTES, aclopCreateAttr()); break;
    case 5: NOTE(aclopSetAttrListInt(pick(ATTRIBUTES), &"ab"[take(3)], take(4) - 1, dims)); break;
    case 6: NOTE(aclSetTensorShape(changed, take(4) - 1, dims)); break;
    case 7: NOTE(aclSetTensorConst(changed, (float[8]){0}, (size_t)take(3) * 16)); break;
    case 8: NOTE((aclSetTensorDescName(changed, "x"), aclGetTensorDescSize(changed))); break;
    case 9: NOTE(aclUpdateDataBuffer(buffers[0], pick(MEMORY), take_size())); break;
    case 0: NOTE(aclopCreateHandle("Add", 2, descriptors, 1, descriptors + 2, pick(ATTRIBUTES), &handle)); break;
    case 1: case 2: NOTE(aclopExecWithHandle(pick(OP_HANDLES), 2, inputs, 1, buffers + 2, pick(STREAMS))); break;
    default: NOTE(aclopExecute("Add", 2, descriptors, inputs, 1, descriptors + 2, buffers + 2, NULL, pick(STREAMS)));
    }
    // clang-format on
    keep(OP_HANDLES, handle);
}

void operator_step(void) {
    int sort = take(SORTS);
    Pool pool = TENSORS + take(POOL_COUNT - TENSORS);
    int64_t *dims = NULL;
    // clang-format off
    switch (take(16)) {
    case 0: plan(sort); break;
    case 1: case 2: launch(sort); break;
    case 3: plan(sort); NOTE(aclSetAclOpExecutorRepeatable(pick(EXECUTORS))); launch(sort); break;
    case 4: case 5: case 6: plan(sort); launch(sort); break;
    case 7: NOTE(aclSetTensorAddr(pick(EXECUTORS), (size_t)take(4), pick(TENSORS), pick(MEMORY))); break;
    case 8: NOTE(aclGetViewShape(pick(TENSORS), &dims, &(uint64_t){0})); free(dims); break;
    case 9: destroy_object(pool, pick(pool)); break;
    default: single_step();
    }
    // clang-format on
}
