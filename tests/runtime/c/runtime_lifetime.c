/* Initialising, contexts, settings, and the life of the process. */
#include "harness.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

CASE(another_devices_stream_takes_waits_but_no_work) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    aclrtStream stream = start();
    OK(aclrtSetDevice(1));
    IS(107003, aclrtMemsetAsync(device_zeros(1), 1, 0, 1, stream));
    OK(aclrtSynchronizeStream(stream));
}

CASE(init_and_finalize_repeat) {
    IS(100001, aclrtSetDevice(0));
    IS(100003, aclInit("/"));
    for (int round = 0; round < 1000; round++) {
        aclrtStream stream = start();
        IS(100002, aclInit(NULL));
        char *memory = device_zeros(64);
        hold(stream);
        OK(aclrtProcessReport(-1));
        OK(aclFinalize());
        IS(100001, aclrtFree(memory));
        IS(100001, aclrtDestroyStream(stream));
        IS(100037, aclFinalize());
    }
}

CASE(the_last_reset_destroys_the_context) {
    aclrtStream stream = start();
    char *memory = device_zeros(8);
    OK(aclrtSetDevice(0));
    OK(aclrtResetDevice(0));
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtResetDevice(0));
    IS(107017, aclrtSynchronizeStream(stream));
    IS(107002, aclrtSynchronizeDevice());
    IS(107000, aclrtFree(memory));
}

CASE(explicit_context) {
    start();
    aclrtStream default_stream;
    aclrtContext first, second;
    OK(aclrtGetCurrentContext(&first));
    OK(aclrtCreateContext(&second, 0));
    aclrtStream inner = new_stream();
    char *memory = device_zeros(1);
    OK(aclrtMemsetAsync(memory, 1, 3, 1, inner));
    OK(aclrtCtxGetCurrentDefaultStream(&default_stream));
    IS(107000, aclrtDestroyStream(default_stream));
    IS(107000, aclrtDestroyContext(first));
    OK(aclrtDestroyContext(second));
    IS(107017, aclrtSynchronizeStream(inner));
    IS(107017, aclrtSetCurrentContext(second));
    OK(aclrtSetCurrentContext(first));
    IS(3, peek(memory));
}

static int count_library_threads(void) {
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        char path[512], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(path, "r");
        if (file != NULL) {
            count += fgets(name, sizeof name, file) != NULL && strncmp(name, "pyacl-", 6) == 0;
            fclose(file);
        }
    }
    closedir(threads);
    return count;
}

CASE(finalize_ends_every_thread) {
    aclrtStream stream = start();
    OK(aclrtMemsetAsync(device_zeros(8 << 20), 8 << 20, 1, 8 << 20, stream));
    CHECK(count_library_threads() > 0);
    OK(aclFinalize());
    /* A joined thread stays listed for a moment. */
    for (int tries = 0; tries < 500 && count_library_threads() > 0; tries++) {
        usleep(10000);
    }
    IS(0, count_library_threads());
}

static void child_init_gives(aclError wanted) {
    pid_t child = fork();
    if (child == 0) {
        IS(wanted, aclInit(NULL));
        IS(wanted, aclrtSetDevice(0));
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    IS(0, status);
}

CASE(fork_with_work_queued) {
    child_init_gives(0);
    aclrtStream stream = start();
    hold(stream);
    child_init_gives(107002);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    OK(aclFinalize());
    child_init_gives(0);
}

CASE(exit_with_work_queued) {
    aclrtStream stream = start();
    hold(stream);
    OK(aclrtMemsetAsync(device_zeros(8), 8, 1, 8, stream));
}

CASE(idle_runtime_sleeps) {
    aclrtStream stream = start();
    hold(new_stream());
    OK(aclrtMemsetAsync(device_zeros(8 << 20), 8 << 20, 1, 8 << 20, stream));
    OK(aclrtSynchronizeStream(stream));
    usleep(200000);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    clock_t cpu = clock();
    usleep(500000);
    CHECK(clock() - cpu < CLOCKS_PER_SEC / 20);
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_nvcsw - before.ru_nvcsw < 20);
}

CASE(devices_out_of_order_are_explained) {
    setenv("ASCEND_RT_VISIBLE_DEVICES", "1,0", 1);
    aclrtGetDeviceCount(&(uint32_t){0});
    SAYS("ascending");
}

CASE(settings_are_checked_and_tolerant) {
    static const char *const settings[][3] = {{"PYACL_ISA", "amx", " Generic "},
                                              {"PYACL_NUM_THREADS", "0", ""},
                                              {"PYACL_DEVICE_COUNT", "two", "4\r\n"},
                                              {"PYACL_DEVICE_MEMORY", "8X", "1.5 giB"},
                                              {"ASCEND_RT_VISIBLE_DEVICES", "0;1", "1, 3"}};
    for (int i = 0; i < 5; i++) {
        setenv(settings[i][0], settings[i][1], 1);
        IS(100000, aclInit(NULL));
        SAYS(settings[i][0]);
        SAYS(settings[i][1]);
        setenv(settings[i][0], settings[i][2], 1);
    }
    setenv("PYACL_SOC", " Ascend310P3 ", 1);
    start();
    uint32_t count;
    size_t available, total;
    OK(aclrtGetDeviceCount(&count));
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    IS(2, count);
    IS(3 << 29, total);
    IS(0, strcmp(aclrtGetSocName(), "Ascend310P3"));
}
