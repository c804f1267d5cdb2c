/* Devices, contexts, memory, streams, events and host callbacks.
 *
 * Every call may be made from any thread. A call that allocates, copies, creates or queues needs a
 * current context on that thread. A null stream is that context's default stream. A time-out is in
 * milliseconds, and -1 waits for ever.
 *
 * A fault in queued work reaches everything that waits for that work, directly or through events.
 * Later work still runs, unless it needs what the failed work should have written: reading that
 * fails until it is written again. A call that destroys streams does so, and then gives any fault
 * of theirs that was never reported. */
#ifndef PYACL_ACL_RT_H
#define PYACL_ACL_RT_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Event flags. Any value up to 15 is a hint, except that ACL_EVENT_CAPTURE_STREAM_PROGRESS alone is
 * for allocators: queries of such an event report no fault. ACL_EVENT_IPC alone is for
 * aclrtIpcGetEventHandle. Other values give ACL_ERROR_API_NOT_SUPPORT. */
#define ACL_EVENT_SYNC 1
#define ACL_EVENT_CAPTURE_STREAM_PROGRESS 2 /* pyacl's own number */
#define ACL_EVENT_TIME_LINE 8
#define ACL_EVENT_EXTERNAL 0x20 /* alone: see aclrtValueWait */
#define ACL_EVENT_IPC 0x40

/* Stream flags, which change nothing on a CPU. */
#define ACL_STREAM_FAST_LAUNCH 1
#define ACL_STREAM_FAST_SYNC 2

/* Failure modes of a stream. */
#define ACL_CONTINUE_ON_FAILURE 0
#define ACL_STOP_ON_FAILURE 1

typedef enum aclrtRunMode {
    ACL_DEVICE = 0,
    ACL_HOST = 1,
} aclrtRunMode;

typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST = 0,
    ACL_MEMCPY_HOST_TO_DEVICE = 1,
    ACL_MEMCPY_DEVICE_TO_HOST = 2,
    ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
    ACL_MEMCPY_DEFAULT = 4, /* the addresses decide; pyacl's own number */
} aclrtMemcpyKind;

/* Hints, which change nothing on a CPU. Prebuilt clients' values up to 15 are accepted. */
typedef enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST = 0,
    ACL_MEM_MALLOC_HUGE_ONLY = 1,
    ACL_MEM_MALLOC_NORMAL_ONLY = 2,
} aclrtMemMallocPolicy;

/* All name the device's one memory. Prebuilt clients' values up to 15 are accepted. */
typedef enum aclrtMemAttr {
    ACL_DDR_MEM = 0,
    ACL_HBM_MEM = 1,
    ACL_HBM_MEM_HUGE = 4,
} aclrtMemAttr;

typedef enum aclrtStreamStatus {
    ACL_STREAM_STATUS_COMPLETE = 0,
    ACL_STREAM_STATUS_NOT_READY = 1,
    ACL_STREAM_STATUS_RESERVED = 0xFFFF,
} aclrtStreamStatus;

/* pyacl's own numbers. */
typedef enum aclrtEventStatus {
    ACL_EVENT_STATUS_COMPLETE = 0,
    ACL_EVENT_STATUS_NOT_READY = 1,
    ACL_EVENT_STATUS_RESERVED = 2,
} aclrtEventStatus;

/* Unlike the other statuses, zero here means not ready. */
typedef enum aclrtEventRecordedStatus {
    ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
    ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
} aclrtEventRecordedStatus;

typedef enum aclrtEventWaitStatus {
    ACL_EVENT_WAIT_STATUS_COMPLETE = 0,
    ACL_EVENT_WAIT_STATUS_NOT_READY = 1,
    ACL_EVENT_WAIT_STATUS_RESERVED = 0xFFFF,
} aclrtEventWaitStatus;

typedef enum aclrtCallbackBlockType {
    ACL_CALLBACK_NO_BLOCK = 0,
    ACL_CALLBACK_BLOCK = 1,
} aclrtCallbackBlockType;

typedef enum aclDeviceInfo {
    ACL_DEVICE_INFO_AI_CORE_NUM = 0,
    ACL_DEVICE_INFO_VECTOR_CORE_NUM = 1,
    ACL_DEVICE_INFO_L2_SIZE = 2,
} aclDeviceInfo;

typedef void (*aclrtCallback)(void *userData);

/* Devices */

/* Answers before aclInit. */
aclError aclrtGetDeviceCount(uint32_t *count);

/* What is known of the chip that PYACL_SOC chooses. Otherwise both kinds of core are the compute
 * threads, and the cache size is the CPU's, in bytes, or 0 where the system does not tell. Answers
 * before aclInit. */
aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t *value);

/* Always ACL_HOST. Answers before aclInit. */
aclError aclrtGetRunMode(aclrtRunMode *runMode);

/* Makes the device's default context current on this thread, creating it if need be. All threads
 * share that context. */
aclError aclrtSetDevice(int32_t deviceId);

