/* Work that is captured in a graph, and replayed. */
#include "cases.h"

static void begin_capture(aclrtStream stream) {
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static aclmdlRI end_capture(aclrtStream stream) {
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
}

static aclmdlRI negating(void *x, void *y, aclrtStream stream) {
    begin_capture(stream);
    OK(negate(vector(x), vector(y), NULL, stream));
    return end_capture(stream);
}

CASE(a_replay_races_with_another_stream) {
    FINDS("stream-race 1");
    Scene s = begin();
    begin_capture(s.a);
    OK(aclrtMemcpyAsync(s.y, 8, s.x, 8, D2D, s.a)); /* here */
    aclmdlRI graph = end_capture(s.a);
    OK(aclrtMemsetAsync(s.x, 8, 0, 8, s.a)); /* here */
    wait_unless_buggy(s.a);
    OK(aclmdlRIExecuteAsync(graph, s.b) || aclmdlRIDestroy(graph));
    end(s);
}

CASE(the_host_reads_what_a_replay_writes) {
    FINDS("missing-sync 1");
    Scene s = begin();
    aclmdlRI graph = negating(s.x, s.y, s.a);
    peek(s.y);
    OK(aclmdlRIExecuteAsync(graph, s.a) || aclmdlRIDestroy(graph));
    wait_unless_buggy(s.a);
    peek(s.y);
    end(s);
}

CASE(inputs_need_values_at_replay_and_not_at_capture) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *input = device_memory(BYTES);
    aclmdlRI graph = negating(input, s.y, s.a);
    OK(aclrtMemset(input, BYTES, 0, BYTES - BUG));
    OK(aclmdlRIExecuteAsync(graph, s.a) || aclrtSynchronizeStream(s.a));
    OK(aclmdlRIDestroy(graph) || aclrtFree(input));
    end(s);
}

CASE(outputs_get_values_at_replay_and_not_at_capture) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *output = device_memory(BYTES);
    aclmdlRI graph = negating(s.x, output, s.a);
    OK(BUG ? 0 : aclmdlRIExecuteAsync(graph, s.a));
    OK(negate(vector(output), vector(s.y), NULL, s.a) || aclrtSynchronizeStream(s.a));
    OK(aclmdlRIDestroy(graph) || aclrtFree(output));
    end(s);
}

CASE(branches_of_a_graph_race) {
    FINDS("stream-race 2");
    Scene s = begin();
    begin_capture(s.a);
    OK(aclrtMemsetAsync(s.x, 16, 0, 16, s.a));
    order(s.a, s.b);
    OK(aclrtMemsetAsync(s.x, 8, 0, 8, s.a));
    OK(aclrtMemsetAsync(s.x + 8 - BUG, 8, 0, 8, s.b));
    order(s.b, s.a);
    aclmdlRI graph = end_capture(s.a);
    OK(aclmdlRIExecuteAsync(graph, s.b) || aclmdlRIExecuteAsync(graph, s.b));
    OK(aclrtSynchronizeStream(s.b) || aclmdlRIDestroy(graph));
    peek(s.x + 9);
    end(s);
}

CASE(a_replay_uses_freed_memory) {
    FINDS("use-after-free 1");
    Scene s = begin();
    char *input = device_zeros(BYTES);
    aclmdlRI graph = negating(BUG ? input : s.x, s.y, s.a);
    OK(aclrtFree(input));
    IS(BUG ? 107000 : 0, aclmdlRIExecuteAsync(graph, s.a));
    OK(aclmdlRIDestroy(graph));
    end(s);
}

CASE(a_pools_block_is_judged_at_capture) {
    FINDS("use-after-free 1");
    Scene s = begin();
    OK(pyaclMarkPoolBlock(s.y, BYTES, !BUG));
    aclmdlRI graph = negating(s.x, s.y, s.a);
    OK(pyaclMarkPoolBlock(s.y, BYTES, false));
    OK(aclmdlRIExecuteAsync(graph, s.a) || aclmdlRIDestroy(graph));
    end(s);
}

CASE(a_graph_is_never_destroyed) {
    FINDS("leak 1");
    Scene s = begin();
    aclmdlRI graph = negating(s.x, s.y, s.a);
    OK(BUG ? 0 : aclmdlRIDestroy(graph));
    end(s);
}

