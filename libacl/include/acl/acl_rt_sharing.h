/* Sharing device memory and events with other processes. acl/acl_rt.h includes this.
 *
 * An export gives a key or a handle, which the program carries to the other process as it likes.
 * That must be a process of the same user, on the same host and in the same network namespace. It
 * can import for as long as the exporter keeps the memory or the event, and what it has imported
 * then lasts even if the exporter frees it or ends. */
#ifndef PYACL_ACL_RT_SHARING_H
#define PYACL_ACL_RT_SHARING_H

#include "acl/acl_rt_virtual_memory.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Without its flag, exported memory is only for the processes that the exporter lists. */
#define ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION 1
#define ACL_RT_VMM_EXPORT_FLAG_DISABLE_PID_VALIDATION 1

/* A hint. */
#define ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS 1

#define ACL_IPC_EVENT_HANDLE_SIZE 64

typedef struct aclrtIpcEventHandle {
    char reserved[ACL_IPC_EVENT_HANDLE_SIZE];
} aclrtIpcEventHandle;

/* This process's id, for an exporter's list. */
aclError aclrtDeviceGetBareTgid(int32_t *pid);

/* Memory from aclrtMalloc */

/* Exports `size` bytes at `devPtr`, and writes a string to `key`, which has room for `len` bytes;
 * 65 are enough. The first export of an allocation waits for running work. If the allocation is
 * under 2 MiB and in use, it waits for queued work too, and no graph may hold it. */
aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags);

/* In the exporter: adds to the processes that may import `key`. */
aclError aclrtIpcMemSetImportPid(const char *key, const int32_t *pid, size_t pidNum);

/* Gives the exported bytes an address on the current device, none of whose memory they take. A key
 * that is imported again gives the same address, and must be closed again. `flags` is a hint. */
aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags);

/* Undoes one import of `key`, without waiting. In the exporter it ends the key, as freeing does. */
aclError aclrtIpcMemClose(const char *key);

/* Physical memory */

/* Exports memory from aclrtMallocPhysical, mapped or not. The first export of `handle` waits for
 * running work. `handleType` is a hint. */
aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
                                         uint64_t flags, uint64_t *shareableHandle);

/* In the exporter: adds to the processes that may import `shareableHandle`. */
aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, const int32_t *pid,
                                         size_t pidNum);

/* Gives a handle for aclrtMapMem and aclrtFreePhysical, which takes none of the device's memory. */
aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
                                           aclrtDrvMemHandle *handle);

/* Events */

/* Exports an event that was created with ACL_EVENT_IPC, together with its present record. From
 * then on it cannot be reset, timed, or recorded in a capture. */
aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle);

/* Gives the exported event, for aclrtDestroyEvent to end. Its present record is the latest that any
 * process made. A wait for one whose process ends first gives ACL_ERROR_RT_INVALID_HANDLE. */
aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
