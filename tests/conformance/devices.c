/* Initialising, devices and contexts. */
#include "conformance.h"

/* What it prints tells the report's reader which device this was. */
STREAM_CASE(the_device_describes_itself) {
    size_t available = 0, total = 0;
    const char *name = aclrtGetSocName();
    CHECK(name != NULL);
    printf("%s, %u visible\n", name, device_count());
    fflush(stdout);
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    CHECK(available > 0 && available <= total);
    OK(aclrtGetMemInfo(ACL_DDR_MEM, &available, &total));
}

STREAM_CASE(the_program_runs_on_the_host) {
    aclrtRunMode mode = ACL_DEVICE;
    OK(aclrtGetRunMode(&mode));
    IS(ACL_HOST, mode);
}

CASE(the_count_and_the_name_answer_before_init) {
    CHECK(device_count() > 0);
    CHECK(aclrtGetSocName() != NULL);
}

CASE(a_device_cannot_be_set_before_init) {
    IS(100001, aclrtSetDevice(0));
}

CASE(a_missing_configuration_file_is_refused) {
    IS(100003, aclInit("no such file.json"));
}

STREAM_CASE(a_second_init_leaves_the_runtime_usable) {
    IS(100002, aclInit(NULL));
    IS(0, peek(device_zeros(BYTES)));
}

CASE(a_second_finalize_is_refused) {
    OK(aclInit(NULL));
    OK(aclFinalize());
    IS(100037, aclFinalize());
}

CASE(visible_devices_must_ascend) {
    uint32_t count = 0;
    setenv("ASCEND_RT_VISIBLE_DEVICES", "1,0", 1);
    IS(207004, aclrtGetDeviceCount(&count));
}

STREAM_CASE(a_device_past_the_last_is_refused) {
    IS(107001, aclrtSetDevice((int32_t)device_count()));
}

STREAM_CASE(the_message_of_a_failure_outlasts_other_calls) {
    int32_t device = -1;
    CHECK(aclrtSetDevice((int32_t)device_count()) != 0);
    OK(aclrtGetDevice(&device));
    const char *message = aclGetRecentErrMsg();
    CHECK(message != NULL && *message != '\0');
}

static void *allocate(void *unused) {
    void *memory = NULL;
    IS(107002, aclrtMalloc(&memory, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    return unused;
}

STREAM_CASE(a_new_thread_cannot_allocate) {
    on_new_thread(allocate, NULL);
}

static void *adopt(void *context) {
    int32_t device = -1;
    IS(107002, aclrtGetDevice(&device));
    OK(aclrtSetCurrentContext(context));
    OK(aclrtGetDevice(&device));
    IS(0, device);
    return NULL;
}

static aclrtContext current_context(void) {
    aclrtContext context = NULL;
    OK(aclrtGetCurrentContext(&context));
    return context;
}

STREAM_CASE(a_new_thread_has_no_device_until_it_sets_a_context) {
    on_new_thread(adopt, current_context());
}

static void *join(void *context) {
    OK(aclrtSetDevice(0));
    CHECK(current_context() == context);
    return NULL;
}

STREAM_CASE(threads_share_the_default_context) {
    on_new_thread(join, current_context());
}

STREAM_CASE(reset_is_counted) {
    aclrtContext context = current_context();
    OK(aclrtSetDevice(0));
    OK(aclrtResetDevice(0));
    CHECK(current_context() == context);
}

STREAM_CASE(a_new_context_is_current_and_refuses_other_streams) {
    aclrtContext first = current_context(), second = NULL;
    OK(aclrtCreateContext(&second, 0));
    CHECK(second != first && current_context() == second);
    char *memory = device_zeros(BYTES);
    IS(107003, aclrtMemsetAsync(memory, BYTES, 3, BYTES, stream));
    OK(aclrtFree(memory));
    OK(aclrtDestroyContext(second));
    OK(aclrtSetCurrentContext(first));
}

STREAM_CASE(a_stream_cannot_be_destroyed_from_another_device) {
    if (device_count() < 2) {
        skip("needs two devices");
    }
    OK(aclrtSetDevice(1));
    IS(107003, aclrtDestroyStream(stream));
    OK(aclrtResetDevice(1));
    OK(aclrtSetDevice(0));
}
