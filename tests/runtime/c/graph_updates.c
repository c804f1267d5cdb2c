/* Task groups, their updates, external events, and callbacks in graphs. */
#include "harness.h"

#include "pyacl/pyacl.h"

enum { BAD = 107000, NO_THREAD = 107015, STALE = 107017, CAPTURING = 107027, TIMED_OUT = 507046 };
enum { LAYERS = 30, STEPS = 20 };

static aclrtEvent external(void) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_EXTERNAL));
    return event;
}

static void begin(aclrtStream stream) {
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
}

static aclmdlRI finish(aclrtStream stream) {
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
}

static aclrtTaskGrp filling(char *x, int byte, aclrtStream stream) {
    aclrtTaskGrp group = NULL;
    OK(aclmdlRICaptureTaskGrpBegin(stream) || aclrtMemsetAsync(x, 1, byte, 1, stream));
    OK(aclmdlRICaptureTaskGrpEnd(stream, &group));
    return group;
}

static void update(aclrtTaskGrp group, char *x, int byte, aclrtStream stream) {
    OK(aclmdlRICaptureTaskUpdateBegin(stream, group) || aclrtMemsetAsync(x, 1, byte, 1, stream));
    OK(aclmdlRICaptureTaskUpdateEnd(stream));
}

/* Each layer waits for its event and resets it, and then fills its byte of `x`. */
typedef struct Model {
    aclrtStream main, updates;
    aclmdlRI graph;
    aclrtEvent events[LAYERS];
    aclrtTaskGrp groups[LAYERS];
    char *x, *history;
} Model;

static Model model(void) {
    Model m = {.main = start()};
    m.updates = new_stream();
    m.x = device_zeros(LAYERS);
    m.history = device_zeros((size_t)STEPS * LAYERS);
    begin(m.main);
    for (int i = 0; i < LAYERS; i++) {
        m.events[i] = external();
        OK(aclrtStreamWaitEvent(m.main, m.events[i]) || aclrtResetEvent(m.events[i], m.main));
        m.groups[i] = filling(m.x + i, 127, m.main);
    }
    m.graph = finish(m.main);
    return m;
}

static void replay_step(const Model *m, size_t step, aclrtStream stream) {
    OK(aclmdlRIExecuteAsync(m->graph, stream));
    OK(aclrtMemcpyAsync(m->history + step * LAYERS, LAYERS, m->x, LAYERS, D2D, stream));
}

static void update_step(const Model *m, size_t step) {
    for (int i = 0; i < LAYERS; i++) {
        update(m->groups[i], m->x + i, (int)step + i + 1, m->updates);
        OK(aclrtRecordEvent(m->events[i], m->updates));
    }
}

static void each_step_had_its_own_update(const Model *m) {
    OK(aclrtSynchronizeDevice());
    for (int i = 0; i < STEPS * LAYERS; i++) {
        IS(i / LAYERS + i % LAYERS + 1, peek(m->history + i));
    }
}

/* The host never waits, and queues each replay `lead` steps before its update, or just after. */
static void run_ahead(const Model *m, size_t lead) {
    for (size_t step = 0; step < STEPS + lead; step++) {
        if (lead == 0) {
            update_step(m, step);
        }
        if (step < STEPS) {
            replay_step(m, step, m->main);
        }
        if (lead > 0 && step + 1 >= lead && step + 1 - lead < STEPS) {
            update_step(m, step + 1 - lead);
        }
    }
}

static void in_every_order(void (*before)(const Model *m), void (*after)(void)) {
    Model m = model();
    for (size_t lead = 0; lead < 4; lead++) {
        OK(aclrtMemset(m.history, (size_t)STEPS * LAYERS, 0, (size_t)STEPS * LAYERS));
        if (before != NULL) {
            before(&m);
        }
        run_ahead(&m, lead);
        if (after != NULL) {
            after();
        }
        each_step_had_its_own_update(&m);
    }
    OK(aclFinalize());
}

static void hold_again(aclrtStream stream) {
    aclrtUnSubscribeReport((uint64_t)pthread_self(), stream);
    hold(stream);
}

static void hold_replays(const Model *m) {
    hold_again(m->main);
}

static void hold_updates(const Model *m) {
    hold_again(m->updates);
}

static void let_go(void) {
    OK(aclrtProcessReport(-1));
}

CASE(each_replay_runs_its_own_update) {
    in_every_order(NULL, NULL);
}

CASE(each_replay_runs_its_own_update_if_all_records_come_before_the_first_reset) {
    in_every_order(hold_replays, let_go);
}

CASE(each_replay_runs_its_own_update_if_the_updates_are_late) {
    in_every_order(hold_updates, let_go);
}

