/* Children, and faults that are not the checker's. */
#include "cases.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { HANDLED = 42, KILLED = -SIGSEGV };

/* Gives the exit status, or minus the signal. */
static int in_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(20);
        body();
        exit(0);
    }
    int status = 0;
    IS(child, waitpid(child, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static Scene scene;

/* A fault that is no bug, and then perhaps one that is. */
static void use_protected_page(void) {
    OK(aclrtMemcpyAsync(scene.host, 8, scene.x, 8, D2H, scene.a));
    load(scene.host + 8);
    load(scene.host + (BUG ? 0 : 8));
}

static void read_device_memory(void) {
    load(BUG ? scene.x : scene.host);
}

CASE(a_forked_child_has_its_own_findings_and_none_of_the_leaks) {
    FINDS("host-access 2");
    scene = begin();
    read_device_memory();
    OK(aclrtSynchronizeDevice());
    OK(in_child(read_device_memory));
    end(scene);
}

static void run_again(void) {
    setenv("IS_CHILD", "1", 1);
    execl("/proc/self/exe", "child", "a_child_is_checked_after_exec", NULL);
    _exit(1);
}

CASE(a_child_is_checked_after_exec) {
    FINDS("missing-sync 2");
    scene = begin();
    use_protected_page();
    OK(getenv("IS_CHILD") != NULL ? 0 : in_child(run_again));
    end(scene);
}

static void dereference_null(void) {
    char *volatile null = NULL;
    load(null);
}

static int descend(int depth) {
    volatile char frame[1024] = {0};
    return depth < 0 ? 0 : descend(depth + 1) + frame[depth % 1024];
}

static void overflow_stack(void) {
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    descend(0);
}

static void send_signal(void) {
    raise(SIGSEGV);
}

static void crashes_end_with(int status) {
    IS(status, in_child(dereference_null));
    IS(status, in_child(overflow_stack));
    IS(status, in_child(send_signal));
}

CASE(real_faults_still_kill) {
    FINDS("missing-sync 1");
    scene = begin();
    use_protected_page();
    crashes_end_with(KILLED);
    end(scene);
}

static void leave(int number) {
    _exit(number == SIGSEGV ? HANDLED : 1);
}

static void die_by_default(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void only_return(int number) {
    (void)number;
}

/* On a stack as small as such stacks are, above a guard page. */
static void handle_with(void (*handler)(int), int flags) {
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 8192, guard = (size_t)getpagesize();
    char *stack =
        mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(mprotect(stack, guard, PROT_NONE));
    OK(sigaltstack(&(stack_t){.ss_sp = stack + guard, .ss_size = size}, NULL));
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | flags};
    OK(sigaction(SIGSEGV, &action, NULL));
}

CASE(a_handler_from_before_the_first_call) {
    FINDS("missing-sync 1");
    handle_with(leave, 0);
    scene = begin();
    use_protected_page();
    crashes_end_with(HANDLED);
    end(scene);
}

CASE(a_handler_from_after_the_last_call) {
    FINDS("missing-sync 1");
    scene = begin();
    OK(aclrtMemcpyAsync(scene.host, 8, scene.x, 8, D2H, scene.a));
    handle_with(leave, 0);
    load(scene.host + 8);
    load(scene.host + (BUG ? 0 : 8));
    crashes_end_with(HANDLED);
    CHECK(signal(SIGSEGV, SIG_DFL) == leave);
    end(scene);
}

CASE(handlers_that_end_in_the_default_action) {
    FINDS("missing-sync 1");
    handle_with(die_by_default, 0);
    scene = begin();
    use_protected_page();
    IS(KILLED, in_child(dereference_null));
    handle_with(only_return, (int)SA_RESETHAND);
    IS(KILLED, in_child(dereference_null));
    end(scene);
}

static char *barrier;
static sigjmp_buf recovery;

static void open_barrier(int number) {
    (void)number;
    mprotect(barrier, PAGE, PROT_READ);
}

static void recover(int number) {
    siglongjmp(recovery, number);
}

CASE(handlers_that_cure_their_faults) {
    FINDS("missing-sync 1");
    scene = begin();
    barrier = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, open_barrier);
    for (int i = 0; i < 1500; i++) {
        OK(mprotect(barrier, PAGE, PROT_NONE));
        load(barrier);
    }
    signal(SIGSEGV, recover);
    for (volatile int i = 0; i < 3; i++) {
        if (sigsetjmp(recovery, 1) == 0) {
            dereference_null();
            _exit(1);
        }
    }
    use_protected_page();
    end(scene);
}
