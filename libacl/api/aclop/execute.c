/* Running a single operator: by name, or through a handle. */
#include "exec/aclop/execute.h"
#include "acl/acl_op_compiler.h"
#include "base/alloc.h"
#include "check/check.h"
#include "exec/guards.h"
#include "runtime/entry.h"

/* A call's copies of the descriptors, buffers and attributes. */
typedef struct Storage {
    Arena arena;
    _Alignas(ARENA_ALIGNMENT) char first_block[4096];
} Storage;

typedef struct OpHandle {
    Object object;
    SingleCall call;
    Storage storage;
} OpHandle;

static Arena *open_storage(Storage *storage) {
    arena_init(&storage->arena, storage->first_block, sizeof storage->first_block);
    return &storage->arena;
}

static void excuse(const void *const *handles, int count) {
    for (int i = 0; i < count; i++) {
        if (handles[i] != NULL) {
            check_handle_excused(handles[i]);
        }
    }
}

static Status execute(const SingleSignature *signature, const aclDataBuffer *const *inputs,
                      aclDataBuffer *const *outputs, aclrtStream stream) {
    Storage storage;
    SingleCall call;
    Status status = single_describe(open_storage(&storage), signature, &call);
    if (status == ACL_SUCCESS) {
        status = single_run(&storage.arena, call, inputs, outputs, stream);
    }
    /* At a chip's refusal frameworks raise without destroying these, which is no second mistake. */
    if (status == ACL_ERROR_GE_FAILURE && checking) {
        excuse((const void *const *)signature->inputDesc, signature->numInputs);
        excuse((const void *const *)inputs, signature->numInputs);
        excuse((const void *const *)signature->outputDesc, signature->numOutputs);
        excuse((const void *const *)outputs, signature->numOutputs);
        excuse((const void *const *)&signature->attr, 1);
    }
    arena_free(&storage.arena);
    return status;
}

static Status enter_and_execute(const char *call, const SingleSignature *signature,
                                const aclDataBuffer *const *inputs, aclDataBuffer *const *outputs,
                                aclrtStream stream) {
    Status status = enter_runtime_call(call);
    status = status == ACL_SUCCESS ? execute(signature, inputs, outputs, stream) : status;
    if (status != ACL_SUCCESS) {
        guards_note_failure();
        return guards_offer_failure(status);
    }
    return ACL_SUCCESS;
}

/* For the calls that name their parameters as SingleSignature does. */
#define SIGNATURE(attributes, results)                                                          \
    (&(SingleSignature){opType, numInputs, (const aclTensorDesc *const *)inputDesc, numOutputs, \
                        (const aclTensorDesc *const *)outputDesc, (attributes), #attributes,    \
                        (results)})

aclError aclopExecuteV2(const char *opType, int numInputs, aclTensorDesc *const *inputDesc,
                        aclDataBuffer *const *inputs, int numOutputs,
                        aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                        const aclopAttr *attr, aclrtStream stream) {
    return enter_and_execute(__func__, SIGNATURE(attr, outputDesc),
                             (const aclDataBuffer *const *)inputs, outputs, stream);
}

aclError aclopExecute(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      const aclDataBuffer *const *inputs, int numOutputs,
                      const aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                      const aclopAttr *attr, aclrtStream stream) {
    return enter_and_execute(__func__, SIGNATURE(attr, NULL), inputs, outputs, stream);
}

aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const *inputDesc,
                                const aclDataBuffer *const *inputs, int numOutputs,
                                const aclTensorDesc *const *outputDesc,
                                aclDataBuffer *const *outputs, const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream) {
    (void)engineType, (void)compileFlag, (void)opPath;
    return enter_and_execute(__func__, SIGNATURE(attr, NULL), inputs, outputs, stream);
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs,
                                  aclTensorDesc *const *inputDesc, aclDataBuffer *const *inputs,
                                  int numOutputs, aclTensorDesc *const *outputDesc,
                                  aclDataBuffer *const *outputs, const aclopAttr *attr,
                                  aclopEngineType engineType, aclopCompileType compileFlag,
                                  const char *opPath, aclrtStream stream) {
    (void)engineType, (void)compileFlag, (void)opPath;
    return enter_and_execute(__func__, SIGNATURE(attr, outputDesc),
                             (const aclDataBuffer *const *)inputs, outputs, stream);
}

/* The calls for Cast have their own names for what the others take in arrays. */
static Status require_handle(const void *handle, HandleKind kind, const char *argument) {
    LOCK_HANDLES();
    Object *object = NULL;
    return handle_peek(handle, kind, argument, &object);
}

#define REQUIRE_HANDLE(handle, kind) TRY(require_handle(handle, kind, #handle))

static int bytes_of_a_part(DType dtype) {
    return dtype_size(dtype) / (dtype_category(dtype) == CATEGORY_COMPLEX ? 2 : 1);
}

