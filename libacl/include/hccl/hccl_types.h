/* The types of hccl.h. A name is "known" if an open client uses it, and a number if such a client
 * states it or was seen to pass it. The rest may differ from a chip's. */
#ifndef PYACL_HCCL_TYPES_H
#define PYACL_HCCL_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* aclGetRecentErrMsg has a failure's message. Only HCCL_SUCCESS and the name HCCL_E_INTERNAL are
 * known, and that a chip answers 6 when a rank does not connect. So compare with HCCL_SUCCESS. */
typedef enum HcclResult {
    HCCL_SUCCESS = 0,
    HCCL_E_PARA = 1,
    HCCL_E_PTR = 2,
    HCCL_E_MEMORY = 3,
    HCCL_E_INTERNAL = 4,
    HCCL_E_NOT_SUPPORT = 5,
    HCCL_E_NOT_FOUND = 6,
    HCCL_E_UNAVAIL = 7,
    HCCL_E_SYSCALL = 8,
    HCCL_E_TIMEOUT = 9,
    HCCL_E_RUNTIME = 15,
    HCCL_E_NETWORK = 19,
    HCCL_E_REMOTE = 21,
} HcclResult;

/* One rank's end of a communicator. */
typedef void *HcclComm;

/* All are known but the last. The 8-bit floats can be moved, but not reduced. A chip's 128-bit
 * integer, 12, is absent. */
typedef enum HcclDataType {
    HCCL_DATA_TYPE_INT8 = 0,
    HCCL_DATA_TYPE_INT16 = 1,
    HCCL_DATA_TYPE_INT32 = 2,
    HCCL_DATA_TYPE_FP16 = 3,
    HCCL_DATA_TYPE_FP32 = 4,
    HCCL_DATA_TYPE_INT64 = 5,
    HCCL_DATA_TYPE_UINT64 = 6,
    HCCL_DATA_TYPE_UINT8 = 7,
    HCCL_DATA_TYPE_UINT16 = 8,
    HCCL_DATA_TYPE_UINT32 = 9,
    HCCL_DATA_TYPE_FP64 = 10,
    HCCL_DATA_TYPE_BFP16 = 11,
    HCCL_DATA_TYPE_FP8E4M3 = 15,
    HCCL_DATA_TYPE_FP8E5M2 = 16,
    HCCL_DATA_TYPE_RESERVED = 255,
} HcclDataType;

/* All are known but the last. */
typedef enum HcclReduceOp {
    HCCL_REDUCE_SUM = 0,
    HCCL_REDUCE_PROD = 1,
    HCCL_REDUCE_MAX = 2,
    HCCL_REDUCE_MIN = 3,
    HCCL_REDUCE_RESERVED = 255,
} HcclReduceOp;

/* The number is known. */
#define HCCL_ROOT_INFO_BYTES 4108

/* What lets its holders join one communicator. It holds a secret. */
typedef struct HcclRootInfo {
    char internal[HCCL_ROOT_INFO_BYTES];
} HcclRootInfo;

#define COMM_NAME_MAX_LENGTH 128
#define UDI_MAX_LENGTH 128

/* Set it up with HcclCommConfigInit. It begins with its own size, so a longer or shorter one from a
 * prebuilt client is taken too. The names that begin with "hccl" are known, and so are the places
 * of the three fields that are read: the size, the name and the time-out. */
typedef struct HcclCommConfig {
    size_t size;
    char reserved[16];
    uint32_t hcclBufferSize;    /* a hint: the buffers' size is fixed */
    uint32_t hcclDeterministic; /* a hint: results always are */
    char hcclCommName[COMM_NAME_MAX_LENGTH];
    char hcclUdi[UDI_MAX_LENGTH]; /* a hint: a label for a chip's logs */
    char networkHints[28];
    int32_t hcclExecTimeOut; /* above 0, it stands for HCCL_EXEC_TIMEOUT */
} HcclCommConfig;

/* Known: the name HCCL_COMM_CONFIG_COMM_NAME, and that it is below 3. PyTorch asks for no other. */
typedef enum HcclCommConfigCapability {
    HCCL_COMM_CONFIG_BUFFER_SIZE = 0,
    HCCL_COMM_CONFIG_DETERMINISTIC = 1,
    HCCL_COMM_CONFIG_COMM_NAME = 2,
    HCCL_COMM_CONFIG_RESERVED = 3,
} HcclCommConfigCapability;

typedef enum HcclConfig {
    HCCL_DETERMINISTIC = 0,
} HcclConfig;

typedef union HcclConfigValue {
    int32_t value;
} HcclConfigValue;

/* All are known but the last number. */
typedef enum HcclSendRecvType {
    HCCL_SEND = 0,
    HCCL_RECV = 1,
    HCCL_SEND_RECV_RESERVED = 2,
} HcclSendRecvType;

typedef struct HcclSendRecvItem {
    HcclSendRecvType sendRecvType;
    void *buf;
    uint64_t count;
    HcclDataType dataType;
    uint32_t remoteRank;
} HcclSendRecvItem;

#ifdef __cplusplus
}
#endif

#endif
