/* Runs two operators by name: Muls, which takes an attribute, and Transpose, whose second input is
 * a constant in host memory. */
#include <stdlib.h>

#include "acl/acl.h"

enum { ROWS = 2, COLUMNS = 3, BYTES = sizeof(float[ROWS][COLUMNS]) };

#define CHECK(call)                                                           \
    do {                                                                      \
        if ((call) != ACL_SUCCESS) {                                          \
            fprintf(stderr, "line %d: %s\n", __LINE__, aclGetRecentErrMsg()); \
            exit(EXIT_FAILURE);                                               \
        }                                                                     \
    } while (0)

int main(void) {
    aclrtStream stream;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&stream));

    const float x[ROWS][COLUMNS] = {{1, 2, 3}, {4, 5, 6}};
    void *x_device, *y_device;
    CHECK(aclrtMalloc(&x_device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMalloc(&y_device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMemcpy(x_device, BYTES, x, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));

    /* An operand is a descriptor and a buffer. */
    const int64_t x_shape[] = {ROWS, COLUMNS}, y_shape[] = {COLUMNS, ROWS}, perm_shape[] = {2};
    int64_t perm[] = {1, 0};
    aclTensorDesc *x_desc = aclCreateTensorDesc(ACL_FLOAT, 2, x_shape, ACL_FORMAT_ND);
    aclTensorDesc *y_desc = aclCreateTensorDesc(ACL_FLOAT, 2, y_shape, ACL_FORMAT_ND);
    aclTensorDesc *perm_desc = aclCreateTensorDesc(ACL_INT64, 1, perm_shape, ACL_FORMAT_ND);
    CHECK(aclSetTensorPlaceMent(perm_desc, ACL_MEMTYPE_HOST));
    aclDataBuffer *x_buffer = aclCreateDataBuffer(x_device, BYTES);
    aclDataBuffer *y_buffer = aclCreateDataBuffer(y_device, BYTES);
    aclDataBuffer *perm_buffer = aclCreateDataBuffer(perm, sizeof perm);

    aclopAttr *attr = aclopCreateAttr();
    CHECK(aclopSetAttrFloat(attr, "value", 10));
    CHECK(aclopExecuteV2("Muls", 1, &x_desc, &x_buffer, 1, &x_desc, &x_buffer, attr, stream));

    aclTensorDesc *descs[] = {x_desc, perm_desc};
    aclDataBuffer *buffers[] = {x_buffer, perm_buffer};
    CHECK(aclopExecuteV2("Transpose", 2, descs, buffers, 1, &y_desc, &y_buffer, NULL, stream));

    /* The runtime has its own copies, so these need not wait for the work. */
    aclopDestroyAttr(attr);
    aclDestroyTensorDesc(x_desc);
    aclDestroyTensorDesc(y_desc);
    aclDestroyTensorDesc(perm_desc);
    CHECK(aclDestroyDataBuffer(x_buffer));
    CHECK(aclDestroyDataBuffer(y_buffer));
    CHECK(aclDestroyDataBuffer(perm_buffer));

    float y[COLUMNS][ROWS];
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclrtMemcpy(y, BYTES, y_device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
    int wrong = 0;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            wrong += y[column][row] != 10 * x[row][column];

    CHECK(aclrtFree(x_device));
    CHECK(aclrtFree(y_device));
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());

    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
