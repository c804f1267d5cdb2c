/* Running a single operator: by name, or through a handle. */
#include "acl/acl_op_compiler.h"
#include "base/alloc.h"
#include "base/float_mode.h"
#include "exec/aclop/capture.h"
#include "exec/aclop/types.h"
#include "exec/guards.h"
#include "runtime/context.h"
#include "runtime/entry.h"

#include <string.h>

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

typedef struct Signature {
    const char *opType;
    int numInputs;
    const aclTensorDesc *const *inputDesc;
    int numOutputs;
    const aclTensorDesc *const *outputDesc;
    const aclopAttr *attr;
    const char *attr_name;
} Signature;

static Arena *open_storage(Storage *storage) {
    arena_init(&storage->arena, storage->first_block, sizeof storage->first_block);
    return &storage->arena;
}

static Status require_array(const void *array, int count, const char *name, const char *counter) {
    if (count < 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is %d; pass 0 or more", counter, count);
    }
    if (count > 0 && array == NULL) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "%s is null; pass an array of %d", name, count);
    }
    return ACL_SUCCESS;
}

/* A plan's message starts with the argument that it refuses. */
static Status status_for(const SingleType *type, const char *text) {
    size_t length = strcspn(text, " [");
    for (int i = 0; i < type->op.parameter_count; i++) {
        const Parameter *parameter = &type->op.parameters[i];
        if (strncmp(parameter->name, text, length) != 0 || parameter->name[length] != '\0') {
            continue;
        }
        if (single_source(type, i) == FROM_ATTRIBUTE) {
            return ACL_ERROR_OP_ATTR_NOT_MATCH;
        }
        if (strstr(text, " has dtype ") != NULL) {
            return ACL_ERROR_UNSUPPORTED_DATA_TYPE;
        }
        if (parameter->role == ROLE_OUT) {
            return ACL_ERROR_OP_OUTPUT_NOT_MATCH;
        }
    }
    return ACL_ERROR_OP_INPUT_NOT_MATCH;
}

/* Names the type in a refusal, and turns the statuses of two-phase operators into this API's. */
static Status reword(const SingleType *type, Status status) {
    bool is_from_plan = status == ACLNN_ERR_PARAM_INVALID || status == ACLNN_ERR_PARAM_NULLPTR;
    if (!is_from_plan &&
        (status < ACL_ERROR_OP_TYPE_NOT_MATCH || status > ACL_ERROR_FORMAT_NOT_MATCH)) {
        return status;
    }
    const char *text = recent_message(), *call = strstr(text, current_call());
    text = call != NULL ? call + strlen(current_call()) + strlen(": ") : text;
    status = is_from_plan ? status_for(type, text) : status;
    return FAIL(status, "%s: %s", type->op.name, text);
}

static Status copy_signature(Arena *arena, const Signature *given, SingleCall *call) {
    const char *opType = given->opType;
    REQUIRE(opType);
    *call = (SingleCall){.type = single_type_find(opType),
                         .inputs.count = given->numInputs,
                         .outputs.count = given->numOutputs};
    if (call->type == NULL) {
        return FAIL(ACL_ERROR_OP_NOT_FOUND,
                    "there is no operator of the type \"%.200s\"; take opType from `pyacl info "
                    "--json`, with its letter case",
                    opType);
    }
    TRY(require_array((const void *)given->inputDesc, given->numInputs, "inputDesc", "numInputs"));
    TRY(require_array((const void *)given->outputDesc, given->numOutputs, "outputDesc",
                      "numOutputs"));
    /* Before a count that is too high leads past the end of an array. */
    TRY(reword(call->type, single_check_counts(call)));
    TRY(descriptions_copy(arena, given->inputDesc, given->numInputs, "inputDesc",
                          &call->inputs.descriptions));
    TRY(descriptions_copy(arena, given->outputDesc, given->numOutputs, "outputDesc",
                          &call->outputs.descriptions));
    return attributes_copy(arena, given->attr, given->attr_name, &call->attributes);
}

/* The executor frees it. Queued operators hold theirs, so waiting for them may make room. */
static Status allocate_workspace(Executor *executor, aclrtStream stream, void **address) {
    size_t size = (size_t)executor->plan.workspace_size;
    if (size == 0) {
        return ACL_SUCCESS;
    }
    int device = 0;
    TRY(device_current(&device));
    if (size > memory_available(device)) {
        TRY(stream_synchronize(stream, NEVER));
    }
    return memory_allocate_own(size, device, context_chosen(), &executor->own_workspace, address);
}

static Status plan_and_launch(const SingleCall *call, Executor *executor) {
    Argument arguments[SINGLE_MAX_PARAMETERS];
    TRY(single_capture(call, executor, arguments));
    if (!call->has_buffers) {
        return ACL_SUCCESS;
    }
    TRY(executor_plan(executor, arguments));
    void *workspace = NULL;
    TRY(allocate_workspace(executor, call->stream, &workspace));
    return executor_launch(executor, workspace, (uint64_t)executor->plan.workspace_size,
                           call->stream);
}

/* Checks the call, and queues it if it has buffers. */
static Status perform(const SingleCall *call) {
    IN_DEFAULT_FLOAT_MODE();
    Executor *executor = NULL;
    TRY(executor_create(&call->type->op, (int64_t)call->inputs.count + call->outputs.count,
                        &executor));
    const char *name = current_call();
    Status status = plan_and_launch(call, executor);
    set_current_call(name);
    object_release(&executor->object);
    return reword(call->type, status);
}

