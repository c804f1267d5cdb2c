/* Holds device memory for test_npu_smi.py. Obeys a command a line, and answers each with a number.
 */
#include "acl/acl.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *memory;
static sem_t gate;
static aclrtEvent passed;

static void await_gate(void *unused) {
    (void)unused;
    sem_wait(&gate);
}

/* On two streams at once. */
static long begin_work(void) {
    aclrtStream other = NULL;
    return aclrtCreateStream(&other) || aclrtLaunchHostFunc(other, await_gate, NULL) ||
           aclrtLaunchHostFunc(NULL, await_gate, NULL) || aclrtCreateEvent(&passed) ||
           aclrtRecordEvent(passed, NULL);
}

/* The child lives until the input ends. A bare one has run no fork handler. */
static long fork_idle_child(long is_bare) {
    long child = is_bare ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
    if (child == 0) {
        _exit(read(0, &(char){0}, 1) != 0);
    }
    return child;
}

/* Gives how many of the host's own files aclFinalize closed. */
static long reuse_descriptors(void) {
    long closed = 0;
    for (int file = 3; file < 32; file++) {
        dup2(0, file);
    }
    aclFinalize();
    for (int file = 3; file < 32; file++) {
        closed += fcntl(file, F_GETFD) < 0;
    }
    return closed;
}

static long obey(const char *command, long number) {
    size_t available = 0, total = 0;
    aclrtUtilizationInfo info = {0};
#define ON(name, answer)              \
    if (strcmp(command, name) == 0) { \
        return (answer);              \
    }
    ON("init", aclInit(NULL))
    ON("finalize", aclFinalize())
    ON("device", aclrtSetDevice((int)number))
    ON("hold", aclrtMalloc(&memory, (size_t)number << 20, ACL_MEM_MALLOC_HUGE_FIRST))
    ON("free", aclrtFree(memory))
    ON("used", aclrtGetMemInfo(ACL_HBM_MEM, &available, &total) ? -1 : (long)(total - available))
    ON("work", begin_work())
    ON("follow", aclrtStreamWaitEvent(NULL, passed))
    ON("rest", sem_post(&gate))
    ON("busy", aclrtGetDeviceUtilizationRate((int)number, &info) ? -1 : info.vectorUtilization)
    ON("fork", fork_idle_child(number))
    ON("rename", prctl(PR_SET_NAME, "a|b\n\033c"))
    ON("no-files", setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 256}))
    ON("no-size", setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}))
    ON("files", setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}))
    ON("reuse", reuse_descriptors())
    return -1;
}

int main(void) {
    sem_init(&gate, 0, 0);
    for (char line[64]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
        char *end = line + strcspn(line, " \n");
        long number = strtol(end, NULL, 10);
        *end = '\0';
        printf("%ld\n", obey(line, number));
    }
    return 0;
}