/* Cast rounds to nearest, so `truncate` is refused wherever a float may have to be rounded. */
static Status check_truncate(const aclTensorDesc *srcDesc, const aclTensorDesc *dstDesc,
                             uint8_t truncate) {
    if (truncate == 0) {
        return ACL_SUCCESS;
    }
    const char *call = current_call();
    DType from = dtype_from_acl(aclGetTensorDescType(srcDesc));
    DType to = dtype_from_acl(aclGetTensorDescType(dstDesc));
    set_current_call(call);
    if (from == to || from == DT_NONE || to == DT_NONE || dtype_category(to) < CATEGORY_FLOAT ||
        bytes_of_a_part(to) > bytes_of_a_part(from)) {
        return ACL_SUCCESS;
    }
    return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                "truncate is %d, but %s is always rounded to the nearest %s; pass 0", truncate,
                dtype_name(from), dtype_name(to));
}

aclError aclopCast(const aclTensorDesc *srcDesc, const aclDataBuffer *srcBuffer,
                   const aclTensorDesc *dstDesc, aclDataBuffer *dstBuffer, uint8_t truncate,
                   aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE_HANDLE(srcDesc, HANDLE_TENSOR_DESC);
    REQUIRE_HANDLE(dstDesc, HANDLE_TENSOR_DESC);
    TRY(check_truncate(srcDesc, dstDesc, truncate));
    if (srcBuffer != NULL) {
        REQUIRE_HANDLE(srcBuffer, HANDLE_DATA_BUFFER);
    }
    if (dstBuffer != NULL) {
        REQUIRE_HANDLE(dstBuffer, HANDLE_DATA_BUFFER);
    }
    return execute(&(SingleSignature){"Cast", 1, &srcDesc, 1, &dstDesc, NULL, NULL, NULL},
                   &srcBuffer, &dstBuffer, stream);
}

aclError aclopSetModelDir(const char *modelDir) {
    ENTER();
    REQUIRE(modelDir);
    return ACL_SUCCESS;
}

/* Handles */

static Status check_signature(Storage *storage, const SingleSignature *signature,
                              SingleCall *call) {
    TRY(single_describe(open_storage(storage), signature, call));
    return single_perform(call);
}

aclError aclopCompile(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      int numOutputs, const aclTensorDesc *const *outputDesc, const aclopAttr *attr,
                      aclopEngineType engineType, aclopCompileType compileFlag,
                      const char *opPath) {
    (void)engineType, (void)compileFlag, (void)opPath;
    ENTER();
    Storage storage;
    SingleCall call;
    Status status = check_signature(&storage, SIGNATURE(attr, NULL), &call);
    arena_free(&storage.arena);
    return status;
}

static void destroy_handle(Object *object) {
    arena_free(&((OpHandle *)object)->storage.arena);
    alloc_free(object);
}

static Status create_handle(const SingleSignature *signature, aclopHandle **handle) {
    REQUIRE(handle);
    OpHandle *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, destroy_handle);
    Status status = check_signature(&made->storage, signature, &made->call);
    if (status != ACL_SUCCESS) {
        object_release(&made->object);
        return status;
    }
    void *published = NULL;
    TRY(handle_publish(&made->object, HANDLE_OP_HANDLE, &published));
    *handle = published;
    return ACL_SUCCESS;
}

aclError aclopCreateHandle(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                           int numOutputs, const aclTensorDesc *const *outputDesc,
                           const aclopAttr *opAttr, aclopHandle **handle) {
    ENTER();
    return create_handle(SIGNATURE(opAttr, NULL), handle);
}

aclError aclopCreateHandleForCast(const aclTensorDesc *srcDesc, const aclTensorDesc *dstDesc,
                                  uint8_t truncate, aclopHandle **handle) {
    ENTER();
    REQUIRE_HANDLE(srcDesc, HANDLE_TENSOR_DESC);
    REQUIRE_HANDLE(dstDesc, HANDLE_TENSOR_DESC);
    TRY(check_truncate(srcDesc, dstDesc, truncate));
    return create_handle(&(SingleSignature){"Cast", 1, &srcDesc, 1, &dstDesc, NULL, NULL, NULL},
                         handle);
}

void aclopDestroyHandle(aclopHandle *handle) {
    set_current_call(__func__);
    handle_destroy(handle, HANDLE_OP_HANDLE, "handle");
}

static Status require_count(Status refusal, const char *name, int given, int kept) {
    return given == kept
               ? ACL_SUCCESS
               : FAIL(refusal, "%s is %d; pass the %d that the handle has", name, given, kept);
}

aclError aclopExecWithHandle(aclopHandle *handle, int numInputs, const aclDataBuffer *const *inputs,
                             int numOutputs, aclDataBuffer *const *outputs, aclrtStream stream) {
    ENTER_RUNTIME();
    Object *object = NULL;
    TRY(handle_acquire(handle, HANDLE_OP_HANDLE, "handle", &object));
    const SingleCall *call = &((OpHandle *)object)->call;
    Status status =
        require_count(ACL_ERROR_OP_INPUT_NOT_MATCH, "numInputs", numInputs, call->inputs.count);
    if (status == ACL_SUCCESS) {
        status = require_count(ACL_ERROR_OP_OUTPUT_NOT_MATCH, "numOutputs", numOutputs,
                               call->outputs.count);
    }
    if (status == ACL_SUCCESS) {
        Storage storage;
        status = single_run(open_storage(&storage), *call, inputs, outputs, stream);
        arena_free(&storage.arena);
    }
    object_release(object);
    return status;
}
