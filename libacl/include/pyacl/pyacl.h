/* Calls that only pyacl has. A program that must also build for a chip leaves them out. */
#ifndef PYACL_PYACL_H
#define PYACL_PYACL_H

#include "acl/acl_rt.h"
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

/* The matrix product's microkernels that this CPU can run, as PYACL_MICROKERNEL spells them; null
 * past the last. */
const char *pyaclGetUsableMicrokernel(size_t index);

/* How often one of them has been called. Calls are counted only while PYACL_MICROKERNEL is set. */
aclError pyaclGetMicrokernelCalls(const char *name, uint64_t *count);

aclError pyaclGetThreadCount(uint32_t *count);

/* What is known of the chip that aclrtGetSocName names, as a JSON object: `chip` (its family, as
 * "910B"), `memory_mib`, `cube_cores`, `vector_cores`, `l2_mib`, `overflow` and `lacks`. What is
 * not known is null. `isChosen` says whether PYACL_SOC is set, so that devices behave as it does.
 */
aclError pyaclGetChipProfile(const char **json, bool *isChosen);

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
 * be null, every 50 ms. Once it has said true, a synchronise, a blocking copy or
 * aclrtProcessReport gives a time-out status, and a call that destroys streams drops the work that
 * has not started. */
void pyaclSetInterruptCheck(pyaclInterruptCheck check, void *data);

/* The same, for waits that other code makes: it stands whenever this thread has no other check, and
 * is asked only after a SIGINT. To see those, the library steps in front of the host's handler. */
void pyaclSetSigintCheck(pyaclInterruptCheck check, void *data);

/* As aclrtStreamQuery, for a binding's own bookkeeping: it gives only a fault that has not been
 * reported, and does not count as the report. */
aclError pyaclPeekStream(aclrtStream stream, aclrtStreamStatus *status);

/* For a binding's exit handler: waits for the work on every device. The work is dropped instead
 * with `drop`, if a wait for it is or was interrupted, or if it is held for a second by a callback
 * that nobody takes, or for ten by one that runs or by a kernel that may block. Gives the faults
 * that were never reported, which the process will report as it ends. */
aclError pyaclFinishAtExit(bool drop);

/* Before that, if the program is ending on an error. Work that waits for other ranks then gets ten
 * seconds too, and not its own time-out. */
void pyaclNoteFailedProgram(void);

/* Guards, for a framework that leaves these things unchecked. Turn them on before it starts work.
 * `notice` goes to standard error the first time that one matters; null turns it off. */

/* Only a copy may have operands on two devices, even with peer access. */
void pyaclGuardMixedDevices(const char *notice);

/* An operator with operands on another device needs no peer access. Its launch waits for that
 * device's work, and then for the operator. A copy that keeps its type gets no notice. */
void pyaclGuardPeerOrder(const char *notice);

/* The threads of this name launch the framework's work, and drop all of it after a failure. Once a
 * single operator or a queued copy is refused on one, or it calls aclGetRecentErrMsg, planning,
 * waits and blocking copies fail. */
void pyaclGuardLaunchThreads(const char *threadName, const char *notice);

/* The library of this file name ends the process when it learns that a collective has failed. So
 * HcclGetCommAsyncError gives it no error, nor does the next query of an event on that thread. The
 * failure is left for the program's own waits. */
void pyaclGuardWatchdog(const char *libraryName, const char *notice);

/* For a framework's teardown, which an error would leave half done. While this is on, this thread's
 * waits for a stream give no fault that has been reported elsewhere, and no failed collective once
 * one has been reported. */
void pyaclSkipKnownFaults(bool skips);

/* For a framework that cannot survive a refused launch of an operator at some moments. `handler`,
 * which may be null, gets the message of each, on the launching thread. If it says true it has
 * taken the duty to report that, and the launch gives success. */
typedef bool (*pyaclFailureHandler)(const char *message);
void pyaclSetLaunchFailureHandler(pyaclFailureHandler handler);

/* For a framework that queues its launches, and makes them from a thread of its own. That thread
 * makes the first call, with any address that stands for the queue. The checker then takes what it
 * launches as still queued, for other threads' calls on the same streams, until the second call
 * says that the program has waited for the queue to empty. Each launch must be made before the call
 * that queued it returns, or findings will depend on timing. Null is no queue to the first, and all
 * to the second. Without the checker, they do nothing. */
void pyaclMarkQueueThread(const void *queue);
void pyaclMarkQueueEmptied(const void *queue);

/* For an adapter that makes calls of its own, which a chip never sees. `filter`, which may be null,
 * gets the message of each call that meets a chip's limit, on the calling thread. If it says true,
 * the call is neither refused nor reported. It is not asked on the threads of this name, which
 * launch the framework's queued work: their calls are exempt between pyaclExemptQueue(true) and
 * pyaclExemptQueue(false), which nest. */
typedef bool (*pyaclLimitFilter)(const char *message);
void pyaclSetLimitFilter(pyaclLimitFilter filter, const char *queueThreadName);
void pyaclExemptQueue(bool exempts);

/* The float64 storage that begins here would be float32 on a chip. Limits take it for that, and so
 * what operators compute from it. */
void pyaclMarkWidened(const void *address);

/* For a memory pool: says that it has given out this block of device memory, or with `isInUse`
 * false taken it back. The checker then treats the block as an allocation of its own, and the whole
 * as no leak. Without the checker it only checks the range. */
aclError pyaclMarkPoolBlock(void *devPtr, size_t size, bool isInUse);

/* For a framework that does a call's work on another thread, or later: these let the checker name
 * the user's line. A site is a number that lasts as long as the process. 0 is none, as is any
 * number that these did not give. Without the checker they all give 0.
 *
 * pyaclGetCallSite gives this thread's Python stack. pyaclAdoptCallSite puts this thread's later
 * calls down to `site`, and gives the one that it replaces. pyaclGetBackwardSite gives a site for
 * the step `name` of a backward pass, which derives the call `forward` and was asked for by
 * `backward`. `name` may be null. */
uint32_t pyaclGetCallSite(void);
uint32_t pyaclAdoptCallSite(uint32_t site);
uint32_t pyaclGetBackwardSite(const char *name, uint32_t forward, uint32_t backward);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
