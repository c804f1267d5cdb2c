/* Sizes at and past the stated limits, in a process that may have little memory. */
#include "../../runtime/c/harness.h"
#include "acl/acl_rt_virtual_memory.h"
#include "aclnn_add_custom.h"
#include "aclnnop/aclnn_sort.h"
#include "pyacl/pyacl.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { MIB = 1 << 20, CAP = 256 * MIB, MAX_QUEUED_TASKS = 1052672 };

static void cap_addresses(size_t bytes) {
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}));
}

static long peak_kib(void) {
    char text[4096] = "";
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(fread(text, 1, sizeof text - 1, status) > 0);
    fclose(status);
    return strtol(strstr(text, "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

static aclTensor *floats(void *data, const int64_t *dims, const int64_t *strides, int rank) {
    return aclCreateTensor(dims, rank, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, dims, rank, data);
}

static aclError double_it(aclTensor *x, aclrtStream stream) {
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclError status = aclnnAddCustomGetWorkspaceSize(x, x, x, &size, &executor);
    return status != ACL_SUCCESS ? status : aclnnAddCustom(NULL, size, executor, stream);
}

/* Large enough for the stream's thread and the pool. */
static void require_working(aclrtStream stream) {
    char *device = device_zeros(4 * MIB);
    aclTensor *x = floats(device, (int64_t[]){MIB}, NULL, 1);
    OK(aclrtMemcpy(device + 4 * MIB - 4, 4, &(float){1}, 4, H2D));
    OK(double_it(x, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(0x40, peek(device + 4 * MIB - 1));
    OK(aclDestroyTensor(x));
    OK(aclrtFree(device));
}

CASE(the_defaults_fit_a_small_cap) {
    cap_addresses(48 * MIB);
    require_working(start());
    size_t available = 0, total = 0;
    uint32_t threads = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    OK(pyaclGetThreadCount(&threads));
    IS(24 * MIB, total);
    IS(1, threads);
}

CASE(the_most_threads_and_devices_leave_room) {
    setenv("PYACL_NUM_THREADS", "1024", 1);
    setenv("PYACL_DEVICE_COUNT", "64", 1);
    setenv("PYACL_DEVICE_MEMORY", "1G", 1);
    cap_addresses(CAP);
    require_working(start());
    OK(aclFinalize());
}

CASE(one_thread_or_device_too_many) {
    cap_addresses(CAP);
    setenv("PYACL_NUM_THREADS", "1025", 1);
    IS(100000, aclInit(NULL));
    unsetenv("PYACL_NUM_THREADS");
    setenv("PYACL_DEVICE_COUNT", "65", 1);
    IS(100000, aclInit(NULL));
}

CASE(more_than_the_device_or_the_host_has) {
    setenv("PYACL_DEVICE_MEMORY", "8G", 1);
    cap_addresses(CAP);
    aclrtStream stream = start();
    aclrtPhysicalMemProp where = {.location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    void *memory = NULL;
    for (size_t size = CAP; size != 0; size <<= 1) {
        IS(207001, aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
        SAYS(size <= (size_t)8 << 30 ? "the host cannot supply" : "PYACL_DEVICE_MEMORY");
        IS(207001, aclrtMallocHost(&memory, size));
        IS(207001, aclrtMallocPhysical(&memory, size, &where, 0));
        IS(207001, aclrtReserveMemAddress(&memory, size, 0, NULL, 0));
    }
    CHECK(peak_kib() < 16 * 1024);
    require_working(stream);
}

CASE(a_rank_or_a_size_past_the_limit) {
    cap_addresses(CAP);
    aclrtStream stream = start();
    char *device = device_zeros(4);
    const int64_t ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, huge[] = {1LL << 40, 1LL << 40};
    OK(double_it(floats(device, ones, NULL, 8), stream));
    IS(161002, double_it(floats(device, ones, NULL, 9), stream));
    IS(161002, double_it(floats(device, huge, NULL, 1), stream));
    CHECK(floats(device, huge, NULL, 2) == NULL);
    CHECK(peak_kib() < 16 * 1024);
}

/* Planning takes nothing of what it asks for. */
CASE(a_workspace_past_the_device) {
    cap_addresses(CAP);
    start();
    aclTensor *x = floats(device_zeros(4), (int64_t[]){1LL << 40}, (int64_t[]){0}, 1);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    void *workspace = NULL;
    OK(aclnnSortGetWorkspaceSize(x, true, 0, false, pyaclCreatePendingTensor(ACL_FLOAT),
                                 pyaclCreatePendingTensor(ACL_INT64), &size, &executor));
    IS(207001, aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(peak_kib() < 16 * 1024);
}

CASE(one_stream_too_many) {
    cap_addresses(CAP);
    aclrtStream stream = start(), extra = NULL;
    for (int i = 1; i < 2048; i++) {
        new_stream();
    }
    IS(207008, aclrtCreateStream(&extra));
    require_working(stream);
}

static int queue_until_refused(aclrtStream stream, char *device, aclError refusal) {
    int queued = 0;
    aclError status;
    while ((status = aclrtMemsetAsync(device, 1, queued % 100, 1, stream)) == ACL_SUCCESS) {
        queued++;
    }
    IS(refusal, status);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    IS((queued - 1) % 100, peek(device));
    return queued;
}

CASE(a_held_stream_takes_a_million_tasks) {
    cap_addresses(2 * CAP);
    aclrtStream stream = start();
    char *device = device_zeros(1);
    hold(stream);
    IS(MAX_QUEUED_TASKS - 1, queue_until_refused(stream, device, 507002));
    CHECK(peak_kib() < 320 * 1024);
}

CASE(a_held_stream_meets_the_cap_first) {
    cap_addresses(CAP / 4);
    aclrtStream stream = start();
    char *device = device_zeros(1);
    hold(stream);
    CHECK(queue_until_refused(stream, device, 200000) > 10000);
}

/* The fills keep the stream behind the caller. */
CASE(copies_from_ordinary_memory_do_not_pile_up) {
    enum { BYTES = 32 * MIB };
    setenv("PYACL_NUM_THREADS", "1", 1);
    aclrtStream stream = start();
    char *device = device_zeros(BYTES), *host = calloc(1, BYTES);
    for (int i = 0; i < 200; i++) {
        OK(aclrtMemsetAsync(device, BYTES, 0, BYTES, stream));
    }
    for (int i = 1; i <= 20; i++) {
        host[0] = (char)i;
        OK(aclrtMemcpyAsync(device, BYTES, host, BYTES, H2D, stream));
    }
    OK(aclrtSynchronizeStream(stream));
    IS(20, peek(device));
    CHECK(peak_kib() < (256 + 3 * 32 + 16) * 1024);
    free(host);
}

CASE(a_hundred_thousand_allocations) {
    enum { LIVE = 100000 };
    static char *blocks[LIVE];
    cap_addresses(2 * CAP);
    aclrtStream stream = start();
    for (int i = 0; i < LIVE; i++) {
        blocks[i] = device_zeros(4);
        OK(aclrtMemsetAsync(blocks[i], 4, i % 100, 4, stream));
    }
    require_working(stream);
    for (int turn = 0; turn < LIVE; turn++) {
        int i = turn * 7919 % LIVE;
        IS(i % 100, peek(blocks[i] + 3));
        IS(107000, aclrtMemset(blocks[i], 5, 0, 5));
        OK(aclrtFree(blocks[i]));
    }
    size_t available = 0, total = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    IS(total, available);
}

/* Splits a reservation until the system refuses. */
static void use_up_mappings(void) {
    size_t page = (size_t)getpagesize(), pages = 1 << 22;
    char *area = mmap(NULL, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED);
    for (size_t i = 1; i < pages && mprotect(area + i * page, page, PROT_READ) == 0; i += 2) {
    }
}

CASE(checked_pinned_memory_opens_with_no_mappings_left) {
    OK(setenv("PYACL_CHECK_DIR", ".", 1));
    aclrtStream stream = start();
    char *device = device_zeros(MIB), *pinned = NULL;
    OK(aclrtMallocHost((void **)&pinned, MIB));
    pinned[0] = 1;
    OK(aclrtMemcpyAsync(pinned, MIB, device, MIB, D2H, stream));
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtMemcpyAsync(pinned, MIB, device, MIB, D2H, stream));
    use_up_mappings();
    OK(aclrtSynchronizeStream(stream));
    IS(0, pinned[0]);
}
