/* Options that tune a chip or its compiler. They are checked and kept, and all but one change
 * nothing. Those without a stream answer before aclInit. Prebuilt clients' option numbers up to 63
 * are accepted. */
#ifndef PYACL_ACL_HINTS_H
#define PYACL_ACL_HINTS_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum aclCompileOpt {
    ACL_PRECISION_MODE = 0,
    ACL_OP_COMPILER_CACHE_MODE = 7,
    ACL_OP_JIT_COMPILE = 10,
    ACL_ALLOW_HF32 = 14,
} aclCompileOpt;

typedef enum aclSysParamOpt {
    ACL_OPT_DETERMINISTIC = 0,
    ACL_OPT_STRONG_CONSISTENCY = 2,
} aclSysParamOpt;

typedef enum aclrtFloatOverflowMode {
    ACL_RT_OVERFLOW_MODE_SATURATION = 0,
    ACL_RT_OVERFLOW_MODE_INFNAN = 1,
} aclrtFloatOverflowMode;

typedef enum aclrtStreamAttr {
    ACL_STREAM_ATTR_CACHE_OP_INFO = 4,
} aclrtStreamAttr;

typedef struct aclrtStreamAttrValue {
    uint32_t cacheOpInfoSwitch;
} aclrtStreamAttrValue;

/* `value` has at most 4,095 bytes. */
aclError aclSetCompileopt(aclCompileOpt opt, const char *value);

/* The bytes that aclGetCompileopt writes, with the terminator, or 0 for a bad option. */
size_t aclGetCompileoptSize(aclCompileOpt opt);

/* An option that was never set is "", except that ACL_OP_JIT_COMPILE is "disable". */
aclError aclGetCompileopt(aclCompileOpt opt, char *value, size_t length);

/* Results are deterministic whatever is set here. While ACL_OPT_STRONG_CONSISTENCY is not 0, a row
 * of a newly planned matrix product has the same bits however many rows there are. */
aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value);

/* What aclrtSetSysParamOpt set, or 0. */
aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value);

/* Sets ACL_OPT_STRONG_CONSISTENCY for the whole process. Any other `opt` is only checked. */
aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value);

/* Overflow always gives infinity, so saturation is refused with ACL_ERROR_API_NOT_SUPPORT. */
aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode);

/* The overflow flag is always kept for a 910A, 310P or 310B, and never for another chip. A `flag`
 * that asks otherwise is refused with ACL_ERROR_API_NOT_SUPPORT. */
aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag);

typedef enum aclrtDevResLimitType {
    ACL_RT_DEV_RES_CUBE_CORE = 0,
    ACL_RT_DEV_RES_VECTOR_CORE = 1,
} aclrtDevResLimitType;

/* How many cores operators may use: at first all that aclGetDeviceCapability gives. A limit above
 * the chosen chip's cores is refused. A stream with no limit of its own has its device's. */
aclError aclrtGetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t *value);
aclError aclrtSetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t value);
aclError aclrtResetDeviceResLimit(int32_t deviceId);
aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t *value);
aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value);
aclError aclrtResetStreamResLimit(aclrtStream stream);

/* A thread has the limits of the stream that it uses, or else those of its current device. */
aclError aclrtUseStreamResInCurrentThread(aclrtStream stream);
aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream);
aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t *value);

/* The chip's watchdog, in seconds. No operator is ever stopped. */
aclError aclrtSetOpExecuteTimeOut(uint32_t timeout);

/* The same in microseconds. A chip may round it; here actualTimeout is timeout. */
aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout);

/* The chip's watchdog, in seconds. No wait is ever stopped. */
aclError aclrtSetOpWaitTimeout(uint32_t timeout);

/* Whether a chip's profiler keeps the shapes of captured operators. Any other attribute is refused.
 */
aclError aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
