/* Corrects the calls of onnxruntime's CANN provider that give wrong numbers, on a chip too. */
#include "cures.h"

#include "acl/acl.h"
#include "acl/acl_op_compiler.h"
#include "reports.h"

#include <stdatomic.h>
#include <string.h>

#define NEWEST_KNOWN_RELEASE 24 /* as in 1.24 */

enum { MOST_PADS = 6, MOST_AXES = 8 };

typedef enum Fault {
    PAD_ORDER,
    SAME_LOWER,
    PAD_COUNT,
    TWO_BROADCASTS,
    GEMM_WITHOUT_C,
    EARLY_COPY,
    FAULTS,
} Fault;

static const char *const faults[FAULTS] = {
    [PAD_ORDER] = "Conv and the pools take some of their pads for another side [ort-pads]",
    [SAME_LOWER] = "a pool takes auto_pad=SAME_LOWER for SAME_UPPER [ort-same-lower]",
    [PAD_COUNT] = "AveragePool does the opposite of count_include_pad [ort-count-include-pad]",
    [TWO_BROADCASTS] = "arithmetic that broadcasts both inputs uses one twice [ort-broadcast]",
    [GEMM_WITHOUT_C] = "Gemm without C adds whatever was in its output's memory [ort-gemm]",
    [EARLY_COPY] = "Gemm and Reshape copy without waiting for earlier nodes [ort-copy]",
};

/* A later release may have mended a fault, and the cure would then be the fault. */
static bool is_release_known;

/* What the provider has done for the node that this thread is running. */
static _Thread_local struct Node {
    bool is_padded, is_padded_more_before, is_reordered, skips_start;
    bool has_zero_beta; /* if it is a Gemm */
    const void *filled; /* the memory that its last call wrote */
    int broadcasts;
    struct Operand {
        void *data;
        size_t size;
        int rank;
        int64_t dims[MOST_AXES];
    } first_broadcast;
} node;

static _Thread_local bool has_queued_work;

static void tell_once(Fault fault) {
    static atomic_bool is_told[FAULTS];
    if (!atomic_exchange(&is_told[fault], true)) {
        report("a chip will differ: there, %s", faults[fault]);
    }
}

/* For a fault that only the release can tell from a correct call. */
static void tell_or_refuse(Fault fault) {
    if (!is_release_known) {
        report_by_throwing("up to onnxruntime 1.%d, %s. pyacl cannot tell whether this release "
                           "does; use a known one, or set PYACL_CURES=off to take its word",
                           NEWEST_KNOWN_RELEASE, faults[fault]);
    }
    tell_once(fault);
}

/* Attributes. A node sets pads before the others that are read here. */

/* ONNX lists every axis's beginning and then every end. ACL lists the two ends of each in turn. */
static aclError set_list(aclopAttr *attr, const char *name, int count, const int64_t *values) {
    if (strcmp(name, "pads") != 0 || count > MOST_PADS) {
        return aclopSetAttrListInt(attr, name, count, values);
    }
    int64_t pads[MOST_PADS] = {0};
    for (int i = 0; i < count; i++) {
        pads[i] = values[i / 2 + i % 2 * (count / 2)];
        node.is_padded |= pads[i] > 0;
        node.is_padded_more_before |= i % 2 == 1 && pads[i - 1] > pads[i] && pads[i - 1] > 0;
        node.skips_start |= i % 2 == 0 && pads[i] < 0;
        node.is_reordered |= pads[i] != values[i];
    }
    return aclopSetAttrListInt(attr, name, count, pads);
}

static aclError set_string(aclopAttr *attr, const char *name, const char *value) {
    bool is_mode = strcmp(name, "padding_mode") == 0 || strcmp(name, "auto_pad") == 0;
    if (is_mode && node.skips_start) {
        /* With a stride wider than the window, onnxruntime's SAME may skip the first elements. */
        value = strcmp(name, "auto_pad") == 0 ? "NOTSET" : "CALCULATED";
    } else if (is_mode && strcmp(value, "SAME") == 0 && node.is_padded_more_before) {
        tell_or_refuse(SAME_LOWER);
        value = "CALCULATED";
    } else if (is_mode && node.is_reordered && strncmp(value, "SAME", 4) != 0) {
        tell_or_refuse(PAD_ORDER);
    }
    return aclopSetAttrString(attr, name, value);
}

static aclError set_bool(aclopAttr *attr, const char *name, uint8_t value) {
    if (strcmp(name, "exclusive") == 0) {
        if (node.is_padded) {
            tell_or_refuse(PAD_COUNT);
        }
        value = !value;
    }
    return aclopSetAttrBool(attr, name, value);
}

/* Conv3D has only the longer name. */
static aclError set_int(aclopAttr *attr, const char *name, int64_t value) {
    return aclopSetAttrInt(attr, strcmp(name, "group") == 0 ? "groups" : name, value);
}

/* Operators */

static void note_broadcast(const aclTensorDesc *description, const aclDataBuffer *buffer) {
    size_t rank = aclGetTensorDescNumDims(description);
    if (rank <= MOST_AXES && node.broadcasts++ == 0) {
        struct Operand *first = &node.first_broadcast;
        first->data = aclGetDataBufferAddr(buffer);
        first->size = aclGetDataBufferSizeV2(buffer);
        first->rank = (int)rank;
        for (size_t i = 0; i < rank; i++) {
            first->dims[i] = aclGetTensorDescDim(description, i);
        }
    }
}

/* The provider frees each broadcast before it makes the next, so the second may have taken the
 * first's memory. The node's own input is still there, and the operator can broadcast that. */
