/* Loads the library that is named, if any. Prints the instruction set, the compute threads, and how
 * many CPUs this thread and a stream's may use. */
#define _GNU_SOURCE
#include "acl/acl.h"
#include "pyacl/pyacl.h"

#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

static int cpus_of(int thread) {
    cpu_set_t mask;
    return sched_getaffinity(thread, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 0;
}

static int newest_thread(void) {
    int thread = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; threads != NULL && (entry = readdir(threads)) != NULL;) {
        thread = (int)strtol(entry->d_name, NULL, 10);
    }
    if (threads != NULL) {
        closedir(threads);
    }
    return thread;
}

int main(int argc, char **argv) {
    enum { BYTES = 8 << 20 };
    const char *isa = NULL;
    uint32_t threads = 0;
    void *memory = NULL;
    if ((argc > 1 && dlopen(argv[1], RTLD_NOW) == NULL) || aclInit(NULL) || aclrtSetDevice(0) ||
        pyaclGetIsa(&isa) || pyaclGetThreadCount(&threads) ||
        aclrtMalloc(&memory, BYTES, ACL_MEM_MALLOC_HUGE_FIRST) ||
        aclrtMemsetAsync(memory, BYTES, 1, BYTES, NULL) || aclrtSynchronizeDevice()) {
        return 1;
    }
    printf("%s %u %d %d\n", isa, threads, cpus_of(0), cpus_of(newest_thread()));
    return aclFinalize();
}