CASE(replays_on_two_streams_take_the_updates_in_turn) {
    Model m = model();
    aclrtStream other = new_stream();
    hold(m.main);
    OK(aclmdlRIExecuteAsync(m.graph, m.main) || aclmdlRIExecuteAsync(m.graph, other));
    update_step(&m, 0);
    let_go();
    OK(aclrtSynchronizeStream(m.main));
    IS(LAYERS, peek(m.x + LAYERS - 1));
    update_step(&m, 1);
    OK(aclrtSynchronizeStream(other));
    IS(LAYERS + 1, peek(m.x + LAYERS - 1));
}

CASE(an_update_is_in_its_streams_order) {
    Model m = model();
    aclrtEvent done = NULL;
    replay_step(&m, 0, m.main);
    aclrtStream later = new_stream();
    OK(aclrtCreateEvent(&done) || aclrtRecordEvent(done, m.main));
    OK(aclrtStreamWaitEvent(later, done));
    Model next = m;
    next.updates = later;
    update_step(&next, 1); /* called first, but behind the replay's end */
    update_step(&m, 0);
    for (size_t step = 1; step < STEPS; step++) {
        replay_step(&m, step, m.main);
        update_step(&m, step + 1);
    }
    each_step_had_its_own_update(&m);
}

CASE(the_latest_update_lasts_and_outlives_the_graph) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(2), *gone = device_zeros(1);
    begin(a);
    aclrtTaskGrp group = filling(gone, 1, a);
    aclmdlRI graph = finish(a);
    OK(aclrtFree(gone) || aclmdlRIExecuteAsync(graph, a));
    IS(BAD, aclrtSynchronizeStream(a));
    SAYS("was freed since");
    update(group, x, 2, b);
    update(group, x + 1, 3, b);
    OK(aclrtSynchronizeStream(b));
    IS(0, peek(x) | peek(x + 1));
    hold(a);
    OK(aclmdlRIExecuteAsync(graph, a));
    update(group, x, 4, b);
    OK(aclmdlRIDestroy(graph));
    let_go();
    OK(aclrtSynchronizeStream(a));
    CHECK(peek(x) == 0 && peek(x + 1) == 3);
}

CASE(a_stream_waits_for_what_a_graph_records_half_way) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(3);
    aclrtEvent out = external(), back = external();
    begin(a);
    OK(aclrtMemsetAsync(x, 1, 5, 1, a) || aclrtRecordEvent(out, a));
    OK(aclrtStreamWaitEvent(a, back) || aclrtResetEvent(back, a));
    OK(aclrtMemcpyAsync(x + 2, 1, x + 1, 1, D2D, a));
    aclmdlRI graph = finish(a);
    IS(CAPTURING, aclrtSynchronizeEvent(out));
    for (int round = 0; round < 2; round++) {
        OK(aclrtMemset(x, 3, 0, 3) || aclrtStreamWaitEvent(b, out) || aclrtResetEvent(out, b));
        OK(aclrtMemcpyAsync(x + 1, 1, x, 1, D2D, b) || aclrtRecordEvent(back, b));
        IS(TIMED_OUT, aclrtSynchronizeStreamWithTimeout(b, 5));
        OK(aclmdlRIExecuteAsync(graph, a) || aclrtSynchronizeStream(a));
        IS(5, peek(x + 2));
    }
}

CASE(a_wait_for_a_value_ends_at_that_value_whoever_writes_it) {
    aclrtStream a = start(), b = new_stream();
    char *word = device_zeros(16);
    OK(aclrtValueWait(word, 0, ACL_STREAM_WAIT_VALUE_EQ, a) || aclrtSynchronizeStream(a));
    OK(aclrtValueWait(word, 7, ACL_STREAM_WAIT_VALUE_EQ, a) || aclrtValueWrite(word, 6, 0, b));
    IS(TIMED_OUT, aclrtSynchronizeStreamWithTimeout(a, 5));
    OK(aclrtValueWrite(word, 7, 0, b) || aclrtSynchronizeStream(a));
    IS(7, peek(word));
    OK(aclrtValueWait(word, 9, ACL_STREAM_WAIT_VALUE_EQ, a) || aclrtMemset(word, 1, 9, 1));
    OK(aclrtSynchronizeStream(a));
    IS(BAD, aclrtValueWrite(word + 4, 1, 0, a));
    SAYS("multiple of 8");
}

CASE(a_fault_travels_with_an_external_event) {
    Model m = model();
    aclrtStream third = new_stream();
    char *gone = device_zeros(1);
    begin(third);
    filling(gone, 1, third);
    aclmdlRI faulty = finish(third);
    replay_step(&m, 0, m.main);
    OK(aclrtFree(gone) || aclmdlRIExecuteAsync(faulty, m.updates));
    update_step(&m, 0);
    IS(BAD, aclrtSynchronizeStream(m.main));
}

