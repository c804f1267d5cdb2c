#include "runtime/external_event.h"

#include "runtime/capture.h"

enum { SHUT, OPEN };

Status external_start(External *external) {
    return gate_create(&external->gate);
}

void external_end(External *external) {
    if (external->gate != NULL) {
        object_release((Object *)external->gate);
    }
}

Status external_submit(External *external, Stream *stream, ExternalCall what) {
    GateCall *call = NULL;
    bool is_wait = what == EXTERNAL_WAIT, is_captured = stream->capture != NULL;
    TRY(gate_call_on_event(external->gate, is_wait, what == EXTERNAL_RESET ? SHUT : OPEN, &call));
    Status status = is_captured ? capture_gate(stream, call) : gate_push(call, stream);
    if (status == ACL_SUCCESS && is_captured && !is_wait) {
        external->is_in_graph = true;
    }
    object_release(&call->object);
    return status;
}

Status external_require_outside_graph(const External *external, const char *argument,
                                      aclrtEvent handle) {
    if (external->is_in_graph) {
        return FAIL(
            ACL_ERROR_RT_STREAM_CAPTURING,
            "%s (%p) is an external event that a graph records or resets, so it only orders "
            "streams; make a stream wait for it, and ask about that stream",
            argument, handle);
    }
    return ACL_SUCCESS;
}
