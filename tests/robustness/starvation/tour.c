/* One short program that reaches the allocations which the samples do not. */
#include "../../runtime/c/harness.h"
#include "acl/acl_rt_virtual_memory.h"
#include "aclnnop/aclnn_cat.h"

enum { GRANULE = 2 << 20, MEMBERS = 20 };

static aclTensor *bytes_at(void *data, int64_t count) {
    aclTensor *made = aclCreateTensor(&count, 1, ACL_INT8, NULL, 0, ACL_FORMAT_ND, &count, 1, data);
    CHECK(made != NULL);
    return made;
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

/* The fill is large enough for the pool's threads. */
static void events_and_callbacks(aclrtStream a, aclrtStream b) {
    char *device = device_zeros(GRANULE), host = 7;
    int calls = 0;
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), a));
    OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, a));
    OK(aclrtMemcpyAsync(device, 1, &host, 1, H2D, a));
    OK(aclrtRecordEvent(event, a));
    OK(aclrtStreamWaitEvent(b, event));
    OK(aclrtMemcpyAsync(device + 1, 1, device, 1, D2D, b));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(b));
    IS(1, calls);
    IS(7, peek(device + 1));
    OK(aclrtUnSubscribeReport((uint64_t)pthread_self(), a));
    OK(aclrtDestroyEvent(event));
    OK(aclrtFree(device));
}

static void a_graph_with_a_branch(aclrtStream a, aclrtStream b) {
    char *device = device_zeros(1);
    aclrtEvent event = NULL;
    aclmdlRI graph = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclmdlRICaptureBegin(a, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(aclrtRecordEvent(event, a));
    OK(aclrtStreamWaitEvent(b, event));
    OK(aclrtMemsetAsync(device, 1, 9, 1, b));
    OK(aclrtRecordEvent(event, b));
    OK(aclrtStreamWaitEvent(a, event));
    OK(aclmdlRICaptureEnd(a, &graph));
    OK(aclmdlRIExecuteAsync(graph, a));
    OK(aclrtSynchronizeStream(a));
    IS(9, peek(device));
    OK(aclmdlRIDestroy(graph));
    OK(aclrtDestroyEvent(event));
    OK(aclrtFree(device));
}

/* Joins bytes in reverse order, onto themselves. */
static void a_long_list_in_mapped_memory(aclrtStream stream) {
    aclrtPhysicalMemProp where = {.location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    aclrtDrvMemHandle physical = NULL;
    char *device = NULL, host[MEMBERS] = {[MEMBERS - 1] = 5};
    OK(aclrtReserveMemAddress((void **)&device, GRANULE, 0, NULL, 0));
    OK(aclrtMallocPhysical(&physical, GRANULE, &where, 0));
    OK(aclrtMapMem(device, GRANULE, 0, physical, 0));
    OK(aclrtMemcpy(device, MEMBERS, host, MEMBERS, H2D));
    const aclTensor *members[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = bytes_at(device + MEMBERS - 1 - i, 1);
    }
    aclTensorList *list = aclCreateTensorList(members, MEMBERS);
    aclTensor *out = bytes_at(device, MEMBERS);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnCatGetWorkspaceSize(list, 0, out, &size, &executor));
    char *workspace = device_zeros(size);
    OK(aclnnCat(workspace, size, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(5, peek(device));
    OK(aclrtFree(workspace));
    OK(aclDestroyTensorList(list));
    OK(aclDestroyTensor(out));
    OK(aclrtUnmapMem(device));
    OK(aclrtFreePhysical(physical));
    OK(aclrtReleaseMemAddress(device));
}

CASE(everything) {
    aclrtContext context = NULL;
    OK(aclInit(NULL));
    OK(aclrtCreateContext(&context, 0));
    aclrtStream a = new_stream(), b = new_stream();
    events_and_callbacks(a, b);
    a_graph_with_a_branch(a, b);
    a_long_list_in_mapped_memory(a);
    OK(aclrtDestroyStream(a));
    OK(aclrtDestroyStream(b));
    OK(aclrtDestroyContext(context));
    OK(aclFinalize());
}