static bool interrupt(void *unused) {
    (void)unused;
    return true;
}

CASE(a_wait_that_nobody_answers_can_be_interrupted_or_dropped) {
    Model m = model();
    replay_step(&m, 0, m.main);
    pyaclSetInterruptCheck(interrupt, NULL);
    IS(TIMED_OUT, aclrtSynchronizeStream(m.main));
    pyaclSetInterruptCheck(NULL, NULL);
    OK(aclmdlRIDestroy(m.graph) || aclrtDestroyStreamForce(m.main));
    IS(0, peek(m.x));
    OK(aclFinalize());
}

CASE(a_wait_that_nobody_answers_does_not_hang_the_end) {
    Model m = model();
    replay_step(&m, 0, m.main);
    IS(STALE, aclFinalize());
    SAYS("record the event once for each wait");
}

CASE(misuse_is_refused) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(1);
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = NULL;
    IS(BAD, aclmdlRICaptureTaskGrpBegin(a));
    begin(a);
    IS(BAD, aclmdlRICaptureTaskGrpEnd(a, &group));
    group = filling(x, 1, a);
    OK(aclmdlRICaptureTaskGrpBegin(a));
    IS(CAPTURING, aclmdlRICaptureTaskGrpBegin(a));
    IS(CAPTURING, aclrtRecordEvent(external(), a));
    IS(BAD, aclmdlRICaptureTaskUpdateEnd(a));
    IS(BAD, aclmdlRICaptureEnd(a, &graph));
    SAYS("aclmdlRICaptureTaskGrpEnd");
    IS(STALE, aclmdlRICaptureTaskUpdateBegin(b, group));

    begin(a);
    group = filling(x, 1, a);
    IS(CAPTURING, aclmdlRICaptureTaskUpdateBegin(a, group));
    graph = finish(a);
    OK(aclmdlRICaptureTaskUpdateBegin(b, group));
    IS(CAPTURING, aclmdlRICaptureTaskUpdateBegin(b, group));
    IS(CAPTURING, aclmdlRIExecuteAsync(graph, b));
    IS(CAPTURING, aclmdlRICaptureBegin(b, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    IS(BAD, aclmdlRICaptureTaskUpdateEnd(a));
    IS(BAD, aclmdlRICaptureTaskUpdateEnd(b));
    SAYS("nothing was launched");
    OK(aclmdlRIExecuteAsync(graph, b) || aclrtSynchronizeStream(b));
    IS(1, peek(x));

    OK(aclrtSetDevice(1));
    IS(107003, aclmdlRICaptureTaskUpdateBegin(NULL, group));
    OK(aclrtSetDevice(0) || aclmdlRICaptureTaskUpdateBegin(a, group));
    OK(aclrtMemsetAsync(x, 1, 2, 1, a) || aclrtDestroyStream(a));
    OK(aclmdlRICaptureTaskUpdateBegin(b, group) || aclrtMemsetAsync(x, 1, 2, 1, b));
    OK(aclmdlRIDestroy(graph));
    IS(STALE, aclmdlRICaptureTaskUpdateEnd(b));
    OK(aclrtSynchronizeStream(b));
    IS(1, peek(x));
    OK(aclFinalize());
}

static void count(void *pinned) {
    ++*(char *)pinned;
}

CASE(each_replay_runs_the_captured_callbacks_in_their_place) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(1), *host = NULL;
    OK(aclrtMallocHost((void **)&host, 1));
    *host = 0;
    begin(a);
    IS(NO_THREAD, aclrtLaunchCallback(count, host, ACL_CALLBACK_BLOCK, a));
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), a));
    OK(aclrtLaunchCallback(count, host, ACL_CALLBACK_BLOCK, a));
    OK(aclrtLaunchHostFunc(a, count, host) || aclrtMemcpyAsync(x, 1, host, 1, H2D, a));
    aclmdlRI graph = finish(a);
    for (int round = 1; round <= 2; round++) {
        OK(aclmdlRIExecuteAsync(graph, round == 1 ? a : b));
        IS(BAD, aclrtSynchronizeStream(round == 1 ? a : b)); /* it waits for this thread */
        OK(aclrtProcessReport(-1) || aclrtSynchronizeDevice());
        IS(2 * round, peek(x));
    }
    OK(aclmdlRIExecuteAsync(graph, b) || aclrtDestroyStreamForce(b) || aclrtProcessReport(-1));
    OK(aclrtUnSubscribeReport((uint64_t)pthread_self(), a));
    IS(NO_THREAD, aclmdlRIExecuteAsync(graph, a));
    OK(aclFinalize());
}