static Status run(Arena *arena, SingleCall call, const aclDataBuffer *const *inputs,
                  aclDataBuffer *const *outputs, aclrtStream stream) {
    TRY(require_array((const void *)inputs, call.inputs.count, "inputs", "numInputs"));
    TRY(require_array((const void *)outputs, call.outputs.count, "outputs", "numOutputs"));
    TRY(data_buffers_copy(arena, inputs, call.inputs.count, "inputs", &call.inputs.buffers));
    TRY(data_buffers_copy(arena, (const aclDataBuffer *const *)outputs, call.outputs.count,
                          "outputs", &call.outputs.buffers));
    call.has_buffers = true;
    call.stream = stream;
    return perform(&call);
}

static Status execute(const Signature *signature, const aclDataBuffer *const *inputs,
                      aclDataBuffer *const *outputs, aclrtStream stream) {
    Storage storage;
    SingleCall call;
    Status status = copy_signature(open_storage(&storage), signature, &call);
    if (status == ACL_SUCCESS) {
        status = run(&storage.arena, call, inputs, outputs, stream);
    }
    arena_free(&storage.arena);
    return status;
}

static Status enter_and_execute(const char *call, const Signature *signature,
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

/* For the calls that name their parameters as Signature does. */
#define SIGNATURE(attributes)                                                             \
    (&(Signature){opType, numInputs, (const aclTensorDesc *const *)inputDesc, numOutputs, \
                  (const aclTensorDesc *const *)outputDesc, (attributes), #attributes})

aclError aclopExecuteV2(const char *opType, int numInputs, aclTensorDesc *const *inputDesc,
                        aclDataBuffer *const *inputs, int numOutputs,
                        aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                        const aclopAttr *attr, aclrtStream stream) {
    return enter_and_execute(__func__, SIGNATURE(attr), (const aclDataBuffer *const *)inputs,
                             outputs, stream);
}

aclError aclopExecute(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      const aclDataBuffer *const *inputs, int numOutputs,
                      const aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                      const aclopAttr *attr, aclrtStream stream) {
    return enter_and_execute(__func__, SIGNATURE(attr), inputs, outputs, stream);
}

aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const *inputDesc,
                                const aclDataBuffer *const *inputs, int numOutputs,
                                const aclTensorDesc *const *outputDesc,
                                aclDataBuffer *const *outputs, const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream) {
    (void)engineType, (void)compileFlag, (void)opPath;
    return enter_and_execute(__func__, SIGNATURE(attr), inputs, outputs, stream);
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs,
                                  aclTensorDesc *const *inputDesc, aclDataBuffer *const *inputs,
                                  int numOutputs, aclTensorDesc *const *outputDesc,
                                  aclDataBuffer *const *outputs, const aclopAttr *attr,
                                  aclopEngineType engineType, aclopCompileType compileFlag,
                                  const char *opPath, aclrtStream stream) {
    (void)engineType, (void)compileFlag, (void)opPath;
    return enter_and_execute(__func__, SIGNATURE(attr), (const aclDataBuffer *const *)inputs,
                             outputs, stream);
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
    return execute(&(Signature){"Cast", 1, &srcDesc, 1, &dstDesc, NULL, NULL}, &srcBuffer,
                   &dstBuffer, stream);
}

aclError aclopSetModelDir(const char *modelDir) {
    ENTER();
    REQUIRE(modelDir);
    return ACL_SUCCESS;
}

/* Handles */

static Status check_signature(Storage *storage, const Signature *signature, SingleCall *call) {
    TRY(copy_signature(open_storage(storage), signature, call));
    return perform(call);
}

aclError aclopCompile(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      int numOutputs, const aclTensorDesc *const *outputDesc, const aclopAttr *attr,
                      aclopEngineType engineType, aclopCompileType compileFlag,
                      const char *opPath) {
    (void)engineType, (void)compileFlag, (void)opPath;
    ENTER();
    Storage storage;
    SingleCall call;
    Status status = check_signature(&storage, SIGNATURE(attr), &call);
    arena_free(&storage.arena);
    return status;
}

static void destroy_handle(Object *object) {
    arena_free(&((OpHandle *)object)->storage.arena);
    alloc_free(object);
}

static Status create_handle(const Signature *signature, aclopHandle **handle) {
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
    return create_handle(SIGNATURE(opAttr), handle);
}

aclError aclopCreateHandleForCast(const aclTensorDesc *srcDesc, const aclTensorDesc *dstDesc,
                                  uint8_t truncate, aclopHandle **handle) {
    ENTER();
    REQUIRE_HANDLE(srcDesc, HANDLE_TENSOR_DESC);
    REQUIRE_HANDLE(dstDesc, HANDLE_TENSOR_DESC);
    TRY(check_truncate(srcDesc, dstDesc, truncate));
    return create_handle(&(Signature){"Cast", 1, &srcDesc, 1, &dstDesc, NULL, NULL}, handle);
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
        status = run(open_storage(&storage), *call, inputs, outputs, stream);
        arena_free(&storage.arena);
    }
    object_release(object);
    return status;
}