static aclError execute_on_first_input(const char *type, const aclTensorDesc *const *descriptions,
                                       const aclDataBuffer *const *inputs,
                                       const aclTensorDesc *const *output_descriptions,
                                       aclDataBuffer *const *outputs, const aclopAttr *attr,
                                       aclrtStream stream) {
    const struct Operand *first = &node.first_broadcast;
    aclTensorDesc *description = aclCreateTensorDesc(aclGetTensorDescType(descriptions[0]),
                                                     first->rank, first->dims, ACL_FORMAT_ND);
    aclDataBuffer *buffer = aclCreateDataBuffer(first->data, first->size);
    aclError status =
        aclopCompileAndExecute(type, 2, (const aclTensorDesc *[]){description, descriptions[1]},
                               (const aclDataBuffer *[]){buffer, inputs[1]}, 1, output_descriptions,
                               outputs, attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream);
    aclDestroyTensorDesc(description);
    aclDestroyDataBuffer(buffer);
    return status;
}

static bool overlap(const aclDataBuffer *a, const aclDataBuffer *b) {
    uintptr_t x = (uintptr_t)aclGetDataBufferAddr(a), y = (uintptr_t)aclGetDataBufferAddr(b);
    return x < y + aclGetDataBufferSizeV2(b) && y < x + aclGetDataBufferSizeV2(a);
}

/* GEMM always adds its output's memory, which the provider fills only if there is a C to add. */
static aclError clear_unless_filled(const aclDataBuffer *addend, aclrtStream stream) {
    void *data = aclGetDataBufferAddr(addend);
    size_t size = aclGetDataBufferSizeV2(addend);
    if (data == node.filled || size == 0) {
        return ACL_SUCCESS;
    }
    if (!node.has_zero_beta) {
        tell_once(GEMM_WITHOUT_C);
    }
    return aclrtMemsetAsync(data, size, 0, size, stream);
}

static aclError execute(const char *type, int input_count, const aclTensorDesc *const *descriptions,
                        const aclDataBuffer *const *inputs, int output_count,
                        const aclTensorDesc *const *output_descriptions,
                        aclDataBuffer *const *outputs, const aclopAttr *attr,
                        aclopEngineType engine, aclopCompileType flag, const char *path,
                        aclrtStream stream) {
    has_queued_work = true;
    if (strcmp(type, "DropoutV2") == 0) {
        report_by_throwing("Dropout cannot run with training_mode, because the provider cuts its "
                           "ratio to the integer 0; export the model for inference");
    } else if (strcmp(type, "BroadcastToD") == 0) {
        note_broadcast(descriptions[0], inputs[0]);
    } else if (node.broadcasts == 2 && input_count == 2 && overlap(inputs[0], inputs[1])) {
        tell_once(TWO_BROADCASTS);
        return execute_on_first_input(type, descriptions, inputs, output_descriptions, outputs,
                                      attr, stream);
    } else if (strcmp(type, "GEMM") == 0) {
        aclError status = clear_unless_filled(inputs[2], stream);
        if (status != ACL_SUCCESS) {
            return status;
        }
    }
    node.filled = output_count > 0 ? aclGetDataBufferAddr(outputs[0]) : NULL;
    return aclopCompileAndExecute(type, input_count, descriptions, inputs, output_count,
                                  output_descriptions, outputs, attr, engine, flag, path, stream);
}

/* Copies */

static aclError copy_later(void *to, size_t room, const void *from, size_t count,
                           aclrtMemcpyKind kind, aclrtStream stream) {
    has_queued_work = true;
    node.filled = to;
    return aclrtMemcpyAsync(to, room, from, count, kind, stream);
}

/* Queued nodes may still use both ends. The call names no stream, so this waits for them all. */
static aclError copy_now(void *to, size_t room, const void *from, size_t count,
                         aclrtMemcpyKind kind) {
    if (kind != ACL_MEMCPY_DEVICE_TO_HOST) {
        if (has_queued_work) {
            tell_once(EARLY_COPY);
        }
        aclError status = aclrtSynchronizeDevice();
        if (status != ACL_SUCCESS) {
            return status;
        }
    }
    /* Gemm's last copy is of beta, as a float16. */
    node.has_zero_beta =
        kind == ACL_MEMCPY_HOST_TO_DEVICE && count == 2 && memcmp(from, "\0", 2) == 0;
    return aclrtMemcpy(to, room, from, count, kind);
}

static aclError wait_for_stream(aclrtStream stream) {
    has_queued_work = false;
    return aclrtSynchronizeStream(stream);
}

void cures_end_node(void) {
    node = (struct Node){0};
}

void cures_begin_run(void) {
    cures_end_node();
    has_queued_work = false;
}

void cures_install(long release) {
    const Redirection cures[] = {
        IN_PROVIDER(aclopSetAttrListInt, set_list),
        IN_PROVIDER(aclopSetAttrString, set_string),
        IN_PROVIDER(aclopSetAttrBool, set_bool),
        IN_PROVIDER(aclopSetAttrInt, set_int),
        IN_PROVIDER(aclopCompileAndExecute, execute),
        IN_PROVIDER(aclrtMemcpyAsync, copy_later),
        IN_PROVIDER(aclrtMemcpy, copy_now),
        IN_PROVIDER(aclrtSynchronizeStream, wait_for_stream),
    };
    is_release_known = release > 0 && release <= NEWEST_KNOWN_RELEASE;
    imports_redirect(cures, sizeof cures / sizeof *cures);
}
