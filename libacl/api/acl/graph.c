/* Capturing and replaying graphs. */
#include "runtime/graph.h"
#include "acl/acl_graph.h"
#include "runtime/capture.h"
#include "runtime/entry.h"
#include "runtime/graph_print.h"
#include "runtime/replay.h"

static Status require_mode(aclmdlRICaptureMode mode) {
    if ((unsigned)mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "mode is %d; pass an aclmdlRICaptureMode, from 0 to %d", (int)mode,
                    ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    }
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
    ENTER_RUNTIME();
    TRY(require_mode(mode));
    return capture_begin(stream, mode);
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI) {
    ENTER_RUNTIME();
    REQUIRE(modelRI);
    return capture_end(stream, modelRI);
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                aclmdlRI *modelRI) {
    ENTER_RUNTIME();
    REQUIRE(status);
    aclmdlRI graph = NULL;
    TRY(capture_query(stream, &graph));
    *status = graph != NULL ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (modelRI != NULL) {
        *modelRI = graph;
    }
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode) {
    ENTER();
    REQUIRE(mode);
    TRY(require_mode(*mode));
    *mode = capture_exchange_mode(*mode);
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream) {
    ENTER_RUNTIME();
    return capture_begin_group(stream);
}

aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle) {
    ENTER_RUNTIME();
    REQUIRE(handle);
    return capture_end_group(stream, handle);
}

aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp handle) {
    ENTER_RUNTIME();
    return task_group_begin_update(stream, handle);
}

aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream) {
    ENTER_RUNTIME();
    return task_group_end_update(stream);
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char *path, uint32_t flags) {
    ENTER_RUNTIME();
    REQUIRE(path);
    (void)flags;
    return graph_print(modelRI, path);
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
    ENTER_RUNTIME();
    return graph_replay(modelRI, stream);
}

aclError aclmdlRIGetId(aclmdlRI modelRI, uint32_t *modelRIId) {
    ENTER_RUNTIME();
    REQUIRE(modelRIId);
    LOCK_RUNTIME();
    Graph *graph = NULL;
    TRY(graph_find(modelRI, &graph));
    *modelRIId = graph->id;
    return ACL_SUCCESS;
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
    ENTER_RUNTIME();
    return graph_destroy(modelRI);
}
