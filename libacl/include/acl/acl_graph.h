/* Graphs: work that is captured from streams once, and replayed many times. */
#ifndef PYACL_ACL_GRAPH_H
#define PYACL_ACL_GRAPH_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef void *aclmdlRI;

/* Some tasks of a graph, which can be replaced. It ends with its graph. */
typedef void *aclrtTaskGrp;

/* Whose blocking copies, blocking fills and device synchronises a capture refuses: every thread's,
 * those of the thread that began it, or nobody's. */
typedef enum aclmdlRICaptureMode {
    ACL_MODEL_RI_CAPTURE_MODE_GLOBAL = 0,
    ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1,
    ACL_MODEL_RI_CAPTURE_MODE_RELAXED = 2,
} aclmdlRICaptureMode;

/* A refused call leaves a capture as it was, so pyacl never answers INVALIDATED. */
typedef enum aclmdlRICaptureStatus {
    ACL_MODEL_RI_CAPTURE_STATUS_NONE = 0,
    ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE = 1,
    ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED = 2,
} aclmdlRICaptureStatus;

/* From now on the stream's operators, copies and fills are recorded, and not run. Another stream
 * joins the capture by waiting for an event that was recorded in it. */
aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);

/* Ends the capture that began on `stream`, and gives its graph. If `stream` has not waited for all
 * the work of the streams that joined, the capture ends with no graph. */
aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI);

/* Whether the stream is capturing, and into which graph (or null). `modelRI` may be null. */
aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                aclmdlRI *modelRI);

/* Swaps `*mode` with this thread's mode, which starts as GLOBAL. With THREAD_LOCAL only the
 * thread's own captures restrict it, and with RELAXED none does. */
aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode);

/* Queues the graph's work on any stream of its device, with the addresses of the capture. Fails,
 * and queues nothing, if any of that memory has been freed or is not mapped. */
aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream);

/* On a capturing stream, around the operators, copies and fills that make a task group. */
aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream);
aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle);

/* The operators, copies and fills that the stream gets between these two do not run, but replace
 * the group's. The change is in the stream's order, so a replay that is already queued sees it if
 * it waits for an external event that is recorded next. An update that is refused is over. */
aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp handle);
aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream);

/* Writes the graph's nodes to a file, in order, for a trace viewer. `flags` is a hint. */
aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char *path, uint32_t flags);

/* A number that tells the graph from the others of this process. */
aclError aclmdlRIGetId(aclmdlRI modelRI, uint32_t *modelRIId);

/* Does not wait. Replays that are already queued still run. */
aclError aclmdlRIDestroy(aclmdlRI modelRI);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
