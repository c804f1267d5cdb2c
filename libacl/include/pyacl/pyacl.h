/* Calls that only pyacl has. A program that must also build for a chip leaves them out. */
#ifndef PYACL_PYACL_H
#define PYACL_PYACL_H

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *pyaclGetVersion(void);

/* The instruction set in use, as PYACL_ISA spells it. */
aclError pyaclGetIsa(const char **name);

/* The instruction sets that this build can run on this CPU, slowest first; null past the last. */
const char *pyaclGetUsableIsa(size_t index);

aclError pyaclGetThreadCount(uint32_t *count);

/* The two-phase operators, as "aclnnAdd"; null past the last. */
const char *pyaclGetOperatorName(size_t index);

/* The built-in types that aclopExecuteV2 takes, as "Add"; null past the last. */
const char *pyaclGetSingleOperatorType(size_t index);

/* An output whose shape is left to the operator. GetWorkspaceSize makes it a contiguous tensor of
 * the result's shape, and of the result's type unless `dataType` names one. The caller then
 * allocates its storage and gives it to the executor with aclSetTensorAddr. */
aclTensor *pyaclCreatePendingTensor(aclDataType dataType);

/* Whether this is a handle, of any kind, that has not been destroyed. Asking is no misuse. */
bool pyaclIsLiveHandle(const void *handle);

/* Whether the address is in live device, pinned or reserved memory. Asking is no misuse. */
bool pyaclIsLiveAddress(const void *address);

/* Says whether to stop waiting. It runs on the waiting thread, under no lock, and may make calls.
 */
typedef bool (*pyaclInterruptCheck)(void *data);

/* For language bindings: until the next of these calls, this thread's waits ask `check`, which may
 * be null, every 50 ms. Once it has said true, a synchronise or aclrtProcessReport gives its
 * time-out status, and a call that destroys streams drops the work that has not started. */
void pyaclSetInterruptCheck(pyaclInterruptCheck check, void *data);

/* For a memory pool that sizes itself before any device is set: while this is true, aclrtGetMemInfo
 * answers for device 0 on a thread that has never had a context. */
void pyaclAllowEarlyMemInfo(bool isAllowed);

/* For a memory pool: says that it has given out this block of device memory, or with `isInUse`
 * false taken it back. The checker then treats the block as an allocation of its own, and the whole
 * as no leak. Without the checker it only checks the range. */
aclError pyaclMarkPoolBlock(void *devPtr, size_t size, bool isInUse);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
