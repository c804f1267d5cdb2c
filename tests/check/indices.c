/* Operators whose indices are known only when they run: in graphs, and behind work that blocks. */
#include "cases.h"

#include "aclnnop/aclnn_index_copy.h"

#include <pthread.h>

/* A table of `rows` vectors. */
static aclTensor *table(void *data, int64_t rows) {
    int64_t dims[] = {rows, COUNT}, strides[] = {COUNT, 1};
    return aclCreateTensor(dims, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, dims, 2, data);
}

/* Puts the vector at `from` into the row that the device's `index` names. */
static void put_row(void *rows, int64_t count, void *index, void *from, aclrtStream stream) {
    int64_t one = 1;
    aclTensor *self = table(rows, count), *source = table(from, 1);
    aclTensor *row = aclCreateTensor(&one, 1, ACL_INT64, &one, 0, ACL_FORMAT_ND, &one, 1, index);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnInplaceIndexCopyGetWorkspaceSize(self, 0, row, source, &size, &executor));
    OK(aclnnInplaceIndexCopy(NULL, size, executor, stream));
    OK(aclDestroyTensor(self) || aclDestroyTensor(source) || aclDestroyTensor(row));
}

static void set_index(void *index, int64_t value, aclrtStream stream) {
    OK(aclrtMemcpyAsync(index, sizeof value, &value, sizeof value, H2D, stream));
}

static void use_row(char *rows, int64_t row, void *result, aclrtStream stream) {
    OK(negate(vector(rows + row * BYTES), vector(result), NULL, stream));
}

static aclmdlRI putting(void *rows, Scene s, aclrtEvent gate) {
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureBegin(s.a, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(gate != NULL && (aclrtStreamWaitEvent(s.a, gate) || aclrtResetEvent(gate, s.a)));
    put_row(rows, 4, s.x, s.y, s.a);
    OK(aclmdlRICaptureEnd(s.a, &graph));
    return graph;
}

CASE(each_replay_writes_the_row_that_it_names) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *rows = device_memory(4 * (size_t)BYTES);
    aclmdlRI graph = putting(rows, s, NULL);
    for (int row = 0; row < 3; row++) {
        set_index(s.x, BUG && row == 1 ? 3 : row, s.a);
        OK(aclmdlRIExecuteAsync(graph, s.a));
    }
    for (int row = 0; row < 3; row++) {
        use_row(rows, row, s.y, s.a);
    }
    OK(aclrtSynchronizeStream(s.a) || aclmdlRIDestroy(graph) || aclrtFree(rows));
    end(s);
}

CASE(the_index_comes_after_the_replay_is_queued) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *rows = device_memory(4 * (size_t)BYTES);
    aclrtEvent gate = NULL;
    OK(aclrtCreateEventWithFlag(&gate, ACL_EVENT_EXTERNAL));
    aclmdlRI graph = putting(rows, s, gate);
    OK(aclmdlRIExecuteAsync(graph, s.a));
    use_row(rows, 2, s.y, s.a);
    set_index(s.x, 2 + BUG, s.b);
    OK(aclrtRecordEvent(gate, s.b) || aclrtSynchronizeStream(s.a));
    OK(aclmdlRIDestroy(graph) || aclrtDestroyEvent(gate) || aclrtFree(rows));
    end(s);
}

/* Other work comes and goes meanwhile, with its memory. */
CASE(a_scatter_behind_a_callback_meets_another_streams_row) {
    FINDS("stream-race 1, uninitialized-read 1");
    Scene s = begin();
    char *rows = device_zeros(4 * (size_t)BYTES), *brief = device_memory(BYTES);
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), s.a));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, s.a));
    set_index(s.x, 1, s.a);
    put_row(rows, 4, s.x, s.y, s.a);
    use_row(BUG ? brief : rows, 0, brief, s.b);
    use_row(rows, BUG ? 1 : 2, brief, s.b);
    OK(aclrtSynchronizeStream(s.b) || aclrtFree(brief));
    OK(aclrtProcessReport(-1) || aclrtSynchronizeStream(s.a) || aclrtFree(rows));
    end(s);
}

/* Far more of them than are kept in a list. */
CASE(the_host_copies_a_row_that_an_early_scatter_wrote) {
    FINDS("missing-sync 1");
    enum { ROWS = 300 };
    Scene s = begin();
    char *rows = device_zeros((size_t)ROWS * BYTES);
    for (int row = 1; row < ROWS; row++) {
        set_index(s.x, row, s.a);
        put_row(rows, ROWS, s.x, s.y, s.a);
    }
    peek(rows + (BUG ? BYTES : 0));
    OK(aclrtSynchronizeStream(s.a) || aclrtFree(rows));
    end(s);
}

CASE(a_scatter_that_faults_holds_back_no_finding) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *rows = device_memory(4 * (size_t)BYTES), *other = device_memory(BYTES);
    set_index(s.x, 4, s.a);
    put_row(rows, 4, s.x, s.y, s.a);
    use_row(BUG ? other : s.y, 0, other, s.b);
    IS(true, aclrtSynchronizeStream(s.a) != ACL_SUCCESS);
    OK(aclrtSynchronizeStream(s.b) || aclrtFree(rows) || aclrtFree(other));
    end(s);
}