/* Undoes one aclrtSetDevice. The last one waits for the default context's work and destroys it,
 * with its streams and device memory. With nothing to undo it succeeds. */
aclError aclrtResetDevice(int32_t deviceId);

/* The device of this thread's context; ACL_ERROR_RT_CONTEXT_NULL if it has none. */
aclError aclrtGetDevice(int32_t *deviceId);

/* Waits for the work queued so far on every stream of the current device, and reports a fault in
 * it once. */
aclError aclrtSynchronizeDevice(void);

/* As aclrtSynchronizeDevice; ACL_ERROR_RT_STREAM_SYNC_TIMEOUT if the time runs out. */
aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout);

/* 1 for two different devices, and 0 for a device and itself. */
aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId);

/* Lets the current device's operators use the peer's memory; the program orders the two devices'
 * work. Copies need no such access. `flags` is 0. */
aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags);

/* Undoes aclrtDeviceEnablePeerAccess. */
aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId);

/* Contexts */

/* Creates a context with a default stream, and makes it current on this thread. */
aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId);

/* Waits for the work of a context from aclrtCreateContext, and destroys it with its streams. Its
 * device memory stays until the device has no context left. */
aclError aclrtDestroyContext(aclrtContext context);

/* The choice holds for this thread alone; a new thread has no context. */
aclError aclrtSetCurrentContext(aclrtContext context);

aclError aclrtGetCurrentContext(aclrtContext *context);

typedef struct aclrtUuid {
    char bytes[16];
} aclrtUuid;

/* Made of the host's name and the device's number without ASCEND_RT_VISIBLE_DEVICES, so it is the
 * same in every process. */
aclError aclrtDeviceGetUuid(int32_t deviceId, aclrtUuid *uuid);

/* Sets `active` to whether the device has its default context. `flags` may be null, or gets 0. */
aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active);

/* The members that PyTorch uses. A CPU has one kind of core, so the percentages are equal. */
typedef struct aclrtUtilizationInfo {
    int32_t cubeUtilization;
    int32_t vectorUtilization;
    void *utilizationExtend; /* neither read nor written */
} aclrtUtilizationInfo;

/* The share of the last second in which this process's streams on the device ran work. */
aclError aclrtGetDeviceUtilizationRate(int32_t deviceId, aclrtUtilizationInfo *utilizationInfo);

/* The stream that null stands for. It lives as long as its context. */
aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream);

/* Memory */

/* Allocates `size` bytes, above 0, on the current device, aligned to 512. Past the device's size it
 * gives ACL_ERROR_RT_MEMORY_ALLOCATION. */
aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy);

/* The same as aclrtMalloc. */
aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy);

/* The same as aclrtMalloc. */
aclError aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy);

/* Does not wait: work already queued keeps the bytes until it is done. */
aclError aclrtFree(void *devPtr);

/* Allocates pinned host memory, which queued copies read and write when they run. */
aclError aclrtMallocHost(void **hostPtr, size_t size);

/* Does not wait: work already queued keeps the bytes until it is done. */
aclError aclrtFreeHost(void *hostPtr);

typedef enum aclrtHostRegisterType {
    ACL_HOST_REGISTER_MAPPED = 0,
} aclrtHostRegisterType;

#define ACL_HOST_REG_MAPPED 0x2U
#define ACL_HOST_REG_PINNED 0x10000000U

/* Lets operators and copies take ordinary or pinned host memory for device memory, of any device.
 * It keeps its address, which goes to devPtr. Registered ranges may not overlap. */
aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr);

/* With ACL_HOST_REG_MAPPED, as aclrtHostRegister. With only ACL_HOST_REG_PINNED, the range counts
 * as pinned memory. */
aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flag);

/* Call it before freeing ordinary memory. It waits for queued work if some uses that memory. */
aclError aclrtHostUnregister(void *ptr);

typedef enum aclrtCmoType {
    ACL_RT_CMO_TYPE_PREFETCH = 0,
} aclrtCmoType;

/* A hint to a chip's cache, so this only checks its arguments. */
aclError aclrtCmoAsync(void *src, size_t size, aclrtCmoType cmoType, aclrtStream stream);

/* A CPU's caches are coherent, so this only checks the range. */
aclError aclrtMemFlush(void *devPtr, size_t size);

/* A CPU's caches are coherent, so this only checks the range. */
aclError aclrtMemInvalidate(void *devPtr, size_t size);

/* Bytes of the current device. */
aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total);

typedef struct aclrtMemUsageInfo {
    char name[32];
    uint64_t curMemSize, memPeakSize; /* in bytes */
} aclrtMemUsageInfo;

/* Who in this process has the device's memory. There is room for inputNum entries, and one is
 * written: "APP", with all that the program has allocated, now and at most. */
aclError aclrtGetMemUsageInfo(int32_t deviceId, aclrtMemUsageInfo *memUsageInfo, size_t inputNum,
                              size_t *outputNum);

/* Copies `count` bytes, at most `destMax`. It is complete on return, and is not ordered with any
 * stream. `kind` must agree with the addresses. */
aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                     aclrtMemcpyKind kind);

/* Queues a copy. A source in ordinary host memory is read during the call; device and pinned
 * sources are read when the copy runs. */
aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream);

/* As aclrtMemcpy, for `height` rows of `width` bytes that start a pitch of bytes apart. */
aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind);

/* As aclrtMemcpyAsync, for `height` rows of `width` bytes that start a pitch of bytes apart. */
aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream);

/* Sets `count` bytes, at most `maxCount`, of device or pinned memory to the low byte of `value`. */
aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count);

/* Queues an aclrtMemset. */
aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream);

/* Streams */

/* A device has at most 2,048 streams; past that, ACL_ERROR_RT_NO_STREAM_RESOURCE. */
aclError aclrtCreateStream(aclrtStream *stream);

/* As aclrtCreateStream. `priority` and `flag` are hints, which change nothing on a CPU. */
aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag);

/* Waits for the stream's work and destroys it. It must belong to this thread's context. */
aclError aclrtDestroyStream(aclrtStream stream);

/* As aclrtDestroyStream, but drops the work that has not started. */
aclError aclrtDestroyStreamForce(aclrtStream stream);

/* Waits for the work queued so far, and reports a fault in it once. */
aclError aclrtSynchronizeStream(aclrtStream stream);

/* As aclrtSynchronizeStream; ACL_ERROR_RT_STREAM_SYNC_TIMEOUT if the time runs out. */
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout);

/* Whether all queued work is done. It does not wait. A fault is reported, with `status` set, and
 * stays for the stream's own synchronise. */
aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status);

/* A hint. In either mode a fault stops exactly the work that needs its results. */
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode);

/* A number that no other live stream has. */
aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId);

/* Events */

/* An event may be used in any context, and lasts until it is destroyed or until aclFinalize. */
aclError aclrtCreateEvent(aclrtEvent *event);

/* As aclrtCreateEvent, with flags. */
aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag);

/* As aclrtCreateEvent, with flags. */
aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag);

/* Does not wait: queued records and waits still happen. */
aclError aclrtDestroyEvent(aclrtEvent event);

/* Makes the event stand for the work queued on `stream` so far, in place of any earlier record. */
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);

/* Queues a reset, after which the event is as if it had never been recorded. */
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);

/* Holds the stream's later work until the event's present record is complete. It holds neither the
 * caller nor, for an event never recorded, the stream. A fault before the record becomes this
 * stream's too. */
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);

/* Waits for the event's present record, if it has one. A fault before the record is reported, and
 * stays for the stream's own synchronise. */
aclError aclrtSynchronizeEvent(aclrtEvent event);

/* As aclrtSynchronizeEvent; ACL_ERROR_RT_EVENT_SYNC_TIMEOUT if the time runs out. */
aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout);

/* Whether the present record is complete. An event with no record is not ready. A fault
 * before a complete record is reported, with `status` set. */
aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status);

/* The older form of aclrtQueryEventStatus. */
aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status);

/* Whether every queued aclrtStreamWaitEvent on this event is over. */
aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status);

/* Milliseconds between two complete records. A fault before either is reported instead. */
aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent);

/* When the stream came to a complete record, in microseconds of the host's CLOCK_MONOTONIC. A fault
 * before the record is reported instead. */
aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestamp);

/* Host callbacks */

/* Names the thread that will run the stream's callbacks, by its pthread_self() or its kernel
 * thread id. A thread may serve many streams; a stream has one thread. */
aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream);

/* Ends the subscription without waiting. Callbacks already launched still go to the thread, but
 * once it leaves a blocking one untaken for 2 seconds, that and the rest are cancelled, which is
 * a fault of the stream. */
aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream);

/* Queues `fn(userData)` for the subscribed thread. With ACL_CALLBACK_BLOCK the stream's later work
 * waits until it has returned. */
aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                             aclrtStream stream);

/* As a blocking callback, but the stream's own thread runs it, so it needs no subscription. It may
 * not wait for queued work. */
aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtCallback fn, void *userData);

/* Runs one callback that is due on this thread, waiting for it if need be. Gives
 * ACL_ERROR_RT_REPORT_TIMEOUT if none came, and ACL_ERROR_RT_THREAD_SUBSCRIBE, after at most a
 * tenth of a second, if the thread has no subscription. If work before the callback failed, it
 * runs all the same, and then the fault is given. */
aclError aclrtProcessReport(int32_t timeout);

/* Values */

#define ACL_STREAM_WAIT_VALUE_EQ 1

/* Queues a write of `value` to the 8 aligned bytes of device memory at `devAddr`. `flag` is 0. */
aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream);

/* Makes the stream wait until those bytes hold `value`. The write may be queued after the wait, and
 * a graph can hold either. An event made with ACL_EVENT_EXTERNAL is such a value: a record sets it
 * to 1, a reset to 0, and streams wait for 1. */
aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include "acl/acl_rt_virtual_memory.h"

#endif