static aclrtEvent external(void) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_EXTERNAL));
    return event;
}

/* A graph on `a` with one group, from x to y, which waits for `event` unless that is null. */
static aclmdlRI updatable(Scene s, aclrtEvent event, aclrtTaskGrp *group) {
    begin_capture(s.a);
    OK(event != NULL && (aclrtStreamWaitEvent(s.a, event) || aclrtResetEvent(event, s.a)));
    OK(aclmdlRICaptureTaskGrpBegin(s.a) || negate(vector(s.x), vector(s.y), NULL, s.a));
    OK(aclmdlRICaptureTaskGrpEnd(s.a, group));
    return end_capture(s.a);
}

static void update(aclrtTaskGrp group, void *x, void *y, aclrtStream stream) {
    OK(aclmdlRICaptureTaskUpdateBegin(stream, group) || negate(vector(x), vector(y), NULL, stream));
    OK(aclmdlRICaptureTaskUpdateEnd(stream));
}

CASE(a_graph_does_not_wait_for_its_update) {
    FINDS("stream-race 1");
    Scene s = begin();
    aclrtEvent event = external();
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = updatable(s, BUG ? NULL : event, &group);
    OK(aclmdlRIExecuteAsync(graph, s.a));
    update(group, s.x, s.y, s.b);
    OK(aclrtRecordEvent(event, s.b) || aclmdlRIDestroy(graph) || aclrtDestroyEvent(event));
    end(s);
}

CASE(an_update_is_not_recorded) {
    FINDS("missing-sync 1");
    Scene s = begin();
    aclrtEvent event = external();
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = updatable(s, event, &group);
    aclrtStream stream = new_stream();
    OK(aclmdlRIExecuteAsync(graph, stream));
    update(group, s.x, s.y, s.b);
    OK(BUG ? aclrtSynchronizeStream(s.b) : aclrtRecordEvent(event, s.b));
    OK(aclrtDestroyStreamForce(stream) || aclmdlRIDestroy(graph) || aclrtDestroyEvent(event));
    end(s);
}

CASE(a_queued_replay_is_judged_by_the_update_that_it_runs) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *input = device_memory(BYTES), *output = device_memory(BYTES);
    aclrtEvent event = external();
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = updatable(s, event, &group);
    OK(aclmdlRIExecuteAsync(graph, s.a));
    OK(negate(vector(output), vector(s.y), NULL, s.a));
    OK(aclrtMemsetAsync(input, BYTES, 0, BYTES - BUG, s.b));
    update(group, input, output, s.b);
    OK(aclrtRecordEvent(event, s.b) || aclrtSynchronizeStream(s.a));
    OK(aclrtFree(input) || aclrtFree(output) || aclmdlRIDestroy(graph) || aclrtDestroyEvent(event));
    end(s);
}

CASE(work_behind_a_wait_that_is_answered_later_follows_the_record) {
    FINDS("stream-race 1");
    Scene s = begin();
    aclrtEvent event = external();
    aclrtStream third = new_stream();
    OK(aclrtStreamWaitEvent(s.a, event));
    order(s.a, third);
    OK(aclrtMemcpyAsync(s.y, 8, s.x, 8, D2D, third)); /* here */
    OK(BUG ? aclrtRecordEvent(event, s.b) : 0);
    OK(aclrtMemsetAsync(s.x, 8, 0, 8, s.b)); /* here */
    OK(BUG ? 0 : aclrtRecordEvent(event, s.b));
    OK(aclrtDestroyStream(third) || aclrtDestroyEvent(event));
    end(s);
}

static void touch(void *pinned) {
    load(pinned);
}

CASE(a_captured_callback_follows_the_work_before_it) {
    FINDS("missing-sync 1");
    Scene s = begin();
    begin_capture(s.a);
    OK(aclrtMemcpyAsync(s.host, 8, s.x, 8, D2H, s.a));
    OK(BUG ? 0 : aclrtLaunchHostFunc(s.a, touch, s.host));
    aclmdlRI graph = end_capture(s.a);
    OK(aclmdlRIExecuteAsync(graph, s.a) || aclmdlRIDestroy(graph));
    if (BUG) {
        touch(s.host);
    }
    end(s);
}
