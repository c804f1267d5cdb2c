/* Operators that are called by the name of their type. */
#include "conformance.h"

#include "acl/acl_op_compiler.h"

enum { COUNT = BYTES / sizeof(int32_t) };

/* Queues z = type(x, y) on int32, and destroys all that described the call. */
static aclError queue(const char *type, char *x, char *y, char *z, aclrtStream stream) {
    int64_t length = COUNT;
    char *data[] = {x, y, z};
    aclTensorDesc *descs[3];
    aclDataBuffer *buffers[3];
    for (int i = 0; i < 3; i++) {
        descs[i] = aclCreateTensorDesc(ACL_INT32, 1, &length, ACL_FORMAT_ND);
        buffers[i] = aclCreateDataBuffer(data[i], BYTES);
    }
    aclopAttr *attributes = aclopCreateAttr();
    aclError status = aclopCompileAndExecute(
        type, 2, (const aclTensorDesc **)descs, (const aclDataBuffer **)buffers, 1,
        (const aclTensorDesc **)descs + 2, buffers + 2, attributes, ACL_ENGINE_SYS, ACL_COMPILE_SYS,
        NULL, stream);
    aclopDestroyAttr(attributes);
    for (int i = 0; i < 3; i++) {
        aclDestroyTensorDesc(descs[i]);
        OK(aclDestroyDataBuffer(buffers[i]));
    }
    return status;
}

static char *device_bytes(int value) {
    char *memory = device_zeros(BYTES);
    OK(aclrtMemset(memory, BYTES, value, BYTES));
    return memory;
}

STREAM_CASE(descriptors_may_go_before_the_work_is_done) {
    char *z = device_zeros(BYTES);
    OK(queue("Add", device_bytes(3), device_bytes(4), z, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(7, peek(z));
}

STREAM_CASE(an_output_may_be_an_input) {
    char *x = device_bytes(9);
    OK(queue("Sub", x, device_bytes(4), x, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(5, peek(x));
}

STREAM_CASE(an_unknown_type_is_refused) {
    IS(100024, queue("NoSuchType", device_bytes(1), device_bytes(1), device_bytes(1), stream));
}
